"""On the CPU, weights are rearranged as they load, and eager calls join elementwise nodes."""
# ruff: noqa: E501 (a case reads best on one line)

import numpy as np
import pytest
from building import check, load, operators_in, parse

import treadle as td

GENERATOR = np.random.default_rng(0)


def f(*shape):
    return GENERATOR.standard_normal(shape, dtype=np.float32)


WEIGHTS = {"w": f(70, 320), "odd": f(70, 301), "turned": f(301, 70), "b": f(320), "c": f(301)}
WEIGHTS |= {
    "filters": f(48, 5, 3),
    "spreading": f(48, 33, 4) / 50,
    "each": f(48),
    "mask": f(1, 1, 200),
}
WEIGHTS |= {"half": np.float32(0.5), "first": np.array([0]), "slope": f(48, 1)}


def model_of(nodes, outputs="y"):
    model = parse(f"model (float x) => ({outputs}) {{ {nodes} }}", 20, WEIGHTS)
    model.graph.input[0].type.tensor_type.ClearField("shape")
    return model


# fmt: off
PRODUCTS = [
    ("y = MatMul(x, w)", [(70,), (1, 70), (0, 70), (2, 1, 70), (2, 3, 67, 70)], ["*PanelLinear"]),
    ("p = MatMul(x, odd)  y = Add(p, c)", [(70,), (3, 61, 70)], ["*PanelLinear"]),
    ("y = Gemm<transB = 1>(x, turned, c)", [(1, 70), (65, 70)], ["*PanelLinear"]),
    ("t = Transpose<perm = [1, 0, 2]>(x)  y = MatMul(t, w)", [(9, 8, 70)], ["Transpose", "*PanelLinear"]),
    ("p = MatMul(x, w)  t = Transpose(p)  y = Relu(t)", [(90, 70)], ["*PanelLinear", "Transpose", "Relu"]),
    ("p = MatMul(x, w)  y = Add(slope, p)", [(70,), (2, 48, 70)], ["*PanelLinear"]),
    ("y = Gemm<alpha = 2.0>(x, w, b)", [(9, 70)], ["Gemm"]),
    ("p = MatMul(x, w)  r = Gather(w, first)  y = Add(p, r)", [(9, 70)], ["Gather", "MatMul", "Add"]),
]
CONV = "v = Conv<pads = [2, 2], dilations = [2]>(x, filters, each) "
#: With the launches of an eager call.
CHAINS = [
    ("p = MatMul(x, w)  s = Add(p, b)  y = Gelu(s)", (2, 40, 70), 1),
    ("n = Abs(x)  p = MatMul(x, w)  q = MatMul(n, w)  r = Relu(q)  y = Add(r, p)", (2, 40, 70), 3),
    ("p = MatMul(x, odd)  h = Mul(p, half)  y = Tanh(h)", (2, 40, 70), 2),
    ("h = Mul(x, half)  i = Cast<to = 6>(h)  r = Cast<to = 1>(i)  y = Sub(r, x)", (90, 70), 1),
    ("h = Cast<to = 10>(x)  r = Cast<to = 1>(h)  same = Cast<to = 1>(r)  y = Sub(x, same)", (90, 70), 1),
    (CONV + "m = Mul(v, mask)  y = LeakyRelu(m)", (5, 5, 200), 1),
    (CONV + "r = HardSwish(v)  y = Add(r, v)", (5, 5, 200), 2),
    (CONV + "t = ConvTranspose<strides = [2]>(v, spreading)  y = HardSigmoid<alpha = 0.3>(t)", (5, 5, 200), 2),
    ("h = Exp(x)  y = Mul(h, slope)", (1, 4500), 2),
]
# fmt: on


@pytest.mark.parametrize(("nodes", "shapes", "expected"), PRODUCTS, ids=range(len(PRODUCTS)))
def test_a_product_with_rearranged_weights_keeps_its_values(nodes, shapes, expected, tmp_path):
    model = model_of(nodes)
    loaded = load(model, tmp_path, "cpu")
    assert operators_in(loaded) == expected
    for shape in shapes:
        check(loaded, model, {"x": f(*shape)})


def test_rearranged_weights_report_their_own_shape_and_pass_on_gradients(tmp_path):
    loaded = load(model_of("p = MatMul(x, odd)  y = Relu(p)"), tmp_path, "cpu")
    with pytest.raises(td.ShapeError, match=r"\(3, 71\) and \(70, 301\)"):
        loaded({"x": f(3, 71)})
    values = f(2, 40, 70)
    x = td.tensor(values, device="cpu")
    x.requires_grad = True
    td.sum(loaded({"x": x})["y"]).backward()
    expected = (values @ WEIGHTS["odd"] > 0) @ WEIGHTS["odd"].T
    np.testing.assert_allclose(x.grad.numpy(), expected, atol=1e-4)


@pytest.mark.parametrize(("nodes", "shape", "launches"), CHAINS, ids=range(len(CHAINS)))
def test_an_eager_call_joins_a_chain_and_keeps_its_values(nodes, shape, launches, tmp_path):
    model, inputs = model_of(nodes), {"x": f(*shape)}
    loaded = load(model, tmp_path, "cpu")
    x = td.tensor(inputs["x"], device="cpu")
    before = td.stats("cpu")
    y = loaded({"x": x})["y"]
    # One more copies the output, to make it row-major and to give it a block of its own size.
    assert td.stats("cpu").launches - before.launches == launches + 1
    assert td.stats("cpu").bytes_in_use - before.bytes_in_use <= 1.125 * y.numpy().nbytes + 256
    check(loaded, model, inputs)


def test_a_value_inside_a_chain_can_be_an_output(tmp_path):
    model = model_of("p = MatMul(x, w)  r = Relu(p)  y = Neg(r)", "r, y")
    check(load(model, tmp_path, "cpu"), model, {"x": f(80, 70)})


def growth_when_compiled(model, inputs, folder):
    loaded = load(model, folder, "cpu")
    before = td.stats("cpu").bytes_in_use
    check(loaded, model, inputs)
    return td.stats("cpu").bytes_in_use - before


def test_compiling_adds_no_copy_of_a_matrix(tmp_path):
    weight = f(512, 512)
    model = parse("model (float[20, 512] x) => (y) { y = MatMul(x, w) }", weights={"w": weight})
    assert growth_when_compiled(model, {"x": f(20, 512)}, tmp_path) < weight.nbytes / 4


def test_runs_share_the_packed_copy_of_a_weight(tmp_path):
    nodes = """a = Conv<pads = [1, 1]>(x, w)  n = NonZero(a)  b = Conv<pads = [1, 1]>(a, w)
               m = NonZero(b)  y = Conv<pads = [1, 1]>(b, w)"""
    weight = f(256, 256, 3)
    model = parse(f"model (float[1, 256, 8] x) => (n, m, y) {{ {nodes} }}", weights={"w": weight})
    growth = growth_when_compiled(model, {"x": f(1, 256, 8)}, tmp_path)
    assert weight.nbytes <= growth < 1.5 * weight.nbytes
