"""Fills the GPUs' kernel caches ahead of the timing, in as many processes as there are cores."""

import contextlib
import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import treadle as td
from bench.harness import machine
from bench.workloads import suite
from bench.workloads.row import treadle_call


class Job(NamedTuple):
    device: str
    pattern: re.Pattern[str]
    seed: int
    part: int
    parts: int


def compile_rows(job: Job) -> None:
    device = td.device(job.device)
    ((_, sizes),) = machine.by_peer([device])
    for row in suite.select(suite.rows(sizes, job.seed), job.pattern)[job.part :: job.parts]:
        # What fails here fails again when it is timed, and is reported then.
        with contextlib.suppress(Exception):
            inputs = [td.ones(x.shape, x.dtype, device) for x in row.inputs]
            treadle_call(row, row.calls[0], inputs)()
            td.synchronize(device)


def precompile(devices: list[td.Device], pattern: re.Pattern[str], seed: int) -> None:
    gpus = [str(device) for device in devices if device.kind != "cpu"]
    parts = max(1, td.num_threads() // max(1, len(gpus)))
    jobs = [Job(gpu, pattern, seed, part, parts) for gpu in gpus for part in range(parts)]
    with ProcessPoolExecutor(td.num_threads(), multiprocessing.get_context("spawn")) as pool:
        list(pool.map(compile_rows, jobs))
