"""NumPy's methods and names, and the errors for PyTorch's."""

import numpy as np
import pytest
from comparing import assert_close, assert_same

import treadle as td

CUBE = (np.arange(24, dtype="float32").reshape(2, 3, 4) * 7 % 11 - 3) / 4
REDUCTIONS = ["sum", "prod", "mean", "var", "std", "max", "min", "argmax", "argmin", "all", "any"]


@pytest.mark.parametrize(
    "code",
    [
        *(f"x.{name}({rest})" for name in REDUCTIONS for rest in ("", "1", "-1, keepdims=True")),
        *(f"x.{name}({rest})" for name in ("cumsum", "cumprod") for rest in ("", "1", "axis=-1")),
        "x.std(0, ddof=1)",
        "x.argsort()",
        "x.argsort(0)",
        "x.nonzero()[2]",
        "x.clip(0, 1)",
        "x.clip(max=1)",
        "x.round()",
        "x.round(1)",
        "x[:1].squeeze()",
        "x.T.flatten()",
        "x.T.ravel()",
        "x.transpose()",
        "x.transpose(1, 2, 0)",
        "x.transpose((1, 2, 0))",
        "x[0, 0].transpose(0)",
        "x.swapaxes(0, 2)",
        "x.take([2, 0], 1)",
        "x.repeat(2)",
        "x.repeat(2, 1)",
        "x.dot(2)",
        "x.dot(x[0, 0])",
        "x.dot(x[0].T)",
        "x.dot(x.mT)",
        "xp.arctan2(xp.absolute(x), xp.power(x, 2) - 1)",
        "xp.isclose(x, 0.5, atol=0.3)",
        "xp.isclose(x, x[0], 0.5)",
    ],
)
def test_as_in_numpy(code):
    assert_close(eval(code, {"x": td.tensor(CUBE), "xp": td}), eval(code, {"x": CUBE, "xp": np}))


def test_methods_that_write():
    x = td.tensor(CUBE)
    x.flatten().fill(0)
    assert x.sort(1) is None
    assert_same(x, np.sort(CUBE, 1))
    x[0].ravel().fill(9)
    assert (x[0].min().item(), x[1].max().item()) == (9, CUBE[1].max())


def test_methods_have_gradients_and_compile():
    x = td.tensor(CUBE, requires_grad=True)
    td.compile(lambda x: x.sum(1).flatten().mean())(x).backward()
    assert_close(x.grad, np.full(CUBE.shape, 1 / 8))


def test_closeness():
    a = td.tensor([np.inf, np.inf, 1, np.nan])
    b = td.tensor([np.inf, -np.inf, np.inf, np.nan])
    assert td.isclose(a, b).tolist() == [True, False, False, False]
    assert td.isclose(a, b, equal_nan=True).tolist() == [True, False, False, True]
    assert td.allclose(td.tensor([1], td.uint8), td.tensor([2], td.uint8), atol=1) is True
    assert td.allclose(a, b) is False
    assert td.array_equal(a[:3], a[:3]) is True
    assert td.array_equal(a[:1], a[:2]) is False


@pytest.mark.parametrize("kind", [float, int, bool])
def test_python_types_mean_what_they_do_in_numpy(kind):
    assert_same(td.tensor(CUBE, device="cpu").astype(kind), CUBE.astype(kind))
    assert td.zeros(2, dtype=kind, device="cpu").dtype == kind


@pytest.mark.parametrize(
    ("code", "hint"),
    [
        ("td.softmax(x, dim=0)", "softmax: write axis= in place of dim="),
        (
            "x.sum(dim=0, keepdim=True)",
            "axis= in place of dim=, and keepdims= in place of keepdim=",
        ),
        ("x.flatten(start_dim=1)", "start_axis= in place of start_dim="),
        ("td.permute(x, dims=(1, 0))", "axes= in place of dims="),
        ("td.zeros(2, 3)", r"zeros: shape is one argument, so write it as the tuple \(2, 3\)"),
        ("td.randn(2, 3, 4, 5, seed=1)", r"the tuple \(2, 3, 4, 5\)"),
        ("td.full(2, 3, 0.5)", r"the tuple \(2, 3\)"),
        ("td.reshape(x, 4, 1)", r"the tuple \(4, 1\)"),
        ("td.full(2, 3, dtype='long')", "the type must be one of"),
        ("td.relu(x, dim=0)", "incompatible function arguments"),
    ],
)
def test_a_misspelled_call_names_the_right_spelling(code, hint):
    with pytest.raises(TypeError, match=hint):
        eval(code, {"x": td.ones((2, 2)), "td": td})


@pytest.mark.parametrize("code", ["x @ q", "q @ x", "x @ q.T", "td.matmul(x, q)", "td.relu(q)"])
def test_a_quantised_weight_names_its_uses(code):
    with pytest.raises((TypeError, AttributeError), match=r"write treadle.linear\(x, weight\)"):
        eval(code, {"x": td.ones((32, 32)), "q": td.quantize(td.ones((32, 32))), "td": td})


def test_every_function_can_be_explained():
    members = [*vars(td).values(), *vars(td.Tensor).values()]
    functions = [member for member in members if hasattr(member, "__nb_signature__")]
    assert td.sum in functions
    for function in functions:
        with pytest.raises(TypeError):
            function(no_such_keyword=1)


def test_a_missing_name_names_its_counterpart():
    x = td.ones(2)
    for name, spelling in [("unsqueeze", "expand_dims"), ("view", "reshape"), ("numel", "x.size")]:
        with pytest.raises(AttributeError, match=spelling):
            getattr(x, name)
        assert not hasattr(x, name)
        assert name not in dir(x)
