"""Runs ONNX's own tests of single nodes on some devices, and prints what did not pass.

    python tests/python/models/node_cases.py cuda:0 vulkan:0 opencl:0

The cases come with onnx 1.21. For a machine with another version, `--pack FILE` writes them to one
archive, which `--cases FILE` reads.
"""

import argparse
import collections
import multiprocessing
import os
import sys
import tarfile
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

import treadle as td

INSTALLED = Path(onnx.__file__).parent / "backend/test/data/node"
LEAST_PASSES = 1300
# A run is traced on its third call, and replayed on its fourth.
CALLS_TO_REPLAY = 4
# Their stored results are one generator's draws, so only the type and shape can be compared.
RANDOM = ("test_bernoulli",)
# Their stored results come from float64, with terms that cancel to about 0. They are held to
# float32's error on the largest result, and counted apart from those that meet ONNX's own bound.
CANCELLING = ("test_dft", "test_stft", "test_blackmanwindow")
# Their stored results wrap around, where the specification and ONNX Runtime saturate. So only the
# other elements are compared, and these too are counted apart.
WRAPPED = ("test_qlinearmatmul_2D_int8", "test_qlinearmatmul_3D_int8")


def read_arrays(folder, prefix):
    paths = sorted(folder.glob(f"{prefix}_*.pb"), key=lambda path: int(path.stem.split("_")[1]))
    return [numpy_helper.to_array(onnx.load_tensor(path)) for path in paths]


def as_tensor(array):
    if array.dtype.name == "bfloat16":
        return td.tensor(array.astype(np.float32), dtype="bfloat16", device="cpu")
    return td.tensor(array, device="cpu")


def compare(name, got, expected):
    assert (str(got.dtype), got.shape) == (expected.dtype.name, expected.shape), (
        f"got {got.dtype} {got.shape}, expected {expected.dtype} {expected.shape}"
    )
    if name.startswith(RANDOM):
        return "random"
    if name.startswith(WRAPPED):
        np.testing.assert_array_equal(
            np.where(got.numpy() == -128, expected, got.numpy()), expected
        )
        return "saturated"
    if expected.dtype.kind in "iub":
        np.testing.assert_array_equal(got.numpy(), expected)
        return "passed"
    values, expected = got.to("cpu").astype("float64").numpy(), expected.astype(np.float64)
    # These bounds are those of ONNX's own runner.
    rtol = 2**-6 if got.dtype == td.bfloat16 else 1e-3
    if np.allclose(values, expected, rtol=rtol, atol=1e-7, equal_nan=True):
        return "passed"
    atol = 1e-6 * np.abs(expected).max() if name.startswith(CANCELLING) else 1e-7
    np.testing.assert_allclose(values, expected, rtol=rtol, atol=atol)
    return "close"


def run_case(folder, device, calls=1):
    """The outcome, and what explains it."""
    try:
        model = td.load_model(folder / "model.onnx", device)
        arrays = read_arrays(folder / "test_data_set_0", "input")
        inputs = {info.name: as_tensor(x) for info, x in zip(model.inputs, arrays, strict=True)}
        expected = read_arrays(folder / "test_data_set_0", "output")
        outcomes = {
            compare(folder.name, got, wanted)
            for _ in range(calls)
            for got, wanted in zip(model(inputs).values(), expected, strict=True)
        }
    except (td.Error, AssertionError) as error:
        _, refusal, named = str(error).partition("Treadle does not support")
        return ("refused", named.strip(": ")) if refusal else ("WRONG", str(error).strip())
    return min(outcomes, key=lambda outcome: outcome == "passed"), ""


def cases_in(folder):
    return sorted(path.parent for path in folder.glob("*/model.onnx"))


def report(device, folders, results, verbose):
    counts = collections.Counter()
    for folder, (outcome, reason) in zip(folders, results, strict=True):
        counts[outcome] += 1
        if outcome == "WRONG" or (verbose and outcome != "passed"):
            print(device, outcome, folder.name, " ".join(reason.split())[:400], flush=True)
    print(f"{device}: {len(folders)} cases, {dict(counts)}", flush=True)
    return counts


def run_on_devices(folders, options):
    start, jobs = time.monotonic(), max(1, -(-options.jobs // len(options.devices)))
    context = multiprocessing.get_context("spawn")
    pools = {device: ProcessPoolExecutor(jobs, context) for device in options.devices}
    # Neighbours in the list share their kernels.
    results = {
        device: pool.map(
            run_case, folders, *([x] * len(folders) for x in (device, options.calls)), chunksize=8
        )
        for device, pool in pools.items()
    }
    counts = [report(device, folders, each, options.verbose) for device, each in results.items()]
    print(f"{time.monotonic() - start:.0f} s")
    least = 1 if options.only else LEAST_PASSES
    return all(each["WRONG"] == 0 and each["passed"] >= least for each in counts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("devices", nargs="*", default=["cpu"])
    parser.add_argument("--cases", type=Path, help="an archive from --pack")
    parser.add_argument("--pack", type=Path, help="write the cases to this .tar.xz, and stop")
    parser.add_argument("--only", default="", help="only the cases whose names hold this text")
    parser.add_argument("--calls", type=int, default=1, help=f"{CALLS_TO_REPLAY} compiles too")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--verbose", action="store_true", help="list the refusals too")
    options = parser.parse_args()
    if options.pack:
        with tarfile.open(options.pack, "w:xz") as archive:
            return archive.add(INSTALLED, ".")
    with tempfile.TemporaryDirectory() as unpacked:
        if options.cases:
            with tarfile.open(options.cases) as archive:
                archive.extractall(unpacked, filter="data")
        folders = cases_in(Path(unpacked) if options.cases else INSTALLED)
        sys.exit(not run_on_devices([f for f in folders if options.only in f.name], options))


if __name__ == "__main__":
    main()
