"""Masks and integer tensors as indices, and the functions that write or count by index."""

import random

import numpy as np
import pytest
from comparing import Counts, assert_close, assert_same

import treadle as td

BLOCK = np.arange(120, dtype=np.float32).reshape(2, 3, 4, 5)
INTEGER_TYPES = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
VIEWS = [
    lambda x: x,
    lambda x: x.T,
    lambda x: x[::-1, :, 1:, ::-2],
    lambda x: x[:, 1],
    lambda x: x[1, :, :0],
    lambda x: x[1, 2, 3, 4, ...],
]


def with_tensors(key):
    return tuple(td.tensor(item) if isinstance(item, np.ndarray) else item for item in key)


def drawn_key(seed, shape):
    """Any mix of items. Its arrays need not broadcast together."""
    choose, generator = random.Random(seed), np.random.default_rng(seed)
    key, axis = [], 0
    while len(key) < 7 and choose.random() < 0.85:
        kind = choose.choice("iiaaaammss.nb" if axis < len(shape) else ".nb")
        if kind == "n":
            key.append(None)
        elif kind == "b":
            key.append(choose.choice([True, True, False, np.array(True)]))
        elif kind == ".":
            if not any(item is ... for item in key):
                key.append(...)
                axis = choose.randint(axis, len(shape))
        elif kind == "m":
            covered = shape[axis : axis + choose.randint(1, 3)]
            key.append(generator.random(covered) < 0.6)
            axis += len(covered)
        else:
            size = shape[axis]
            if kind == "s" or size == 0:
                key.append(slice(choose.choice([None, 1]), None, choose.choice([1, -1, 2])))
            elif kind == "i":
                key.append(choose.randrange(-size, size))
            else:
                form = choose.choice([(), (1,), (3,), (3,), (2, 1), (2, 3), (0,)])
                key.append(np.asarray(generator.integers(-size, size, form)))
            axis += 1
    if any(item is ... for item in key):
        key += [slice(None)] * (len(shape) - axis)
    return tuple(key)


def drawn_cases(count):
    for seed in range(count):
        view = VIEWS[seed % len(VIEWS)]
        key = drawn_key(seed, view(BLOCK).shape)
        try:
            selected = np.asarray(view(BLOCK)[key])
        except IndexError:
            selected = None
        yield view, key, selected


def test_drawn_keys_read_and_write_as_in_numpy():
    for view, key, selected in drawn_cases(1000):
        x, expected = td.tensor(BLOCK), BLOCK.copy()
        if selected is None:
            with pytest.raises(td.ShapeError):
                view(x)[with_tensors(key)]
            continue
        assert_same(view(x)[with_tensors(key)], selected)
        assert_same(view(x)[key], selected)
        # A value depends only on its place, since NumPy does not say which of two writes wins.
        for source in (7, np.full(selected.shape[-1:], 3), np.asarray(-selected)):
            view(x)[with_tensors(key)] = view(expected)[key] = source
            assert_same(x, expected)


def test_drawn_keys_pass_gradients_back(normal):
    for view, key, selected in drawn_cases(500):
        if selected is None:
            continue
        places = selected.astype(int)
        x = td.tensor(BLOCK, requires_grad=True)
        weights = np.asarray(normal(*selected.shape))
        view(x)[key].backward(td.tensor(weights))
        expected = np.bincount(places.ravel(), weights.ravel(), BLOCK.size)
        assert_close(x.grad, expected.reshape(BLOCK.shape))

        x.zero_grad()
        source = td.zeros(selected.shape, requires_grad=True)
        y = x * 1
        view(y)[key] = source
        (y + x * 0).backward(td.tensor(BLOCK + 1))
        assert_close(x.grad, np.where(np.isin(BLOCK, selected), 0, BLOCK + 1))
        # Of the writes to one place, only the last counts.
        last = {place: turn for turn, place in enumerate(places.flat)}
        won = [(place + 1) * (last[place] == turn) for turn, place in enumerate(places.flat)]
        assert_close(source.grad, np.reshape(won, selected.shape))


def test_drawn_keys_compile_as_they_run_eagerly():
    for view, key, selected in drawn_cases(400):
        if selected is None:
            continue

        def swap(x, key, view=view):
            y = x + 1
            before = view(y)[key] * 2
            view(y)[key] = -before
            view(x)[key] += 1
            return y, before

        compiled, ours, theirs = td.compile(swap), td.tensor(BLOCK), BLOCK.copy()
        for _ in range(2):
            results = zip(compiled(ours, with_tensors(key)), swap(theirs, key), strict=True)
            for got, expected in results:
                assert_same(got, np.asarray(expected, np.float32))
            assert_same(ours, theirs)


def test_common_forms(device):
    x, expected = td.tensor(BLOCK[0]), BLOCK[0].copy()
    i, j = np.array([2, 0, -1]), np.array([1, 4, 1])
    for array, rows, columns in ((x, td.tensor(i), td.tensor(j)), (expected, i, j)):
        array[rows, :, columns] += 100
        array[array > 150] = 0
        array[array < 9] = array[array < 9][::-1]
        array[:, rows[:2]] = array[:, :2]
    assert_same(x, expected)
    assert x[x > 0].device == device


@pytest.mark.parametrize("dtype", INTEGER_TYPES)
def test_indices_have_any_integer_type(dtype):
    x, i = td.tensor(BLOCK), td.tensor([2, 0], dtype)
    assert_same(x[1, i, i], BLOCK[1, [2, 0], [2, 0]])
    assert_same(x[:, np.array([2, 0], dtype)], BLOCK[:, [2, 0]])
    largest = np.array([np.iinfo(dtype).max], dtype)
    for key in (largest, td.tensor(largest), (0, largest, largest)):
        with pytest.raises(td.ShapeError):
            x[key] = 0
            td.synchronize(x.device)
    assert_same(x, BLOCK)


def test_the_last_of_repeated_indices_wins(device):
    x = td.zeros(3)
    x[td.tensor(np.arange(61) % 2)] = td.arange(61.0)
    assert x.tolist() == [60, 59, 0]


def test_a_bad_index_names_itself_and_its_axis(device):
    x = td.zeros((5, 5))
    for key, bad in [(([0], [7]), 7), (([-6], [1]), -6), (np.s_[:, [9]], 9), (np.s_[:0, [8]], 8)]:
        with pytest.raises(td.ShapeError, match=f"index.*(5.*got {bad}|{bad} is out.*size 5)"):
            x[key].numpy()
            x.numpy()
        with pytest.raises(td.ShapeError, match=f"index.*(5.*got {bad}|{bad} is out.*size 5)"):
            x[key] = 1
            x.numpy()
    assert not x.numpy().any()


@pytest.mark.parametrize(
    ("code", "error", "message"),
    [
        ("x[td.tensor([1.0])]", td.DTypeError, "integers or booleans, got float32"),
        ("x[[True, False, True]]", td.ShapeError, r"shape \(2,\) .* got \(3,\)"),
        ("x[[0, 1], [0, 1, 2]]", td.ShapeError, r"\(2,\) and \(3,\)"),
        ("x[x > 0, 0]", td.ShapeError, "too many indices"),
        ("x[:0][[0]]", td.ShapeError, "empty axis"),
        ("x[:0][[0]] = 1", td.ShapeError, "empty axis"),
        ("x[[0]] = td.ones((2, 3))", td.ShapeError, r"\(1, 3\), got \(2, 3\)"),
        ("x[x > 0] = td.ones(4)", td.ShapeError, r"\(6,\), got \(4,\)"),
        ("td.broadcast_to(x[0], (2, 3))[[0], [1]] = 0", td.ShapeError, "broadcast view"),
        ("x.astype('uint8')[x > 0] = 300", td.ArgumentError, "300"),
        ("td.ones(2, requires_grad=True)[[0]] = 0", td.ArgumentError, "leaf"),
        ("td.put_along_axis(x, i, 0)", td.ShapeError, "indices must match"),
        ("td.put_along_axis(x, i[None], x)", td.ShapeError, "values must broadcast"),
        ("td.index_add(x, 1, i, x)", td.ShapeError, r"broadcast to \(2, 2\)"),
        ("td.index_add(i, 0, i, 0.5)", td.DTypeError, "int64"),
        ("td.index_add(x, 0, i + 1, x)", td.ShapeError, "got 2"),
        ("td.nonzero(x[0, 0])", td.ShapeError, "at least one axis"),
        ("td.nonzero(x, size=-1)", td.ArgumentError, "size must not be negative"),
        ("td.repeat(x, -1)", td.ArgumentError, "must not be negative"),
        ("td.repeat(x, i - 1, axis=0)", td.ArgumentError, "must not be negative"),
        ("td.repeat(x, i - 1, axis=0, size=3)", td.ArgumentError, "must not be negative"),
        ("td.repeat(x, i * 2**62 + 2**61, axis=0)", td.ShapeError, "2\\^59"),
        ("td.repeat(x, i)", td.ShapeError, "each of 6 slices"),
        ("td.repeat(x, 1.5)", td.DTypeError, "integers"),
        ("td.bincount(i - 1)", td.ShapeError, "negative, got -1"),
        ("td.bincount(i, size=1)", td.ShapeError, "got 1"),
        ("td.bincount(x[0])", td.DTypeError, "integers"),
        ("td.one_hot(i - 1, 3)", td.ShapeError, "got -1"),
        ("td.one_hot(i, 1)", td.ShapeError, "got 1"),
        ("td.multinomial(x, 4)", td.ShapeError, "3 weights cannot give 4"),
        ("td.multinomial(i, 1)", td.DTypeError, "float"),
    ],
)
def test_errors(code, error, message):
    with pytest.raises(error, match=message):
        exec(code, {"td": td, "x": td.ones((2, 3), device="cpu"), "i": td.arange(2, device="cpu")})


def test_a_cache_write_is_one_trace_that_takes_no_copy(device):
    keys, expected = td.zeros((2, 3, 4096, 4)), np.zeros((2, 3, 4096, 4), np.float32)
    batch = td.arange(2)

    def write(new, at):
        keys[:, :, at[0]] = new
        keys[batch, :, at + 1] = new * 2

    step = td.compile(write)
    for function in (write, step):
        td.trim(device)
        before = td.stats(device)
        for at in (np.array([5, 70]), np.array([4000, 9]), np.array([0, 1])):
            new = BLOCK[:, :, :, 0] + at[0]
            function(td.tensor(new), td.tensor(at))
            expected[:, :, at[0]] = new
            expected[[0, 1], :, at + 1] = new * 2
        after = td.stats(device)
        assert after.eager_calls == before.eager_calls
        assert after.traces - before.traces == (function is step)
        # A copy would stay in the pool, or among the trace's buffers.
        assert after.bytes_in_use + after.bytes_cached - before.bytes_in_use < expected.nbytes / 4
        assert_same(keys, expected)


def test_filling_under_a_mask_is_one_compiled_kernel():
    def clamp(x):
        x[x < 9] = 0

    compiled, x = td.compile(clamp), td.tensor(BLOCK, device="cpu")
    compiled(x)
    counts = Counts()
    compiled(x)
    assert (counts.launches, counts.eager_calls) == (1, 0)
    assert_same(x, np.where(BLOCK < 9, 0, BLOCK))


def test_sizes_that_depend_on_data_run_eagerly_unless_given():
    i = td.tensor([2, 0, 2, 1], device="cpu")
    assert "size of the result of index" in td.compile(lambda i: i[i > 0]).plan(i)
    assert "size of the result of bincount" in td.compile(td.bincount).plan(i)

    @td.compile
    def sized(i):
        return (
            *td.nonzero(i, size=4),
            td.bincount(i, size=4),
            td.repeat(td.arange(4, device="cpu"), i, size=6),
            td.one_hot(i, 3)[0],
            *td.unique_counts(i, size=4),
        )

    counts = Counts()
    sized(i * 0)
    assert [each.tolist() for each in sized(i)] == [
        [0, 2, 3, 0],
        [1, 1, 2, 0],
        [0, 0, 2, 2, 3, 3],
        [0, 0, 1],
        [0, 1, 2, 0],
        [1, 1, 2, 0],
    ]
    assert (counts.traces, counts.eager_calls) == (1, 0)


@pytest.mark.parametrize("axis", [0, -1, None])
def test_put_along_axis(axis):
    x, expected = td.tensor(BLOCK[0]), BLOCK[0].copy()
    indices = np.take(np.argsort(-expected.T, axis), [0, 1], axis)
    assert td.put_along_axis(x.T, td.tensor(indices), td.tensor(-indices), axis) is None
    transposed = expected.T.copy()
    np.put_along_axis(transposed, indices, -indices, axis)
    assert_same(x.T, transposed)


@pytest.mark.parametrize("dtype", ["float32", "float16", "int8", "uint64", "bool"])
@pytest.mark.parametrize("indices", [[2, -2, 0], [1, 1, 0, 3, 1, 2], []])
def test_index_add(dtype, indices):
    array = (BLOCK[0] % 7).astype(dtype)
    source = (np.arange(len(indices) * 5).reshape(-1, 5) % 3).astype(dtype)
    expected = array.copy()
    np.add.at(expected, (slice(None), np.array(indices, int)), source + source)
    x = td.tensor(array)
    assert_same(td.index_add(x, 1, indices, td.tensor(source), alpha=2), expected)
    assert td.index_add(x, -2, indices, td.tensor(source), alpha=2, out=x) is x
    assert_same(x, expected)


def test_index_add_rounds_a_narrow_sum_once():
    x = td.full(5000, 2048, td.float16)
    td.index_add(x, 0, [3] * 1000, 1, out=x)
    assert x[2:5].tolist() == [2048, 3048, 2048]


def test_nonzero_repeat_bincount_and_one_hot():
    array = (BLOCK[0].T % 7 < 2) * BLOCK[0].T
    x, i = td.tensor(array), np.array([3, 0, 1, 3])
    for got, expected in zip(td.nonzero(x), np.nonzero(array), strict=True):
        assert_same(got, expected)
    assert_same(td.repeat(x, td.tensor(i), axis=1), np.repeat(array, i, 1))
    assert_same(td.bincount(td.tensor(i), minlength=6), np.bincount(i, minlength=6))
    assert_same(td.one_hot(td.tensor(i)), np.eye(4, dtype=np.int64)[i])


@pytest.mark.parametrize("shape", [(), (0,), (3, 0), (2, 3)])
@pytest.mark.parametrize("counts", [0, 2, np.array(3), np.array([2])])
def test_repeat_with_one_count(shape, counts):
    array = np.arange(np.prod(shape, dtype=int)).reshape(shape)
    for axis in (None, *range(len(shape))):
        assert_same(td.repeat(td.tensor(array), counts, axis=axis), np.repeat(array, counts, axis))


def test_multinomial_takes_weights_whose_sum_overflows():
    draws = td.multinomial(td.tensor([3e38, 0, 3e38]), 50, True, seed=1)
    assert set(draws.tolist()) == {0, 2}


def test_multinomial_follows_the_weights():
    weights, draws = np.array([1, 0, 6, 3], np.float32), 20000
    chances = weights / weights.sum()
    pairs = td.multinomial(td.broadcast_to(td.tensor(weights), (draws, 4)), 2, seed=1).numpy()
    expected = np.outer(chances / (1 - chances), chances) * (1 - np.eye(4))
    found = np.bincount(pairs @ [4, 1], minlength=16).reshape(4, 4) / draws
    np.testing.assert_allclose(found, expected, atol=0.012)
    assert not found[expected == 0].any()

    rows = td.multinomial(td.tensor([weights, weights[::-1] * 1e-30]), draws, True, seed=2).numpy()
    for row in (rows[0], 3 - rows[1]):
        np.testing.assert_allclose(np.bincount(row) / draws, chances, atol=0.012)
        assert 1 not in row


@pytest.mark.parametrize(("count", "replacement"), [(1, False), (20, False), (20, True)])
def test_multinomial_draws_afresh_on_each_replay_unless_seeded(count, replacement):
    weights = td.ones((9, 50), device="cpu")
    fresh = td.compile(lambda: td.multinomial(weights, count, replacement))
    seeded = td.compile(lambda: td.multinomial(weights, count, replacement, seed=3))
    counts = Counts()
    assert len({str(fresh().tolist()) for _ in range(4)}) == 4
    assert seeded().tolist() == seeded().tolist()
    assert seeded().tolist() == td.multinomial(weights, count, replacement, seed=3).tolist()
    assert (counts.traces, counts.eager_calls) == (2, 0)


@pytest.mark.parametrize("replacement", [False, True])
def test_multinomial_refuses_bad_weights(device, replacement):
    def draw(weights):
        return td.multinomial(weights, 2, replacement)

    for function in (draw, td.compile(draw)) if device == "cpu" else (draw,):
        for bad in ([1, -1, 1, 1], [1, np.nan, 1, 1], [1, np.inf, 1, 1], [0, 0, 0, 0]):
            with pytest.raises(td.ArgumentError, match="multinomial: weights must be finite"):
                function(td.tensor([[1, 1, 1, 1], bad], td.float32)).numpy()
