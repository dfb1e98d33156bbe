"""Unusual, unsupported and damaged models, external data, and the limits."""
# ruff: noqa: E501 (a case reads best on one line)

import time

import numpy as np
import onnx
import pytest
from building import load, parse
from onnx import helper, numpy_helper

import treadle as td

ADD = "model (float[100] x) => (float[100] y) { y = Add(x, w) }"
W = np.arange(100, dtype=np.float32)


def adds_its_weight(model):
    return model({"x": np.ones(100, np.float32)})["y"].tolist() == (W + 1).tolist()


def test_all_that_is_unsupported_is_named_at_once(tmp_path):
    model = parse("""
        model (float[2] x, string[1] text, bool c) => (float[2] y) {
          a = Det(x)
          b = com.microsoft.Unknown(a)
          d = Resize<mode = "lanczos">(b)
          e = Relu<leak = 1>(d)
          f = Cast<to = 17>(e)
          y = If(c) <then_branch = t () => (r) { r = SequenceEmpty() }, else_branch = u () => (s) { s = Det(f) }>
        }""")  # fmt: skip
    with pytest.raises(td.FormatError) as caught:
        load(model, tmp_path)
    assert str(caught.value).partition("does not support: ")[2].split(", ") == [
        "Det (opset 21)",
        "Relu (opset 21) with the attribute leak",
        "Resize (opset 21) with mode=lanczos",
        "SequenceEmpty (opset 21)",
        "com.microsoft.Unknown (opset 1)",
        "the type float8e4m3fn",
        "the type string",
    ]


@pytest.mark.parametrize("opset", [6, 27])
def test_an_opset_out_of_range_is_refused(opset, tmp_path):
    with pytest.raises(td.FormatError, match=rf"does not support: Add \(opset {opset}\)"):
        load(parse(ADD, opset, {"w": W}), tmp_path)


def test_a_name_from_the_file_is_escaped(tmp_path):
    model = parse(ADD, weights={"w": W})
    model.graph.node[0].op_type = "Add\n\x1b[2J"
    with pytest.raises(td.FormatError, match=r'"Add\\x0a\\x1b\[2J" \(opset 21\)'):
        load(model, tmp_path)


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("y = Add(x, a)  a = Neg(y)", "the graph has a cycle"),
        ("y = Neg(y)", "the graph has a cycle"),
        ("y = Neg(nothing)", 'the value "nothing" is used, but nothing defines it'),
        ("y = Neg(x)  y = Abs(x)", 'the value "y" is defined twice'),
        ("y = Add(x)", r'node "y" \(Add\) lacks its input B'),
        ("y = other.Op(x)", "it uses other.Op, but names no opset for its domain"),
        ("y = Elu<alpha: float = @a>(x)", "refers to a function's, outside any"),
    ],
)
def test_a_broken_graph_is_a_format_error(nodes, message, tmp_path):
    with pytest.raises(td.FormatError, match=message):
        load(parse(f"model (float[2] x) => (y) {{ {nodes} }}"), tmp_path)


def test_nodes_out_of_order_and_weights_listed_as_inputs_load(tmp_path):
    text = "model (float[100] x, float[100] w) => (y) { y = Neg(a)  a = Sub(b, w)  b = Neg(x) }"
    assert adds_its_weight(load(parse(text, weights={"w": W}), tmp_path))


@pytest.mark.parametrize(
    "dtype",
    [
        "bool",
        "int8",
        "uint16",
        "int32",
        "uint32",
        "int64",
        "uint64",
        "float16",
        "float32",
        "float64",
    ],
)
def test_a_weight_may_list_its_numbers(dtype, tmp_path):
    values = (
        np.array([[0, 1, -3], [100, -77, 2**40]])
        .clip(None, 2**40 if "64" in dtype else 120)
        .astype(dtype)
    )
    model = parse("model () => (w) {}")
    data_type = helper.np_dtype_to_tensor_dtype(values.dtype)
    model.graph.initializer.append(helper.make_tensor("w", data_type, (2, 3), values))
    np.testing.assert_array_equal(
        load(model, tmp_path, "cpu")({})["w"].numpy(), values, strict=True
    )


@pytest.mark.parametrize(
    ("dims", "message"),
    [
        ([101], "takes 404 bytes, but the file gives it 400"),
        ([-1], "has a size of -1"),
        ([2**40, 2**40], "2\\^59"),
        ([1] * 17, "at most 16 axes"),
        ([2**45], "takes 140737488355328 bytes, but the file gives it 400"),
    ],
)
def test_a_weight_of_the_wrong_size_is_refused_before_it_is_allocated(dims, message, tmp_path):
    model = parse(ADD, weights={"w": W})
    model.graph.initializer[0].dims[:] = dims
    with pytest.raises(td.FormatError, match=message):
        load(model, tmp_path)


def test_a_file_cut_off_anywhere_is_a_format_error(tmp_path):
    model = parse(ADD, weights={"w": W})
    del model.opset_import[1:]
    whole = model.SerializeToString()
    for length in range(len(whole)):
        (tmp_path / "cut.onnx").write_bytes(whole[:length])
        with pytest.raises(td.FormatError, match=r"cut off|empty"):
            td.load_model(tmp_path / "cut.onnx")


LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 400\n"


@pytest.mark.parametrize(
    ("contents", "message"),
    [(LFS_POINTER, "Git LFS pointer"), (b"<html>", "a web page"), (b"hello", "not an ONNX model")],
)
def test_what_arrives_in_place_of_a_model_is_named(contents, message, tmp_path):
    (tmp_path / "model.onnx").write_bytes(contents)
    with pytest.raises(td.FormatError, match=message):
        td.load_model(tmp_path / "model.onnx")


def test_each_loader_points_to_the_other(tmp_path):
    load(parse(ADD, weights={"w": W}), tmp_path)
    for loader in (td.load, td.load_all, td.load_metadata):
        with pytest.raises(td.FormatError, match="it is an ONNX model; use load_model"):
            loader(tmp_path / "model.onnx")
    td.save_all(tmp_path / "w.safetensors", {"w": td.tensor(W)})
    with pytest.raises(td.FormatError, match="use load_all"):
        td.load_model(tmp_path / "w.safetensors")
    with pytest.raises(FileNotFoundError):
        td.load_model(tmp_path / "absent.onnx")


def with_external_weight(**entries):
    model = parse(ADD)
    weight = model.graph.initializer.add(name="w", data_type=onnx.TensorProto.FLOAT, dims=[100])
    weight.data_location = onnx.TensorProto.EXTERNAL
    for key, value in entries.items():
        weight.external_data.add(key=key, value=str(value))
    return model


@pytest.fixture
def folder(tmp_path):
    """The model's folder, with data in it, under it and beside it."""
    (tmp_path / "model/under").mkdir(parents=True)
    (tmp_path / "model-other").mkdir()
    for place in ("model/w.bin", "model/under/w.bin", "model-other/w.bin"):
        (tmp_path / place).write_bytes(W.tobytes())
    (tmp_path / "model/shifted.bin").write_bytes(b"odd" + W.tobytes() + b"rest")
    (tmp_path / "model/pointer.bin").write_bytes(LFS_POINTER)
    (tmp_path / "model/inside.bin").symlink_to("under/w.bin")
    (tmp_path / "model/outside.bin").symlink_to("../model-other/w.bin")
    (tmp_path / "model/away").symlink_to(tmp_path / "model-other")
    return tmp_path / "model"


@pytest.mark.parametrize(
    "entries",
    [
        {"location": "w.bin"},
        {"location": "./under/w.bin"},
        {"location": "inside.bin"},
        {"location": "shifted.bin", "offset": 3, "length": 400},
    ],
)
def test_external_data_is_read(entries, folder, monkeypatch):
    assert adds_its_weight(load(with_external_weight(**entries), folder))
    monkeypatch.chdir(folder)
    assert adds_its_weight(td.load_model("model.onnx"))


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"location": "../model-other/w.bin"}, "must lie in the model's folder"),
        ({"location": "under/../w.bin"}, "must lie in the model's folder"),
        ({"location": "{folder}/w.bin"}, "must lie in the model's folder"),
        ({"location": "w.bin\0"}, "must lie in the model's folder"),
        ({}, "must lie in the model's folder"),
        ({"location": "outside.bin"}, '"outside.bin" is a link to'),
        ({"location": "away/w.bin"}, '"away/w.bin" is a link to'),
        ({"location": "pointer.bin"}, "Git LFS pointer"),
        ({"location": "w.bin", "offset": 4}, 'cut off: tensor "w" takes 400 bytes, but 396 are'),
        ({"location": "w.bin", "offset": 2**64 - 1}, "cut off"),
        ({"location": "w.bin", "offset": -4}, "must be a count of bytes"),
        ({"location": "w.bin", "length": 8}, "takes 400 bytes, but the file gives it 8"),
    ],
)
def test_bad_external_data_is_refused(entries, message, folder):
    entries = {key: str(value).replace("{folder}", str(folder)) for key, value in entries.items()}
    with pytest.raises(td.FormatError, match=message):
        load(with_external_weight(**entries), folder)


def test_missing_external_data_is_named(folder):
    with pytest.raises(FileNotFoundError, match=r'cannot find its external data "gone.bin"'):
        load(with_external_weight(location="gone.bin"), folder)


def test_a_model_in_hugging_faces_cache_loads(tmp_path):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots/abc/onnx"
    snapshot.mkdir(parents=True)
    blobs.mkdir()
    (blobs / "1f").write_bytes(with_external_weight(location="model.onnx_data").SerializeToString())
    (blobs / "2e").write_bytes(W.tobytes())
    (snapshot / "model.onnx").symlink_to("../../../blobs/1f")
    (snapshot / "model.onnx_data").symlink_to("../../../blobs/2e")
    assert adds_its_weight(td.load_model(snapshot / "model.onnx"))


def calls_of_functions(depth, body):
    functions = [
        f'<domain: "local", opset_import: ["" : 21, "local" : 1]> F{i} (x) => (y) {{ {body} }}'.replace(
            "NEXT", f"local.F{i + 1}" if i + 1 < depth else "Neg"
        )
        for i in range(depth)
    ]
    return parse("model (float[1] x) => (y) { y = local.F0(x) }\n" + "\n".join(functions))


def test_nesting_has_a_limit(tmp_path):
    assert load(calls_of_functions(31, "y = NEXT(x)"), tmp_path)({"x": [2]})["y"].item() == -2
    for model in (calls_of_functions(32, "y = NEXT(x)"), calls_of_functions(1, "y = local.F0(x)")):
        with pytest.raises(td.FormatError, match="nest at most 32 deep"):
            load(model, tmp_path)


def field(number, message):
    length, rest = bytearray(), len(message)
    while rest >= 128:
        length.append(rest & 127 | 128)
        rest >>= 7
    return bytes([number << 3 | 2, *length, rest]) + message


def nested_graphs(depth):
    graph = b""
    for _ in range(depth):
        graph = field(1, field(5, field(6, graph)))
    return graph


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (nested_graphs(5000), "nest at most 32 deep"),
        (field(1, b"") * 250_001, "at most 250000 nodes"),
        (
            field(1, field(1, b"") * 4_000_000),
            "at most 4000000 nodes, attributes, tensors and names",
        ),
    ],
    ids=["depth", "nodes", "names"],
)
def test_a_file_past_a_limit_is_refused(graph, message, tmp_path):
    (tmp_path / "model.onnx").write_bytes(b"\x08\x0a" + field(7, graph))
    with pytest.raises(td.FormatError, match=message):
        td.load_model(tmp_path / "model.onnx")


def test_functions_that_double_are_refused_quickly(tmp_path):
    start = time.process_time()
    with pytest.raises(td.FormatError, match="at most 250000 nodes, with its functions expanded"):
        load(calls_of_functions(30, "a = NEXT(x)  y = NEXT(a)"), tmp_path)
    assert time.process_time() - start < 10


def test_a_long_chain_loads_and_runs(tmp_path):
    model = parse("model (float[1] x0) => (x20000) {}")
    model.graph.initializer.append(numpy_helper.from_array(np.float32(1), "one"))
    model.graph.node.extend(
        helper.make_node("Add", [f"x{i}", "one"], [f"x{i + 1}"]) for i in range(20000)
    )
    assert load(model, tmp_path, "cpu")({"x0": [0]})["x20000"].item() == 20000
