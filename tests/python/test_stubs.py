"""The type stubs describe the module: the same names, parameters and defaults."""

import ast
import enum
import re
from pathlib import Path

import pytest

import treadle as td

STUB = ast.parse(Path(td.__file__).with_suffix(".pyi").read_text())
CLASSES = [node for node in STUB.body if isinstance(node, ast.ClassDef)]
# Every class has these in some form, so the stubs need not list them.
IMPLIED = re.compile(r"__(doc|module|new|init|repr|str|eq|hash|reduce|[gs]etstate|nb_\w+)__")


def declared(body):
    names = set()
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            names.add(node.name)
        elif isinstance(node, ast.AnnAssign):
            names.add(node.target.id)
        elif isinstance(node, ast.Assign):
            names.add(node.targets[0].id)
        elif isinstance(node, ast.ImportFrom):
            names.update(alias.asname for alias in node.names if alias.asname)
    return names


def public(names):
    return {name for name in names if not name.startswith("_")}


def parameters(definition, bound_defaults=()):
    """Names by kind, and defaults. nanobind's signatures hold the position of each default."""
    arguments = definition.args
    defaults = [*arguments.defaults, *filter(None, arguments.kw_defaults)]
    values = [ast.literal_eval(default) for default in defaults]
    return (
        len(arguments.posonlyargs),
        [argument.arg for argument in arguments.args],
        arguments.vararg is not None,
        [argument.arg for argument in arguments.kwonlyargs],
        [bound_defaults[position] for position in values] if bound_defaults else values,
    )


def bound_functions():
    for owner, body in [(td, STUB.body), *((getattr(td, c.name), c.body) for c in CLASSES)]:
        for node in body:
            if isinstance(node, ast.FunctionDef):
                function = getattr(owner, node.name, None)
                if hasattr(function, "__nb_signature__"):
                    yield pytest.param(function, node, id=f"{owner.__name__}.{node.name}")


def test_module_has_the_same_names():
    assert public(declared(STUB.body)) == public(dir(td))


@pytest.mark.parametrize("stub", CLASSES, ids=lambda node: node.name)
def test_class_has_the_same_members(stub):
    actual = getattr(td, stub.name)
    if issubclass(actual, enum.Enum):
        assert public(declared(stub.body)) - {"itemsize"} == set(actual.__members__)
    else:
        differences = declared(stub.body) ^ set(vars(actual))
        assert not [name for name in differences if not IMPLIED.fullmatch(name)]


@pytest.mark.parametrize(("function", "stub"), list(bound_functions()))
def test_function_has_the_same_parameters(function, stub):
    [(text, _, defaults)] = function.__nb_signature__
    bound = ast.parse(re.sub(r"\\=?(\d+)", r"\1", text) + ": ...").body[0]
    assert parameters(stub) == parameters(bound, defaults)


def test_package_is_marked_as_typed():
    assert Path(td.__file__).with_name("py.typed").is_file()
