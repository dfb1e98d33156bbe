"""The names through which a piece of Python code can reach state."""

import dataclasses
import dis
import functools
import os
import re
import sys
from types import CodeType
from typing import Any

GLOBAL_OPERATIONS = frozenset({"LOAD_GLOBAL", "STORE_GLOBAL", "DELETE_GLOBAL", "LOAD_NAME"})
# These reach attributes, or globals, whose names the code does not spell out.
BY_NAME = frozenset({"getattr", "hasattr", "setattr", "delattr"})
TAKES_ALL = frozenset({"vars", "dir", "__getattribute__", "__setattr__"})
ANY_ATTRIBUTE = BY_NAME | TAKES_ALL | {"attrgetter", "methodcaller", "__dict__"}
ANY_GLOBAL = frozenset({"globals", "eval", "exec", "__globals__"})
# The instructions after `getattr` in `getattr(self.layer, "bias", None)`.
LITERAL_NAME = re.compile(
    r"(?P<owner>LOAD_(?:FAST|FAST_BORROW|DEREF|GLOBAL) (?:LOAD_ATTR )*)LOAD_CONST "
    r"(?P<default>LOAD_\w+ )?(?:PRE)?CALL "
)
# How many values these take from the stack. Each leaves one.
STACK_INPUTS = {
    **dict.fromkeys(["LOAD_FAST", "LOAD_CONST", "LOAD_DEREF"], 0),
    **dict.fromkeys(["FORMAT_VALUE", "FORMAT_SIMPLE"], 1),
    "BINARY_OP": 2,
}
IMMUTABLE_TYPE_FLAG = 1 << 8


@dataclasses.dataclass
class Names:
    attributes: set[str] = dataclasses.field(default_factory=set)
    # Attributes that it only calls, and which therefore cannot mean a number or a tensor.
    methods: set[str] = dataclasses.field(default_factory=set)
    variables: set[str] = dataclasses.field(default_factory=set)
    modules: set[str] = dataclasses.field(default_factory=set)
    # The parameters of which it may use any attribute. None stands for any object at all.
    opened: set[str | None] = dataclasses.field(default_factory=set)

    @property
    def has_any_variable(self) -> bool:
        return not ANY_GLOBAL.isdisjoint(self.attributes | self.variables)


def literal_name(steps: list[dis.Instruction]) -> str | None:
    """The name in a call such as `getattr`, if these steps are that call's and spell it out."""
    match = LITERAL_NAME.match("".join(f"{step.opname} " for step in steps))
    if not match or steps[match[0].count(" ") - 1].arg != (3 if match["default"] else 2):
        return None
    return str(steps[match["owner"].count(" ")].argval)


def first_argument(steps: list[dis.Instruction]) -> dis.Instruction | None:
    """The step that gives all of a call's first argument, if these steps are that call's."""
    depth = 0
    for step in steps[1:]:
        if step.opname in ("PRECALL", "CALL") and step.arg == depth + 1:
            return steps[0]
        # What comes next must only add to the stack, and leave that argument alone.
        takes = STACK_INPUTS.get(step.opname, step.arg if step.opname == "BUILD_STRING" else None)
        if takes is None or takes > depth:
            break
        depth += 1 - takes
    return None


def is_method_call(step: dis.Instruction) -> bool:
    is_flagged = sys.version_info >= (3, 12) and bool((step.arg or 0) & 1)
    return step.opname == "LOAD_METHOD" or (step.opname == "LOAD_ATTR" and is_flagged)


@functools.lru_cache(maxsize=4096)
def names_in(code: CodeType) -> Names:
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    fixed = set(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])
    for step in steps:
        if step.opname.startswith("STORE_FAST"):
            fixed -= set(step.argval) if isinstance(step.argval, tuple) else {step.argval}
    names = Names()
    for position, step in enumerate(steps):
        if step.opname == "MATCH_CLASS":
            names.opened.add(None)
        if step.opcode not in dis.hasname:
            continue
        if step.opname in GLOBAL_OPERATIONS:
            names.variables.add(step.argval)
        elif step.opname == "IMPORT_NAME":
            names.modules.add(step.argval)
        else:
            (names.methods if is_method_call(step) else names.attributes).add(step.argval)

        following = steps[position + 1 : position + 12]
        if step.argval in BY_NAME and (name := literal_name(following)):
            names.attributes.add(name)
        elif step.argval in ANY_ATTRIBUTE:
            is_call = step.opname == "LOAD_GLOBAL" and step.argval in BY_NAME | TAKES_ALL
            owner = steps[position - 1] if step.argval == "__dict__" else None
            owner = first_argument(following) if is_call else owner
            is_known = owner and owner.opname == "LOAD_FAST" and not step.is_jump_target
            names.opened.add(owner.argval if owner and is_known and owner.argval in fixed else None)
    return names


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


def is_installed(module: Any) -> bool:
    """Whether it is a library's or a package's, and not a file of the program itself."""
    path = vars(module).get("__file__") or ""
    return is_library(vars(module).get("__name__")) or "-packages" + os.sep in path


def is_library_type(kind: type) -> bool:
    if kind.__flags__ & IMMUTABLE_TYPE_FLAG:
        return True
    # A class that a library makes for the user may bear the library's name.
    module = sys.modules.get(kind.__module__) if is_library(kind.__module__) else None
    return module is not None and vars(module).get(kind.__name__) is kind
