"""Attention over the live part of a cache."""

import re

import numpy as np
import pytest

import treadle as td


def attention(query, key, value, is_causal):
    """In float64, with the last query at the last key."""
    scores = query.astype(float) @ key.mT / np.sqrt(query.shape[-1])
    if is_causal:
        queries, keys = scores.shape[-2:]
        scores = np.where(np.tri(queries, keys, keys - queries), scores, -np.inf)
    weights = np.exp(scores)
    return weights / weights.sum(-1, keepdims=True) @ value


def test_decoding_is_one_trace(device, normal):
    keys, values = td.full((1, 2, 9, 8), np.nan), td.full((1, 2, 9, 8), np.nan)

    @td.compile
    def step(query, key, value, at):
        keys[:, :, at] = key
        values[:, :, at] = value
        return td.scaled_dot_product_attention(
            query, keys, values, enable_gqa=True, key_lengths=at + 1
        )

    query, key, value = normal(1, 4, 9, 8), normal(1, 2, 9, 8), normal(1, 2, 9, 8)
    before = td.stats(device)
    rows = [
        step(*(td.tensor(x[:, :, at : at + 1]) for x in (query, key, value)), td.tensor([at]))
        for at in range(9)
    ]
    after = td.stats(device)
    assert (after.traces, after.eager_calls) == (before.traces + 1, before.eager_calls)
    expected = attention(query, key.repeat(2, 1), value.repeat(2, 1), True)
    np.testing.assert_allclose(td.concatenate(rows, 2).numpy(), expected, atol=1e-5)


def test_layers_share_one_check_and_one_recording(device):
    caches = [td.zeros((1, 2, 9, 8)) for _ in range(6)]

    @td.compile
    def step(x, at):
        x = x * 2
        for cache in caches:
            cache[:, :, at] = x
            x = td.scaled_dot_product_attention(x, cache, cache, key_lengths=2 * at)
        return x

    x = td.ones((1, 2, 1, 8))
    plan = step.plan(x, td.tensor([1]))
    assert plan.count("key_lengths must be") == 1
    if td.Device(device).kind != "cpu":
        assert int(re.search(r"in (\d+) submissions", plan)[1]) <= 5
    for _ in range(3):
        np.testing.assert_allclose(step(x, td.tensor([0])).numpy(), 0)
        with pytest.raises(td.ArgumentError, match="key_lengths must be from 0"):
            step(x, td.tensor([5])).numpy()


@pytest.mark.parametrize("is_causal", [False, True])
def test_gradients_ignore_dead_keys(normal, is_causal):
    arrays = [normal(2, 2, rows, 4).astype(float) for rows in (3, 7, 7)]
    lengths = [5, 3]
    for batch, length in enumerate(lengths):
        arrays[1][batch, :, length:] = arrays[2][batch, :, length:] = np.nan

    def loss(query, key, value):
        return sum(
            attention(query[b], key[b, :, :n], value[b, :, :n], is_causal).sum()
            for b, n in enumerate(lengths)
        )

    leaves = [td.tensor(x, requires_grad=True) for x in arrays]
    td.scaled_dot_product_attention(
        *leaves, is_causal=is_causal, key_lengths=td.tensor(lengths)
    ).sum().backward()
    steps = [normal(*x.shape) * np.float64(1e-6) for x in arrays]
    change = loss(*map(np.add, arrays, steps)) - loss(*map(np.subtract, arrays, steps))
    slope = sum((leaf.grad.numpy() * step).sum() for leaf, step in zip(leaves, steps, strict=True))
    assert slope == pytest.approx(change / 2, rel=1e-6)


@pytest.mark.parametrize(
    ("lengths", "error", "message"),
    [
        ([8], td.ArgumentError, "key_lengths must be from 0 to the number of keys"),
        ([3, -1], td.ArgumentError, "key_lengths must be from 0"),
        ([1, 2, 3], td.ShapeError, "one for each batch"),
        ([1.0], td.DTypeError, "must be integers"),
    ],
)
def test_bad_lengths_are_named(device, lengths, error, message):
    x = td.ones((2, 7, 4))
    with pytest.raises(error, match=message):
        td.scaled_dot_product_attention(x, x, x, key_lengths=td.tensor(lengths)).numpy()
