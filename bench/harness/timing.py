"""Times several calls in alternation, so that drift in the machine reaches all of them alike."""

import gc
import itertools
import math
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from bench.harness.results import Timing

# Calls run back to back for this long between waits, so that a wait's latency is under 1%.
BATCH_SECONDS = 3e-3
# A CPU library's threads spin for up to this long after a call, and would slow the next library.
SPIN_SECONDS = 0.025
# Against a longer call, waking the threads and the device costs nothing worth a discarded call.
COLD_START_SECONDS = 0.05
FEWEST_ROUNDS, USUAL_ROUNDS = 3, 5
# A larger budget goes into more rounds of this length, which follow the drift more closely.
ROUND_SECONDS = 0.12


@dataclass(frozen=True)
class Side:
    library: str
    call: Callable[[], object]
    wait: Callable[[], object]
    uses_cpu_threads: bool
    spin_seconds: float = SPIN_SECONDS


def time_batch(side: Side, count: int) -> float:
    """Seconds per call. Each result is dropped at once, as in a program's loop."""
    call = side.call
    start = time.perf_counter()
    for _ in itertools.repeat(None, count):
        call()
    side.wait()
    return (time.perf_counter() - start) / count


def warm_up(side: Side) -> tuple[int, float]:
    """The number of calls in a batch, and a first estimate of the seconds per call."""
    side.wait()
    count, seconds = 1, time_batch(side, 1)
    if seconds < COLD_START_SECONDS:
        seconds = time_batch(side, 1)
    while count * seconds < BATCH_SECONDS:
        count = math.ceil(1.2 * BATCH_SECONDS / seconds)
        seconds = time_batch(side, count)
    return count, seconds


def summarise(samples: Sequence[float]) -> Timing:
    low, median, high = statistics.quantiles(samples, n=4, method="inclusive")
    return Timing(seconds=median, spread=(high - low) / median, samples=len(samples))


def alternate(sides: Sequence[Side], budget: float) -> list[Timing]:
    """Shares about `budget` seconds of timed calls between the sides."""
    previous: Side | None = None

    def turn_to(side: Side) -> Side:
        nonlocal previous
        if previous and previous.uses_cpu_threads and previous.library != side.library:
            time.sleep(previous.spin_seconds)
        previous = side
        return side

    gc.disable()
    try:
        plans = [warm_up(turn_to(side)) for side in sides]
        one_round = sum(count * seconds for count, seconds in plans)
        most_rounds = max(USUAL_ROUNDS, int(budget / ROUND_SECONDS))
        rounds = max(FEWEST_ROUNDS, min(most_rounds, int(budget / one_round)))
        samples: list[list[float]] = [[] for _ in sides]
        for _ in range(rounds):
            for side, (count, seconds), taken in zip(sides, plans, samples, strict=True):
                turn_to(side)
                if seconds < COLD_START_SECONDS:
                    time_batch(side, 1)
                end = time.perf_counter() + budget / (rounds * len(sides))
                taken.append(time_batch(side, count))
                while time.perf_counter() + count * taken[-1] < end:
                    taken.append(time_batch(side, count))
    finally:
        gc.enable()
    return [summarise(taken) for taken in samples]


def straight_after(before: Side, side: Side, budget: float) -> Timing:
    """Single calls of `side`, each with no pause after one of `before`."""
    samples: list[float] = []
    end = time.perf_counter() + budget
    while len(samples) < USUAL_ROUNDS or time.perf_counter() < end:
        before.call()
        samples.append(time_batch(side, 1))
    time.sleep(before.spin_seconds)
    return summarise(samples)
