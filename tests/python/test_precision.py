import numpy as np
import pytest
from comparing import Counts

import treadle as td


def test_a_scope_makes_a_compiled_function_trace_again():
    counts = Counts()

    @td.compile
    def square(x):
        return x @ x

    x = td.tensor(np.eye(3, dtype=np.float32) * 2)
    square(x)
    with td.Precision.tf32:
        assert square(x).numpy().tolist() == (np.eye(3) * 4).tolist()
        with td.Precision.full:
            square(x)
    square(x)
    assert counts.traces == 2


def test_products_take_a_precision():
    x = td.ones((1, 2, 3, 3))
    tf32 = td.Precision.tf32
    assert td.matmul(x, x, precision=tf32).numpy().max() == 3
    assert td.linear(x, x[0, 0], precision=tf32).numpy().max() == 3
    assert td.conv2d(x, x, precision=tf32).item() == 18


def test_leaving_a_scope_that_was_not_entered_is_an_error():
    with pytest.raises(td.ArgumentError, match="has not entered"):
        td.Precision.tf32.__exit__(None, None, None)
