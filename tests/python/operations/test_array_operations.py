"""Each binding hands its arguments on as NumPy's function of the same name takes them."""

import math

import numpy as np
import pytest
from comparing import assert_close, assert_same, check

import treadle as td

X = np.random.default_rng(1).standard_normal((2, 3, 4), dtype=np.float32)
POSITIVE = np.abs(X) + 0.5
WHOLE = np.round(POSITIVE[0] - 0.5)
INDICES = np.array([[[3, 0]], [[1, -1]]]).repeat(3, axis=1)
REDUCTIONS = ["sum", "mean", "var", "max", "min", "argmax", "argmin"]
NOT_IN_NUMPY = {
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "erf": np.vectorize(math.erf),
    "contiguous": np.ascontiguousarray,
}

COMPUTING = [
    *((name, [POSITIVE], {}) for name in ["sqrt", "rsqrt", "log"]),
    *((name, [X], {}) for name in ["negative", "abs", "exp", "sin", "cos", "erf", "contiguous"]),
    ("logical_not", [WHOLE], {}),
    ("clip", [X, -0.5, X[0]], {}),
    ("clip", [X], {"min": 0}),
    ("clip", [X], {"max": 0}),
    ("where", [X > 0, X, -1.0], {}),
    ("matmul", [X, X[0].T], {}),
    *((name, [X], {}) for name in REDUCTIONS),
    *((name, [X, 1], {"keepdims": True}) for name in REDUCTIONS),
    ("sum", [X], {"axis": (0, -1)}),
    ("sum", [X], {"axis": ()}),
    ("var", [X], {"axis": np.int64(2), "ddof": 1}),
    *(("pad", [X, width], {}) for width in [1, (2,), (1, 2), [(1, 2)], [(0, 1), (2, 0), (1, 1)]]),
    ("pad", [X, 1], {"constant_values": 2.5}),
    ("pad", [X, 1, "reflect"], {}),
    ("take", [X, np.array([5, -1])], {}),
    ("take", [X, [2, 0], 1], {}),
    ("take", [X, 1], {"axis": 2}),
    ("take_along_axis", [X, INDICES], {"axis": -1}),
    ("take_along_axis", [X, np.array([7, 0]), None], {}),
]

VIEWS = [
    ("reshape", [(4, -1)]),
    ("transpose", []),
    ("transpose", [(1, 0, 3, 2)]),
    ("matrix_transpose", []),
    ("swapaxes", [0, -1]),
    ("broadcast_to", [(2, 5, 3, 4)]),
    ("squeeze", []),
    ("squeeze", [1]),
    ("expand_dims", [(0, -1)]),
]


@pytest.mark.parametrize(("name", "arguments", "options"), COMPUTING, ids=[c[0] for c in COMPUTING])
def test_computing(name, arguments, options):
    reference = NOT_IN_NUMPY.get(name) or getattr(np, name)
    check(getattr(td, name), arguments, options, reference(*arguments, **options))


@pytest.mark.parametrize("op", td.BinaryOp)
@pytest.mark.parametrize("operands", [(WHOLE, WHOLE[::-1] + 1), (WHOLE, 1), (1.0, WHOLE + 1)])
def test_binary(op, operands):
    expected = getattr(np, op.name)(*operands)
    check(getattr(td, op.name), operands, {}, expected)
    check(td.binary, [op, *operands], {}, expected)


@pytest.mark.parametrize(("name", "arguments"), VIEWS)
def test_views(name, arguments):
    array = X[:, None]
    x = td.tensor(array)
    view = getattr(td, name)(x, *arguments)
    assert_same(view, getattr(np, name)(array, *arguments))
    assert view.data_ptr() == x.data_ptr()


def test_flatten_and_permute():
    x = td.tensor(X)
    assert_same(td.flatten(x), X.ravel())
    assert_same(td.flatten(x, 1), X.reshape(2, 12))
    assert_same(td.flatten(x, end_axis=1), X.reshape(6, 4))
    assert_same(td.permute(x, [2, 0, 1]), X.transpose(2, 0, 1))


@pytest.mark.parametrize("name", ["concatenate", "stack"])
@pytest.mark.parametrize("axis", [[], [-1]])
def test_joining(name, axis):
    tensors = (td.tensor(X), td.tensor(POSITIVE))
    check(getattr(td, name), [tensors, *axis], {}, getattr(np, name)([X, POSITIVE], *axis))
    with pytest.raises(td.DTypeError, match=f"{name}: items must be tensors"):
        getattr(td, name)([X])


@pytest.mark.parametrize("arguments", [[2], [[2], 1], [range(20), -1]])
def test_split(arguments):
    parts = td.split(td.tensor(X), *arguments)
    for part, expected in zip(parts, np.split(X, *arguments), strict=True):
        assert_same(part, expected)


def test_broadcasting_shapes():
    assert td.broadcast_shapes((2, 1, 1), (3, 1), 4) == (2, 3, 4)
    assert td.broadcast_shapes() == ()
    assert td.is_broadcastable((2, 1), (3,))
    assert not td.is_broadcastable((2,), (3,))


@pytest.mark.parametrize("dtype", ["int8", "int16", "int32", "uint8", "uint16", "uint32", "uint64"])
def test_indices_may_have_any_of_numpys_integer_types(dtype):
    indices = np.array([1, 0, 1], dtype)
    assert_same(td.tensor(X)[indices], X[indices])
    assert_same(td.take(td.tensor(X), indices[0], 2), np.take(X, indices[0], 2))


def test_take_along_axis_defaults_to_the_last():
    result = td.take_along_axis(td.tensor(X), td.tensor(INDICES))
    assert_close(result, np.take_along_axis(X, INDICES, -1))
