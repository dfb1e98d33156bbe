"""What is measured on the CPU besides a row's time. Each study gives figures by name."""

import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch

import treadle as td
from bench.harness import model_memory
from bench.harness.results import CPP, CROWDING, MEMORY, THREADS, Result
from bench.harness.timing import Side, alternate
from bench.workloads.row import Row

BUDGET = 0.8
IDLE_SECONDS = 0.25


def threads(row: Row, inputs: list[Any], _: Result) -> dict[str, float]:
    """Seconds a call on one thread, on the usual number, and on several times too many."""
    usual = td.num_threads()
    own = [td.tensor(x, device="cpu") for x in inputs]

    def ours(count: int) -> None:
        td.set_num_threads(count)
        row.calls[0](*own)

    def peer(count: int) -> None:
        if torch.get_num_threads() != count:
            torch.set_num_threads(count)
        row.calls[1](*inputs)

    calls = {
        "treadle alone": partial(ours, 1),
        "treadle": partial(ours, usual),
        "treadle crowded": partial(ours, CROWDING * usual),
        "torch alone": partial(peer, 1),
        "torch": partial(peer, usual),
    }
    sides = [Side(name.split()[0], call, lambda: None, True) for name, call in calls.items()]
    try:
        timings = alternate(sides, BUDGET)
        ours(usual)
        time.sleep(IDLE_SECONDS)
        start = time.process_time()
        time.sleep(IDLE_SECONDS)
        idle = (time.process_time() - start) / IDLE_SECONDS
    finally:
        td.set_num_threads(usual)
        torch.set_num_threads(usual)
    return {name: each.seconds for name, each in zip(calls, timings, strict=True)} | {"idle": idle}


def from_cpp(row: Row, inputs: list[Any], _: Result) -> dict[str, float]:
    """Seconds for the add of a program that is built beside the library, and for NumPy's."""
    program = Path(td.__file__).parents[2] / "bench_small_add"
    numpy_side = Side("numpy", partial(row.calls[1], *(x.numpy() for x in inputs)), int, False)
    pairs = [
        (float(subprocess.check_output(program)), alternate([numpy_side], 0.04)[0].seconds)
        for _ in range(5)
    ]
    ours, peer = sorted(pairs, key=lambda pair: pair[0] / pair[1])[len(pairs) // 2]
    return {"treadle C++": ours, "numpy": peer}


STUDIES: dict[str, Callable[[Row, list[Any], Result], dict[str, float]]] = {
    THREADS: threads,
    MEMORY: model_memory.study,
    CPP: from_cpp,
}
