"""What a run measures, and its form as a JSON file."""

import json
import statistics
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

# Peers that only some rows have. Each has a ratio of its own, which counts in no mean.
TORCH_COMPILE, CUDA_GRAPH, CLBLAST = "torch.compile", "CUDA graph", "CLBlast"
ONNX_RUNTIME = "ONNX Runtime"
FURTHER_PEERS = (TORCH_COMPILE, CUDA_GRAPH, CLBLAST, ONNX_RUNTIME)

# What some rows measure on the CPU besides their time.
THREADS, MEMORY, CPP = "threads", "memory", "C++"
CROWDING = 4  # threads for each core, where there are too many

# A full run times the rows with products again, with one setting changed.
UNTUNED, OWN_KERNELS = "untuned", "own kernels"


class Timing(NamedTuple):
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
    # Keyed by "treadle", "torch", "numpy", "treadle out", "torch out" and the further peers.
    timings: dict[str, Timing] = field(default_factory=dict)
    error: float | None = None  # the largest difference from the peer, over its largest value
    failure: str = ""
    absent_peers: dict[str, str] = field(default_factory=dict)  # with the reason for each
    limit: str = ""  # "copy", or the matmul of one type
    work: float = 0  # bytes or floating-point operations, as the limit counts
    limit_rate: float = 0  # such work per second
    launches: int | None = None  # in one steady call of a compiled row
    first_call_seconds: float | None = None  # from an empty kernel cache
    variant: str = ""
    figures: dict[str, float] = field(default_factory=dict)  # from the row's study

    def quotient(self, above: str, below: str) -> float | None:
        """Of two figures."""
        known = above in self.figures and below in self.figures
        return self.figures[above] / self.figures[below] if known else None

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

    @property
    def share(self) -> float | None:
        return self.rate / self.limit_rate if self.limit else None

    @property
    def row(self) -> tuple[str, str]:
        return self.name, self.shape


def mean(ratios: Iterable[float | None]) -> float | None:
    known = [ratio for ratio in ratios if ratio is not None]
    return statistics.geometric_mean(known) if known else None


def saved_line(result: Result) -> str:
    text = json.dumps({name: value for name, value in asdict(result).items() if value})
    rounded = json.loads(text, parse_float=lambda digits: float(f"{float(digits):.4g}"))
    return json.dumps(rounded, ensure_ascii=False, separators=(",", ":"))


@dataclass
class Run:
    setup: dict[str, Any]  # hardware, versions and settings
    results: list[Result] = field(default_factory=list)

    @property
    def devices(self) -> list[str]:
        return list(dict.fromkeys(result.device for result in self.results))

    def on(self, device: str, variant: str = "") -> list[Result]:
        """Empty if the variant was not run. Rows that it does not reach are the main pass's."""
        here = [result for result in self.results if result.device == device]
        changed = {result.row: result for result in here if result.variant == variant}
        return [changed.get(each.row, each) for each in here if changed and not each.variant]

    def save(self, path: Path) -> None:
        rows = ",\n".join(map(saved_line, self.results))
        text = f'{{"setup": {json.dumps(self.setup)},\n"results": [\n{rows}\n]}}\n'
        # A run that is cut off leaves the rows before it, never half a file.
        partial = path.with_name(path.name + ".partial")
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_text(text, encoding="utf-8")
        partial.replace(path)

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            saved = json.loads(path.read_text(encoding="utf-8"))
            results = []
            for fields in saved["results"]:
                timings = {side: Timing(*each) for side, each in fields.get("timings", {}).items()}
                results.append(Result(**fields | {"timings": timings}))
            return cls(saved["setup"], results)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise ValueError(f"{path} does not hold benchmark results: {error!r}") from error
