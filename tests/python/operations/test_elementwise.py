"""The elementwise functions against NumPy, over the whole range of each type."""

import itertools

import numpy as np
import pytest
from comparing import assert_same

import treadle as td

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

# The most that each may be off, in units in the last place.
UNARY = {
    **dict.fromkeys(["floor", "ceil", "trunc", "round", "sign", "square", "positive"], 0),
    **dict.fromkeys(["isnan", "isinf", "isfinite", "signbit"], 0),
    **dict.fromkeys(["reciprocal", "sqrt", "expm1", "log1p", "log2", "log10", "atan"], 3),
    **dict.fromkeys(["asin", "acos", "sinh", "cosh", "asinh", "acosh", "atanh"], 4),
    "tan": 5,
}
BINARY = {"copysign": 0, "nextafter": 0, "remainder": 0, "hypot": 2, "atan2": 3}
# On Vulkan each takes a compile, so these stand for the rest.
ON_VULKAN = ["round", "trunc", "isnan", "log10", "sinh", "atan2", "hypot", "remainder"]
INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
INTEGER_FUNCTIONS = ["floor_divide", "remainder", "bitwise_left_shift", "bitwise_right_shift"]


def device_named(name):
    if name == "default":
        return td.default_device()
    try:
        return td.device(name)
    except td.DeviceError as error:
        pytest.skip(str(error))


def edges(dtype):
    info = np.finfo(dtype)
    sizes = [0, 0.5, 1, 1.5, 2, 2.5, 3, 1 - info.epsneg, 1 + info.eps, info.max, np.inf, np.nan]
    return np.array([*sizes, *(-size for size in sizes)], dtype)


def spread(dtype, seed):
    """Every size of normal number, and more of those where the formulas change."""
    generator = np.random.default_rng(seed)
    info = np.finfo(dtype)
    anywhere = 2.0 ** generator.uniform(info.minexp, info.maxexp - 0.01, 3000)
    near_one = 1 + generator.choice([-1, 1], 500) * 2.0 ** generator.uniform(-info.nmant, 0, 500)
    exponents = generator.uniform(0, np.log(float(info.max)) + 1, 1000)
    sizes = np.concatenate([anywhere, near_one, exponents, generator.uniform(0, 3, 3000)])
    return generator.permutation(sizes * generator.choice([-1, 1], sizes.size)).astype(dtype)


def operands_for(name, dtype):
    if name in UNARY:
        return [np.concatenate([edges(dtype), spread(dtype, 1)])]
    pairs = np.array(list(itertools.product(edges(dtype), repeat=2)))
    return [np.concatenate([pairs[:, i], spread(dtype, i)]) for i in range(2)]


def assert_within(result, exact, dtype, ulps):
    actual = result.numpy()
    expected = exact.astype(bool if exact.dtype == bool else dtype)
    assert actual.dtype == expected.dtype
    if expected.dtype == bool:
        return np.testing.assert_array_equal(actual, expected)
    is_special = ~np.isfinite(expected) | (exact == 0)
    np.testing.assert_array_equal(actual[is_special], expected[is_special])
    np.testing.assert_array_equal(np.signbit(actual[exact == 0]), np.signbit(exact[exact == 0]))
    error = np.abs(actual - (exact if ulps else expected))[~is_special]
    allowed = ulps * np.spacing(np.abs(expected[~is_special]) / 2) * 2.0
    if ulps or result.device.kind != "cpu":
        allowed = allowed + np.finfo(dtype).tiny  # a GPU may flush subnormals
    assert np.all(error <= allowed), np.max(error / allowed) * ulps


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("where", "name"),
    [*(("default", name) for name in UNARY | BINARY), *(("vulkan", name) for name in ON_VULKAN)],
)
def test_accuracy_and_special_values(where, name, dtype):
    device = device_named(where)
    if not device.supports(dtype):
        pytest.skip(f"{device} has no {dtype}")
    operands, ulps = operands_for(name, dtype), (UNARY | BINARY)[name]
    exact = getattr(np, name)(*(x.astype(np.longdouble) if ulps else x for x in operands))
    if name == "sign":
        exact = exact + 0
    result = getattr(td, name)(*(td.tensor(x, device=device) for x in operands))
    assert_within(result, exact, dtype, ulps)


@pytest.mark.parametrize("where", ["default", "vulkan"])
def test_floor_divide_of_floats(where):
    a, b = operands_for("floor_divide", "float32")
    # Beside an infinity the standard asks for this, where NumPy follows Python.
    expected = np.where(np.isinf(a) | np.isinf(b), np.floor(a / b), a // b)
    result = td.tensor(a, device=device_named(where)) // td.tensor(b)
    assert_within(result, expected, "float32", 2)
    is_short = np.abs(expected) < 2**21
    np.testing.assert_array_equal(result.numpy()[is_short], expected[is_short])


@pytest.mark.parametrize("where", ["default", "vulkan"])
def test_special_values_of_pow_and_clip(where):
    a = np.array([0, 0.5, 1, 2, 3, np.inf, np.nan], "float32")
    a = np.concatenate([a, -a])
    x = td.tensor(a, device=device_named(where))
    exact = np.pow(*np.broadcast_arrays(a[:, None].astype(np.longdouble), a))
    assert_within(x[:, None] ** x, exact, "float32", 2)
    for column, exponent in enumerate(a.tolist()):
        assert_within(x**exponent, exact[:, column], "float32", 2)
    assert_same(x[:, None, None].clip(x[:, None], x), a[:, None, None].clip(a[:, None], a))


def test_logaddexp():
    a, b = operands_for("logaddexp", "float32")
    result = td.logaddexp(td.tensor(a), td.tensor(b)).numpy()
    np.testing.assert_allclose(result, np.logaddexp(a, b, dtype="float64"), rtol=4e-7, atol=2e-7)


def test_logarithms_of_powers_are_whole():
    exponents = np.arange(-126, 128, dtype="float32")
    assert_same(td.log2(td.tensor(2**exponents)), exponents)
    assert td.log10(td.tensor([10.0**n for n in range(11)])).tolist() == list(range(11))


@pytest.mark.parametrize("towards", [0, np.inf, -np.inf])
def test_nextafter_of_every_float16(towards):
    x = np.arange(2**16, dtype="uint16").view("float16")
    result, expected = td.nextafter(td.tensor(x), towards), np.nextafter(x, np.float16(towards))
    assert_same(result, expected)
    is_moved = ~np.isnan(x) & (x != towards)
    assert np.array_equal(np.signbit(result.numpy()[is_moved]), np.signbit(expected[is_moved]))


def test_nextafter_of_bfloat16():
    x = td.tensor([1, -1, 0, np.inf], td.bfloat16)
    assert td.nextafter(x, 2).tolist() == [1 + 2**-7, -1 + 2**-8, 2**-133, 2.0**128 - 2.0**120]


@pytest.mark.parametrize("name", INTEGER_FUNCTIONS)
@pytest.mark.parametrize(
    ("where", "dtype"), [*(("default", dtype) for dtype in INTEGERS), ("vulkan", "int8")]
)
def test_integers_never_trap(where, dtype, name):
    info = np.iinfo(dtype)
    values = [info.min, info.min + 1, info.max, info.max - 1, -7, -2, -1, 0, 1, 2, 7, 8, 32, 64]
    a = np.array([value for value in values if value >= info.min], dtype)
    x = td.tensor(a, device=device_named(where))
    assert_same(getattr(td, name)(x[:, None], x), getattr(np, name)(a[:, None], a))


def test_a_number_is_not_narrowed():
    x = td.tensor([200, 7], td.uint8)
    assert [(x // 300).tolist(), (x % 300).tolist()] == [[0, 0], [200, 7]]
    assert [(x << 2**32).tolist(), (x >> 256).tolist()] == [[0, 0], [0, 0]]
    with pytest.raises(td.DTypeError, match=r"floor_divide: .* got bool"):
        (x > 1) // True


@pytest.mark.parametrize("decimals", [-2, -1, 1, 3])
def test_round_to_decimals(decimals):
    x = np.array([0.125, -1234.5678, 25, 35, -250, 1e30, np.inf, np.nan])
    np.testing.assert_allclose(td.round(td.tensor(x), decimals), np.round(x, decimals), rtol=1e-15)
    whole = np.arange(-260, 260, dtype="int32")
    assert_same(td.round(td.tensor(whole), decimals), np.round(whole, decimals))


def test_round_to_decimals_that_a_type_lacks():
    x = td.tensor([3e38, 1.25, 0])
    assert td.round(x, 400).tolist() == x.tolist()
    assert td.round(x, -400).tolist() == td.round(td.tensor([5, 2**62, 0]), -30).tolist() == [0] * 3
    assert td.round(td.tensor(2**60 + 29), -1).item() == round(2**60 + 29, -1)


@pytest.mark.parametrize(
    ("name", "point", "slopes"),
    [
        ("asinh", [-1e30], [1e-30]),
        ("acosh", [1e30], [1e-30]),
        ("sinh", [89], [np.cosh(89)]),
        ("atan", [1e30], [0]),
        ("sign", [0], [0]),
        ("round", [np.inf], [0]),
        ("hypot", [0, 0], [0, 0]),
        ("hypot", [3e37, -4e37], [0.6, -0.8]),
        ("atan2", [0, 0], [0, 0]),
        ("atan2", [3e-30, 4e-30], [1.6e29, -1.2e29]),
        ("logaddexp", [2, 2], [0.5, 0.5]),
        ("logaddexp", [-np.inf, 2], [0, 1]),
        ("logaddexp", [-np.inf, -np.inf], [0.5, 0.5]),
        ("remainder", [6, 3], [1, -2]),
        ("copysign", [2, -1], [-1, 0]),
    ],
)
def test_gradients_at_edges(name, point, slopes):
    leaves = [td.tensor(float(value), requires_grad=True) for value in point]
    getattr(td, name)(*leaves).backward()
    assert [leaf.grad.item() for leaf in leaves] == pytest.approx(slopes, rel=1e-5, abs=1e-37)


@pytest.mark.parametrize("where", ["default", "vulkan"])
def test_compiled_as_eager(where, normal):
    def step(x, i):
        x.zero_grad()
        y = td.hypot(td.asinh(x), x % 0.75) + td.floor(x) + ((i << 5) // 3 ^ ~i)
        td.sum(y).backward()
        return y, x.grad

    device = device_named(where)
    x, i = normal(3, 37), np.arange(-18, 19, dtype="int8")
    fused = td.compile(step)(
        td.tensor(x, device=device, requires_grad=True), td.tensor(i).to(device)
    )
    eager = step(td.tensor(x, device="cpu", requires_grad=True), td.tensor(i, device="cpu"))
    for actual, expected in zip(fused, eager, strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)


def test_bad_arguments():
    with pytest.raises(
        td.ShapeError, match=r"glu: axis -1 must have an even size, got shape \(2, 3"
    ):
        td.glu(td.ones((2, 3)))
    with pytest.raises(td.ArgumentError, match="hardtanh: min_val must be at most max_val, got 2"):
        td.hardtanh(td.ones(2), 2, 1)
