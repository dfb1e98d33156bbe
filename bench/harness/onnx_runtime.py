"""ONNX Runtime on the CPU, with its default optimisations, on a model that PyTorch exports."""

import tempfile
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from bench.workloads.row import Row

# Its threads spin for far longer after a call than those of the other libraries.
SPIN_SECONDS = 0.15

folder = tempfile.TemporaryDirectory()
MODEL = Path(folder.name) / "model.onnx"


def export(row: Row, inputs: list[Any]) -> Path:
    """With fixed shapes, and the weights as constants. It replaces the last model's file."""
    import torch

    count = row.compiled_arguments

    class Model(torch.nn.Module):  # type: ignore[misc]
        def forward(self, *arguments: Any) -> Any:
            return row.calls[1](*arguments, *inputs[count:])

    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(Model(), tuple(inputs[:count]), MODEL, dynamo=False, opset_version=17)
    return MODEL


def load(path: Path, arguments: Sequence[Any], threads: int) -> Callable[[], Any]:
    """A call of the model on these NumPy arrays."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    feed = {place.name: x for place, x in zip(session.get_inputs(), arguments, strict=True)}
    return lambda: session.run(None, feed)[0]
