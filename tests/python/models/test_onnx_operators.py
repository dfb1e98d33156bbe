"""ONNX's own node tests, and then the forms that those leave out, against ONNX Runtime."""
# ruff: noqa: E501 (a case reads best on one line)

import node_cases
import numpy as np
import pytest
from building import check, load, one_node, parse

import treadle as td

GENERATOR = np.random.default_rng(0)


def f(*shape):
    return GENERATOR.standard_normal(shape, dtype=np.float32)


def codes(dtype, *shape):
    limits = np.iinfo(dtype)
    return GENERATOR.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def i64(*values):
    return np.array(values, np.int64)


def i32(*values):
    return np.array(values, np.int32)


def f32(*values):
    return np.array(values, np.float32)


def test_each_node_case_passes_or_is_refused_by_name():
    folders = node_cases.cases_in(node_cases.INSTALLED)
    results = [node_cases.run_case(each, "cpu", node_cases.CALLS_TO_REPLAY) for each in folders]
    counts = node_cases.report("cpu", folders, results, verbose=False)
    assert len(folders) == 1678
    assert counts["WRONG"] == 0
    assert counts["passed"] >= node_cases.LEAST_PASSES


def recurrent(op, gates, lengths=None, direction="forward", **attributes):
    count = 2 if direction == "bidirectional" else 1
    arrays = [f(5, 3, 4), f(count, gates * 6, 4), f(count, gates * 6, 6), f(count, gates * 12)]
    arrays += [lengths, f(count, 3, 6)]
    if op == "LSTM":
        arrays += [f(count, 3, 6), f(count, 18)]
    options = {"hidden_size": 6, "direction": direction, "outputs": 3 if op == "LSTM" else 2}
    return op, arrays, options | attributes


def resize(shape, scales=None, sizes=None, placing="half_pixel", **attributes):
    attributes["coordinate_transformation_mode"] = placing
    return "Resize", [f(*shape), None, scales, sizes], attributes


def suppression(**attributes):
    boxes = np.abs(f(2, 60, 4))
    settings = [i64(25), f32(0.3), f32(-0.5)]
    return "NonMaxSuppression", [boxes, f(2, 3, 60), *settings], attributes


MS = "com.microsoft."
HEADS = [f(2, 3, 8), f(2, 5, 8), f(2, 5, 8)]
SELF = [f(2, 3, 8), f(2, 3, 8), f(2, 3, 8)]
PAST = [f(2, 2, 4, 4), f(2, 2, 4, 4)]
GROUPED = [f(2, 4, 3, 8), f(2, 2, 5, 8), f(2, 2, 5, 8)]
SIGNED = [i32(7, -7, 7, -7, 6, 0), i32(2, 2, -2, -2, -3, 5)]
U8, I8 = np.uint8, np.int8
# fmt: off
FORMS = [
    ("Div", SIGNED, {}),
    ("Mod", SIGNED, {"fmod": 1}),
    ("Pow", [i64(3, 2, 7), f32(19, 0.5, 2)], {}),
    ("ReduceMean", [i32([-7, 2], [5, 6])], {"axes": [1], "opset": 13}),
    ("ReduceMax", [f(2, 0, 3)], {"axes": [1], "opset": 13}),
    ("Clip", [f(9)], {"min": -0.5, "opset": 7}),
    ("Softmax", [f(2, 3, 4)], {"opset": 11}),
    ("Hardmax", [f(2, 3, 4)], {"opset": 11}),
    ("Slice", [f(4, 5)], {"starts": [1, -3], "ends": [99, -1], "opset": 9}),
    ("Slice", [f(4), i64(-9), i64(-99), i64(0), i64(-1)], {}),
    ("Split", [f(2, 5)], {"split": [1, 0, 4], "axis": 1, "outputs": 3, "opset": 11}),
    ("Squeeze", [f(1, 3, 1)], {}),
    ("TopK", [f(3, 9)], {"k": 4, "outputs": 2, "opset": 9}),
    ("Pad", [f(4, 5)], {"pads": [1, -1, -2, 2], "value": 1.5, "opset": 10}),
    ("Pad", [f(4, 5), i64(1, -1, 2, 2)], {"mode": "reflect"}),
    ("GatherElements", [f(3, 4), i64([-1, 0], [1, 1])], {}),
    ("ScatterElements", [f(3, 4), i64([0, 1], [0, -2]), f(2, 2)], {"reduction": "min"}),
    ("ScatterND", [f(3, 4, 2), i64([1, -1], [1, 3], [0, 0]), f(3, 2)], {"reduction": "add"}),
    ("ScatterND", [f(3, 2), np.zeros((0, 1), np.int64), f(0, 2)], {}),
    ("Gemm", [f(4, 3), f(5, 4), f(3, 1)], {"transA": 1, "transB": 1, "alpha": 0.5, "beta": 2.0}),
    ("LRN", [f(2, 6, 3, 2)], {"size": 5, "alpha": 0.5}),
    ("GlobalLpPool", [f(2, 3, 4, 5)], {"p": 3}),
    ("Conv", [f(2, 4, 9, 8), f(6, 2, 3, 2), f(6)], {"group": 2, "pads": [0, 2, 3, 1], "strides": [2, 3]}),
    ("Conv", [f(1, 2, 10), f(3, 2, 4)], {"auto_pad": "SAME_LOWER", "strides": [3]}),
    ("Conv", [f(1, 2, 4, 5, 6), f(3, 2, 2, 3, 2)], {"auto_pad": "SAME_UPPER"}),
    ("ConvTranspose", [f(1, 4, 5, 4), f(4, 3, 3, 4), f(6)], {"group": 2, "pads": [2, 0, 0, 1], "strides": [2, 3]}),
    ("ConvTranspose", [f(1, 2, 5), f(2, 3, 4), f(3)], {"auto_pad": "SAME_LOWER", "strides": [3]}),
    ("ConvTranspose", [f(1, 2, 5), f(2, 3, 4), f(3)], {"output_shape": [13], "strides": [3]}),
    ("MaxPool", [f(2, 3, 8, 7)], {"kernel_shape": [3, 3], "pads": [0, 2, 1, 0], "strides": [2, 3], "ceil_mode": 1, "outputs": 2}),
    ("MaxPool", [codes(I8, 1, 2, 9)], {"kernel_shape": [2], "auto_pad": "SAME_UPPER", "strides": [2]}),
    ("AveragePool", [f(2, 3, 8, 7)], {"kernel_shape": [3, 3], "pads": [0, 2, 1, 0], "strides": [2, 3], "ceil_mode": 1}),
    ("AveragePool", [f(2, 3, 8, 7)], {"kernel_shape": [3, 3], "pads": [2, 2, 1, 0], "count_include_pad": 1}),
    resize((1, 2, 4, 5), f32(1, 1, 2, 3), placing="asymmetric", nearest_mode="floor"),
    resize((1, 2, 10, 5), f32(1, 1, 0.7, 0.6), placing="asymmetric", nearest_mode="floor"),
    resize((1, 2, 4, 5), sizes=i64(1, 2, 7, 3), mode="linear"),
    resize((1, 2, 4, 5), sizes=i64(1, 2, 7, 1), mode="linear", placing="align_corners"),
    resize((1, 2, 4, 5), f32(1, 1, 1.7, 2.5), mode="cubic", placing="pytorch_half_pixel"),
    resize((1, 9, 8, 3), sizes=i64(1, 4, 3, 3), mode="linear", antialias=1, exclude_outside=1),
    ("Resize", [f(1, 2, 7, 5), f32(1, 1, 0.6, 2)], {"opset": 10}),
    ("Upsample", [f(1, 2, 3, 4)], {"scales": [1.0, 1.0, 2.0, 1.5], "mode": "linear", "opset": 7}),
    ("GridSample", [f(1, 2, 4, 5), f(1, 3, 3, 2)], {"mode": "bicubic", "opset": 16}),
    suppression(),
    suppression(center_point_box=1),
    recurrent("RNN", 1, i32(5, 1, 3), "bidirectional", activations=["Relu", "Tanh"]),
    recurrent("GRU", 3, i32(2, 5, 4), "bidirectional", linear_before_reset=1),
    recurrent("GRU", 3, direction="reverse", clip=0.7),
    recurrent("LSTM", 4, i32(5, 2, 3), "bidirectional"),
    recurrent("LSTM", 4, clip=0.7, input_forget=1),
    ("DFT", [f(2, 2048, 2)], {"opset": 17}),
    ("DFT", [f(2, 700, 1), np.int64(1030)], {"onesided": 1, "opset": 17, "tolerance": 1e-4}),
    ("STFT", [f(2, 3000, 1), np.int64(300), f(1024)], {"opset": 17}),
    ("Attention", GROUPED, {"is_causal": 1, "softcap": 1.5, "opset": 23}),
    ("Attention", [*GROUPED, f(3, 5) > -1], {"is_causal": 1, "opset": 23}),
    ("QuantizeLinear", [f(3, 4) * 200, f32(1, 2, 3), codes(I8, 3)], {"axis": 0}),
    ("DynamicQuantizeLinear", [np.zeros(3, np.float32)], {"outputs": 3}),
    # These sums pass 2^24, where float32 would round them.
    ("MatMulInteger", [codes(U8, 2, 3, 1500) | 128, codes(U8, 1500, 4) | 128, U8(1), codes(U8, 4) // 9], {}),
    ("ConvInteger", [codes(U8, 2, 4, 6, 5), codes(U8, 6, 2, 3, 2), U8(7), U8(99)], {"group": 2, "pads": [1, 0, 2, 1], "dilations": [2, 1]}),
    ("QLinearMatMul", [codes(I8, 5, 4), f32(0.1), I8([-9]), codes(I8, 4, 6), f32(0.03), I8([3]), f32(0.13), I8([7])], {}),
    ("QLinearConv", [codes(U8, 1, 3, 6, 5), f32(0.1), U8([120]), codes(I8, 4, 3, 3, 3), np.abs(f(4)), I8([0] * 4), f32(31), U8([100]), i32(9, -900, 0, 5000)], {"pads": [1] * 4}),
    (MS + "FastGelu", [f(2, 5), f(5)], {}),
    (MS + "BiasGelu", [f(2, 5), f(5)], {}),
    (MS + "Gelu", [f(2, 5)], {}),
    (MS + "QuickGelu", [f(2, 5)], {}),
    (MS + "FusedMatMul", [f(2, 4, 3), f(5, 4)], {"transA": 1, "transB": 1, "alpha": 0.3}),
    ("SimplifiedLayerNormalization", [f(2, 3, 8), f(8)], {}),
    (MS + "SkipLayerNormalization", [f(2, 3, 8), f(3, 8), f(8), f(8), f(8)], {"outputs": [0, 3]}),
    (MS + "SkipSimplifiedLayerNormalization", [f(2, 3, 8), f(2, 3, 8), f(8), f(8)], {"outputs": [0, 3], "epsilon": 0.1}),
    (MS + "MultiHeadAttention", [*HEADS, f(24), i32(5, 2), f(1, 2, 3, 5)], {"num_heads": 2, "scale": 0.3}),
    (MS + "MultiHeadAttention", [*HEADS, None, i32([1, 0, 1, 1, 0], [0, 1, 1, 1, 1])], {"num_heads": 4}),
    (MS + "MultiHeadAttention", [*SELF, None, None, None, *PAST], {"num_heads": 2, "unidirectional": 1, "outputs": 3}),
    (MS + "MultiHeadAttention", [f(2, 3, 8), *PAST, f(24)], {"num_heads": 2}),
]
# fmt: on


@pytest.mark.parametrize(("op", "arrays", "options"), FORMS, ids=[form[0] for form in FORMS])
def test_a_form_agrees_with_onnx_runtime(op, arrays, options, tmp_path):
    options = dict(options)
    tolerance = options.pop("tolerance", 1e-5)
    model, inputs = one_node(op, arrays, **options)
    check(load(model, tmp_path), model, inputs, tolerance)


@pytest.mark.parametrize(
    ("op", "arrays", "options", "named"),
    [
        ("Conv", [f(1, 1, 2, 2, 2, 2), f(1, 1, 1, 1, 1, 1)], {}, "a window of more than 3 axes"),
        (*resize((1, 1, 5), f32(1, 1, 0.5), placing="align_corners"), "align_corners with a scale"),
        ("DFT", [f(1, 4099, 1)], {}, "a length with a prime factor above 4096"),
        (MS + "MultiHeadAttention", [f(1, 2, 2, 3, 4)], {"num_heads": 2}, "a packed query"),
    ],
)
def test_a_form_that_shows_only_in_a_call_is_refused_there(op, arrays, options, named, tmp_path):
    model, inputs = one_node(op, arrays, **options)
    with pytest.raises(td.FormatError, match=f'node "y0" .*does not support {named}'):
        load(model, tmp_path)(inputs)


CONTROL = {
    "a while loop that grows its state and reads an outer value": """
        model (float[3] x, int64 n) => (float[?] y, float[?] sums) <bool yes = {1}, float most = {40}> {
          twice = Add(x, x)
          y, sums = Loop(n, yes, x) <body = body (int64 i, bool go, float[?] state) => (bool more, float[?] next, float total) {
            next = Concat<axis = 0>(state, twice)
            total = ReduceL1<keepdims = 0>(next)
            more = Less(total, most)
          }>
        }""",
    "a for loop that slices by its turn and swaps its states": """
        model (float[3] x, int64 n) => (float[?] a, float[?] b) <int64[1] zero = {0}, float[1] one = {1}> {
          a, b = Loop(n, "", x, one) <body = body (int64 i, bool go, float[?] p, float[?] q) => (bool still, float[?] r, float[?] s) {
            still = Identity(go)
            end = Unsqueeze(i, zero)
            part = Slice(x, zero, end)
            count = Cast<to = 1>(i)
            total = ReduceSum(part)
            r = Sum(q, total, count)
            s = Identity(p)
          }>
        }""",
    "branches on a size and on data": """
        model (float[3] x, int64 n) => (float[3] y) <int64 three = {3}> {
          size = Size(x)
          fits = Equal(size, three)
          z = If(fits) <then_branch = a () => (float[3] r) { r = Neg(x) }, else_branch = b () => (float[3] s) { s = Abs(x) }>
          many = Greater(n, three)
          y = If(many) <then_branch = c () => (float[3] t) { t = Mul(z, z) }, else_branch = d () => (float[3] u) { u = Identity(z) }>
        }""",
    "a scan backwards along a later axis": """
        model (float[3] x, int64 n) => (float[3] last, float[3, 3] all) <int64[1] one = {1}> {
          column = Unsqueeze(x, one)
          grid = Sub(column, x)
          last, all = Scan(x, grid) <num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
              scan_output_axes = [-1], scan_output_directions = [1], body = body (float[3] s, float[3] g) => (float[3] t, float[3] u) {
            t = Add(s, g)
            u = Mul(s, g)
          }>
        }""",
    "sizes that depend on data": """
        model (float[3] x, int64 n) => (float[?, ?] y) <float zero = {0}, int64 start = {0}, int64 step = {1}> {
          positive = Greater(x, zero)
          places = NonZero(positive)
          picked = Gather(x, places)
          counts = Range(start, n, step)
          reals = Cast<to = 1>(counts)
          column = Transpose(picked)
          y = Mul(column, reals)
        }""",
    "functions with attributes, defaults and calls of others": """
        model (float[3] x, int64 n) => (float[3] y) {
          a = local.Twice<slope = 0.5>(x)
          y = local.Twice(a)
        }
        <domain: "local", opset_import: ["" : 21, "local" : 1]>
        Twice <slope: float = 3.0> (x) => (y) {
          a = local.Leak<s: float = @slope>(x)
          y = local.Leak(a)
        }
        <domain: "local", opset_import: ["" : 21]>
        Leak <s> (x) => (y) {
          one = Constant<value_float = 1.0>()
          a = LeakyRelu<alpha: float = @s>(x)
          y = Sub(a, one)
        }""",
}  # fmt: skip


@pytest.mark.parametrize("name", CONTROL)
def test_control_flow_agrees_with_onnx_runtime(name, tmp_path):
    model = parse(CONTROL[name])
    loaded = load(model, tmp_path)
    for x, n in [((1, -2, 3), 5), ((-1, -2, 0.5), 2), ((4, 1, 2), 0), ((0.1, 0.2, -0.3), 5)]:
        check(loaded, model, {"x": f32(*x), "n": np.array(n)})


def test_random_operators_draw_afresh_from_their_distributions(tmp_path):
    model = parse("""
        model (float[20000] x) => (float[20000] normal, float[20000] uniform) {
          a = RandomNormalLike<mean = 1.5, scale = 1.41421>(x)
          b = RandomNormalLike<mean = 1.5, scale = 1.41421>(x)
          normal = Add(a, b)
          uniform = RandomUniform<shape = [20000], low = -1.0, high = 5.0>()
        }""")
    loaded = load(model, tmp_path)
    draws = [[y.numpy() for y in loaded({"x": f(20000)}).values()] for _ in range(5)]
    assert len({each.tobytes() for pair in draws for each in pair}) == 10
    for normal, uniform in draws:
        assert (normal.mean(), normal.std()) == pytest.approx((3, 2), abs=0.1)
        assert (uniform.min(), uniform.mean(), uniform.max()) == pytest.approx((-1, 2, 5), abs=0.1)
