"""Fills the GPUs' kernel caches ahead of the timing, in as many processes as there are cores."""

import contextlib
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import treadle as td
from bench.workloads import suite
from bench.workloads.row import Row, treadle_call


class Job(NamedTuple):
    device: str
    sizes: suite.Sizes
    seed: int
    row: tuple[str, str]


def compile_row(job: Job) -> None:
    row = next(row for row in suite.rows(job.sizes, job.seed) if row.key == job.row)
    # What fails here fails again when it is timed, and is reported then.
    with contextlib.suppress(Exception):
        inputs = [x.laid_out(td.ones(x.stored_shape, x.dtype, job.device)) for x in row.inputs]
        treadle_call(row, row.calls[0], inputs)()
        td.synchronize(job.device)
    td.trim(job.device)


def precompile(devices: list[td.Device], sizes: suite.Sizes, seed: int, rows: list[Row]) -> None:
    # A training step has most kernels, and then the rows with most inputs. Those start first.
    longest_first = sorted(rows, key=lambda row: (row.group != "training", -len(row.inputs)))
    gpus = [str(device) for device in devices if device.kind != "cpu"]
    jobs = [Job(gpu, sizes, seed, row.key) for row in longest_first for gpu in gpus]
    # The workers are forked from a process that has imported PyTorch, but opened no device.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__])
    with ProcessPoolExecutor(td.num_threads(), context) as pool:
        list(pool.map(compile_row, jobs))
