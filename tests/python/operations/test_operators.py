"""Operators and indexing."""

import operator

import numpy as np
import pytest
from comparing import assert_close, assert_same

import treadle as td

A = np.array([[1, 2, 3], [4, 2, 0.5]], np.float32)
B = np.array([3, 2, 1], np.float32)
CUBE = np.arange(60).reshape(3, 4, 5)
ARITHMETIC = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow"]


@pytest.mark.parametrize("name", [*ARITHMETIC, "lt", "le", "gt", "ge", "eq", "ne"])
@pytest.mark.parametrize("other", [B, 2, 2.0, np.float32(2), np.float64(2), np.int16(2)], ids=repr)
def test_on_either_side(name, other):
    apply = getattr(operator, name)
    operand = td.tensor(other) if other is B else other
    for result, expected in [
        (apply(td.tensor(A), operand), apply(A, other)),
        (apply(operand, td.tensor(A)), apply(other, A)),
    ]:
        assert result.dtype is (td.float32 if name in ARITHMETIC else td.bool_)
        assert_close(result, expected)


@pytest.mark.parametrize("name", ARITHMETIC)
def test_in_place_writes_the_same_memory(name):
    x = td.tensor(A)
    view = x.T
    assert getattr(operator, f"i{name}")(x, td.tensor(B)) is x
    assert_close(view, getattr(operator, name)(A, B).T)


def test_scalars_keep_their_kind():
    x = td.tensor([1], td.int32)
    assert [(x + s).dtype for s in (True, np.True_, 1, 1.0)] == [td.int32] * 3 + [td.float32]
    assert (td.tensor([0]) + (2**62 + 1)).item() == 2**62 + 1


@pytest.mark.parametrize("apply", [operator.neg, operator.pos, abs])
def test_unary(apply):
    assert_same(apply(td.tensor(A - 2)), apply(A - 2))


def test_matmul():
    assert_close(td.tensor(A) @ td.tensor(B), A @ B)
    x = same = td.tensor(A[:, :2])
    x @= x
    assert x is same
    assert_close(x, A[:, :2] @ A[:, :2])


@pytest.mark.parametrize("name", ["and_", "or_", "xor", "iand", "ior", "ixor"])
def test_bits_of_booleans_and_integers(name):
    apply = getattr(operator, name)
    a, b = np.array([True, True, False, False]), np.array([True, False, True, False])
    assert_same(apply(td.tensor(a), td.tensor(b)), apply(a.copy(), b))
    assert_same(apply(True, td.tensor(b)), apply(True, b))
    assert_same(apply(td.tensor(CUBE), td.tensor(-CUBE[0])), apply(CUBE.copy(), -CUBE[0]))
    assert_same(apply(6, td.tensor(b)), apply(6, b))
    with pytest.raises(td.DTypeError, match="integers and booleans, got float32"):
        apply(td.tensor([2.0]), td.tensor([1]))


@pytest.mark.parametrize(
    "apply", [operator.lshift, operator.rshift, operator.ilshift, operator.irshift]
)
def test_shifts(apply):
    assert_same(apply(td.tensor(CUBE), 2), apply(CUBE.copy(), 2))
    assert_same(apply(1000, td.tensor(CUBE)), apply(1000, CUBE))
    with pytest.raises(td.DTypeError, match="only integers, got float32"):
        apply(td.tensor([2]), 1.0)


def test_invert():
    assert (~td.tensor([True, False])).tolist() == [False, True]
    assert (~td.tensor([2], td.uint8)).tolist() == [253]
    with pytest.raises(td.DTypeError, match="integers and booleans, got float32"):
        ~td.tensor([2.0])


def test_divmod():
    assert [part.tolist() for part in divmod(td.tensor([7, -7]), 2)] == [[3, -4], [1, 1]]
    assert [part.tolist() for part in divmod(7, td.tensor([2, -2]))] == [[3, -4], [1, -1]]
    with pytest.raises(TypeError, match="unsupported operand"):
        divmod(td.ones(2), "2")


@pytest.mark.parametrize(
    "apply", [operator.add, operator.mul, operator.eq, operator.matmul, td.add]
)
@pytest.mark.parametrize("other", [B, [3, 2, 1]])
def test_arrays_and_lists_are_not_operands(apply, other):
    for operands in [(td.tensor(B), other), (other, td.tensor(B))]:
        with pytest.raises(TypeError, match=r"treadle\.tensor\(\)"):
            apply(*operands)


def test_other_types_get_their_turn():
    class Other:
        def __radd__(self, _):
            return "other"

    x = td.ones(2)
    assert x + Other() == "other"
    assert operator.eq(x, None) is False
    for refused in (lambda: x + "1", lambda: pow(x, 2, 3), lambda: np.exp(x), lambda: hash(x)):
        with pytest.raises(TypeError):
            refused()


KEYS = [
    1,
    np.int32(-1),
    (),
    None,
    ...,
    np.s_[1, 2, 3],
    np.s_[::-1, 1::2],
    np.s_[..., None, -2:0:-1],
    np.s_[5:],
    np.s_[-(10**30) : 10**30],
    np.s_[:: -(10**30)],
]


@pytest.mark.parametrize("key", KEYS, ids=str)
def test_basic_indexing_reads_and_writes(key):
    x, expected = td.tensor(CUBE), CUBE.copy()
    assert_same(x[key], np.asarray(CUBE[key]))
    x[key] = -1
    x[key] *= 2
    expected[key] = -2
    assert_same(x, expected)


@pytest.mark.parametrize("source", [td.tensor, np.array, list])
def test_assignment_broadcasts_and_converts(source):
    x = td.zeros((2, 3), td.float64)
    x[:, 1:] = source([1, 2])
    assert x.tolist() == [[0, 1, 2], [0, 1, 2]]
    assert x.assign(source([4, 5, 6])) is x
    assert x.tolist() == [[4, 5, 6], [4, 5, 6]]


@pytest.mark.parametrize("key", [[2, 0, -1], [[1], [0]], [], np.array([1, 1]), td.tensor([2, 1])])
def test_positions_read_a_copy(key):
    x = td.tensor(CUBE)
    assert_same(x[key], CUBE[np.asarray(key, "int64")])
    x[key][...] = 0
    assert_same(x, CUBE)


@pytest.mark.parametrize("key", [3, (0, 0, 0, 0), [3]])
def test_out_of_range_is_an_index_error(key):
    with pytest.raises(IndexError):
        td.tensor(CUBE)[key]


@pytest.mark.parametrize("key", [1.0, "a", [0.5], (0, {1}), np.s_[0.5:]])
def test_other_keys_are_refused(key):
    with pytest.raises(TypeError):
        td.tensor(CUBE)[key]


def test_length_and_iteration():
    x = td.tensor(CUBE)
    assert len(x) == 3
    assert [row.tolist() for row in x] == CUBE.tolist()
    for refused in (len, iter):
        with pytest.raises(TypeError, match="rank 0"):
            refused(td.tensor(1))


def test_methods():
    x = td.tensor(CUBE)
    assert_same(x.T, CUBE.T)
    assert_same(x.mT, CUBE.swapaxes(1, 2))
    assert_same(x.astype(td.float16), CUBE.astype("float16"))
    assert x.reshape(6, -1).shape == x.reshape((6, 10)).shape == (6, 10)
    assert x.T.copy().strides == (12, 3, 1)
    assert x[1].data_ptr() == x.data_ptr() + 20 * 8
    assert x.to(x.device) is x
    assert (x.is_read_only, td.broadcast_to(x, (2, 3, 4, 5)).is_read_only) == (False, True)
