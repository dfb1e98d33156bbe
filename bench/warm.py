"""Compiles every row's kernels ahead of the timing, in as many processes as there are cores."""

import contextlib
import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import treadle as td
from bench.results import CLBLAST, TORCH_COMPILE


class Job(NamedTuple):
    device: str
    further_peer: str  # empty for Treadle
    pattern: re.Pattern[str]
    seed: int
    threads: int
    part: int
    parts: int


def compile_rows(job: Job) -> None:
    import torch

    from bench import machine, peers, suite
    from bench.data import Data
    from bench.row import treadle_call

    machine.match_settings(job.threads)
    device = td.device(job.device)
    ((peer, sizes),) = machine.by_peer([device])
    rows = suite.select(suite.rows(sizes, job.seed), job.pattern)
    rows = [row for row in rows if not job.further_peer or job.further_peer in row.further_peers]
    for row in rows[job.part :: job.parts]:
        # What fails here fails again in the timed pass, which reports it.
        with contextlib.suppress(Exception), torch.inference_mode():
            if job.further_peer:
                peers.PREPARE[job.further_peer](row, Data(peer, job.seed).for_peer(row), [device])
            else:
                inputs = [td.ones(x.shape, x.dtype, device) for x in row.inputs]
                treadle_call(row, row.calls[0], inputs)()
                td.synchronize(device)


def warm(devices: list[td.Device], pattern: re.Pattern[str], seed: int, threads: int) -> None:
    gpus = [str(device) for device in devices if device.kind != "cpu"]
    # Half of the cores go to torch.compile.
    half = max(1, td.num_threads() // 2)
    shares = [(str(devices[0]), TORCH_COMPILE, max(1, half - 1))]
    shares += [(device, "", -(-half // len(gpus))) for device in gpus]
    shares += [(device, CLBLAST, 1) for device in gpus if device.startswith("opencl")]
    jobs = [
        Job(device, further_peer, pattern, seed, threads, part, parts)
        for device, further_peer, parts in shares
        for part in range(parts)
    ]
    with ProcessPoolExecutor(2 * half + 2, multiprocessing.get_context("spawn")) as pool:
        list(pool.map(compile_rows, jobs))
