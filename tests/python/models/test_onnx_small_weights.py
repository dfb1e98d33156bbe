"""MatMulNBits and GatherBlockQuantized, against ONNX Runtime."""

import numpy as np
import pytest
from building import check, load, parse

import treadle as td

N = 21


def weights_for(depth, bits, block, zero_points=None, rows=N):
    random = np.random.default_rng(0)
    groups = -(-depth // block)
    weights = {
        "b": random.integers(256, size=(rows, groups, block * bits // 8), dtype="uint8"),
        "s": random.uniform(-0.1, 0.1, rows * groups).astype("float32"),
        "bias": random.standard_normal(rows, "float32"),
    }
    if zero_points == "packed":
        weights["z"] = random.integers(256, size=rows * -(-groups * bits // 8), dtype="uint8")
    if zero_points == "floats":
        weights["z"] = random.uniform(0, 15, rows * groups).astype("float32")
    return weights


def product(name, weights, depth, bits, block, rows=N, codes="b"):
    settings = f"K = {depth}, N = {rows}, bits = {bits}, block_size = {block}"
    zero_points = "z" if "z" in weights else ""
    return f"{name} = com.microsoft.MatMulNBits<{settings}>(x, {codes}, s, {zero_points}, , bias)"


@pytest.mark.parametrize(
    ("depth", "bits", "block", "zero_points"),
    [
        (64, 4, 32, None),
        (75, 4, 16, "packed"),
        (300, 4, 128, "packed"),
        (96, 4, 32, "floats"),
        (128, 8, 64, None),
        (96, 8, 32, "packed"),
    ],
)
def test_each_form_agrees_with_onnx_runtime(depth, bits, block, zero_points, normal, tmp_path):
    weights = weights_for(depth, bits, block, zero_points)
    node = product("y", weights, depth, bits, block)
    model = parse(f"model (float[2, 3, {depth}] x) => (y) {{ {node} }}", weights=weights)
    check(load(model, tmp_path), model, {"x": normal(2, 3, depth)}, 1e-4)


def test_weights_may_be_shared_returned_or_passed(normal, tmp_path):
    weights = weights_for(64, 4, 32)
    weights["c"] = ~weights["b"]
    nodes = " ".join(product(f"y{codes}", weights, 64, 4, 32, codes=codes) for codes in "bcd")
    header = f"model (float[64] x, uint8[{N}, 2, 16] d) => (yb, yc, yd, t)"
    model = parse(f"{header} {{ {nodes} t = Neg(s) }}", weights=weights)
    check(load(model, tmp_path), model, {"x": normal(64), "d": weights["b"] // 3}, 1e-4)


def test_the_weights_exist_once(normal, tmp_path):
    weights = weights_for(1024, 4, 32, "packed", rows=1024)
    node = product("y", weights, 1024, 4, 32, rows=1024)
    model = parse(f"model (float[1, 1024] x) => (y) {{ {node} }}", weights=weights)
    before = td.stats("cpu").bytes_in_use
    loaded = load(model, tmp_path, "cpu")
    check(loaded, model, {"x": normal(1, 1024)}, 1e-4)
    assert td.stats("cpu").bytes_in_use - before < 1.2 * sum(x.nbytes for x in weights.values())


@pytest.mark.parametrize(
    ("depth", "bits", "block", "cause"),
    [
        (64, 2, 32, "with bits=2"),
        (64, 4, 24, "block_size must be a power of two from 16 on, got 24"),
        (2**31 - 1, 4, 32, r"must have 21 rows of \d+ elements"),
        (0, 4, 32, "K must be at least 1"),
    ],
)
def test_a_bad_node_is_refused_at_load(depth, bits, block, cause, tmp_path):
    weights = weights_for(64, 4, 32)
    node = product("y", weights, depth, bits, block)
    with pytest.raises(td.FormatError, match=f"MatMulNBits.*{cause}"):
        load(parse(f"model (float[64] x) => (y) {{ {node} }}", weights=weights), tmp_path)


@pytest.mark.parametrize(
    ("depth", "bits", "block", "zero_points"),
    [(64, 4, 32, None), (80, 4, 32, None), (128, 4, 32, "packed"), (96, 8, 16, "packed")],
)
def test_a_table_agrees_with_onnx_runtime(depth, bits, block, zero_points, tmp_path):
    weights = weights_for(depth, bits, block, zero_points)
    del weights["bias"]
    weights = {name: x.reshape(N, -1) for name, x in weights.items()}
    weights["b"] = weights["b"][:, : depth * bits // 8]
    op = f"com.microsoft.GatherBlockQuantized<bits = {bits}, block_size = {block}>"
    node = f"y = {op}(b, at, s{', z' if zero_points else ''})"
    model = parse(f"model (int64[2, 2] at) => (y) {{ {node} }}", weights=weights)
    loaded = load(model, tmp_path)
    check(loaded, model, {"at": np.array([[0, 20], [-1, 7]])}, 1e-6)
    with pytest.raises(td.Error, match=r"must be in|out of range"):
        loaded({"at": [[0, 1], [2, N]]})["y"].numpy()


def test_a_table_that_is_tied_to_a_product_exists_once(tmp_path):
    weights = weights_for(1024, 4, 32, rows=1024)
    weights |= {"s": weights["s"].reshape(1024, 32), "shape": np.array([1024, 512])}
    table = (
        "t = Reshape(b, shape) x = com.microsoft.GatherBlockQuantized<block_size = 32>(t, at, s)"
    )
    node = product("y", weights, 1024, 4, 32, rows=1024)
    model = parse(f"model (int64[3] at) => (y) {{ {table} {node} }}", weights=weights)
    before = td.stats("cpu").bytes_in_use
    loaded = load(model, tmp_path, "cpu")
    check(loaded, model, {"at": np.array([5, 1023, 0])}, 1e-4)
    assert td.stats("cpu").bytes_in_use - before < 1.2 * sum(x.nbytes for x in weights.values())
