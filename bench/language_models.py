"""Times examples/chat.py's Llama beside llama.cpp, on the same seeded GGUF files."""

import argparse
import re
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor, ThreadPoolExecutor, wait
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import treadle as td
from bench.harness import chat_process, llama_cpp, setup
from bench.harness.chat_process import Job
from bench.harness.results import LLAMA_CPP, Result, Run
from bench.report import language as report
from bench.workloads import language, seeded_llama
from bench.workloads.language import LanguageRow


def device_and_peer(text: str) -> tuple[td.Device, str]:
    name, _, program = text.partition("=")
    try:
        return td.device(name), program
    except td.Error as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def parse_arguments(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.language_models", description=__doc__)
    add = parser.add_argument
    add("devices", nargs="+", type=device_and_peer, metavar="DEVICE[=LLAMA_BENCH]")
    add("--rows", default="", metavar="REGEX", help="for names such as '1B Q4_0 decoding'")
    add("--threads", type=int, default=td.num_threads(), help="for both; default: Treadle's own")
    add("--tokens", type=int, default=128, help="that a repetition decodes; default: 128")
    add("--repetitions", type=int, default=5, help="default: 5")
    add("--dtype", choices=["float32", "float16", "bfloat16"], help="default: the example's")
    add("--temperature", type=float, default=0, help="above 0, Treadle samples; default: greedy")
    add("--flash-attention", default="1", metavar="LIST", help="llama.cpp gets the best; '0,1'")
    add("--folder", type=Path, help="keep the files (9 GB) there; default: a temporary one")
    add("--precompile", action="store_true", help="first load and compile all, side by side")
    add("--json", type=Path, metavar="FILE", help="save the results, again after each file")
    add("--resume", action="store_true", help="keep that file's other rows")
    options = parser.parse_args(arguments)
    if options.resume and not options.json:
        parser.error("--resume needs --json")
    if min(options.threads, options.tokens - 1, options.repetitions - 1) < 1:
        parser.error("--threads must be at least 1, and --tokens and --repetitions at least 2")
    try:
        options.rows = re.compile(options.rows)
    except re.error as error:
        parser.error(f"--rows must be a regular expression: {error}")
    return options


def new_run(options: argparse.Namespace) -> Run:
    names = "threads", "tokens", "repetitions", "dtype", "temperature", "flash_attention"
    settings = {name: getattr(options, name) for name in names}
    described = setup.describe([device for device, _ in options.devices], {}, settings)
    if not options.resume:
        return Run(described)
    run = Run.load(options.json)
    # It may add a device, or bring another build of llama.cpp.
    hardware = run.setup["hardware"] = described["hardware"] | run.setup["hardware"]
    run.check_continues(run.setup | described | {"hardware": hardware | described["hardware"]})
    return run


def jobs_for(rows: list[LanguageRow], options: argparse.Namespace, folder: Path) -> Iterator[Job]:
    """Each is given as soon as its file is written."""
    models = list(dict.fromkeys(row.model for row in rows))
    folder.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor() as writers:
        paths = writers.map(partial(seeded_llama.written, folder=folder), models)
        for model, path in zip(models, paths, strict=True):
            own = [row for row in rows if row.model == model]
            for device, _ in options.devices:
                yield Job(
                    path, str(device), own, options.threads, options.dtype, options.temperature
                )


def bandwidths(options: argparse.Namespace) -> dict[str, float]:
    """By the hardware's name, so the APIs of one card share the best."""
    rates: dict[str, float] = {}
    with chat_process.new_process() as process:
        for device, _ in options.devices:
            rate = process.submit(chat_process.bandwidth, str(device), options.threads).result()
            rates[device.name] = max(rate, rates.get(device.name, 0))
    return rates


def peer_of(job: Job, options: argparse.Namespace) -> str:
    return str(dict(options.devices)[td.device(job.device)])


def time_peer(job: Job, options: argparse.Namespace, repetitions: int) -> llama_cpp.Report:
    program, device = peer_of(job, options), td.device(job.device)
    return llama_cpp.measure(
        program, job.path, device, job.rows, repetitions, options.flash_attention
    )


def compile_peers(jobs: list[Job], options: argparse.Namespace) -> None:
    """On Vulkan it takes long, and the driver keeps the result. What fails is reported later."""
    with ThreadPoolExecutor() as peers:
        for job in jobs:
            if job.device.startswith("vulkan") and peer_of(job, options):
                peers.submit(time_peer, job, options, 2)


def compare(
    job: Job,
    process: ProcessPoolExecutor,
    loading: Future[None],
    run: Run,
    options: argparse.Namespace,
) -> list[Result]:
    with process:
        try:
            loading.result()
            results = process.submit(chat_process.measure, job, options.repetitions).result()
        except (td.Error, BrokenExecutor) as error:
            failed = partial(Result, failure=str(error))
            return [failed(*row.key, "language", job.device, job.device) for row in job.rows]
    if peer_of(job, options):
        try:
            peer = time_peer(job, options, options.repetitions)
        except (OSError, ValueError) as error:
            print(f"bench: {error}", file=sys.stderr)
            for result in results:
                result.absent_peers[LLAMA_CPP] = str(error)[-300:]
        else:
            run.setup.setdefault(LLAMA_CPP, {})[job.device] = peer.build
            for result, timing in zip(results, peer.timings, strict=True):
                result.timings[LLAMA_CPP] = timing
    return results


def measure(options: argparse.Namespace) -> Run:
    listed = language.rows(options.tokens)
    rows = [row for row in listed if options.rows.search(" ".join(row.key))]
    if not rows:
        raise ValueError(f"no row matches {options.rows.pattern!r}")
    td.set_num_threads(options.threads)
    run, rates = new_run(options), bandwidths(options)
    with ExitStack() as stack:
        folder = options.folder or Path(stack.enter_context(tempfile.TemporaryDirectory()))

        def start(job: Job) -> tuple[ProcessPoolExecutor, Future[None]]:
            process = stack.enter_context(chat_process.new_process())
            return process, process.submit(chat_process.load, job)

        jobs = [(job, options.precompile and start(job)) for job in jobs_for(rows, options, folder)]
        compile_peers([job for job, started in jobs if started], options)
        wait([started[1] for _, started in jobs if started])
        for job, started in jobs:
            results = compare(job, *(started or start(job)), run, options)
            for result in results:
                result.limit_rate = rates[td.device(job.device).name]
                print(" | ".join(report.cells(result)), flush=True)
            run.add(results, [row.key for row in listed])
            if options.json:
                run.save(options.json)
    return run


def main(arguments: list[str] | None = None) -> int:
    try:
        run = measure(parse_arguments(arguments))
    except (td.Error, OSError, ValueError) as error:
        sys.exit(f"bench: {error}")
    print(f"\n{report.section(run)}")
    return int(any(result.failure or result.absent_peers for result in run.results))


if __name__ == "__main__":
    sys.exit(main())
