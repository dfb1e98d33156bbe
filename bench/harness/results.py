"""What a run measures, and its form as a JSON file."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

TREADLE = "Treadle"
# A row's ratio is to the fastest of these that can run it.
TORCH, TORCH_OUT, NUMPY = "PyTorch", "PyTorch out=", "NumPy"
CUDA_GRAPH, ONNX_RUNTIME, LLAMA_CPP = "CUDA graph", "ONNX Runtime", "llama.cpp"
PEERS = (TORCH, TORCH_OUT, NUMPY, CUDA_GRAPH, ONNX_RUNTIME, LLAMA_CPP)
# These are timed only on request, and each has a ratio of its own.
TORCH_COMPILE, CLBLAST = "torch.compile", "CLBlast"
OPTIONAL_PEERS = (TORCH_COMPILE, CLBLAST)
# Treadle itself on ordinary values, beside a row with extreme ones.
PLAIN = "Treadle, plain"
# Treadle straight after PyTorch's call, while that one's threads still spin.
AFTER_TORCH = "Treadle, after PyTorch"
# Treadle itself in float32, beside a 16-bit product with one row.
WIDE = "Treadle, float32"

# What some rows measure on the CPU besides their time.
THREADS, MEMORY, CPP = "threads", "memory", "C++"
CROWDING = 4  # threads for each core, where there are too many
# The figures of a language model.
PEAK_BYTES, FILE_BYTES, CACHE_BYTES = "peak", "file", "cache"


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
    timings: dict[str, Timing] = field(default_factory=dict)  # Treadle's and each peer's
    error: float | None = None  # the largest difference from the peer, over its largest value
    failure: str = ""
    absent_peers: dict[str, str] = field(default_factory=dict)  # with the reason for each
    limit: str = ""  # "copy", or the matmul of one type
    work: float = 0  # bytes or floating-point operations, as the limit counts
    limit_rate: float = 0  # such work per second
    launches: int | None = None  # in one steady call of a compiled row
    first_call_seconds: float | None = None  # from an empty kernel cache
    figures: dict[str, float] = field(default_factory=dict)  # from the row's study

    def quotient(self, above: str, below: str) -> float | None:
        """Of two figures."""
        known = above in self.figures and below in self.figures
        return self.figures[above] / self.figures[below] if known else None

    def speedup(self, peer: str) -> float | None:
        """The peer's time over Treadle's."""
        if self.failure or peer not in self.timings:
            return None
        return self.timings[peer].seconds / self.timings[TREADLE].seconds

    @property
    def best_peer(self) -> str:
        timed = [peer for peer in PEERS if peer in self.timings]
        return min(timed, key=lambda peer: self.timings[peer].seconds, default="")

    @property
    def ratio(self) -> float | None:
        return self.speedup(self.best_peer)

    @property
    def slowdown(self) -> float | None:
        """The time over that on ordinary values."""
        speedup = self.speedup(PLAIN)
        return speedup and 1 / speedup

    @property
    def slowdown_after_torch(self) -> float | None:
        """The time straight after PyTorch's call, over the usual one."""
        return self.speedup(AFTER_TORCH)

    @property
    def rate(self) -> float:
        return self.work / self.timings[TREADLE].seconds

    @property
    def share(self) -> float | None:
        return self.rate / self.limit_rate if self.limit else None

    @property
    def row(self) -> tuple[str, str]:
        return self.name, self.shape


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

    def on(self, device: str) -> list[Result]:
        return [result for result in self.results if result.device == device]

    def has(self, row: tuple[str, str], group: str) -> bool:
        """Whether every device passed it. A row that was timed only as a limit is not yet done."""
        found = [result for result in self.results if result.row == row]
        return bool(found) and all(not r.failure and group in (r.group, "limits") for r in found)

    def add(self, results: list[Result], order: list[tuple[str, str]]) -> None:
        """In place of earlier results for the same rows and devices."""
        merged = {(result.row, result.device): result for result in [*self.results, *results]}
        places = {row: place for place, row in enumerate(order)}
        self.results = sorted(merged.values(), key=lambda result: places.get(result.row, -1))

    def check_continues(self, setup: dict[str, Any]) -> None:
        for part in ("hardware", "versions", "settings"):
            if setup[part] != self.setup[part]:
                raise ValueError(f"cannot resume a run on {self.setup[part]} with {setup[part]}")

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
