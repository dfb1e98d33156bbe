"""What `make generate` writes is committed, and it has a docstring to write for each name."""

import inspect
from pathlib import Path

from generate.files import generated_files

import treadle as td


def test_generated_files_are_current():
    stale = [str(path) for path, text in generated_files().items() if path.read_text() != text]
    assert not stale, "run `make generate`"


def docstring_of(value):
    """Without the signature, which nanobind puts first."""
    value = value.fget if isinstance(value, property) else value
    if hasattr(value, "__nb_signature__") and not inspect.isclass(value):
        return value.__nb_signature__[0][1]
    return value.__doc__


def public_members(owner, prefix):
    for name, value in vars(owner).items():
        if not name.startswith("_") and (callable(value) or isinstance(value, property)):
            yield prefix + name, value
            if inspect.isclass(value):
                yield from public_members(value, f"{name}.")


def test_every_public_name_has_a_docstring():
    members = dict(public_members(td, ""))
    assert {"add", "Tensor", "Tensor.shape", "Compiled.plan"} <= set(members)
    assert not [name for name, value in members.items() if not docstring_of(value)]


def test_package_is_marked_as_typed():
    assert Path(td.__file__).with_name("py.typed").is_file()
