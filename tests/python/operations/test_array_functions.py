"""What the standard's model leaves out: NumPy's extras, gradients, `compile` and errors."""

import numpy as np
import pytest
from comparing import assert_close, assert_same, check
from scipy.special import logsumexp

import treadle as td

EINSUMS = [
    ("ij,jk", (3, 4), (4, 5)),
    ("ba", (3, 4)),
    ("aB,Bc", (3, 4), (4, 2)),
    ("ii", (4, 4)),
    ("ii->i", (4, 4)),
    ("ijk->", (2, 3, 4)),
    ("i,j->ji", (3,), (4,)),
    ("bi,bi->b", (3, 4), (3, 4)),
    (",i->i", (), (3,)),
    ("bhqd, bhkd -> bhqk", (2, 3, 4, 5), (2, 3, 6, 5)),
    ("...ij,...jk", (2, 1, 3, 4), (5, 4, 2)),
    ("i...i->...", (3, 2, 3)),
    ("a...,a...->...a", (2, 3, 1), (2, 4)),
    ("ij,jk->ik", (3, 1), (4, 5)),
    ("ij,ij->ij", (1, 4), (3, 1)),
    ("ijx,jky->ki", (2, 3, 4), (3, 5, 2)),
    ("iij,jkk->ik", (2, 2, 3), (3, 4, 4)),
    ("bi,oij,bj->bo", (2, 3), (4, 3, 5), (2, 5)),
    ("ab,bc,cd,da", (2, 3), (3, 4), (4, 5), (5, 2)),
    ("ij,jk->ik", (3, 0), (0, 2)),
    ("ij,jk->ik", (0, 3), (3, 2)),
]


@pytest.mark.parametrize("row", EINSUMS, ids=lambda row: row[0])
def test_einsum(row, normal):
    subscripts, *shapes = row
    arrays = [np.asarray(normal(*shape)) for shape in shapes]
    check(td.einsum, [subscripts, *arrays], {}, np.einsum(subscripts, *arrays))
    for exact in [[np.int8(x * 30 % 100) for x in arrays], [x > 0.5 for x in arrays]]:
        assert_same(td.einsum(subscripts, *map(td.tensor, exact)), np.einsum(subscripts, *exact))


def test_einsum_keeps_partial_products_small_and_gives_no_view():
    # From left to right, the first product would have 2^40 elements.
    tall = td.ones((2**20, 2))
    assert td.einsum("ia,ja,jb->ib", tall, tall, tall)[0, 0].item() == 2**21
    x = td.ones((2, 2))
    td.einsum("ii->i", x)[...] = 5
    assert td.sum(x).item() == 4


def test_einsum_rounds_a_narrow_float_once():
    large, small = td.full((2, 2), 512, td.float16), td.full((2, 2), 2**-10, td.float16)
    assert_same(td.einsum("ij,jk,kl", large, large, small), np.full((2, 2), 1024, np.float16))


def test_options_beyond_the_standard(normal):
    x = normal(3, 4)
    check(td.diff, [x, 2, 0], {"prepend": 0, "append": 1.5}, np.diff(x, 2, 0, 0, 1.5))
    check(td.diff, [x, 10**18], {}, np.zeros((3, 0)))
    check(td.diff, [x > 0], {}, np.diff(x > 0))
    check(td.roll, [x, (1, 2), (1, 1)], {}, np.roll(x, 3, 1))
    check(td.roll, [x, -(2**63)], {}, np.roll(x, -(2**63) % 12))
    check(td.tile, [x, 1], {}, x)
    check(td.tril, [x, -(2**99)], {}, np.zeros_like(x))
    check(td.std, [x, 1], {"ddof": 1}, x.std(1, ddof=1))
    check(td.logsumexp, [x * 100, 0], {}, logsumexp(x * 100, 0))
    check(td.tensordot, [x, x, (1, 1)], {}, x @ x.T)
    assert_same(td.mean(td.tensor([2**24 + 1]), dtype=td.float64), np.float64(2**24 + 1))
    assert_same(td.sum(td.tensor([0.75, 1.75]), dtype=td.int32), np.int32(1))
    assert_same(td.linspace(-7, 22, 30, dtype=td.int32), np.arange(-7, 23, dtype=np.int32))
    assert_same(td.linspace(-3e38, 3e38, 3), np.float32([-3e38, 0, 3e38]))
    assert_same(td.linspace(0.1, 0.7, 1), np.float32([0.1]))


def test_copies_share_nothing_with_their_input():
    x = td.ones(3)
    for copy in [td.roll(x, 3), td.tile(x, 1), td.diff(x, 0), td.meshgrid(x)[0]]:
        copy[...] = 0
    assert x.tolist() == [1, 1, 1]


def test_the_gradient_of_a_product_needs_no_division(device):
    rows = [[2, 3, 4], [2, 0, 4], [0, 3, 0], [2.0**-100, 2.0**-100, 2], [np.inf, 2, 3]]
    x = td.tensor(rows, device=device, requires_grad=True)
    td.prod(x, 1).backward(td.ones(5, device=device))
    others = [[12, 8, 6], [0, 8, 0], [0, 0, 0], [2.0**-99, 2.0**-99, 0], [6, np.inf, np.inf]]
    assert_same(x.grad, np.float32(others))


def test_gradients_at_edges():
    flat = td.ones(3, requires_grad=True)
    td.std(flat).backward()
    assert flat.grad.tolist() == [0, 0, 0]
    masked = td.tensor([1e30, -np.inf, 1e30], requires_grad=True)
    td.logsumexp(masked).backward()
    assert masked.grad.tolist() == [0.5, 0, 0.5]


def mixture(xp, x):
    """Most of the functions that have a gradient, for NumPy or Treadle."""
    tiled = xp.tile(xp.roll(xp.flip(x, axis=0), 1, axis=1), (2, 1))
    first, *_ = xp.unstack(xp.moveaxis(x, 0, 1))
    rows, columns = xp.meshgrid(first, x[0], indexing="ij")
    square = xp.einsum("ij,ik->jk", xp.diff(tiled, axis=0), xp.triu(tiled[1:], k=-1))
    return xp.sum(xp.prod(square, axis=0) * xp.std(x, axis=0) + xp.vecdot(rows, columns, axis=0))


def test_a_mixture_has_its_value_and_gradient_also_when_compiled(device, normal):
    x = normal(3, 4).astype(np.float64)
    steps = np.eye(12).reshape(12, 3, 4) * 1e-6
    slopes = [(mixture(np, x + step) - mixture(np, x - step)) / 2e-6 for step in steps]
    leaf = td.tensor(x, td.float32, device, requires_grad=True)

    def value_and_gradient():
        leaf.zero_grad()
        value = mixture(td, leaf)
        value.backward()
        return value.detach(), leaf.grad

    compiled = td.compile(value_and_gradient)
    eager_calls = td.stats(device).eager_calls
    # Each new kernel costs a software GPU a compile.
    for function in [compiled] * 2 if device.is_software else [value_and_gradient, *[compiled] * 2]:
        value, gradient = function()
        assert_close(value, mixture(np, x))
        np.testing.assert_allclose(gradient.numpy().ravel(), slopes, rtol=1e-4, atol=1e-4)
    assert td.stats(device).eager_calls == eager_calls


M = td.ones((2, 3))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: td.einsum("ij,jk", M), td.ArgumentError, "needs 2 operands, got 1"),
        (lambda: td.einsum("i", M), td.ShapeError, r'"i" for shape \(2, 3\)'),
        (lambda: td.einsum("i.j", M), td.ArgumentError, "only letters"),
        (lambda: td.einsum("ii", M), td.ShapeError, "diagonal"),
        (lambda: td.einsum("ij,jk", M, M), td.ShapeError, '"j" must broadcast, got sizes 3 and 2'),
        (lambda: td.einsum("ij->k", M), td.ArgumentError, "each letter of the output"),
        (lambda: td.einsum("ij->ii", M), td.ArgumentError, "each letter of the output"),
        (lambda: td.einsum("...j->j", M), td.ArgumentError, "must keep"),
        (lambda: td.einsum("ij", M, out=M.T), td.ShapeError, "einsum: out must"),
        (lambda: td.tensordot(M, M, 3), td.ShapeError, "lower rank"),
        (lambda: td.tensordot(M, M[:1], (0, 0)), td.ShapeError, "same sizes"),
        (lambda: td.vecdot(M, M[:, :1]), td.ShapeError, "vecdot: axis -1"),
        (lambda: td.moveaxis(M, (0, 1), 0), td.ShapeError, "as many axes"),
        (lambda: td.roll(M, (1, 2, 3), (0, 1)), td.ShapeError, "one shift"),
        (lambda: td.tile(M, -1), td.ShapeError, "negative"),
        (lambda: td.tile(M, 2**62), td.ShapeError, r"tile: .* 2\^59"),
        (lambda: td.tril(M[0]), td.ShapeError, "at least 2 axes"),
        (lambda: td.diff(M, prepend=M.T), td.ShapeError, "diff: prepend"),
        (lambda: td.meshgrid(M), td.ShapeError, "vector"),
        (lambda: td.linspace(0, np.inf, 3), td.ArgumentError, "finite"),
        (lambda: td.linspace(0, 300, 3, dtype=td.uint8), td.ArgumentError, "fit in uint8"),
        (lambda: td.var(M, ddof=1, correction=1), td.ArgumentError, "got both"),
        (lambda: td.mean(M, dtype=td.int32), td.DTypeError, "float type"),
        (lambda: td.finfo(td.int32), td.DTypeError, "finfo"),
        (lambda: td.isdtype(td.int32, "whole"), td.ArgumentError, 'got "whole"'),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()
