"""The list of rows."""

import random
import re
from dataclasses import dataclass, replace

from bench.harness.results import CLBLAST, CPP, THREADS
from bench.workloads import attention, half, half_models, indexing, layers, models, training
from bench.workloads import operations as op
from bench.workloads.row import Near, Row, odd


@dataclass(frozen=True)
class Sizes:
    side: int
    batch: int
    volume_batch: int
    training_batch: int
    matmul: int
    budget: float  # seconds of timed calls for each row
    more_matmuls: tuple[int, ...] = ()
    is_gpu: bool = False


GPU = Sizes(
    side=8192, batch=64, volume_batch=4, training_batch=32, matmul=4096, budget=0.15, is_gpu=True
)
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


def odd_sizes(seed: int) -> Near:
    """Sizes that nothing can have been tuned for."""
    draws = random.Random(seed)
    return lambda size: draws.randrange(size // 2, size + size // 4) | 1


def odd_rows(sizes: Sizes, near: Near) -> list[Row]:
    matrix = (near(sizes.side), near(sizes.side))
    images = (near(sizes.batch), near(128), near(28), near(28))
    listed = [
        op.add("add a row vector", matrix, matrix[1:]),
        op.transpose(matrix),
        op.sum_on_axis_0(matrix),
        op.softmax("softmax on rows", matrix, 1),
        op.matmul("matmul", near(sizes.matmul), near(sizes.matmul), near(sizes.matmul)),
        op.convolution("conv2d 3", images, near(128), 3),
    ]
    return [replace(odd(row), group="odd") for row in listed]


def extreme_rows(side: int) -> list[Row]:
    """Each is also timed on ordinary values."""
    row = op.matmul("matmul", side, side, side)
    plain = row.inputs[0]
    with_nan, huge = replace(plain, has_nan_column=True), replace(plain, scale=1e15)
    cases = {
        "NaN column on the left": (with_nan, plain),
        "NaN column on the right": (plain, with_nan),
        "values near 1e15": (huge, huge),
    }
    return [
        replace(row, name=f"matmul, {name}", inputs=inputs, group="extremes")
        for name, inputs in cases.items()
    ]


def short_softmax_rows(elements: int, near: Near) -> list[Row]:
    def row(length: int) -> Row:
        shape = (elements // length, length)
        return replace(op.softmax("softmax on short rows", shape, 1), group="short-softmax")

    return [*map(row, (50, 128, 197, 500)), odd(row(near(100))), odd(row(near(400)))]


def gpu_rows(sizes: Sizes, near: Near) -> list[Row]:
    return [
        *attention.gpu_rows(near),
        *half.rows(near),
        *half_models.rows(near),
        *extreme_rows(sizes.matmul),
        *short_softmax_rows(sizes.side**2 // 2, near),
    ]


def cpu_rows(near: Near) -> list[Row]:
    return [*attention.cpu_rows(near), *half.cpu_rows(near)]


def rows(sizes: Sizes, seed: int) -> list[Row]:
    near = odd_sizes(seed)
    return [
        *limit_rows(sizes),
        *memory_rows(sizes),
        *product_rows(sizes),
        *(op.matmul("matmul, square", n, n, n) for n in sizes.more_matmuls),
        *odd_rows(sizes, near),
        *indexing.rows(),
        *layers.rows(sizes.side, sizes.batch),
        *attention.rows(sizes.batch),
        *(gpu_rows(sizes, near) if sizes.is_gpu else cpu_rows(near)),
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
