"""Checks each row against the peer, then times it."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch

import treadle as td
from bench.harness import checking, peers, studies
from bench.harness.data import Data
from bench.harness.replay import ReplayCheck
from bench.harness.results import (
    AFTER_TORCH,
    CLBLAST,
    NUMPY,
    OPTIONAL_PEERS,
    PLAIN,
    TORCH,
    TORCH_OUT,
    TREADLE,
    WIDE,
    Result,
)
from bench.harness.timing import Side, alternate, straight_after
from bench.workloads.row import Row, bound_call, treadle_call

# For the largest difference from the peer, over the peer's largest value.
TOLERANCE = {torch.float32: 1e-4, torch.float16: 4e-3, torch.bfloat16: 3.2e-2, torch.int64: 0}
# In seconds. A shorter call uses no threads, and a longer one of PyTorch's would hold up the run.
SHORTEST_SHARED_CALL, LONGEST_CALL_BEFORE = 5e-6, 0.3
PEER = ""  # in place of a device, for a side that all of them are compared with

Sides = dict[tuple[str, str], Side]  # by device and by the name in `Result.timings`


class WrongResult(Exception):
    pass


def failure_text(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"


def result_to_check(row: Row, call: Callable[[], Any]) -> Any:
    # A second step's loss shows whether the first one's gradients and update were right.
    if row.group == "training":
        call()
    return call()


class Comparison:
    """One peer device, and the devices that are compared with it."""

    def __init__(
        self,
        peer: str,
        devices: list[td.Device],
        seed: int,
        budget: float,
        *,
        optional_peers: bool,
        with_studies: bool,
    ) -> None:
        self.optional_peers = optional_peers
        self.with_studies = with_studies
        self.peer = peer
        self.devices = devices
        self.budget = budget
        self.data = Data(peer, seed)
        self.limits: dict[str, float] = {}
        self.has_cpu = td.device("cpu") in devices

    def run(self, rows: list[Row]) -> Iterator[list[Result]]:
        """Each row's results, one for each device."""
        for done, row in enumerate(rows, 1):
            results = [
                Result(row.name, row.shape, row.group, str(device), self.peer)
                for device in self.devices
            ]
            try:
                with torch.inference_mode(row.group != "training"):
                    self.measure(row, results)
            except Exception as error:
                for result in results:
                    result.failure = result.failure or failure_text(error)
            self.data.keep_only(rows[done:])
            yield results

    def measure(self, row: Row, results: list[Result]) -> None:
        inputs = self.data.for_peer(row)
        expected = result_to_check(row, bound_call(row, row.calls[1], inputs))
        if row.check_in_float64:
            expected = row.calls[1](*(x.double() for x in inputs)).to(expected.dtype)
        replay = ReplayCheck()
        sides: Sides = {}
        for device, result in zip(self.devices, results, strict=True):
            try:
                sides |= self.checked_sides(row, device, expected, result)
            except Exception as error:
                result.failure = failure_text(error)
        sides |= self.peer_sides(row, inputs, expected)
        sides |= self.further_sides(row, inputs, expected, results)

        replay.expect_no_more_traces()
        timings = dict(zip(sides, alternate(list(sides.values()), self.budget), strict=True))
        if self.with_studies and ("cpu", TREADLE) in sides:
            quiet, peer = (timings[key].seconds for key in (("cpu", TREADLE), (PEER, TORCH)))
            if quiet >= SHORTEST_SHARED_CALL and peer <= LONGEST_CALL_BEFORE:
                pair = sides[PEER, TORCH], sides["cpu", TREADLE]
                timings["cpu", AFTER_TORCH] = straight_after(*pair, self.budget / 4)
        for result in results:
            result.failure = result.failure or replay.failure()
        # The copy's second input is its output.
        read = inputs[:1] if row.name == "copy" else inputs
        moved = row.reads * sum(x.nbytes for x in read) + expected.nbytes
        work = {"copy": moved, row.matmul_limit: row.flops} if row.reads else {}
        if row.sets_limit:
            limit = row.matmul_limit or "copy"
            best = work[limit] / min(timing.seconds for timing in timings.values())
            self.limits[limit] = max(best, self.limits.get(limit, 0))
        # A row is bound by whichever limit allows it the longer time.
        bounds = [(work[name] / self.limits[name], name) for name in work if name in self.limits]
        for result in results:
            result.timings = {
                name: timing
                for (device, name), timing in timings.items()
                if device in (PEER, result.device)
            }
            if bounds and not result.failure:
                result.limit = max(bounds)[1]
                result.work, result.limit_rate = work[result.limit], self.limits[result.limit]
            if self.with_studies and row.study and result.device == "cpu" and not result.failure:
                try:
                    result.figures = studies.STUDIES[row.study](row, inputs, result)
                except Exception as error:
                    result.absent_peers[f"study of {row.study}"] = failure_text(error)[:300]

    def checked_sides(self, row: Row, device: td.Device, expected: Any, result: Result) -> Sides:
        inputs = self.data.for_treadle(row, device)
        on_cpu = device.kind == "cpu" or device.is_software
        side = partial(
            Side, str(device), wait=partial(td.synchronize, device), uses_cpu_threads=on_cpu
        )
        call = treadle_call(row, row.calls[0], inputs)
        first = result_to_check(row, call)
        result.error = self.check(row, first, expected)
        if row.out_calls and device.kind == "cpu":
            out = td.zeros(first.shape, first.dtype, device)
            call = treadle_call(row, row.out_calls[0], [out, *inputs])
            call()
            self.check(row, out, expected)
        if row.compiled_arguments:
            before = td.stats(device).launches
            replayed = call()
            result.launches = td.stats(device).launches - before
            self.check(row, replayed, expected)
        if row.first_call_seconds:
            result.first_call_seconds = row.first_call_seconds(device)
        sides = {(str(device), TREADLE): side(call)}
        if row.group == "extremes":
            plain = self.data.for_treadle(row.on_plain_inputs(), device)
            sides[str(device), PLAIN] = side(treadle_call(row, row.calls[0], plain))
        if row.is_timed_in_float32:
            wide = [x.astype(td.float32) for x in inputs]
            sides[str(device), WIDE] = side(treadle_call(row, row.calls[0], wide))
        return sides

    def peer_sides(self, row: Row, inputs: list[Any], expected: Any) -> Sides:
        side = partial(Side, wait=self.data.wait_for_peer, uses_cpu_threads=self.peer == "cpu")
        sides = {(PEER, TORCH): side("torch", bound_call(row, row.calls[1], inputs))}
        if row.out_calls and self.has_cpu:
            call = partial(row.out_calls[1], torch.zeros_like(expected), *inputs)
            sides["cpu", TORCH_OUT] = side("torch", call)
        if row.numpy_call and self.has_cpu:
            arrays = [torch.zeros_like(expected), *inputs] if row.out_calls else inputs
            call = partial(row.numpy_call, *(x.numpy() for x in arrays))
            sides["cpu", NUMPY] = side("numpy", call)
        return sides

    def further_sides(
        self, row: Row, inputs: list[Any], expected: Any, results: list[Result]
    ) -> Sides:
        sides = {}
        for name in row.further_peers:
            if name in OPTIONAL_PEERS and not self.optional_peers:
                continue
            compared = [r for r in results if name != CLBLAST or r.device.startswith("opencl")]
            try:
                if ready := peers.PREPARE[name](row, inputs, self.devices):
                    self.check(row, ready.result, expected)
                    sides[compared[0].device if name == CLBLAST else PEER, name] = ready.side
            except Exception as error:
                for result in compared:
                    result.absent_peers[name] = failure_text(error)[:300]
        return sides

    def check(self, row: Row, result: Any, expected: Any) -> float:
        got = self.data.to_peer(result) if isinstance(result, td.Tensor) else result
        if (got.shape, got.dtype) != (expected.shape, expected.dtype):
            wanted = f"{tuple(expected.shape)} {expected.dtype}"
            raise WrongResult(f"expected {wanted}, got {tuple(got.shape)} {got.dtype}")
        if any(x.has_nan_column for x in row.inputs):
            if not torch.equal(got.isnan(), expected.isnan()):
                raise WrongResult("NaN is in other places")
            got, expected = got.nan_to_num(1), expected.nan_to_num(1)
        low, high = torch.aminmax(expected)
        difference = float((got - expected).abs_().max())
        error = difference / max(-float(low), float(high))
        if not error <= (row.tolerance or TOLERANCE[got.dtype]):
            raise WrongResult(f"off by {error:.1e} of the largest value")
        if row.group == "models" and difference > checking.TOLERANCE:
            raise WrongResult(f"off by {difference:.1e}")
        return error
