"""Random programs give the same with `compile` as without it.

A program is a function's source and a script that calls it, changes what it reads, and looks at
what it left. Both run twice, in two worlds that start alike.
"""

import os
import random
import textwrap

import numpy as np
import pytest
from comparing import Counts

import treadle as td

RUNS = int(os.environ.get("TREADLE_PROPERTY_RUNS", 400))
FIRST_SEED = int(os.environ.get("TREADLE_PROPERTY_SEED", 0))

WORLD = """
import dataclasses, itertools

def array(*shape):
    return draws.uniform(-1, 1, shape or (2, 3, 4, 4))

def new(*shape, **options):
    return td.tensor(array(*shape), **options)

@dataclasses.dataclass(frozen=True)
class Options:
    gain: float

class Layer:
    def __init__(self):
        self.matrix = new(4, 4)

    def __call__(self, x):
        return td.linear(x, self.matrix) * scale

class Model:
    def __init__(self):
        self.filters, self.w = new(3, 3, 3, 3), new(3, 3, 3, 3, requires_grad=True)
        self.bias, self.layers, self.training, self.count = new(), [Layer()], True, 0

def make_offset(offset):
    def set_offset(value):
        nonlocal offset
        offset = value
    return (lambda x: x + offset), set_offset

model, table, scale, numbers = Model(), {"a": new()}, 0.5, itertools.count()
shifted, set_offset = make_offset(0.25)
optimizer = td.SGD([model.w], lr=0.01, momentum=0.5)
buffer = array(4, 4)
borrowed, lent = td.from_dlpack(buffer), td.tensor(array(4, 4), device="cpu")
x, items, state, options = new(), [new(), new()], {"h": new()}, Options(2)
kept, loans, result = [], [], None
"""
COMPILED = compile(WORLD, "world", "exec")

VALUES = [
    "td.tanh({a} * scale + {b})",
    "{a} * {b}",
    "{a} if model.training else -{b}",
    "td.conv2d({a}, model.filters, padding=1) / 4",
    "td.conv2d({a}, model.filters, padding=1) / 4 + {b}",
    "td.avg_pool2d({a}, 3, 1, 1)",
    "model.layers[-1]({a})",
    "shifted({a}) + model.bias",
    "{a} * options.gain + model.count",
    "{a} + table['a'] * 2",
    "{a} + items[-1] - state['h']",
    "td.linear({a}, borrowed)",
    "td.linear({a}, lent)",
    "{a}.mT",
    "{a}[:, ::-1]",
    "td.softmax({a}.reshape(2, -1), 1).reshape(2, 3, 4, 4)",
    "td.transpose({a}, (0, 2, 3, 1)).reshape(2, 3, 4, 4)",
    "{a}.reshape(6, 16).T.reshape(2, 3, 4, 4)",
    "{a}.detach()",
    "td.tanh(td.conv2d({a}, model.w, padding=1))",
]
WRITES = [
    "r = {a}.reshape(2, -1); r -= td.mean(r, 1, keepdims=True)",
    "td.flatten({a})[5:50:3] *= 0.5",
    "{a}.reshape(2, 3, 16)[:, 1] = {b}.reshape(2, 3, 16)[:, 2]",
    "td.transpose({a}, (0, 2, 3, 1)).reshape(-1, 3)[3] = 1",
    "{a}[...] = td.tanh({b})",
    "borrowed[0] *= 0.5",
]
GRADIENTS = [
    "td.sum(td.tanh(td.conv2d({a}, model.w, padding=1)) * {b}).backward()",
    "td.sum(td.tanh(td.conv2d(td.conv2d({a}, model.w), model.w, None, 2, 1))).backward()",
    "optimizer.zero_grad()",
    "optimizer.step()",
    "{a} = {a} if model.w.grad is None else {a} + td.mean(model.w.grad)",
]
CHANGES = [
    "model.bias = td.tanh({a}).detach()",
    "model.count += 1",
    "items.append({a} * 0.5)",
    "state['h'] = td.tanh({a} + state['h'])",
    "scale = -scale",
    "{a} = {a} * next(numbers)",
    "{a} = {a} + td.mean({b}).item()",
    "optimizer.lr *= 0.5",
    "kept.append(model.w.grad)",
    "buffer[1] += 0.25",
]
SCRIPT = [
    "x = new()",
    "x = new(2, 4, 4, 3); x = td.transpose(x, (0, 3, 1, 2))",
    "x = items[0]",
    "x = model.bias",
    "x = x if result is None else result[0].detach()",
    "model.training = not model.training",
    "model.bias = new()",
    "model.filters[...] = new(3, 3, 3, 3)",
    "model.layers.append(Layer())",
    "model.layers[-1].matrix = new(4, 4)",
    "table.update(a=new())",
    "table['a'] *= 0.5",
    "scale += 0.125",
    "set_offset(array(1)[0])",
    "options = Options(draws.choice([2, 3]).item())",
    "items = [new(), new()]",
    "state['h'] = new()",
    "buffer[...] = array(4, 4)",
    "np.from_dlpack(lent)[...] = array(4, 4)",
    "loans.append(np.from_dlpack(lent))",
    "for loan in loans: loan *= 0.5",
    "optimizer.lr = 0.02",
    "optimizer.zero_grad()",
    "kept.append(model.w.grad)",
    "td.sum(model.w * model.w).backward()",
    "if result: td.sum(result[0] * result[1]).detach().item(); td.sum(result[0]).backward()",
    "if result: td.flatten(result[0].detach())[::7] = 0.5",
]
CALLS = ["result = f(x, items, state, options)"] * 5
CALLS += ["with td.no_grad(): result = f(x, items, state, options)"]
SEEN = """[result, x, items, state, kept, table, scale, buffer, lent, optimizer.lr,
    model.bias, model.count, model.w, model.w.grad]"""


def drawn_program(seed):
    draws = random.Random(seed)
    names, lines = ["x"], []
    for _ in range(draws.randint(2, 8)):
        [kind] = draws.choices([VALUES, WRITES, GRADIENTS, CHANGES], [12, 4, 3, 1])
        line = draws.choice(kind).format(a=draws.choice(names[-2:]), b=draws.choice(names))
        if kind is VALUES:
            names.append(f"v{len(names)}")
            line = f"{names[-1]} = {line}"
        lines.append(line)
    lines = ["global scale", *lines, f"return {names[-1]}, {draws.choice(names)}"]
    source = "def f(x, items, state, options):\n" + textwrap.indent("\n".join(lines), "    ")
    script = []
    for _ in range(7):
        script += [*draws.sample(SCRIPT, draws.randint(0, 2)), draws.choice(CALLS)]
    return source, script


def values_in(value):
    if isinstance(value, list | tuple | dict):
        parts = value.values() if isinstance(value, dict) else value
        return [each for part in parts for each in values_in(part)]
    return [np.array(np.nan if value is None else value, np.float64)]


def play(seed, source, script, wrap):
    """After each line, its error or all that can be seen."""
    world = {"__name__": __name__, "td": td, "np": np, "draws": np.random.default_rng(seed)}
    exec(COMPILED, world)
    exec(source, world)
    world["f"] = wrap(world["f"])
    for line in script:
        try:
            exec(line, world)
            error = None
        except td.Error as caught:
            error = type(caught)
        layouts = [each.strides for each in world["result"] or ()]
        yield error, layouts, values_in(eval(SEEN, world))


@pytest.mark.filterwarnings("ignore:compile")
def test_random_programs_agree_with_eager_ones():
    counts = Counts()
    for seed in range(FIRST_SEED, FIRST_SEED + RUNS):
        source, script = drawn_program(seed)
        both = [play(seed, source, script, wrap) for wrap in (td.compile, lambda f: f)]
        for last, (ours, eager) in enumerate(zip(*both, strict=True)):
            story = "\n".join([f"TREADLE_PROPERTY_SEED={seed}", source, *script[: last + 1]])
            assert ours[:2] == eager[:2], story
            for found, expected in zip(ours[2], eager[2], strict=True):
                assert found.shape == expected.shape, story
                assert np.allclose(found, expected, 1e-7, 1e-9, equal_nan=True), story
    # Otherwise it would mostly compare eager calls with eager calls.
    assert RUNS < 100 or counts.eager_calls < 0.5 * 7 * RUNS
