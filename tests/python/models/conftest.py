import pytest


@pytest.fixture(autouse=True)
def _needs_reader(onnx_reader):
    pass
