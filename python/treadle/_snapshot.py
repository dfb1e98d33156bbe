"""Python objects' state from before a trace, for when what the trace did must not count."""

import functools
import operator
from collections.abc import Callable, Collection
from typing import Any

from treadle._contents import Contents

ABSENT: Any = object()


def native_type(container: object) -> Any:
    """Whose methods read the container with none of a subclass's own code."""
    return next(kind for kind in (dict, list, tuple) if issubclass(type(container), kind))


def length_of(container: Any) -> int:
    return int(native_type(container).__len__(container))


def items_in(container: Any) -> list[Any]:
    """For a dict, keys and values in turn."""
    if isinstance(container, dict):
        return [part for entry in list(dict.items(container)) for part in entry]
    return list(native_type(container).__iter__(container))


def has_items(container: Any, items: list[Any]) -> bool:
    now = items_in(container)
    return len(now) == len(items) and all(map(operator.is_, now, items))


def set_items(container: Any, items: list[Any]) -> None:
    if has_items(container, items):
        return
    container.clear()
    if isinstance(container, dict):
        container.update(dict(zip(items[::2], items[1::2], strict=True)))
    else:
        container.extend(items)


def restore_names(
    owner: object, live: dict[str, Any], before: dict[str, Any], names: Collection[str] | None
) -> None:
    """`live` has the attributes of `owner`. None stands for all names."""
    for name in before.keys() | live.keys():
        value = before.get(name, ABSENT)
        if (names is not None and name not in names) or live.get(name, ABSENT) is value:
            continue
        # A class must know when its dict changes.
        if isinstance(owner, type):
            type.__delattr__(owner, name) if value is ABSENT else type.__setattr__(
                owner, name, value
            )
        elif value is ABSENT:
            del live[name]
        else:
            live[name] = value


def or_absent(read: Callable[[Any], object], owner: object) -> Any:
    try:
        return read(owner)
    except (AttributeError, LookupError, ReferenceError, ValueError):
        return ABSENT


def restore_member(owner: object, member: Any, value: object) -> None:
    if or_absent(member.__get__, owner) is not value:
        member.__delete__(owner) if value is ABSENT else member.__set__(owner, value)


def is_equal(a: Any, b: Any) -> bool:
    """For what `Contents.read` gives, where a random generator's state may hold arrays."""
    if a is b:
        return True
    if type(a) is type(b) is dict:
        return len(a) == len(b) and all(key in b and is_equal(a[key], b[key]) for key in a)
    if type(a) is type(b) and type(a) in (list, tuple):
        return len(a) == len(b) and all(map(is_equal, a, b))
    if hasattr(a, "tobytes") and type(a) is type(b):
        return bool(a.tobytes() == b.tobytes())
    return isinstance(a, int | float | str | bytes) and a == b


class Snapshot:
    """Each `of_` method reads something, and remembers how to put it back."""

    def __init__(self) -> None:
        self.undos: list[Callable[[], object]] = []
        self.saved_contents: list[tuple[object, Contents, object]] = []

    def of_container(self, container: Any) -> list[Any]:
        items = items_in(container)
        self.undos.append(functools.partial(set_items, container, items))
        return items

    def of_member(self, owner: object, member: Any) -> Any:
        value = or_absent(member.__get__, owner)
        # Python makes a native number anew each time, and such a member is read-only.
        if value is or_absent(member.__get__, owner):
            self.undos.append(functools.partial(restore_member, owner, member, value))
        return value

    def of_contents(self, owner: object, contents: Contents) -> Any:
        value = or_absent(contents.read, owner)
        self.saved_contents.append((owner, contents, value))
        return value

    def drawn_from(self) -> str | None:
        """A random generator or a cache that has changed."""
        for owner, contents, value in self.saved_contents:
            if contents.drawn_name and not is_equal(contents.read(owner), value):
                return contents.drawn_name
        return None

    def restore(self) -> None:
        for undo in self.undos:
            undo()
        for owner, contents, value in self.saved_contents:
            if contents.restore and not is_equal(contents.read(owner), value):
                contents.restore(owner, value)
