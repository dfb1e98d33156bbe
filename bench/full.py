"""The run that the docs show: every peer, tuned, then untuned, then without vendor libraries.

Treadle reads its settings once, so each pass is a process of its own, with its own PyTorch times.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import treadle as td
from bench.results import OWN_KERNELS, UNTUNED, Run
from bench.warm import warm

VENDOR_LIBRARIES = "TREADLE_VENDOR_LIBRARIES"


def forget_tuning(caches: Path) -> None:
    """Keeps only compiled kernels. Choices made while processes shared the device are unsound."""
    for path in [*caches.glob("treadle/*"), *caches.glob("torch/**/*.best_config")]:
        if path.is_file():
            path.unlink()
        elif path.name != "kernels":
            shutil.rmtree(path)


def run_pass(
    arguments: argparse.Namespace, devices: list[td.Device], saved: Path, *options: str, **env: str
) -> Run:
    command = [sys.executable, "-m", "bench", "--device", *map(str, devices), *options]
    command += [f"--json={saved}", f"--rows={arguments.rows.pattern}", f"--seed={arguments.seed}"]
    command += [f"--threads={arguments.threads}"]
    if arguments.budget is not None:
        command.append(f"--budget={arguments.budget}")
    # Status 1 is for rows that failed, which the saved results show.
    status = subprocess.run(command, env=os.environ | env).returncode
    if status not in (0, 1):
        raise OSError(f"a pass of the benchmark ended with status {status}")
    return Run.load(saved)


def measure(arguments: argparse.Namespace, devices: list[td.Device]) -> Run:
    start = time.perf_counter()

    def announce(stage: str) -> None:
        print(f"\n## {stage}, at {time.perf_counter() - start:.0f} s\n", flush=True)

    gpus = [device for device in devices if device.kind != "cpu"]
    variants = [
        (UNTUNED, gpus, {"TREADLE_TUNE": "0"}),
        (OWN_KERNELS, [gpu for gpu in gpus if gpu.kind == "cuda"], {VENDOR_LIBRARIES: "0"}),
    ]
    with tempfile.TemporaryDirectory() as folder:
        caches = Path(folder)
        os.environ |= {
            "TREADLE_TUNE": "1",
            VENDOR_LIBRARIES: "1",
            "TREADLE_CACHE_DIR": str(caches / "treadle"),
            "TORCHINDUCTOR_CACHE_DIR": str(caches / "torch"),
            "TORCHINDUCTOR_COMPILE_THREADS": "1",
        }
        announce("Compiling")
        warm(devices, arguments.rows, arguments.seed, arguments.threads)
        forget_tuning(caches)
        announce("Tuned")
        run = run_pass(arguments, devices, arguments.json or caches / "main.json", "--peers")
        for variant, members, settings in variants:
            if members:
                announce(variant.capitalize())
                forget_tuning(caches)
                again = run_pass(arguments, members, caches / variant, "--products", **settings)
                timed = (result for result in again.results if result.group != "limits")
                run.results += [replace(result, variant=variant) for result in timed]
                if arguments.json:
                    run.save(arguments.json)
    announce("All passes")
    return run
