"""`compile`: gives the library's tracer a function's tensors, and a key for its other arguments."""

import functools
import itertools
import os
import sys
import weakref
from collections.abc import Callable
from types import MethodType
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar, overload

from treadle._core import _are_tensors, _Traces  # type: ignore[import-not-found]
from treadle._errors import DTypeError
from treadle._nesting import HOLE, outline, refilled
from treadle._tracing import Tracing, argument_names

P = ParamSpec("P")
Rest = ParamSpec("Rest")
R = TypeVar("R")

# As many as the traces that a function keeps.
SETTINGS_BEFORE_WARNING = 16


class Setting:
    """Numbers an outline of the arguments. It lives as long as a trace that was made for it."""

    numbers = itertools.count(1)

    def __init__(self) -> None:
        self.number = next(self.numbers)
        # Whether a trace has shown that the function reaches its containers only as arguments.
        self.is_apart = False


class Cache:
    def __init__(self, name: str) -> None:
        self.name = name
        self.traces = _Traces(name)
        self.settings: weakref.WeakValueDictionary[tuple[Any, ...], Setting]
        self.settings = weakref.WeakValueDictionary()
        self.settings_made = 0
        # For a method: each instance's own cache, by its id, since it need not be hashable.
        self.instances: dict[int, tuple[weakref.ref[object], Cache]] = {}

    def of_instance(self, instance: object) -> "Cache":
        key, instances = id(instance), self.instances
        if key not in instances:
            forget = weakref.ref(instance, lambda _: instances.pop(key, None))
            instances[key] = forget, Cache(self.name)
        return instances[key][1]

    def add_setting(self, key: tuple[Any, ...], names: Callable[[], list[str]]) -> Setting:
        """`key` has the keywords, then an outline of each argument, which `names` can name."""
        self.settings_made += 1
        if self.settings_made == SETTINGS_BEFORE_WARNING + 1:
            last = [(), *self.settings.copy()][-1]
            pairs = zip(names(), key[1:], last[1:], strict=False)
            name = next((name for name, new, old in pairs if new != old), "its arguments")
            advice = "pass a number as a tensor, and capture anything else"
            self.traces.warn(f"gets ever new values of {name} ({advice})", 4)
        return self.settings.setdefault(key, Setting())


def trace(
    roots: tuple[Any, ...],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    setting: Setting | None,
    may_run: bool,
    traced: list[Any],
) -> tuple[Any, ...]:
    """What `Tracing.run` gives, then what must live as long as the trace."""
    tracing = Tracing(roots, args, kwargs)
    # A container that the function also reaches another way cannot be swapped for a copy.
    kept = tracing.shared_containers() if setting and not setting.is_apart else set()
    outcome = tracing.run(traced, kept, may_run)
    if setting and kept:
        setting.is_apart = not kept & tracing.watch.met_again
    return *outcome, setting


def is_own(name: str) -> bool:
    return name == "_treadle_cache" or (name.startswith("__") and name.endswith("__"))


class Compiled(Generic[P, R]):
    """What `compile` gives."""

    __module__ = "treadle"
    __wrapped__: Callable[..., R]
    _treadle_cache: Cache

    def __init__(self, function: Callable[P, R], cache: Cache) -> None:
        vars(self).update(__wrapped__=function, _treadle_cache=cache)

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        invocation = self._invocation(args, kwargs, True)
        returned = self._treadle_cache.traces.call(*invocation)
        if returned is None:
            return self.__wrapped__(*args, **kwargs)
        tensors, nesting = returned
        if tensors is not None:
            nesting = (
                tensors[0] if nesting is HOLE else refilled(nesting, iter(tensors), invocation[3])
            )
        result: R = nesting
        return result

    def plan(self, /, *args: P.args, **kwargs: P.kwargs) -> str:
        """What a call with such arguments runs, as text. It runs none of it."""
        text: str = self._treadle_cache.traces.plan(*self._invocation(args, kwargs, False))
        return text

    def profile(self, path: str | os.PathLike[str], /, *args: P.args, **kwargs: P.kwargs) -> None:
        """Makes one call, and saves the time of each kernel as a Chrome trace."""
        self._treadle_cache.traces.profile(os.fspath(path), *self._invocation(args, kwargs, False))

    # It stands for the function or model, so their attributes are its own.
    def __getattr__(self, name: str) -> Any:
        if is_own(name):
            raise AttributeError(name)
        return getattr(self.__wrapped__, name)

    def __setattr__(self, name: str, value: object) -> None:
        if is_own(name):
            object.__setattr__(self, name, value)
        else:
            setattr(self.__wrapped__, name, value)

    def __reduce__(self) -> str | tuple[Any, ...]:
        """A copy starts with no traces. A decorated function goes by its name, as any does."""
        name = vars(self).get("__qualname__", "")
        is_global = getattr(sys.modules.get(self.__module__), name, None) is self
        return str(name) if is_global else (compile, (self.__wrapped__,))

    @overload
    def __get__(self, instance: None, owner: type | None = None) -> Self: ...
    @overload
    def __get__(
        self: "Compiled[Concatenate[Any, Rest], R]", instance: object, owner: type | None = None
    ) -> "Compiled[Rest, R]": ...
    def __get__(self, instance: object, owner: type | None = None) -> Any:
        if instance is None or not hasattr(self.__wrapped__, "__get__"):
            return self
        try:
            cache = self._treadle_cache.of_instance(instance)
        except TypeError as error:
            raise DTypeError(
                "compile: a method's instance must allow weak references, got"
                f" {type(instance).__qualname__}; add '__weakref__' to its __slots__"
            ) from error
        return Compiled(MethodType(self.__wrapped__, instance), cache)

    def _invocation(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], may_run: bool
    ) -> tuple[Callable[[list[Any]], object], tuple[Any, ...], int, tuple[Any, ...]]:
        function = self.__wrapped__
        if not kwargs and _are_tensors(args):
            roots: tuple[Any, ...] = (function,)
            return functools.partial(trace, roots, args, kwargs, None, may_run), args, 0, roots
        tensors: list[Any] = []
        objects: dict[int, tuple[int, Any]] = {}
        key = (
            tuple(kwargs),
            *[outline(each, tensors, objects) for each in (*args, *kwargs.values())],
        )
        roots = function, *[value for _, value in objects.values()]
        setting = self._treadle_cache.settings.get(key) or self._treadle_cache.add_setting(
            key, functools.partial(argument_names, function, len(args), kwargs)
        )
        run = functools.partial(trace, roots, args, kwargs, setting, may_run)
        return run, tuple(tensors), setting.number, roots


def compile(function: Callable[P, R]) -> Compiled[P, R]:
    """Traces `function` for each new layout of its arguments, then replays its fused work.

    It gives what the function would. Where a replay could not, it traces again or runs eagerly.
    """
    if not callable(function):
        raise DTypeError(f"compile: expected a function, got {type(function).__qualname__}")
    compiled = Compiled(function, Cache(getattr(function, "__qualname__", "the function")))
    functools.update_wrapper(compiled, function, updated=())
    return compiled
