"""Files exchanged with NumPy and the safetensors package."""

import io
import os
import struct
import zipfile

import numpy as np
import pytest
import safetensors.numpy

import treadle as td

OWN_TYPES = ["float16", "float32", "float64", "bool"]
OWN_TYPES += [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
SHAPES = [(), (0,), (3, 0, 2), (5,), (2, 3, 4), (1,) * 16]
NAMES = ["", "a.b", "a.npy", "/a/../b/", "..", "a\\b", "'\"{}", "two\nlines", "größe 重み 🐈"]

WRITERS = {
    "stored.npz": lambda path, arrays: np.savez(path, **arrays),
    "deflated.npz": lambda path, arrays: np.savez_compressed(path, **arrays),
    "x.safetensors": lambda path, arrays: safetensors.numpy.save_file(arrays, path, {"a": "b"}),
}
READERS = {"x.npz": lambda path: dict(np.load(path)), "x.safetensors": safetensors.numpy.load_file}


def sample(dtype, shape):
    """Random bits, so that the extremes, NaN and subnormals are among the values."""
    random = np.random.default_rng(0)
    if dtype == "bool":
        return np.asarray(random.random(shape) < 0.5)
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return np.frombuffer(random.bytes(size), dtype).reshape(shape).copy()


def assert_same(actual, expected):
    expected = expected.astype(expected.dtype.name)  # in the native byte order
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert actual.tobytes() == expected.tobytes()


def assert_loads_as(path, arrays):
    loaded = td.load_all(path)
    assert loaded.keys() == arrays.keys()
    for name, array in arrays.items():
        assert_same(loaded[name].numpy(), array)


def npy_bytes(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


@pytest.mark.parametrize("dtype", OWN_TYPES)
def test_loads_npy_in_every_layout(tmp_path, dtype):
    for version, order, byte_order in [(1, "C", "<"), (1, "F", ">"), (2, "C", ">"), (3, "F", "<")]:
        for shape in SHAPES:
            array = sample(dtype, shape)
            stored = array.astype(array.dtype.newbyteorder(byte_order), order=order)
            with open(tmp_path / "x.npy", "wb") as file:
                np.lib.format.write_array(file, stored, (version, 0))
            assert_same(td.load(tmp_path / "x.npy").numpy(), array)


@pytest.mark.parametrize("dtype", OWN_TYPES)
def test_numpy_reads_saved_npy(tmp_path, dtype):
    for shape in SHAPES:
        array = sample(dtype, shape)
        td.save(tmp_path / "x.npy", td.transpose(td.tensor(array)))
        assert_same(np.load(tmp_path / "x.npy"), array.T)
        assert ((tmp_path / "x.npy").stat().st_size - array.nbytes) % 64 == 0


@pytest.mark.parametrize("file", WRITERS)
def test_loads_named_tensors(tmp_path, file):
    arrays = {f"{dtype} {shape}": sample(dtype, shape) for dtype in OWN_TYPES for shape in SHAPES}
    arrays |= {name: np.array([index]) for index, name in enumerate(NAMES)}
    arrays["large"] = np.zeros(3_000_000, "float32")
    WRITERS[file](tmp_path / file, arrays)
    assert_loads_as(tmp_path / file, arrays)


@pytest.mark.parametrize("file", READERS)
def test_others_read_saved_named_tensors(tmp_path, file):
    arrays = {f"{dtype} {shape}": sample(dtype, shape) for dtype in OWN_TYPES for shape in SHAPES}
    arrays |= {name: np.array([index]) for index, name in enumerate(NAMES)}
    td.save_all(tmp_path / file, {name: td.tensor(array) for name, array in arrays.items()})
    assert [path.name for path in tmp_path.iterdir()] == [file]
    loaded = READERS[file](tmp_path / file)
    assert loaded.keys() == arrays.keys()
    for name, array in arrays.items():
        assert_same(loaded[name], array)
    assert_loads_as(tmp_path / file, arrays)


@pytest.mark.parametrize("file", READERS)
def test_no_tensors(tmp_path, file):
    td.save_all(tmp_path / file, {})
    assert READERS[file](tmp_path / file) == {}
    assert td.load_all(tmp_path / file) == {}


def test_bfloat16_in_safetensors(tmp_path):
    values = np.array([1.5, -3e38, 0, np.inf], "float32")
    high_halves = (values.view("uint32") >> 16).astype("uint16")
    exact = (high_halves.astype("uint32") << 16).view("float32")
    td.save_all(tmp_path / "x.safetensors", {"x": td.tensor(exact).astype(td.bfloat16)})
    [(_, stored)] = safetensors.deserialize((tmp_path / "x.safetensors").read_bytes())
    assert (stored["dtype"], bytes(stored["data"])) == ("BF16", high_halves.tobytes())
    loaded = td.load_all(tmp_path / "x.safetensors")["x"]
    assert loaded.dtype == td.bfloat16
    assert_same(loaded.astype(td.float32).numpy(), exact)


@pytest.mark.parametrize("file", ["stored.npz", "deflated.npz"])
def test_zip64(tmp_path, monkeypatch, file):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 1)
    arrays = {"a": sample("float32", (7, 3)), "b": np.asfortranarray(sample("int64", (2, 5)))}
    WRITERS[file](tmp_path / file, arrays)
    assert b"PK\6\6" in (tmp_path / file).read_bytes()
    assert_loads_as(tmp_path / file, arrays)


@pytest.mark.parametrize("file", READERS)
def test_more_tensors_than_a_plain_zip_can_count(tmp_path, file):
    tensors = dict.fromkeys(map(str, range(66_000)), td.tensor([1]))
    td.save_all(tmp_path / file, tensors)
    assert td.load_all(tmp_path / file).keys() == tensors.keys()
    if file == "x.npz":
        with np.load(tmp_path / file) as archive:
            assert (len(archive), archive["65999"]) == (66_000, [1])


@pytest.mark.skipif(os.environ.get("TREADLE_TEST_LARGE") != "1", reason="it needs 9 GB")
def test_npz_with_sizes_and_offsets_past_4_gib(tmp_path):
    size = 2**32 + 5
    large = td.broadcast_to(td.tensor(7, dtype=td.uint8), (size,))
    td.save_all(tmp_path / "x.npz", {"a": large, "b": td.tensor([1, 2])})
    with zipfile.ZipFile(tmp_path / "x.npz") as archive:
        assert archive.testzip() is None
        assert np.load(archive.open("b.npy")).tolist() == [1, 2]
    loaded = td.load_all(tmp_path / "x.npz")
    (tmp_path / "x.npz").unlink()
    assert (loaded["a"].shape, loaded["a"][-1].item(), loaded["b"][1].item()) == ((size,), 7, 2)


def test_npz_may_be_streamed_commented_and_hold_folders(tmp_path):
    class Pipe(io.BytesIO):
        """Since it cannot seek, the sizes follow each member and its header has zeros."""

        def seek(self, *_):
            raise OSError

    arrays = {"folder/a": np.asfortranarray(sample("int32", (4, 3)).astype(">i4"))}
    pipe = Pipe()
    with zipfile.ZipFile(pipe, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.comment = b"c" * 65_535
        archive.mkdir("folder")
        archive.writestr("folder/a.npy", npy_bytes(arrays["folder/a"]))
    assert b"PK\7\x08" in pipe.getvalue()
    (tmp_path / "x.npz").write_bytes(pipe.getvalue())
    assert_loads_as(tmp_path / "x.npz", arrays)


@pytest.mark.parametrize(
    ("signature", "offset", "byte", "cause"),
    [
        (b"PK\1\2", 8, 1, "is encrypted"),
        (b"PK\1\2", 46, ord("b"), "another name"),
        (b"PK\1\2", 46, 0xFF, "not UTF-8"),
        (b"PK\1\2", 42, 1, "not where it should be"),
        (b"PK\5\6", 4, 1, "one part of several"),
        (b"PK\5\6", 10, 0, "stated number of members"),
        (b"PK\5\6", 10, 2, "stated number of members"),
        (b"PK\5\6", 12, 0, "not where it should be"),
    ],
)
def test_a_damaged_directory_is_refused(tmp_path, signature, offset, byte, cause):
    np.savez(tmp_path / "x.npz", a=np.zeros(3))
    data = bytearray((tmp_path / "x.npz").read_bytes())
    data[data.rindex(signature) + offset] = byte
    (tmp_path / "x.npz").write_bytes(data)
    with pytest.raises(td.FormatError, match=cause):
        td.load_all(tmp_path / "x.npz")


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.array([{}, None]), "object arrays"),
        (np.zeros(2, "complex64"), "complex"),
        (np.array(["text"]), "strings"),
        (np.zeros(2, "datetime64[s]"), "dates"),
        (np.zeros(2, [("a", "f4")]), "structured"),
    ],
)
def test_unsupported_types_are_refused_by_name(tmp_path, array, cause):
    np.save(tmp_path / "x.npy", array)
    with pytest.raises(td.FormatError, match=f"x.npy.*{cause}"):
        td.load(tmp_path / "x.npy")
    np.savez(tmp_path / "x.npz", odd=array)
    with pytest.raises(td.FormatError, match=f"x.npz.*odd.*{cause}"):
        td.load_all(tmp_path / "x.npz")


@pytest.mark.parametrize(
    ("members", "compression", "cause"),
    [
        ({"notes.txt": b"some text"}, zipfile.ZIP_STORED, "notes.txt.*not .npy"),
        ({"model/data.pkl": b"."}, zipfile.ZIP_STORED, "PyTorch pickle"),
        ({"a": npy_bytes(1), "a.npy": npy_bytes(2)}, zipfile.ZIP_STORED, "used twice"),
        ({"a.npy": npy_bytes(1)[:-1]}, zipfile.ZIP_DEFLATED, "cut off"),
        ({"a.npy": npy_bytes(1) + b"x"}, zipfile.ZIP_DEFLATED, "more bytes"),
        ({"a.npy": npy_bytes(1)}, zipfile.ZIP_BZIP2, "stored or deflated"),
    ],
)
def test_odd_archives_are_refused(tmp_path, members, compression, cause):
    with zipfile.ZipFile(tmp_path / "x.npz", "w", compression) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    with pytest.raises(td.FormatError, match=cause):
        td.load_all(tmp_path / "x.npz")


def test_a_changed_element_fails_the_checksum(tmp_path):
    np.savez(tmp_path / "x.npz", a=np.frombuffer(b"elements", "uint8"))
    whole = (tmp_path / "x.npz").read_bytes()
    (tmp_path / "x.npz").write_bytes(whole.replace(b"elements", b"elementz"))
    with pytest.raises(td.FormatError, match="CRC"):
        td.load_all(tmp_path / "x.npz")


@pytest.mark.parametrize("file", ["stored.npz", "deflated.npz"])
def test_a_false_unpacked_size_is_refused_before_allocating(tmp_path, file):
    WRITERS[file](tmp_path / file, {"a": np.zeros(10)})
    data = bytearray((tmp_path / file).read_bytes())
    struct.pack_into("<I", data, data.rindex(b"PK\1\2") + 24, 4_000_000_000)
    (tmp_path / file).write_bytes(data)
    with pytest.raises(td.FormatError, match="claims more bytes"):
        td.load_all(tmp_path / file)


@pytest.mark.parametrize("file", WRITERS)
def test_a_cut_off_download_is_refused(tmp_path, file):
    WRITERS[file](tmp_path / file, {"a": sample("float32", (1000,))})
    (tmp_path / file).write_bytes((tmp_path / file).read_bytes()[:2000])
    with pytest.raises(td.FormatError, match=f"{file}.*cut off"):
        td.load_all(tmp_path / file)


def test_a_missing_file_is_an_os_error(tmp_path):
    with pytest.raises(OSError, match=r"absent\.npy.*No such file"):
        td.load(tmp_path / "absent.npy")


def test_a_compiled_function_saves_and_loads_on_each_call(tmp_path):
    save = td.compile(lambda x: td.save(tmp_path / "x.npy", x + 1))
    load = td.compile(lambda: td.load(tmp_path / "x.npy") * 2)
    for value in (1, 2, 3):
        save(td.tensor(value))
        assert load().item() == 2 * value + 2


@pytest.mark.parametrize("file", READERS)
def test_a_file_that_could_not_be_loaded_is_not_saved(tmp_path, file):
    tensors = dict.fromkeys(map(str, range(250_001)), td.tensor([1]))
    with pytest.raises(td.ArgumentError, match="at most 250000 tensors"):
        td.save_all(tmp_path / file, tensors)
