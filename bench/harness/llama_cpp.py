"""Times llama.cpp, through its own `llama-bench`."""

import json
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

import treadle as td
from bench.harness.results import Timing
from bench.harness.timing import summarise
from bench.workloads.language import LanguageRow

BACK_ENDS = {"cuda": "CUDA", "vulkan": "Vulkan", "metal": "MTL", "opencl": "GPUOpenCL"}


class Report(NamedTuple):
    build: str
    timings: list[Timing]  # of a token, for each row


def device_name(device: td.Device) -> str:
    return "none" if device.kind == "cpu" else f"{BACK_ENDS[device.kind]}{device.index}"


def check_device(log: str, device: td.Device) -> None:
    """Its table names the back ends that it was built with, and only its log the one that ran."""
    caches = set(re.findall(r"(\w+) KV buffer size", log))
    wanted = "CPU" if device.kind == "cpu" else device_name(device)
    if caches != {wanted}:
        found = " and ".join(sorted(caches)) or "no device that its log names"
        raise ValueError(f"llama-bench was to run on {wanted}, but ran on {found}")


def listed(numbers: set[int]) -> str:
    return ",".join(map(str, sorted(numbers))) or "0"


def measure(
    program: str,
    path: Path,
    device: td.Device,
    rows: list[LanguageRow],
    repetitions: int,
    flash_attention: str,
) -> Report:
    """A row gets the best of the settings that `flash_attention` lists."""
    # Its own warm-up is one token, after which a GPU still has kernels to compile.
    warm_ups = 0 if device.kind == "cpu" else 1
    options = {
        "--model": path,
        "--n-prompt": listed({row.tokens for row in rows if row.is_prompt}),
        "--n-gen": listed({row.tokens for row in rows if not row.is_prompt}),
        "--n-depth": listed({row.position for row in rows}),
        "--device": device_name(device),
        "--n-gpu-layers": 0 if device.kind == "cpu" else 999,
        "--threads": td.num_threads(),
        "--flash-attn": flash_attention,
        "--repetitions": warm_ups + repetitions,
        "--output": "json",
    }
    command = [program, "--verbose", *(str(word) for pair in options.items() for word in pair)]
    ran = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if ran.returncode:
        raise ValueError(f"{program} failed with status {ran.returncode}: {ran.stderr[-2000:]}")
    check_device(ran.stderr, device)
    tests = json.loads(ran.stdout)

    def best_timing(row: LanguageRow) -> Timing:
        return min(
            summarise([total / 1e9 / row.tokens for total in test["samples_ns"][warm_ups:]])
            for test in tests
            if test["n_prompt" if row.is_prompt else "n_gen"] and test["n_depth"] == row.position
        )

    build = f"build {tests[0]['build_number']}, commit {tests[0]['build_commit']}"
    return Report(build, [best_timing(row) for row in rows])
