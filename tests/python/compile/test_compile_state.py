"""A compiled function that reads or changes Python state gives what the eager one gives."""

import collections
import contextvars
import copy
import cProfile
import dataclasses
import functools
import gc
import inspect
import itertools
import os
import pickle
import pstats
import random
import sys
import threading
import types
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from comparing import Counts

import treadle as td

rate = 1.0


def scaled_by_rate(x):
    return x * rate


class Slots:
    __slots__ = ("__weakref__", "value")


class Holder:
    shared = 1.0

    def __init__(self, **attributes):
        vars(self).update(attributes)

    @property
    def doubled(self):
        return 2 * self.value

    def __call__(self, x):
        return x * self.value


def attribute_of(make, name="value"):
    def case():
        holder = make()
        return (lambda x: x * holder.value), functools.partial(setattr, holder, name)

    return case


def read_as(read):
    def case():
        holder = Holder()
        return functools.partial(read, holder), functools.partial(setattr, holder, "value")

    return case


def item_of(make, key):
    def case():
        box = make()
        return (lambda x: x * box[key]), functools.partial(box.__setitem__, key)

    return case


def global_in_a_callee():
    return (lambda x: scaled_by_rate(x)), functools.partial(globals().__setitem__, "rate")


def closure():
    value = None

    def change(new):
        nonlocal value
        value = new

    return (lambda x: x * value), change


def class_attribute():
    class Child(Holder):
        pass

    child = Child()
    return (lambda x: x * child.shared), functools.partial(setattr, Child, "shared")


def replaced_method():
    holder = Holder()
    return (lambda x: holder.apply(x)), lambda new: setattr(holder, "apply", lambda x: x * new)


def default_argument():
    def inner(x, by=None):
        return x * by

    return (lambda x: inner(x)), lambda new: setattr(inner, "__defaults__", (new,))


def deep_in_containers():
    model = Holder(layers=[{"block": (Holder(),)}])
    return (lambda x: model.layers[0]["block"][0](x)), functools.partial(
        setattr, model.layers[0]["block"][0], "value"
    )


def imported_inside():
    module = sys.modules["settings_of_a_test"] = types.ModuleType("settings_of_a_test")

    def function(x):
        from settings_of_a_test import value

        return x * value

    return function, functools.partial(setattr, module, "value")


def context_variable():
    variable = contextvars.ContextVar("variable")
    return (lambda x: x * variable.get()), variable.set


def weakly_held():
    holder = Holder()
    reference = weakref.ref(holder)
    return (lambda x: x * reference().value), functools.partial(setattr, holder, "value")


def inner_compiled():
    holder = Holder()
    inner = td.no_grad()(td.compile(holder))
    return (lambda x: inner(x)), functools.partial(setattr, holder, "value")


def read_by_a_library():
    class Options:
        anything = None

    options = Options()
    return (lambda x: x * dict(inspect.getmembers(options))["anything"]), functools.partial(
        setattr, options, "anything"
    )


def memoised_object(maxsize):
    def case():
        holder = functools.lru_cache(maxsize)(lambda name: Holder())
        return (lambda x: x * holder("a").value), lambda new: setattr(holder("a"), "value", new)

    return case


def cleared_cache():
    hidden = Holder()
    latest = functools.cache(lambda: hidden.value)
    return (lambda x: x * latest()), lambda new: (
        vars(hidden).update(value=new),
        latest.cache_clear(),
        latest(),
    )


def weak_proxy():
    holder = Holder()
    proxy = weakref.proxy(holder)
    return (lambda x: x * proxy.value), functools.partial(setattr, holder, "value")


def compiled_model():
    compiled = td.compile(Holder())
    return (lambda x: compiled(x)), functools.partial(setattr, compiled, "value")


READS = {
    "cached object": memoised_object(None),
    "recently used object": memoised_object(2),
    "getattr of a part": read_as(lambda holder, x: x * getattr([holder][0], f"val{'ue'}")),
    "attribute": attribute_of(Holder),
    "slot": attribute_of(Slots),
    "namespace": attribute_of(types.SimpleNamespace),
    "module": attribute_of(lambda: types.ModuleType("mine")),
    "thread's own": attribute_of(threading.local),
    "property": read_as(lambda holder, x: x * holder.doubled / 2),
    "__call__": read_as(lambda holder, x: holder(x)),
    "literal getattr": read_as(lambda holder, x: x * getattr(holder, "value", None)),
    "computed getattr": read_as(lambda holder, x: x * getattr(holder, "VALUE".lower())),
    "vars": read_as(lambda holder, x: x * vars(holder)["value"]),
    "dict": item_of(dict, "key"),
    "ordered dict": item_of(collections.OrderedDict, "key"),
    "user dict": item_of(collections.UserDict, "key"),
    "list": item_of(lambda: [0, 0], 1),
    "deque": item_of(lambda: collections.deque([0]), 0),
    **{
        case.__name__: case
        for case in (
            global_in_a_callee,
            closure,
            class_attribute,
            replaced_method,
            default_argument,
            deep_in_containers,
            imported_inside,
            context_variable,
            weakly_held,
            inner_compiled,
            read_by_a_library,
            cleared_cache,
            weak_proxy,
            compiled_model,
        )
    },
}


@pytest.mark.parametrize("make", [float, td.tensor], ids=["number", "tensor"])
@pytest.mark.parametrize("case", READS.values(), ids=READS)
def test_state_that_is_read_may_change_between_calls(case, make):
    function, change = case()
    compiled, counts = td.compile(function), Counts()
    for value in (2.0, 3.0, 5.0):
        change(make(value))
        assert [compiled(td.ones(1)).item() for _ in range(3)] == [value] * 3
    # Python's own caches may be filled in the first call.
    assert counts.eager_calls <= 1 and 3 <= counts.traces <= 4


def test_modes_keep_their_traces_and_unrelated_state_costs_none():
    class Model:
        def __init__(self):
            self.training, self.history = True, []

        @td.compile
        def forward(self, x):
            return x * (2 if self.training else 1) + getattr(self, "bias", 0)

    model, counts = Model(), Counts()
    for step, training in enumerate([True, False] * 10):
        model.training = training
        model.history.append(step)
        setattr(model, f"note{step}", step)
        assert model.forward(td.ones(1)).item() == 1 + training
    assert (counts.traces, counts.eager_calls) == (2, 0)
    del model.note0
    model.bias = 10
    assert model.forward(td.ones(1)).item() == 11
    model.bias = 20
    assert "traced again, since the function can reach self.bias" in model.forward.plan(td.ones(1))


def test_weights_may_be_loaded_again_and_the_old_ones_go(tmp_path):
    td.save_all(tmp_path / "new.safetensors", {"w": td.full((256, 256), 2.0)})
    gc.collect()
    weights = {"w": td.ones((256, 256))}
    project = td.compile(lambda x: td.linear(x, weights["w"])[0, 0])
    assert project(td.ones((16, 256))).item() == 256
    in_use = td.stats("cpu").bytes_in_use
    for _ in range(3):
        weights.update(td.load_all(tmp_path / "new.safetensors"))
        assert project(td.ones((16, 256))).item() == 512
    assert td.stats("cpu").bytes_in_use == in_use


def test_host_data_may_change_between_calls():
    array, numbers = np.float32([1, 2]), [10, 20]
    add = td.compile(lambda x: x + td.tensor(array) + td.tensor(numbers))
    assert add(td.zeros(2)).tolist() == [11, 22]
    array[0] = 3
    assert add(td.zeros(2)).tolist() == [13, 22]
    numbers[1] = 30
    assert add(td.zeros(2)).tolist() == [13, 32]


def test_arguments_that_are_equal_but_not_alike_differ():
    @dataclasses.dataclass(frozen=True)
    class Options:
        factor: object

    scale, counts = td.compile(lambda x, options: x * options.factor), Counts()
    x = td.tensor([200], td.uint8)
    for _ in range(2):
        assert [scale(x, Options(factor)).item() for factor in (2, 2.0)] == [144, 400.0]
    assert counts.traces == 2
    first = td.compile(lambda x, values: x * next(iter(values)))
    assert [first(x, frozenset({factor})).item() for factor in (2, 2.0)] == [144, 400.0]


def test_an_argument_may_be_any_object():
    @dataclasses.dataclass
    class Batch:
        images: td.Tensor

    double = td.compile(lambda batch, shift: batch.images * 2 + td.tensor(shift))
    for value in (1.0, 2.0):
        assert double(Batch(td.tensor([value])), np.float32([value])).item() == 3 * value


def growing_cache():
    model = Holder(cache=td.zeros((0, 2)))

    def function():
        model.cache = td.concatenate([model.cache, td.ones((1, 2))])
        return td.sum(model.cache)

    return function


def counter():
    count = 0

    def function():
        nonlocal count
        count += 1
        return td.tensor(count)

    return function


def changing(make, step):
    return lambda: functools.partial(lambda state: td.tensor(step(state)), make())


def bump(array):
    array += 1
    return array


def memoised():
    table = functools.cache(lambda length: td.arange(length) * 2)
    return lambda: td.sum(table(3))


def decaying_rate():
    w = td.zeros(1, requires_grad=True)
    optimizer = td.SGD([w], lr=1)

    def function():
        optimizer.zero_grad()
        td.sum(w).backward()
        optimizer.step()
        optimizer.lr *= 0.5
        return w.detach().copy()

    return function


CHANGES = {
    "cache": growing_cache,
    "counter": counter,
    "memoised": memoised,
    "rate": decaying_rate,
    "list": changing(list, lambda items: items.append(1) or len(items)),
    "set": changing(set, lambda items: items.add(len(items)) or len(items)),
    "deque": changing(lambda: collections.deque([1, 2, 3]), lambda it: it.rotate() or it[0]),
    "array": changing(lambda: np.zeros(1), bump),
    "iterator": changing(itertools.count, next),
    "generator": changing(lambda: (i * i for i in itertools.count()), next),
    "random": changing(lambda: random.Random(1), lambda draws: draws.random()),
    "NumPy's random": changing(lambda: np.random.default_rng(1), lambda draws: draws.random()),
    "NumPy's global random": changing(lambda: np.random.seed(1), lambda _: np.random.rand()),
}


@pytest.mark.filterwarnings("ignore:compile")
@pytest.mark.parametrize("case", CHANGES.values(), ids=CHANGES)
def test_state_that_is_changed_goes_on_as_it_does_eagerly(case):
    function = case()
    expected = [function().item() for _ in range(30)]
    compiled, counts = td.compile(case()), Counts()
    assert "eagerly" in compiled.plan()
    assert [compiled().item() for _ in range(30)] == expected
    assert counts.traces <= 6


def test_container_arguments_are_changed_in_place():
    @td.compile
    def step(state, cache):
        state["h"] = state["h"] + 1
        cache.append(state["h"] * 1)
        return state, td.tensor(len(cache))

    first = td.zeros(1)
    state, cache = {"h": first, "other": first}, []
    for call in (1, 2, 3):
        same, length = step(state, cache)
        assert same is state and state["other"] is first
        assert (state["h"].item(), length.item()) == (call, call)
    assert [each.item() for each in cache] == [1, 2, 3]


def test_a_container_may_be_an_argument_and_reached_another_way():
    shared = [td.ones(1)]

    def total():
        return sum(shared)

    @td.compile
    def extend(items, again):
        items.append(td.ones(1))
        return total() + len(again)

    assert [extend(shared, shared).item() for _ in range(3)] == [4, 6, 8]
    other = [td.ones(1)]
    assert [extend(other, other).item() for _ in range(2)] == [6, 7]


def test_results_are_the_objects_that_eager_ones_are():
    layers = [td.ones(1)]
    x, items = td.ones(1), [td.ones(1)]
    echo, own = td.compile(lambda a, b: (a, b)), td.compile(lambda: layers)
    fresh = td.compile(lambda a: Holder(value=a + 1))
    for _ in range(2):
        assert all(map(lambda a, b: a is b, echo(x, items), (x, items)))
        assert own() is layers
    assert fresh(x) is not fresh(x) and fresh(x).value.item() == 2


def test_the_body_runs_once_in_a_call_that_turns_eager():
    w, numbers = td.ones(1, requires_grad=True), iter(range(1, 100))
    scale = td.compile(lambda: w * next(numbers))
    td.sum(scale() + scale() + scale()).backward()
    assert w.grad.item() == 6


def test_state_that_is_set_up_once_costs_one_eager_call():
    model = Holder(table=None)

    @td.compile
    def shift(x):
        if model.table is None:
            model.table = td.arange(2.0)
        return x + model.table

    counts = Counts()
    assert [shift(td.ones(2)).tolist() for _ in range(5)] == [[1, 2]] * 5
    assert (counts.traces, counts.eager_calls) == (2, 1)


@pytest.mark.filterwarnings("ignore:compile")
def test_a_function_is_compiled_again_when_it_stops_changing_state():
    model = Holder(training=True, steps=0)

    @td.compile
    def forward(x):
        if model.training:
            model.steps += 1
        return x + 1

    for _ in range(50):
        forward(td.ones(1))
    assert "changes model.steps" in forward.plan(td.ones(1))
    model.training, counts = False, Counts()
    assert [forward(td.ones(1)).item() for _ in range(5)] == [2] * 5
    assert (model.steps, counts.traces, counts.eager_calls) == (50, 1, 0)


def test_an_exception_leaves_the_changes_before_it():
    model = Holder()

    @td.compile
    def fail(x, log):
        model.last = x * 2
        log.append(x + 1)
        x += 10
        raise KeyError

    x, log = td.ones(1), [td.zeros(1)]
    with pytest.raises(KeyError):
        fail(x, log)
    assert (model.last.item(), log[1].item(), x.item()) == (2, 2, 11)


def test_a_bad_index_leaves_no_state_that_came_after_it():
    model = Holder(last=None)
    look_up = td.compile(lambda rows: setattr(model, "last", td.take(td.ones(2), rows)))
    with pytest.raises(td.ShapeError):
        look_up(td.tensor([2]))
    assert model.last is None


@pytest.mark.parametrize(
    ("name", "call"),
    [
        (r"model\.step", lambda model, i: (setattr(model, "step", i), model.reads(td.ones(1)))),
        (r"model\.log", lambda model, i: model.changes(td.ones(1))),
        ("step", lambda model, i: model.takes(td.ones(1), i)),
    ],
)
def test_one_warning_names_the_variable(name, call):
    model = Holder(log=[])
    model.reads = td.compile(lambda x: x * model.step)
    model.changes = td.compile(lambda x: model.log.append(x))
    model.takes = td.compile(lambda x, step: x * step)
    with pytest.warns(RuntimeWarning, match=name) as caught:
        for i in range(60):
            call(model, i)
    assert [each.filename for each in caught] == [__file__]


def test_ever_changing_state_is_not_traced_on_every_call():
    model = Holder()
    scale, counts = td.compile(model), Counts()
    with warnings.catch_warnings(action="ignore"):
        for model.value in range(300):
            assert scale(td.ones(1)).item() == model.value
    assert counts.traces < 20


def test_too_much_state_runs_eagerly_and_says_so():
    numbers, array = list(range(200_000)), np.zeros(1 << 20)
    assert "numbers, which has over" in td.compile(lambda: td.tensor(numbers[5])).plan()
    read = td.compile(lambda: td.tensor(array[:1]))
    assert "array, which is an array of over 1 MiB" in read.plan()
    for array[0] in (1, 2):
        assert read().item() == array[0]


def test_guards_keep_no_model_alive():
    class Model:
        def __init__(self):
            self.layers = [Holder(value=td.ones(1), parent=self)]
            self.first = lambda x: self.layers[0](x) * len(self.layers[0].parent.layers)

        @td.compile
        def forward(self, x):
            return self.first(x)

    model = Model()
    model.forward(td.ones(1))
    watched = weakref.ref(model)
    del model
    gc.collect()
    assert watched() is None


def test_a_profiler_goes_on_during_and_after_a_trace():
    def before(x):
        return x + 1

    def after():
        pass

    with cProfile.Profile() as profile:
        td.compile(before)(td.ones(1))
        after()
    assert {"before", "after"} <= {name for _, _, name in pstats.Stats(profile).stats}


def test_a_kernels_set_arguments_are_watched():
    def fill(out, value):
        out[...] = value

    kernel = td.Kernel("fill", "float* out, float value", "", cpu=fill)

    @td.compile
    def filled():
        out = td.empty(1)
        kernel(out, size=1)
        return out

    for value in (1, 2):
        kernel.set_argument(1, value)
        assert filled().item() == value


def test_state_that_only_shares_a_name_or_an_owner_costs_no_trace():
    trainer = Holder(step=0, batches=iter([]), optimizer=td.SGD([td.ones(1, requires_grad=True)]))
    trainer.model = Holder(layer0=td.ones(1))

    def layer_of(model, index):
        return getattr(model, f"layer{index}")

    @td.compile
    def train(x):
        trainer.optimizer.step()
        return x * layer_of(trainer.model, 0)

    counts = Counts()
    for trainer.step in range(10):
        train(td.ones(1))
    assert (counts.traces, counts.eager_calls) == (1, 0)
    trainer.model.layer0 = td.full(1, 2.0)
    assert train(td.ones(1)).item() == 2


def test_a_cache_for_each_shape_is_filled_once_and_brings_no_warning():
    mask = functools.cache(lambda length: td.arange(length))
    shift, counts = td.compile(lambda x: x + mask(len(x))), Counts()
    with warnings.catch_warnings(action="error"):
        for length in [*range(1, 8)] * 4:
            assert shift(td.ones(length)).tolist() == [*range(1, length + 1)]
    assert (counts.traces, counts.eager_calls) == (14, 7)


def test_files_the_environment_and_other_libraries_arrays_are_read_again(tmp_path, monkeypatch):
    class Foreign(int):
        __dlpack__ = None

    path = tmp_path / "value.npy"
    from_file = td.compile(lambda: td.tensor(np.load(path)))
    from_environment = td.compile(lambda: td.tensor(int(os.getenv("VALUE_OF_A_TEST"))))
    for value in (1, 2, 3):
        np.save(path, np.int64(value))
        monkeypatch.setenv("VALUE_OF_A_TEST", str(value))
        assert (from_file().item(), from_environment().item()) == (value, value)
    assert "another library's array" in td.compile(lambda it: it.value).plan(
        Holder(value=Foreign())
    )


def test_a_function_may_hand_its_tensors_to_threads_that_it_starts():
    @td.compile
    def total(x):
        with ThreadPoolExecutor(2) as pool:
            return sum(pool.map(lambda by: (x + 1) * by, (1, 2)))

    assert [total(td.tensor(value)).item() for value in (1, 2)] == [6, 9]


def test_a_dataclass_of_tensors_is_replayed():
    output = dataclasses.make_dataclass("Output", ["values", "name"])
    wrap, counts = td.compile(lambda x: output([x + 1], "next")), Counts()
    results = [wrap(td.tensor(value)) for value in (1, 2)]
    assert [(each.values[0].item(), each.name) for each in results] == [(2, "next"), (3, "next")]
    assert counts.eager_calls == 0


@td.compile
def doubled(x):
    return x * 2


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))])
def test_a_model_that_holds_a_compiled_function_can_be_copied(clone):
    model = Holder(value=td.ones(1), shared=doubled)
    model.run = td.compile(model.__call__)
    model.run(td.ones(1))
    twin = clone(model)
    twin.value += 1
    assert (model.run(td.ones(1)).item(), twin.run(td.ones(1)).item()) == (1, 2)
    assert twin.shared is doubled
