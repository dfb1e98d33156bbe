"""Which files are generated, and from what."""

import importlib.util
import re
from pathlib import Path

from generate import ROOT, c_header, public_names, reference, stubs

MAIN_STUB = ROOT / "python/treadle/__init__.pyi"
DISTRIBUTED_STUB = ROOT / "python/treadle/distributed.pyi"
MAIN_HEADER = ROOT / "include/treadle/treadle.h"
TABLE_HEADER = ROOT / "include/treadle/c/operation_table.h"
REFERENCE = ROOT / "docs/reference/operations.md"


def generated_files() -> dict[Path, str]:
    """The text that each should have."""
    files = {MAIN_STUB: stubs.main_stub(), TABLE_HEADER: c_header.header()}
    # This module is built only where there is MPI.
    if importlib.util.find_spec("treadle.distributed"):
        files[DISTRIBUTED_STUB] = stubs.distributed_stub()
    files[REFERENCE] = reference.with_tables(REFERENCE.read_text(), files[MAIN_STUB])

    def new_text(path: Path) -> str:
        return files.get(path) or path.read_text()

    declared = {
        "c": public_names.c_declarations(new_text),
        "python": public_names.python_declarations(new_text),
    }
    for language, lines in declared.items():
        pinned = sorted(public_names.released(language) | lines)
        files[public_names.RELEASED / f"{language}.txt"] = "\n".join(pinned) + "\n"
    # The C version rises whenever the C API gains a name.
    if declared["c"] - public_names.released("c"):
        files[MAIN_HEADER] = re.sub(
            r"(?<=#define TREADLE_C_VERSION )\d+",
            lambda number: str(int(number[0]) + 1),
            MAIN_HEADER.read_text(),
        )
    return files
