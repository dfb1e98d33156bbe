"""The peers besides eager PyTorch and NumPy, which a row asks for by name."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch

import treadle as td
from bench.harness import clblast, onnx_runtime
from bench.harness.results import CLBLAST, CUDA_GRAPH, ONNX_RUNTIME, TORCH_COMPILE
from bench.harness.timing import Side
from bench.workloads.row import Row, bound_call


class Ready(NamedTuple):
    side: Side
    result: Any  # of one call, as a PyTorch tensor


def wait_for(x: Any) -> None:
    if x.is_cuda:
        torch.cuda.synchronize(x.device)


def torch_side(call: Callable[[], object], x: Any) -> Side:
    return Side("torch", call, partial(wait_for, x), uses_cpu_threads=not x.is_cuda)


def torch_compile(row: Row, inputs: list[Any], _: list[td.Device]) -> Ready | None:
    if not inputs[0].is_cuda:
        return None
    # Rows share their functions, and PyTorch compiles one only so many times.
    torch.compiler.reset()
    call = partial(torch.compile(row.calls[1], dynamic=False, fullgraph=True), *inputs)
    return Ready(torch_side(call, inputs[0]), call())


def cuda_graph(row: Row, inputs: list[Any], _: list[td.Device]) -> Ready | None:
    """The eager call, replayed on fixed inputs and outputs."""
    if not inputs[0].is_cuda:
        return None
    with torch.cuda.device(inputs[0].device):
        stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        call = bound_call(row, row.calls[1], inputs)
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            call()
        with torch.cuda.graph(graph, stream=stream):
            result = call()
        graph.replay()

    # A graph does not keep its tensors alive, and a training step's weights belong to `call`.
    def replay(_owner: object = call) -> None:
        graph.replay()

    return Ready(torch_side(replay, inputs[0]), result)


def clblast_matmul(_: Row, inputs: list[Any], devices: list[td.Device]) -> Ready | None:
    device = next((device for device in devices if device.kind == "opencl"), None)
    if device is None:
        return None
    product = clblast.Product(device.name, *(x.cpu().numpy() for x in inputs))
    product()
    side = Side(CLBLAST, product, product.on.wait, uses_cpu_threads=device.is_software)
    return Ready(side, torch.from_numpy(product.download()).to(inputs[0].device))


def onnx_model(row: Row, inputs: list[Any], _: list[td.Device]) -> Ready | None:
    if inputs[0].is_cuda:
        return None
    arguments = [x.numpy() for x in inputs[: row.compiled_arguments]]
    call = onnx_runtime.load(onnx_runtime.export(row, inputs), arguments, td.num_threads())
    side = Side(ONNX_RUNTIME, call, lambda: None, True, onnx_runtime.SPIN_SECONDS)
    return Ready(side, torch.from_numpy(call()))


# Each takes the row, its inputs and the devices under test, and gives none where it is no peer.
PREPARE: dict[str, Callable[[Row, list[Any], list[td.Device]], Ready | None]] = {
    TORCH_COMPILE: torch_compile,
    CUDA_GRAPH: cuda_graph,
    CLBLAST: clblast_matmul,
    ONNX_RUNTIME: onnx_model,
}
