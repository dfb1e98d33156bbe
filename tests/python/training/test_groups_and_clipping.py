"""Named parameters, groups, clipping, skipped steps, and copies of an optimiser."""

import copy
import pickle

import numpy as np
import pytest
from comparing import Counts, assert_close, assert_same

import treadle as td

KINDS = [(td.SGD, {"momentum": 0.9}), (td.AdamW, {})]


def leaves(*names):
    return {name: td.tensor([1.0, -2.0 - ord(name)], requires_grad=True) for name in names}


def train(optimizer, weights, steps=3):
    for _ in range(steps):
        optimizer.zero_grad()
        for w in weights.values():
            td.sum(td.sin(w)).backward()
        optimizer.step()


def values_of(tensors):
    return {name: x.tolist() for name, x in tensors.items()}


@pytest.mark.parametrize("is_compiled", [False, True])
@pytest.mark.parametrize("order", [2, 1, 0.5, 3, np.inf])
def test_clip_grad_norm(normal, order, is_compiled):
    arrays = [normal(3, 5), normal(), normal(0), normal(40)]
    weights = [td.zeros(array.shape, requires_grad=True) for array in arrays]
    unused = td.zeros(2, requires_grad=True)

    def clip(scale):
        for w, array in zip(weights, arrays, strict=True):
            w.zero_grad()
            w.backward(td.tensor(array) * scale)
        return td.clip_grad_norm([*weights, weights[0], unused, td.ones(1)], 0.5, order)

    clip = td.compile(clip) if is_compiled else clip
    counts = Counts()
    for scale in [1e-4, 1.0, 7.0]:
        norm = np.linalg.norm(np.concatenate(arrays, None, dtype="f8") * scale, order)
        assert_close(clip(td.tensor(scale)), norm)
        for w, array in zip(weights, arrays, strict=True):
            assert_close(w.grad / scale, array * min(0.5 / norm, 1))
    assert counts.eager_calls == 0


def test_a_float16_norm_does_not_overflow():
    w = td.zeros(4, td.float16, requires_grad=True)
    assert td.clip_grad_norm({"w": w}, 1).item() == 0
    w.grad = td.full(4, 60000, td.float16)
    assert_same(td.clip_grad_norm(w, 1), np.float32(120000))
    assert w.grad.tolist() == [0.5] * 4


@pytest.mark.parametrize(("kind", "options"), KINDS)
def test_groups_act_as_separate_optimisers(kind, options):
    own = {"lr": 0.5, "weight_decay": 0.25} | (
        {"momentum": 0} if options else {"betas": (0.5, 0.6)}
    )
    together, apart = leaves("a", "b", "c"), leaves("a", "b", "c")
    a, b, c = together.values()
    groups = [{"params": iter([a])}, {"params": []}, {"params": [b, c], **own}]
    optimizer = kind(groups, lr=0.1, **options)
    assert optimizer.group_lrs == (0.1, 0.1, 0.5)
    step = td.compile(lambda: train(optimizer, together, 1))
    first, second = kind([apart["a"]], lr=0.1, **options), kind([apart["b"], apart["c"]], **own)
    for _ in range(3):
        step()
        train(first, apart, 1)
        train(second, apart, 1)
        optimizer.group_lrs = [lr / 2 for lr in optimizer.group_lrs]
        first.lr /= 2
        second.lr /= 2
    for name, w in apart.items():
        assert_close(together[name], w.numpy())


def test_lr_serves_groups_only_while_their_rates_agree():
    optimizer = td.SGD([{"params": leaves("a")}, {"params": leaves("b"), "momentum": 0.5}], lr=1)
    optimizer.lr /= 2
    assert optimizer.group_lrs == (0.5, 0.5)
    optimizer.group_lrs = (1, 2)
    for change, message in [
        (lambda: optimizer.lr, "differ, got 1 and 2; use group_lrs"),
        (lambda: setattr(optimizer, "lr", 3), "differ"),
        (lambda: setattr(optimizer, "group_lrs", [3]), "each of 2 groups, got 1"),
        (lambda: setattr(optimizer, "group_lrs", [3, -1]), "got -1"),
    ]:
        with pytest.raises(td.ArgumentError, match=message):
            change()
    assert optimizer.group_lrs == (1, 2)


@pytest.mark.parametrize("file", ["x.npz", "x.safetensors"])
def test_named_state_loads_in_any_order(tmp_path, file):
    weights = leaves("a", "b")
    optimizer = td.AdamW(weights, lr=0.1)
    train(optimizer, {"b": weights["b"]})
    train(optimizer, weights, 1)
    assert set(optimizer.state) == {
        f"{k}.{n}" for k in ("step", "exp_avg", "exp_avg_sq") for n in "ab"
    }
    assert (optimizer.state["step.a"].item(), optimizer.state["step.b"].item()) == (1, 4)
    td.save_all(tmp_path / file, optimizer.state)
    others = {name: td.tensor(weights[name], requires_grad=True) for name in "ba"}
    resumed = td.AdamW(others, lr=0.1)
    resumed.load_state(td.load_all(tmp_path / file))
    train(optimizer, weights)
    train(resumed, others)
    assert values_of(others) == values_of(weights)


@pytest.mark.parametrize("is_compiled", [False, True])
@pytest.mark.parametrize(("kind", "options"), KINDS)
def test_a_step_that_is_not_finite_changes_nothing(kind, options, is_compiled):
    def start():
        weights = leaves("a", "b", "c")
        groups = [{"params": [weights["a"]]}, {"params": [weights["b"], weights["c"]]}]
        return weights, kind(groups, lr=0.1, weight_decay=0.1, **options)

    def fill(weights, optimizer, scale):
        optimizer.zero_grad()
        td.sum(weights["a"] * 3 + weights["b"] * scale).backward()

    def step(scale):
        fill(weights, optimizer, scale)
        return optimizer.step_if_finite()

    (weights, optimizer), (plain_weights, plain) = start(), start()
    step = td.compile(step) if is_compiled else step
    counts = Counts()
    for value in [np.nan, 1, np.inf, 2, -np.inf, 1e19, 1]:
        scale = td.tensor([0.5, value])
        assert step(scale).item() == np.isfinite(value)
        if np.isfinite(value):
            fill(plain_weights, plain, scale)
            plain.step()
        for name, x in (plain_weights | plain.state).items():
            assert_close((weights | optimizer.state)[name], x.numpy())
    assert counts.eager_calls == 0


class Scheduled(td.AdamW):
    def __init__(self, weights, **options):
        super().__init__(weights, **options)
        self.epoch = 7


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
@pytest.mark.parametrize(("kind", "options"), [*KINDS, (Scheduled, {"eps": 0.1})])
def test_a_copy_stays_tied_to_its_copied_weights(kind, options, clone):
    weights = leaves("a", "b")
    groups = [{"params": {"a": weights["a"]}}, {"params": {"b": weights["b"]}, "weight_decay": 1}]
    optimizer = kind(groups, lr=1, **options)
    train(optimizer, weights)
    optimizer.group_lrs = (0.25, 0.5)
    twin, twin_weights = clone((optimizer, weights))
    assert (type(twin), getattr(twin, "epoch", 7)) == (kind, 7)
    assert kind is not Scheduled or vars(twin) == {"epoch": 7}
    before = values_of(weights | optimizer.state)
    train(twin, twin_weights)
    assert values_of(weights | optimizer.state) == before
    train(optimizer, weights)
    assert values_of(twin_weights | twin.state) == values_of(weights | optimizer.state)


W, V = td.ones(1, requires_grad=True), td.ones(1, requires_grad=True)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: td.SGD({"w": td.ones(1)}), "parameter w must be a leaf"),
        (lambda: td.SGD({"w": W, "v": W}), "parameter v is listed twice"),
        (lambda: td.SGD([{"params": {"w": W}}, {"params": {"w": V}}]), "w is listed twice"),
        (lambda: td.SGD([{"params": {"w": W}}, {"params": [V]}]), "all parameters or none"),
        (lambda: td.SGD([{"lr": 1}]), 'the key "params"'),
        (lambda: td.SGD([{"params": [W]}, V]), "each group must be a mapping"),
        (lambda: td.SGD([{"params": [W], "betas": 1}]), "among params, lr, momentum.*'betas'"),
        (lambda: td.AdamW([{"params": [W], "betas": 1}]), r"betas must be like \(0.9, 0.999\)"),
        (lambda: td.AdamW([{"params": [W], "eps": -1}]), "eps must be in"),
        (lambda: td.SGD([{"params": []}]), "at least one"),
        (lambda: td.clip_grad_norm([], 1), "at least one"),
        (lambda: td.clip_grad_norm(1.0, 1), "collection of tensors, got float"),
        (lambda: td.clip_grad_norm([W * 2], 1), "only a leaf"),
        (lambda: td.clip_grad_norm([W], np.nan), "max_norm must be at least 0, got nan"),
        (lambda: td.clip_grad_norm([W], 1, 0), "norm_type must be above 0, got 0"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(td.Error, match=message):
        call()
