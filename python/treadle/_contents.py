"""How to read, and put back, what Python's and NumPy's own types hold outside their attributes."""

import array
import collections
import contextvars
import functools
import gc
import operator
import sys
import threading
import weakref
from collections.abc import Callable
from types import BuiltinMethodType, MappingProxyType, ModuleType
from typing import Any, NamedTuple

# A larger array would take longer to compare than most calls take to run.
MOST_ARRAY_BYTES = 1 << 20
MEMOISED = type(functools.cache(int))
RANDOM = "the state of a random generator"


class Contents(NamedTuple):
    """`read` gives a copy, and `restore` takes the object and that copy."""

    read: Callable[[Any], object]
    restore: Callable[[Any, Any], object] | None = None
    # What to call them, if a change matters most when the function itself makes it.
    drawn_name: str = ""


def loaded_type(module: str, name: str) -> Any:
    """For `isinstance`, with no import: nothing is of a type whose module is not loaded."""
    return getattr(sys.modules.get(module), name, ())


def refill_set(target: Any, items: Any) -> None:
    target.clear()
    target.update(items)


def refill_deque(target: Any, items: Any) -> None:
    target.clear()
    target.extend(items)


def refill_buffer(target: Any, data: bytes) -> None:
    target[:] = data if isinstance(target, bytearray) else array.array(target.typecode, data)


def read_array(values: Any) -> tuple[object, ...]:
    data = list(values.flat) if values.dtype.hasobject else values.tobytes()
    return values.shape, values.dtype, data


def refill_array(target: Any, saved: Any) -> None:
    shape, dtype, data = saved
    target.flat = data if dtype.hasobject else type(target)(shape, dtype, data)


def read_memo(function: Any) -> dict[object, object]:
    """What a function with `functools.lru_cache` has stored. Only the garbage collector is told."""
    parts = gc.get_referents(function)
    table = next(
        part for part in reversed(parts) if type(part) is dict and part is not vars(function)
    )
    if function.cache_info().maxsize is None:
        return dict(table)
    # Each entry's key is followed by its result.
    keys = set(map(id, table))
    pairs = iter(parts)
    return {part: next(pairs) for part in pairs if id(part) in keys}


def contents_of(value: Any) -> Contents | None:
    if type(value) in weakref.ProxyTypes:
        return Contents(operator.attrgetter("__init__.__self__"))
    if type(value) is MEMOISED:
        return Contents(read_memo, None, f"the cache of {getattr(value, '__name__', 'a function')}")
    if isinstance(value, set):
        return Contents(tuple, refill_set)
    if isinstance(value, collections.deque):
        return Contents(tuple, refill_deque)
    if isinstance(value, frozenset | collections.abc.MappingView):
        return Contents(tuple)
    if isinstance(value, collections.OrderedDict):
        return Contents(tuple)  # its own order, which `move_to_end` changes
    if isinstance(value, bytearray | array.array):
        return Contents(bytes, refill_buffer)
    if isinstance(value, memoryview):
        return Contents(bytes)
    if isinstance(value, MappingProxyType):
        return Contents(dict)
    if isinstance(value, weakref.ref):
        return Contents(weakref.ref.__call__)
    if isinstance(value, contextvars.ContextVar):
        return Contents(contextvars.ContextVar.get)
    if isinstance(value, threading.local):
        return Contents(vars)
    if isinstance(value, BuiltinMethodType) and not isinstance(value.__self__, ModuleType):
        return Contents(operator.attrgetter("__self__"))
    if isinstance(value, loaded_type("numpy", "ndarray")):
        return Contents(read_array, refill_array)
    return generator_state_of(value)


def generator_state_of(value: Any) -> Contents | None:
    if isinstance(value, loaded_type("random", "Random")):
        return Contents(type(value).getstate, type(value).setstate, RANDOM)
    if isinstance(value, loaded_type("numpy.random", "RandomState")):
        return Contents(lambda it: it.get_state(False), type(value).set_state, RANDOM)
    if isinstance(value, loaded_type("numpy.random", "Generator")):
        return Contents(
            operator.attrgetter("bit_generator.state"),
            lambda it, state: setattr(it.bit_generator, "state", state),
            RANDOM,
        )
    return None


def why_unwatchable(value: Any) -> str | None:
    """What it is, if no cheap check could tell whether it has changed."""
    kind = type(value)
    if kind in weakref.ProxyTypes:
        return None
    if isinstance(value, loaded_type("numpy", "ndarray")):
        is_large = value.nbytes > MOST_ARRAY_BYTES
        return "an array of over 1 MiB (make it a tensor outside)" if is_large else None
    if hasattr(kind, "__dlpack__"):
        return "another library's array (make it a tensor outside)"
    if isinstance(value, loaded_type("random", "SystemRandom")):
        return "the system's random generator"
    if isinstance(value, loaded_type("_queue", "SimpleQueue")):
        return "a queue"
    # An iterator written in Python keeps its place in attributes, which can be watched.
    if hasattr(kind, "__next__") and not hasattr(kind.__next__, "__code__"):
        return "an iterator or a file"
    return None
