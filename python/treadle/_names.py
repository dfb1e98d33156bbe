"""The names through which a piece of Python code can reach state."""

import dis
import functools
import os
import re
import sys
from types import CodeType
from typing import NamedTuple

GLOBAL_OPERATIONS = frozenset({"LOAD_GLOBAL", "STORE_GLOBAL", "DELETE_GLOBAL", "LOAD_NAME"})
# These reach attributes, or globals, whose names the code does not spell out.
ANY_ATTRIBUTE = frozenset(
    {"vars", "dir", "attrgetter", "methodcaller", "__dict__", "__getattribute__", "__setattr__"}
)
ANY_GLOBAL = frozenset({"globals", "eval", "exec", "__globals__"})
BY_NAME = frozenset({"getattr", "hasattr", "setattr", "delattr"})
# The instructions after `getattr` in `getattr(self.layer, "bias", None)`.
LITERAL_NAME = re.compile(
    r"(?P<owner>LOAD_(?:FAST|FAST_BORROW|DEREF|GLOBAL) (?:LOAD_ATTR )*)LOAD_CONST "
    r"(?P<default>LOAD_\w+ )?(?:PRE)?CALL "
)
IMMUTABLE_TYPE_FLAG = 1 << 8


class Names(NamedTuple):
    attributes: frozenset[str]
    variables: frozenset[str]
    modules: frozenset[str]
    has_any_attribute: bool
    has_any_variable: bool


def literal_name(steps: list[dis.Instruction]) -> str | None:
    """The name in a call such as `getattr`, if these steps are that call's and spell it out."""
    match = LITERAL_NAME.match("".join(f"{step.opname} " for step in steps))
    if not match or steps[match[0].count(" ") - 1].arg != (3 if match["default"] else 2):
        return None
    return str(steps[match["owner"].count(" ")].argval)


@functools.lru_cache(maxsize=4096)
def names_in(code: CodeType) -> Names:
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    attributes, variables, modules = set(), set(), set()
    has_any_attribute = False
    for position, step in enumerate(steps):
        if step.opname in GLOBAL_OPERATIONS:
            variables.add(step.argval)
        elif step.opname == "IMPORT_NAME":
            modules.add(step.argval)
        elif step.opcode in dis.hasname:
            attributes.add(step.argval)
        else:
            has_any_attribute |= step.opname == "MATCH_CLASS"
            continue
        if step.argval in BY_NAME:
            name = literal_name(steps[position + 1 : position + 12])
            attributes.add(name or step.argval)
            has_any_attribute |= name is None
    spelled = attributes | variables
    return Names(
        frozenset(attributes),
        frozenset(variables),
        frozenset(modules),
        has_any_attribute or bool(spelled & ANY_ATTRIBUTE),
        bool(spelled & ANY_GLOBAL),
    )


def package_of(module: object) -> str:
    return module.partition(".")[0] if isinstance(module, str) else ""


def is_library(module: object) -> bool:
    """Whether the module with this name is one whose own globals are only caches and settings."""
    package = package_of(module)
    if package not in sys.stdlib_module_names:
        return package in ("numpy", "treadle")
    # A user's file may have the name of one of Python's.
    path = getattr(sys.modules.get(package), "__file__", None)
    return path is None or path.startswith(os.path.dirname(os.__file__))


def is_library_type(kind: type) -> bool:
    if kind.__flags__ & IMMUTABLE_TYPE_FLAG:
        return True
    # A class that a library makes for the user may bear the library's name.
    module = sys.modules.get(kind.__module__) if is_library(kind.__module__) else None
    return module is not None and vars(module).get(kind.__name__) is kind
