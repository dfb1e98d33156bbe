"""Finds the Python state that a function can reach while it is traced, and lists checks for it.

The walk starts from the function and its arguments. It enters every container, but only those
attributes and globals that are named by code that runs. It learns each piece of code just before
that starts, so all that the function could change is known as it was before.
"""

import enum
import functools
import operator
import os
import sys
import threading
import weakref
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable
from types import (
    BuiltinMethodType,
    CellType,
    CodeType,
    FrameType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any, NamedTuple

from treadle._contents import contents_of, loaded_type, read_memo, why_unwatchable
from treadle._core import (  # type: ignore[import-not-found]
    Tensor,
    _attributes_of,
    _first_change,
    _note_host_memory,
    _turn_eager,
)
from treadle._names import is_installed, is_library, is_library_type, names_in, package_of
from treadle._snapshot import ABSENT, Snapshot, length_of, restore_names

MOST_CHECKS = 100_000
PLAIN = frozenset({type(None), bool, int, float, str, bytes, CodeType})
# These are made afresh or compared by their parts, so their identity does not matter.
STRUCTURAL = (MethodType, functools.partial, SimpleNamespace, slice)


class Path(NamedTuple):
    """How a check gets its object from an earlier one's. `Guards::Access` lists the ways."""

    parent: int
    access: str
    key: object = None
    position: int = 0
    label: str = ""


class Namespace:
    """A dict of attributes or globals, of which only the names in use are watched."""

    def __init__(self, index: int, live: dict[str, Any], names: set[str], prefix: str) -> None:
        self.index, self.live, self.prefix = index, live, prefix
        self.names: set[str] | None = names  # None stands for all
        self.owner: object = None
        self.before = dict.copy(live)
        self.unwatched = {name: position for position, name in enumerate(self.before)}


def is_constant(value: object) -> bool:
    """Whether it never changes, so that any equal one of its type will do."""
    kind = type(value)
    if kind in PLAIN or issubclass(kind, enum.Enum):
        return True
    if kind.__dictoffset__ != 0 or (
        hasattr(kind, "__dlpack__") and not issubclass(kind, loaded_type("numpy", "generic"))
    ):
        return False
    has_native_equality = kind.__eq__ is not object.__eq__ and not is_python(kind.__eq__)
    holds_objects = issubclass(kind, (tuple, *STRUCTURAL)) or contents_of(value) is not None
    return has_native_equality and kind.__hash__ is not None and not holds_objects


def is_python(function: object) -> bool:
    return type(function) is FunctionType


def members_of(kind: type) -> list[MemberDescriptorType]:
    return [
        member
        for base in kind.__mro__
        for member in vars(base).values()
        if type(member) is MemberDescriptorType
        and not member.__name__.endswith(("offset__", "doc__"))
    ]


class Watch:
    def __init__(self, roots: tuple[Any, ...], labels: dict[int, str]) -> None:
        """Watches the roots at those positions that have a label."""
        self.roots = roots
        # By id, and held so that no id is used again.
        self.seen: dict[int, tuple[int, object]] = {}
        self.met_again: set[int] = set()
        self.checks: list[tuple[Any, ...]] = []
        self.queue: deque[tuple[Path, Any]] = deque()
        self.snapshot = Snapshot()

        self.attributes = {"__wrapped__"}
        self.methods: set[str] = set()
        # Both of those, which a namespace must not gain.
        self.names = set(self.attributes)
        # The ids of the objects of which any attribute may be used. None stands for all.
        self.opened: set[int | None] = set()
        self.namespaces: list[Namespace] = []
        self.globals: dict[int, Namespace] = {}
        self.learned: dict[tuple[int, int], CodeType] = {}
        # What waits for a name, or for a function's code, to come into use.
        self.by_name: defaultdict[object, list[Callable[[], None]]] = defaultdict(list)
        self.by_code: defaultdict[int, list[tuple[int, FunctionType]]] = defaultdict(list)
        self.by_method: defaultdict[object, list[Callable[[], None]]] = defaultdict(list)
        self.by_any_name: defaultdict[int, list[Callable[[], None]]] = defaultdict(list)
        self.queue += [(Path(0, "root", None, i, label), roots[i]) for i, label in labels.items()]
        self.explore()

    def enter(self, frame: FrameType) -> None:
        """To be called as each function starts."""
        code, variables = frame.f_code, frame.f_globals
        if (id(code), id(variables)) not in self.learned:
            self.learn(code, variables)
        module = variables.get("__name__")
        opened = names_in(code).opened if package_of(module) != "treadle" else set()
        if code is threading.Thread.start.__code__:
            self.give_up("starts a thread")
        if opened:
            values = frame.f_locals
            # A library's function, such as dataclasses.asdict, counts only for what it is given.
            for name in values if None in opened and is_library(module) else opened - {None}:
                self.use_any_attribute_of(values.get(str(name)))
        self.explore()

    def finish(self) -> list[tuple[Any, ...]]:
        """The checks, which hold for the state as it was before the function ran."""
        for space in self.namespaces:
            used = space.before.keys() if space.names is None else space.before.keys() & space.names
            self.checks[space.index] = (*self.checks[space.index][:6], space.names, len(used))
        return self.checks

    def close(self) -> None:
        """Lets go of the watched objects at once. What waits for a name refers back to this."""
        self.by_name.clear()
        self.by_method.clear()
        self.by_any_name.clear()

    def change(self) -> str | None:
        """Something that the function has changed."""
        if what := self.snapshot.drawn_from():
            return what
        path: str = _first_change(self.finish(), self.roots)
        return path or None

    def undo(self) -> None:
        if self.change():
            self.snapshot.restore()
            for space in self.namespaces:
                restore_names(space.owner, space.live, space.before, space.names)

    def guards_identity_of(self, value: object) -> bool:
        return id(value) in self.seen and self.checks[self.seen[id(value)][0]][5] in (
            "weak",
            "value",
        )

    def give_up(self, reason: str) -> None:
        _turn_eager(reason)

    # Names.

    def learn(self, code: CodeType, variables: dict[str, Any]) -> None:
        self.learned[id(code), id(variables)] = code
        for index, function in self.by_code.pop(id(code), []):
            self.open_function(index, function)
        module = variables.get("__name__")
        if package_of(module) == "treadle":
            return
        names = names_in(code)
        self.use_attributes(names.attributes, names.methods)
        if code is os.getenv.__code__:
            self.add_constant(os.environ, "os.environ")
        if is_library(module):
            return
        if None in names.opened:
            self.use_any_attribute()
        if id(variables) not in self.globals:
            path = Path(0, "constant", variables, label="the set of its globals")
            self.globals[id(variables)] = self.add_namespace(path, variables, set(), "")
        self.use_names(
            self.globals[id(variables)], None if names.has_any_variable else names.variables
        )
        if names.modules:
            self.use_imports(names.modules, variables.get("__package__"))

    def use_attributes(self, names: Iterable[str], methods: Iterable[str] = ()) -> None:
        for used, known, waiting in (
            (names, self.attributes, self.by_name),
            (methods, self.methods, self.by_method),
        ):
            for name in used:
                known.add(name)
                self.names.add(name)
                for watch in waiting.pop(name, []):
                    watch()

    def use_any_attribute(self) -> None:
        self.opened.add(None)
        while self.by_any_name:
            for watch in self.by_any_name.popitem()[1]:
                watch()

    def use_any_attribute_of(self, value: Any) -> None:
        # These two pass attributes on.
        if type(value) in weakref.ProxyTypes:
            self.use_any_attribute()
        elif package_of(type(value).__module__) == "treadle" and hasattr(value, "__wrapped__"):
            self.use_any_attribute_of(value.__wrapped__)
        for each in (value, *(value if isinstance(value, type) else type(value)).__mro__):
            self.opened.add(id(each))
            for watch in self.by_any_name.pop(id(each), []):
                watch()

    def use_names(self, space: Namespace, names: Collection[str] | None) -> None:
        if names is None:
            space.names = None
        elif space.names is not None and space.names is not self.names:
            space.names.update(names)
        for name in list(space.unwatched) if names is None else names:
            position = space.unwatched.pop(name, None)
            # Python's own entries lead to the whole interpreter.
            if position is not None and (names is not None or not str(name).startswith("__")):
                key = sys.intern(name) if type(name) is str else name
                path = Path(space.index, "name", key, position, f"{space.prefix}{name}")
                self.queue.append((path, space.before[name]))

    def use_imports(self, names: set[str], package: object) -> None:
        """An import may be relative, so this takes each module that it could mean."""
        endings = tuple(f".{name}" for name in names)
        tops = {package, *map(package_of, names)}
        self.use_attributes(part for name in names for part in name.split("."))
        for name, module in list(sys.modules.items()):
            if name in names or name in tops or (name.endswith(endings) and not is_library(name)):
                self.add_constant(module, name)

    def on_name(self, name: object, watch: Callable[[], None], is_callable: bool) -> None:
        if name in self.attributes or (is_callable and name in self.methods):
            return watch()
        self.by_name[name].append(watch)
        return self.by_method[name].append(watch) if is_callable else None

    def on_any_name(self, owner: object, watch: Callable[[], None]) -> None:
        if self.opened.isdisjoint({None, id(owner)}):
            self.by_any_name[id(owner)].append(watch)
        else:
            watch()

    # Objects.

    def explore(self) -> None:
        while self.queue and len(self.checks) < MOST_CHECKS:
            self.visit(*self.queue.popleft())
        if self.queue:
            self.queue.clear()
            self.give_up(f"reaches over {MOST_CHECKS:,} Python values")

    def add(self, path: Path, test: str, expected: object = None, number: int = 0) -> int:
        # A label may hold any of the user's text.
        label = path.label if path.label.isascii() else ascii(path.label)[1:-1]
        self.checks.append((*path[:4], label, test, expected, number))
        return len(self.checks) - 1

    def add_constant(self, value: object, label: str) -> None:
        if id(value) not in self.seen:
            self.queue.append((Path(0, "constant", value, label=label), value))

    def add_namespace(
        self, path: Path, live: dict[str, Any], names: set[str], prefix: str
    ) -> Namespace:
        space = Namespace(self.add(path, "names"), live, names, prefix)
        self.namespaces.append(space)
        return space

    def visit(self, path: Path, value: Any) -> None:
        kind = type(value)
        if value is ABSENT:
            self.add(path, "absent")
        elif kind is Tensor:
            self.add(path, "tensor", value)
        elif is_constant(value):
            self.add(path, "value", value)
        elif id(value) in self.seen:
            if path.access != "constant":
                self.met_again.add(id(value))
                self.add(path, "same", number=self.seen[id(value)][0])
        else:
            index = self.add_identity(path, value)
            self.seen[id(value)] = index, value
            self.open(index, value)

    def add_identity(self, path: Path, value: Any) -> int:
        kind = type(value)
        if issubclass(kind, tuple | list | dict):
            return self.add(path, "sized", kind, length_of(value))
        is_copyable = issubclass(
            kind, (*STRUCTURAL, set, frozenset, deque, loaded_type("numpy", "ndarray"))
        )
        if is_copyable or is_python(kind.__eq__):
            return self.add(path, "type", kind)
        is_weak = kind.__weakrefoffset__ != 0 and kind is not BuiltinMethodType
        return self.add(path, "weak" if is_weak else "value", value)

    def open(self, index: int, value: Any) -> None:
        kind = type(value)
        if what := why_unwatchable(value):
            return self.give_up(f"uses {self.name_of(index)}, which is {what}")
        if issubclass(kind, tuple | list | dict):
            self.open_container(index, value)
        if kind is FunctionType:
            self.wait_for_code(index, value)
        elif issubclass(kind, operator.attrgetter | operator.methodcaller):
            self.use_any_attribute()
        elif not issubclass(kind, type | ModuleType):
            self.open_contents(index, value)
            self.open_members(index, value)
        for base in (value if issubclass(kind, type) else kind).__mro__:
            if not is_library_type(base):
                self.add_constant(base, base.__name__)
        if not (issubclass(kind, type) and is_library_type(value)):
            self.open_attributes(index, value)
        return None

    def name_of(self, index: int) -> str:
        parent, label = self.checks[index][0], str(self.checks[index][4])
        return self.name_of(parent) + label if index and label[:1] in ".[(" else label

    def open_container(self, index: int, value: Any) -> None:
        if length_of(value) > MOST_CHECKS:
            return self.give_up(f"uses {self.name_of(index)}, which has over {MOST_CHECKS:,} items")
        items = self.snapshot.of_container(value)
        if not isinstance(value, dict):
            self.queue += [
                (Path(index, "item", None, i, f"[{i}]"), item) for i, item in enumerate(items)
            ]
            return None
        keys = items[::2]
        for key, item in zip(keys, items[1::2], strict=True):
            label = f"[{key!r}]" if type(key) in (str, int) else "[...]"
            self.queue.append((Path(index, "entry", key, label=label), item))
        if not all(map(is_constant, keys)):
            self.queue.append((Path(index, "call", list, label=".keys()"), list(value)))
        return None

    def open_contents(self, index: int, value: Any) -> None:
        contents = contents_of(value)
        if contents is None:
            return
        before = self.snapshot.of_contents(value, contents)
        if contents.read is read_memo:
            # What other calls add does not concern this trace.
            memo = self.add(Path(index, "call", read_memo), "type", dict)
            self.queue += [
                (Path(memo, "name", key, label="(...)"), item) for key, item in before.items()
            ]
        elif not contents.drawn_name:
            self.queue.append((Path(index, "call", contents.read), before))
        if isinstance(value, loaded_type("numpy", "ndarray")):
            self.note_array(value)

    def note_array(self, values: Any) -> None:
        reaches = [
            step * max(size - 1, 0) for size, step in zip(values.shape, values.strides, strict=True)
        ]
        first = values.ctypes.data + sum(min(reach, 0) for reach in reaches)
        _note_host_memory(first, sum(map(abs, reaches)) + values.itemsize)

    def open_members(self, index: int, value: Any) -> None:
        """Slots, and the parts of a method, a partial or a property."""
        for member in members_of(type(value)):
            watch = functools.cache(functools.partial(self.watch_member, index, value, member))
            if is_library_type(member.__objclass__):
                watch()
            else:
                self.on_name(member.__name__, watch, True)
                self.on_any_name(value, watch)

    def watch_member(self, index: int, value: object, member: MemberDescriptorType) -> None:
        before = self.snapshot.of_member(value, member)
        label = "self" if index == 0 and member.__name__ == "__self__" else f".{member.__name__}"
        self.queue.append((Path(index, "member", member, label=label), before))

    def open_attributes(self, index: int, value: Any) -> None:
        live = _attributes_of(value)
        if live is None:
            return
        kind = type(value)
        is_own = package_of(kind.__module__) == "treadle"
        names = {"__wrapped__"} if is_own else self.names
        space = self.add_namespace(Path(index, "attributes"), live, names, ".")
        space.owner = value
        for name, item in space.before.items():
            watch = functools.partial(self.use_names, space, (name,))
            # Python calls special methods by itself.
            if isinstance(value, type) and str(name).startswith("__") and callable(item):
                watch()
            elif not is_own or name in names:
                self.on_name(name, watch, callable(item) or hasattr(type(item), "__get__"))
        # A computed name seldom means a package's own state, which leads on to all of that package.
        if isinstance(value, ModuleType):
            is_users = not is_installed(value)
        else:
            is_users = not is_library_type(kind) or isinstance(
                value, (type, loaded_type("argparse", "Namespace"))
            )
        if is_users or kind is SimpleNamespace:
            self.on_any_name(value, functools.partial(self.use_names, space, None))

    def wait_for_code(self, index: int, function: FunctionType) -> None:
        code = function.__code__
        if (id(code), id(function.__globals__)) in self.learned:
            self.open_function(index, function)
        else:
            self.by_code[id(code)].append((index, function))

    def open_function(self, index: int, function: FunctionType) -> None:
        code = function.__code__
        parts: dict[str, object] = {
            "code": code,
            "defaults": function.__defaults__,
            "keyword_defaults": function.__kwdefaults__,
        }
        for access, part in parts.items():
            label = f"the {access.replace('_', ' ')} of {code.co_name}"
            self.queue.append((Path(index, access, label=label), ABSENT if part is None else part))
        for position, cell in enumerate(function.__closure__ or ()):
            before = self.snapshot.of_member(cell, vars(CellType)["cell_contents"])
            self.queue.append(
                (Path(index, "cell", None, position, code.co_freevars[position]), before)
            )


class Survey(Watch):
    """Walks before a function runs, as if all the code that it can reach did."""

    def give_up(self, reason: str) -> None:
        pass

    def note_array(self, values: Any) -> None:
        pass

    def wait_for_code(self, index: int, function: FunctionType) -> None:
        self.open_function(index, function)
        codes = [function.__code__]
        for code in codes:
            if names_in(code).opened and not is_library(function.__module__):
                self.use_any_attribute()
            codes += [each for each in code.co_consts if type(each) is CodeType]
            if (id(code), id(function.__globals__)) not in self.learned:
                self.learn(code, function.__globals__)
