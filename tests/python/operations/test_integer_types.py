"""The eight integer types against NumPy. The case list checks each operation on each device."""

import operator
import pickle

import numpy as np
import pytest
from comparing import assert_same

import treadle as td

INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]
HIGHEST = 2**64 - 1


@pytest.fixture(params=["default", "vulkan"])
def device(request):
    try:
        return td.default_device() if request.param == "default" else td.device(request.param)
    except td.DeviceError as error:
        pytest.skip(str(error))


def edges(name):
    """The ends of its range and of each narrower one, and some small numbers."""
    ends = {end for each in INTEGERS for end in (np.iinfo(each).min, np.iinfo(each).max)}
    values = {value + step for value in ends | {2} for step in (-1, 0, 1)}
    return np.array(
        sorted(v for v in values if np.iinfo(name).min <= v <= np.iinfo(name).max), name
    )


@pytest.mark.parametrize("name", INTEGERS)
def test_values_come_back_whole(name):
    array = edges(name)
    x = td.tensor(array)
    assert x.tolist() == array.tolist()
    assert x[-1].item() == int(x[-1]) == operator.index(x[-1]) == np.iinfo(name).max
    assert f"{array[-1]}], dtype={name}" in repr(x)
    assert_same(td.tensor(array.tolist(), name), array)
    assert_same(td.full(2, array[-1], name), array[[-1, -1]])
    assert_same(pickle.loads(pickle.dumps(x)), array)
    assert_same(td.from_dlpack(array), array)
    np.testing.assert_array_equal(np.from_dlpack(x.to("cpu")), array, strict=True)
    for beyond in (np.iinfo(name).min - 1, np.iinfo(name).max + 1):
        with pytest.raises(td.ArgumentError, match=f"must fit.*{beyond}"):
            td.full(2, beyond, name)
        with pytest.raises(td.ArgumentError, match=f"must fit.*{beyond}"):
            td.tensor([0, beyond], name)


def test_numbers_past_int64():
    assert_same(td.tensor(HIGHEST), np.array(HIGHEST))
    assert_same(td.tensor([1, HIGHEST]), np.uint64([1, HIGHEST]))
    assert_same(td.tensor([-1, HIGHEST], td.float64), np.array([-1, 2.0**64]))
    assert_same(td.ones(1) * 2**63, np.float32([2**63]))
    assert_same(td.where(td.tensor([True, False]), HIGHEST, 1), np.uint64([HIGHEST, 1]))
    assert td.arange(2**63 - 1, 2**63 + 2).tolist() == [2**63 - 1, 2**63, 2**63 + 1]
    assert td.arange(HIGHEST, -1, -(2**63)).tolist() == [HIGHEST, 2**63 - 1]
    assert td.arange(HIGHEST, 5).shape == (0,)
    with pytest.raises(td.ArgumentError, match="must fit in uint64, got -1"):
        td.tensor([-1, HIGHEST])
    with pytest.raises(td.ArgumentError, match=f"arange: .*-1 and {HIGHEST}"):
        td.arange(-1, HIGHEST, 2**63)


@pytest.mark.parametrize("left", INTEGERS)
def test_promotion_and_wrapping(left):
    a = edges(left)[:, None]
    for right in INTEGERS:
        b = edges(right)
        x, y = td.tensor(a), td.tensor(b)
        assert_same(x.astype(right), a.astype(right))
        for name in ["add", "subtract", "multiply", "maximum", "minimum"]:
            if np.promote_types(left, right).kind != "f":
                assert_same(getattr(td, name)(x, y), getattr(np, name)(a, b))
                continue
            with pytest.raises(td.DTypeError, match=f"{name}: .*both {left} and {right}.*astype"):
                getattr(td, name)(x, y)


@pytest.mark.parametrize("left", INTEGERS)
def test_comparisons_are_exact(left):
    a = edges(left)[:, None]
    x = td.tensor(a)
    for compare in COMPARISONS:
        for b in map(edges, INTEGERS):
            assert_same(compare(x, td.tensor(b)), compare(a.astype(object), b.astype(object)))
        for number in [-(2**63), -1, 300, 2**32 - 1, 2**63, HIGHEST]:
            assert_same(compare(x, number), compare(a.astype(object), number))
            assert_same(compare(td.tensor(number), x), compare(number, a.astype(object)))


@pytest.mark.parametrize("name", INTEGERS)
def test_a_wider_bound_saturates(name):
    array = edges(name)
    x = td.tensor(array)
    for lowest, highest in [(-(2**63), HIGHEST), (td.tensor(-(2**63)), 2**63 - 1)]:
        assert td.clip(x, lowest, highest).tolist() == [min(v, highest) for v in array.tolist()]
    assert_same(td.minimum(x, td.tensor(HIGHEST)), array)
    assert_same(td.maximum(x, td.tensor(-(2**63))), array)


@pytest.mark.parametrize("name", INTEGERS)
@pytest.mark.parametrize("real", ["float32", "float64"])
def test_floats_truncate_and_saturate(real, name):
    sizes = [0.9, 2.5, 200, 70000, 2**31, 3e9, 2**32, 2**63, 1e19, 2**64, np.inf]
    array = np.array([np.nan, *sizes, *np.negative(np.float64(sizes))], real)
    # The narrow types keep the low bits of an int32.
    limits = np.iinfo(name if np.dtype(name).itemsize >= 4 else "int32")
    wanted = [0] + [int(min(max(value, limits.min), limits.max)) for value in array[1:].tolist()]
    assert_same(td.tensor(array).astype(name), np.array(wanted, limits.dtype).astype(name))


def test_a_huge_integer_is_rounded_once():
    just_past_a_tie = 2**63 + 2**55 + 1
    assert td.tensor([just_past_a_tie]).astype(td.bfloat16).item() == 2**63 + 2**56
    assert td.full((), just_past_a_tie, td.bfloat16).item() == 2**63 + 2**56


def test_powers_with_huge_exponents():
    bases, exponents = [0, 1, 2, 3, HIGHEST], [0, 5, 2**63 + 1, HIGHEST]
    found = td.tensor(bases)[:, None] ** td.tensor(exponents)
    assert found.tolist() == [[pow(b, e, 2**64) for e in exponents] for b in bases]
    assert (td.tensor(bases) ** td.tensor([5], td.uint8)).tolist() == [b**5 % 2**64 for b in bases]
    with pytest.raises(td.ArgumentError, match=f"pow: .*both int8 and {HIGHEST}"):
        td.ones(2, td.int8) ** HIGHEST


def test_a_huge_index_does_not_count_from_the_end():
    x = td.arange(3, device="cpu")
    for name, index in [("uint32", 2**32 - 1), ("uint64", HIGHEST)]:
        assert td.take(x, td.tensor([2, 0], name)).tolist() == [2, 0]
        for indices in (td.tensor([index], name), np.array([index], name)):
            with pytest.raises(td.ShapeError):
                td.take(x, indices)


@pytest.mark.parametrize("name", ["int8", "int16", "uint16", "uint32"])
def test_each_fused_step_wraps(device, name):
    def chain(xp, a, b):
        return xp.maximum(abs(a * b + a), -b) + (a - b < b) * a

    a, b = np.meshgrid(edges(name), edges(name))
    compiled = td.compile(lambda x, y: chain(td, x, y))
    assert_same(compiled(td.tensor(a, device=device), td.tensor(b, device=device)), chain(np, a, b))


def test_a_window_of_padding_gives_the_lowest_value(device):
    x = td.ones((1, 1, 2, 2), td.int8, device)
    assert td.max_pool2d(x, 2, padding=1, dilation=3).item() == -128


def test_a_users_kernel_takes_them(device):
    if device.kind == "cpu":
        pytest.skip("needs a GPU")
    kernel = td.Kernel(
        "mix",
        "i8* a, i16* b, u16* c, uint* d, u64* e, u64 step",
        """uint i = global_id(0);
        if (i >= 2u) return;
        a[i] >>= 1; b[i] = b[i] / 2 - 20000; c[i] += 2u; d[i] /= 2u; e[i] += step;""",
    )
    names = ["int8", "int16", "uint16", "uint32", "uint64"]
    buffers = [td.tensor(edges(name)[[0, -1]], device=device) for name in names]
    kernel(*buffers, 2**63 + 1, size=2)
    assert [x.tolist() for x in buffers] == [
        [-64, 63],
        [29152, -3617],
        [2, 1],
        [0, 2**31 - 1],
        [2**63 + 1, 2**63],
    ]
