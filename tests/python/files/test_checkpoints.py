"""Files of named tensors keep their order and metadata, and load in part or in another type."""

import json
import struct
import zipfile

import numpy as np
import pytest
import safetensors.numpy
from comparing import assert_same

import treadle as td

FILES = ["x.npz", "x.safetensors"]
METADATA = {"format": "pt", "": "", "größe 🐈": 'PK\5\6 "quoted"\n\0', "config": '{"a": [1]}'}
MIXED = {
    "w": np.array([1.5, -2], "float16"),
    "flag": np.array([True, False, True]),
    "none": np.zeros((0, 2), "float32"),
    "b": np.array([[0.1, 70000]], "float64"),
    "10": np.array([2**40], "int64"),
    "2": np.array(1 / 3, "float32"),
}


def tensors_of(arrays):
    return {name: td.tensor(array, device="cpu") for name, array in arrays.items()}


def write(path, arrays):
    if path.suffix == ".npz":
        np.savez(path, **arrays)
    else:
        safetensors.numpy.save_file(arrays, path)
    return path


def write_header(path, header, data=b""):
    text = header if isinstance(header, str) else json.dumps(header)
    path.write_bytes(struct.pack("<Q", len(text)) + text.encode() + data)
    return path


def header_of(path):
    data = path.read_bytes()
    return json.loads(data[8 : 8 + struct.unpack_from("<Q", data)[0]])


def assert_in_order(loaded, arrays):
    assert list(loaded) == list(arrays)
    for name, array in arrays.items():
        assert_same(loaded[name], array)


@pytest.mark.parametrize("file", FILES)
def test_a_save_and_a_load_keep_the_order(tmp_path, file):
    td.save_all(tmp_path / file, tensors_of(MIXED))
    assert_in_order(td.load_all(tmp_path / file, "cpu"), MIXED)


def test_order_in_npz_is_numpys(tmp_path):
    np.savez(tmp_path / "theirs.npz", *(np.array(i) for i in range(12)))
    loaded = td.load_all(tmp_path / "theirs.npz")
    assert [x.item() for x in loaded.values()] == list(range(12))
    td.save_all(tmp_path / "ours.npz", loaded)
    assert list(np.load(tmp_path / "ours.npz")) == [f"arr_{i}" for i in range(12)]


def test_order_in_safetensors_is_the_headers(tmp_path):
    def byte_at(offset):
        return {"dtype": "U8", "shape": [], "data_offsets": [offset, offset + 1]}

    path = write_header(tmp_path / "x", {"m": byte_at(2), "z": byte_at(0), "a": byte_at(1)}, b"012")
    assert [(name, chr(x.item())) for name, x in td.load_all(path).items()] == [
        ("m", "2"),
        ("z", "0"),
        ("a", "1"),
    ]


def test_saved_safetensors_are_in_order_and_aligned(tmp_path):
    td.save_all(tmp_path / "x.safetensors", tensors_of(MIXED))
    header = header_of(tmp_path / "x.safetensors")
    assert list(header) == list(MIXED)
    theirs = safetensors.numpy.load_file(tmp_path / "x.safetensors")
    for name, array in MIXED.items():
        assert header[name]["data_offsets"][0] % array.itemsize == 0
        np.testing.assert_array_equal(theirs[name], array, strict=True)


def test_a_load_and_a_save_give_the_same_safetensors_file(tmp_path):
    theirs, ours = tmp_path / "theirs.safetensors", tmp_path / "ours.safetensors"
    safetensors.numpy.save_file(MIXED, theirs, {"format": "pt"})
    assert td.load_metadata(theirs) == {"format": "pt"}
    td.save_all(ours, td.load_all(theirs, "cpu"), metadata=td.load_metadata(theirs))
    assert ours.read_bytes() == theirs.read_bytes()


@pytest.mark.parametrize("arrays", [MIXED, {}])
@pytest.mark.parametrize("file", FILES)
def test_metadata_is_kept_and_others_still_read_the_file(tmp_path, file, arrays):
    path = tmp_path / file
    assert td.load_metadata(write(path, arrays)) == {}
    td.save_all(path, tensors_of(arrays), metadata=METADATA)
    assert list(td.load_metadata(path).items()) == list(METADATA.items())
    assert_in_order(td.load_all(path, "cpu"), arrays)
    if file == "x.npz":
        with np.load(path) as archive:
            assert (list(archive), json.loads(archive.zip.comment)) == (list(arrays), METADATA)
    else:
        with safetensors.safe_open(path, "numpy") as opened:
            assert (opened.keys(), opened.metadata()) == (sorted(arrays), METADATA)


@pytest.mark.parametrize(
    "comment",
    ["run 7", '"a"', '{"a": 1}', '{"a": {"b": "c"}}', '{"a": "b", "a": "c"}', "{}\0x", "[" * 60000],
    ids=lambda comment: repr(comment[:24]),
)
def test_another_programs_comment_is_metadata_too(tmp_path, comment):
    with zipfile.ZipFile(write(tmp_path / "x.npz", MIXED), "a") as archive:
        archive.comment = comment.encode()
    assert td.load_metadata(tmp_path / "x.npz") == {"comment": comment}


@pytest.mark.parametrize(
    ("file", "metadata", "error", "cause"),
    [
        ("x.safetensors", {"epoch": 3}, td.DTypeError, "text to text, got str and int at 'epoch'"),
        ("x.safetensors", "pt", td.DTypeError, "expected a mapping"),
        ("x.safetensors", {"a": "\udcff"}, td.ArgumentError, "must be UTF-8"),
        ("x.npz", {"\udcc3\udca9": "a", "é": "b"}, td.ArgumentError, "must be UTF-8"),
        ("x.npz", {"a": "a" * 65_528}, td.ArgumentError, "at most 65535 bytes.*use .safetensors"),
    ],
)
def test_metadata_that_cannot_be_kept_is_refused(tmp_path, file, metadata, error, cause):
    with pytest.raises(error, match=cause):
        td.save_all(tmp_path / file, {}, metadata=metadata)
    assert not list(tmp_path.iterdir())


def test_the_longest_metadata_in_npz(tmp_path):
    td.save_all(tmp_path / "x.npz", tensors_of(MIXED), metadata={"a": "a" * 65_527})
    assert td.load_metadata(tmp_path / "x.npz") == {"a": "a" * 65_527}
    assert list(np.load(tmp_path / "x.npz")) == list(MIXED)


def test_bad_metadata_is_refused_and_does_not_block_the_tensors(tmp_path):
    twice = write_header(tmp_path / "x", '{"__metadata__": {"a": "1", "a": "2"}}')
    td.save_all(tmp_path / "x.npz", {}, metadata={"a": "b"})
    whole = (tmp_path / "x.npz").read_bytes()
    (tmp_path / "cut").write_bytes(whole[:-1])
    (tmp_path / "binary").write_bytes(whole[:-1] + b"\xff")
    for path, cause in [(twice, "twice"), (tmp_path / "cut", "cut"), (tmp_path / "binary", "UTF")]:
        with pytest.raises(td.FormatError, match=f'": .*{cause}'):
            td.load_metadata(path)
        assert td.load_all(path) == {}


@pytest.mark.parametrize("file", FILES)
def test_names_choose_the_tensors_and_their_order(tmp_path, file):
    path = write(tmp_path / file, MIXED)
    for names in [["2", "w", "b"], ["b", "w", "b"], []]:
        loaded = td.load_all(path, "cpu", names=iter(names))
        assert_in_order(loaded, {name: MIXED[name] for name in names})
    with pytest.raises(td.ArgumentError, match=r'no tensor "W"; it has .*"w"'):
        td.load_all(path, names=["b", "W"])
    for names in ["w", [0], 3]:
        with pytest.raises(td.DTypeError, match="text"):
            td.load_all(path, names=names)


def assert_only_odd_is_blocked(path, cause):
    with pytest.raises(td.FormatError, match=cause + r'.*the rest, pass names=\["a", "z"\]$'):
        td.load_all(path)
    with pytest.raises(td.FormatError, match=cause):
        td.load_all(path, names=["a", "odd"])
    assert [x.item() for x in td.load_all(path, names=["a", "z"]).values()] == [1, 2]
    assert td.load_metadata(path) == {}


@pytest.mark.parametrize(
    ("odd", "cause"),
    [
        (np.array(["text"]), "strings"),
        (np.array([{}]), "object arrays"),
        (np.zeros(1, [("a", "f4")]), "structured"),
        (np.zeros((1,) * 17), "at most 16 axes"),
    ],
)
def test_an_unsupported_array_does_not_block_the_rest(tmp_path, odd, cause):
    np.savez_compressed(tmp_path / "x.npz", a=1, odd=odd, z=2)
    assert_only_odd_is_blocked(tmp_path / "x.npz", cause)


@pytest.mark.parametrize("cause", ["not .npy", "stored or deflated", "used twice", "CRC"])
def test_a_bad_member_does_not_block_the_rest(tmp_path, cause):
    path = write(tmp_path / "x.npz", {"a": 1, "z": 2})
    np.save(tmp_path / "odd.npy", np.frombuffer(b"elements" * 100, "uint8"))
    with zipfile.ZipFile(path, "a") as archive:
        if cause in ("not .npy", "used twice"):
            archive.writestr("odd", "some notes")
        if cause != "not .npy":
            method = zipfile.ZIP_BZIP2 if cause == "stored or deflated" else zipfile.ZIP_STORED
            archive.write(tmp_path / "odd.npy", "odd.npy", method)
    if cause == "CRC":
        path.write_bytes(path.read_bytes().replace(b"elements", b"elementz"))
    assert_only_odd_is_blocked(path, cause)


@pytest.mark.parametrize(
    ("dtype", "shape", "cause"),
    [("F8_E4M3", [8], "F8_E4M3"), ("F4", [16], "F4"), ("F64", [1] * 17, "at most 16 axes")],
)
def test_an_unsupported_tensor_does_not_block_the_rest(tmp_path, dtype, shape, cause):
    header = {
        "a": {"dtype": "U8", "shape": [], "data_offsets": [0, 1]},
        "odd": {"dtype": dtype, "shape": shape, "data_offsets": [1, 9]},
        "z": {"dtype": "U8", "shape": [], "data_offsets": [9, 10]},
    }
    assert_only_odd_is_blocked(write_header(tmp_path / "x", header, b"\1........\2"), cause)


def test_the_advice_for_a_long_file_is_short(tmp_path):
    np.savez(tmp_path / "x.npz", np.array("text"), *range(1000))
    with pytest.raises(td.FormatError, match=r'names=\["arr_1", .*"arr_31", \.\.\.\]$'):
        td.load_all(tmp_path / "x.npz")


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("file", FILES)
def test_dtype_converts_only_floats(tmp_path, normal, file, dtype):
    arrays = MIXED | {"long": normal(3, 50_001)}
    if file == "x.npz":
        arrays["turned"] = normal(301, 299).astype(">f8").T
    loaded = td.load_all(write(tmp_path / file, arrays), "cpu", dtype=dtype)
    for name, array in arrays.items():
        assert_same(loaded[name], array.astype(dtype) if array.dtype.kind == "f" else array)


def test_dtype_converts_to_and_from_bfloat16(tmp_path):
    path = write(tmp_path / "x.safetensors", {"x": np.array([1 + 3 * 2**-8, -(2.0**100)], "f4")})
    td.save_all(path, td.load_all(path, dtype=td.bfloat16))
    assert header_of(path)["x"]["dtype"] == "BF16"
    assert_same(td.load_all(path, dtype=np.float32)["x"], np.array([1 + 2**-6, -(2.0**100)], "f4"))


def test_dtype_must_be_a_float_type(tmp_path):
    with pytest.raises(td.DTypeError, match="must be a float type, got int32"):
        td.load_all(write(tmp_path / "x.npz", MIXED), dtype=td.int32)


@pytest.mark.parametrize(
    "name", ["M.NPZ", "m.SafeTensors", ".npz", "m.pt", "m.CSV", "m.npy.gz", "m.index.json"]
)
def test_save_refuses_the_name_of_another_format(tmp_path, name):
    with pytest.raises(td.ArgumentError, match=r"save writes \.npy"):
        td.save(tmp_path / name, td.ones(1))
    assert not list(tmp_path.iterdir())


def test_an_extension_may_have_any_case(tmp_path):
    x = td.tensor([7])
    for name in ["M.NPY", "m", "m.npz.0"]:
        td.save(tmp_path / name, x)
        assert np.load(tmp_path / name).tolist() == [7]
    td.save_all(tmp_path / "M.NPZ", {"x": x})
    td.save_all(tmp_path / "M.SafeTensors", {"x": x})
    assert np.load(tmp_path / "M.NPZ")["x"].tolist() == [7]
    assert safetensors.numpy.load_file(tmp_path / "M.SafeTensors")["x"].tolist() == [7]
