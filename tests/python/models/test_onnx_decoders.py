"""GroupQueryAttention and the rotary embeddings, against ONNX Runtime."""

import numpy as np
import pytest
from building import check, load, one_node, parse, run_peer

import treadle as td

HEADS, KEY_HEADS, SIZE, POSITIONS = 4, 2, 32, 24
GROUPED, ROTARY = "com.microsoft.GroupQueryAttention", "com.microsoft.RotaryEmbedding"


def tables(pairs):
    angles = np.outer(range(POSITIONS), 0.7 ** np.arange(pairs)).astype("float32")
    return [np.cos(angles), np.sin(angles)]


def grouped(normal, length, totals, past, *later, is_packed=False, **attributes):
    """`totals` has each batch's keys, with the new ones. `past` is the size of the given cache."""
    batch = len(totals)
    parts = [normal(batch, length, heads * SIZE) for heads in (HEADS, KEY_HEADS, KEY_HEADS)]
    if is_packed:
        parts = [np.concatenate(parts, -1), None, None]
    caches = [None if past is None else normal(batch, KEY_HEADS, past, SIZE) for _ in range(2)]
    arrays = [*parts, *caches, np.int32(totals) - 1, np.int32(max(totals)), *later]
    return one_node(GROUPED, arrays, 3, num_heads=HEADS, kv_num_heads=KEY_HEADS, **attributes)


STAGES = {
    "first prompt": (5, [5, 5], None),
    "empty past": (5, [5], 0),
    "later prompt": (3, [9], 6),
    "one token": (1, [7, 4], 6),
    "room to spare": (1, [7, 4], 12),
}
FORMS = {
    "plain": ([], {}),
    "packed": ([], {"is_packed": True, "scale": 0.3}),
    "rotary": (tables(16), {"do_rotary": 1, "is_packed": True}),
    "partly rotary": (tables(8), {"do_rotary": 1, "rotary_interleaved": 1}),
    "window": ([], {"local_window_size": 3}),
    "softcap": ([], {"softcap": 1.5, "local_window_size": 4}),
}


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize("form", FORMS)
def test_grouped_attention_agrees_with_onnx_runtime(stage, form, normal, tmp_path):
    later, attributes = FORMS[form]
    model, inputs = grouped(normal, *STAGES[stage], *later, **attributes)
    check(load(model, tmp_path), model, inputs)


@pytest.mark.parametrize("stage", ["later prompt", "one token"])
def test_grouped_attention_takes_positions_and_a_bias(stage, normal, tmp_path):
    length, totals, past = STAGES[stage]
    positions = np.arange(len(totals) * length).reshape(-1, length) * 5 + 2
    later = *tables(16), positions, normal(len(totals), HEADS, length, max(totals))
    model, inputs = grouped(normal, length, totals, past, *later, do_rotary=1)
    check(load(model, tmp_path), model, inputs)


def test_a_first_prompt_may_be_padded_on_the_right(normal, tmp_path):
    model, inputs = grouped(normal, 5, [5, 3], 0, *tables(16), do_rotary=1)
    got, expected = load(model, tmp_path)(inputs)["y0"].numpy(), run_peer(model, inputs)[0]
    for row, length in enumerate([5, 3]):
        np.testing.assert_allclose(got[row, :length], expected[row, :length], atol=1e-5)


@pytest.mark.parametrize("last_key", [1, -1, 9])
def test_a_length_outside_the_cache_is_an_error(last_key, normal, tmp_path):
    model, inputs = grouped(normal, 3, [9], 6)
    with pytest.raises(td.Error, match=r"seqlens_k \+ 1 must be from"):
        load(model, tmp_path)(inputs | {"x5": np.int32([last_key])})["y0"].numpy()


def test_attention_sinks_are_refused_at_load(normal, tmp_path):
    model, _ = grouped(normal, 1, [2], 1, None, None, None, None, normal(HEADS))
    with pytest.raises(td.FormatError, match="GroupQueryAttention"):
        load(model, tmp_path)


@pytest.mark.parametrize(
    ("shape", "positions", "pairs", "attributes"),
    [
        ((2, 3, 64), [[4, 1, 9], [0, 2, 23]], 8, {}),
        ((2, 3, 64), [5], 16, {"interleaved": 1}),
        ((2, 3, 64), [5], 4, {"num_heads": 2, "rotary_embedding_dim": 8}),
        ((1, 4, 3, 16), [[4, 1, 9]], 8, {}),
    ],
)
def test_rotary_embedding_agrees_with_onnx_runtime(
    shape, positions, pairs, attributes, normal, tmp_path
):
    model, inputs = one_node(ROTARY, [normal(*shape), positions, *tables(pairs)], **attributes)
    check(load(model, tmp_path), model, inputs)


@pytest.mark.parametrize("position", [-1, POSITIONS - 2])
def test_a_position_outside_the_table_is_an_error(position, normal, tmp_path):
    model, inputs = one_node(ROTARY, [normal(1, 3, 16), [position], *tables(8)])
    with pytest.raises(td.Error, match=r"must be in|out of range"):
        load(model, tmp_path)(inputs)["y0"].numpy()


DECODER = """
decoder (float[1, length, 128] x, int64[1, total] mask, float[1, 2, past, 32] keys,
         float[1, 2, past, 32] values) => (y, new_keys, new_values) {
    one = Constant<value_ints = [1]>()
    count = ReduceSum(mask, one)
    wide_last = Sub(count, one)
    last = Cast<to = 6>(wide_last)
    size = Shape<start = 1>(mask)
    total = Cast<to = 6>(size)
    normed = SimplifiedLayerNormalization(x, gain)
    packed = MatMul(normed, w)
    mixed, new_keys, new_values = com.microsoft.GroupQueryAttention
        <num_heads = 4, kv_num_heads = 2, do_rotary = 1>
        (packed, , , keys, values, last, total, cosines, sines)
    y = com.microsoft.SkipSimplifiedLayerNormalization(mixed, x, gain)
}
"""


@pytest.mark.parametrize("capacity", [0, POSITIONS])
def test_decoding_through_a_cache_that_grows_or_has_one_size(capacity, normal, tmp_path):
    weights = {"gain": normal(128), "w": normal(128, 256) / 16}
    model = parse(
        DECODER, weights=weights | dict(zip(["cosines", "sines"], tables(16), strict=True))
    )
    loaded, count, traces = load(model, tmp_path), 0, td.stats("cpu").traces
    ours = theirs = [np.zeros((1, KEY_HEADS, capacity, SIZE), "float32")] * 2
    for length in [4, 3, *[1] * 8]:
        count += length
        mask = np.arange(capacity or count)[None] < count
        inputs = {"x": normal(1, length, 128), "mask": mask.astype("int64")}
        got, *ours = loaded(inputs | {"keys": ours[0], "values": ours[1]}).values()
        expected, *theirs = run_peer(model, inputs | {"keys": theirs[0], "values": theirs[1]})
        np.testing.assert_allclose(got.numpy(), expected, atol=2e-5)
    np.testing.assert_allclose(ours[0].numpy(), theirs[0], atol=2e-5)
    assert td.stats("cpu").traces - traces == (1 if capacity else 0)
