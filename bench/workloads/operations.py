"""Each kind of row, for any size."""

import math
import operator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy
import torch
import torch.nn.functional as functional

import treadle as td
from bench.harness.results import TORCH_COMPILE
from bench.workloads.chain import chain, first_call_seconds
from bench.workloads.row import Function, Input, Pair, Row, both, shape_text


def on_matrix(name: str, shape: tuple[int, ...], calls: Pair, out_calls: Pair | None = None) -> Row:
    return Row(name, shape_text(*shape), (Input(shape),), calls, out_calls)


def copy(shape: tuple[int, int]) -> Row:
    calls = (lambda x, to: to.assign(x), lambda x, to: to.copy_(x))
    inputs = (Input(shape), Input(shape, positive=True))
    return Row("copy", shape_text(*shape), inputs, calls, group="limits", sets_limit=True)


def add(name: str, a: tuple[int, ...], b: tuple[int, ...]) -> Row:
    into = (lambda out, x, y: td.add(x, y, out=out), lambda out, x, y: torch.add(x, y, out=out))
    return Row(name, shape_text(*a), (Input(a), Input(b)), (operator.add, operator.add), into)


def small_add() -> Row:
    row = add("add of 64 elements", (64,), (64,))
    return replace(row, out_calls=None, numpy_call=operator.add, reads=0)


def activation(name: str, shape: tuple[int, int]) -> Row:
    ours = getattr(td, name)
    peer_into: dict[str, Function] = {
        "relu": lambda out, x: torch.clamp_min(x, 0, out=out),
        "gelu": lambda out, x: functional.gelu(x, out=out),
        "mish": lambda out, x: torch.ops.aten.mish.out(x, out=out),
        "tanh": lambda out, x: torch.tanh(x, out=out),
    }
    into = (lambda out, x: ours(x, out=out), peer_into[name])
    return on_matrix(name, shape, (ours, getattr(functional, name)), into)


def cast(shape: tuple[int, int]) -> Row:
    calls = (lambda x: x.astype(td.float16), lambda x: x.to(torch.float16))
    into = (lambda out, x: out.assign(x), lambda out, x: out.copy_(x))
    return on_matrix("cast to float16", shape, calls, into)


def transpose(shape: tuple[int, int]) -> Row:
    calls = (lambda x: td.contiguous(x.T), lambda x: x.T.contiguous())
    into = (lambda out, x: td.contiguous(x.T, out=out), lambda out, x: out.copy_(x.T))
    return on_matrix("transpose", shape, calls, into)


def sum_of_all(shape: tuple[int, int]) -> Row:
    return replace(on_matrix("sum of all", shape, (td.sum, torch.sum)), check_in_float64=True)


def sum_on_axis_0(shape: tuple[int, int]) -> Row:
    return on_matrix("sum on axis 0", shape, (lambda x: td.sum(x, 0), lambda x: torch.sum(x, 0)))


def max_on_axis_1(shape: tuple[int, int]) -> Row:
    return on_matrix("max on axis 1", shape, (lambda x: td.max(x, 1), lambda x: torch.amax(x, 1)))


def softmax(name: str, shape: tuple[int, int], axis: int) -> Row:
    into = (
        lambda out, x: td.softmax(x, axis, out=out),
        lambda out, x: torch.softmax(x, axis, out=out),
    )
    row = on_matrix(name, shape, both(lambda f, x: f.softmax(x, axis)), into)
    return replace(row, reads=2 if axis == 0 else 1)


def softmax_over_all(shape: tuple[int, int]) -> Row:
    calls = (lambda x: td.softmax(x, None), lambda x: torch.softmax(x.view(-1), 0).view(shape))
    into = (
        lambda out, x: td.softmax(x, None, out=out),
        lambda out, x: torch.softmax(x.view(-1), 0, out=out.view(-1)),
    )
    row = on_matrix("softmax over all", shape, calls, into)
    return replace(row, reads=2, check_in_float64=True)


def layer_norm(shape: tuple[int, int]) -> Row:
    last = shape[1:]
    calls = both(lambda f, x, weight, bias: f.layer_norm(x, last, weight, bias))
    return Row("layer_norm", shape_text(*shape), (Input(shape), Input(last), Input(last)), calls)


def batch_norm(shape: tuple[int, ...]) -> Row:
    per_channel = Input(shape[1:2])
    inputs = (Input(shape), per_channel, Input(shape[1:2], positive=True), per_channel, per_channel)

    def peer_into(out: Any, x: Any, mean: Any, variance: Any, weight: Any, bias: Any) -> None:
        outputs = (out, x.new_empty(0), x.new_empty(0))
        torch.native_batch_norm(x, weight, bias, mean, variance, False, 0.1, 1e-5, out=outputs)

    into = (lambda out, *operands: td.batch_norm(*operands, out=out), peer_into)
    calls = (td.batch_norm, functional.batch_norm)
    return Row("batch_norm", shape_text(*shape), inputs, calls, into)


def max_pool(shape: tuple[int, ...]) -> Row:
    calls = both(lambda f, x: f.max_pool2d(x, 3, 2, 1))
    return Row("max_pool2d 3, stride 2", shape_text(*shape), (Input(shape),), calls)


def eager_chain(shape: tuple[int, int]) -> Row:
    def into(library: Any, gelu: Function) -> Function:
        def run(out: Any, a: Any, b: Any, row: Any) -> None:
            library.multiply(a, b, out=out)
            out += row
            gelu(out, out=out)
            out *= 0.5
            out -= a
            library.sigmoid(out, out=out)

        return run

    inputs = (Input(shape), Input(shape), Input(shape[1:]))
    in_place = (into(td, td.gelu), into(torch, functional.gelu))
    return Row("elementwise chain, eager", shape_text(*shape), inputs, both(chain), in_place)


def fused_chain(shape: tuple[int, int]) -> Row:
    def into(out: Any, *operands: Any) -> Any:
        return out.assign(chain(td, *operands))

    eager = eager_chain(shape)
    assert eager.out_calls
    return replace(
        eager,
        name="elementwise chain",
        out_calls=(into, eager.out_calls[1]),
        further_peers=(TORCH_COMPILE,),
        group="fused",
        compiled_arguments=3,
        first_call_seconds=partial(first_call_seconds, shape),
    )


def matmul(
    name: str, m: int, k: int, n: int, batch: tuple[int, ...] = (), dtype: str = "float32"
) -> Row:
    """An m by k matrix times a k by n one."""

    def numpy_into(out: Any, a: Any, b: Any) -> None:
        numpy.matmul(a, b, out=out)

    into = (
        lambda out, a, b: td.matmul(a, b, out=out),
        lambda out, a, b: torch.matmul(a, b, out=out),
    )
    return Row(
        name,
        shape_text(*batch, m, k, n),
        (Input((*batch, m, k), dtype), Input((*batch, k, n), dtype)),
        (operator.matmul, operator.matmul),
        into,
        numpy_call=numpy_into if dtype == "float32" else None,
        flops=2 * math.prod(batch) * m * k * n,
    )


def convolution(
    name: str,
    shape: tuple[int, ...],
    channels: int,
    kernel: int,
    stride: int = 1,
    dilation: int = 1,
    groups: int = 1,
) -> Row:
    """With the padding that keeps the size at stride 1."""
    axes = len(shape) - 2
    weight = (channels, shape[1] // groups, *[kernel] * axes)
    options = (None, stride, dilation * (kernel // 2), dilation, groups)
    positions = shape[0] * math.prod(math.ceil(size / stride) for size in shape[2:])
    ours, peer = getattr(td, f"conv{axes}d"), getattr(functional, f"conv{axes}d")
    return Row(
        name,
        f"{shape_text(*shape)} to {channels}",
        (Input(shape), Input(weight)),
        (lambda x, w: ours(x, w, *options), lambda x, w: peer(x, w, *options)),
        flops=2 * positions * math.prod(weight),
    )
