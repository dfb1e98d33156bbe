"""Events and borrowed memory on the CPU, and sharing CUDA memory with PyTorch and CuPy."""

import time
import weakref

import numpy as np
import pytest

import treadle as td

COUNT = 1 << 20
# About 0.1 s. Work that did not wait for it would see the values from before.
DELAY_CYCLES = 200_000_000
# Compiling and allocating may wait, so only the second round counts as warm.
ROUNDS = [False, True]


def test_events_and_the_current_stream():
    stream = td.Stream("cpu")
    with stream:
        assert td.current_stream("cpu") == stream
        assert len({stream, td.current_stream("cpu")}) == 1
        start = td.Event(stream)
        time.sleep(0.01)
        end = td.Event(stream)
    assert td.current_stream("cpu") != stream
    stream.wait(end)
    assert end.is_done()
    assert 0.01 <= end.seconds_since(start) < 60
    with pytest.raises(td.DeviceError, match="only CUDA and OpenCL"):
        td.Stream.wrap("cpu", 0)


def test_a_replay_follows_a_write_to_its_weight_on_another_stream(device):
    weight, slow, other = td.zeros(4), td.ones((256, 256)), td.Stream(device)
    shifted = td.compile(lambda x: x + weight)
    for value in range(1, 4):
        for _ in range(2):
            assert shifted(td.zeros(4)).tolist() == [value - 1] * 4
        with other:
            weight += td.max(slow @ slow @ slow) / 256**2
        assert shifted(td.zeros(4)).tolist() == [value] * 4


def test_from_blob_shares_memory_and_keeps_its_owner():
    array = np.arange(6, dtype=np.int32)
    alive = weakref.ref(array)
    address = array.ctypes.data
    x = td.from_blob(address, 3, strides=-2, dtype="int32", offset=5, owner=array)
    with pytest.raises(td.ShapeError, match="stride"):
        td.from_blob(address, 3, strides=(1, 1), owner=array)
    del array
    x += 10
    assert alive().tolist() == [0, 11, 2, 13, 4, 15]
    assert td.native_memory(x) == (address + 20, 0)
    del x
    assert alive() is None


class Torch:
    def __init__(self):
        self.module = pytest.importorskip("torch")
        if not self.module.cuda.is_available():
            pytest.skip("this PyTorch has no CUDA")
        self.stream = self.module.cuda.Stream()

    def current(self):
        return self.module.cuda.stream(self.stream)

    def zeros(self):
        return self.module.zeros(COUNT, device="cuda")

    def delay(self):
        self.module.cuda._sleep(DELAY_CYCLES)

    def address(self, x):
        return x.data_ptr()

    def values(self, x):
        return x.cpu().numpy()


class CuPy:
    def __init__(self):
        self.module = pytest.importorskip("cupy")
        self.stream = self.module.cuda.Stream(non_blocking=True)
        self.spin = self.module.RawKernel(
            'extern "C" __global__ void spin() {'
            f" for (long long start = clock64(); clock64() - start < {DELAY_CYCLES};) {{}} }}",
            "spin",
        )

    def current(self):
        return self.stream

    def zeros(self):
        return self.module.zeros(COUNT, "float32")

    def delay(self):
        self.spin((1,), (1,), ())

    def address(self, x):
        return x.data.ptr

    def values(self, x):
        return x.get()


@pytest.fixture
def cuda():
    try:
        return td.device("cuda")
    except td.DeviceError as error:
        pytest.skip(str(error))


@pytest.fixture(params=[Torch, CuPy])
def other(request, cuda):
    library = request.param()
    with library.current():
        yield library
    td.synchronize(cuda)


def delay(other, stream):
    """Holds up one of Treadle's streams."""
    other.delay()
    stream.wait(td.Event(td.Stream.wrap(stream.device, other.stream)))


def test_import_waits_on_the_device_only(cuda, other):
    first, second = td.Stream(cuda), td.Stream(cuda)
    for is_warm in ROUNDS:
        theirs = other.zeros()
        other.delay()
        theirs += 3
        with first:
            ours = td.from_dlpack(theirs)
        assert ours.data_ptr() == other.address(theirs)
        with second:
            result = ours * 2
            del ours, theirs
            assert not (is_warm and td.Event(second).is_done())
            np.testing.assert_array_equal(result.numpy(), np.full(COUNT, 6))
        del result


def test_export_waits_on_the_device_only(cuda, other):
    stream, blocker = td.Stream(cuda), type(other)()
    for is_warm in ROUNDS:
        with stream:
            ours = td.zeros(COUNT, device=cuda)
            with blocker.current():
                delay(blocker, stream)
            ours += 3
            added = td.Event(stream)
        theirs = other.module.from_dlpack(ours)
        assert other.address(theirs) == ours.data_ptr()
        assert not (is_warm and added.is_done())
        np.testing.assert_array_equal(other.values(theirs * 2), np.full(COUNT, 6))
        del ours, theirs


def test_exported_memory_is_not_reused_under_the_borrower(cuda, other):
    for _ in ROUNDS:
        td.trim(cuda)
        ours = td.full(COUNT, 3.0, device=cuda)
        address = ours.data_ptr()
        theirs = other.module.from_dlpack(ours)
        other.delay()
        result = theirs * 2
        del ours, theirs
        later = [td.full(COUNT, 9.0, device=cuda) for _ in range(2)]
        assert address in [x.data_ptr() for x in later]
        np.testing.assert_array_equal(other.values(result), np.full(COUNT, 6))
        del later


def test_views_and_types_keep_their_address(cuda, other):
    for dtype in ["float16", "float64", "int32", "uint8"]:
        values = np.arange(24).reshape(4, 6).astype(dtype)
        view = td.tensor(values, device=cuda)[1:, ::2]
        back = td.from_dlpack(other.module.from_dlpack(view))
        assert (back.data_ptr(), back.strides) == (view.data_ptr(), view.strides)
        np.testing.assert_array_equal(back.numpy(), values[1:, ::2], strict=True)


def test_a_wrapped_stream_needs_no_exchange(cuda, other):
    for _ in ROUNDS:
        theirs = other.zeros()
        ours = td.from_blob(other.address(theirs), COUNT, device=cuda, owner=theirs)
        with td.Stream.wrap(cuda, other.stream) as stream:
            assert stream.__cuda_stream__() == other.stream.__cuda_stream__()
            other.delay()
            theirs += 3
            ours *= 2
        np.testing.assert_array_equal(other.values(theirs + 1), np.full(COUNT, 7))


@pytest.mark.parametrize("pinned", [False, True])
@pytest.mark.parametrize("count", [100, 3 * COUNT])
def test_an_upload_neither_waits_nor_sees_later_changes(cuda, pinned, count):
    other, stream = Torch(), td.Stream(cuda)
    for is_warm in ROUNDS:
        host = other.module.ones(count, pin_memory=pinned).numpy()
        with stream, other.current():
            delay(other, stream)
            delayed = td.Event(stream)
            uploaded = td.tensor(host, device=cuda)
            host[:] = 2
            assert not (is_warm and delayed.is_done())
            np.testing.assert_array_equal(uploaded.numpy(), np.ones(count))
        del uploaded


def test_host_memory_is_not_taken_for_the_gpus(cuda):
    array = np.zeros(4, np.float32)
    with pytest.raises(td.ArgumentError, match="CUDA must have allocated"):
        td.from_blob(array.ctypes.data, 4, device=cuda)
