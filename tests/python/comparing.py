import numpy as np

import treadle as td


def assert_same(tensor, expected):
    """In shape, type and every value."""
    np.testing.assert_array_equal(tensor.numpy(), expected, strict=True)


def assert_close(tensor, expected):
    assert tensor.shape == np.shape(expected)
    np.testing.assert_allclose(tensor.numpy(), expected, rtol=2e-5, atol=2e-5)


def check(function, arguments, options, expected):
    """Calls it on tensors in place of the arrays, first without `out` and then with it."""
    arguments = [td.tensor(x) if isinstance(x, np.ndarray) else x for x in arguments]
    result = function(*arguments, **options)
    assert_close(result, expected)
    out = td.full(result.shape, 1, result.dtype)
    assert function(*arguments, **options, out=out) is out
    assert_close(out, expected)


class Counts:
    """How far each of the CPU's `stats` has risen since this was made."""

    def __init__(self):
        self.start = td.stats("cpu")

    def __getattr__(self, name):
        return getattr(td.stats("cpu"), name) - getattr(self.start, name)
