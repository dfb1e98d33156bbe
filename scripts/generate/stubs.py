"""The type stubs, by nanobind's generator."""

import importlib
import re
from pathlib import Path
from types import ModuleType

from nanobind.stubgen import StubGen, load_pattern_file  # type: ignore[import-untyped]

import treadle

PATTERNS = Path(__file__).with_name("stub_patterns.txt")
NOTICE = """\
# `make generate` writes this file from the bindings.
# fmt: off
# ruff: noqa
"""

# A signature names an argument's usual types, to keep help() short. The stub has an alias in their
# place, which adds the others that are accepted, such as NumPy's. stub_patterns.txt defines them.
ALIASES = {
    "int | Sequence[int]": "_Dims",
    "int | float": "_Number",
    "Tensor | float": "_Operand",
    "DType | str": "_DType",
    "str | os.PathLike": "_Path",
    # In the class Tensor, `numpy` is a method.
    "numpy.typing": "npt",
}


def stub_of(module: ModuleType) -> str:
    # A name such as `bool_` would count as private, so the patterns drop those that are.
    generator = StubGen(module, include_private=True, patterns=load_pattern_file(str(PATTERNS)))
    generator.put(module)
    return f"{NOTICE}{generator.get()}"


def main_stub() -> str:
    """The bindings under the package's name, and an import of each part that is Python."""
    bindings = vars(importlib.import_module("treadle._core"))
    module = ModuleType("treadle", treadle.__doc__)
    vars(module).update({name: value for name, value in bindings.items() if name[0] != "_"})

    def with_aliases(signature: re.Match[str]) -> str:
        text = signature[0]
        for usual, alias in ALIASES.items():
            text = text.replace(usual, alias)
        # The module's own `bool` is a DType.
        return re.sub(r"\bbool\b", "builtins.bool", text)

    return re.sub(r"^ *def .*", with_aliases, stub_of(module), flags=re.M)


def distributed_stub() -> str:
    return stub_of(importlib.import_module("treadle.distributed"))
