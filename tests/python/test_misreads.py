"""Python that looks right means what it seems to."""

import asyncio
import inspect

import numpy as np
import pytest

import treadle as td

NAMES = ["float32", "float64", "float16", "bfloat16", "int32", "int64", "uint8", "bool"]


@pytest.mark.parametrize("name", NAMES)
def test_a_type_equals_its_name(name):
    dtype = td.empty(1, name).dtype
    assert [dtype == other for other in NAMES] == [name == other for other in NAMES]
    assert [other != dtype for other in NAMES] == [name != other for other in NAMES]
    assert ({name: 1}[dtype], {dtype: 1}[name]) == (1, 1)
    assert [other for other in td.DType if other == dtype] == [dtype]


@pytest.mark.parametrize("kind", [np.float32, np.float16, np.int64, np.uint8, np.bool_])
def test_a_type_equals_numpys(kind):
    array = np.zeros(1, kind)
    dtype = td.tensor(array).dtype
    assert (dtype == kind, dtype == array.dtype, array.dtype == dtype) == (True, True, True)
    for other in [np.float64, np.int8, np.dtype("U3"), np.floating, np.ndarray, None, 0, "", str]:
        assert dtype != other


def test_a_device_equals_its_names():
    for device in td.devices():
        name = f"{device.kind}:{device.index}"
        assert (device == name, name == device, device != name) == (True, True, False)
        assert (device == device.kind) == (device.index == 0)
        assert (device == "auto") == (device == td.device("auto"))
        assert {str(device): 1}[device] == 1
        for other in [f"{device.kind}:{device.index + 1}", "coreml", "", None, 0]:
            assert device != other
    assert td.ones(1, device="cpu").device not in ("cuda", "metal")


def records():
    return (td.ones(1, requires_grad=True) * 2).requires_grad


def hidden(function):
    """A decorator that does not show what kind of function it holds."""
    return lambda *arguments: function(*arguments)


@pytest.mark.parametrize("inner", [lambda function: function, hidden])
def test_no_grad_holds_while_a_generator_runs(inner):
    seen = []

    @td.no_grad()
    @inner
    def steps(first):
        try:
            sent = yield first, records()
            yield sent, records()
        except KeyError:
            return records()
        finally:
            seen.append(records())

    running = steps(1)
    assert (next(running), records(), running.send(2)) == ((1, False), True, (2, False))
    with pytest.raises(StopIteration) as stop:
        running.throw(KeyError())
    closed = steps(1)
    next(closed)
    closed.close()
    assert (stop.value.value, seen, records()) == (False, [False, False], True)
    assert inspect.isgeneratorfunction(steps) == (inner is not hidden)


@pytest.mark.parametrize("inner", [lambda function: function, hidden])
def test_no_grad_holds_for_a_coroutine_and_not_for_other_tasks(inner):
    @td.no_grad()
    @inner
    async def evaluate():
        before = records()
        try:
            await asyncio.Event().wait()
        except asyncio.CancelledError:
            return before, records()

    async def main():
        task = asyncio.create_task(evaluate())
        await asyncio.sleep(0)
        meanwhile = records()
        task.cancel()
        return meanwhile, await task

    assert asyncio.run(main()) == (True, (False, False))
    assert inspect.iscoroutinefunction(evaluate) == (inner is not hidden)


@pytest.mark.parametrize("inner", [lambda function: function, hidden])
def test_no_grad_holds_while_an_async_generator_runs(inner):
    seen = []

    @td.no_grad()
    @inner
    async def stream():
        try:
            await asyncio.sleep(0)
            sent = yield records()
            yield sent
        except KeyError:
            yield records()
        finally:
            await asyncio.sleep(0)
            seen.append(records())

    async def main():
        assert [(item, records()) async for item in stream()] == [(False, True), (None, True)]
        running = stream()
        assert (await anext(running), await running.asend(2)) == (False, 2)
        assert await running.athrow(KeyError()) is False
        await running.aclose()

    asyncio.run(main())
    assert seen == [False, False]
    assert inspect.isasyncgenfunction(stream) == (inner is not hidden)


def test_no_grad_refuses_a_class():
    with pytest.raises(td.DTypeError, match="methods, not the class Model"):
        td.no_grad()(type("Model", (), {}))
