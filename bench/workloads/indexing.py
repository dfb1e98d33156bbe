"""Rows that sort, scan and index."""

from dataclasses import replace

import torch

import treadle as td
from bench.workloads.operations import on_matrix
from bench.workloads.row import Input, Row, shape_text

Shape = tuple[int, ...]


def sort(shape: Shape) -> Row:
    """PyTorch's sort always finds the positions too, so `argsort` is the closer comparison."""
    return on_matrix("sort", shape, (td.sort, lambda x: torch.sort(x).values))


def argsort(shape: Shape) -> Row:
    return on_matrix("argsort", shape, (td.argsort, lambda x: torch.argsort(x, stable=True)))


def top_50(shape: Shape) -> Row:
    calls = (lambda x: td.topk(x, 50).values, lambda x: torch.topk(x, 50).values)
    return on_matrix("top 50", shape, calls)


def cumulative_sum(shape: Shape) -> Row:
    calls = (lambda x: td.cumulative_sum(x, axis=-1), lambda x: torch.cumsum(x, -1))
    into = (
        lambda out, x: td.cumulative_sum(x, axis=-1, out=out),
        lambda out, x: torch.cumsum(x, -1, out=out),
    )
    return on_matrix("cumulative sum", shape, calls, into)


def masked_read(shape: Shape) -> Row:
    inputs = (Input(shape), Input(shape, "bool", below=2))
    return Row("masked read", shape_text(*shape), inputs, (lambda x, mask: x[mask],) * 2)


def index_add(rows: int, into: Shape) -> Row:
    inputs = (Input(into), Input((rows,), "int64", below=into[0]), Input((rows, *into[1:])))
    calls = (
        lambda x, at, values: td.index_add(x, 0, at, values),
        lambda x, at, values: torch.index_add(x, 0, at, values),
    )
    shapes = f"{shape_text(*inputs[2].shape)} into {shape_text(*into)}"
    return Row("index_add", shapes, inputs, calls)


def rows() -> list[Row]:
    long, square = (1 << 24,), (4096, 4096)
    listed = [
        *(row(shape) for row in (sort, argsort, cumulative_sum) for shape in (long, square)),
        top_50((1 << 17,)),
        top_50((64, 1 << 17)),
        masked_read(long),
        index_add(1 << 16, (8192, 512)),
        index_add(1 << 22, (1 << 16,)),
    ]
    return [replace(row, group="arrays") for row in listed]
