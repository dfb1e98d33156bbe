"""Each binding takes torch.nn.functional's arguments, in its order and with its defaults."""

import math

import numpy as np
import pytest
from comparing import assert_close, check
from numpy.lib.stride_tricks import sliding_window_view

import treadle as td

X = np.linspace(-3, 3, 24, dtype=np.float32).reshape(2, 3, 4)
SLOPES = np.array([0.1, 0.2, 0.3], np.float32)
SOFTPLUS = np.log1p(np.exp(X))


def softmax(x, axis=-1):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def elu(alpha):
    return np.where(X > 0, X, alpha * np.expm1(X))


DEFAULT_ACTIVATIONS = {
    "identity": X,
    "relu": np.maximum(X, 0),
    "leaky_relu": np.maximum(X, 0.01 * X),
    "prelu": np.maximum(X, 0.25 * X),
    "elu": elu(1),
    "selu": 1.05070098 * elu(1.67326324),
    "sigmoid": 1 / (1 + np.exp(-X)),
    "tanh": np.tanh(X),
    "silu": X / (1 + np.exp(-X)),
    "mish": X * np.tanh(SOFTPLUS),
    "softplus": SOFTPLUS,
    "gelu": X / 2 * (1 + np.vectorize(math.erf)(X / math.sqrt(2))),
    "gelu_tanh": X / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (X + 0.044715 * X**3))),
    "softmax": softmax(X),
    "log_softmax": np.log(softmax(X)),
}


@pytest.mark.parametrize("kind", td.ActivationKind)
def test_activation_defaults(kind):
    expected = DEFAULT_ACTIVATIONS[kind.name]
    check(td.activation, [X, td.Activation(kind)], {}, expected)
    if kind.name not in ("prelu", "gelu_tanh"):
        check(getattr(td, kind.name), [X], {}, expected)


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("swish", [], DEFAULT_ACTIVATIONS["silu"]),
        ("leaky_relu", [0.5], np.maximum(X, 0.5 * X)),
        ("prelu", [0.5], np.maximum(X, 0.5 * X)),
        ("prelu", [SLOPES], np.maximum(X, SLOPES[:, None] * X)),
        ("elu", [2], elu(2)),
        ("softplus", [2, 1], np.where(2 * X > 1, X, np.log1p(np.exp(2 * X)) / 2)),
        ("gelu", ["tanh"], DEFAULT_ACTIVATIONS["gelu_tanh"]),
        ("softmax", [1], softmax(X, 1)),
        ("softmax", [None], softmax(X, None)),
        ("log_softmax", [0], np.log(softmax(X, 0))),
        ("activation", [td.Activation(td.ActivationKind.elu, alpha=3)], elu(3)),
    ],
)
def test_activation_arguments(name, arguments, expected):
    check(getattr(td, name), [X, *arguments], {}, expected)


def windows(x, kernel, stride=1, padding=0, dilation=1, fill=0.0):
    """(batch, channels, positions..., kernel...)"""
    axes = range(2, x.ndim)
    padded = np.pad(x, [(0, 0)] * 2 + [(padding, padding)] * len(axes), constant_values=fill)
    view = sliding_window_view(padded, [dilation * (kernel - 1) + 1] * len(axes), tuple(axes))
    return view[:, :, *[np.s_[::stride]] * len(axes), *[np.s_[::dilation]] * len(axes)]


def convolve(x, weight, bias=0, stride=1, padding=0, dilation=1, groups=1):
    space, taps = "xyz"[: x.ndim - 2], "uvw"[: x.ndim - 2]
    patches = np.split(windows(x, weight.shape[-1], stride, padding, dilation), groups, 1)
    parts = [
        np.einsum(f"nc{space}{taps},oc{taps}->no{space}", patch, part)
        for patch, part in zip(patches, np.split(weight, groups), strict=True)
    ]
    return np.concatenate(parts, 1) + np.reshape(bias, (-1, *[1] * len(space)))


@pytest.mark.parametrize("axes", [1, 2, 3])
def test_convolution(axes, normal):
    conv = getattr(td, f"conv{axes}d")
    x, weight, bias = normal(2, 4, *[7] * axes), normal(6, 4, *[3] * axes), normal(6)
    check(conv, [x, weight], {}, convolve(x, weight))
    check(conv, [x, weight], {"padding": "same"}, convolve(x, weight, padding=1))
    check(conv, [x, weight], {"stride": (2,) * axes}, convolve(x, weight, stride=2))
    arguments = [x, weight[:, :2], bias, 4, 1, 3, 2]
    check(conv, arguments, {}, convolve(*arguments))


def test_pooling(normal):
    x, last = normal(1, 2, 7, 7), (-2, -1)
    check(td.max_pool2d, [x, 2], {}, windows(x, 2, 2).max(last))
    check(td.max_pool2d, [x, (3, 3), 4, 1, 2], {}, windows(x, 3, 4, 1, 2, -np.inf).max(last))
    check(td.avg_pool2d, [x, 2], {}, windows(x, 2, 2).mean(last))
    check(td.avg_pool2d, [x, 3, 2, 1], {}, windows(x, 3, 2, 1).mean(last))
    inside = np.nanmean(windows(x, 3, 2, 1, fill=np.nan), last)
    check(td.avg_pool2d, [x, 3, 2, 1, False, False], {}, inside)
    check(td.avg_pool2d, [x, 2], {"divisor_override": 3}, windows(x, 2, 2).sum(last) / 3)
    check(td.adaptive_avg_pool2d, [x, (1, 7)], {}, x.mean(2, keepdims=True))
    for pool in (td.max_pool2d, td.avg_pool2d):
        assert pool(td.tensor(x), 2, ceil_mode=True).shape == (1, 2, 4, 4)


def test_linear_and_embedding(normal):
    weight, bias = normal(5, 4), normal(5)
    check(td.linear, [X, weight], {}, X @ weight.T)
    check(td.linear, [X, weight, bias], {}, X @ weight.T + bias)
    check(td.embedding, [np.array([[4, 0]]), weight], {}, weight[[[4, 0]], :])


def test_batch_norm(normal):
    x, mean, variance, weight, bias = normal(6, 3), normal(3), SLOPES, normal(3), normal(3)
    check(td.batch_norm, [x, 1, 4e-5], {}, (x - 1) / math.sqrt(5e-5))
    expected = (x - mean) / np.sqrt(variance + 0.5) * weight + bias
    check(td.batch_norm, [x, mean, variance, weight, bias, False, 0.1, 0.5], {}, expected)
    expected = (x - x.mean(0)) / np.sqrt(x.var(0) + 1e-5)
    check(td.batch_norm, [x, None, None], {"training": True}, expected)
    running = td.tensor(mean)
    td.batch_norm(td.tensor(x), running, td.tensor(variance), None, None, True, 0.25)
    assert_close(running, 0.75 * mean + 0.25 * x.mean(0))


def test_layer_norm(normal):
    def normalized(axis, eps):
        return (X - X.mean(axis, keepdims=True)) / np.sqrt(X.var(axis, keepdims=True) + eps)

    weight, bias = normal(4), normal(4)
    check(td.layer_norm, [X, (3, 4)], {}, normalized((1, 2), 1e-5))
    check(td.layer_norm, [X, 4, weight, bias, 0.5], {}, normalized(2, 0.5) * weight + bias)


def test_attention(normal):
    q, k, v, mask = normal(2, 3, 4), normal(2, 3, 4), normal(2, 3, 5), normal(3, 3)
    attend, scores = td.scaled_dot_product_attention, q @ k.swapaxes(1, 2)
    causal = np.where(np.tri(3), 0, -np.inf)
    check(attend, [q, k, v], {}, softmax(scores / 2) @ v)
    check(attend, [q, k, v, mask], {"scale": 0.1}, softmax(scores / 10 + mask) @ v)
    check(attend, [q, k, v, None, 0.0, True], {}, softmax(scores / 2 + causal) @ v)
    check(attend, [q, k, v, None, 1.0], {}, np.zeros_like(v))
    expected = np.repeat(softmax(scores / 2) @ v, 2, 0)
    check(attend, [np.repeat(q, 2, 0), k, v], {"enable_gqa": True}, expected)


def test_cross_entropy(normal):
    logits, target = normal(4, 3), np.array([2, 0, 1, 0])
    all_losses = -np.log(softmax(logits))
    losses = all_losses[range(4), target]
    for weight, options, expected in [
        (None, {}, losses.mean()),
        (SLOPES, {"reduction": "none"}, losses * SLOPES[target]),
        (None, {"ignore_index": 0}, losses[target != 0].mean()),
        (None, {"label_smoothing": 0.25}, 0.75 * losses.mean() + 0.25 * all_losses.mean()),
    ]:
        check(td.cross_entropy, [logits, target, weight], options, expected)


def test_dropout():
    x = td.ones(10000)
    assert set(td.dropout(x).tolist()) == {0, 2}
    dropped = td.dropout(x, 0.75, seed=3).numpy()
    assert (dropped == 0).mean() == pytest.approx(0.75, abs=0.02)
    check(td.dropout, [x, 0.75], {"seed": 3}, dropped)
    check(td.dropout, [X, 0.5, False], {}, X)
