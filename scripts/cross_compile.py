"""Compiles a configured build's sources for arm64 macOS, and the platform code for Windows.

It uses Zig's Clang and its headers for those systems, with warnings as errors. Nothing is linked,
since the dependencies' libraries are not at hand.
"""

import argparse
import importlib.util
import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tidy import ROOT, Unit, plan_units
from unity import compile_part

MACOS = "aarch64-macos.13.0"
WINDOWS = "x86_64-windows-gnu"
# What serves every system, of all that /usr/include holds.
PORTABLE_HEADERS = ("fmt", "hwy", "nlohmann", "zlib.h", "zconf.h", "gtest", "CLI", "dlpack")
# environment.yml has neither API, and the doubles are for Linux.
LEFT_OUT = ("opencl", "vulkan", "broken_icd", "tests/metal")


def macos_units(build: Path, paths: list[Path]) -> list[Unit]:
    units = []
    for unit in plan_units(build, paths):
        flags = tuple(flag for flag in unit.flags if not flag.startswith("-DTREADLE_WITH_"))
        files = [
            file
            for file in unit.files
            if not any(word in os.path.relpath(file, ROOT) for word in LEFT_OUT)
        ]
        # Highway's kernels include themselves, and so cannot share a batch.
        alone = [file for file in files if "hwy/foreach_target.h" in Path(file).read_text()]
        batches = [tuple(file for file in files if file not in alone), *zip(alone)]
        units += [Unit(flags, batch) for batch in batches if batch]
    return units


def compile_for(target: str, unit: Unit) -> None:
    with tempfile.TemporaryDirectory() as headers, tempfile.TemporaryDirectory() as objects:
        for name in PORTABLE_HEADERS:
            Path(headers, name).symlink_to(Path("/usr/include", name))
        command = [sys.executable, "-m", "ziglang", "c++", "-target", target, *unit.flags]
        command += ["-isystem", headers, "-O0", "-g0", "-fno-sanitize=all"]
        command += ["-Wall", "-Wextra", "-Werror", "-Wno-unused-command-line-argument"]
        command += ["-MD", "-MF", "", "-c", "", "-o", ""]
        compile_part(command, unit.files, Path(objects))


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
    platform = list(ROOT.glob("src/platform/platform*.cpp"))
    work = {MACOS: macos_units(build, paths), WINDOWS: plan_units(build, platform)}
    for target, units in work.items():
        with ThreadPoolExecutor(arguments.jobs) as pool:
            list(pool.map(compile_for, [target] * len(units), units))
        print(f"{target}: {sum(len(unit.files) for unit in units)} files compiled")


if __name__ == "__main__":
    main()
