"""Run by test_distributed.py in each process that mpirun starts, on the device that it names."""

import sys

import numpy as np
import pytest
from comparing import assert_same

import treadle as td
from treadle import distributed

td.set_default_device(sys.argv[1])
rank, size = distributed.rank(), distributed.world_size()
assert distributed.local_rank() == rank
each = np.arange(size * 6).reshape(size, 2, 3) % 5

for dtype in ["float32", "float16", "int64", "uint8", "int16"]:
    for op in ["sum", "max", "min", "mean"][: 4 if "float" in dtype else 3]:
        x = td.tensor(each[rank], dtype)
        view = x.T[::-1]
        assert distributed.all_reduce(view, op) is view
        assert_same(x, getattr(each, op)(0).astype(dtype))
    own = td.tensor(each[rank], dtype)
    assert_same(distributed.all_gather(own.T), each.swapaxes(1, 2).astype(dtype))
    assert_same(distributed.broadcast(own, size - 1), each[-1].astype(dtype))

for dtype in ["int8", "uint32", "uint64"]:
    with_top_bit = (each - 2).astype(dtype)
    for op in ["sum", "max", "min"]:
        x = distributed.all_reduce(td.tensor(with_top_bit[rank]), op)
        assert_same(x, getattr(with_top_bit, op)(0).astype(dtype))

for op in ["max", "min"]:
    one_nan_each = np.where(np.arange(size) == rank, np.nan, 1)
    assert np.isnan(distributed.all_reduce(td.tensor(one_nan_each, "float32"), op).numpy()).all()
assert distributed.all_reduce(td.tensor([rank == 0, False]), "max").tolist() == [True, False]
assert distributed.all_gather(td.zeros((0, 2))).shape == (size, 0, 2)
assert distributed.all_gather(td.tensor(rank)).tolist() == list(range(size))

leaves = [td.full(shape, rank + 1.0, requires_grad=True) for shape in [(), (0,), (300_000,)]]
distributed.broadcast(leaves)
distributed.all_reduce(iter(leaves))
for leaf in leaves:
    assert_same(leaf, np.full(leaf.shape, size, np.float32))

x = td.ones(2)
for call, message in [
    (lambda: distributed.all_reduce(x, "product"), "sum, mean, max or min"),
    (lambda: distributed.all_reduce(td.arange(2), "mean"), "int64 tensor cannot hold a mean"),
    (lambda: distributed.all_reduce([x, td.arange(2)]), "one type"),
    (lambda: distributed.all_reduce([x, None]), "got NoneType"),
    (lambda: distributed.all_reduce([]), "at least one"),
    (lambda: distributed.all_reduce(leaves[0] * 2), "detach"),
    (lambda: distributed.broadcast(td.broadcast_to(x, (2, 2))), "read-only"),
    (lambda: distributed.broadcast(x, size), "root"),
]:
    with pytest.raises(td.Error, match=message):
        call()
add_up = td.compile(lambda x: distributed.all_reduce(x + 1))
assert [add_up(x).tolist() for _ in range(3)] == [[2 * size] * 2] * 3
print(f"{size} ranks over {distributed.transport(sys.argv[1])}")

if size > 1:
    with pytest.raises(td.ArgumentError, match=r"\(1,\)\) in rank 0 and .*\(2,\)\) in rank 1"):
        distributed.all_reduce(td.ones(rank + 1))
    with pytest.raises(td.ArgumentError, match="same call"):
        distributed.broadcast(x, rank)
    assert distributed.all_reduce(x).tolist() == [size, size]
# Rank 0 ends here, and the others must not wait for it.
for _ in range(2 if rank > 0 else 0):
    with pytest.raises(td.DeviceError, match="has ended"):
        distributed.all_reduce(x)
