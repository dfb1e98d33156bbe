"""Sharded checkpoints, laid out as Hugging Face's libraries write and cache them."""

import json

import numpy as np
import pytest
import safetensors.numpy
from comparing import assert_same

import treadle as td

FIRST, SECOND = (f"model-0000{number}-of-00002.safetensors" for number in (1, 2))
ARRAYS = {
    "w": np.array([[1.5, 2]], "float32"),
    "ids": np.array([3, 4], "int64"),
    "b": np.array(5, "float16"),
}
WEIGHT_MAP = {"w": SECOND, "ids": FIRST, "b": SECOND}


def write_shard(path, names, metadata=None):
    arrays = {name: ARRAYS[name] for name in names}
    safetensors.numpy.save_file(arrays, path, metadata or {"format": "pt"})


@pytest.fixture
def index(tmp_path):
    folder = tmp_path / "model"
    folder.mkdir()
    write_shard(folder / FIRST, ["ids"])
    write_shard(folder / SECOND, ["w", "b"])
    path = folder / "model.safetensors.index.json"
    path.write_text(
        json.dumps({"metadata": {"total_size": 26}, "weight_map": WEIGHT_MAP}, indent=2)
    )
    return path


def assert_loads_whole(index):
    loaded = td.load_all(index)
    assert list(loaded) == list(ARRAYS)
    for name, array in ARRAYS.items():
        assert_same(loaded[name], array)


def test_shards_load_in_the_order_of_the_index(index, monkeypatch):
    assert_loads_whole(index)
    monkeypatch.chdir(index.parent)
    assert_loads_whole(index.name)


def test_an_index_may_be_written_in_any_style(index):
    fields = {"notes": [{"weight_map": 1}], "weight_map": WEIGHT_MAP, "metadata": None}
    for text in [
        json.dumps(fields, separators=(",", ":")),
        "\ufeff\r\n" + json.dumps(fields, indent="\t").replace("\n", "\r\n"),
        json.dumps({"abc": {}} | fields),
    ]:
        index.write_bytes(text.encode())
        assert_loads_whole(index)


def test_a_cache_of_symbolic_links(index, tmp_path):
    snapshot = tmp_path / "snapshots/main"
    snapshot.mkdir(parents=True)
    (tmp_path / "blobs").mkdir()
    for number, path in enumerate(list(index.parent.iterdir())):
        path.rename(tmp_path / f"blobs/{number}")
        (snapshot / path.name).symlink_to(f"../../blobs/{number}")
    assert_loads_whole(snapshot / index.name)


def test_names_need_only_their_own_shards(index):
    (index.parent / FIRST).unlink()
    with pytest.raises(FileNotFoundError, match=f"index.json.*shard.*{FIRST}"):
        td.load_all(index)
    loaded = td.load_all(index, names=["b", "w"], dtype=td.float32)
    assert list(loaded) == ["b", "w"]
    assert_same(loaded["b"], np.array(5, "float32"))
    assert_same(loaded["w"], ARRAYS["w"])


def test_metadata_is_that_of_the_index_and_the_shards(index):
    assert td.load_metadata(index) == {"total_size": "26", "format": "pt"}
    nested = {"a": [1, -2.5, None, True, "[", {}], "b:": {"c": "é"}}
    index.write_text(json.dumps({"metadata": {"q": nested, "s": "x"}, "weight_map": WEIGHT_MAP}))
    write_shard(index.parent / FIRST, ["ids"], {"format": "np"})
    metadata = td.load_metadata(index)
    assert json.loads(metadata.pop("q")) == nested
    assert metadata == {"s": "x", "format": "pt", f"{FIRST}:format": "np"}


@pytest.mark.parametrize(
    "shard", ["../outside", "sub/../../outside", "{}/outside", "..", "", "a\0"]
)
def test_a_shard_stays_in_the_folder(index, tmp_path, shard):
    write_shard(tmp_path / "outside", ["w"])
    (index.parent / "sub").mkdir()
    index.write_text(json.dumps({"weight_map": {"w": shard.format(tmp_path)}}))
    for load in (td.load_all, td.load_metadata):
        with pytest.raises(td.FormatError, match="must be in the index's folder"):
            load(index)


def test_a_shard_may_be_in_a_folder_below(index):
    (index.parent / "a..b").mkdir()
    (index.parent / FIRST).rename(index.parent / "a..b" / FIRST)
    index.write_text(json.dumps({"weight_map": WEIGHT_MAP | {"ids": f"./a..b/{FIRST}"}}))
    assert_loads_whole(index)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b'{"model_type": "bert"}', "no weight_map"),
        (b'{"weight_map": ["a"]}', "must map each tensor's name"),
        (b'{"weight_map": {"a": {"b": "c"}}}', "must map each tensor's name"),
        (b'{"weight_map": {"a": null}}', "must map each tensor's name"),
        (b'{"weight_map": {}, "weight_map": {}}', "weight_map twice"),
        (b'{"weight_map": {"a": "x", "a": "y"}}', '"a" is used twice'),
        (b'{"weight_map": {}, "metadata": 1}', "metadata must be a JSON object"),
        (b'{\n"weight_map": {\n"a": "x",\n}}', "not valid JSON.*line 4, column 1$"),
        (b'{"weight_map": {"\xff": "x"}}', "not valid JSON in UTF-8"),
        (b'{"weight_map": {"a": "x', "not valid JSON"),
        (b'{"a": ' + b"[" * 17, "nested too deeply"),
        (b'```json\n{"weight_map": {}}\n```', 'it starts with "```json'),
        ('{"weight_map": {}}'.encode("utf-16"), "UTF-16"),
    ],
)
def test_a_bad_index_is_refused(index, text, cause):
    index.write_bytes(text)
    with pytest.raises(td.FormatError, match=f"index.json.*{cause}"):
        td.load_all(index)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda data: data[:-1], "cut off"),
        (lambda data: b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (lambda data: json.dumps({"weight_map": WEIGHT_MAP}).encode(), "must be a .safetensors"),
        (lambda data: data.replace(b'"I64"', b'"C64"'), "C64"),
        (lambda data: safetensors.numpy.save({}), 'no tensor "ids", though the index'),
    ],
)
def test_a_bad_shard_is_named_and_does_not_block_the_rest(index, change, cause):
    shard = index.parent / FIRST
    shard.write_bytes(change(shard.read_bytes()))
    with pytest.raises(td.FormatError, match=rf'{FIRST}.*{cause}.*names=\["w", "b"\]'):
        td.load_all(index)
    assert_same(td.load_all(index, names=["w", "b"])["w"], ARRAYS["w"])


def test_a_tensor_that_the_index_omits_is_not_dropped_silently(index):
    index.write_text(json.dumps({"weight_map": {"w": SECOND}}))
    with pytest.raises(td.FormatError, match=f'does not list tensor "b" of "{SECOND}".*names='):
        td.load_all(index)
    assert_same(td.load_all(index, names=["w"])["w"], ARRAYS["w"])


def test_more_shards_than_a_process_may_keep_open(index, run_python):
    for number in range(100):
        safetensors.numpy.save_file({f"{number}": np.array(number)}, index.parent / f"{number}")
    index.write_text(json.dumps({"weight_map": {number: f"{number}" for number in range(100)}}))
    program = f"""
        import resource
        import treadle as td
        resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))
        print([x.item() for x in td.load_all({str(index)!r}).values()])
    """
    assert json.loads(run_python(program, TREADLE_DEVICE="cpu")) == list(range(100))
