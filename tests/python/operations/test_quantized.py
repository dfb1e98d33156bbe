"""Quantised weights. The case list checks their values on every device."""

import numpy as np
import pytest

import treadle as td


def error_by_norm(actual, expected):
    return np.linalg.norm(actual.astype(td.float64).numpy() - expected) / np.linalg.norm(expected)


def exact(weight):
    return td.dequantize(weight).numpy().astype("float64")


def test_a_weight_describes_itself(normal):
    weight = td.quantize(td.tensor(normal(64, 256), device="cpu"))
    assert repr(weight) == "Quantized(shape=(64, 256), format='int4_g32', device='cpu')"
    assert weight.nbytes == 64 * 256 * 4.5 / 8
    assert weight.to("cpu").device == td.device("cpu")
    assert td.quantize(td.zeros((64, 256)), 8, 128).nbytes == 64 * 256 * 8.125 / 8


@pytest.mark.parametrize("shape", [(0, 32), (3, 0), (2, 0, 40)])
def test_empty_weights(shape):
    weight = td.quantize(td.zeros(shape))
    assert td.dequantize(weight).shape == shape
    if len(shape) == 2:
        y = td.linear(td.ones((2, shape[1])), weight, td.ones(shape[0]))
        np.testing.assert_array_equal(y.numpy(), np.ones((2, shape[0]), "float32"), strict=True)


def test_what_is_not_finite_spoils_only_its_own_group_or_row(normal):
    values = normal(2, 96)
    values[0, 3], values[1, 40] = np.nan, np.inf
    finite = np.isfinite(exact(td.quantize(td.tensor(values)))).reshape(2, 3, 32)
    assert finite.sum(-1).tolist() == [[0, 32, 32], [32, 0, 32]]
    x = td.tensor(np.concatenate([values, normal(1, 96), np.zeros((1, 96), "float32")]))
    y = td.linear(x, td.quantize(td.tensor(normal(5, 96)))).numpy()
    assert np.isfinite(y).sum(-1).tolist() == [0, 0, 5, 5]
    assert not y[3].any()


@pytest.mark.parametrize("dtype", [td.float16, td.bfloat16, td.float32], ids=str)
@pytest.mark.parametrize(("bits", "steps_to_the_limit"), [(4, 7), (8, 119)])
def test_finite_weights_come_back_finite_in_their_type(device, dtype, bits, steps_to_the_limit):
    limit = td.finfo(dtype).max
    ends = np.concatenate([np.linspace(1, 0.98, 41), np.linspace(0.97, 0.8, 18), [0]])
    values = np.array([np.linspace(-low, high, 32) for low in ends for high in ends])
    values = td.tensor((values * limit).astype("float32")).astype(dtype)
    weight = td.quantize(values, bits)
    assert td.all(td.isfinite(td.dequantize(weight, dtype)))
    assert np.abs(exact(weight) - values.numpy()).max() <= 0.505 * limit / steps_to_the_limit


@pytest.mark.parametrize("size", [1e-30, 1, 1e30])
@pytest.mark.parametrize("outlier", [100, 1000])
def test_outliers_that_meet_no_weight_cost_little(normal, size, outlier):
    x, values = normal(3, 256), normal(40, 256)
    x[:, ::32], values[:, ::32] = outlier, 0
    x *= np.float32(size)
    weight = td.quantize(td.tensor(values))
    assert error_by_norm(td.linear(td.tensor(x), weight), x @ exact(weight).T) < 1e-2


def test_the_cpu_gives_the_same_bits_for_any_threads_and_rows(run_python):
    program = """
        import hashlib, treadle as td
        weight = td.quantize(td.randn((700, 1000), seed=1, device="cpu"))
        x = td.randn((300, 1000), seed=2, device="cpu")
        y = td.linear(x, weight)
        assert td.all(td.linear(x[7], weight) == y[7]) and td.all(td.linear(x[:3], weight) == y[:3])
        print(hashlib.sha256(y.numpy().tobytes()).hexdigest())
    """
    assert run_python(program, TREADLE_NUM_THREADS="1") == run_python(
        program, TREADLE_NUM_THREADS="3"
    )


def test_a_compiled_product_takes_its_epilogue_and_copies_no_weight(normal, device):
    weight, bias = td.quantize(td.tensor(normal(48, 64))), td.tensor(normal(48))
    layer = td.compile(lambda x, skip: td.relu(td.linear(x, weight, bias)) + skip)
    x, skip = normal(2, 3, 64), normal(2, 3, 48)
    expected = np.maximum(x @ exact(weight).T + bias.numpy(), 0) + skip
    for _ in range(3):
        assert error_by_norm(layer(td.tensor(x), td.tensor(skip)), expected) < 1e-4
    plan = layer.plan(td.tensor(x), td.tensor(skip))
    assert "each call, 1 tasks" in plan
    assert "and 0 bytes of constants" in plan


def test_a_compiled_function_keeps_no_dequantised_weight(normal):
    weight = td.quantize(td.tensor(normal(64, 1024)))
    product = td.compile(lambda x: x @ td.dequantize(weight).T)
    x = td.tensor(normal(2, 1024))
    assert error_by_norm(product(x), x.numpy() @ exact(weight).T) < 1e-5
    assert int(product.plan(x).split()[-4]) < weight.nbytes


def test_a_compiled_function_sees_another_weight(normal):
    weights = [td.quantize(td.tensor(normal(8, 32))) for _ in range(2)]
    state = {}
    passed = td.compile(td.linear)
    captured = td.compile(lambda x: td.linear(x, state["weight"]))
    x = td.tensor(normal(32))
    for state["weight"] in weights * 2:
        expected = exact(state["weight"]) @ x.numpy()
        assert error_by_norm(passed(x, state["weight"]), expected) < 1e-4
        assert error_by_norm(captured(x), expected) < 1e-4


def test_quantising_inside_a_compiled_function(normal):
    def round_trip(w):
        return td.dequantize(td.quantize(w))

    compiled = td.compile(round_trip)
    for _ in range(3):
        w = td.tensor(normal(20, 40))
        np.testing.assert_array_equal(compiled(w).numpy(), round_trip(w).numpy())


@pytest.mark.parametrize("rows", [20, 2100])
@pytest.mark.parametrize("wrap", [lambda step: step, td.compile])
def test_the_input_and_the_bias_get_gradients(normal, rows, wrap):
    weight = td.quantize(td.tensor(normal(rows, 1024), requires_grad=True))
    x = td.tensor(normal(2, 3, 1024), requires_grad=True)
    bias = td.tensor(normal(rows), requires_grad=True)
    upstream = normal(2, 3, rows)
    step = wrap(lambda factor: td.sum(td.linear(x, weight, bias) * factor).backward())
    for _ in range(3):
        step(td.tensor(upstream))
    assert error_by_norm(x.grad, 3 * upstream @ exact(weight)) < 1e-5
    assert error_by_norm(bias.grad, 3 * upstream.sum((0, 1))) < 1e-5


@pytest.mark.parametrize("index", [-1, 20, 31])
def test_an_index_is_checked_against_the_rows_and_not_their_padding(device, index):
    weight = td.quantize(td.ones((20, 32)))
    with pytest.raises(td.ShapeError, match=f"20., got {index}$|{index} is .* of size 20$"):
        td.embedding(td.tensor([0, index]), weight).numpy()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda w: td.quantize(td.ones(32), 3), td.ArgumentError, "bits must be 4 or 8, got 3"),
        (lambda w: td.quantize(td.ones(96), 4, 48), td.ArgumentError, "power of two .* got 48"),
        (lambda w: td.quantize(td.ones(32), 4, 8), td.ArgumentError, "from 16 .* got 8"),
        (lambda w: td.quantize(td.arange(32)), td.DTypeError, "quantize: .*int64"),
        (lambda w: td.quantize(td.ones(())), td.ShapeError, "at least one axis"),
        (lambda w: td.dequantize(w, td.int8), td.DTypeError, "float type, got int8"),
        (lambda w: td.dequantize(w, out=td.ones(128)), td.ShapeError, r"shape \(4, 32\)"),
        (lambda w: td.linear(td.ones(31), w), td.ShapeError, r"got \(31,\) and \(4, 32\)"),
        (lambda w: td.linear(td.ones(32, td.float64), w), td.DTypeError, "got float64"),
        (lambda w: td.linear(td.ones(32), w, td.ones(5)), td.ShapeError, "bias must broadcast"),
        (lambda w: td.linear(td.ones(32), "w"), td.DTypeError, "a Tensor or a Quantized, got str"),
        (lambda w: td.embedding(td.ones(2), w), td.DTypeError, "must be integers"),
    ],
)
def test_bad_arguments_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call(td.quantize(td.ones((4, 32))))
