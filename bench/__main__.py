"""Times Treadle beside PyTorch, NumPy and ONNX Runtime, and prints a Markdown table."""

import argparse
import os
import random
import re
import sys
import time
from pathlib import Path

from bench.harness.results import Run
from bench.report import publish, text


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add = parser.add_argument
    add("--device", nargs="+", action="extend", help="default: the CPU and the best GPU")
    add("--rows", default="", metavar="REGEX", help="only rows whose name or group matches")
    add("--seed", type=int, help="for the data and the odd sizes; default: a new one")
    add("--budget", type=float, metavar="SECONDS", help="timing per row; default: 0.6, GPU 0.15")
    add("--threads", type=int, help="for every library; default: Treadle's own choice")
    add("--peers", action="store_true", help="also time torch.compile and CLBlast")
    add(
        "--studies",
        action="store_true",
        help="on the CPU, also threads, memory, C++ and calls straight after PyTorch",
    )
    add("--precompile", action="store_true", help="first compile the GPU kernels on all cores")
    add("--json", type=Path, metavar="FILE", help="save the results, again after each row")
    add("--resume", action="store_true", help="add to that file: --rows, or the rows it lacks")
    add("--table", type=Path, metavar="FILE", help="print saved results and measure nothing")
    add("--publish", action="store_true", help="write bench/saved/ into the manual")
    arguments = parser.parse_args()
    if arguments.resume and not arguments.json:
        parser.error("--resume needs --json")
    try:
        arguments.rows = re.compile(arguments.rows)
    except re.error as error:
        parser.error(f"--rows must be a regular expression: {error}")
    if arguments.threads is not None and arguments.threads < 1:
        parser.error(f"--threads must be at least 1, got {arguments.threads}")
    return arguments


def measure(arguments: argparse.Namespace) -> Run:
    import treadle as td

    try:
        named = [td.device(name) for name in arguments.device or ["cpu", "auto"]]
    except td.Error as error:
        sys.exit(f"bench: {error}")
    devices = list(dict.fromkeys(named))
    threads = arguments.threads or td.num_threads()
    # NumPy's BLAS reads these only as it loads. Its threads must stop spinning (here after 2^24
    # cycles) within the pause between libraries, or they take the cores from the next one.
    os.environ["OPENBLAS_NUM_THREADS"] = str(threads)
    os.environ["OPENBLAS_THREAD_TIMEOUT"] = "24"
    from bench.harness import machine, precompile, runner
    from bench.workloads import suite

    earlier = Run.load(arguments.json) if arguments.resume else None
    seed = arguments.seed
    if seed is None:
        seed = earlier.setup["settings"]["seed"] if earlier else random.randrange(1 << 16)
    machine.match_settings(threads)
    setup = machine.describe(devices, threads, seed)
    run = earlier or Run(setup)
    run.check_continues(setup)
    print(text.heading(run), text.TABLE_HEAD, sep="\n\n", flush=True)
    start, compiling = time.perf_counter(), 0.0
    for (peer, sizes), members in machine.by_peer(devices).items():
        listed = suite.rows(sizes, seed)
        rows = suite.select(listed, arguments.rows)
        if not rows:
            sys.exit(f"bench: no row matches {arguments.rows.pattern!r}")
        done = Run(setup, [result for device in members for result in run.on(str(device))])
        again = {row.key for row in rows if arguments.rows.pattern and row.group != "limits"}
        rows = [row for row in rows if row.key in again or not done.has(row.key, row.group)]
        if arguments.precompile:
            before = time.perf_counter()
            precompile.precompile(members, sizes, seed, rows)
            compiling += time.perf_counter() - before
        budget = sizes.budget if arguments.budget is None else arguments.budget
        comparison = runner.Comparison(
            peer,
            members,
            seed,
            budget,
            optional_peers=arguments.peers,
            with_studies=arguments.studies,
        )
        comparison.limits = {each.limit: each.limit_rate for each in done.results if each.limit}
        for results in comparison.run(rows):
            run.add(results, [row.key for row in listed])
            print(*map(text.line, results), sep="\n", flush=True)
            if arguments.json:
                run.save(arguments.json)
    print(f"\nThat took {time.perf_counter() - start:.0f} s, with {compiling:.0f} s to precompile.")
    return run


def main() -> int:
    arguments = parse_arguments()
    try:
        if arguments.table:
            print(text.markdown(Run.load(arguments.table)))
            return 0
        if arguments.publish:
            publish.write_docs()
            return 0
        run = measure(arguments)
        print(f"\n{text.summary(run)}")
        return int(any(result.failure for result in run.results))
    except ModuleNotFoundError as error:
        sys.exit(f"bench: {error.name} is needed: python -m pip install {error.name}")
    except (OSError, ValueError) as error:
        sys.exit(f"bench: {error}")


if __name__ == "__main__":
    sys.exit(main())
