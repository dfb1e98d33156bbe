"""Times `load_model` on exports of the suite's models, and prints the tables as Markdown.

A loaded model is compared with the hand-written compiled one, on tensors that are on the device.
It is compared with ONNX Runtime from arrays on the host to an array there: on the CPU with its CPU
provider, and on a GPU with its WebGPU provider, if `onnxruntime-ep-webgpu` is installed. So is
eager PyTorch, on CUDA if a GPU is named. A ratio is the other's time over the loaded model's.
"""

import argparse
import random
import re
import statistics
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

import treadle as td
from bench.harness import model_runtimes as runtimes
from bench.harness import onnx_runtime
from bench.harness.data import Data
from bench.harness.results import TORCH
from bench.harness.timing import Side, alternate
from bench.workloads import models
from bench.workloads.row import Row, treadle_call

TOLERANCE = 1e-4  # for the largest difference from PyTorch, over its largest value
NEW_LENGTHS = range(6, models.TOKENS)
HEADINGS = {
    "calls": "Model | Device | Loaded | Hand-written | From the host | ONNX Runtime | PyTorch",
    "starts": "Model | Runtime | Load and first call | Peak memory by then | Once compiled",
    "lengths": "MiniLM at a new length | Median | Worst",
}


def export(row: Row, inputs: list[Any], path: Path) -> None:
    """At an opset that spells out attention, the norms and GELU. Sentences have any length."""
    count = row.compiled_arguments
    names = [f"input{i}" for i in range(count)]

    class Model(torch.nn.Module):  # type: ignore[misc]
        def forward(self, *arguments: Any) -> Any:
            return row.calls[1](*arguments, *inputs[count:])

    axes = {name: {1: "length"} for name in names if inputs[0].ndim == 2}
    options = {"dynamo": False, "opset_version": 14, "input_names": names, "dynamic_axes": axes}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(Model(), tuple(inputs[:count]), path, **options)


def checked(side: Side, expected: Any) -> Side:
    for _ in range(runtimes.CALLS_TO_SETTLE):
        result: Any = side.call()
        result = result.numpy() if isinstance(result, td.Tensor) else result
        if not np.abs(result - expected).max() <= TOLERANCE * np.abs(expected).max():
            raise SystemExit(f"{side.library} differs from PyTorch")
    return side


def peer_of(device: td.Device) -> str:
    return runtimes.ORT_CPU if device.kind == "cpu" else runtimes.ORT_WEBGPU


def peers_that_start(devices: list[td.Device], path: Path) -> Iterator[str]:
    for peer in sorted(set(map(peer_of, devices))):
        try:
            runtimes.load(peer, path)
            yield peer
        except Exception as error:
            print(f"{peer} is left out: {str(error)[-200:]}", flush=True)


def ms(seconds: float) -> str:
    return f"{seconds * 1e3:.2f} ms"


def time_calls(
    row: Row, data: Data, path: Path, devices: list[td.Device], peers: list[str], budget: float
) -> Iterator[str]:
    inputs = data.for_peer(row)
    expected = row.calls[1](*inputs).cpu().numpy()
    arrays = [x.cpu().numpy() for x in inputs[: row.compiled_arguments]]
    sides = {}
    for device in devices:
        tensors = data.for_treadle(row, device)
        model = td.load_model(path, device)
        named = {x.name: tensor for x, tensor in zip(model.inputs, tensors, strict=False)}
        calls: dict[str, Callable[[], Any]] = {
            "loaded": partial(lambda model, named: model(named).popitem()[1], model, named),
            "written": treadle_call(row, row.calls[0], tensors),
            "host": partial(runtimes.load(str(device), path), arrays),
        }
        for name, call in calls.items():
            side = Side(str(device), call, partial(td.synchronize, device), device.kind == "cpu")
            sides[str(device), name] = checked(side, expected)
    for peer in peers:
        call = partial(runtimes.load(peer, path), arrays)
        side = Side(peer, call, lambda: None, peer == runtimes.ORT_CPU, onnx_runtime.SPIN_SECONDS)
        sides[peer, "host"] = checked(side, expected)

    def eager_peer() -> Any:
        arguments = [torch.from_numpy(x).to(data.peer) for x in arrays]
        return row.calls[1](*arguments, *inputs[len(arrays) :]).cpu().numpy()

    sides[TORCH, "host"] = checked(
        Side(TORCH, eager_peer, lambda: None, data.peer == "cpu"), expected
    )
    timings = alternate(list(sides.values()), budget * len(devices))
    seconds = {key: timing.seconds for key, timing in zip(sides, timings, strict=True)}
    for device in devices:
        loaded, written, host = (seconds[str(device), name] for name in calls)
        theirs = seconds.get((peer_of(device), "host"))
        ratio = f"{theirs / host:.2f}x" if theirs else "absent"
        eager = f"{seconds[TORCH, 'host'] / host:.2f}x"
        figures = f"{ms(loaded)} | {written / loaded:.2f}x | {ms(host)} | {ratio} | {eager}"
        yield f"{row.name} {row.shape} | {device} | {figures}"


def time_start(row: Row, runtime: str, path: Path, arrays: list[Any]) -> str:
    seconds, *peaks = runtimes.start_up(runtime, path, arrays)
    sizes = " | ".join(f"{peak / 2**20:.0f} MiB" for peak in peaks)
    return f"{row.name} | {runtime} | {seconds * 1e3:.0f} ms | {sizes}"


def time_new_lengths(runtime: str, path: Path, arrays: list[Any]) -> str:
    """One model fills the kernel cache, and another then meets each length for the first time."""
    lengths = random.Random(0).sample(NEW_LENGTHS, 30)
    for _ in range(2):
        call, samples = runtimes.load(runtime, path), []
        call(arrays)
        for length in lengths:
            cut = [x[:, :length].copy() for x in arrays]
            start = time.perf_counter()
            call(cut)
            samples.append(time.perf_counter() - start)
    return f"{runtime} | {ms(statistics.median(samples))} | {ms(max(samples))}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.loaded_models", description=__doc__)
    parser.add_argument("--device", nargs="+", type=td.device, default=[td.device("cpu")])
    parser.add_argument("--only", type=re.compile, default="", help="a pattern for name and shape")
    parser.add_argument("--tables", nargs="+", choices=list(HEADINGS), default=list(HEADINGS))
    parser.add_argument("--batch", type=int, default=8, help="the larger one")
    parser.add_argument("--budget", type=float, default=1, help="seconds for each row and device")
    options = parser.parse_args()
    has_gpu = any(device.kind != "cpu" for device in options.device)
    data = Data("cuda:0" if has_gpu and torch.cuda.is_available() else "cpu", seed=0)
    torch.backends.cudnn.allow_tf32, torch.backends.cudnn.benchmark = False, True
    tables: dict[str, list[str]] = {name: [] for name in options.tables}

    def add(table: str, line: str) -> None:
        tables[table].append(line)
        print(line, flush=True)

    with tempfile.TemporaryDirectory() as folder, torch.no_grad():
        path = Path(folder) / "model.onnx"
        for row in models.rows(options.batch):
            if row.group != "models" or not options.only.search(f"{row.name} {row.shape}"):
                continue
            inputs = [x.cpu() for x in data.for_peer(row)]
            export(row, inputs, path)
            peers = list(peers_that_start(options.device, path))
            if "calls" in tables:
                for line in time_calls(row, data, path, options.device, peers, options.budget):
                    add("calls", line)
            arrays = [x.numpy() for x in inputs[: row.compiled_arguments]]
            if len(arrays[0]) > 1:
                continue
            for runtime in [*map(str, options.device), *peers]:
                if "starts" in tables:
                    add("starts", time_start(row, runtime, path, arrays))
                if "lengths" in tables and arrays[0].ndim == 2:
                    add("lengths", time_new_lengths(runtime, path, arrays))
    for name, lines in tables.items():
        rule = " | ".join(["---"] * (HEADINGS[name].count("|") + 1))
        print("", *(f"| {line} |" for line in (HEADINGS[name], rule, *lines)), sep="\n")


if __name__ == "__main__":
    main()
