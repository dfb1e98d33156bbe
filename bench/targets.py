"""The speed that each kind of device is meant to reach, and whether a run reached it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

from bench.results import CLBLAST, CUDA_GRAPH, ONNX_RUNTIME, OWN_KERNELS, Result, Run, mean

Measure = Callable[[Result], float | None]
RATIO: Measure = attrgetter("ratio")
SHARE: Measure = attrgetter("share")


@dataclass(frozen=True)
class Target:
    label: str
    goals: dict[str, float]  # by the kind of device
    covers: Callable[[Result], object]
    measure: Measure = RATIO
    of_mean: bool = False  # otherwise, of the worst row
    variant: str = ""


class Outcome(NamedTuple):
    goal: float
    figure: float | None  # none if the run lacks the rows, or one of them failed
    missed: list[str]  # the rows under the goal, worst first

    @property
    def met(self) -> bool:
        return self.figure is not None and self.figure >= self.goal


def against(peer: str) -> Measure:
    return lambda result: result.speedup("treadle", peer)


def named(pattern: str) -> Callable[[Result], object]:
    return lambda result: re.fullmatch(pattern, result.name)


def large_models(batch_of_one: bool) -> Callable[[Result], object]:
    def covers(result: Result) -> bool:
        is_one = result.shape.startswith("1\N{MULTIPLICATION SIGN}")
        return bool(named(LARGE_MODELS)(result)) and is_one == batch_of_one

    return covers


def is_operation(result: Result) -> bool:
    return result.group in ("operations", "odd")


def bound_by_copy(products: bool) -> Callable[[Result], object]:
    def covers(result: Result) -> bool:
        is_product = result.name.startswith(("matmul", "conv"))
        bound = is_operation(result) and (result.limit == "copy" or bool(result.failure))
        return bound and is_product == products and "depthwise" not in result.name

    return covers


def quotient(above: str, below: str) -> Measure:
    return lambda result: result.quotient(above, below)


def scaling_over_peer(result: Result) -> float | None:
    ours, peer = (result.quotient(f"{side} alone", side) for side in ("treadle", "torch"))
    return ours / peer if ours and peer else None


def on_cpu(
    label: str, goal: float, covers: Callable[[Result], object], measure: Measure = RATIO
) -> Target:
    return Target(label, {"cpu": goal}, covers, measure)


def gpus(cuda: float, others: float) -> dict[str, float]:
    return {"cuda": cuda, "vulkan": others, "opencl": others}


ELEMENTWISE = "add|add a row vector|relu|gelu|mish|tanh|cast to float16|elementwise chain"
LARGE_MODELS = "ResNet-50|MiniLM-L6"
THREADED = "matmul, large|conv2d 3"

TARGETS = [
    Target(
        "Operation suite, mean",
        gpus(2, 1.5) | {"cpu": 3},
        lambda row: row.group == "operations",
        of_mean=True,
    ),
    Target(
        "Worst float32 row",
        gpus(0.95, 0.7),
        lambda row: is_operation(row) and row.name != "matmul float16",
    ),
    Target("Memory-bound rows, share of copy", gpus(0.85, 0.85), bound_by_copy(False), SHARE),
    Target("The same for products but depthwise", gpus(0.85, 0.85), bound_by_copy(True), SHARE),
    Target("Depthwise conv2d and conv3d", gpus(3, 3), named(".*depthwise")),
    Target("float32 matmul", gpus(1.5, 0.9), named("matmul")),
    Target("The same against CLBlast", {"opencl": 1.3}, named("matmul"), against(CLBLAST)),
    Target("float16 matmul", {"cuda": 0.97, "vulkan": 0.45}, named("matmul float16")),
    Target("The same, own kernels", {"cuda": 0.55}, named("matmul float16"), variant=OWN_KERNELS),
    Target("Add of 64 elements", gpus(1.5, 1.2), named("add of 64 elements")),
    Target("ResNet-50 and MiniLM, batch 1", gpus(3, 2), large_models(True)),
    Target("The same against a CUDA graph", {"cuda": 1.5}, large_models(True), against(CUDA_GRAPH)),
    Target("ResNet-50 and MiniLM, batch 64", gpus(1.5, 1), large_models(False)),
    Target("Training step", {"cuda": 1, "vulkan": 0.7, "cpu": 1}, named(".* training step")),
    on_cpu("Worst row", 0.95, is_operation),
    Target(
        "Elementwise rows with `out=`, mean",
        {"cpu": 1.2},
        named(ELEMENTWISE),
        attrgetter("out_ratio"),
        of_mean=True,
    ),
    on_cpu("Memory-bound rows, share of copy", 0.75, bound_by_copy(False), SHARE),
    on_cpu("The same for products but depthwise", 0.75, bound_by_copy(True), SHARE),
    on_cpu("Square float32 matmul", 1, named("matmul(, large|, square)?")),
    on_cpu("Skinny matmul", 1, named("matmul, (one row|uneven|long inner|batched)")),
    on_cpu("Models against ONNX Runtime", 1.15, named(LARGE_MODELS), against(ONNX_RUNTIME)),
    on_cpu(
        "Its peak memory over Treadle's",
        1,
        named(LARGE_MODELS),
        quotient(f"{ONNX_RUNTIME} peak", "treadle peak"),
    ),
    on_cpu("Add of 64 elements", 1, named("add of 64 elements")),
    on_cpu("The same from C++", 3, named("add of 64 elements"), quotient("numpy", "treadle C++")),
    on_cpu("Gain from threads, over PyTorch's", 1, named(THREADED), scaling_over_peer),
    on_cpu(
        "Speed kept with too many threads",
        0.75,
        named(THREADED),
        quotient("treadle", "treadle crowded"),
    ),
]


def check(target: Target, run: Run, device: str) -> Outcome | None:
    """None if the target is not one for this kind of device."""
    goal = target.goals.get(device.partition(":")[0])
    if goal is None:
        return None
    rows = list(filter(target.covers, run.on(device, target.variant)))
    figures = sorted((f, row.name) for row in rows if (f := target.measure(row)) is not None)
    if not figures or len(figures) < len(rows):
        return Outcome(goal, None, [])
    if target.of_mean:
        return Outcome(goal, mean(figure for figure, _ in figures), [])
    missed = [name for figure, name in figures if figure < goal and len(rows) > 1]
    return Outcome(goal, figures[0][0], list(dict.fromkeys(missed)))
