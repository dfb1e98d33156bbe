"""What a Model tells, what a call takes and gives, and how it fares over many calls."""

import gc
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
from building import check, load, operators_in, parse, run_peer
from huggingface_hub import hf_hub_download

import treadle as td

WIDTH = 512
TEXT = """
    model (int64[batch, length] ids, float[1] gain) => (float[batch, ?] y, int64[2] sizes)
        <int64[1] rest = {-1}> {
      rows = Gather(table, ids)
      mixed = MatMul(rows, w)
      scaled = Mul(mixed, gain)
      sizes = Shape(ids)
      batch = Shape<end = 1>(ids)
      shape = Concat<axis = 0>(batch, rest)
      y = Reshape(scaled, shape)
    }"""


@pytest.fixture
def weights(normal):
    table, w = normal(50, WIDTH), normal(WIDTH, WIDTH)
    # No node reads the product, so it is never loaded.
    return {"table": table, "w": w, "product": table @ w}


@pytest.fixture
def model(weights, tmp_path):
    proto = parse(TEXT, weights=weights)
    for key, value in {"source": "a test", "labels": "a, b"}.items():
        proto.metadata_props.add(key=key, value=value)
    return load(proto, tmp_path)


def inputs_of(length, batch=1):
    ids = np.arange(batch * length).reshape(batch, length) % 50
    return {"ids": ids, "gain": np.float32([length])}


def check_call(model, weights, length):
    inputs = inputs_of(length)
    outputs = model(inputs)
    expected = (weights["product"][inputs["ids"]] * length).reshape(1, -1)
    np.testing.assert_allclose(outputs["y"].numpy(), expected, atol=1e-3 * length)
    assert outputs["sizes"].tolist() == [1, length]


def test_a_model_describes_itself(model):
    assert [(x.name, x.dtype, x.shape) for x in model.inputs + model.outputs] == [
        ("ids", td.int64, ("batch", "length")),
        ("gain", td.float32, (1,)),
        ("y", td.float32, ("batch", None)),
        ("sizes", td.int64, (2,)),
    ]
    assert list(model.metadata.items()) == [("source", "a test"), ("labels", "a, b")]
    assert model.device == td.default_device()
    assert model.plan().startswith(
        "compiled for shapes that recur: 4 nodes on the device, and 3 on"
    )
    product = "*PanelLinear" if model.device.kind == "cpu" else "MatMul"
    assert operators_in(model) == ["Gather", product, "Mul", "Reshape"]


def test_a_call_takes_tensors_arrays_and_lists_in_any_order(model):
    expected = model(inputs_of(2))
    assert list(expected) == ["y", "sizes"]
    got = model({"gain": [2], "ids": td.tensor([[0], [1]]).T})
    np.testing.assert_array_equal(got["y"].numpy(), expected["y"].numpy())


def test_a_call_with_keywords_is_told_to_pass_a_mapping(model):
    inputs = inputs_of(3)
    first = model.inputs[0].name
    for arguments, keywords in ((), inputs), (inputs.values(), {}):
        with pytest.raises(TypeError, match=rf'one mapping, so write model\({{"{first}": ..., '):
            model(*arguments, **keywords)


def test_a_nodes_error_names_the_inputs_that_disagree_on_a_size(tmp_path):
    model = load(parse("sum (float[n] a, float[n] b) => (float[n] y) { y = Add(a, b) }"), tmp_path)
    with pytest.raises(td.ShapeError, match=r'\(Add\).*; n is 2 in the input "a", but 3 in "b"'):
        model({"a": [1, 2], "b": [1, 2, 3]})


TAKES = r'it takes "ids" int64 \(batch, length\), "gain" float32 \(1,\)'


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"gain": None}, td.ArgumentError, f'input "gain" is missing; {TAKES}'),
        ({"mask": [1]}, td.ArgumentError, f'it has no input "mask"; {TAKES}'),
        ({"ids": np.int32([[1]])}, td.DTypeError, r'expected "ids" int64 .* got int32 \(1, 1\)'),
        ({"ids": [[0.5]]}, td.DTypeError, 'expected "ids" int64 .* got float32'),
        ({"ids": "text"}, td.DTypeError, "input 'ids'"),
        ({"ids": [[1], [1, 2]]}, td.ShapeError, "input 'ids'"),
        ({"ids": [[2**63]]}, td.ArgumentError, "input 'ids': .* must fit in int64"),
        ({"ids": [1]}, td.ShapeError, r"\(batch, length\), got int64 \(1,\)"),
        ({"gain": [1, 2]}, td.ShapeError, r'"gain" float32 \(1,\), got float32 \(2,\)'),
    ],
)
def test_a_wrong_input_is_named_beside_what_is_expected(model, change, error, message):
    inputs = {name: x for name, x in (inputs_of(2) | change).items() if x is not None}
    with pytest.raises(error, match=message):
        model(inputs)


def test_a_bad_index_is_raised_by_eager_and_replayed_calls(model, weights):
    for _ in range(5):
        with pytest.raises(td.ShapeError, match="50"):
            model({"ids": [[50]], "gain": [1]})["y"].numpy()
        check_call(model, weights, 1)


def test_outputs_share_memory_with_nothing(tmp_path):
    text = """model (float[100] x) => (same, weight, twin, sizes, y, again) {
      same = Identity(x)  weight = Identity(w)  twin = Transpose(w)  sizes = Shape(x)
      y = Add(x, w)  again = Identity(y)
    }"""
    model = load(parse(text, weights={"w": np.ones(100, np.float32)}), tmp_path)
    x = td.ones(100)
    for _ in range(5):
        outputs = list(model({"x": x}).values())
        for output, expected in zip(outputs, [100, 100, 100, 100, 200, 200], strict=True):
            assert td.sum(output).item() == expected
            output[...] = 0


def test_only_shapes_that_recur_are_traced(model, weights):
    def traces_in(lengths):
        before = td.stats(model.device).traces
        for length in lengths:
            check_call(model, weights, length)
        return td.stats(model.device).traces - before

    assert traces_in(range(1, 41)) == 0
    assert traces_in([50] * 10) == 1
    # The other 15 places fill, and lengths of equal frequency then do not push each other out.
    assert traces_in([*range(1, 41)] * 8) == 15
    assert traces_in([60] * 40) == 1


def test_weights_exist_once_and_memory_stays_level(weights, tmp_path):
    device = td.default_device()
    gc.collect()
    before = td.stats(device).bytes_in_use
    model = load(parse(TEXT, weights=weights), tmp_path)
    size = weights["table"].nbytes + weights["w"].nbytes
    assert size <= td.stats(device).bytes_in_use - before < 1.2 * size
    for length in [*range(1, 31)] * 6:
        model(inputs_of(length))
    assert td.stats(device).bytes_in_use - before < 2.4 * size
    del model
    assert td.stats(device).bytes_in_use == before


@pytest.mark.parametrize(
    ("dtype", "layer"),
    [
        ("int8", "y# = MatMulInteger(x, w#)"),
        ("float16", "wide# = Cast<to = 1>(w#)  real# = Cast<to = 1>(x)  y# = MatMul(real#, wide#)"),
    ],
)
def test_no_wide_copy_of_a_narrow_weight_is_kept(dtype, layer, tmp_path):
    layers = " ".join(layer.replace("#", str(i)) for i in range(8))
    text = f"model (uint8[1, 512] x) => (y) {{ {layers} y = Sum(y0, y1, y2, y3, y4, y5, y6, y7) }}"
    weights = {f"w{i}": np.ones((WIDTH, WIDTH), dtype) for i in range(8)}
    gc.collect()
    before = td.stats(td.default_device()).bytes_in_use
    model = load(parse(text, weights=weights), tmp_path)
    for _ in range(5):
        assert td.all(model({"x": np.ones((1, WIDTH), np.uint8)})["y"] == 8 * WIDTH)
    # The rest is scratch, in which one weight at a time may be widened.
    assert td.stats(model.device).bytes_in_use - before < 2 * 8 * weights["w0"].nbytes


def test_threads_share_a_model(model, weights):
    lengths = np.random.default_rng(0).integers(1, 24, 400).tolist()
    with ThreadPoolExecutor(8) as pool:
        assert len(list(pool.map(lambda n: check_call(model, weights, n), lengths))) == 400


def test_a_model_can_be_part_of_a_compiled_function(model):
    compiled = td.compile(lambda ids, gain: model({"ids": ids, "gain": gain})["y"] + 1)
    for length in (2, 2, 3, 2):
        inputs = {name: td.tensor(x) for name, x in inputs_of(length).items()}
        expected = model(inputs)["y"].numpy() + 1
        np.testing.assert_allclose(compiled(*inputs.values()).numpy(), expected, atol=1e-3)
    assert "eagerly" not in compiled.plan(*inputs.values())


def test_gradients_reach_an_input(model):
    for _ in range(5):
        gain = td.tensor([2.0], requires_grad=True)
        y = model(inputs_of(3) | {"gain": gain})["y"]
        td.sum(y).backward()
        assert gain.grad.item() == pytest.approx(y.numpy().sum() / 2, rel=1e-3)


def test_shape_arithmetic_launches_nothing_on_a_gpu(device, weights, tmp_path):
    proto = parse(TEXT, weights=weights)
    model = load(proto, tmp_path)
    check(model, proto, inputs_of(3, batch=2))
    if device != "cpu":
        inputs = {name: td.tensor(x) for name, x in inputs_of(4, batch=2).items()}
        before = td.stats(device)
        assert model(inputs)["y"].device == device
        assert td.stats(device).launches - before.launches == 3
        assert td.stats(device).implicit_transfers == before.implicit_transfers


def download(name):
    try:
        return hf_hub_download("Xenova/all-MiniLM-L6-v2", name)
    except OSError as error:
        pytest.skip(f"the model could not be downloaded: {error}")


def test_a_downloaded_encoder_agrees_with_onnx_runtime():
    path = download("onnx/model.onnx")
    model = td.load_model(path, "cpu")
    assert operators_in(model).count("*Attention") == 6
    assert not {"Softmax", "Erf", "ReduceMean", "MatMul"} & set(operators_in(model))
    ids = np.random.default_rng(0).integers(1, 30000, (2, 9))
    mask = np.array([[1] * 9, [1] * 4 + [0] * 5])
    check(
        model,
        onnx.load(path),
        {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids},
    )


def test_the_example_compares_sentences():
    program = Path(td.__file__).parents[2] / "examples/embed"
    if not program.exists():
        pytest.skip("the example was not built")
    path, vocabulary = download("onnx/model.onnx"), download("vocab.txt")
    printed = subprocess.check_output(
        [program, path, vocabulary, "A cat naps.", "Shares fell!"], text=True
    )
    known = Path(vocabulary).read_text(encoding="utf-8").split("\n")
    meanings = []
    for pieces in ("a cat nap ##s .", "shares fell !"):
        ids = np.array([[known.index(piece) for piece in f"[CLS] {pieces} [SEP]".split()]])
        inputs = {"input_ids": ids, "attention_mask": ids**0, "token_type_ids": 0 * ids}
        mean = run_peer(onnx.load(path), inputs)[0][0].mean(0)
        meanings.append(mean / np.linalg.norm(mean))
    assert printed.endswith("  Shares fell!\n")
    assert float(printed.split()[0]) == pytest.approx(meanings[0] @ meanings[1], abs=6e-4)
