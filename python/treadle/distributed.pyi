# `make generate` writes this file from the bindings.
# fmt: off
# ruff: noqa
"""Collectives among the processes that mpirun started."""

from collections.abc import Iterable
from typing import Literal, TypeVar

import treadle


_Tensors = TypeVar("_Tensors", bound=treadle.Tensor | Iterable[treadle.Tensor])

def rank() -> int:
    """This process's number, from 0."""

def world_size() -> int:
    """The number of processes."""

def local_rank() -> int:
    """This process's number among those on this machine, for choosing a GPU."""

def all_reduce(tensors: _Tensors, op: Literal['sum', 'mean', 'max', 'min'] = 'sum') -> _Tensors:
    """The sum, mean, max or min over the processes, in place."""

def broadcast(tensors: _Tensors, root: int = 0) -> _Tensors:
    """Gives every process the root's values, in place."""

def all_gather(x: treadle.Tensor) -> treadle.Tensor:
    """Every process's tensor, stacked along a new first axis."""

def transport(device: treadle.Device | str) -> Literal['nccl', 'mpi']:
    """How tensors on the device travel: 'nccl', or 'mpi', through the host."""
