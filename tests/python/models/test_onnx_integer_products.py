"""Integer products with constant weights, which change as the model loads."""

import numpy as np
import pytest
from building import check, load, operators_in, parse

GENERATOR = np.random.default_rng(0)
DEPTH, WIDTH = 70, 37


def codes(dtype, *shape):
    limits = np.iinfo(dtype)
    return GENERATOR.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def reals(*shape):
    return GENERATOR.standard_normal(shape, dtype=np.float32)


QUANTIZE = "q, step, zero = DynamicQuantizeLinear(x) "
LAYER = QUANTIZE + "s = Mul(step, steps)  p = MatMulInteger(q, w, zero, zeros) "
SIGNED = ["*DynamicQuantizeSigned", "Mul", "*MatMulInteger"]
LAYERS = [
    ("c = Cast<to = 1>(p)  m = Mul(c, s)  y = Add(bias, m)", SIGNED),
    ("c = Cast<to = 1>(p)  m = Mul(s, c)  y = Add(m, wide)", SIGNED),
    ("c = Cast<to = 1>(p)  m = Mul(c, s)  y = Mul(m, bias)", [*SIGNED, "Mul"]),
    ("c = Cast<to = 1>(p)  m = Mul(c, s)  y = Add(m, c)", [*SIGNED, "Cast", "Mul", "Add"]),
    (
        "c = Cast<to = 1>(p)  m = Mul(c, s)  z = Cast<to = 1>(zero)  y = Add(m, z)",
        ["DynamicQuantizeLinear", "Mul", "Cast", "*MatMulInteger"],
    ),
]


@pytest.mark.parametrize(("rest", "expected"), LAYERS, ids=range(len(LAYERS)))
def test_a_quantised_layer_becomes_these_nodes(rest, expected, tmp_path):
    weights = {"w": codes("int8", DEPTH, WIDTH), "zeros": np.zeros(WIDTH, "int8")}
    weights |= {"steps": reals(WIDTH), "bias": reals(WIDTH), "wide": reals(3, 1, 1, WIDTH)}
    model = parse(f"model (float[2, 9, {DEPTH}] x) => (y) {{ {LAYER} {rest} }}", weights=weights)
    loaded = load(model, tmp_path)
    assert sorted(operators_in(loaded)) == sorted(expected)
    check(loaded, model, {"x": reals(2, 9, DEPTH)})


@pytest.mark.parametrize("x_type", ["uint8", "int8"])
@pytest.mark.parametrize("w_type", ["uint8", "int8"])
@pytest.mark.parametrize(("x_shape", "zero_shape"), [((DEPTH,), ()), ((2, 9, DEPTH), (WIDTH,))])
def test_sums_are_exact_with_any_signs_and_zero_points(
    x_type, w_type, x_shape, zero_shape, tmp_path
):
    x, x_zero = codes(x_type, *x_shape), codes(x_type)
    w, w_zero = codes(w_type, DEPTH, WIDTH), codes(w_type, *zero_shape)
    nodes = """y = MatMulInteger(x, w, x_zero, w_zero)  bare = MatMulInteger(x, w)
               kept = Identity(w)"""
    text = f"model ({x_type}{list(x_shape)} x, {x_type} x_zero) => (y, bare, kept) {{ {nodes} }}"
    loaded = load(parse(text, weights={"w": w, "w_zero": w_zero}), tmp_path)
    results = loaded({"x": x, "x_zero": x_zero})
    wide_x, wide_w = x.astype("int32"), w.astype("int32")
    expected = [(wide_x - x_zero) @ (wide_w - w_zero), wide_x @ wide_w, w]
    for got, wanted in zip(results.values(), expected, strict=True):
        np.testing.assert_array_equal(got.numpy(), wanted, strict=True)


@pytest.mark.parametrize(("depth", "width"), [(64, 64), (67, 131), (2101, 80), (384, 1000)])
@pytest.mark.parametrize("rows", [(), (1,), (0,), (7,), (3, 50)], ids=str)
def test_packed_weights_give_exact_sums_eager_and_compiled(depth, width, rows, tmp_path):
    w, w_zero = codes("uint8", depth, width), codes("uint8", width)
    sizes = ", ".join([*(f"n{axis}" for axis in range(len(rows))), str(depth)])
    text = f"model (int8[{sizes}] x) => (y) {{ y = MatMulInteger(x, w, x_zero, w_zero) }}"
    loaded = load(parse(text, weights={"w": w, "w_zero": w_zero, "x_zero": np.int8(5)}), tmp_path)
    for _ in range(4):
        x = codes("int8", *rows, depth)
        expected = (x.astype("int32") - 5) @ (w.astype("int32") - w_zero)
        np.testing.assert_array_equal(loaded({"x": x})["y"].numpy(), expected, strict=True)


def test_qlinear_matmul_takes_a_constant_weight(tmp_path):
    weights = {"w": codes("uint8", DEPTH, WIDTH), "zero": np.uint8(120)}
    weights |= {"step": np.float32(2**-5), "y_step": np.float32(1)}
    node = "y = QLinearMatMul(x, step, zero, w, step, zero, y_step, zero)"
    model = parse(f"model (uint8[9, {DEPTH}] x) => (y) {{ {node} }}", weights=weights)
    loaded = load(model, tmp_path)
    assert operators_in(loaded) == ["*QLinearMatMul"]
    check(loaded, model, {"x": codes("uint8", 9, DEPTH)})
