"""Rows for attention."""

from bench.workloads.row import Input, Near, Row, both, odd, shape_text, typed_name


def attention(shape: tuple[int, int, int, int], is_causal: bool, dtype: str = "float16") -> Row:
    batch, heads, length, size = shape
    return Row(
        typed_name("attention", dtype, usual="float16") + (", causal" if is_causal else ""),
        shape_text(*shape),
        (Input(shape, dtype),) * 3,
        both(lambda f, *inputs: f.scaled_dot_product_attention(*inputs, is_causal=is_causal)),
        group="float32-attention" if dtype == "float32" else "half-attention",
        flops=(2 if is_causal else 4) * batch * heads * length * length * size,
    )


def one_query(batch: int, keys: int, size: int, dtype: str = "float16") -> Row:
    """32 heads of queries share 8 of keys."""
    cache = Input((batch, 8, keys, size), dtype)
    return Row(
        typed_name("attention", dtype, usual="float16") + ", one query",
        shape_text(*cache.shape),
        (Input((batch, 32, 1, size), dtype), cache, cache),
        both(lambda f, *inputs: f.scaled_dot_product_attention(*inputs, enable_gqa=True)),
        group="half-decoding",
    )


def rows(batch: int) -> list[Row]:
    heads = batch // 2
    return [
        *(attention((16, heads, 512, size), False) for size in (64, 128)),
        *(
            attention((1, heads, 4096, size), causal)
            for size in (64, 128)
            for causal in (False, True)
        ),
        one_query(1, 1024, 128),
        one_query(1, 32768, 64),
    ]


def cpu_rows(near: Near) -> list[Row]:
    return [
        attention((4, 12, 512, 64), False, "bfloat16"),
        attention((1, 8, 2048, 128), True, "bfloat16"),
        odd(attention((1, near(12), near(1200), 64), False, "bfloat16")),
        one_query(1, 4096, 128, "bfloat16"),
    ]


def gpu_rows(near: Near) -> list[Row]:
    return [
        attention((16, 32, 512, 64), True, "bfloat16"),
        attention((1, 8, 16384, 64), False, "bfloat16"),
        attention((1, 8, 16384, 128), True, "bfloat16"),
        odd(attention((near(8), near(16), near(1200), 64), False)),
        odd(attention((1, near(24), near(6000), 128), True)),
        one_query(1, 32768, 128, "bfloat16"),
        one_query(16, 4096, 128),
        odd(one_query(1, near(10000), 128)),
        attention((8, 16, 1024, 64), False, "float32"),
        odd(attention((1, near(16), near(3000), 128), True, "float32")),
    ]
