"""The elementwise chain, and the time of its first compiled call in a process with no caches."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import treadle as td

# Each driver keeps compiled kernels of its own.
NO_DRIVER_CACHES = {
    "CUDA_CACHE_DISABLE": "1",
    "__GL_SHADER_DISK_CACHE": "0",
    "MESA_SHADER_CACHE_DISABLE": "true",
    "POCL_KERNEL_CACHE": "0",
}


def chain(f: Any, a: Any, b: Any, row: Any) -> Any:
    return f.sigmoid(f.gelu(a * b + row) * 0.5 - a)


def loaded_nvrtc() -> dict[str, str]:
    """This process may have found NVRTC only because PyTorch loaded it."""
    maps = Path("/proc/self/maps")
    lines = maps.read_text(errors="surrogateescape").splitlines() if maps.exists() else []
    files = [line[line.index("/") :] for line in lines if "/libnvrtc.so" in line]
    return {"TREADLE_NVRTC": files[0]} if files else {}


def first_call_seconds(shape: tuple[int, ...], device: td.Device) -> float:
    nvrtc = {} if os.environ.get("TREADLE_NVRTC") else loaded_nvrtc()
    with tempfile.TemporaryDirectory() as empty:
        done = subprocess.run(
            [sys.executable, __file__, str(device), *map(str, shape)],
            env=os.environ | nvrtc | NO_DRIVER_CACHES | {"TREADLE_CACHE_DIR": empty},
            capture_output=True,
            text=True,
        )
    if done.returncode != 0:
        raise RuntimeError(f"the first call in a new process failed: {done.stderr[-200:]}")
    return float(done.stdout)


def time_first_call(device: str, shape: list[int]) -> float:
    # Filled on the CPU, so that the device's compiler starts within the timed call.
    a, b, row = (td.ones(each, device="cpu").to(device) for each in (shape, shape, shape[1:]))
    td.synchronize(device)
    start = time.perf_counter()
    td.compile(partial(chain, td))(a, b, row)
    td.synchronize(device)
    return time.perf_counter() - start


if __name__ == "__main__":
    print(time_first_call(sys.argv[1], [int(size) for size in sys.argv[2:]]))
