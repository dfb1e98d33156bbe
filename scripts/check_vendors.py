"""Compiles every family of kernels with AMD's and Intel's compilers, which need no GPU.

The library plans tests/drivers/vendors/workload.cpp on a stand-in with each card's limits. The
check fails if a kernel does not compile, spills registers to memory, or is never reached. The
OpenCL sources stay in the build folder, under tests/drivers/vendors/CARD.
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
# With their PCI numbers.
ANV_CARDS = {"uhd620": "5917", "iris-xe": "9a49", "arc-a770": "56a0"}
PARTS = ["elementwise", "rows", "products", "images", "attention", "small_weights"]

# Gives what is wrong with a source file on a card, or nothing.
Compiler = Callable[[str, Path], str]
# For each kernel, where it comes from, and what is wrong with it or nothing.
Findings = list[tuple[str, str]]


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


@dataclass
class Workload:
    programs: Path
    folder: Path
    parts: list[str]

    def run(self, api: str, **settings: str) -> str:
        succeeded, log = output_of(
            [str(self.programs / "vendor_workload"), *self.parts],
            self.folder,
            LD_LIBRARY_PATH=str(self.programs),
            TREADLE_DEVICE=api,
            TREADLE_SELF_CHECK="0",
            TREADLE_CACHE_DIR=str(self.folder),
            **settings,
        )
        if not succeeded:
            sys.exit(f"The workload failed:\n{log[log.rfind('call ') :][-4000:]}")
        return log


def by_call(log: str, pattern: str) -> Iterator[tuple[str, str]]:
    """Each match in the workload's log, after the call that made it."""
    for part in re.split(r"^call ", log, flags=re.MULTILINE)[1:]:
        for match in re.findall(pattern, part):
            yield part.partition("\n")[0], match


def check_mesa(workload: Workload, driver: str, spills: str, **settings: str) -> Findings:
    manifest = next(Path("/usr/share/vulkan/icd.d").glob(f"{driver}_icd*.json"))
    settings |= {"VK_DRIVER_FILES": str(manifest), "MESA_SHADER_CACHE_DISABLE": "1"}
    return [
        (call, f"{spilled} registers are spilled" if int(spilled) else "")
        for call, spilled in by_call(workload.run("vulkan", **settings), spills)
    ]


def check_radv(workload: Workload, family: str) -> Findings:
    # Scalar registers spill only into vector ones.
    spills = r"Spilled VGPRs: (\d+)"
    return check_mesa(
        workload, "radeon", spills, RADV_FORCE_FAMILY=family, RADV_DEBUG="shaderstats"
    )


def check_anv(workload: Workload, name: str) -> Findings:
    return check_mesa(
        workload,
        "intel",
        r"(\d+):\d+ spills:fills",
        LD_PRELOAD=str(workload.programs / "libidle_i915.so.1"),
        IDLE_I915_DEVICE=ANV_CARDS[name],
        INTEL_NO_HW="1",
        INTEL_DEBUG="cs",
    )


def check_opencl(workload: Workload, name: str, jobs: int) -> Findings:
    card = OPENCL_CARDS[name]
    fields = ("vendor", "units", "threads", "lanes", "extensions")
    settings = {f"IDLE_OPENCL_{field.upper()}": str(getattr(card, field)) for field in fields}
    sources = list(by_call(workload.run("opencl", **settings), r"source (.*)"))
    files = [workload.folder / file for _, file in sources]
    with ThreadPoolExecutor(jobs) as pool:
        faults = pool.map(partial(card.compiler, name), files)
    return [(f"{call}, {file}", fault) for (call, file), fault in zip(sources, faults, strict=True)]


def unreached_families(folder: Path) -> set[str]:
    files = (ROOT / "src/gpu").rglob("*.kernel")
    families = {file.stem for file in files if "@section body" in file.read_text()}
    reached = re.findall(r"treadle_(\w+)", " ".join(file.name for file in folder.rglob("*")))
    return families - set(reached) - NEED_MATRIX_CORES


def main() -> int:
    cards = [*RADV_FAMILIES, *ANV_CARDS, *OPENCL_CARDS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--cards", nargs="+", choices=cards, default=cards)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=[], help="of the workload")
    arguments = parser.parse_args()
    programs = arguments.build.resolve() / "tests/drivers/vendors"

    failed = False
    for card in arguments.cards:
        folder = programs / card
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        workload = Workload(programs, folder, arguments.parts)
        if card in OPENCL_CARDS:
            kernels = check_opencl(workload, card, arguments.jobs)
        else:
            kernels = (check_anv if card in ANV_CARDS else check_radv)(workload, card)
        faults = [f"{call}: {fault}" for call, fault in kernels if fault]
        if not arguments.parts:
            faults += [f"no call reaches {name}.kernel" for name in unreached_families(folder)]
        print(
            f"{card}: {len(kernels)} kernels, {len(faults)} faults", *faults, sep="\n  ", flush=True
        )
        failed = failed or bool(faults) or not kernels
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
