"""Rows for attention in float16."""

from bench.workloads.row import Input, Row, both, shape_text


def attention(batch: int, heads: int, length: int, size: int, is_causal: bool) -> Row:
    shape = (batch, heads, length, size)
    return Row(
        "attention, causal" if is_causal else "attention",
        shape_text(*shape),
        (Input(shape, "float16"),) * 3,
        both(lambda f, *inputs: f.scaled_dot_product_attention(*inputs, is_causal=is_causal)),
        group="attention",
        flops=(2 if is_causal else 4) * batch * heads * length * length * size,
    )


def one_query(batch: int, keys: int, size: int) -> Row:
    """32 heads of queries share 8 of keys."""
    cache = Input((batch, 8, keys, size), "float16")
    return Row(
        "attention, one query",
        shape_text(*cache.shape),
        (Input((batch, 32, 1, size), "float16"), cache, cache),
        both(lambda f, *inputs: f.scaled_dot_product_attention(*inputs, enable_gqa=True)),
        group="attention",
    )


def rows(batch: int) -> list[Row]:
    heads = batch // 2
    return [
        *(attention(16, heads, 512, size, False) for size in (64, 128)),
        *(
            attention(1, heads, 4096, size, causal)
            for size in (64, 128)
            for causal in (False, True)
        ),
        one_query(1, 1024, 128),
        one_query(1, 32768, 64),
    ]
