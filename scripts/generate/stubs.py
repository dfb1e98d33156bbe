"""The type stubs, by nanobind's generator."""

import importlib
import re
from pathlib import Path
from types import ModuleType

from nanobind.stubgen import StubGen, load_pattern_file  # type: ignore[import-untyped]

import treadle
from treadle._hints import MissingMethod, refuse_product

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


class Generator(StubGen):  # type: ignore[misc]
    def put(self, value: object, name: str | None = None, parent: object = None) -> None:
        if type(value).__name__ == "instancemethod":
            # A function of the module that is also a method. `stub_of` gives it its `self`.
            value = getattr(parent, str(name))
        if not isinstance(value, MissingMethod) and value is not refuse_product:
            super().put(value, name, parent)


def stub_of(module: ModuleType) -> str:
    # A name such as `bool_` would count as private, so the patterns drop those that are.
    generator = Generator(module, include_private=True, patterns=load_pattern_file(str(PATTERNS)))
    generator.put(module)
    forwarded = re.compile(r"@staticmethod\n +(def \w+\()\w+: Tensor\b")
    return NOTICE + forwarded.sub(r"\1self", generator.get())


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
