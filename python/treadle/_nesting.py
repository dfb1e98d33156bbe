"""Lays the nested arguments and results of a compiled function flat, and builds them again."""

from collections import OrderedDict
from collections.abc import Collection, Iterator
from numbers import Number
from typing import Any, NamedTuple

from treadle._core import Tensor  # type: ignore[import-not-found]
from treadle._snapshot import has_items, items_in, set_items

# Stands where a tensor was.
HOLE = object()
MAPPINGS = (dict, OrderedDict)
MUTABLE = (list, *MAPPINGS)
# Equal values of one of these types behave alike.
PLAIN = frozenset({type(None), bool, int, str})


class Given:
    """Stands where one of the call's own objects was."""

    def __init__(self, position: int) -> None:
        self.position = position


class Record:
    """Stands where a new instance of a dataclass was."""

    def __init__(self, kind: type, fields: dict[str, Any]) -> None:
        self.kind, self.fields = kind, fields


def is_tuple(value: object) -> bool:
    return type(value) is tuple or (isinstance(value, tuple) and hasattr(value, "_make"))


def rebuilt(container: Any, items: list[Any]) -> Any:
    """Another of its type, with what `items_in` would give as `items`."""
    kind = type(container)
    if kind in MAPPINGS:
        return kind(zip(items[::2], items[1::2], strict=True))
    return getattr(kind, "_make", kind)(items)


def outline(value: Any, tensors: list[Any], objects: dict[int, tuple[int, Any]]) -> object:
    """A key for `value`. Its tensors go on the list, and what has state or identity in `objects`.

    Those are numbered from 1, and go by their ids.
    """
    kind = type(value)
    if kind is Tensor:
        tensors.append(value)
        return HOLE
    if kind in PLAIN:
        return kind, value
    if is_tuple(value):
        return kind, *[outline(item, tensors, objects) for item in value]
    if kind is float or isinstance(value, Number):
        # Unlike ==, this tells -0.0 from 0.0 and finds NaN again.
        return kind, repr(value)
    if id(value) in objects:
        return objects[id(value)][0]
    objects[id(value)] = len(objects) + 1, value
    if kind is list:
        return kind, *[outline(item, tensors, objects) for item in value]
    if kind in MAPPINGS:
        return kind, *[outline(part, tensors, objects) for pair in value.items() for part in pair]
    try:
        hash(value)
    except TypeError:
        return (kind,)  # only the guards tell these apart
    return kind, value


def refilled(nesting: Any, tensors: Iterator[Any], roots: tuple[Any, ...]) -> Any:
    if nesting is HOLE:
        return next(tensors)
    kind = type(nesting)
    if kind is Given:
        return roots[nesting.position]
    if kind is Record:
        record: object = object.__new__(nesting.kind)
        vars(record).update(refilled(nesting.fields, tensors, roots))
        return record
    if kind in MAPPINGS:
        return kind(
            [
                (refilled(key, tensors, roots), refilled(item, tensors, roots))
                for key, item in nesting.items()
            ]
        )
    if kind is list or is_tuple(nesting):
        return rebuilt(nesting, [refilled(item, tensors, roots) for item in nesting])
    return nesting


def parts_of(container: Any) -> list[Any]:
    if type(container) in MAPPINGS:
        return [part for pair in container.items() for part in pair]
    return items_in(container)


class Copy(NamedTuple):
    original: Any
    container: Any
    items: list[Any]


class StandIns:
    """The arguments as the traced function gets them.

    Their tensors are replaced, and so the containers that hold those are copies.
    """

    def __init__(self, traced: list[Any], kept: Collection[int]) -> None:
        """The containers with ids in `kept` are passed as they are."""
        self.tensors = iter(traced)
        self.kept = kept
        self.copies: dict[int, Copy] = {}
        self.passed: dict[int, Any] = {}
        self.originals: dict[int, tuple[Any, Any]] = {}

    def of(self, value: Any) -> Any:
        if id(value) in self.passed:
            return self.passed[id(value)]
        if type(value) is Tensor:
            stand_in = next(self.tensors)
        elif type(value) in MUTABLE:
            stand_in = self.of_mutable(value)
        elif is_tuple(value):
            items = [self.of(item) for item in value]
            stand_in = value if has_items(value, items) else rebuilt(value, items)
        else:
            return value
        self.originals[id(stand_in)] = stand_in, value
        return stand_in

    def of_mutable(self, value: Any) -> Any:
        container = self.passed[id(value)] = type(value)()
        parts = parts_of(value)
        items = [self.of(part) for part in parts]
        if id(value) in self.kept or has_items(parts, items):
            self.passed[id(value)] = value
            return value
        set_items(container, items)
        self.copies[id(value)] = Copy(value, container, items)
        return container

    def original(self, value: Any) -> Any:
        return self.originals.get(id(value), (None, value))[1]

    def changed(self) -> list[Copy]:
        return [
            copy
            for copy in self.copies.values()
            if not has_items(parts_of(copy.container), copy.items)
        ]

    def write_back(self) -> None:
        for copy in self.changed():
            set_items(copy.original, [self.original(part) for part in parts_of(copy.container)])
