"""The C functions that the manual's sample leaves out."""

import ctypes
from ctypes import POINTER, byref, c_char_p, c_int32, c_int64, c_void_p
from pathlib import Path

import pytest
from building import load, parse

import treadle as td

LIBRARY = Path(td.__file__).parents[2] / "libtreadle.so"
ARGUMENT_ERROR, FILE_ERROR, INT64 = 2, 9, 5


@pytest.mark.skipif(not LIBRARY.exists(), reason="this module is not from a CMake build")
def test_c_describes_a_model_and_reports_errors(tmp_path):
    c = ctypes.CDLL(LIBRARY)
    c.treadle_last_error.restype = c_char_p
    proto = parse("model (int64[batch, 3, ?] x) => (y) { y = Neg(x) }")
    proto.metadata_props.add(key="a", value="b")
    plan = load(proto, tmp_path).plan()
    model, handle, count, text = c_void_p(), c_void_p(), c_int64(), c_char_p()
    names, values = POINTER(c_char_p)(), POINTER(c_char_p)()
    assert c.treadle_load_model(bytes(tmp_path / "absent"), None, byref(model)) == FILE_ERROR
    assert c.treadle_load_model(bytes(tmp_path / "model.onnx"), None, byref(model)) == 0

    assert c.treadle_model_outputs(model, byref(names), byref(count)) == 0
    assert names[: count.value] == [b"y"]
    dtype, ndim, sizes = c_int32(), c_int32(), POINTER(c_int64)()
    answers = [byref(each) for each in (dtype, ndim, sizes, names)]
    assert c.treadle_model_tensor_info(model, b"x", *answers) == 0
    assert (dtype.value, ndim.value) == (INT64, 3)
    assert (sizes[:3], names[:3]) == ([-1, 3, -1], [b"batch", b"", b""])
    assert c.treadle_model_tensor_info(model, b"y", *answers) == 0
    assert (dtype.value, ndim.value) == (-1, -1)
    assert c.treadle_model_tensor_info(model, b"z", *answers) == ARGUMENT_ERROR

    assert c.treadle_model_plan(model, byref(text)) == 0
    assert text.value.decode() == plan
    assert c.treadle_model_metadata(model, byref(handle)) == 0
    assert c.treadle_metadata_list(handle, byref(names), byref(values), byref(count)) == 0
    assert (names[: count.value], values[: count.value]) == ([b"a"], [b"b"])
    c.treadle_metadata_release(handle)

    assert c.treadle_model_call(model, None, None, c_int64(0), byref(handle)) == ARGUMENT_ERROR
    assert b'input "x" is missing' in c.treadle_last_error()
    assert c.treadle_model_plan(None, byref(text)) == ARGUMENT_ERROR
    c.treadle_model_release(model)
