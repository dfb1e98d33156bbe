"""How a benchmark row is described."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, Self

import torch.nn.functional as functional

import treadle as td

Function = Callable[..., Any]
Pair = tuple[Function, Function]  # Treadle's form, then PyTorch's
Group = Literal[
    "limits", "operations", "odd", "arrays", "attention", "fused", "eager", "models", "training"
]


@dataclass(frozen=True)
class Input:
    """Normal draws times `scale`, or if `positive`, uniform ones in [0.5, 1.5)."""

    shape: tuple[int, ...]
    dtype: str = "float32"
    scale: float = 1.0
    positive: bool = False
    below: int = 0  # if set, the draws are whole numbers from 0 up to it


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
    compiled_arguments: int = 0  # if any, Treadle's form is compiled, and captures the other inputs
    first_call_seconds: Callable[[td.Device], float] | None = None

    def eager(self) -> Self:
        """The same work without `compile`, beside eager PyTorch."""
        row = replace(self, name=f"{self.name}, eager", group="eager", further_peers=(), study="")
        return replace(row, compiled_arguments=0)

    @property
    def matmul_limit(self) -> str:
        return f"{self.inputs[0].dtype} matmul" if self.flops else ""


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
