import ctypes
import gc
import sys
import weakref

import numpy as np
import pytest
from comparing import assert_same

import treadle as td

CUBE = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
KEYS = [..., np.s_[1, 1:], np.s_[::-1, :, ::-2], np.s_[0, 0, 1, ...], np.s_[:0]]


class Managed(ctypes.Structure):
    """DLManagedTensorVersioned"""

    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("context", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("dtype", ctypes.c_uint8 * 4),
        ("shape", ctypes.c_void_p),
        ("strides", ctypes.c_void_p),
        ("byte_offset", ctypes.c_uint64),
    )


class Producer:
    """Offers one capsule of another producer's, whose fields a test may change first."""

    def __init__(self, source):
        self.capsule = source.__dlpack__(max_version=(1, 0))
        signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        get_pointer = signature(("PyCapsule_GetPointer", ctypes.pythonapi))
        self.fields = Managed.from_address(get_pointer(self.capsule, b"dltensor_versioned"))

    def __dlpack__(self, **_):
        return self.capsule

    def __dlpack_device__(self):
        return 1, 0


class OldProducer:
    def __init__(self, source):
        self.source = source
        self.__dlpack_device__ = source.__dlpack_device__

    def __dlpack__(self, stream=None):
        return self.source.__dlpack__()


@pytest.mark.parametrize("key", KEYS, ids=str)
@pytest.mark.parametrize("wrap", [lambda x: x, OldProducer])
def test_memory_is_shared_both_ways(key, wrap):
    array = CUBE.copy()
    imported = td.from_dlpack(wrap(array[key]))
    exported = np.from_dlpack(wrap(td.from_dlpack(array)[key]))
    imported += 100
    np.testing.assert_array_equal(array[key], CUBE[key] + 100)
    np.testing.assert_array_equal(exported, array[key], strict=True)


@pytest.mark.parametrize("name", ["float64", "float16", "int32", "int64", "uint8", "bool"])
def test_types(name):
    array = CUBE.astype(name)
    assert_same(td.from_dlpack(array), array)
    np.testing.assert_array_equal(np.from_dlpack(td.tensor(array)), array, strict=True)


def test_bfloat16_has_its_own_code():
    producer = Producer(td.tensor([1.5], td.bfloat16))
    assert list(producer.fields.dtype[:2]) == [4, 16]
    x = td.from_dlpack(producer)
    assert (x.dtype, x.tolist()) == (td.bfloat16, [1.5])


def test_null_strides_and_a_byte_offset():
    producer = Producer(CUBE[:1])
    producer.fields.strides = None
    producer.fields.byte_offset = CUBE[0].nbytes
    assert_same(td.from_dlpack(producer), CUBE[1:])


def test_read_only_is_kept_both_ways():
    array = CUBE.copy()
    array.flags.writeable = False
    x = td.from_dlpack(array)
    with pytest.raises(td.Error, match="read-only"):
        x += 1
    assert_same(x, CUBE)
    assert not np.from_dlpack(x).flags.writeable
    with pytest.raises(BufferError, match="read-only"):
        x.__dlpack__()


def test_the_source_lives_as_long_as_a_view():
    array = CUBE.copy()
    alive = weakref.ref(array)
    view = td.from_dlpack(array)[1]
    del array
    assert alive() is not None
    del view
    assert alive() is None


def test_an_export_holds_its_memory_until_it_is_dropped():
    gc.collect()  # earlier tests' garbage must not be counted
    before = td.stats("cpu").active_buffers
    held = [td.ones(5000).__dlpack__(), np.from_dlpack(td.ones(5000))]
    assert td.stats("cpu").active_buffers == before + 2
    held.clear()
    assert td.stats("cpu").active_buffers == before


def test_a_capsule_is_consumed_once():
    producer = Producer(CUBE)
    assert_same(td.from_dlpack(producer), CUBE)
    with pytest.raises(td.ArgumentError, match="unused"):
        td.from_dlpack(producer)


@pytest.mark.parametrize(
    ("field", "value", "error"),
    [("version", 2, td.ArgumentError), ("device", 10, td.DeviceError), ("dtype", 5, td.DTypeError)],
)
def test_a_refused_capsule_is_freed(field, value, error):
    array = CUBE.copy()
    references = sys.getrefcount(array)
    producer = Producer(array)
    getattr(producer.fields, field)[0] = value
    with pytest.raises(error, match="from_dlpack"):
        td.from_dlpack(producer)
    del producer
    assert sys.getrefcount(array) == references


def test_export_options():
    x = td.ones(3, device="cpu")
    assert x.__dlpack_device__() == (1, 0)
    assert np.from_dlpack(x, copy=True).ctypes.data != x.data_ptr()
    assert np.from_dlpack(x, device="cpu", copy=False).ctypes.data == x.data_ptr()
    with pytest.raises(BufferError):
        x.__dlpack__(dl_device=(2, 0))
    with pytest.raises(td.DTypeError, match="got list"):
        td.from_dlpack([1])
