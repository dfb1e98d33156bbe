"""Sorting, searching, sets and running totals, against NumPy."""

import numpy as np
import pytest
from comparing import Counts, assert_close, assert_same

import treadle as td

TYPES = ["float16", "float32", "float64", "bool"]
TYPES += [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]


def varied(shape, dtype, seed=0):
    """With many ties, and the type's extremes."""
    generator = np.random.default_rng(seed)
    if dtype == "bool":
        return generator.random(shape) < 0.5
    if np.dtype(dtype).kind == "f":
        pool = [np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, *generator.standard_normal(30)]
    else:
        least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
        pool = [least, most, most - 1, 0, *generator.integers(least, most, 30, dtype).tolist()]
    return generator.choice(np.array(pool, dtype), shape)


def stable_order(array, axis, descending):
    if not descending:
        return np.argsort(array, axis, stable=True)
    return np.flip(
        array.shape[axis] - 1 - np.argsort(np.flip(array, axis), axis, stable=True), axis
    )


def check_order(array, axis, descending, k):
    x, order = td.tensor(array), stable_order(array, axis, descending)
    in_order = np.take_along_axis(array, order, axis)
    assert_same(td.argsort(x, axis=axis, descending=descending), order)
    got = td.sort(x, axis=axis, descending=descending)
    assert_same(got, in_order)
    is_zero = in_order == 0
    assert (np.signbit(got.numpy()[is_zero]) == np.signbit(in_order[is_zero])).all()
    best = td.topk(x, k, axis, descending)
    assert_same(best.indices, np.take(order, range(k), axis))
    assert_same(best.values, np.take(in_order, range(k), axis))


@pytest.mark.parametrize("dtype", TYPES)
def test_sort_argsort_and_topk(dtype):
    for shape, axis, k in [((7, 70, 3), 1, 5), ((4, 0), 0, 2), ((3, 0), 1, 0), ((5003,), -1, 50)]:
        check_order(varied(shape, dtype), axis, False, k)
        check_order(varied(shape, dtype), axis, True, k)


def test_on_each_device(device):
    array = varied((3, 30), "float32")
    check_order(array, -1, True, 4)
    members = td.tensor(array[0, :9])
    assert_same(td.isin(td.tensor(array), members), np.isin(array, array[0, :9]))
    assert_same(td.unique_values(members), np.unique(array[0, :9], equal_nan=False))
    assert_same(td.cumulative_sum(td.tensor(array > 0), axis=1), np.cumsum(array > 0, 1))


def test_a_million_values(normal):
    array = normal(1_200_007)
    x = td.tensor(array)
    check_order(array, 0, True, 1000)
    assert_same(x[x > 0], array[array > 0])
    sums = td.cumulative_sum(abs(x)).numpy()
    np.testing.assert_allclose(sums, np.cumsum(abs(array), dtype=np.float64), rtol=1e-6)
    bins = (abs(array) * 1000).astype(np.int32)
    assert_same(td.bincount(td.tensor(bins)), np.bincount(bins))


def test_out_may_be_the_input_or_wider():
    array = varied((5, 9), "float32")
    x, wide = td.tensor(array), td.empty((5, 9), td.float64, "cpu")
    assert td.sort(x.to("cpu"), axis=0, out=wide) is wide
    assert_same(wide, np.sort(array, 0).astype(np.float64))
    td.sort(x, axis=0, out=x[::-1])
    assert_same(x, np.sort(array, 0)[::-1])
    y = td.arange(6)
    td.cumulative_sum(y[:5], include_initial=True, out=y)
    assert y.tolist() == [0, 0, 1, 3, 6, 10]


@pytest.mark.parametrize("dtype", TYPES)
def test_searchsorted_and_isin(dtype):
    values = varied((4, 9), dtype)
    for size in (0, 1, 2, 3, 8, 37):
        array = varied(200, dtype)[-size:][:size]
        x, wanted = td.tensor(array), td.tensor(values)
        for side in ("left", "right"):
            expected = np.searchsorted(np.sort(array), values, side)
            assert_same(td.searchsorted(td.sort(x), wanted, side=side), expected)
            assert_same(td.searchsorted(x, wanted, side=side, sorter=td.argsort(x)), expected)
        assert_same(td.isin(wanted, x), np.isin(values, array))
        assert_same(td.isin(wanted, x, invert=True), ~np.isin(values, array))


@pytest.mark.parametrize("number", [0.1, 1e9, 1e-9, 0.0, np.inf])
def test_searching_takes_a_tensor_of_rank_0_as_a_comparison_does(number):
    halves, value = td.tensor([0, 0.1, np.inf], td.float16), td.tensor(number)
    assert td.isin(halves, value).tolist() == (halves == value).tolist()
    assert td.searchsorted(halves, value).item() == td.sum(halves < value).item()


def test_searching_compares_mixed_types_and_numbers_by_value():
    small, large = td.tensor([0, 44, 255], td.uint8), td.tensor([1, 2**64 - 1], td.uint64)
    signed = td.tensor([-1, 1, 300])
    assert td.searchsorted(small, signed).tolist() == [0, 1, 3]
    assert td.searchsorted(large, signed).tolist() == [0, 0, 1]
    assert td.searchsorted(signed, large).tolist() == [1, 3]
    assert [td.searchsorted(small, number).item() for number in (300, -1, 44.5)] == [3, 0, 2]
    halves = td.tensor([0.1, np.inf], td.float16)
    assert [td.searchsorted(halves, number, "right").item() for number in (0.1, 1e9)] == [1, 1]
    assert td.isin(signed, small).tolist() == [False] * 3
    assert td.isin(signed, large).tolist() == [False, True, False]
    assert td.isin(halves, 0.1).tolist() == [True, False]
    assert (td.isin(44, small).item(), td.isin(300, small).item()) == (True, False)


def test_searching_takes_a_logarithmic_number_of_steps():
    x = td.arange(2**20, device="cpu")
    counts = Counts()
    assert td.searchsorted(x, x[77 :: 2**19]).tolist() == [77, 77 + 2**19]
    assert counts.launches <= 22


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("shape", [(), (0, 2), (1,), (9, 11)])
def test_unique(dtype, shape):
    array = np.asarray(varied(shape, dtype))
    x, expected = td.tensor(array), np.unique_all(array)
    assert_same(td.unique_values(x), expected.values)
    for result in (td.unique_all(x), td.unique_counts(x), td.unique_inverse(x)):
        for name, got in result._asdict().items():
            assert_same(got, getattr(expected, name))


def test_unique_with_a_size_is_cut_or_padded():
    x = td.tensor([7, 5, 7, 9])
    cut, padded = ([each.tolist() for each in td.unique_all(x, size=size)] for size in (2, 5))
    assert cut == [[5, 7], [1, 0], [1, 0, 1, 2], [1, 2]]
    assert padded == [[5, 7, 9, 0, 0], [1, 0, 3, 0, 0], [1, 0, 1, 2], [1, 2, 1, 0, 0]]


@pytest.mark.parametrize("name", ["cumulative_sum", "cumulative_prod"])
@pytest.mark.parametrize("dtype", TYPES)
def test_running_totals(name, dtype):
    ours, theirs = getattr(td, name), getattr(np, name)
    array = (np.arange(24).reshape(2, 4, 3) % 5 + (dtype != "bool")).astype(dtype)
    x = td.tensor(array)
    for axis, initial in [(0, False), (1, True), (-1, False)]:
        expected = theirs(array, axis=axis, include_initial=initial)
        assert_same(ours(x, axis=axis, include_initial=initial), expected)
    for wanted in ("int8", "uint64", "float32"):
        assert_same(ours(x, axis=1, dtype=wanted), theirs(array, axis=1, dtype=wanted))
    assert ours(x[0, 0, :0], include_initial=True).tolist() == [name == "cumulative_prod"]
    assert ours(x[0, 0, 1]).tolist() == [array[0, 0, 1]]


def test_the_gradient_of_a_running_product_with_zeros():
    rows = np.array([[2, 3, 4, 5], [0, 3, 4, 5], [2, 0, 4, 5], [2, 0, 0, 5], [2, 3, 4, 0]], float)
    weights = np.array([1, -2, 3, 0.5])
    x = td.tensor(rows, td.float32, requires_grad=True)
    td.sum(td.cumulative_prod(x, axis=1) * td.tensor(weights, td.float32)).backward()
    # The products are linear in each factor, so a difference of any size is exact.
    steps = np.cumprod(rows[:, None] + np.eye(4), -1) - np.cumprod(rows[:, None], -1)
    assert_close(x.grad, steps @ weights)


def test_compiled_as_eager(normal):
    def function(x):
        best = td.topk(x * 2, 3)
        ranks = td.searchsorted(td.sort(x[0]), x, "right")
        loss = td.sum(td.cumulative_prod(td.sort(x, axis=0), axis=1)) + td.sum(best.values)
        loss.backward()
        return best.indices, ranks, td.cumulative_sum(td.argsort(x), axis=0)

    compiled, counts = td.compile(function), Counts()
    for _ in range(3):
        array = normal(4, 6)
        ours, theirs = (td.tensor(array, device="cpu", requires_grad=True) for _ in range(2))
        for got, expected in zip(compiled(ours), function(theirs), strict=True):
            assert_same(got, expected.numpy())
        assert_close(ours.grad, theirs.grad.numpy())
    assert counts.eager_calls == 0
    assert td.compile(lambda x: td.topk(x, 1))(td.tensor([1, 5, 2])).indices.tolist() == [1]


@pytest.mark.parametrize(
    ("code", "error", "message"),
    [
        ("td.sort(x, axis=2)", td.ShapeError, "sort: axis 2"),
        ("td.sort(x, axis=0, out=x.T)", td.ShapeError, r"\(2, 3\), got \(3, 2\)"),
        ("td.topk(x, 4)", td.ShapeError, r"\(2, 3\), got 4"),
        ("td.topk(x, -1)", td.ShapeError, "got -1"),
        ("td.searchsorted(x, 1)", td.ShapeError, "one axis"),
        ("td.searchsorted(x[0], 1, side='middle')", td.ArgumentError, "middle"),
        ("td.searchsorted(x[0], 1, sorter=td.arange(2))", td.ShapeError, "sorter"),
        ("td.cumulative_sum(x)", td.ArgumentError, "needs an axis"),
        ("td.cumulative_prod(x[0], dtype='bool')", td.DTypeError, "bool"),
    ],
)
def test_errors(code, error, message):
    with pytest.raises(error, match=message):
        eval(code, {"td": td, "x": td.ones((2, 3))})
