"""Checks the #include lines against the table of folders in docs/internals/architecture.md."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
INCLUDE = re.compile(r'^#\s*include ["<](.+)[">]', re.M)
VENDOR_HEADER = re.compile(r"(CL|vulkan|glslang|spirv|cuda|nvrtc|cublas|cudnn|nccl)[\w-]*[/.]")
PUBLIC_USERS = ("python", "examples", "bench")


def includes_under(folder: str) -> Iterator[tuple[Path, str]]:
    for path in sorted((ROOT / folder).rglob("*")):
        if path.suffix in (".c", ".cpp", ".cu", ".h", ".hpp"):
            yield from (
                (path.relative_to(ROOT), name) for name in INCLUDE.findall(path.read_text())
            )


def problems() -> Iterator[str]:
    layers = re.findall(
        r"^\| `src/(\w+)/`", (ROOT / "docs/internals/architecture.md").read_text(), re.M
    )
    for folder in (ROOT / "src").iterdir():
        if folder.is_dir() and folder.name not in layers:
            yield f"src/{folder.name}: not in the table in docs/internals/architecture.md"
    for position, layer in enumerate(layers):
        for path, name in includes_under(f"src/{layer}"):
            if name.partition("/")[0] in layers[position + 1 :]:
                yield f"{path}: {name} is in a folder that is listed later"
            if layer != "drivers" and VENDOR_HEADER.match(name):
                yield f"{path}: only a driver may include {name}"
    for path, name in includes_under("include"):
        if not re.fullmatch(r"treadle/.+|\w+|stdint\.h", name):
            yield f"{path}: a public header may not include {name}"
    for user in PUBLIC_USERS:
        for path, name in includes_under(user):
            if name.partition("/")[0] in layers:
                yield f"{path}: {name} is private"


if __name__ == "__main__":
    sys.exit("\n".join(problems()) or 0)
