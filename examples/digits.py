"""Trains a small CNN on scikit-learn's handwritten digits, alone or under mpirun."""

import argparse
import importlib
import math
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.datasets import load_digits
from tqdm import tqdm

import treadle as td

BATCH = 64
FIRST_RATE, RATE_DECAY = 1e-2, 0.993
LAYERS = {"conv1": (16, 1, 3, 3), "conv2": (32, 16, 3, 3), "fc": (10, 32 * 4 * 4)}
Weights = Mapping[str, td.Tensor]


class Digits(NamedTuple):
    images: td.Tensor
    labels: td.Tensor


def load_split(device: td.Device) -> tuple[Digits, Digits]:
    """Four fifths to train on, and a fifth held out."""
    pixels, labels = load_digits(return_X_y=True)
    images = pixels.reshape(-1, 1, 8, 8) / 16
    order = np.random.default_rng(0).permutation(len(labels))
    training, held_out = (
        Digits(td.tensor(images[part], td.float32, device), td.tensor(labels[part], device=device))
        for part in np.split(order, [len(order) * 4 // 5])
    )
    return training, held_out


def new_weights(device: td.Device) -> Weights:
    """Seeded, so every process starts alike, and named as in a PyTorch module."""
    weights = {}
    for seed, (name, shape) in enumerate(LAYERS.items()):
        drawn = td.randn(shape, device=device, seed=seed) * math.sqrt(2 / math.prod(shape[1:]))
        weights[f"{name}.weight"] = td.tensor(drawn, requires_grad=True)
        weights[f"{name}.bias"] = td.zeros(shape[0], device=device, requires_grad=True)
    return weights


def classify(w: Weights, images: td.Tensor) -> td.Tensor:
    x = td.relu(td.conv2d(images, w["conv1.weight"], w["conv1.bias"], padding=1))
    x = td.relu(td.conv2d(x, w["conv2.weight"], w["conv2.bias"], padding=1))
    return td.linear(td.flatten(td.max_pool2d(x, 2), 1), w["fc.weight"], w["fc.bias"])


def make_step(
    weights: Weights, optimizer: td.Optimizer, data: Digits, world: Any
) -> Callable[[td.Tensor], td.Tensor]:
    """A function that learns from the samples at some positions, and gives their loss."""

    def differentiate(chosen: td.Tensor) -> td.Tensor:
        optimizer.zero_grad()
        loss = td.cross_entropy(classify(weights, data.images[chosen]), data.labels[chosen])
        loss.backward()
        return loss

    @td.compile
    def step_alone(chosen: td.Tensor) -> td.Tensor:
        loss = differentiate(chosen)
        optimizer.step()
        return loss

    # A collective cannot be compiled, so it stands between two compiled halves.
    first_half, second_half = td.compile(differentiate), td.compile(optimizer.step)

    def step_together(chosen: td.Tensor) -> td.Tensor:
        loss = first_half(td.split(chosen, world.world_size())[world.rank()])
        world.all_reduce([loss, *(w.grad for w in weights.values())], "mean")
        second_half()
        return loss

    return step_together if world else step_alone


def batches(samples: int, epochs: int) -> Iterator[Any]:
    shuffler = np.random.default_rng(1)
    for _ in range(epochs):
        yield from shuffler.permutation(samples)[: samples - samples % BATCH].reshape(-1, BATCH)


def train(arguments: argparse.Namespace, world: Any) -> None:
    device = td.device(arguments.device.replace("{rank}", str(world.local_rank() if world else 0)))
    reports = not world or world.rank() == 0
    training, held_out = load_split(device)
    weights = new_weights(device)
    optimizer = td.AdamW(weights.values())
    step = make_step(weights, optimizer, training, world)

    schedule = list(batches(len(training.labels), arguments.epochs))
    losses = []
    progress = tqdm(schedule, f"Training on {device}", unit="step", disable=not reports)
    for number, chosen in enumerate(progress):
        optimizer.lr = FIRST_RATE * RATE_DECAY**number
        losses.append(step(td.tensor(chosen, device=device)).item())
        progress.set_postfix_str(f"loss {losses[-1]:.4f}", refresh=False)
    if not reports:
        return

    with td.no_grad():
        right = td.argmax(classify(weights, held_out.images), 1) == held_out.labels
    print(f"Held-out accuracy: {td.mean(right).item():.2%} of {right.size} digits")
    td.save_all(arguments.output, weights)
    print(f"Saved {arguments.output}")
    if arguments.losses:
        np.savetxt(arguments.losses, losses)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto", help="'cuda:{rank}' gives each process its own")
    parser.add_argument("--epochs", type=int, default=12)
    parser.add_argument("--output", type=Path, default="digits.safetensors")
    parser.add_argument("--losses", type=Path, help="a text file for each step's loss")
    arguments = parser.parse_args()
    if arguments.epochs < 1:
        parser.error("--epochs must be at least 1")
    is_launched = any(name in os.environ for name in ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE"))
    try:
        world = importlib.import_module("treadle.distributed") if is_launched else None
        if world and BATCH % world.world_size() != 0:
            parser.error(f"the number of processes must divide the batch of {BATCH}")
        train(arguments, world)
    except ImportError as error:
        sys.exit(f"digits: under mpirun, treadle must have been built with MPI: {error}")
    except (td.Error, OSError) as error:
        sys.exit(f"digits: {error}")


if __name__ == "__main__":
    main()
