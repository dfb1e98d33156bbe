"""Compiles a configured build's sources for arm64 macOS.

It uses Zig's Clang and its headers for that system, with warnings as errors. Nothing is linked,
since the dependencies' libraries are not at hand.
"""

import argparse
import importlib.util
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from tidy import ROOT, Unit, units_under

MACOS = "aarch64-macos.13.0"
# What serves every system, of all that /usr/include holds.
PORTABLE_HEADERS = (
    "fmt",
    "hwy",
    "nlohmann",
    "zlib.h",
    "zconf.h",
    "gtest",
    "CLI",
    "dlpack",
    "protozero",
)
# environment.yml has neither API, and the doubles are for Linux.
LEFT_OUT = ("opencl", "vulkan", "broken_icd", "tests/drivers/metal")


def macos_units(build: Path, paths: list[Path]) -> list[Unit]:
    return [
        replace(unit, flags=tuple(f for f in unit.flags if not f.startswith("-DTREADLE_WITH_")))
        for unit in units_under(build, paths)
        if not any(word in os.path.relpath(file, ROOT) for file in unit.files for word in LEFT_OUT)
    ]


def compiles(unit: Unit) -> bool:
    with tempfile.TemporaryDirectory() as headers, tempfile.TemporaryDirectory() as objects:
        for name in PORTABLE_HEADERS:
            Path(headers, name).symlink_to(Path("/usr/include", name))
        command = [sys.executable, "-m", "ziglang", "c++", "-target", MACOS, *unit.flags]
        command += ["-isystem", headers, "-O0", "-g0", "-fno-sanitize=all"]
        command += ["-Wall", "-Wextra", "-Werror", "-Wno-unused-command-line-argument"]
        command += ["-c", str(unit.source), "-o", f"{objects}/unit.o"]
        return subprocess.call(command) == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, help="files or folders (default: src)")
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="the build folder")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    if importlib.util.find_spec("ziglang") is None:
        parser.error("it needs the ziglang package; `make cross-compile` installs that")

    build = arguments.build.resolve()
    paths = [path.resolve() for path in arguments.paths or [ROOT / "src"]]
    units = macos_units(build, paths)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        if False in list(pool.map(compiles, units)):
            sys.exit(f"{MACOS}: the compiler found errors")
    print(f"{MACOS}: {sum(len(unit.files) for unit in units)} files compiled")


if __name__ == "__main__":
    main()
