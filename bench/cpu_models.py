"""Times `load_model` on the CPU beside ONNX Runtime, on real models' graphs with seeded weights.

Both go from arrays to an array. Where the length changes, each call draws a new one, and both get
the same. Any tracing that this causes is part of the time.
"""

import argparse
import random
import re
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import onnxruntime

import treadle as td
from bench import onnx_exports
from bench.check_onnx import BOUND, peer_results, relative_error
from bench.harness import model_runtimes as runtimes
from bench.harness import onnx_runtime, setup
from bench.harness.results import ONNX_RUNTIME, TREADLE, Result, Run
from bench.harness.timing import summarise
from bench.report import text
from bench.workloads import onnx_graphs
from bench.workloads.row import shape_text

#: One activation that rounds the other way moves all that follows.
QUANTIZED_BOUND = 0.1
ROUNDS = 7
SIDES = {TREADLE: "cpu", ONNX_RUNTIME: runtimes.ORT_CPU}


@dataclass(frozen=True)
class Model:
    name: str
    graph: str
    inputs: Callable[[int], onnx_exports.Inputs]
    #: Each call takes one of these.
    sizes: range
    unit: str = ""
    bound: float = BOUND

    @property
    def shape(self) -> str:
        if self.unit:
            return f"{self.sizes[0]} to {self.sizes[-1]} {self.unit}"
        return shape_text(1, 3, self.sizes[0], self.sizes[0])


def image(side: int) -> onnx_exports.Inputs:
    return onnx_exports.images(1, side, side)


sentence = partial(onnx_exports.sentences, 1)
SIDE, TOKENS = range(224, 225), range(6, 129)
MODELS = (
    Model("ResNet-50", "resnet50", image, SIDE),
    Model("MobileNetV3-Large", "mobilenetv3_large_100", image, SIDE),
    Model("ViT-B/16", "vit_base_patch16_224", image, SIDE),
    Model("Piper, a medium voice", "piper", onnx_exports.phonemes, range(20, 151), "phonemes"),
    Model("MiniLM-L6", "minilm", sentence, TOKENS, "tokens"),
    Model("MiniLM-L6, quantised", "minilm-quantized", sentence, TOKENS, "tokens", QUANTIZED_BOUND),
)


def seconds_per_call(call: runtimes.HostFunction, batch: Sequence[Sequence[Any]]) -> float:
    """Its first call only wakes the threads."""
    time.sleep(onnx_runtime.SPIN_SECONDS)
    call(batch[0])
    start = time.perf_counter()
    for arrays in batch[1:]:
        call(arrays)
    return (time.perf_counter() - start) / (len(batch) - 1)


def measure(model: Model, path: Path, budget: float, seed: int) -> Result:
    result = Result(model.name, model.shape, "loaded-models", "cpu", "cpu")
    calls = {side: runtimes.load(runtime, path) for side, runtime in SIDES.items()}
    inputs = model.inputs(model.sizes[len(model.sizes) // 2])
    arrays = list(inputs.values())
    # With its default settings, its 8-bit products saturate on some processors.
    is_quantized = model.bound == QUANTIZED_BOUND
    expected = peer_results(path, inputs)[0] if is_quantized else calls[ONNX_RUNTIME](arrays)
    # Both the eager calls and the compiled ones.
    outputs = (calls[TREADLE](arrays) for _ in range(runtimes.CALLS_TO_SETTLE))
    result.error = max(relative_error(got, expected) for got in outputs)
    if not result.error <= model.bound:
        result.failure = f"off by {result.error:.1e}"
        return result

    estimate = sum(seconds_per_call(call, [arrays] * 3) for call in calls.values())
    count = min(max(int(budget / ROUNDS / estimate), 3), 50)
    draw = random.Random(seed)
    samples: dict[str, list[float]] = {side: [] for side in calls}
    for _ in range(ROUNDS):
        # One size from each part of the range, so that the rounds have about equal work.
        places = [(part + draw.random()) / count for part in draw.sample(range(count), count)]
        sizes = [model.sizes[int(place * len(model.sizes))] for place in places]
        made = {size: list(model.inputs(size).values()) for size in set(sizes)}
        for side, call in calls.items():
            samples[side].append(seconds_per_call(call, [arrays, *map(made.__getitem__, sizes)]))
    result.timings = {side: summarise(taken) for side, taken in samples.items()}
    return result


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.cpu_models", description=__doc__)
    add = parser.add_argument
    add("--only", type=re.compile, default="", metavar="REGEX", help="for the models' names")
    add("--budget", type=float, default=2, metavar="SECONDS", help="of timed calls for each model")
    add("--seed", type=int, default=random.randrange(1 << 16), help="for the lengths")
    add("--graphs", type=Path, default=Path("build/onnx/graphs"), help="where they are kept")
    add("--fetch", action="store_true", help="only put the graphs there, which needs a network")
    add("--json", type=Path, metavar="FILE", help="save the results")
    options = parser.parse_args()
    models = [model for model in MODELS if options.only.search(model.name)]
    if not models:
        parser.error(f"no model matches {options.only.pattern!r}")
    graphs = [onnx_graphs.graph_of(model.graph, options.graphs) for model in models]
    if options.fetch:
        return 0
    settings = {"threads": td.num_threads(), "seed": options.seed}
    run = Run(setup.describe([td.device("cpu")], {ONNX_RUNTIME: onnxruntime.__version__}, settings))
    print(text.TABLE_HEAD, flush=True)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.onnx"
        for model, graph in zip(models, graphs, strict=True):
            onnx_graphs.write_model(graph, path)
            run.results.append(measure(model, path, options.budget, options.seed))
            print(text.line(run.results[-1]), flush=True)
            if options.json:
                run.save(options.json)
    print(f"\n{text.summary_table(run)}")
    return int(any(result.failure for result in run.results))


if __name__ == "__main__":
    sys.exit(main())
