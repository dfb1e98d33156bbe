"""Rows for resizing, transposed convolution and the norms."""

import math
from dataclasses import replace
from functools import partial

import torch
import torch.nn.functional as functional

import treadle as td
from bench.workloads.row import Input, Row, both, shape_text


def resize(name: str, shape: tuple[int, int, int, int], side: int, channels_last: bool) -> Row:
    """Bilinear, to a square. PyTorch's public function has no `out=`, so this uses its operator."""
    batch, channels, height, width = shape
    size = (side, side)

    # Images whose channels come last are made, and given back, in that order of axes.
    to_image, to_stored = ((0, 3, 1, 2), (0, 2, 3, 1)) if channels_last else ((0, 1, 2, 3),) * 2
    ours = partial(td.interpolate, size=size, mode="bilinear")
    peer = partial(functional.interpolate, size=size, mode="bilinear")
    peer_into = torch.ops.aten.upsample_bilinear2d.out
    calls = (
        lambda x: td.transpose(ours(td.transpose(x, to_image)), to_stored),
        lambda x: peer(x.permute(to_image)).permute(to_stored),
    )
    into = (
        lambda out, x: ours(td.transpose(x, to_image), out=td.transpose(out, to_image)),
        lambda out, x: peer_into(x.permute(to_image), size, False, out=out.permute(to_image)),
    )
    stored = (batch, height, width, channels) if channels_last else shape
    name = f"bilinear resize {name}{', channels last' if channels_last else ''}"
    return Row(name, f"{shape_text(*shape)} to {shape_text(*size)}", (Input(stored),), calls, into)


def transposed_convolution(shape: tuple[int, ...], channels: int, kernel: int) -> Row:
    """It doubles the height and the width, and adds a bias."""
    weight = (shape[1], channels, kernel, kernel)
    options = (2, (kernel - 1) // 2, kernel % 2)
    return Row(
        f"conv_transpose2d {kernel}, stride 2",
        f"{shape_text(*shape)} to {channels}",
        (Input(shape), Input(weight), Input((channels,))),
        both(lambda f, x, w, bias: f.conv_transpose2d(x, w, bias, *options)),
        flops=2 * math.prod(shape) * math.prod(weight[1:]),
    )


def group_norm(shape: tuple[int, ...]) -> Row:
    calls = both(lambda f, x, weight, bias: f.group_norm(x, 32, weight, bias))
    per_channel = Input(shape[1:2])
    return Row("group_norm", shape_text(*shape), (Input(shape), per_channel, per_channel), calls)


def rms_norm(shape: tuple[int, int]) -> Row:
    last = shape[1:]
    calls = both(lambda f, x, weight: f.rms_norm(x, last, weight))
    return Row("rms_norm", shape_text(*shape), (Input(shape), Input(last)), calls)


def rows(side: int, batch: int) -> list[Row]:
    listed = [
        *(resize("up", (batch, 64, 56, 56), 112, last) for last in (False, True)),
        *(resize("down", (batch, 64, 112, 112), 70, last) for last in (False, True)),
        transposed_convolution((batch, 256, 16, 16), 128, 4),
        transposed_convolution((batch, 128, 28, 28), 64, 3),
        transposed_convolution((batch, 256, 28, 28), 128, 2),
        group_norm((batch, 256, 56, 56)),
        rms_norm((side, side)),
    ]
    return [replace(row, group="arrays") for row in listed]
