"""Files that Treadle 0.1.0 wrote still open whole. They are in released/files, and never change."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from comparing import assert_close, assert_same

import treadle as td

FILES = Path(__file__).with_name("released") / "files"
MATRIX = np.arange(6).reshape(2, 3)
TYPES = ["float16", "float32", "float64", "int32", "int64", "uint8", "bool"]
ARRAYS = {name: MATRIX.astype(name) for name in TYPES}
ARRAYS |= {"größe": np.array(1.5, "float32"), "empty": np.zeros((0, 3), "float32")}


def assert_whole(tensors):
    assert tensors.keys() == ARRAYS.keys()
    for name, array in ARRAYS.items():
        assert_same(tensors[name], array)


def assert_bfloat16_matrix(x):
    assert (x.dtype, x.tolist()) == (td.bfloat16, MATRIX.tolist())


def test_npy():
    assert_same(td.load(FILES / "matrix.npy"), ARRAYS["float32"])


def test_npz():
    assert_whole(td.load_all(FILES / "tensors.npz", "cpu"))


def test_safetensors():
    tensors = td.load_all(FILES / "tensors.safetensors", "cpu")
    assert_bfloat16_matrix(tensors.pop("bfloat16"))
    assert_whole(tensors)


def test_pickled_tensors():
    tensors = pickle.loads((FILES / "tensors.pickle").read_bytes())
    leaf = tensors.pop("leaf")
    assert (leaf.tolist(), leaf.requires_grad) == ([1, 2], True)
    assert_bfloat16_matrix(tensors.pop("bfloat16"))
    assert_whole(tensors)


# Each file was saved after two steps, whose gradients were all 1 and then all 2.
MEAN = (0.9**2 * 0.1 * 1 + 0.9 * 0.1 * 2 + 0.1 * 3) / (1 - 0.9**3)
SQUARE = (0.999**2 * 0.001 * 1 + 0.999 * 0.001 * 4 + 0.001 * 9) / (1 - 0.999**3)


@pytest.mark.parametrize(
    ("file", "kind", "options", "third_step"),
    [
        ("sgd.npz", td.SGD, {"momentum": 0.5}, 0.5**2 * 1 + 0.5 * 2 + 3),
        ("adamw.safetensors", td.AdamW, {}, MEAN / SQUARE**0.5),
    ],
)
def test_optimizer_state(file, kind, options, third_step):
    weights = [td.zeros(2, requires_grad=True), td.zeros((1, 1), td.float16, requires_grad=True)]
    optimizer = kind(weights, lr=1, **options)
    optimizer.load_state(td.load_all(FILES / file))
    for w in weights:
        td.sum(w * 3).backward()
    optimizer.step()
    assert_close(weights[0], [-third_step] * 2)
    assert weights[1].item() == np.float16(-third_step)
