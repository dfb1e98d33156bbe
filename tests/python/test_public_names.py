"""What is public stays: released/ lists it, and a line there may never go or change.

Run this file as a program to add what is new to those lists.
"""

import ast
import ctypes
import re
import subprocess
import sys
from pathlib import Path

import pytest

import treadle as td

ROOT = Path(__file__).parents[2]
RELEASED = Path(__file__).with_name("released")
LIBRARY = ctypes.CDLL(sys.modules["treadle._core"].__file__)


def c_declarations():
    """Each function with the types of its parameters, and each constant with its value."""
    text = "".join(path.read_text() for path in (ROOT / "include").rglob("*.h"))
    text = " ".join(re.sub(r"//.*", "", text).split())
    functions = re.findall(r"TREADLE_API ([^;]*?) ?(treadle_\w+)\( ?([^;]*)\);", text)
    parameter_name = re.compile(r"(?: |(?<=\*))\w+(?=,|\)|$)")
    return {
        *re.findall(r"TREADLE_\w+ = -?\d+", text),
        *(f"{name}({parameter_name.sub('', rest)}) {kind}" for kind, name, rest in functions),
    }


def python_names(body, prefix):
    """Each name, and each parameter with its position if it has one."""
    for node in body:
        if isinstance(node, ast.ClassDef):
            yield prefix + node.name
            yield from python_names(node.body, f"{prefix}{node.name}.")
        elif isinstance(node, ast.FunctionDef):
            named = [each.arg for each in node.args.args if each.arg != "self"]
            keywords = [f"{each.arg}=" for each in node.args.kwonlyargs]
            yield " ".join([prefix + node.name, *named, *keywords])
        elif isinstance(node, ast.ImportFrom) and node.module.startswith("treadle._"):
            yield from (prefix + alias.name for alias in node.names)
        elif isinstance(node, ast.AnnAssign | ast.Assign):
            name = (node.target if isinstance(node, ast.AnnAssign) else node.targets[0]).id
            if not re.match("_[A-Z]", name):
                yield prefix + name


def python_declarations():
    stubs = {"__init__.pyi": "", "distributed.pyi": "distributed."}
    return {
        name
        for file, prefix in stubs.items()
        for name in python_names(
            ast.parse((ROOT / "python/treadle" / file).read_text()).body, prefix
        )
    }


def released(language):
    return set((RELEASED / f"{language}.txt").read_text().splitlines())


def test_c_functions_and_constants_are_unchanged_and_exported():
    assert not released("c") - c_declarations()
    names = [line.partition("(")[0] for line in c_declarations() if "(" in line]
    assert not [name for name in names if not hasattr(LIBRARY, name)]


def test_python_names_and_parameters_stay():
    def parts(line):
        name, *parameters = line.split()
        yield name
        for position, parameter in enumerate(parameters):
            yield name, parameter, None if parameter.endswith("=") else position

    present = {part for line in python_declarations() for part in parts(line)}
    assert not [line for line in released("python") if not present.issuperset(parts(line))]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc and ELF symbols")
def test_the_library_exports_only_its_own_names():
    path = re.search(r"/.*/libtreadle\.so\S*", Path("/proc/self/maps").read_text())[0]
    listing = subprocess.check_output(["nm", "-DC", "--defined-only", path], text=True)
    own = re.compile(
        r"\w+ \w (TREADLE_C|treadle_|((typeinfo|typeinfo name|vtable) for )?treadle::)"
    )
    assert not [line for line in listing.splitlines() if not own.match(line)]


def test_there_is_one_version():
    LIBRARY.treadle_version.restype = ctypes.c_char_p
    assert LIBRARY.treadle_version().decode() == td.__version__
    assert f"project(treadle VERSION {td.__version__} " in (ROOT / "CMakeLists.txt").read_text()


if __name__ == "__main__":
    for language, lines in [("c", c_declarations()), ("python", python_declarations())]:
        merged = sorted(released(language) | lines)
        (RELEASED / f"{language}.txt").write_text("\n".join(merged) + "\n")
