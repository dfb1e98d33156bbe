"""Small models for the tests, and ONNX Runtime's results for them."""

import numpy as np
import onnx
import onnxruntime
from node_cases import CALLS_TO_REPLAY
from onnx import helper, numpy_helper

import treadle as td

IR_VERSION = 10


def parse(text, opset=21, weights=None):
    """A model from ONNX's text form of a graph and its functions."""
    imports = f'["" : {opset}, "com.microsoft" : 1, "local" : 1]'
    model = onnx.parser.parse_model(f"<ir_version: {IR_VERSION}, opset_import: {imports}>\n{text}")
    model.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(x), name) for name, x in (weights or {}).items()
    )
    return model


def one_node(op, arrays, outputs=1, opset=21, **attributes):
    """A model, and its inputs. None leaves an input out, and `outputs` may list positions."""
    domain, _, name = op.rpartition(".")
    inputs = {f"x{i}": np.asarray(x) for i, x in enumerate(arrays) if x is not None}
    wanted = range(outputs) if isinstance(outputs, int) else outputs
    results = [f"y{i}" if i in wanted else "" for i in range(max(wanted) + 1)]
    names = [f"x{i}" if x is not None else "" for i, x in enumerate(arrays)]
    model = parse("model () => () {}", opset)
    model.graph.node.append(helper.make_node(name, names, results, domain=domain, **attributes))
    model.graph.input.extend(
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in inputs.items()
    )
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in results if name)
    return model, inputs


def load(model, folder, device=None):
    path = folder / "model.onnx"
    path.write_bytes(model.SerializeToString())
    return td.load_model(path, device)


def run_peer(model, inputs):
    settings = onnxruntime.SessionOptions()
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    settings.intra_op_num_threads = 1
    settings.log_severity_level = 3
    # Otherwise its 8-bit products saturate in 16 bits, on processors without VNNI.
    settings.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(model.SerializeToString(), settings).run(None, inputs)


def check(loaded, model, inputs, tolerance=1e-5, calls=CALLS_TO_REPLAY):
    """Eager, traced and replayed calls must all give what ONNX Runtime does."""
    expected = run_peer(model, inputs)
    for _ in range(calls):
        for got, wanted in zip(loaded(inputs).values(), expected, strict=True):
            floats = wanted.dtype.kind == "f"
            bound = tolerance * np.abs(wanted[np.isfinite(wanted)]).max(initial=0) if floats else 0
            np.testing.assert_allclose(got.numpy(), wanted, rtol=0, atol=bound, strict=True)


def operators_in(loaded):
    return [line.split()[0] for line in loaded.plan().splitlines() if line.startswith(" ")]
