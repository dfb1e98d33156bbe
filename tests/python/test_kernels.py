"""Kernel, Launch and Executor. The C++ suite checks the dialect on each device."""

import gc
import json
import runpy
import weakref
from pathlib import Path

import numpy as np
import pytest

import treadle as td

PARAMS = "const float* x, float* y, float a, uint n"
BODY = "uint i = global_id(0); if (i < n) y[i] += a * x[i];"


def saxpy(name="saxpy", **options):
    return td.Kernel(name, PARAMS, BODY, cpu=lambda x, y, a, n: y.assign(y + a * x), **options)


@pytest.fixture(params=["cpu", "cuda", "opencl", "vulkan", "metal"])
def device(request):
    try:
        return td.device(request.param)
    except td.DeviceError as error:
        pytest.skip(str(error))


def test_calls_and_the_executor(device, normal):
    kernel = saxpy()
    x, y = normal(300), normal(300)
    resident = td.tensor(y, device=device)
    kernel(td.tensor(x, device=device), resident, np.float32(2), x.size, size=x.size)
    np.testing.assert_array_equal(resident.numpy(), y + 2 * x)

    expected = y + 4 * x
    kernel.set_argument(2, 4)
    launch = kernel.suggest(300, device)
    launch.stream = td.Stream(device)
    td.Executor(device).run(kernel, [x, 300], [y], launch=launch)
    np.testing.assert_array_equal(y, expected)


def test_the_example_checks_itself(monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["heat.py", "cpu", "vulkan"])
    if "vulkan" not in {device.kind for device in td.devices()}:
        pytest.skip("there is no Vulkan device")
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "heat.py"), run_name="__main__")
    assert capsys.readouterr().out.count("matches NumPy") == 2


def test_operations_write_strided_host_arrays(normal):
    a, b, out = normal(3, 4), normal(4, 5), np.zeros((5, 3), np.float32)
    td.Executor("cpu").run(td.Kernel.matmul(), [a, b], [out.T])
    np.testing.assert_allclose(out.T, a @ b, atol=1e-5)
    result = td.empty((1, 1, 2, 2))
    td.Kernel.convolution(stride=2)(td.ones((1, 3, 4, 4)), td.ones((1, 3, 2, 2)), result)
    assert result.tolist() == [[[[12, 12], [12, 12]]]]


def test_launch():
    launch = td.Launch((4, 2))
    assert repr(launch) == "Launch(grid=(4, 2, 1), block=(256, 1, 1), shared_bytes=0, stream=None)"
    launch.block, launch.stream = 8, None
    assert launch.block == (8, 1, 1)
    suggested = td.Launch.suggest((100, 9), "cpu")
    assert (suggested.grid, suggested.block) == ((4, 2, 1), (32, 8, 1))


def test_callbacks_get_their_arguments_and_raise_their_errors():
    seen = []
    kernel = td.Kernel(
        "k",
        "float a, int b, bool c",
        plan=lambda *given: seen.append(given) or td.Launch(),
        cpu=lambda *given: seen.append(given) or 1 / 0,
    )
    with pytest.raises(ZeroDivisionError):
        kernel(1, True, False, size=(5, 6))
    assert repr(seen) == "[((5, 6), Device('cpu')), (1.0, 1, False)]"
    with pytest.raises(td.DTypeError, match="saxpy: plan must return a Launch, got int"):
        saxpy(plan=lambda size, device: 3).suggest(1, "cpu")


def test_a_kernel_in_a_cycle_is_collected():
    class Layer:
        def __init__(self):
            self.kernel = td.Kernel("k", "float* y", cpu=self.fill)

        def fill(self, y):
            y.assign(7)

    layer = Layer()
    watched = weakref.ref(layer)
    function = td.compile(lambda y: watched().kernel(y, size=1))
    function(td.zeros(2))
    del layer
    gc.collect()
    y = td.zeros(2)
    function(y)
    assert y.tolist() == [7, 7]
    del function
    gc.collect()
    assert watched() is None


def test_any_name_stays_text(tmp_path):
    name = '"}, \\ ü\n{0}'
    kernel = saxpy(name)
    assert kernel.name == name
    function = td.compile(lambda x, y: kernel(x, y, 1.0, 2, size=2))
    function.profile(tmp_path / "trace.json", td.ones(2), td.ones(2))
    assert len(json.loads((tmp_path / "trace.json").read_text())["traceEvents"]) == 1


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"params": "float** x"}, td.ArgumentError, r"must look like .* got 'float\*\* x'"),
        ({"params": "float x[]"}, td.ArgumentError, "must look like"),
        ({"params": "int a,, int b"}, td.ArgumentError, "got ''"),
        ({"params": "size_t n"}, td.DTypeError, "one of float double .* got 'size_t n'"),
        ({"params": "int a, float a"}, td.ArgumentError, "a twice"),
        ({"params": "int for"}, td.ArgumentError, "keyword"),
        ({"params": ",".join(f"int a{i}" for i in range(61))}, td.ArgumentError, "got 61"),
        ({"body": " // nothing"}, td.ArgumentError, "needs a body"),
        ({"body": "x;\n/* y"}, td.CompileError, "body:2: this comment has no end"),
        ({"params": "int* p", "body": "\n*p = 1;"}, td.CompileError, r"body:2: .* p\[index\]"),
        ({"helpers": "\0"}, td.CompileError, "helpers:1: .* 0x00"),
        ({"shared": "float a[]; float b[];"}, td.CompileError, r"b\[\] as a second"),
        ({"native": {"hip": "x"}}, td.ArgumentError, "got hip"),
        ({"native": {"cuda": ""}}, td.ArgumentError, "not empty"),
        ({"name": "a b", "native": {"cuda": "x"}}, td.ArgumentError, "entry point"),
        ({"name": ""}, td.ArgumentError, "name"),
        ({"cpu": 3}, td.DTypeError, "cpu must be callable"),
    ],
)
def test_bad_definitions(options, error, message):
    with pytest.raises(error, match=message):
        td.Kernel(**({"name": "k", "params": "", "body": ";"} | options))


@pytest.mark.parametrize(
    ("position", "value", "error", "message"),
    [
        (0, td.ones(4, dtype=td.int32), td.DTypeError, "x must hold float32, got int32"),
        (0, td.ones(8)[::2], td.ShapeError, r"x must be contiguous, .* strides \(2,\)"),
        (0, 1.0, td.DTypeError, "x must be a tensor, got a number"),
        (0, np.ones(4), td.DTypeError, "convert it with"),
        (2, td.ones(()), td.DTypeError, "a must be a number, got a tensor"),
        (3, 1.5, td.DTypeError, "n must be an integer, got 1.5"),
        (3, -1, td.ArgumentError, "n must fit in uint, got -1"),
    ],
)
def test_bad_arguments(position, value, error, message):
    arguments = [td.ones(4), td.ones(4), 1.0, 4]
    arguments[position] = value
    with pytest.raises(error, match=message):
        saxpy()(*arguments, size=4)
    with pytest.raises(error, match=message):
        saxpy().set_argument(position, value)


def test_gradients_are_never_silently_wrong():
    weight = td.ones(4)
    weight.requires_grad = True
    x = td.ones(4)
    with pytest.raises(td.ArgumentError, match="no gradient, but x needs one"):
        saxpy()(weight, x, 1, 4, size=4)
    loss = td.sum(weight * x)
    with td.no_grad():
        saxpy()(weight, x, 1, 4, size=4)
    assert x.tolist() == [2, 2, 2, 2]
    with pytest.raises(td.Error, match="written"):
        loss.backward()


def test_other_refusals():
    y = td.ones(4)
    with pytest.raises(td.DeviceError, match="needs a `cpu` function"):
        td.Kernel("k", PARAMS, BODY)(y, y, 1, 4, size=4)
    with pytest.raises(td.ArgumentError, match="4 parameters, got the index 4"):
        saxpy().set_argument(4, 1)
    with pytest.raises(td.ArgumentError, match="y has no value"):
        saxpy()(y, None, 1, 4, size=4)


def test_a_compiled_function_reads_host_data_on_each_call():
    host, y = np.ones(4, np.float32), td.zeros(4)
    add = td.compile(lambda y: td.Executor("cpu").run(td.Kernel.add(), [host, y], [y]))
    for total in (1, 3, 7):
        add(y)
        host *= 2
        assert y.tolist() == [total] * 4


def test_a_cpu_function_runs_on_each_compiled_call():
    numbers = iter(range(3))
    kernel = td.Kernel("count", "float* out", "", cpu=lambda out: out.assign(next(numbers)))

    @td.compile
    def counted(x):
        out = td.empty(1)
        kernel(out, size=1)
        return x + out

    assert [counted(td.zeros(1)).item() for _ in range(3)] == [0, 1, 2]
