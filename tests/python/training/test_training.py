"""Gradients as Python sees them, and the optimisers against their published formulas."""

import random
import threading

import numpy as np
import pytest
from comparing import assert_close, assert_same

import treadle as td


@pytest.mark.parametrize(
    "create",
    [
        lambda **options: td.tensor([1.0, 2.0], **options),
        lambda **options: td.tensor(np.ones(2), **options),
        lambda **options: td.zeros(2, **options),
        lambda **options: td.full(2, 0.5, **options),
        lambda **options: td.arange(2.0, **options),
        lambda **options: td.randn(2, **options),
    ],
)
def test_creation_makes_leaves(create):
    assert not create().requires_grad
    x = create(requires_grad=True)
    assert x.grad is None
    (x * 3).backward(td.tensor([1.0, 2.0]))
    assert x.grad.tolist() == [3, 6]


def test_indexing_and_writes_in_place():
    x = td.tensor([1.0, 2.0, 3.0])
    x.requires_grad = True
    y = td.zeros(4)
    y[1:] = x[[2, 2, 0]]
    y[::3] += x[1] * 10
    y *= 2
    td.sum(y).backward()
    assert x.grad.tolist() == [2, 40, 4]
    assert not y.detach().requires_grad
    assert_same(y, np.float32([40, 6, 6, 42]))


def test_grad_can_be_set():
    x = td.ones(2, requires_grad=True)
    given = td.tensor([1.0, 2.0])
    x.grad = given
    x.grad *= 3
    assert (x.grad.tolist(), given.tolist()) == ([3, 6], [1, 2])
    x.grad = x.grad[::-1]
    assert x.grad.tolist() == [6, 3]
    with pytest.raises(td.ShapeError, match=r"\(2,\), got \(3,\)"):
        x.grad = td.ones(3)
    with pytest.raises(td.ArgumentError, match="leaf"):
        (x * 2).grad = given
    x.grad = None
    assert x.grad is None


def test_no_grad_nests_decorates_and_stays_in_its_thread():
    x = td.ones(2, requires_grad=True)
    seen = []

    @td.no_grad()
    def inside():
        with td.no_grad():
            pass
        other = threading.Thread(target=lambda: seen.append((x * 2).requires_grad))
        other.start()
        other.join()
        seen.append((x * 2).requires_grad)
        raise KeyError

    with pytest.raises(KeyError):
        inside()
    assert [*seen, (x * 2).requires_grad] == [True, False, True]


def sgd(w, g, state, lr, momentum=0.0, weight_decay=0.0, nesterov=False):
    g = g + weight_decay * w
    state["v"] = momentum * state.get("v", 0) + g
    return w - lr * (g + momentum * state["v"] if nesterov else state["v"])


def adamw(w, g, state, lr, betas=(0.9, 0.999), eps=1e-8, weight_decay=0.01):
    t = state["t"] = state.get("t", 0) + 1
    m = state["m"] = betas[0] * state.get("m", 0) + (1 - betas[0]) * g
    v = state["v"] = betas[1] * state.get("v", 0) + (1 - betas[1]) * g * g
    step = m / (1 - betas[0] ** t) / (np.sqrt(v / (1 - betas[1] ** t)) + eps)
    return w * (1 - lr * weight_decay) - lr * step


@pytest.mark.parametrize("is_compiled", [False, True])
@pytest.mark.parametrize(
    ("kind", "formula", "options"),
    [
        (td.SGD, sgd, {}),
        (td.SGD, sgd, {"momentum": 0.9, "weight_decay": 0.1}),
        (td.SGD, sgd, {"momentum": 0.5, "weight_decay": 0.1, "nesterov": True}),
        (td.AdamW, adamw, {}),
        (td.AdamW, adamw, {"betas": (0.0, 0.5), "eps": 0.1, "weight_decay": 0.3}),
    ],
)
def test_optimizers_follow_their_formulas(kind, formula, options, is_compiled, normal):
    expected = [normal(3, 4).astype(np.float64), normal(5).astype(np.float64)]
    weights = [td.tensor(w, td.float32, requires_grad=True) for w in expected]
    optimizer = kind(iter(weights), **options)
    states = [{}, {}]

    def step(count):
        for w in weights[:count]:
            td.sum(td.sin(w)).backward()
        optimizer.step()
        optimizer.zero_grad()

    run = td.compile(step) if is_compiled else step
    # The second weight sits out some steps, and the rate changes between them.
    for count, lr in [(2, 0.1), (1, 0.1), (2, 0.3), (1, 0.2), (2, 0.2)]:
        optimizer.lr = lr
        run(count)
        for i in range(count):
            expected[i] = formula(expected[i], np.cos(expected[i]), states[i], lr, **options)
    for w, values in zip(weights, expected, strict=True):
        assert_close(w, values)


def test_a_compiled_update_sees_a_parameter_thaw():
    always, sometimes = (td.ones(2, requires_grad=True) for _ in range(2))
    optimizer = td.SGD([always, sometimes], lr=0.25)
    zero_grad, step = td.compile(optimizer.zero_grad), td.compile(optimizer.step)
    for learns in [False, True, True, False, True]:
        sometimes.requires_grad = learns
        zero_grad()
        td.sum(always + sometimes).backward()
        step()
    assert always.tolist() == [1 - 5 * 0.25] * 2
    assert sometimes.tolist() == [1 - 3 * 0.25] * 2


def test_an_optimizer_resumes_from_its_state(tmp_path):
    def train(w, optimizer):
        for _ in range(3):
            optimizer.zero_grad()
            td.sum(w * w).backward()
            optimizer.step()

    w = td.tensor([1.0, -2.0], requires_grad=True)
    first = td.AdamW([w], lr=0.1)
    train(w, first)
    td.save_all(tmp_path / "state.safetensors", first.state)
    copy = td.tensor(w, requires_grad=True)
    second = td.AdamW([copy], lr=0.1)
    for name, values in td.load_all(tmp_path / "state.safetensors").items():
        second.state[name].assign(values)
    train(w, first)
    train(copy, second)
    assert_same(copy, w.numpy())


def test_optimizers_refuse_bad_arguments():
    w = td.ones(2, requires_grad=True)
    for make, message in [
        (lambda: td.SGD([]), "at least one"),
        (lambda: td.SGD([w, td.ones(2)]), "parameter 1 must be a leaf"),
        (lambda: td.SGD([w * 2]), "parameter 0 must be a leaf"),
        (lambda: td.SGD([w, w]), "twice"),
        (lambda: td.SGD(w), "one tensor"),
        (lambda: td.SGD(["w"]), "got str"),
        (lambda: td.SGD([w], lr=float("nan")), "lr"),
        (lambda: td.SGD([w], nesterov=True), "momentum"),
        (lambda: td.AdamW([w], betas=(0.9, 1)), "betas"),
    ]:
        with pytest.raises(td.Error, match=message):
            make()


def drawn_program(seed, a, b):
    """Reads and writes a pool of 4 by 4 tensors through random views."""
    draws = random.Random(seed)
    views = [
        lambda x: x,
        lambda x: x.T,
        lambda x: x[::-1],
        lambda x: td.transpose(x.reshape(2, 2, 4), (1, 0, 2)).reshape(4, 4),
        lambda x: x.reshape(16)[::-1].reshape(4, 4),
    ]
    parts = [np.s_[:], np.s_[1:3], np.s_[::2, 1:], np.s_[3], np.s_[:0]]
    pool = [a, b, a * 2, td.ones((4, 4), a.dtype), td.zeros((4, 4), a.dtype).T]
    for _ in range(8):
        x, y = (draws.choice(views)(draws.choice(pool)) for _ in range(2))
        part = draws.choice(parts)
        target = draws.choice(views)(draws.choice(pool[2:]))[part]
        match draws.randrange(6):
            case 0:
                pool.append(td.sin(x.copy()) @ y.copy())
            case 1:
                pool.append(x + td.broadcast_to(y[1], (4, 4)))
            case 2:
                target.assign(x[part])
            case 3:
                target -= x[part]
            case 4:
                td.multiply(target, td.cos(x.copy())[part], out=target)
            case 5:
                td.sin(x[part].copy(), out=target)
    return td.sum(td.sin(td.stack(pool) + td.arange(16).reshape(4, 4)))


def test_drawn_programs_of_views_and_writes(normal):
    for seed in range(100):
        at = [td.tensor(normal(4, 4), td.float64) for _ in range(2)]
        directions = [td.tensor(normal(4, 4), td.float64) for _ in range(2)]

        def slope(a, b, u, v, seed=seed):
            a, b = a.detach(), b.detach()
            a.requires_grad = b.requires_grad = True
            drawn_program(seed, a, b).backward()
            return td.sum(a.grad * u + b.grad * v)

        ahead, behind = (
            drawn_program(seed, *(x + u * step for x, u in zip(at, directions, strict=True))).item()
            for step in (1e-6, -1e-6)
        )
        expected = pytest.approx((ahead - behind) / 2e-6, rel=1e-5, abs=1e-6)
        assert slope(*at, *directions).item() == expected, seed
        assert td.compile(slope)(*at, *directions).item() == expected, seed
