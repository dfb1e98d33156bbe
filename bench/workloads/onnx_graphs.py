"""The graphs of real ONNX models, kept without their weights and filled with seeded ones.

The graphs come to a few megabytes, so they can be taken to a machine that has no network.
"""

import json
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from bench.onnx_exports import real_models

#: Smaller constants may be shapes or scales, so they keep their values.
LEAST_WEIGHT_SIZE = 1024


def export_classifier(name: str, folder: Path) -> Path:
    import timm
    import torch

    torch.manual_seed(0)
    model = timm.create_model(name).eval()
    images = torch.randn(1, 3, 224, 224)
    # Untrained batch norms would let the activations vanish.
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            torch.nn.init.ones_(layer.weight)
            layer.train().momentum = None
    path = folder / f"{name}.onnx"
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        model(images)
        options: dict[str, Any] = {"dynamo": False, "opset_version": 17, "input_names": ["pixels"]}
        torch.onnx.export(model.eval(), (images,), path, **options)
    return path


def sources() -> dict[str, Callable[[Path], Path]]:
    classifiers = ("resnet50", "mobilenetv3_large_100", "vit_base_patch16_224")
    published = {name: model.fetch for name, model in real_models().items()}
    return published | {name: partial(export_classifier, name) for name in classifiers}


def without_weights(model: onnx.ModelProto) -> onnx.ModelProto:
    """Each weight keeps only its mean and its standard deviation."""
    for tensor in model.graph.initializer:
        values = numpy_helper.to_array(tensor)
        if values.size >= LEAST_WEIGHT_SIZE and values.dtype != np.int64:
            tensor.doc_string = json.dumps([float(values.mean()), float(values.std())])
            for field in ("raw_data", "float_data", "int32_data"):
                tensor.ClearField(field)
    return model


def with_seeded_weights(model: onnx.ModelProto) -> onnx.ModelProto:
    random = np.random.default_rng(0)
    for tensor in model.graph.initializer:
        if not tensor.doc_string:
            continue
        mean, deviation = json.loads(tensor.doc_string)
        values = random.random(tensor.dims, np.float32)
        values -= 0.5
        values *= deviation * 12**0.5
        values += mean
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type)
        if dtype.kind in "iu":
            values = values.round().clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
        tensor.raw_data = values.astype(dtype, copy=False).tobytes()
    return model


def graph_of(name: str, folder: Path) -> Path:
    """It is downloaded or exported, unless the folder has it."""
    path = folder / f"{name}.onnx"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as exports:
            onnx.save(without_weights(onnx.load(sources()[name](Path(exports)))), path)
    return path


def write_model(graph: Path, path: Path) -> None:
    onnx.save(with_seeded_weights(onnx.load(graph)), path)
