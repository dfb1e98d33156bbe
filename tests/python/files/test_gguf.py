"""GGUF files, against the gguf package."""

import ctypes
import struct
from ctypes import POINTER, byref, c_char, c_char_p, c_double, c_int, c_int64, c_void_p
from pathlib import Path

import gguf
import numpy as np
import pytest
from gguf import GGMLQuantizationType as Type

import treadle as td

BLOCK_TYPES = ["Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0", "Q4_K", "Q5_K", "Q6_K"]
LIBRARY = Path(td.__file__).parents[2] / "libtreadle.so"


def random_blocks(name, shape):
    depth, size = gguf.GGML_QUANT_SIZES[Type[name]]
    sizes = *shape[:-1], shape[-1] // depth * size
    return np.random.default_rng(0).integers(256, size=sizes, dtype="uint8")


def write(path, tensors=(), describe=lambda writer: None, **options):
    writer = gguf.GGUFWriter(path, "llama", **options)
    describe(writer)
    for name, type_name, array in tensors:
        writer.add_tensor(name, array, raw_dtype=Type[type_name])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.gguf"


@pytest.mark.parametrize("shape", [(48, 1024), (3, 7, 256), (512,)])
@pytest.mark.parametrize("name", [*BLOCK_TYPES, "F32", "F16", "BF16"])
def test_each_type_decodes_as_the_gguf_package_does(path, name, shape):
    blocks = random_blocks(name, shape)
    weight = td.load_gguf(write(path, [("w", name, blocks)])).tensors["w"]
    assert weight.shape == shape
    if name in BLOCK_TYPES:
        assert weight.format == name
        assert shape[0] % 16 or len(shape) == 1 or weight.nbytes <= 1.03 * blocks.nbytes
        values = td.dequantize(weight)
    else:
        assert weight.dtype == {"F32": td.float32, "F16": td.float16, "BF16": td.bfloat16}[name]
        values = weight.astype(td.float32)
    with np.errstate(invalid="ignore"):
        expected = gguf.dequantize(blocks, Type[name])
    np.testing.assert_array_equal(values.numpy(), expected, strict=True)


def test_a_tensor_is_read_in_pieces(path):
    blocks = random_blocks("Q8_0", (1001, 4096))
    weight = td.load_gguf(write(path, [("w", "Q8_0", blocks)])).tensors["w"]
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(td.dequantize(weight), gguf.dequantize(blocks, Type.Q8_0))


def test_metadata_keeps_its_order_and_values(path):
    values = {
        "uint8": 255,
        "int8": -128,
        "uint16": 65535,
        "int16": -2,
        "uint32": 2**32 - 1,
        "int32": -3,
        "uint64": 2**64 - 1,
        "int64": -(2**63),
        "float32": 0.25,
        "float64": 0.1,
        "bool": True,
        "string": "größe\0",
    }
    arrays = {"words": ["a", "", "ü"], "numbers": [3, -1], "flags": [False, True]}

    def describe(writer):
        for kind, value in values.items():
            getattr(writer, f"add_{kind}")(kind, value)
        for name, array in arrays.items():
            writer.add_array(name, array)

        writer.add_custom_alignment(256)

    tensors = [(name, "F32", np.full(3, ord(name), "float32")) for name in "zab"]
    loaded = td.load_gguf(write(path, tensors, describe))
    expected = {"general.architecture": "llama", **values, **arrays}
    assert repr(loaded.metadata) == repr(expected | {"general.alignment": 256})
    assert [(name, x.tolist()) for name, x in loaded.tensors.items()] == [
        (name, array.tolist()) for name, _, array in tensors
    ]


def test_every_other_type_is_refused_by_name(path):
    others = [each.name for each in Type if each.name not in (*BLOCK_TYPES, "F32", "F16", "BF16")]
    write(path, [(name, name, random_blocks(name, (1, 256))) for name in others])
    with pytest.raises(td.FormatError, match="tensors of type") as refusal:
        td.load_gguf(path)
    named = str(refusal.value).partition("of type ")[2].partition(";")[0].split(", ")
    for name in others:
        assert (name if Type[name] <= Type.MXFP4 else f"number {Type[name].value}") in named


def test_each_reader_points_to_the_right_one(path, tmp_path):
    write(path)
    for read in (td.load, td.load_all, td.load_metadata):
        with pytest.raises(td.FormatError, match="use load_gguf"):
            read(path)
    td.save_all(tmp_path / "x.npz", {})
    with pytest.raises(td.FormatError, match="use load_all"):
        td.load_gguf(tmp_path / "x.npz")


def test_a_file_that_is_cut_anywhere_is_refused(path):
    whole = write(path, [("w", "Q8_0", random_blocks("Q8_0", (16, 32)))]).read_bytes()
    for length in [*range(4, 130), len(whole) - 1]:
        path.write_bytes(whole[:length])
        with pytest.raises(td.FormatError, match="cut off"):
            td.load_gguf(path)


def text(value):
    return struct.pack("<Q", len(value)) + value


def header(tensors, entries, version=3):
    return b"GGUF" + struct.pack("<IQQ", version, tensors, entries)


def listing(name, shape, type_number=0, offset=0):
    return text(name) + struct.pack(f"<I{len(shape)}QIQ", len(shape), *shape, type_number, offset)


def entry(name, form, *numbers):
    return text(name) + struct.pack("<" + form, *numbers)


BAD_FILES = {
    "version must be 2 or 3, got 1": header(0, 0, 1),
    "big-endian": header(0, 0, 3 << 24),
    "at most 250000 tensors": header(2**63, 0),
    "at most 250000 names": header(0, 2**40),
    "at most 50000000 bytes": header(0, 1) + struct.pack("<Q", 2**64 - 1),
    "at most 4000000 values": header(0, 1) + entry(b"a", "IIQ", 9, 0, 2**64 - 1),
    "array of arrays": header(0, 1) + entry(b"a", "IIQ", 9, 9, 1),
    "unknown type 13": header(0, 1) + entry(b"a", "I", 13),
    "must be UTF-8": header(0, 1) + entry(b"\xff", "IB", 0, 1),
    '"a" is used twice': header(0, 2) + 2 * entry(b"a", "IB", 0, 1),
    '"w" is used twice': header(2, 0) + 2 * listing(b"w", [1]),
    "alignment must be": header(0, 1) + entry(b"general.alignment", "II", 4, 0),
    "at most 16 axes": header(1, 0) + listing(b"w", [1] * 17),
    "multiple of 256, got shape": header(1, 0) + listing(b"w", [32, 8], Type.Q4_K),
    "if it were not empty": header(1, 0) + listing(b"w", [2**55, 0], Type.Q5_0),
    "type number 999": header(1, 0) + listing(b"w", [1], 999),
    '"w" takes 4398046511104 bytes': header(1, 0) + listing(b"w", [2**40]),
    '"w" takes 4 bytes': header(1, 0) + listing(b"w", [1], offset=2**64 - 4),
    '"v" overlaps': header(2, 0) + listing(b"w", [16]) + listing(b"v", [1], offset=32),
    "Git LFS": b"version https://git-lfs.github.com/spec/v1",
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_is_refused_with_its_cause(path, cause):
    path.write_bytes(BAD_FILES[cause] + bytes(128))
    with pytest.raises(td.FormatError, match=f'^load_gguf: ".*model.gguf": .*{cause}'):
        td.load_gguf(path)


def test_an_empty_tensor_costs_nothing_however_long_its_other_axes(path):
    shapes = {b"a": [0, 2**40], b"b": [2**40, 0]}
    path.write_bytes(header(2, 0) + b"".join(listing(*each, Type.Q4_0) for each in shapes.items()))
    for weight in td.load_gguf(path).tensors.values():
        assert (weight.nbytes, td.dequantize(weight).shape) == (0, weight.shape)


@pytest.mark.skipif(not LIBRARY.exists(), reason="this module is not from a CMake build")
def test_c_reads_a_file_and_uses_its_weights(path):
    c = ctypes.CDLL(LIBRARY)

    def call(name, *arguments, gives=(c_void_p,)):
        answers = [kind() for kind in gives]
        assert getattr(c, f"treadle_{name}")(*arguments, *map(byref, answers)) == 0
        return answers[0] if len(answers) == 1 else answers

    def saved(tensor):
        call("save", bytes(path.with_suffix(".npy")), tensor, gives=())
        c.treadle_tensor_release(tensor)
        return np.load(path.with_suffix(".npy"))

    x = np.linspace(-1, 1, 64, dtype="float32").reshape(2, 32)
    blocks = gguf.quantize(x, Type.Q8_0)
    values = gguf.dequantize(blocks, Type.Q8_0)
    tensors = [("w", "Q8_0", blocks), ("x", "F32", x)]
    write(path, tensors, lambda writer: writer.add_array("sizes", [7, -9]))
    file = call("load_gguf", bytes(path), None)
    for kind, expected in ("tensor", b"w x"), ("metadata", b"general.architecture sizes"):
        names, count = call(f"gguf_{kind}_names", file, gives=(POINTER(c_char_p), c_int64))
        assert names[: count.value] == expected.split()
    count, is_text = call("gguf_metadata_count", file, b"sizes", gives=(c_int64, c_int))
    numbers = call("gguf_metadata_number", file, b"sizes", c_int64(1), gives=(c_double, c_int64))
    assert [each.value for each in (count, is_text, *numbers)] == [2, 0, -9, -9]
    key = file, b"general.architecture", c_int64(0)
    letters, length = call("gguf_metadata_text", *key, gives=(POINTER(c_char), c_int64))
    assert letters[: length.value] == b"llama"
    assert c.treadle_gguf_metadata_number(*key, byref(c_double()), None) != 0
    assert c.treadle_gguf_metadata_number(file, b"sizes", c_int64(2), byref(c_double()), None) != 0

    none, weight = call("gguf_tensor", file, b"w", gives=(c_void_p, c_void_p))
    tensor, neither = call("gguf_tensor", file, b"x", gives=(c_void_p, c_void_p))
    c.treadle_gguf_release(file)
    assert (none.value, neither.value) == (None, None)
    sizes, ndim = call("quantized_shape", weight, gives=(POINTER(c_int64), c_int))
    assert sizes[: ndim.value] == [2, 32]
    assert call("quantized_format", weight, gives=(c_char_p,)).value == b"Q8_0"
    assert call("quantized_nbytes", weight, gives=(c_int64,)).value == 16 * 34
    moved = call("quantized_to", weight, call("quantized_device", weight))
    np.testing.assert_allclose(
        saved(call("quantized_linear", tensor, moved, None)), x @ values.T, 1e-4
    )
    np.save(path.with_suffix(".npy"), [1])
    indices = call("load", bytes(path.with_suffix(".npy")), None)
    np.testing.assert_array_equal(saved(call("quantized_embedding", indices, moved)), values[1:])
    own = call("quantize", tensor, c_int64(8), c_int64(16))
    np.testing.assert_allclose(saved(call("dequantize", own, 0)), x, atol=0.004)
    for each in (weight, moved, own):
        c.treadle_quantized_release(each)
    for each in (tensor, indices):
        c.treadle_tensor_release(each)
