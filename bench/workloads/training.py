"""A whole training step: forward, backward and an update by SGD with momentum."""

from collections.abc import Callable, Sequence
from functools import partial
from types import ModuleType, SimpleNamespace
from typing import Any

import torch
import torch.nn.functional as functional

import treadle as td
from bench.harness.results import CUDA_GRAPH
from bench.workloads import models
from bench.workloads.row import Input, Row

RATE, MOMENTUM = 0.01, 0.9
BLOCKS = list(models.resnet_blocks(18))


def learnt(weights: Sequence[Any]) -> list[Any]:
    """All but each layer's running statistics, which are the second and third of its five."""
    return [w for i, w in enumerate(weights[:-2]) if i % 5 not in (1, 2)] + [*weights[-2:]]


def step(f: ModuleType, optimizer: Any, weights: Sequence[Any], images: Any, labels: Any) -> Any:
    in_training = SimpleNamespace(**vars(f) | {"batch_norm": partial(f.batch_norm, training=True)})
    optimizer.zero_grad()
    loss = f.cross_entropy(models.resnet(BLOCKS, in_training, images, *weights), labels)
    loss.backward()
    optimizer.step()
    return loss.detach()


def make_step(
    f: ModuleType, optimizer_class: Any, weights: Sequence[Any]
) -> Callable[[Any, Any], Any]:
    for weight in learnt(weights):
        weight.requires_grad = True
    return partial(step, f, optimizer_class(learnt(weights), RATE, MOMENTUM), weights)


def treadle_step(images: td.Tensor, labels: td.Tensor, *weights: td.Tensor) -> Callable[[], Any]:
    return partial(td.compile(make_step(td, td.SGD, [w.copy() for w in weights])), images, labels)


def torch_step(*inputs: Any) -> Callable[[], Any]:
    images, labels, *weights = (x.clone() for x in inputs)
    return partial(make_step(functional, torch.optim.SGD, weights), images, labels)


def resnet_row(batch: int) -> Row:
    forward = models.resnet_row(18, batch)
    inputs = (
        forward.inputs[0],
        Input((batch,), "int64", below=models.CLASSES),
        *forward.inputs[1:],
    )
    calls = (treadle_step, torch_step)
    name = "ResNet-18 training step"
    return Row(
        name, forward.shape, inputs, calls, group="training", reads=0, further_peers=(CUDA_GRAPH,)
    )
