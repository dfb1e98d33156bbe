"""Devices, streams, errors, threads, and the start and end of a process."""

import errno
import gc
import pickle
import re
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from comparing import assert_close, assert_same

import treadle as td


def test_the_cpu_device():
    cpu = td.device("cpu")
    assert cpu == td.Device("cpu") == td.devices()[0] == td.ones(1, device=cpu).device
    assert len({cpu, td.device("cpu")}) == 1
    assert (str(cpu), cpu.kind, cpu.index, cpu.is_software) == ("cpu", "cpu", 0, False)
    assert cpu.name
    assert min(cpu.memory, cpu.limits.max_allocation_bytes) > 0
    assert cpu.supports(td.float64)
    assert all(unusable.reason for unusable in td.unusable_devices())
    td.set_default_device("cpu")
    assert td.default_device() == cpu


@pytest.mark.parametrize("kind", ["cuda", "opencl", "vulkan", "metal"])
def test_data_reaches_a_gpu_and_returns(kind, normal):
    if kind not in {device.kind for device in td.devices()}:
        pytest.skip(f"no {kind} device")
    array = normal(5, 7)
    with td.Stream(kind):
        x = td.tensor(array.T, device=kind) + td.tensor([1.0], device=kind)
    assert x.device == td.device(kind)
    assert_same(x[[6, 0]], array.T[[6, 0]] + 1)
    assert_same(pickle.loads(pickle.dumps(x)), array.T + 1)
    np.testing.assert_array_equal(np.from_dlpack(x, device="cpu"), array.T + 1)


def test_streams_nest_and_are_left_on_an_error():
    stream = td.Stream("cpu")
    with pytest.raises(KeyError), stream as entered, td.Stream("cpu"), stream:
        assert (entered is stream, stream.device) == (True, td.device("cpu"))
        raise KeyError
    stream.synchronize()
    with pytest.raises(td.ArgumentError, match="not entered"):
        stream.__exit__(None, None, None)


def test_stats_follow_memory():
    gc.collect()  # earlier tests' garbage must not be counted
    before = td.stats("cpu")
    x = td.ones(1 << 20, device="cpu")
    during = td.stats("cpu")
    assert during.launches > before.launches
    assert during.peak_bytes >= during.bytes_in_use >= before.bytes_in_use + 4 * x.size
    assert f"launches={during.launches}" in repr(during)
    del x
    td.synchronize("cpu")
    td.trim("cpu")
    after = td.stats("cpu")
    assert (after.bytes_in_use, after.bytes_cached) == (before.bytes_in_use, 0)


def test_thread_count():
    default = td.num_threads()
    td.set_num_threads(3)
    assert td.num_threads() == 3
    td.set_num_threads(0)
    assert td.num_threads() == default


@pytest.mark.parametrize(
    ("call", "classes", "message"),
    [
        (lambda: td.ones((2, 3)) @ td.ones((4, 5)), [td.ShapeError, ValueError], r"\(4, 5\)"),
        (lambda: td.sum(td.ones(2), 1), [td.ShapeError, IndexError], "sum"),
        (lambda: td.ones([1] * 17), [td.ShapeError], "16"),
        (lambda: td.ones(2.0), [td.DTypeError, TypeError], "got float"),
        (lambda: td.ones(2, "complex64"), [td.DTypeError], "complex64"),
        (lambda: td.ones(2, complex), [td.DTypeError], "treadle.float32"),
        (lambda: td.relu(td.ones(2), out=np.ones(2)), [td.DTypeError], "ndarray"),
        (lambda: td.gelu(td.ones(2), "fast"), [td.ArgumentError, ValueError], "fast"),
        (lambda: td.ones(2, device="cuda:99"), [td.DeviceError, RuntimeError], "cuda"),
    ],
)
def test_errors(call, classes, message):
    with pytest.raises(td.Error, match=message) as raised:
        call()
    assert all(isinstance(raised.value, each) for each in classes)
    assert type(pickle.loads(pickle.dumps(raised.value))) is classes[0]


def test_running_out_of_memory():
    td.set_memory_limit("cpu", 1 << 26)
    try:
        with pytest.raises(MemoryError) as raised:
            td.ones(1 << 25, device="cpu")
    finally:
        td.set_memory_limit("cpu", 0)
    assert isinstance(raised.value, td.OutOfMemory)
    assert td.sum(td.ones(3)).item() == 3


def test_file_errors(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent") as raised:
        td.load(tmp_path / "absent\udcff.npy")
    for error in (raised.value, pickle.loads(pickle.dumps(raised.value))):
        assert isinstance(error, td.FileError)
        assert error.errno == errno.ENOENT
    (tmp_path / "text.npy").write_text("This is not an array.")
    with pytest.raises(ValueError, match="text") as raised:
        td.load(tmp_path / "text.npy")
    assert isinstance(raised.value, td.FormatError)


def test_threads_compute_together(normal):
    def work(array):
        with td.Stream("cpu"):
            for _ in range(20):
                result = td.relu(td.from_dlpack(array) @ td.tensor(array)) + td.ones(1)
        return result

    arrays = [normal(48, 48) for _ in range(8)]
    with ThreadPoolExecutor(8) as pool:
        for array, result in zip(arrays, pool.map(work, arrays), strict=True):
            assert_close(result, np.maximum(array @ array, 0) + 1)


@pytest.mark.parametrize("call", [lambda x: x + x, lambda x: x @ x, td.exp, td.Tensor.numpy])
def test_other_threads_run_during_a_call(call):
    x, go, ran = td.ones((300, 300)), threading.Event(), []
    thread = threading.Thread(target=lambda: ran.append(go.wait()))
    interval = sys.getswitchinterval()
    # The other thread can then take the interpreter lock only when this one gives it up.
    sys.setswitchinterval(1000)
    try:
        thread.start()
        go.set()
        end = time.monotonic() + 10
        while not ran and time.monotonic() < end:
            call(x)
        assert ran
    finally:
        sys.setswitchinterval(interval)
        thread.join()


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the log of glibc's loader")
def test_import_and_cpu_work_look_for_no_numpy_and_no_driver(run_python, tmp_path):
    def sought(last_line):
        program = f"""
            import sys, treadle as td
            x = td.tensor([[1, 2.5]])
            assert td.compile(lambda x: x.T @ x)(x * 2)[[1]].tolist() == [[10, 25]]
            assert "numpy" not in sys.modules
            {last_line}
        """
        log = str(tmp_path / "log")
        run_python(program, TREADLE_DEVICE="cpu", LD_DEBUG="files", LD_DEBUG_OUTPUT=log)
        text = "".join(path.read_text() for path in tmp_path.iterdir())
        return set(re.findall("file=(libcuda|libnvrtc|libOpenCL|libvulkan)", text))

    assert sought("") == set()
    # The log also shows a driver that is absent.
    assert "libcuda" in sought("td.devices()")


@pytest.mark.parametrize("kind", ["cpu", "cuda", "opencl", "vulkan"])
def test_exit_with_live_tensors(run_python, kind):
    if kind not in {device.kind for device in td.devices()}:
        pytest.skip(f"no {kind} device")
    program = """
        import ctypes, numpy as np, treadle as td
        stream = td.Stream(td.default_device()).__enter__()
        x = td.ones((256, 256))
        for _ in range(50):
            x += 1
        cycle = [x + x, td.from_dlpack(np.ones(3)), np.from_dlpack(td.ones(3, device="cpu"))]
        cycle.append(cycle)
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(td.from_dlpack(np.ones(3))))
    """
    assert run_python(program, TREADLE_DEVICE=kind) == ""


def test_exit_while_daemon_threads_compute(run_python):
    program = """
        import threading, time, treadle as td
        def work(x=td.ones((64, 64))):
            while True:
                x @ x
        for _ in range(3):
            threading.Thread(target=work, daemon=True).start()
        time.sleep(0.05)
    """
    assert run_python(program) == ""


def test_a_forked_child_computes(run_python):
    program = """
        import os, warnings, treadle as td
        warnings.simplefilter("ignore", DeprecationWarning)
        td.set_num_threads(4)
        x = td.ones((300, 300), device="cpu")
        x @ x
        if os.fork() == 0:
            print((x @ x)[7, 9].item())
        else:
            print(os.wait()[1])
    """
    assert run_python(program) == "300.0\n0\n"
