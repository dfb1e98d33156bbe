"""How a benchmark row is described."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, Self

import torch
import torch.nn.functional as functional

import treadle as td

Function = Callable[..., Any]
Pair = tuple[Function, Function]  # Treadle's form, then PyTorch's
Near = Callable[[int], int]  # draws an odd size near the one given
Group = Literal[
    "limits",
    "operations",
    "odd",
    "arrays",
    "fused",
    "eager",
    "models",
    "training",
    "extremes",
    "short-softmax",
    "float32-attention",
    "half-linear",
    "half-gemv",
    "half-conv",
    "half-attention",
    "half-decoding",
    "half-models-1",
    "half-models-32",
]


@dataclass(frozen=True)
class Input:
    """Normal draws times `scale`, or if `positive`, uniform ones in [0.5, 1.5)."""

    shape: tuple[int, ...]
    dtype: str = "float32"
    scale: float = 1.0
    positive: bool = False
    below: int = 0  # if set, the draws are whole numbers from 0 up to it
    has_nan_column: bool = False
    is_channels_last: bool = False

    @property
    def stored_shape(self) -> tuple[int, ...]:
        if self.is_channels_last:
            return (self.shape[0], *self.shape[2:], self.shape[1])
        return self.shape

    def laid_out(self, stored: Any) -> Any:
        """The input, as a view of either library's tensor of `stored_shape`."""
        if not self.is_channels_last:
            return stored
        permute = td.transpose if isinstance(stored, td.Tensor) else torch.permute
        return permute(stored, (0, 3, 1, 2))


@dataclass(frozen=True)
class Row:
    name: str
    shape: str
    inputs: tuple[Input, ...]
    calls: Pair
    out_calls: Pair | None = None  # each takes the output first; the CPU is timed with these
    numpy_call: Function | None = (
        None  # a peer on the CPU; with `out_calls`, it takes the output too
    )
    further_peers: tuple[str, ...] = ()
    study: str = ""  # what else can be measured on the CPU
    group: Group = "operations"
    flops: float = 0
    reads: int = 1  # of the inputs: 2 where a row cannot stay on chip; 0 if no limit applies
    sets_limit: bool = False
    check_in_float64: bool = False  # where the peer's own float32 sum is too rough to check by
    tolerance: float | None = None  # in place of that for the result's type
    is_timed_in_float32: bool = False  # too, for the gain of its narrow type
    compiled_arguments: int = 0  # if any, Treadle's form is compiled, and captures the other inputs
    first_call_seconds: Callable[[td.Device], float] | None = None

    def eager(self) -> Self:
        """The same work without `compile`, beside eager PyTorch."""
        row = replace(self, name=f"{self.name}, eager", group="eager", further_peers=(), study="")
        return replace(row, compiled_arguments=0)

    def in_type(self, dtype: str) -> Self:
        """With 16-bit inputs, and images and filters whose channels come last."""
        inputs = (
            replace(x, dtype=dtype, is_channels_last=len(x.shape) == 4)
            if x.dtype == "float32"
            else x
            for x in self.inputs
        )
        return replace(self, inputs=tuple(inputs))

    def on_plain_inputs(self) -> Self:
        return replace(self, inputs=tuple(Input(x.shape, x.dtype) for x in self.inputs))

    @property
    def key(self) -> tuple[str, str]:
        return self.name, self.shape

    @property
    def matmul_limit(self) -> str:
        """bfloat16 runs on the same units as float16."""
        return f"{self.inputs[0].dtype.removeprefix('b')} matmul" if self.flops else ""


def odd(row: Row) -> Row:
    return replace(row, name=f"{row.name}, odd")


def typed_name(name: str, dtype: str, usual: str) -> str:
    return name if dtype == usual else f"{name} {dtype}"


def both(function: Function) -> Pair:
    """From one form whose first argument is `treadle` or `torch.nn.functional`."""
    return partial(function, td), partial(function, functional)


def bound_call(row: Row, function: Function, inputs: list[Any]) -> Callable[[], Any]:
    """In a training row, `function` sets up a step on copies of the weights, and gives that."""
    return function(*inputs) if row.group == "training" else partial(function, *inputs)


def treadle_call(row: Row, function: Function, inputs: list[td.Tensor]) -> Callable[[], Any]:
    if not row.compiled_arguments:
        return bound_call(row, function, inputs)
    passed = len(inputs) - len(row.inputs) + row.compiled_arguments
    compiled = td.compile(lambda *arguments: function(*arguments, *inputs[passed:]))
    return partial(compiled, *inputs[:passed])


def shape_text(*sizes: int) -> str:
    return "\N{MULTIPLICATION SIGN}".join(map(str, sizes))
