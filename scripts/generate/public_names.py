"""The public names of C and Python, as the lines of tests/python/released/."""

import ast
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from generate import ROOT

RELEASED = ROOT / "tests/python/released"

Reader = Callable[[Path], str]


def released(language: str) -> set[str]:
    return set((RELEASED / f"{language}.txt").read_text().splitlines())


def c_declarations(read: Reader = Path.read_text) -> set[str]:
    """Each function with the types of its parameters, and each constant with its value."""
    text = "".join(read(path) for path in (ROOT / "include").rglob("*.h"))
    text = " ".join(re.sub(r"//.*", "", text).split())
    functions = re.findall(r"TREADLE_API ([^;]*?) ?(treadle_\w+)\( ?([^;]*)\);", text)
    parameter_name = re.compile(r"(?: |(?<=\*))\w+(?=,|\)|$)")
    return {
        *re.findall(r"TREADLE_\w+ = -?\d+", text),
        *(f"{name}({parameter_name.sub('', rest)}) {kind}" for kind, name, rest in functions),
    }


def functions_in(body: list[ast.stmt]) -> dict[str, ast.FunctionDef]:
    """By name, with each alias, as in `swish = silu`. A property counts as its getter."""
    functions: dict[str, ast.FunctionDef] = {}
    for node in body:
        match node:
            case ast.FunctionDef(name=name):
                functions.setdefault(name, node)
            case ast.Assign(targets=[ast.Name(id=alias)], value=ast.Name(id=name)):
                functions[alias] = functions[name]
    return functions


def python_names(body: list[ast.stmt], prefix: str) -> Iterator[str]:
    """Each name, and each parameter with its position if it has one."""
    functions = functions_in(body)
    for name, function in functions.items():
        named = [each.arg for each in function.args.args if each.arg != "self"]
        keywords = [f"{each.arg}=" for each in function.args.kwonlyargs]
        yield " ".join([prefix + name, *named, *keywords])
    for node in body:
        match node:
            case ast.ClassDef(name=name, body=members):
                yield prefix + name
                yield from python_names(members, f"{prefix}{name}.")
            case ast.ImportFrom(module=str(module)) if module.startswith("treadle._"):
                yield from (prefix + alias.name for alias in node.names)
            case ast.AnnAssign(target=ast.Name(id=name)) | ast.Assign(targets=[ast.Name(id=name)]):
                if name not in functions and not re.match("_[A-Z]", name):
                    yield prefix + name


def python_declarations(read: Reader = Path.read_text) -> set[str]:
    stubs = {"__init__.pyi": "", "distributed.pyi": "distributed."}
    return {
        name
        for file, prefix in stubs.items()
        for name in python_names(ast.parse(read(ROOT / "python/treadle" / file)).body, prefix)
    }
