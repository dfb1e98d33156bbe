"""`randint` and `manual_seed`."""

import numpy as np
import pytest
from comparing import assert_same
from scipy.stats import chisquare

import treadle as td


def split_mix(counter, key):
    """Draw number `counter` of SplitMix64, in Python's exact integers."""
    z = (key + (counter + 1) * 0x9E3779B97F4A7C15) % 2**64
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
    return z ^ z >> 31


@pytest.mark.parametrize(("low", "high"), [(-3, 4), (0, 2**40 + 1), (-(2**63), 2**63 - 1)])
def test_randint_scales_a_fraction_of_128_bits_exactly(low, high, device):
    keys = split_mix(0, 5), split_mix(1, 5)
    fractions = [split_mix(i, keys[0]) << 64 | split_mix(i, keys[1]) for i in range(100)]
    expected = np.int64([low + (fraction * (high - low) >> 128) for fraction in fractions])
    assert_same(td.randint(low, high, 100, device=device, seed=5), expected)


def test_randint_is_uniform():
    assert chisquare(np.bincount(td.randint(7, shape=70_000, seed=1).numpy())).pvalue > 0.001
    # With only 64 random bits, every third value of this range would be twice as likely.
    wide = td.randint(-(2**63), 2**62, 30_000, seed=1).numpy()
    assert chisquare(np.bincount(wide % 3)).pvalue > 0.001
    assert set(td.randint(-128, 128, 9999, td.int8).tolist()) == set(range(-128, 128))
    assert set(td.randint(0, 2, 99, td.bool).tolist()) == {False, True}


def test_randint_refuses_a_bad_range():
    with pytest.raises(td.ArgumentError, match="low must be below high, got 3 and 3"):
        td.randint(3, 3)
    with pytest.raises(td.ArgumentError, match="must fit in uint8, got 0 to 257"):
        td.randint(0, 257, 1, td.uint8)
    with pytest.raises(td.DTypeError, match="got float32"):
        td.randint(0, 2, 1, td.float32)


def test_manual_seed_repeats_eager_and_compiled_draws(run_python):
    # In a process of its own, since a seed would last for all later tests.
    run_python("""
        import treadle as td

        def draw(x):
            td.rand(3)
            return td.dropout(x) + td.randint(0, 1000, 8) + td.randn(8)

        def three_calls(function, seed):
            td.manual_seed(seed)
            return [function(td.ones(8)).tolist() for _ in range(3)]

        first = three_calls(draw, 1)
        assert first[0] != first[1] != first[2]
        assert first == three_calls(draw, 1) != three_calls(draw, 2)
        compiled = td.compile(draw)
        assert first == three_calls(compiled, 1) == three_calls(compiled, 1)
        assert td.stats("cpu").eager_calls == 0

        @td.compile
        def reseeding(x):
            td.manual_seed(1)
            return draw(x)

        assert three_calls(reseeding, 2) == [first[0]] * 3
    """)


SEEDED_CALLS = {
    "manual_seed": td.manual_seed,
    "rand": lambda seed: td.rand(2, seed=seed),
    "randn": lambda seed: td.randn(2, seed=seed),
    "randint": lambda seed: td.randint(2, seed=seed),
    "multinomial": lambda seed: td.multinomial(td.ones(2), 1, seed=seed),
    "dropout": lambda seed: td.dropout(td.ones(2), seed=seed),
}


@pytest.mark.parametrize("name", SEEDED_CALLS)
@pytest.mark.parametrize(
    ("seed", "error", "shown"),
    [(-1, td.ArgumentError, -1), (2**64, td.ArgumentError, 2**64), (0.5, td.DTypeError, "float")],
)
def test_a_bad_seed_is_named(name, seed, error, shown):
    with pytest.raises(error, match=rf"^{name}: seed must be .* 0 to 2\^64 - 1, got {shown}$"):
        SEEDED_CALLS[name](seed)


def test_a_seed_may_be_numpys_integer():
    assert td.rand(4, seed=np.uint64(2**63)).tolist() == td.rand(4, seed=2**63).tolist()
