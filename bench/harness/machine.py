"""The settings that make a comparison fair, and a record of what it ran on."""

import importlib.metadata
import importlib.util
import platform
from typing import Any

import numpy
import torch

import treadle as td
from bench.harness import setup
from bench.harness.results import ONNX_RUNTIME
from bench.workloads import suite


def match_settings(threads: int) -> None:
    td.set_num_threads(threads)
    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cuda.matmul.allow_tf32 = False


def by_peer(devices: list[td.Device]) -> dict[tuple[str, suite.Sizes], list[td.Device]]:
    """Devices that share PyTorch's device and the sizes, so that each peer is timed once."""
    groups: dict[tuple[str, suite.Sizes], list[td.Device]] = {}
    for device in devices:
        is_gpu = device.kind != "cpu" and not device.is_software
        peer = "cpu"
        if is_gpu and torch.cuda.is_available():
            peer = str(device) if device.kind == "cuda" else "cuda:0"
        groups.setdefault((peer, suite.GPU if is_gpu else suite.CPU), []).append(device)
    return groups


def describe(devices: list[td.Device], threads: int, seed: int) -> dict[str, Any]:
    versions = {
        "PyTorch": str(torch.__version__),
        "NumPy": numpy.__version__,
        "Python": platform.python_version(),
    }
    if any(peer != "cpu" for peer, _ in by_peer(devices)):
        versions |= {"CUDA": torch.version.cuda, "cuDNN": str(torch.backends.cudnn.version())}
    if td.device("cpu") in devices and importlib.util.find_spec("onnxruntime"):
        versions[ONNX_RUNTIME] = importlib.metadata.version("onnxruntime")
    return setup.describe(devices, versions, {"threads": threads, "seed": seed})
