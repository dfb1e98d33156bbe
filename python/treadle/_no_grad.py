import functools
import inspect
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from typing import Any, TypeVar, cast

from treadle._core import _enter_no_grad, _leave_no_grad  # type: ignore[import-not-found]
from treadle._errors import DTypeError

_Function = TypeVar("_Function", bound=Callable[..., Any])


class no_grad:
    """Within it, this thread's calls record nothing for backward(), and may write leaves.

    As a decorator of a generator or a coroutine, it holds while that runs, and not while it waits.
    """

    __module__ = "treadle"

    def __enter__(self) -> None:
        _enter_no_grad()

    def __exit__(self, *exception: object) -> None:
        _leave_no_grad()

    def __call__(self, function: _Function) -> _Function:
        if inspect.isclass(function):
            raise DTypeError(f"no_grad: decorate the methods, not the class {function.__name__}")
        # The wrapper is of the function's own kind, which frameworks look at.
        wrap = next((wrap for is_kind, _, wrap in _KINDS if is_kind(function)), _wrap_plain)
        return cast(_Function, functools.wraps(function)(wrap(function)))


def _resume_unrecorded(generator: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
    """As `yield from generator`, with each of its steps under no_grad."""
    resume: Callable[[Any], Any] = generator.send
    value = None
    while True:
        try:
            with no_grad():
                item = resume(value)
        except StopIteration as stop:
            return stop.value
        try:
            resume, value = generator.send, (yield item)
        except BaseException as error:
            resume, value = generator.throw, error


class _Unrecorded:
    def __init__(self, awaitable: Awaitable[Any]) -> None:
        self._awaitable = awaitable

    def __await__(self) -> Generator[Any, Any, Any]:
        return _resume_unrecorded(self._awaitable.__await__())


def _wrap_generator(function: Callable[..., Any]) -> Callable[..., Any]:
    def wrapper(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        return (yield from _resume_unrecorded(function(*args, **kwargs)))

    return wrapper


def _wrap_coroutine(function: Callable[..., Any]) -> Callable[..., Any]:
    async def wrapper(*args: Any, **kwargs: Any) -> Any:
        return await _Unrecorded(function(*args, **kwargs))

    return wrapper


def _wrap_async_generator(function: Callable[..., Any]) -> Callable[..., Any]:
    async def wrapper(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        generator = function(*args, **kwargs)
        step = generator.asend(None)
        while True:
            try:
                item = await _Unrecorded(step)
            except StopAsyncIteration:
                return
            try:
                step = generator.asend((yield item))
            except GeneratorExit:
                await _Unrecorded(generator.aclose())
                raise
            except BaseException as error:
                step = generator.athrow(error)

    return wrapper


def _wrap_plain(function: Callable[..., Any]) -> Callable[..., Any]:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        with no_grad():
            result = function(*args, **kwargs)
        # Another decorator or a callable object may hide a body that has yet to run.
        for _, is_kind, wrap in _KINDS:
            if is_kind(result):
                return wrap(lambda: result)()
        return result

    return wrapper


# How to tell such a function, how to tell what it returns, and how to wrap it.
_KINDS: tuple[tuple[Callable[..., Any], ...], ...] = (
    (inspect.isgeneratorfunction, inspect.isgenerator, _wrap_generator),
    (inspect.iscoroutinefunction, inspect.iscoroutine, _wrap_coroutine),
    (inspect.isasyncgenfunction, inspect.isasyncgen, _wrap_async_generator),
)
