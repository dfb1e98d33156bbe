"""Spelled-out layers must become one node, and near misses must keep their own meaning."""
# ruff: noqa: E501 (a case reads best on one line)

import numpy as np
import pytest
from building import check, load, operators_in, parse

import treadle as td

GENERATOR = np.random.default_rng(0)


def f(*shape):
    return GENERATOR.standard_normal(shape, dtype=np.float32)


NUMBERS = {"zero": 0, "half": 0.5, "one": 1, "two": 2, "three": 3, "eps": 0.01, "root2": 2**0.5}
NUMBERS |= {"cubic": 0.044715, "slope": 0.797885, "near_root2": 1.41}
WEIGHTS = {name: np.float32(value) for name, value in NUMBERS.items()}
WEIGHTS |= {"gain": f(8), "shift": f(8), "column": f(4, 1), "w": f(8, 8), "wide": f(3, 1, 1, 4, 4)}

NORM = """m = ReduceMean<axes = [AXIS]>(x)  d = Sub(x, m)  p = Pow(d, two)
          v = ReduceMean<axes = [AXIS]>(p)  e = Add(v, eps)  r = Sqrt(e)  n = Div(d, r) """
LAST_NORM = NORM.replace("AXIS", "-1")
RMS = "p = Mul(x, x)  v = ReduceMean<axes = [2]>(p)  e = Add(eps, v)  r = Sqrt(e) "
GELU = "d = Div(x, root2)  e = Erf(d)  g = Add(e, one) "
TANH = "c = Mul(p, cubic)  s = Add(x, c)  u = Mul(slope, s)  t = Tanh(u)  g = Add(one, t) "
SCORES = "k = Transpose<perm = [0, 2, 1]>(x)  s = MatMul(x, k) "
# How PyTorch writes scaled_dot_product_attention.
SDPA = """sizes = Shape<start = -1>(x)  width = Cast<to = 1>(sizes)  root = Sqrt(width)
          scale = Div(one, root)  part = Sqrt(scale)  k = Transpose<perm = [0, 2, 1]>(x)
          a = Mul(x, part)  b = Mul(k, part)  s = MatMul(a, b)  t = Add(s, mask)  p = Softmax(t)
          bad = IsNaN(p)  kept = Where(bad, zero, p)  y = MatMul(kept, x)"""
# fmt: off
SPELLINGS = [
    (LAST_NORM + "a = Mul(gain, n)  y = Add(a, shift)", ["*LayerNorm"]),
    (LAST_NORM + "a = Mul(n, column)  y = Add(a, shift)", ["*LayerNorm"]),
    (LAST_NORM + "a = Add(n, shift)  y = Mul(a, gain)", ["*LayerNorm", "Mul"]),
    (LAST_NORM + "y = Add(n, d)", ["ReduceMean", "Sub", "*LayerNorm", "Add"]),
    (NORM.replace("AXIS", "1") + "y = Mul(n, gain)", ["*LayerNorm"]),
    (NORM.replace("AXIS", "1", 1).replace("AXIS", "2") + "y = Neg(n)", ["ReduceMean", "Sub", "*RmsNorm", "Neg"]),
    (RMS + "i = Div(one, r)  n = Mul(x, i)  y = Mul(gain, n)", ["*RmsNorm"]),
    (RMS + "i = Reciprocal(r)  y = Mul(i, x)", ["*RmsNorm"]),
    (RMS + "i = Div(two, r)  y = Mul(x, i)", ["Mul", "ReduceMean", "Add", "Sqrt", "Div", "Mul"]),
    (GELU + "a = Mul(x, g)  y = Mul(a, half)", ["Gelu"]),
    (GELU + "a = Mul(half, g)  y = Mul(x, a)", ["Gelu"]),
    (GELU + "a = Div(x, two)  y = Mul(a, g)", ["Gelu"]),
    (GELU + "y = Mul(x, g)", ["Div", "Erf", "Add", "Mul"]),
    (GELU.replace("root2", "near_root2") + "a = Mul(x, g)  y = Mul(a, half)", ["Div", "Erf", "Add", "Mul", "Mul"]),
    ("p = Pow(x, three) " + TANH + "a = Mul(x, half)  y = Mul(a, g)", ["Gelu"]),
    ("q = Mul(x, x)  p = Mul(x, q) " + TANH + "a = Mul(x, g)  y = Mul(half, a)", ["Gelu"]),
    ("p = MatMul(x, w)  y = Add(shift, p)", ["*Linear"]),
    ("p = MatMul(x, w)  y = Add(p, column)", ["MatMul", "Add"]),
    ("c = Constant<value_float = 2.0>()  a = Mul(x, c)  b = Mul(x, two)  y = Add(a, b)", ["Mul", "Add"]),
    ("a = Elu<alpha = 1.0>(x)  b = Elu<alpha = 2.0>(x)  y = Add(a, b)", ["Elu", "Elu", "Add"]),
    (SDPA, ["Transpose", "*Attention"]),
    (SCORES + "d = Div(s, three)  t = Add(lowest, d)  p = Softmax(t)  y = MatMul(p, x)", ["Transpose", "*Attention"]),
    (SCORES + "p = Softmax<axis = 1>(s)  y = MatMul(p, x)", ["Transpose", "*Attention"]),
    (SCORES + "d = Mul(s, column)  p = Softmax(d)  y = MatMul(p, x)", ["Transpose", "*Attention"]),
    (SCORES + "t = Add(s, wide)  p = Softmax(t)  y = MatMul(p, x)", ["Transpose", "*Attention"]),
]
# fmt: on


def spelled(nodes):
    header = "model (float[2, 4, 8] x, float[4, 4] mask, float[4, 4] lowest) => (y)"
    model = parse(f"{header} {{ {nodes} }}", 17, WEIGHTS)
    # The first query has no key. With -inf it gets zeros, and with the lowest float all keys alike.
    hidden = np.triu(np.ones((4, 4), bool))
    masks = {"mask": -np.inf, "lowest": np.finfo(np.float32).min}
    masks = {name: np.where(hidden, value, 0).astype(np.float32) for name, value in masks.items()}
    return model, {"x": f(2, 4, 8), **masks}


@pytest.mark.parametrize(("nodes", "expected"), SPELLINGS, ids=range(len(SPELLINGS)))
def test_a_spelling_becomes_these_nodes_and_keeps_its_values(nodes, expected, tmp_path):
    model, inputs = spelled(nodes)
    loaded = load(model, tmp_path)
    assert sorted(operators_in(loaded)) == sorted(expected)
    check(loaded, model, inputs)


INDICES = {"first": 0, "last": -1, "both": [2, 0], "front": [0], "rest": [-1], "beyond": 3}
INDICES = {name: np.array(value) for name, value in INDICES.items()}
SIZE = "s = Shape(x)  n = Gather(s, last)  l = Unsqueeze(n, front) "
# fmt: off
#: With the nodes that are left on the host.
SIZE_LISTS = [
    (SIZE + "c = Concat<axis = 0>(rest, l)  y = Reshape(x, c)", 1),
    (SIZE + "b = Gather(s, both)  y = Concat<axis = -1>(l, b, front, l)", 1),
    (SIZE + "y = Unsqueeze(l, front)", 2),
    (SIZE + "m = Mul(l, l)  y = Concat<axis = 0>(m, l)", 3),
    ("s = Shape<start = 1>(x)  y = Gather(s, first)", 2),
    ("s = Shape(x)  y = Gather(s, first)", 1),
]
# fmt: on


@pytest.mark.parametrize(("nodes", "left"), SIZE_LISTS, ids=range(len(SIZE_LISTS)))
def test_a_list_of_sizes_becomes_one_node(nodes, left, tmp_path):
    model = parse(f"model (float[a, b, c] x) => (y) {{ {nodes} }}", 17, INDICES)
    loaded = load(model, tmp_path)
    assert f"and {left} on the host" in loaded.plan()
    for shape in ((2, 3, 4), (5, 1, 7)):
        check(loaded, model, {"x": f(*shape)})


def test_a_size_past_the_last_axis_is_refused(tmp_path):
    model = parse("model (float[2] x) => (y) { s = Shape(x)  y = Gather(s, beyond) }", 17, INDICES)
    with pytest.raises(td.ShapeError, match="3"):
        load(model, tmp_path)({"x": f(2)})
