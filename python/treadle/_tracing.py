"""One run of a compiled function's body under the tracer."""

import contextlib
import dataclasses
import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any

from treadle._core import (  # type: ignore[import-not-found]
    Tensor,
    _call_watched,
    _is_tracing,
    _turn_eager,
)
from treadle._nesting import (
    HOLE,
    MUTABLE,
    Given,
    Record,
    StandIns,
    is_tuple,
    outline,
    parts_of,
    rebuilt,
)
from treadle._watch import Survey, Watch, is_constant, is_python


def argument_names(
    function: Callable[..., object], count: int, keywords: dict[str, Any]
) -> list[str]:
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        parameters = []
    named = [each.name for each in parameters if each.kind < each.VAR_POSITIONAL]
    return [named[i] if i < len(named) else f"args[{i}]" for i in range(count)] + list(keywords)


def has_only_a_dict(kind: Any) -> bool:
    return (
        kind.__new__ is object.__new__
        and not any(vars(base).get("__slots__") for base in kind.__mro__)
        and kind.__dictoffset__ != 0
    )


class Tracing:
    def __init__(
        self, roots: tuple[Any, ...], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> None:
        """`roots` has the function, then the objects that `outline` finds in the arguments."""
        self.roots, self.args, self.kwargs = roots, args, kwargs
        self.positions = {id(root): position for position, root in enumerate(roots)}
        self.labels = {0: "self" if not hasattr(roots[0], "__name__") else "the function"}
        if len(roots) > 1:
            objects: dict[int, tuple[int, Any]] = {}
            names = argument_names(roots[0], len(args), kwargs)
            for name, value in zip(names, (*args, *kwargs.values()), strict=True):
                outline(value, [], objects)
                self.labels |= dict.fromkeys(range(len(self.labels), len(objects) + 1), name)

    def shared_containers(self) -> set[int]:
        """The ids of the arguments' containers that the function might also reach another way."""
        containers = {id(root) for root in self.roots if type(root) in MUTABLE}
        if not containers:
            return containers
        others = {
            i: label for i, label in self.labels.items() if id(self.roots[i]) not in containers
        }
        with contextlib.closing(Survey(self.roots, others)) as survey:
            return containers & survey.seen.keys()

    def run(self, traced: list[Any], kept: set[int], may_run: bool) -> tuple[Any, Any, Any]:
        """The result's tensors and its nesting, or None and the result itself. Then the checks."""
        self.stand_ins = stand_ins = StandIns(traced, kept)
        args = [stand_ins.of(value) for value in self.args]
        kwargs = {name: stand_ins.of(value) for name, value in self.kwargs.items()}
        passed = {
            i: label
            for i, label in self.labels.items()
            if id(self.roots[i]) not in stand_ins.copies
        }
        self.watch = watch = Watch(self.roots, passed)
        body = functools.partial(self.roots[0], *args, **kwargs)
        try:
            # A debugger's prompt would otherwise keep the frames from being seen.
            result = sys.call_tracing(_call_watched, (body, watch.enter))
        except BaseException:
            stand_ins.write_back() if may_run else watch.undo()
            raise
        finally:
            watch.close()

        tensors: list[Any] = []
        try:
            if _is_tracing() and (changed := self.change()):
                _turn_eager(f"changes {changed}")
            nesting = self.nesting_of(result, tensors)
        except BaseException:
            # The state would hold tensors that have no values.
            watch.undo()
            raise
        if _is_tracing():
            return tuple(tensors), nesting, watch.finish()
        stand_ins.write_back()
        return None, self.with_originals(result), watch.finish()

    def change(self) -> str | None:
        for copy in self.stand_ins.changed():
            return self.labels[self.positions[id(copy.original)]]
        return self.watch.change()

    def nesting_of(self, value: Any, tensors: list[Any]) -> Any:
        kind = type(value)
        if kind is Tensor:
            tensors.append(value)
            return HOLE
        if not _is_tracing() or is_constant(value):
            return value
        if (position := self.positions.get(id(self.stand_ins.original(value)))) is not None:
            return Given(position)
        is_state = id(value) in self.watch.seen
        if is_tuple(value) or (kind in MUTABLE and not is_state):
            return rebuilt(value, [self.nesting_of(part, tensors) for part in parts_of(value)])
        if dataclasses.is_dataclass(kind) and not is_state and has_only_a_dict(kind):
            return Record(kind, self.nesting_of(vars(value), tensors))
        is_frozen = is_python(kind.__eq__) and kind.__hash__ is not None
        if not (is_frozen or isinstance(value, type) or self.watch.guards_identity_of(value)):
            _turn_eager(
                f"returns an object of type {kind.__qualname__}, which a replay could not make"
            )
        return value

    def with_originals(self, value: Any) -> Any:
        original = self.stand_ins.original(value)
        if original is value and is_tuple(value):
            return rebuilt(value, [self.with_originals(item) for item in value])
        return original
