"""Rows for `linear` and convolution in float16 and bfloat16."""

import math
from dataclasses import replace
from typing import Any

from bench.workloads import operations
from bench.workloads.models import linear_weights
from bench.workloads.row import Input, Near, Row, both, odd, shape_text

# Several times any GPU's L2 cache, so that each weight has left it before its next use.
UNCACHED_BYTES = 200e6
# A server's level 3 cache can hold 300 MB.
CPU_UNCACHED_BYTES = 600e6


def linear(m: int, k: int, n: int, dtype: str) -> Row:
    row = Row(
        f"linear {dtype}",
        shape_text(m, k, n),
        (Input((m, k)), *linear_weights(k, n)),
        both(lambda f, *inputs: f.linear(*inputs)),
        group="half-linear",
        flops=2 * m * k * n,
    )
    return row.in_type(dtype)


def few_rows(m: int, k: int, n: int, dtype: str, weight_bytes: float = UNCACHED_BYTES) -> Row:
    """One call is a product with each of several weights in turn."""

    def with_each(f: Any, x: Any, bias: Any, *weights: Any) -> Any:
        for weight in weights:
            y = f.linear(x, weight, bias)
        return y

    count = math.ceil(weight_bytes / (2 * k * n))
    weight, bias = linear_weights(k, n)
    row = Row(
        f"linear {dtype}, few rows",
        f"{count} of {shape_text(m, k, n)}",
        (Input((m, k)), bias, *[weight] * count),
        both(with_each),
        group="half-gemv",
        flops=2 * count * m * k * n,
    )
    return row.in_type(dtype)


def convolution(shape: tuple[int, ...], channels: int, dtype: str) -> Row:
    row = operations.convolution(f"conv2d 3 {dtype}", shape, channels, 3)
    return replace(row, group="half-conv").in_type(dtype)


def cpu_rows(near: Near) -> list[Row]:
    def one_row(dtype: str) -> Row:
        row = few_rows(1, 4096, 11008, dtype, CPU_UNCACHED_BYTES)
        return replace(row, name=f"linear {dtype}, one row", is_timed_in_float32=True)

    return [
        one_row("float16"),
        one_row("bfloat16"),
        few_rows(8, 4096, 11008, "bfloat16", CPU_UNCACHED_BYTES),
        odd(few_rows(near(12), 8 * near(512), 8 * near(512), "bfloat16", CPU_UNCACHED_BYTES)),
        linear(512, 4096, 11008, "bfloat16"),
        odd(linear(near(512), near(2048), near(4096), "bfloat16")),
    ]


def rows(near: Near) -> list[Row]:
    return [
        linear(4096, 4096, 4096, "float16"),
        linear(4096, 4096, 4096, "bfloat16"),
        linear(8192, 768, 3072, "float16"),
        linear(2048, 14336, 4096, "bfloat16"),
        # Any number of rows by widths that are multiples of 8, as in models; then nothing aligned.
        odd(linear(near(4096), 8 * near(512), 8 * near(512), "bfloat16")),
        odd(linear(near(4096), near(4096), near(4096), "float16")),
        *(few_rows(m, 4096, 14336, "float16") for m in (1, 4, 16)),
        *(few_rows(m, 4096, 4096, "bfloat16") for m in (1, 8)),
        odd(few_rows(near(12), 8 * near(1024), 8 * near(512), "float16")),
        odd(few_rows(1, near(6000), near(6000), "bfloat16")),
        convolution((64, 128, 28, 28), 128, "float16"),
        odd(convolution((near(32), 8 * near(24), near(40), near(40)), 8 * near(24), "bfloat16")),
    ]
