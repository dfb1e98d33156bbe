"""What a run measures, and its form as a JSON file."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self


@dataclass(frozen=True)
class Timing:
    seconds: float  # the median, per call
    spread: float  # the interquartile range over the median
    samples: int


@dataclass
class Result:
    """One row on one device."""

    name: str
    shape: str
    group: str
    device: str
    peer_device: str
    # Keyed by "treadle", "torch", "numpy", "treadle out" and "torch out".
    timings: dict[str, Timing] = field(default_factory=dict)
    error: float | None = None  # the largest difference from the peer, over its largest value
    failure: str = ""
    limit: str = ""  # "copy", or the matmul of one type
    work: float = 0  # bytes or floating-point operations, as the limit counts
    limit_rate: float = 0  # such work per second
    launches: int | None = None  # in one steady call of a compiled row
    first_call_seconds: float | None = None  # from an empty kernel cache

    def speedup(self, ours: str, *peers: str) -> float | None:
        """The best peer's time over ours."""
        times = [self.timings[peer].seconds for peer in peers if peer in self.timings]
        return min(times) / self.timings[ours].seconds if times and ours in self.timings else None

    @property
    def ratio(self) -> float | None:
        return self.speedup("treadle", "torch", "numpy")

    @property
    def out_ratio(self) -> float | None:
        return self.speedup("treadle out", "torch out")

    @property
    def rate(self) -> float:
        return self.work / self.timings["treadle"].seconds


@dataclass
class Run:
    setup: dict[str, Any]  # hardware, versions and settings
    results: list[Result] = field(default_factory=list)

    def save(self, path: Path) -> None:
        # A run that is cut off leaves the rows before it, never half a file.
        partial = path.with_name(path.name + ".partial")
        partial.write_text(json.dumps(asdict(self), indent=1) + "\n", encoding="utf-8")
        partial.replace(path)

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            saved = json.loads(path.read_text(encoding="utf-8"))
            results = []
            for fields in saved["results"]:
                timings = {side: Timing(**timing) for side, timing in fields["timings"].items()}
                results.append(Result(**fields | {"timings": timings}))
            return cls(saved["setup"], results)
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(f"{path} does not hold benchmark results: {error!r}") from error
