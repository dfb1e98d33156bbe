import os
import subprocess
import sys
import textwrap

import numpy as np
import pytest

import treadle as td


@pytest.fixture
def normal():
    """Seeded float32 draws of any shape."""
    generator = np.random.default_rng(0)
    return lambda *shape: generator.standard_normal(shape, dtype=np.float32)


@pytest.fixture(scope="session")
def onnx_reader(tmp_path_factory):
    """Skips the test in a build without protozero."""
    path = tmp_path_factory.mktemp("reader") / "model.onnx"
    path.write_bytes(b"\x08\x0a")
    with pytest.raises(td.Error) as refusal:
        td.load_model(path, "cpu")
    if "protozero" in str(refusal.value):
        assert "TREADLE_REQUIRE_DEVICES" not in os.environ, refusal.value
        pytest.skip(str(refusal.value))


@pytest.fixture
def run_python():
    """Runs a program in a new interpreter, which must succeed and print no error."""

    def run(program, **environment):
        done = subprocess.run(
            [sys.executable, "-c", textwrap.dedent(program)],
            capture_output=True,
            text=True,
            timeout=60,
            env=os.environ | environment,
        )
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    return run


@pytest.fixture(params=["default", "vulkan"])
def device(request):
    """Runs the test on the default device, and again with Vulkan as the default."""
    before = td.default_device()
    try:
        td.set_default_device(before if request.param == "default" else request.param)
    except td.DeviceError as error:
        pytest.skip(str(error))
    yield td.default_device()
    td.set_default_device(before)
