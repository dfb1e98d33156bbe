"""What `compile` itself costs: memory over many lengths, and the checks before each replay."""

import argparse
import multiprocessing
import random
import statistics
import timeit
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import treadle as td
from bench.harness.resident import status_bytes
from bench.workloads.models import WIDTH, bert_weights
from examples import similarity

LENGTHS = [*range(6, 124, 2), 128]
TENSORS = 300


def held_bytes(device: str, lengths: list[int]) -> int:
    """MiniLM's memory after a call of each length: the process's on the CPU, else the pool's."""
    td.set_default_device(device)
    before = status_bytes("VmRSS")
    specs = bert_weights(similarity.LAYERS, WIDTH)
    weights = {name: td.rand(spec.shape, seed=0) for name, spec in specs.items()}
    encode = td.compile(partial(similarity.encode, weights))
    for length in lengths:
        encode(td.zeros((1, length), td.int64), td.ones((1, length), td.bool_)).tolist()
    if device == "cpu":
        return status_bytes("VmRSS") - before
    counts = td.stats(device)
    return counts.bytes_in_use + counts.bytes_cached


def in_new_process(device: str, lengths: list[int]) -> int:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(held_bytes, device, lengths).result()


class Layer:
    def __init__(self) -> None:
        self.weight, self.bias = td.ones(1), td.ones(1)

    def shapes(self) -> object:
        return self.weight.shape, self.bias.shape


def guard_seconds() -> dict[str, float]:
    """A call that reaches the tensors, less a call that does the same work and reaches none."""
    named = {f"layers.{index}.weight": td.ones(1) for index in range(TENSORS)}
    layers = [Layer() for _ in range(TENSORS // 2)]
    x = td.ones(1)
    bodies: dict[str, Callable[[td.Tensor], td.Tensor]] = {
        "": lambda x: x + 1,
        "a dict": lambda x: x + len([each.shape for each in named.values()]),
        "objects of two each": lambda x: x + len([each.shapes() for each in layers]),
    }
    calls = {name: partial(td.compile(body), x) for name, body in bodies.items()}
    rounds = [
        {name: timeit.timeit(call, number=200) / 200 for name, call in calls.items()}
        for _ in range(101)
    ]
    return {
        name: statistics.median(each[name] - each[""] for each in rounds) for name in calls if name
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.compile_costs", description=__doc__)
    parser.add_argument("--device", nargs="+", default=["cpu"])
    for device in parser.parse_args().device:
        alone = in_new_process(device, LENGTHS[-1:])
        shuffled = random.Random(0).sample(LENGTHS, len(LENGTHS))
        most = max(in_new_process(device, 2 * order) for order in (LENGTHS, shuffled))
        print(
            f"MiniLM on {td.device(device).name}: {alone / 2**20:.0f} MiB for one length,"
            f" {most / 2**20:.0f} MiB for {len(LENGTHS)} ({most / alone:.2f}x)"
        )
    for name, seconds in guard_seconds().items():
        print(f"Guards on {TENSORS} tensors in {name}: {seconds * 1e6:.1f} us a call")


if __name__ == "__main__":
    main()
