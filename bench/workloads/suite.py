"""The list of rows."""

import random
import re
from dataclasses import dataclass, replace

from bench.harness.results import CLBLAST, CPP, THREADS
from bench.workloads import attention, indexing, layers, models, training
from bench.workloads import operations as op
from bench.workloads.row import Row


@dataclass(frozen=True)
class Sizes:
    side: int
    batch: int
    volume_batch: int
    training_batch: int
    matmul: int
    budget: float  # seconds of timed calls for each row
    more_matmuls: tuple[int, ...] = ()


GPU = Sizes(side=8192, batch=64, volume_batch=4, training_batch=32, matmul=4096, budget=0.25)
CPU = Sizes(
    side=4096,
    batch=8,
    volume_batch=1,
    training_batch=8,
    matmul=1024,
    budget=0.6,
    more_matmuls=(256, 512, 4096),
)
# Many cores reach their best only on a matmul as large as this.
LARGE_MATMUL = 2048


def limit_rows(sizes: Sizes) -> list[Row]:
    """These come first, since the others are given as a share of them."""
    cube = (sizes.matmul,) * 3
    large = op.matmul("matmul, large", LARGE_MATMUL, LARGE_MATMUL, LARGE_MATMUL)
    limits = [
        op.copy((sizes.side, sizes.side)),
        *([replace(large, group="limits", study=THREADS)] if sizes.matmul < LARGE_MATMUL else []),
        replace(op.matmul("matmul", *cube), further_peers=(CLBLAST,)),
        op.matmul("matmul float16", *cube, dtype="float16"),
    ]
    return [replace(row, sets_limit=True) for row in limits]


def memory_rows(sizes: Sizes) -> list[Row]:
    square = (sizes.side, sizes.side)
    images = (sizes.batch, 64, 112, 112)
    return [
        op.add("add", square, square),
        op.add("add a row vector", square, square[1:]),
        *(op.activation(name, square) for name in ("relu", "gelu", "mish", "tanh")),
        op.cast(square),
        op.transpose(square),
        op.sum_of_all(square),
        op.sum_on_axis_0(square),
        op.max_on_axis_1(square),
        op.softmax("softmax on rows", square, 1),
        op.softmax("softmax on axis 0", square, 0),
        op.softmax_over_all(square),
        op.layer_norm(square),
        op.batch_norm(images),
        op.max_pool(images),
        op.fused_chain(square),
        op.eager_chain(square),
        replace(op.small_add(), study=CPP),
    ]


def product_rows(sizes: Sizes) -> list[Row]:
    volumes = (sizes.volume_batch, 64, 16, 56, 56)
    products = [
        op.matmul("matmul, one row", 1, 4096, 4096),
        op.matmul("matmul, uneven", 127, 1001, 513),
        op.matmul("matmul, long inner", 64, 65536, 64),
        op.matmul("matmul, batched", 64, 64, 64, batch=(512,)),
        replace(op.convolution("conv2d 3", (sizes.batch, 128, 28, 28), 128, 3), study=THREADS),
        op.convolution("conv2d 3, depthwise", (sizes.batch, 144, 56, 56), 144, 3, groups=144),
        op.convolution("conv3d 3", volumes, 64, 3),
        op.convolution("conv3d 3, depthwise", volumes, 64, 3, groups=64),
    ]
    for batch in (1, sizes.batch):
        products += [
            op.convolution("conv2d 1", (batch, 256, 56, 56), 64, 1),
            op.convolution("conv2d 7, stride 2", (batch, 3, 224, 224), 64, 7, stride=2),
            op.convolution("conv2d 3, 32 groups", (batch, 128, 56, 56), 128, 3, groups=32),
            op.convolution("conv2d 3, dilation 2", (batch, 128, 28, 28), 128, 3, dilation=2),
        ]
    return products


def odd_rows(sizes: Sizes, seed: int) -> list[Row]:
    """Sizes that nothing can have been tuned for."""
    draws = random.Random(seed)

    def near(size: int) -> int:
        return draws.randrange(size // 2, size + size // 4) | 1

    matrix = (near(sizes.side), near(sizes.side))
    images = (near(sizes.batch), near(128), near(28), near(28))
    odd = [
        op.add("add a row vector", matrix, matrix[1:]),
        op.transpose(matrix),
        op.sum_on_axis_0(matrix),
        op.softmax("softmax on rows", matrix, 1),
        op.matmul("matmul", near(sizes.matmul), near(sizes.matmul), near(sizes.matmul)),
        op.convolution("conv2d 3", images, near(128), 3),
    ]
    return [replace(row, name=f"{row.name}, odd", group="odd") for row in odd]


def rows(sizes: Sizes, seed: int) -> list[Row]:
    return [
        *limit_rows(sizes),
        *memory_rows(sizes),
        *product_rows(sizes),
        *(op.matmul("matmul, square", n, n, n) for n in sizes.more_matmuls),
        *odd_rows(sizes, seed),
        *indexing.rows(),
        *layers.rows(sizes.side, sizes.batch),
        *attention.rows(sizes.batch),
        *models.rows(sizes.batch),
        training.resnet_row(sizes.training_batch),
    ]


def select(candidates: list[Row], pattern: re.Pattern[str]) -> list[Row]:
    """The rows that match, and the limits that they need."""

    def matches(row: Row) -> bool:
        return bool(pattern.search(row.name) or pattern.fullmatch(row.group))

    limited = [row for row in candidates if matches(row) and row.reads]
    needed = {row.matmul_limit for row in limited} | ({""} if limited else set())
    return [
        row if matches(row) else replace(row, group="limits")
        for row in candidates
        if matches(row) or (row.sets_limit and row.matmul_limit in needed)
    ]
