"""What is Python's own in `compile`. tests/compile/ covers the tracer."""

import collections
import dataclasses
import gc
import inspect
import json
import math
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from comparing import Counts, assert_close, assert_same

import treadle as td

Point = collections.namedtuple("Point", "x y")


class Token:
    """Hashable by identity, and watchable."""


def counted(function):
    return td.compile(function), Counts()


def test_a_layer_is_traced_once_and_is_one_launch(normal):
    layer, counts = counted(lambda x, w, b: td.tanh(x @ w + b))
    for _ in range(3):
        x, w, b = normal(5, 7), normal(7, 3), normal(3)
        arguments = [td.tensor(each) for each in (x, w, b)]
        before = td.stats("cpu").launches
        result = layer(*arguments)
        assert td.stats("cpu").launches == before + 1
        assert_close(result, np.tanh(x @ w + b))
    assert counts.traces == 1


def test_a_decorated_function_keeps_its_name_text_and_signature():
    @td.compile
    def scale(x, by=2):
        """Multiplies."""
        return x * by

    assert (scale.__name__, scale.__doc__) == ("scale", "Multiplies.")
    assert str(inspect.signature(scale)) == "(x, by=2)"
    assert scale(td.ones(1)).item() == 2
    assert scale(by=td.full(1, 3.0), x=td.ones(1)).item() == 3


def test_nested_arguments_and_results():
    def shuffle(pair, *, self):
        [a, (b,)], point = pair, self["point"]
        return {"sums": [a + b, Point(point.y, None)], 7: (point.x * self["by"], "text")}

    compiled, counts = counted(shuffle)
    for start in (1, 10):
        a, b, x, y = (td.tensor(start + i) for i in range(4))
        result = compiled([a, (b,)], self={"point": Point(x, y), "by": 2})
        assert list(result) == ["sums", 7]
        total, point = result["sums"]
        assert (total.item(), point.x.item(), point.y) == (2 * start + 1, start + 3, None)
        assert (result[7][0].item(), result[7][1]) == (2 * start + 4, "text")
        result["sums"].clear()
    assert counts.traces == 1


def test_the_nesting_and_the_order_of_names_are_part_of_the_key():
    x, y = td.tensor(5), td.tensor(3)
    echo = td.compile(lambda value: value)
    for kind in (list, tuple, Point._make):
        assert type(echo(kind([x, y]))) is type(kind([x, y]))
    subtract = td.compile(lambda a, b: a - b)
    assert [subtract(x, y).item(), subtract(a=x, b=y).item(), subtract(b=x, a=y).item()] == [
        2,
        2,
        -2,
    ]


def test_other_values_are_traced_by_value_and_type():
    echo, counts = counted(lambda value: value)
    values = [1, 1.0, True, np.float32(1), "1", None, 0.0, -0.0, (1,), (1.0,), td.int32, td.relu]
    for value in values * 2:
        assert repr(echo(value)) == repr(value)
    assert counts.traces == len(values)
    assert math.isnan(echo(float("nan"))) and math.isnan(echo(float("nan")))
    assert counts.traces == len(values) + 1


def test_only_a_function_can_be_compiled():
    with pytest.raises(td.DTypeError, match="expected a function, got int"):
        td.compile(3)


def test_writes_reach_arguments_and_captured_tensors():
    total = td.zeros(2)

    @td.compile
    def step(state):
        state["x"] += 1
        total[:] += state["x"]

    state = {"x": td.arange(2.0)}
    assert (step(state), step(state)) == (None, None)
    assert_same(state["x"], np.float32([2, 3]))
    assert_same(total, np.float32([3, 5]))


def test_an_exception_passes_through_and_tracing_ends():
    error = KeyError("mine")

    @td.compile
    def fail(x):
        raise error

    with pytest.raises(KeyError) as caught:
        td.compile(lambda x: fail(x + 1))(td.ones(1))
    assert caught.value is error
    assert caught.traceback[-1].name == "fail"
    assert (td.ones(1) + 1).item() == 2


@pytest.mark.parametrize("read", [bool, float, repr, np.asarray, np.from_dlpack, td.Tensor.tolist])
def test_reading_a_value_runs_the_call_eagerly(read):
    compiled = td.compile(lambda x: read(x + 1))
    for x in (td.tensor(-1.0), td.tensor(2.0)):
        assert compiled(x) == read(x + 1)
    assert "reads a tensor's values" in compiled.plan(x)


def test_host_data_is_a_constant():
    array = np.float32([1, 2, 3])

    @td.compile
    def pick(x):
        x = x + td.tensor(array[::-1]) + td.tensor([1, 1, 1], td.float16)
        x[:1] = [7]
        return x[[2, 0]]

    for _ in range(2):
        assert_same(pick(td.zeros(3)), np.float32([2, 7]))


def test_a_method_has_traces_for_each_instance_and_lets_it_go():
    @dataclasses.dataclass
    class Scale:
        weight: td.Tensor

        @td.compile
        def __call__(self, x):
            return x * self.weight

    x = td.ones(1)
    gc.collect()  # earlier tests' garbage must not be counted
    in_use = td.stats("cpu").bytes_in_use
    scales, counts = [Scale(td.full(1, float(weight))) for weight in range(20)], Counts()
    for _ in range(2):
        assert [scale(x).item() for scale in scales] == list(range(20))
    assert counts.traces == 20
    del scales
    assert td.stats("cpu").bytes_in_use == in_use


@pytest.mark.filterwarnings("ignore:compile")
def test_values_are_dropped_with_their_traces():
    echo, tokens = td.compile(lambda value: value), weakref.WeakSet()
    for _ in range(50):
        tokens.add(echo(Token()))
    assert 16 <= len(tokens) <= 17
    del echo
    assert not tokens


def test_cycles_through_the_function_arguments_and_results_are_collected():
    def make_cycle():
        owner = Token()
        owner.compiled = td.compile(lambda x, token: (x + 1, token, owner))
        owner.compiled(td.ones(1), owner)
        return weakref.ref(owner)

    gc.collect()
    in_use = td.stats("cpu").bytes_in_use
    watched = make_cycle()
    gc.collect()
    assert watched() is None
    assert td.stats("cpu").bytes_in_use == in_use


@pytest.mark.filterwarnings("ignore:compile")
def test_threads_trace_evict_and_replay_at_once():
    borrowed = td.from_dlpack(np.ones(1, np.float32))

    def shift(x, by):
        return {"sum": x + by * borrowed}

    compiled = td.compile(shift)
    amounts = [i * 7 % 20 for i in range(400)]
    with ThreadPoolExecutor(6) as pool:
        sums = pool.map(lambda by: compiled(td.ones(1), by)["sum"].item(), amounts, timeout=60)
        assert list(sums) == [by + 1 for by in amounts]


def test_the_interpreter_may_end_while_a_thread_traces(run_python):
    program = """
        import threading, time
        import treadle as td

        tracing = threading.Event()

        def endless(x):
            tracing.set()
            while True:
                time.sleep(0.0001)

        threading.Thread(target=td.compile(endless), args=[td.ones(1)], daemon=True).start()
        print(tracing.wait(30))
    """
    assert run_python(program) == "True\n"


def test_plan_and_profile_take_the_same_arguments(tmp_path):
    compiled, counts = counted(lambda x, path: td.softmax(td.tanh(x @ x), path))
    x = td.ones((4, 4))
    assert "matmul" in compiled.plan(x, path=0)
    compiled.profile(tmp_path / "profile.json", x, path=0)
    events = json.loads((tmp_path / "profile.json").read_text())["traceEvents"]
    assert sum(event["ph"] == "X" for event in events) == 2
    assert counts.traces == 1
    with pytest.raises(FileNotFoundError):
        compiled.profile(tmp_path / "absent" / "profile.json", x, path=0)
