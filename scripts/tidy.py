"""Runs clang-tidy on every source file of a configured build, or on those under the given paths.

It takes the units that the build compiles, so a file is checked with the rest of its unity group.
"""

import argparse
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CLANG_TIDY = shutil.which("clang-tidy-22") or "clang-tidy"
CHECKED_FOLDERS = ("src", "cli", "conformance", "tests", "examples", "python")
# Warnings are the compiler's job, and one instruction set shows all of a Highway kernel's source.
EXTRA_FLAGS = ("-w", "-ferror-limit=0", "-DHWY_COMPILE_ONLY_STATIC")


@dataclass(frozen=True)
class Unit:
    """What the compiler is given: one of the project's files, or a unity file that has several."""

    source: Path
    flags: tuple[str, ...]
    files: tuple[Path, ...]


def parsing_flags(command: str) -> tuple[str, ...]:
    """The flags of a compile command that decide what the source means."""
    words = shlex.split(command)
    flags: list[str] = []
    for word, following in zip(words, [*words[1:], ""], strict=True):
        if word == "-isystem":
            flags += [word, following]
        elif word.startswith(("-I", "-D", "-U", "-std=")):
            flags.append(word)
    return tuple(flags)


def files_of(source: Path) -> tuple[Path, ...]:
    is_unity = source.parent.name == "Unity"
    names = re.findall(r'^#include "(.+)"$', source.read_text(), re.M) if is_unity else [source]
    return tuple(Path(name).resolve() for name in names)


def units_under(build: Path, paths: list[Path]) -> list[Unit]:
    """Those with a file under one of `paths`. The largest come first, so that no core ends idle."""
    units = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"])
        files = files_of(source)
        if any(file.is_relative_to(path) for file in files for path in paths):
            units.append(Unit(source, parsing_flags(entry["command"]), files))
    return sorted(units, key=lambda unit: -sum(file.stat().st_size for file in unit.files))


def check(unit: Unit) -> str:
    """What clang-tidy finds; empty if all is well."""
    command = [CLANG_TIDY, "--quiet", f"--config-file={ROOT / '.clang-tidy'}"]
    command += [str(unit.source), "--", *unit.flags, *EXTRA_FLAGS]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode == 0:
        return ""
    return result.stdout or f"clang-tidy failed on {unit.source}\n{result.stderr}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, help="files or folders (default: all)")
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="the build folder")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    arguments = parser.parse_args()

    sources = [ROOT / folder for folder in CHECKED_FOLDERS]
    paths = [path.resolve() for path in arguments.paths or sources]
    units = units_under(arguments.build.resolve(), paths)
    if not units:
        parser.error("the build compiles no file under those paths")
    with ThreadPoolExecutor(arguments.jobs) as pool:
        findings = "".join(pool.map(check, units))
    count = sum(len(unit.files) for unit in units)
    print(f"{findings}clang-tidy: {count} files, {'with' if findings else 'no'} findings")
    return 1 if findings else 0


if __name__ == "__main__":
    sys.exit(main())
