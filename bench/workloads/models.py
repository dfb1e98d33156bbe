"""Networks with seeded weights, written once for Treadle and PyTorch."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple

import torch
import torch.nn.functional as functional

import treadle as td
from bench.harness.results import CUDA_GRAPH, MEMORY, ONNX_RUNTIME, TORCH_COMPILE
from bench.workloads.row import Input, Row, both, shape_text
from examples import similarity

CLASSES = 1000
TOKENS, VOCABULARY, WIDTH = 128, 30522, 384
# PyTorch's functions, in one namespace as Treadle's are.
PEER = SimpleNamespace(
    **vars(functional),
    **{
        name: getattr(torch, name)
        for name in ("broadcast_to", "concat", "rsqrt", "sum", "swapaxes")
    },
)


class Layer(NamedTuple):
    """A convolution and its batch norm."""

    inputs: int
    outputs: int
    kernel: int
    stride: int = 1

    def weights(self) -> list[Input]:
        """The convolution's weight, then the batch norm's mean, variance, weight and bias."""
        shape = (self.outputs, self.inputs, self.kernel, self.kernel)
        shift, scale = Input(shape[:1], scale=0.1), Input(shape[:1], positive=True)
        return [Input(shape, scale=math.prod(shape[1:]) ** -0.5), shift, scale, scale, shift]


class Block(NamedTuple):
    layers: list[Layer]
    shortcut: list[Layer]  # empty where the input is added as it is


STEM = Layer(3, 64, 7, 2)


def resnet_blocks(depth: int) -> Iterator[Block]:
    inputs = STEM.outputs
    for stage, count in enumerate({18: (2, 2, 2, 2), 50: (3, 4, 6, 3)}[depth]):
        width = 64 << stage
        for index in range(count):
            stride = 2 if stage > 0 and index == 0 else 1
            if depth == 18:
                layers = [Layer(inputs, width, 3, stride), Layer(width, width, 3)]
            else:
                middle = Layer(width, width, 3, stride)
                layers = [Layer(inputs, width, 1), middle, Layer(width, 4 * width, 1)]
            outputs = layers[-1].outputs
            yield Block(layers, [Layer(inputs, outputs, 1, stride)] if inputs != outputs else [])
            inputs = outputs


def linear_weights(inputs: int, outputs: int) -> list[Input]:
    return [Input((outputs, inputs), scale=inputs**-0.5), Input((outputs,), scale=0.1)]


def norm_weights(width: int) -> list[Input]:
    return [Input((width,), positive=True), Input((width,), scale=0.1)]


def resnet(blocks: list[Block], f: Any, x: Any, *weights: Any) -> Any:
    take = list(reversed(weights)).pop

    def run(x: Any, layers: list[Layer]) -> Any:
        for index, layer in enumerate(layers):
            x = f.conv2d(f.relu(x) if index else x, take(), None, layer.stride, layer.kernel // 2)
            x = f.batch_norm(x, take(), take(), take(), take())
        return x

    x = f.max_pool2d(f.relu(run(x, [STEM])), 3, 2, 1)
    for block in blocks:
        x = f.relu(run(x, block.layers) + run(x, block.shortcut))
    return f.linear(f.adaptive_avg_pool2d(x, 1).reshape(x.shape[0], -1), take(), take())


def as_model(row: Row, arguments: int) -> Row:
    peers = (CUDA_GRAPH, ONNX_RUNTIME, TORCH_COMPILE)
    row = replace(row, group="models", reads=0)
    return replace(row, further_peers=peers, compiled_arguments=arguments)


def resnet_row(depth: int, batch: int) -> Row:
    shape = (batch, 3, 224, 224)
    blocks = list(resnet_blocks(depth))
    layers = [STEM, *(layer for block in blocks for layer in block.layers + block.shortcut)]
    weights = [weight for layer in layers for weight in layer.weights()]
    inputs = (Input(shape), *weights, *linear_weights(layers[-1].outputs, CLASSES))
    row = Row(f"ResNet-{depth}", shape_text(*shape), inputs, both(partial(resnet, blocks)))
    return as_model(row, arguments=1)


def bert_weights(layers: int, width: int) -> dict[str, Input]:
    """Under the names that the published models have."""
    norm = norm_weights(width)
    pairs = {"embeddings.LayerNorm": norm}
    for layer in (f"encoder.layer.{index}" for index in range(layers)):
        for part in ("self.query", "self.key", "self.value", "output.dense"):
            pairs[f"{layer}.attention.{part}"] = linear_weights(width, width)
        pairs[f"{layer}.intermediate.dense"] = linear_weights(width, 4 * width)
        pairs[f"{layer}.output.dense"] = linear_weights(4 * width, width)
        pairs[f"{layer}.attention.output.LayerNorm"] = pairs[f"{layer}.output.LayerNorm"] = norm
    tables = {"word": VOCABULARY, "position": 512, "token_type": 2}
    weights = {f"embeddings.{k}_embeddings.weight": Input((n, width)) for k, n in tables.items()}
    for name, (weight, bias) in pairs.items():
        weights |= {f"{name}.weight": weight, f"{name}.bias": bias}
    return weights


def minilm_row(batch: int) -> Row:
    shape = (batch, TOKENS)
    specs = bert_weights(similarity.LAYERS, WIDTH)

    def encode(f: Any, tokens: Any, mask: Any, *weights: Any) -> Any:
        return similarity.encode(dict(zip(specs, weights, strict=True)), tokens, mask, f)

    inputs = (Input(shape, "int64", below=VOCABULARY), Input(shape, "bool", positive=True))
    calls = (partial(encode, td), partial(encode, PEER))
    row = Row("MiniLM-L6", shape_text(*shape), (*inputs, *specs.values()), calls)
    return as_model(row, arguments=2)


def rows(large_batch: int) -> list[Row]:
    batches = (1, large_batch)
    resnet18 = [resnet_row(18, batch) for batch in batches]
    large = [*(resnet_row(50, batch) for batch in batches), *map(minilm_row, batches)]
    return [
        *(row.eager() for row in resnet18),
        *resnet18,
        *(replace(row, study=MEMORY) for row in large),
    ]
