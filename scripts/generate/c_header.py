"""The C prototypes of the operation table's rows."""

import re
import textwrap
from collections.abc import Iterator

import treadle
from generate import ROOT

TABLE = ROOT / "include/treadle/detail/operation_table.inc"
COLUMNS = 100

TENSOR = "const treadle_tensor* x"
AXES = ["const int64_t* axes", "int32_t count"]
# What each form takes before the numbers that its row names. src/c_api/operations.cpp defines them.
PARAMETERS = {
    "BINARY": ["const treadle_operand* a", "const treadle_operand* b"],
    "UNARY": [TENSOR],
    "ACTIVATION": [TENSOR],
    "ACTIVATION_1": [TENSOR],
    "ACTIVATION_2": [TENSOR],
    "SOFTMAX": [TENSOR, *AXES],
    "REDUCTION": [TENSOR, *AXES, "int keepdims"],
    "ACCUMULATION": [TENSOR, *AXES, "int keepdims"],
}

HEADER = """\
// The regular operations of treadle.h. Null `axes` are all of them.
// `make generate` writes this file from treadle/detail/operation_table.inc.
#ifndef TREADLE_C_OPERATION_TABLE_H
#define TREADLE_C_OPERATION_TABLE_H

#include "treadle/treadle.h"

#ifdef __cplusplus
extern "C" {{
#endif
// clang-format off

{prototypes}

// clang-format on
#ifdef __cplusplus
}}
#endif

#endif
"""


def prototypes() -> Iterator[str]:
    rows = re.findall(r'^TREADLE_OPERATION\(([^"]*)"', TABLE.read_text(), re.M)
    for form, name, *numbers in (re.findall(r"\w+", row) for row in rows):
        summary = getattr(treadle, name).__doc__.split("\n\n")[1]
        lines = textwrap.wrap(summary, COLUMNS, initial_indent="/// ", subsequent_indent="/// ")
        opening = f"TREADLE_API treadle_status treadle_{name}("
        first, *others = [*PARAMETERS[form], *(f"double {number}" for number in numbers)]
        lines.append(f"{opening}{first},")
        for piece in [*(f"{each}," for each in others), "treadle_tensor** out);"]:
            if len(lines[-1]) + len(piece) < COLUMNS:
                lines[-1] += " " + piece
            else:
                lines.append(" " * len(opening) + piece)
        yield "\n".join(lines)


def header() -> str:
    return HEADER.format(prototypes="\n".join(prototypes()))
