"""A compiler launcher for CMake's unity builds, so that no file need mind another's private names.

It runs the command that it is given. A batch whose files share a private name, or that fails, is
compiled in parts, down to one file, and the objects are joined.
"""

import re
import subprocess
import sys
import tempfile
from itertools import takewhile
from pathlib import Path

Files = tuple[str, ...]

PRIVATE_BLOCK = re.compile(
    r"^(namespace \S+ \{)\n+namespace \{$(.*?)^\}  // namespace$", re.M | re.S
)
DECLARED_NAME = re.compile(r"^(?!template)\w[^\n(={;]*?(\w+)(?: final)?(?:\(|\{| [={:]|;)", re.M)


def files_of(source: Path) -> Files:
    """The files that a batch includes, or the source itself if it is not a batch."""
    if source.parent.name != "Unity":
        return (str(source),)
    return tuple(re.findall(r'^#include "(.+)"$', source.read_text(), re.M))


def private_names(file: str) -> set[tuple[str, str]]:
    """A guess from the layout that clang-format gives. What it misses, the compiler finds."""
    blocks = PRIVATE_BLOCK.findall(Path(file).read_text())
    found = {(scope, name) for scope, block in blocks for name in DECLARED_NAME.findall(block)}
    return {(scope, name) for scope, name in found if not name.isupper()}  # TEST is no name


def without_clashes(files: Files) -> list[Files]:
    parts: list[tuple[list[str], set[tuple[str, str]]]] = []
    for file in files:
        names = private_names(file)
        if all(names & taken for _, taken in parts):
            parts.append(([], set()))
        members, taken = next(part for part in parts if not names & part[1])
        members.append(file)
        taken.update(names)
    return [tuple(members) for members, _ in parts]


def split(files: Files, errors: str) -> list[Files]:
    """Sets apart the first file that the errors name, or else every other file."""
    named = re.findall(r"^(.+?):\d+:\d+: error:", errors, re.M)
    moved = tuple(file for file in named if file in files)[:1] or files[1::2]
    return [tuple(file for file in files if file not in moved), moved]


def run(command: list[str]) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)


def value_of(option: str, command: list[str]) -> str:
    return command[command.index(option) + 1]


def compile_part(command: list[str], files: Files, folder: Path) -> list[Path]:
    """The objects, each with its source and its list of dependencies beside it."""
    stem = folder / str(len(list(folder.iterdir())))
    stem.with_suffix(".cpp").write_text("".join(f'#include "{file}"\n' for file in files))
    own = command.copy()
    for option, suffix in (("-c", ".cpp"), ("-o", ".o"), ("-MF", ".d")):
        own[own.index(option) + 1] = str(stem.with_suffix(suffix))
    result = run(own)
    if result.returncode != 0 and len(files) > 1:
        parts = split(files, result.stderr)
        return [made for part in parts for made in compile_part(command, part, folder)]
    sys.stderr.write(result.stderr)
    if result.returncode != 0:
        sys.exit(result.returncode)
    return [stem.with_suffix(".o")]


def main(command: list[str]) -> int:
    files = files_of(Path(value_of("-c", command)))
    if len(files) == 1:
        return subprocess.call(command)
    with tempfile.TemporaryDirectory() as folder:
        parts = without_clashes(files)
        objects = [made for part in parts for made in compile_part(command, part, Path(folder))]
        rules = [
            made.with_suffix(".d").read_text().replace(str(made.with_suffix(".cpp")), "")
            for made in objects
        ]
        Path(value_of("-MF", command)).write_text("".join(rules))
        # A cross compiler has a linker of its own.
        compiler = takewhile(lambda word: not word.startswith("-"), command)
        linker = run([*compiler, "-print-prog-name=ld"]).stdout.strip()
        return subprocess.call([linker, "-r", "-o", value_of("-o", command), *objects])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
