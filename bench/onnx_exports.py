"""Real ONNX models: some are downloaded, and the rest exported by each of PyTorch's exporters."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

Inputs = dict[str, Any]
EXPORTERS = ("torchscript", "dynamo")
GPT2_LAYERS = 12


@dataclass(frozen=True)
class RealModel:
    #: Gives the file, which it makes in a folder if it must.
    fetch: Callable[[Path], Path]
    #: Each is the arguments of `inputs`.
    sizes: tuple[tuple[int, ...], ...]
    inputs: Callable[..., Inputs]


def normal(*shape: int) -> Any:
    return np.random.default_rng(0).standard_normal(shape, dtype=np.float32)


def tokens(batch: int, length: int, vocabulary: int) -> Any:
    return np.random.default_rng(0).integers(1, vocabulary, (batch, length))


def sentences(batch: int, length: int) -> Inputs:
    ids = tokens(batch, length, 30000)
    mask = np.ones_like(ids)
    mask[1:, length // 2 :] = 0
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}


def phonemes(length: int) -> Inputs:
    # With both noise scales at 0, the voice is the same on every run.
    scales = np.array([0, 1, 0], np.float32)
    return {"input": tokens(1, length, 60), "input_lengths": np.array([length]), "scales": scales}


def images(batch: int, height: int, width: int) -> Inputs:
    return {"pixels": normal(batch, 3, height, width)}


def speech(batch: int, length: int) -> Inputs:
    return {"features": normal(batch, 80, 3000), "ids": tokens(batch, length, 50000)}


def text_with_cache(batch: int, length: int, past: int) -> Inputs:
    cache = {f"past{i}": normal(batch, 12, past, 64) for i in range(2 * GPT2_LAYERS)}
    mask = np.ones((batch, past + length), np.int64)
    return {"ids": tokens(batch, length, 50000), "mask": mask, **cache}


def download(repository: str, name: str, _folder: Path) -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(repository, name))


def pretrained(name: str) -> tuple[Any, Callable[..., Any], dict[str, dict[int, str]]]:
    """A model, how to call it on the tensors of `inputs`, and the axes of those that vary."""
    import transformers as hf

    def classify(model: Any, pixels: Any) -> Any:
        return model(pixel_values=pixels).logits

    def detect(model: Any, pixels: Any) -> Any:
        found = model(pixel_values=pixels)
        return found.logits, found.pred_boxes

    def transcribe(model: Any, features: Any, ids: Any) -> Any:
        # Without a mask, it looks for packed sequences in a way that TorchScript cannot export.
        text = {"decoder_input_ids": ids, "decoder_attention_mask": ids.new_ones(ids.shape)}
        return model(input_features=features, use_cache=False, **text).logits

    def continue_text(model: Any, ids: Any, mask: Any, *past: Any) -> Any:
        cache = hf.DynamicCache()
        for layer in range(GPT2_LAYERS):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        logits = model(input_ids=ids, attention_mask=mask, past_key_values=cache).logits
        return logits, *(x for layer in cache.layers for x in (layer.keys, layer.values))

    any_image = {"pixels": {0: "batch", 2: "height", 3: "width"}}
    sequence = {0: "batch", 1: "length"}
    cache_axes = {f"past{i}": {0: "batch", 2: "past"} for i in range(2 * GPT2_LAYERS)}
    known: dict[str, tuple[str, str, Callable[..., Any], dict[str, dict[int, str]]]] = {
        "resnet50": ("ResNetForImageClassification", "microsoft/resnet-50", classify, any_image),
        "vit": (
            "ViTForImageClassification",
            "google/vit-base-patch16-224",
            classify,
            {"pixels": {0: "batch"}},
        ),
        "detr": ("DetrForObjectDetection", "facebook/detr-resnet-50", detect, any_image),
        "whisper": (
            "WhisperForConditionalGeneration",
            "openai/whisper-tiny",
            transcribe,
            {"features": {0: "batch"}, "ids": sequence},
        ),
        "gpt2": (
            "GPT2LMHeadModel",
            "openai-community/gpt2",
            continue_text,
            {"ids": sequence, "mask": {0: "batch", 1: "total"}, **cache_axes},
        ),
    }
    kind, repository, call, axes = known[name]
    return getattr(hf, kind).from_pretrained(repository), call, axes


def export(name: str, exporter: str, example: Callable[[], Inputs], folder: Path) -> Path:
    path = folder / f"{name}-{exporter}.onnx"
    if path.exists():
        return path
    import torch

    model, call, axes = pretrained(name)

    class Positional(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, *tensors: Any) -> Any:
            return call(self.model, *tensors)

    inputs = example()
    options: dict[str, Any] = {"dynamo": False, "opset_version": 14, "dynamic_axes": axes}
    if exporter == "dynamo":
        shapes = tuple(dict.fromkeys(axes[each], torch.export.Dim.DYNAMIC) for each in inputs)
        options = {"dynamo": True, "dynamic_shapes": (shapes,), "verbose": False}
    arguments = tuple(map(torch.from_numpy, inputs.values()))
    folder.mkdir(parents=True, exist_ok=True)
    with torch.no_grad():
        torch.onnx.export(Positional().eval(), arguments, path, input_names=[*inputs], **options)
    return path


def real_models() -> dict[str, RealModel]:
    minilm = functools.partial(download, "Xenova/all-MiniLM-L6-v2")
    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    lengths = ((1, 7), (3, 20), (1, 130))
    models = {
        "minilm": RealModel(functools.partial(minilm, "onnx/model.onnx"), lengths, sentences),
        "minilm-quantized": RealModel(
            functools.partial(minilm, "onnx/model_quantized.onnx"), lengths, sentences
        ),
        "piper": RealModel(
            functools.partial(download, "rhasspy/piper-voices", voice),
            ((5,), (12,), (40,)),
            phonemes,
        ),
    }
    # The second size is the one that is exported, since a size of 1 would be taken as fixed.
    exported: dict[str, tuple[Callable[..., Inputs], tuple[tuple[int, ...], ...]]] = {
        "resnet50": (images, ((1, 64, 64), (2, 96, 128), (1, 224, 224))),
        "vit": (images, ((1, 224, 224), (2, 224, 224))),
        "detr": (images, ((1, 64, 96), (2, 128, 160), (1, 201, 333))),
        "whisper": (speech, ((1, 2), (2, 5))),
        "gpt2": (text_with_cache, ((1, 1, 6), (2, 3, 4), (1, 9, 0))),
    }
    for name, (inputs, sizes) in exported.items():
        example = functools.partial(inputs, *sizes[1])
        for exporter in EXPORTERS:
            fetch = functools.partial(export, name, exporter, example)
            models[f"{name}-{exporter}"] = RealModel(fetch, sizes, inputs)
    return models
