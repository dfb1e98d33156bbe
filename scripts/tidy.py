"""Runs clang-tidy on every source file of a configured build, or on those under the given paths.

Much of clang-tidy's time goes on parsing the system headers, so files with the same compiler flags
are checked together, as one unit that includes them all. Files whose private names clash with
another's move to a unit of their own.
"""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from unity import files_of, split, without_clashes

ROOT = Path(__file__).resolve().parent.parent
CLANG_TIDY = shutil.which("clang-tidy-22") or "clang-tidy"
FILES_PER_UNIT = 32
# Warnings are the compiler's job, and one instruction set shows all of a Highway kernel's source.
EXTRA_FLAGS = ("-w", "-ferror-limit=0", "-DHWY_COMPILE_ONLY_STATIC")


@dataclass(frozen=True)
class Unit:
    flags: tuple[str, ...]
    files: tuple[str, ...]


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


def plan_units(build: Path, paths: list[Path]) -> list[Unit]:
    flags_of: dict[str, tuple[str, ...]] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        for file in (Path(name).resolve() for name in files_of(Path(entry["file"]))):
            if not file.is_relative_to(build) and any(file.is_relative_to(path) for path in paths):
                flags_of.setdefault(str(file), parsing_flags(entry["command"]))
    groups = defaultdict(list)
    for name, flags in sorted(flags_of.items()):
        groups[flags].append(name)
    units = [
        Unit(flags, files[start : start + FILES_PER_UNIT])
        for flags, group in groups.items()
        for files in without_clashes(tuple(group))
        for start in range(0, len(files), FILES_PER_UNIT)
    ]
    return sorted(units, key=lambda unit: -len(unit.files))


def run_clang_tidy(unit: Unit) -> str:
    """What it finds; empty if all is well."""
    with tempfile.NamedTemporaryFile("w", suffix=Path(unit.files[0]).suffix) as source:
        source.writelines(f'#include "{file}"\n' for file in unit.files)
        source.flush()
        command = [CLANG_TIDY, "--quiet", f"--config-file={ROOT / '.clang-tidy'}"]
        command += [source.name, "--", *unit.flags, *EXTRA_FLAGS]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode == 0:
        return ""
    return result.stdout or f"clang-tidy failed on {' '.join(unit.files)}\n{result.stderr}"


def check(unit: Unit) -> str:
    findings = run_clang_tidy(unit)
    errors = [line for line in findings.splitlines() if line.endswith("[clang-diagnostic-error]")]
    if not errors or len(unit.files) == 1:
        return findings
    parts = split(unit.files, "\n".join(errors))
    return "".join(check(replace(unit, files=part)) for part in parts)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, help="files or folders (default: all)")
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="the build folder")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    arguments = parser.parse_args()

    sources = [ROOT / folder for folder in ("src", "cli", "tests", "examples", "python")]
    paths = [path.resolve() for path in arguments.paths or sources]
    units = plan_units(arguments.build.resolve(), paths)
    if not units:
        parser.error("the build compiles no file under those paths")
    with ThreadPoolExecutor(arguments.jobs) as pool:
        findings = "".join(pool.map(check, units))
    count = sum(len(unit.files) for unit in units)
    print(f"{findings}clang-tidy: {count} files, {'with' if findings else 'no'} findings")
    return 1 if findings else 0


if __name__ == "__main__":
    sys.exit(main())
