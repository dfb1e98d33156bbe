"""The named tuples that operations with several results give."""

from typing import Any, NamedTuple

from treadle._core import Quantized, Tensor  # type: ignore[import-not-found]

__all__ = ["GgufFile", "TopKResult", "UniqueAllResult", "UniqueCountsResult", "UniqueInverseResult"]


class GgufFile(NamedTuple):
    """What `load_gguf` gives. Both are in the file's order."""

    tensors: dict[str, Tensor | Quantized]
    metadata: dict[str, Any]


class TopKResult(NamedTuple):
    """What `topk` gives."""

    values: Tensor
    indices: Tensor


class UniqueAllResult(NamedTuple):
    """What `unique_all` gives."""

    values: Tensor
    indices: Tensor
    inverse_indices: Tensor
    counts: Tensor


class UniqueCountsResult(NamedTuple):
    """What `unique_counts` gives."""

    values: Tensor
    counts: Tensor


class UniqueInverseResult(NamedTuple):
    """What `unique_inverse` gives."""

    values: Tensor
    inverse_indices: Tensor
