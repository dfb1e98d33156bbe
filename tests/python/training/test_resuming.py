"""An optimiser that is given saved state goes on as the one that saved it would have."""

import copy
import operator
import pickle

import numpy as np
import pytest
from comparing import assert_close, assert_same

import treadle as td


def adamw(*shapes):
    return td.AdamW([td.ones(shape, requires_grad=True) for shape in shapes])


def sevens(optimizer):
    return {name: td.full(x.shape, 7, x.dtype) for name, x in optimizer.state.items()}


def assert_state_is(optimizer, value):
    assert {each for x in optimizer.state.values() for each in x.numpy().flat} == {value}


@pytest.mark.parametrize("is_compiled", [False, True])
@pytest.mark.parametrize("file", ["x.npz", "x.safetensors"])
@pytest.mark.parametrize(("kind", "options"), [(td.SGD, {"momentum": 0.9}), (td.AdamW, {})])
def test_load_state_resumes(tmp_path, normal, kind, options, file, is_compiled):
    def start():
        weights = [td.tensor(normal(2, 3)).T for _ in range(12)]
        for w in weights:
            w.requires_grad = True
        optimizer = kind(weights, lr=0.1, **options)

        def step():
            td.sum(td.sin(td.stack(weights))).backward()
            optimizer.step()
            optimizer.zero_grad()

        run = td.compile(step) if is_compiled else step
        return weights, optimizer, run

    (weights, first, step), (resumed, second, resumed_step) = start(), start()
    for _ in range(3):
        step()
    resumed_step()
    td.save_all(tmp_path / file, first.state)
    second.load_state(td.load_all(tmp_path / file, "cpu"))
    with td.no_grad():
        for w, saved in zip(resumed, weights, strict=True):
            w.assign(saved)
    for _ in range(2):
        step()
        resumed_step()
    assert_close(td.stack(resumed), td.stack(weights).numpy())


@pytest.mark.parametrize(
    ("change", "error", "cause"),
    [
        (lambda saved: saved.pop("step"), td.ArgumentError, 'lacks "step"'),
        (lambda saved: saved.update(z=td.ones(1)), td.ArgumentError, '"z" is no part'),
        (lambda saved: saved.update(step=td.tensor([7])), td.ShapeError, r"\(2,\), got \(1,\)"),
        (lambda saved: saved.update(step=td.ones(2)), td.DTypeError, "int64, got float32"),
        (lambda saved: saved.update(step=np.ones(2)), td.DTypeError, "ndarray at 'step'"),
    ],
)
def test_load_state_changes_nothing_unless_all_fits(change, error, cause):
    optimizer = adamw(2, 3)
    saved = sevens(optimizer)
    change(saved)
    with pytest.raises(error, match=f"load_state: .*{cause}"):
        optimizer.load_state(saved)
    assert_state_is(optimizer, 0)


def test_load_state_takes_values_and_shares_nothing():
    optimizer = adamw(2)
    saved = sevens(optimizer)
    saved["exp_avg.0"].requires_grad = True
    optimizer.load_state(saved)
    saved["step"] += 1
    assert_state_is(optimizer, 7)
    assert not optimizer.state["exp_avg.0"].requires_grad


def test_load_state_may_be_given_the_state_itself():
    optimizer = adamw(2)
    state = optimizer.state
    state["exp_avg.0"].assign(td.tensor([1.0, 2.0]))
    optimizer.load_state(
        state | {"exp_avg.0": state["exp_avg_sq.0"], "exp_avg_sq.0": state["exp_avg.0"][::-1]}
    )
    assert (state["exp_avg.0"].tolist(), state["exp_avg_sq.0"].tolist()) == ([0, 0], [2, 1])


@pytest.mark.parametrize(
    "change",
    [
        lambda state, saved: operator.setitem(state, "step", saved["step"]),
        lambda state, saved: operator.setitem(state, "other", saved["step"]),
        lambda state, saved: operator.delitem(state, "step"),
        lambda state, saved: operator.ior(state, saved),
        lambda state, saved: state.update(saved),
        lambda state, saved: state.setdefault("other", saved["step"]),
        lambda state, saved: state.pop("step"),
        lambda state, saved: state.popitem(),
        lambda state, saved: state.clear(),
    ],
)
def test_a_change_that_would_not_reach_the_optimizer_is_an_error(change):
    optimizer = adamw(2)
    with pytest.raises(td.ArgumentError, match="load_state"):
        change(optimizer.state, sevens(optimizer))
    assert_state_is(optimizer, 0)


def test_state_is_written_in_place_and_its_copies_are_plain():
    optimizer = adamw(2)
    for name in optimizer.state:
        optimizer.state[name] += 3
    assert_state_is(optimizer, 3)
    for duplicate in [dict.copy, copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]:
        state = duplicate(optimizer.state)
        assert_same(state.pop("step"), np.array([3]))
        assert type(state) is dict
