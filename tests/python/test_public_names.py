"""What is public stays: released/ lists it, and a line there may never go or change.

`make generate` adds what is new to those lists.
"""

import ctypes
import re
import subprocess
import sys
from pathlib import Path

import pytest
from generate.public_names import c_declarations, python_declarations, released

import treadle as td

ROOT = Path(__file__).parents[2]
LIBRARY = ctypes.CDLL(sys.modules["treadle._core"].__file__)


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
