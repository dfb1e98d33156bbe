"""The memory that a new process takes to load a model from disk and run it, on Linux."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import treadle as td
from bench.harness import onnx_runtime
from bench.harness.resident import forget_peak, status_bytes
from bench.harness.results import ONNX_RUNTIME, Result
from bench.workloads import models
from bench.workloads.row import Row, treadle_call

ROOT = Path(__file__).resolve().parents[2]


def study(row: Row, inputs: list[Any], result: Result) -> dict[str, float]:
    """It takes the model that was exported for the timing."""
    if ONNX_RUNTIME not in result.timings:
        return {}
    with tempfile.TemporaryDirectory() as folder:
        tensors = {str(i): td.tensor(x, device="cpu") for i, x in enumerate(inputs)}
        td.save_all(f"{folder}/all.safetensors", tensors)
        arguments = dict(list(tensors.items())[: row.compiled_arguments])
        td.save_all(f"{folder}/arguments.safetensors", arguments)
        command = [sys.executable, "-m", __name__, row.name, str(inputs[0].shape[0])]
        command.append(str(td.num_threads()))
        files = {
            "treadle": [f"{folder}/all.safetensors"],
            ONNX_RUNTIME: [f"{folder}/arguments.safetensors", str(onnx_runtime.MODEL)],
        }
        children = {
            side: subprocess.Popen([*command, *paths], cwd=ROOT, stdout=subprocess.PIPE)
            for side, paths in files.items()
        }
        reports = {side: child.communicate()[0] for side, child in children.items()}
    if any(child.returncode for child in children.values()):
        raise OSError("a process that measures memory failed")
    return {
        f"{side} {name}": value
        for side, text in reports.items()
        for name, value in json.loads(text).items()
    }


def measure(name: str, batch: str, threads: str, saved: str, model: str = "") -> dict[str, int]:
    """Growth of the resident memory, from when the libraries are imported."""
    if model:
        import onnxruntime  # noqa: F401
    row = next(
        row
        for row in models.rows(int(batch))
        if row.name == name and row.inputs[0].shape[0] == int(batch)
    )
    td.set_num_threads(int(threads))
    before = forget_peak()
    tensors = td.load_all(saved, "cpu")
    inputs = [tensors[str(i)] for i in range(len(tensors))]
    if model:
        call = onnx_runtime.load(Path(model), [x.numpy() for x in inputs], int(threads))
    else:
        call = treadle_call(row, row.calls[0], inputs)
    for _ in range(3):
        call()
    return {"peak": status_bytes("VmHWM") - before, "steady": status_bytes("VmRSS") - before}


if __name__ == "__main__":
    print(json.dumps(measure(*sys.argv[1:])))
