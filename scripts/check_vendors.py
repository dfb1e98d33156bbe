"""Compiles every family of kernels with AMD's and Intel's compilers, which need no GPU.

The library plans tests/drivers/vendors/workload.cpp on a stand-in with each card's limits. The
check fails if a kernel does not compile, spills registers to memory, or is never reached. The OpenCL
sources stay in the build folder, under tests/drivers/vendors/CARD.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# None of these compilers reaches matrix cores through an API that the library uses them with.
NEED_MATRIX_CORES = {"element_order", "flash", "flash_tma", "gemm_cores", "gemm_tma"}
RADV_FAMILIES = ["raven", "navi21", "gfx1100"]

# Gives what is wrong with a source file on a card, or nothing.
Compiler = Callable[[str, Path], str]


def output_of(command: list[str], folder: Path, **settings: str) -> tuple[bool, str]:
    done = subprocess.run(
        command,
        cwd=folder,
        env=os.environ | settings,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    return done.returncode == 0, done.stdout


def options_of(source: Path) -> list[str]:
    """The driver writes them in a comment on the first line."""
    return source.read_text().partition("\n")[0].split()[1:]


def compile_for_intel(card: str, source: Path) -> str:
    # The compiler tells of a spill in a warning.
    options = " ".join(option for option in options_of(source) if option != "-w")
    command = ["ocloc", "compile", "-file", source.name, "-device", card, "-options", options]
    succeeded, log = output_of(command, source.parent)
    return "; ".join(re.findall(r"compiled SIMD.*spilled.*", log)) if succeeded else log


def compile_for_amd(card: str, source: Path) -> str:
    libraries = next(Path("/usr/lib").glob("*/amdgcn/bitcode"))
    command = ["clang-15", "-target", "amdgcn-amd-amdhsa", f"-mcpu={card}", "-O3", "-S", "-o-"]
    command += [f"--rocm-device-lib-path={libraries}", *options_of(source), source.name]
    succeeded, assembly = output_of(command, source.parent)
    if not succeeded:
        return assembly
    spilled = int(re.findall(r"\.vgpr_spill_count: *(\d+)", assembly)[0])
    return f"{spilled} registers are spilled" if spilled else ""


@dataclass
class OpenClCard:
    compiler: Compiler
    vendor: int
    units: int
    threads: int
    lanes: int
    extensions: str


OPENCL_CARDS = {
    "skl": OpenClCard(compile_for_intel, 0x8086, 24, 256, 8, "cl_khr_fp64"),
    "tgllp": OpenClCard(compile_for_intel, 0x8086, 96, 512, 8, ""),
    "dg2": OpenClCard(compile_for_intel, 0x8086, 512, 1024, 8, ""),
    "gfx90c": OpenClCard(
        compile_for_amd, 0x1002, 8, 256, 64, "cl_khr_fp64 cl_amd_device_attribute_query"
    ),
    "gfx1030": OpenClCard(
        compile_for_amd, 0x1002, 40, 256, 32, "cl_khr_fp64 cl_amd_device_attribute_query"
    ),
}


def run_workload(programs: Path, folder: Path, api: str, **settings: str) -> str:
    succeeded, log = output_of(
        [str(programs / "vendor_workload")],
        folder,
        LD_LIBRARY_PATH=str(programs),
        TREADLE_DEVICE=api,
        TREADLE_SELF_CHECK="0",
        TREADLE_CACHE_DIR=str(folder),
        **settings,
    )
    if not succeeded:
        sys.exit(f"The workload failed:\n{log[log.rfind('call ') :]}")
    return log


def by_call(log: str, pattern: str) -> Iterator[tuple[str, str]]:
    """Each match in the workload's log, after the call that made it."""
    for part in re.split(r"^call ", log, flags=re.MULTILINE)[1:]:
        for match in re.findall(pattern, part):
            yield part.partition("\n")[0], match


def check_radv(family: str, programs: Path, folder: Path) -> list[tuple[str, str]]:
    log = run_workload(
        programs,
        folder,
        "vulkan",
        VK_ICD_FILENAMES=str(next(Path("/usr/share/vulkan/icd.d").glob("radeon_icd*.json"))),
        RADV_FORCE_FAMILY=family,
        RADV_DEBUG="shaderstats,nocache",
    )
    # Scalar registers spill only into vector ones.
    return [
        (call, f"{spilled} registers are spilled" if int(spilled) else "")
        for call, spilled in by_call(log, r"Spilled VGPRs: (\d+)")
    ]


def check_opencl(
    name: str, programs: Path, folder: Path, jobs: int, calls: str
) -> list[tuple[str, str]]:
    card = OPENCL_CARDS[name]
    fields = ("vendor", "units", "threads", "lanes", "extensions")
    settings = {f"IDLE_OPENCL_{field.upper()}": str(getattr(card, field)) for field in fields}
    log = run_workload(programs, folder, "opencl", **settings)
    sources = [found for found in by_call(log, r"source (.*)") if re.search(calls, found[0])]
    with ThreadPoolExecutor(jobs) as pool:
        faults = pool.map(partial(card.compiler, name), [folder / file for _, file in sources])
    return [(f"{call}, {file}", fault) for (call, file), fault in zip(sources, faults, strict=True)]


def unreached_families(folder: Path) -> set[str]:
    files = (ROOT / "src/gpu").rglob("*.kernel")
    families = {file.stem for file in files if "@section body" in file.read_text()}
    reached = re.findall(r"treadle_(\w+)", " ".join(file.name for file in folder.rglob("*")))
    return families - set(reached) - NEED_MATRIX_CORES


def main() -> int:
    cards = [*RADV_FAMILIES, *OPENCL_CARDS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--cards", nargs="+", choices=cards, default=cards)
    parser.add_argument("--calls", default="", help="on OpenCL, only calls that match this pattern")
    arguments = parser.parse_args()
    programs = arguments.build.resolve() / "tests/drivers/vendors"

    failed = False
    for card in arguments.cards:
        folder = programs / card
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        if card in OPENCL_CARDS:
            kernels = check_opencl(card, programs, folder, arguments.jobs, arguments.calls)
        else:
            kernels = check_radv(card, programs, folder)
        faults = [f"{call}: {fault}" for call, fault in kernels if fault]
        faults += [f"no call reaches {family}.kernel" for family in unreached_families(folder)]
        print(
            f"{card}: {len(kernels)} kernels, {len(faults)} faults", *faults, sep="\n  ", flush=True
        )
        failed = failed or bool(faults) or not kernels
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
