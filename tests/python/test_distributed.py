"""The collectives and the digits example, in processes that Open MPI starts on this machine."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import treadle as td

ROOT = Path(__file__).parents[2]
LOOPBACK_ONLY = {
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,tcp",
    "OMPI_MCA_btl_tcp_if_include": "lo",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_plm": "isolated",
    "NCCL_SOCKET_IFNAME": "lo",
}


def run(*arguments, processes=None):
    launcher = []
    if processes:
        if not (shutil.which("mpirun") and importlib.util.find_spec("treadle.distributed")):
            (pytest.fail if "TREADLE_REQUIRE_MPI" in os.environ else pytest.skip)(
                "needs a build with Open MPI"
            )
        launcher = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", str(processes)]
    done = subprocess.run(
        [*launcher, sys.executable, *arguments],
        capture_output=True,
        text=True,
        timeout=300,
        cwd=ROOT,
        env=os.environ
        | LOOPBACK_ONLY
        | {"TREADLE_NUM_THREADS": "1", "OMPI_MCA_mpi_yield_when_idle": "1"},
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def train(folder, *options, processes=None):
    pytest.importorskip("sklearn")
    files = ["--output", folder / "digits.safetensors", "--losses", folder / "losses.txt"]
    done = run("examples/digits.py", "--device", "cpu", *files, *options, processes=processes)
    return done, np.loadtxt(folder / "losses.txt")


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("digits")
    done, losses = train(folder)
    return SimpleNamespace(done=done, losses=losses, weights=folder / "digits.safetensors")


def test_the_example_learns_the_digits(alone):
    [accuracy] = re.findall(r"accuracy: ([\d.]+)%", alone.done.stdout)
    assert float(accuracy) >= 97
    assert "100%" in alone.done.stderr


def test_two_processes_follow_the_loss_of_one(alone, tmp_path):
    _, losses = train(tmp_path, "--epochs", "1", processes=2)
    np.testing.assert_allclose(losses[:20], alone.losses[:20], rtol=0, atol=1e-4)


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs PyTorch")
def test_pytorch_predicts_the_same_digits(alone):
    assert "360 of 360" in run("-m", "bench.check_digits", alone.weights).stdout


@pytest.mark.parametrize(
    ("device", "processes", "transport"),
    [("cpu", 3, "mpi"), ("vulkan", 2, "mpi"), ("cuda", 1, "nccl"), ("cuda", 2, "mpi")],
)
def test_collectives(device, processes, transport):
    try:
        if td.device(device).is_software and "TREADLE_TEST_ALL_GRADIENTS" not in os.environ:
            pytest.skip("a software GPU takes this only with TREADLE_TEST_ALL_GRADIENTS=1")
    except td.DeviceError as error:
        pytest.skip(str(error))
    done = run("tests/python/collectives.py", device, processes=processes)
    assert done.stdout.count(f"{processes} ranks over {transport}") == processes


def test_the_core_loads_no_mpi(run_python):
    if not Path("/proc/self/maps").exists():
        pytest.skip("needs /proc")
    assert "libmpi" not in run_python("import treadle; print(open('/proc/self/maps').read())")
