"""Compares `load_model` with ONNX Runtime on real models, at several sizes, eager and compiled.

python -m bench.check_onnx --device vulkan minilm piper
"""

import argparse
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

import treadle as td
from bench.onnx_exports import RealModel, real_models

#: By norm.
BOUND = 1e-4
#: A shape is traced on its third call, and replayed on its fourth.
CALLS_TO_REPLAY = 4


def relative_error(got: np.ndarray, wanted: np.ndarray) -> float:
    if got.shape != wanted.shape:
        return np.inf
    return float(np.linalg.norm(got - wanted) / np.linalg.norm(wanted))


def worst_error(
    model: td.Model, inputs: dict[str, np.ndarray], expected: list[np.ndarray]
) -> float:
    pairs = zip(model(inputs).values(), expected, strict=True)
    return float(np.max([relative_error(got.numpy(), wanted) for got, wanted in pairs]))


def peer_results(path: Path, inputs: dict[str, np.ndarray]) -> Any:
    settings = onnxruntime.SessionOptions()
    # Otherwise its 8-bit products saturate in 16 bits, on processors without VNNI.
    settings.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(path, settings, providers=["CPUExecutionProvider"])
    return session.run(None, inputs)


def agrees(name: str, models: dict[str, RealModel], options: argparse.Namespace) -> bool:
    real = models[name]
    path = real.fetch(options.folder)
    model = td.load_model(path, options.device)
    verdicts = []
    for position, size in enumerate(real.sizes[: options.sizes]):
        inputs = real.inputs(*size)
        expected = peer_results(path, inputs)
        bound = BOUND
        if name.endswith("-quantized"):
            # One activation that rounds the other way moves all that follows, also between ONNX
            # Runtime's own settings. So the bound is what quantising itself does to its result.
            plain = models[name.removesuffix("-quantized")].fetch(options.folder)
            bound = relative_error(expected[0], peer_results(plain, inputs)[0])
        calls = CALLS_TO_REPLAY if position == 0 and not options.eager else 1
        error = np.max([worst_error(model, inputs, expected) for _ in range(calls)])
        verdicts.append(error <= bound)
        verdict = "within" if verdicts[-1] else "BEYOND"
        print(f"{name:22} {size!s:16} {error:.1e} {verdict} {bound:.1e}", flush=True)
    return all(verdicts)


def main() -> None:
    models = real_models()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"by default all of {', '.join(models)}")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--sizes", type=int, help="only this many sizes of each, the least first")
    parser.add_argument("--eager", action="store_true", help="leave out the compiled calls")
    parser.add_argument("--folder", type=Path, default=Path("build/onnx"), help="for the exports")
    options = parser.parse_args()
    if unknown := set(options.names) - set(models):
        parser.error(f"there is no model {', '.join(sorted(unknown))}")
    verdicts = [agrees(name, models, options) for name in options.names or models]
    sys.exit(not all(verdicts))


if __name__ == "__main__":
    main()
