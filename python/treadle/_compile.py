"""`compile`: lays nested arguments and results flat for the library's tracer."""

import functools
import itertools
import os
import weakref
from collections import OrderedDict
from collections.abc import Callable, Iterator
from numbers import Number
from types import MethodType
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar, overload

from treadle._core import Tensor, _are_tensors, _Traces  # type: ignore[import-not-found]
from treadle._errors import DTypeError

P = ParamSpec("P")
Rest = ParamSpec("Rest")
R = TypeVar("R")

# Stands where a tensor was.
HOLE = object()
MAPPINGS = (dict, OrderedDict)
# Equal values of one of these types behave alike.
PLAIN = frozenset({type(None), bool, int, str})


def is_sequence(value: object) -> bool:
    return type(value) in (tuple, list) or (isinstance(value, tuple) and hasattr(value, "_make"))


def outline(value: Any, tensors: list[Any]) -> object:
    """A key for all of `value` but its tensors, which go on the list."""
    kind = type(value)
    if kind is Tensor:
        tensors.append(value)
        return HOLE
    if kind in PLAIN:
        return kind, value
    if is_sequence(value):
        return kind, *[outline(item, tensors) for item in value]
    if kind in MAPPINGS:
        return kind, *[(outline(key, []), outline(item, tensors)) for key, item in value.items()]
    if isinstance(value, Number):
        # Unlike ==, this tells -0.0 from 0.0 and finds NaN again.
        return kind, repr(value)
    try:
        hash(value)
    except TypeError as error:
        raise DTypeError(
            "compile: arguments and results must be tensors, hashable values, or lists, tuples"
            f" and dicts of them, got {kind.__qualname__}"
        ) from error
    return kind, value


def refilled(value: Any, fillings: Iterator[Any]) -> Any:
    """A copy of the nesting, with each tensor or hole replaced in turn."""
    kind = type(value)
    if value is HOLE or kind is Tensor:
        return next(fillings)
    if is_sequence(value):
        return getattr(kind, "_make", kind)([refilled(item, fillings) for item in value])
    if kind in MAPPINGS:
        return kind([(key, refilled(item, fillings)) for key, item in value.items()])
    return value


class Setting:
    """Numbers an outline of the arguments. It lives as long as a trace that was made for it."""

    numbers = itertools.count(1)

    def __init__(self) -> None:
        self.number = next(self.numbers)


def flat_result(result: object, setting: Setting | None) -> tuple[tuple[Any, ...], object]:
    tensors: list[Any] = []
    outline(result, tensors)
    return tuple(tensors), (refilled(result, itertools.repeat(HOLE)), setting)


class Cache:
    def __init__(self) -> None:
        self.traces = _Traces()
        self.settings: weakref.WeakValueDictionary[object, Setting]
        self.settings = weakref.WeakValueDictionary()
        # For a method: each instance's own cache, by its id, since it need not be hashable.
        self.instances: dict[int, tuple[weakref.ref[object], Cache]] = {}

    def of_instance(self, instance: object) -> "Cache":
        key, instances = id(instance), self.instances
        if key not in instances:
            instances[key] = weakref.ref(instance, lambda _: instances.pop(key, None)), Cache()
        return instances[key][1]


class Compiled(Generic[P, R]):
    """What `compile` gives."""

    __module__ = "treadle"

    def __init__(self, function: Callable[P, R], cache: Cache) -> None:
        self._function: Callable[..., R] = function
        self._cache = cache

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        tensors, (nesting, _) = self._cache.traces.call(*self._invocation(args, kwargs))
        result: R = tensors[0] if nesting is HOLE else refilled(nesting, iter(tensors))
        return result

    def plan(self, /, *args: P.args, **kwargs: P.kwargs) -> str:
        """What a call with such arguments runs, as text. It runs none of it."""
        text: str = self._cache.traces.plan(*self._invocation(args, kwargs))
        return text

    def profile(self, path: str | os.PathLike[str], /, *args: P.args, **kwargs: P.kwargs) -> None:
        """Makes one call, and saves the time of each kernel as a Chrome trace."""
        self._cache.traces.profile(os.fspath(path), *self._invocation(args, kwargs))

    @overload
    def __get__(self, instance: None, owner: type | None = None) -> Self: ...
    @overload
    def __get__(
        self: "Compiled[Concatenate[Any, Rest], R]", instance: object, owner: type | None = None
    ) -> "Compiled[Rest, R]": ...
    def __get__(self, instance: object, owner: type | None = None) -> Any:
        if instance is None or not hasattr(self._function, "__get__"):
            return self
        try:
            cache = self._cache.of_instance(instance)
        except TypeError as error:
            raise DTypeError(
                "compile: a method's instance must allow weak references, got"
                f" {type(instance).__qualname__}; add '__weakref__' to its __slots__"
            ) from error
        return Compiled(MethodType(self._function, instance), cache)

    def _invocation(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[Callable[[list[Any]], object], tuple[Any, ...], int]:
        if not kwargs and _are_tensors(args):
            return self._run_on_tensors, args, 0
        tensors: list[Any] = []
        key = outline((args, kwargs), tensors)
        settings = self._cache.settings
        setting = settings.get(key) or settings.setdefault(key, Setting())
        run = functools.partial(self._run_nested, (args, kwargs), setting)
        return run, tuple(tensors), setting.number

    def _run_on_tensors(self, traced: list[Any]) -> object:
        return flat_result(self._function(*traced), None)

    def _run_nested(self, nesting: object, setting: Setting, traced: list[Any]) -> object:
        args, kwargs = refilled(nesting, iter(traced))
        return flat_result(self._function(*args, **kwargs), setting)


def compile(function: Callable[P, R]) -> Compiled[P, R]:
    """Runs `function` once for each new layout of its arguments, then replays its fused work."""
    if not callable(function):
        raise DTypeError(f"compile: expected a function, got {type(function).__qualname__}")
    compiled = Compiled(function, Cache())
    functools.update_wrapper(compiled, function, updated=())
    return compiled
