"""The constants of the Array API standard, and what it lets a program ask about a library."""

import math
from typing import Final

import treadle

__array_api_version__: Final = "2025.12"

e: Final = math.e
inf: Final = math.inf
nan: Final = math.nan
pi: Final = math.pi
newaxis: Final = None


class NamespaceInfo:
    """The devices, types and optional features that the library has."""

    def capabilities(self) -> dict[str, bool | int]:
        """Which of the standard's optional features there are."""
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 16}

    def default_device(self) -> "treadle.Device":
        """The device where new tensors go."""
        return treadle.default_device()

    def devices(self) -> "tuple[treadle.Device, ...]":
        """Every usable device, the CPU first. This loads each GPU driver."""
        return tuple(treadle.devices())

    def default_dtypes(
        self, *, device: "treadle.Device | str | None" = None
    ) -> "dict[str, treadle.DType]":
        """The types of new tensors, which are the same on every device."""
        return {
            "real floating": treadle.float32,
            "integral": treadle.int64,
            "indexing": treadle.int64,
        }

    def dtypes(
        self,
        *,
        device: "treadle.Device | str | None" = None,
        kind: str | tuple[str, ...] | None = None,
    ) -> "dict[str, treadle.DType]":
        """The standard's types that a device has, by name. The standard has no 16-bit floats."""
        place = treadle.default_device() if device is None else treadle.device(device)
        return {
            str(dtype): dtype
            for dtype in treadle.DType
            if dtype not in (treadle.float16, treadle.bfloat16)
            and place.supports(dtype)
            and (kind is None or treadle.isdtype(dtype, kind))
        }


def __array_namespace_info__() -> NamespaceInfo:
    """What the Array API standard lets a program ask about this library."""
    return NamespaceInfo()
