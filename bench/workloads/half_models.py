"""BERT-base, ViT-B and ResNet-50 in float16, with seeded weights."""

from dataclasses import replace
from functools import partial
from typing import Any

import treadle as td
from bench.harness.results import CUDA_GRAPH, TORCH_COMPILE
from bench.workloads import models
from bench.workloads.row import Input, Near, Row, odd, shape_text
from examples import similarity

LAYERS, HEADS, WIDTH = 12, 12, 768
SIDE, PATCH = 224, 16
LARGE_BATCH = 32
# Each of some 50 layers rounds its result, and the two libraries round at different places.
TOLERANCE = 1e-2


def in_float16(row: Row, arguments: int = 1) -> Row:
    return replace(
        row.in_type("float16"),
        name=f"{row.name} float16",
        group="half-models-1" if row.inputs[0].shape[0] == 1 else "half-models-32",
        reads=0,
        tolerance=TOLERANCE,
        further_peers=(CUDA_GRAPH, TORCH_COMPILE),
        compiled_arguments=arguments,
    )


def bert_row(batch: int, length: int, is_masked: bool = False) -> Row:
    specs = models.bert_weights(LAYERS, WIDTH)
    tokens = Input((batch, length), "int64", below=models.VOCABULARY)
    masks = [Input(tokens.shape, "bool", positive=True)] if is_masked else []

    def bert(f: Any, tokens: Any, *rest: Any) -> Any:
        weights = dict(zip(specs, rest[len(masks) :], strict=True))
        return similarity.bert(weights, tokens, rest[0] if is_masked else None, LAYERS, HEADS, f)

    name = "BERT-base, masked," if is_masked else "BERT-base"
    calls = (partial(bert, td), partial(bert, models.PEER))
    row = Row(name, shape_text(batch, length), (tokens, *masks, *specs.values()), calls)
    return in_float16(row, 1 + len(masks))


def vit(f: Any, images: Any, *weights: Any) -> Any:
    take = list(reversed(weights)).pop
    batch = images.shape[0]

    def linear(x: Any) -> Any:
        return f.linear(x, take(), take())

    def norm(x: Any) -> Any:
        return f.layer_norm(x, (WIDTH,), take(), take(), 1e-6)

    patches = f.swapaxes(f.conv2d(images, take(), take(), PATCH).reshape(batch, WIDTH, -1), 1, 2)
    x = f.concat([f.broadcast_to(take(), (batch, 1, WIDTH)), patches], axis=1) + take()
    for _ in range(LAYERS):
        packed = linear(norm(x)).reshape(batch, -1, 3, HEADS, WIDTH // HEADS)
        parts = (f.swapaxes(packed[:, :, part], 1, 2) for part in range(3))
        x = x + linear(f.swapaxes(f.scaled_dot_product_attention(*parts), 1, 2).reshape(x.shape))
        x = x + linear(f.gelu(linear(norm(x))))
    return linear(norm(x[:, 0]))


def vit_row(batch: int) -> Row:
    linear, norm = models.linear_weights, models.norm_weights(WIDTH)
    layer = [*norm, *linear(WIDTH, 3 * WIDTH), *linear(WIDTH, WIDTH)]
    layer += [*norm, *linear(WIDTH, 4 * WIDTH), *linear(4 * WIDTH, WIDTH)]
    inputs = (
        Input((batch, 3, SIDE, SIDE)),
        Input((WIDTH, 3, PATCH, PATCH), scale=(3 * PATCH * PATCH) ** -0.5),
        Input((WIDTH,), scale=0.1),
        Input((WIDTH,)),
        Input((1 + (SIDE // PATCH) ** 2, WIDTH)),
        *layer * LAYERS,
        *norm,
        *linear(WIDTH, models.CLASSES),
    )
    calls = (partial(vit, td), partial(vit, models.PEER))
    return in_float16(Row("ViT-B", shape_text(*inputs[0].shape), inputs, calls))


def rows(near: Near) -> list[Row]:
    batches = (1, LARGE_BATCH)
    return [
        *(bert_row(batch, models.TOKENS) for batch in batches),
        *(odd(bert_row(batch, near(256), is_masked=True)) for batch in batches),
        *map(vit_row, batches),
        *(in_float16(models.resnet_row(50, batch)) for batch in batches),
    ]
