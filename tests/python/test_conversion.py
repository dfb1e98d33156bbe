"""Python data into tensors, and back."""

import copy
import pickle

import numpy as np
import pytest
from comparing import assert_same

import treadle as td

NUMPY_TYPES = ["float32", "float64", "float16", "int32", "int64", "uint8", "bool"]
CUBE = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


@pytest.mark.parametrize("name", NUMPY_TYPES)
def test_arrays_keep_their_type(name):
    array = CUBE.astype(name)
    x = td.tensor(array)
    assert (str(x.dtype), x.dtype.itemsize) == (name, array.itemsize)
    assert (x.shape, x.strides, x.ndim, x.size) == ((2, 3, 4), (12, 4, 1), 3, 24)
    assert_same(x, array)
    assert x.tolist() == array.tolist()
    assert type(x[0, 0, 1].item()) is type(array[0, 0, 1].item())


def packed_field():
    records = np.zeros(5, dtype=[("tag", "u1"), ("value", "<f4")])
    records["value"] = np.arange(5)
    return records["value"]


@pytest.mark.parametrize(
    "array",
    [
        CUBE.T,
        CUBE[::-1, 1:, ::-2],
        CUBE.astype(">f4"),
        np.broadcast_to(CUBE[0, 0], (3, 4)),
        packed_field(),
        np.frombuffer(b"\0" + CUBE.tobytes(), np.float32, offset=1),
        CUBE[:, :0],
        np.array(2.5, np.float32),
        np.float32(2.5),
    ],
)
def test_any_layout_is_read(array):
    assert_same(td.tensor(array), np.asarray(array, "=f4"))


def test_tensor_and_numpy_both_copy():
    array = CUBE.copy()
    x = td.tensor(array)
    array[:] = -1
    x.numpy()[:] = -2
    np.asarray(x)[:] = -3
    td.tensor(x).assign(-4)
    assert_same(x, CUBE)


@pytest.mark.parametrize(
    ("data", "name"),
    [
        (1.5, "float32"),
        (2**62 + 1, "int64"),
        (True, "bool"),
        ([], "float32"),
        ([[], []], "float32"),
        ([[1, 2], (3, 4)], "int64"),
        ([True, 2], "int64"),
        ([1, 2.5], "float32"),
        (range(3), "int64"),
        ([np.int8(1), np.float16(2)], "float32"),
        ([np.arange(2), np.arange(2)], "int64"),
        ([np.full(2, 0.1), np.full(2, 0.2)], "float64"),
        ([[np.ones(2, "uint8")], [np.zeros(2, "uint8")]], "uint8"),
        ([np.ones(2, "uint8"), np.ones(2, "float16")], "float32"),
        ([np.ones(2, "uint8"), [1, 300]], "int64"),
        ([np.ones(2, "int16")], "int16"),
    ],
)
def test_python_data(data, name):
    assert_same(td.tensor(data), np.array(data, name))


@pytest.mark.parametrize("dtype", [td.float64, "float64", np.float64, np.dtype("f8")])
def test_dtype_spellings_and_no_rounding_on_the_way(dtype):
    assert_same(td.tensor([0.1], dtype, "cpu"), np.array([0.1]))


@pytest.mark.parametrize(
    "data", [[[1], [2, 3]], [1, [2]], [[1], 2], [[], [1]], [[], [[]]], [[], 1]]
)
def test_ragged_lists_are_refused(data):
    with pytest.raises(td.ShapeError, match="regular"):
        td.tensor(data)


def test_a_list_that_holds_itself_is_refused():
    endless = []
    endless.append(endless)
    with pytest.raises(td.ShapeError):
        td.tensor(endless)


@pytest.mark.parametrize("data", ["12", [None], 1j, {1: 2}, np.array([1j]), np.array(["a"])])
def test_other_data_is_refused(data):
    with pytest.raises(td.DTypeError, match="tensor: "):
        td.tensor(data)


@pytest.mark.parametrize(("value", "dtype"), [(2**64, None), (256, td.uint8), (2**31, td.int32)])
def test_integers_must_fit(value, dtype):
    with pytest.raises(td.ArgumentError, match=str(value)):
        td.tensor([value], dtype)


def test_bfloat16_is_read_as_float32():
    x = td.tensor([1.0, 1.00390625, 1.01171875], td.bfloat16)
    assert x.dtype is td.bfloat16
    assert_same(x, np.array([1, 1, 1.015625], np.float32))


def test_array_protocol():
    x = td.tensor(CUBE)
    np.testing.assert_array_equal(np.asarray(x.T, "int32"), CUBE.T.astype("int32"), strict=True)
    with pytest.raises(ValueError, match="from_dlpack"):
        np.asarray(x, copy=False)


def test_python_numbers():
    assert (int(td.tensor([-2.75])), float(td.tensor(3)), bool(td.tensor([[0.0]]))) == (
        -2,
        3,
        False,
    )
    assert type(int(td.tensor(True))) is int
    assert "abc"[td.tensor(1)] == "b"
    for convert in (bool, int, float, td.Tensor.item):
        with pytest.raises(td.ShapeError, match=r"one element, got shape \(2,\)"):
            convert(td.ones(2))
    with pytest.raises(TypeError):
        range(td.tensor(1.0))


def test_a_format_applies_to_the_only_element():
    x = td.tensor([2.0, 3.0])
    assert (f"{td.sum(x):.2f}", f"{td.argmax(x):03d}", f"{x}") == ("5.00", "001", repr(x))
    with pytest.raises(td.ShapeError, match="format: "):
        f"{x:.2f}"


def test_repr_shows_values_and_type():
    text = repr(td.tensor([1.5, -2.0], td.float16))
    assert all(part in text for part in ("1.5", "-2", "float16"))
    assert (repr(td.bool_), str(td.bool_), f"{td.int32}") == ("treadle.bool_", "bool", "int32")


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
@pytest.mark.parametrize("array", [CUBE, CUBE[:0], CUBE[0, 0, 1]])
def test_copies_and_pickles_are_independent(clone, array):
    x = td.tensor(array, td.bfloat16).T
    cloned = clone(x)
    x.assign(-1)
    assert (cloned.dtype, cloned.device) == (td.bfloat16, x.device)
    assert_same(cloned, np.asarray(array.T))
    assert (clone(td.int32), clone(x.device)) == (td.int32, x.device)


def test_a_copy_of_a_leaf_is_a_leaf_of_its_own():
    weight = td.ones(2, requires_grad=True)
    twin = copy.deepcopy(weight)
    td.sum(twin * 3).backward()
    assert (twin.grad.tolist(), weight.grad) == ([3, 3], None)
    assert not copy.deepcopy(weight * 2).requires_grad


@pytest.mark.parametrize(
    "call",
    [
        lambda: td.zeros(b"ab"),
        lambda: td.zeros(""),
        lambda: td.split(td.ones(2), 2.0),
        lambda: td.pad(td.ones(2), 1.5),
        lambda: td.save_all("never.npz", [td.ones(2)]),
    ],
)
def test_an_argument_of_the_wrong_type_is_named(call):
    with pytest.raises(td.DTypeError, match=r"expected .*, got (bytes|str|float|list)"):
        call()


def test_creation():
    assert_same(td.arange(1e8, 1e8 + 3, dtype=td.int64), np.arange(10**8, 10**8 + 3))
    assert (td.empty((2, 3)).shape, td.empty(2).dtype) == ((2, 3), td.float32)
    assert_same(td.zeros(()), np.zeros((), "float32"))
    assert_same(td.ones(np.array([2, 1]), td.uint8), np.ones((2, 1), "uint8"))
    assert_same(td.full(2, fill_value=7), np.full(2, 7))
    assert_same(td.full([2], 0.5, device="cpu"), np.full(2, 0.5, "float32"))
    assert_same(td.arange(4), np.arange(4))
    assert_same(td.arange(2, 5, dtype=td.int32), np.arange(2, 5, dtype="int32"))
    assert_same(td.arange(1, 0, -0.25), np.arange(1, 0, -0.25, dtype="float32"))


@pytest.mark.parametrize(("draw", "mean", "variance"), [(td.rand, 0.5, 1 / 12), (td.randn, 0, 1)])
def test_random_draws(draw, mean, variance):
    values = draw(40000, seed=2**64 - 1).numpy()
    assert (values.mean(), values.var()) == pytest.approx((mean, variance), abs=0.03)
    assert_same(draw(40000, seed=2**64 - 1), values)
    assert draw(8, td.float64).tolist() != draw(8, td.float64).tolist()


@pytest.mark.parametrize("value", [0.1, -0.0, 1e-45, float("inf")])
def test_reading_one_float_runs_no_kernel(device, value):
    x = td.tensor(np.array([[7, 7], [7, value]], "float32"), requires_grad=True)[1:, 1]
    before = td.stats("cpu").launches
    assert repr(x.item()) == repr(float(np.float32(value)))
    assert td.stats("cpu").launches == before
