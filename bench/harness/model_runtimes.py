"""An .onnx file as a function of NumPy arrays, in Treadle or ONNX Runtime, and what starting costs.

This imports no PyTorch, so that a new process for `start_up` begins quickly.
"""

import functools
import json
import pickle
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import onnxruntime

import treadle as td
from bench.harness.resident import forget_peak, status_bytes

#: Any other runtime's name is a device of Treadle's.
ORT_CPU, ORT_WEBGPU = "ONNX Runtime", "ONNX Runtime, WebGPU"
CALLS_TO_SETTLE = 5
ROOT = Path(__file__).resolve().parents[2]

HostFunction = Callable[[Sequence[Any]], Any]


@functools.cache
def webgpu_device() -> Any:
    import onnxruntime_ep_webgpu as webgpu

    onnxruntime.register_execution_provider_library("webgpu", webgpu.get_library_path())
    for device in onnxruntime.get_ep_devices():
        if device.ep_name == webgpu.get_ep_name():
            return device
    raise OSError("it finds no GPU; in a container, try ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER=1")


def load(runtime: str, path: Path) -> HostFunction:
    """It takes the inputs in order, and gives the first output on the host."""
    if runtime not in (ORT_CPU, ORT_WEBGPU):
        model = td.load_model(path, runtime)
        names, first = [x.name for x in model.inputs], model.outputs[0].name
        return lambda arrays: model(dict(zip(names, arrays, strict=True)))[first].numpy()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = td.num_threads()
    options.log_severity_level = 3
    if runtime == ORT_WEBGPU:
        options.add_provider_for_devices([webgpu_device()], {})
    session = onnxruntime.InferenceSession(path, options)
    if runtime == ORT_WEBGPU and len(session.get_providers()) == 1:
        raise OSError("the WebGPU provider did not start")
    names = [x.name for x in session.get_inputs()]
    return lambda arrays: session.run(None, dict(zip(names, arrays, strict=True)))[0]


class StartUp(NamedTuple):
    #: Opening the device, loading and the first call.
    seconds: float
    #: The growth of the process's peak memory by then, and once the model is compiled.
    first_peak: int
    settled_peak: int


def measure_start_up(runtime: str, path: Path, arrays: Sequence[Any]) -> StartUp:
    before, start = forget_peak(), time.perf_counter()
    call = load(runtime, path)
    call(arrays)
    seconds, first_peak = time.perf_counter() - start, status_bytes("VmHWM") - before
    for _ in range(CALLS_TO_SETTLE):
        call(arrays)
    return StartUp(seconds, first_peak, status_bytes("VmHWM") - before)


def start_up(runtime: str, path: Path, arrays: Sequence[Any]) -> StartUp:
    """In a new process. The file and the kernels are in the system's caches by now."""
    request = pickle.dumps((runtime, path, arrays))
    done = subprocess.run(
        [sys.executable, "-m", __name__],
        input=request,
        stdout=subprocess.PIPE,
        cwd=ROOT,
        check=True,
    )
    return StartUp(*json.loads(done.stdout))


if __name__ == "__main__":
    print(json.dumps(measure_start_up(*pickle.load(sys.stdin.buffer))))
