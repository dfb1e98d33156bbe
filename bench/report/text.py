"""Results as Markdown, padded so that it reads in a terminal too."""

import statistics
from collections.abc import Iterable

from bench.harness.results import (
    CROWDING,
    ONNX_RUNTIME,
    OPTIONAL_PEERS,
    TREADLE,
    WIDE,
    Result,
    Run,
    Timing,
)

COLUMNS = {
    "Row": 26,
    "Shape": 28,
    "Device": 8,
    "Treadle": 13,
    "Best peer": 12,
    "Its time": 13,
    "Ratio": 6,
    "Share of limit, and notes": 26,
}
# The groups of rows that each summary covers.
SUMMARIES = {
    "Operations": ("operations", "odd"),
    "Sorting, indexing and layers": ("arrays",),
    "Compiled models": ("models",),
    "Loaded models": ("loaded-models",),
    "float32 attention": ("float32-attention",),
    "Softmax on short rows": ("short-softmax",),
    "16-bit `linear`, large": ("half-linear",),
    "16-bit `linear`, 1 to 16 rows": ("half-gemv",),
    "16-bit convolution": ("half-conv",),
    "16-bit attention": ("half-attention",),
    "16-bit attention, one query": ("half-decoding",),
    "16-bit models, batch 1": ("half-models-1",),
    "16-bit models, batch 32": ("half-models-32",),
}


def table_line(cells: Iterable[str]) -> str:
    padded = (cell.ljust(width) for cell, width in zip(cells, COLUMNS.values(), strict=True))
    return f"| {' | '.join(padded)} |"


TABLE_HEAD = table_line(COLUMNS) + "\n" + table_line("-" * width for width in COLUMNS.values())


def figure(value: float) -> str:
    """Three significant digits, with no exponent."""
    return f"{value:.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def time_text(timing: Timing | None) -> str:
    if timing is None:
        return ""
    scale, unit = (1e3, "ms") if timing.seconds >= 1e-3 else (1e6, "µs")
    return f"{figure(timing.seconds * scale)} {unit} ±{timing.spread / 2:.0%}"


def ratio_text(ratio: float | None) -> str:
    return "" if ratio is None else f"{figure(ratio)}x"


def rate_text(limit: str, rate: float) -> str:
    if limit == "copy":
        return f"{figure(rate / 1e9)} GB/s"
    return f"{figure(rate / 1e12)} TFLOP/s" if rate >= 1e12 else f"{figure(rate / 1e9)} GFLOP/s"


def compiled_facts(result: Result) -> list[str]:
    facts = []
    if result.launches is not None:
        facts.append(f"{result.launches} launch{'' if result.launches == 1 else 'es'}")
    if result.first_call_seconds is not None:
        facts.append(f"first call {figure(result.first_call_seconds * 1e3)} ms")
    return facts


def further_facts(result: Result) -> list[str]:
    ratios = {peer: result.speedup(peer) for peer in OPTIONAL_PEERS}
    facts = [f"{ratio_text(ratio)} {peer}" for peer, ratio in ratios.items() if ratio]
    if result.slowdown:
        facts.append(f"{figure(result.slowdown)} times the plain product's time")
    if result.slowdown_after_torch:
        facts.append(f"{figure(result.slowdown_after_torch)} times as long straight after PyTorch")
    if gain := result.speedup(WIDE):
        facts.append(f"{ratio_text(gain)} its own speed in float32")
    return facts + [f"no {peer} ({cell(why)})" for peer, why in result.absent_peers.items()]


def cell(text: str) -> str:
    return " ".join(text.replace("|", "\\|").split())[:300]


def line(result: Result) -> str:
    last = ""
    if result.failure:
        last = f"FAILED: {cell(result.failure)}"
    elif result.limit:
        last = f"{result.share:.0%} ({rate_text(result.limit, result.rate)})"
    if not result.failure:
        last = ", ".join(filter(None, [last, *compiled_facts(result), *further_facts(result)]))
    ours, peer = (time_text(result.timings.get(side)) for side in (TREADLE, result.best_peer))
    ratio = ratio_text(result.ratio)
    return table_line([*result.row, result.device, ours, result.best_peer, peer, ratio, last])


def heading(run: Run) -> str:
    setup = run.setup
    lines = [
        "Hardware: " + "; ".join(f"{text} is {name}" for text, name in setup["hardware"].items()),
        "Versions: " + ", ".join(f"{name} {text}" for name, text in setup["versions"].items()),
        "Settings: " + ", ".join(f"{name}={value}" for name, value in setup["settings"].items()),
        "Times are medians ± half the interquartile range. A ratio is the best peer's time over"
        " Treadle's",
        "A row that gives its launches is compiled. A first call is timed in a new process, with"
        " every kernel cache empty",
    ]
    return "\n".join(f"- {text}." for text in lines)


def marked(ratio: float | None) -> str:
    """Bold for a loss, as rounded."""
    text = ratio_text(ratio)
    return f"**{text}**" if text.startswith("0.") else text


def compact_table(head: list[str], rows: Iterable[list[str]], text_columns: int) -> str:
    rule = ["---"] * text_columns + ["--:"] * (len(head) - text_columns)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [head, rule, *rows])


def device_title(device: str) -> str:
    kind, _, index = device.partition(":")
    title = {"cpu": "CPU", "cuda": "CUDA", "opencl": "OpenCL"}.get(kind, kind.capitalize())
    return title if index in ("", "0") else f"{title} {index}"


def study_text(result: Result) -> str:
    known = result.figures
    if "idle" in known:
        ours, peer = (result.quotient(f"{side} alone", side) for side in ("treadle", "torch"))
        crowded = result.quotient("treadle", "treadle crowded")
        return (
            f"All threads give {ratio_text(ours)} the speed of one (PyTorch: {ratio_text(peer)}),"
            f" and {CROWDING} times as many give {ratio_text(crowded)} that speed."
            f" Idle, the process uses {known['idle']:.2%} of a core"
        )
    if "treadle C++" in known:
        return (
            f"{known['treadle C++'] * 1e9:.0f} ns from C++ (NumPy: {known['numpy'] * 1e9:.0f} ns)"
        )
    peak, steady, peer_peak, peer_steady = (
        f"{known[f'{side} {name}'] / 2**20:.0f} MiB"
        for side in ("treadle", ONNX_RUNTIME)
        for name in ("peak", "steady")
    )
    return f"{peak} at the peak and {steady} after ({ONNX_RUNTIME}: {peer_peak} and {peer_steady})"


def study_table(run: Run) -> str:
    lines = [[*result.row, study_text(result)] for result in run.results if result.figures]
    return compact_table(["Row", "Shape", "Also measured"], lines, 3) if lines else ""


def ranked(results: list[Result], groups: tuple[str, ...]) -> list[tuple[float, Result]]:
    """The rows of these groups that have a ratio, worst first."""
    timed = [(each.ratio, each) for each in results if each.group in groups and each.ratio]
    return sorted(timed, key=lambda pair: pair[0])


def cells_after_torch(results: list[Result]) -> dict[str, str]:
    rows = [(each.slowdown_after_torch, each) for each in results if each.slowdown_after_torch]
    if not rows:
        return {}
    factors = [factor for factor, _ in rows]
    factor, worst = max(rows, key=lambda row: row[0])
    title = "Time straight after a PyTorch call, over the usual"
    return {
        f"{title}: median": figure(statistics.median(factors)),
        f"{title}: worst": f"{figure(factor)} ({worst.name}; {worst.shape})",
        f"{title}: above 2": f"{sum(each > 2 for each in factors)} of {len(rows)}",
    }


def summary_cells(results: list[Result]) -> dict[str, str]:
    cells: dict[str, str] = {}
    for title, groups in SUMMARIES.items():
        if rows := ranked(results, groups):
            ratios, worst = [ratio for ratio, _ in rows], rows[0][1]
            losses = sum(round(ratio, 2) < 1 for ratio in ratios)
            cells |= {
                f"{title}: median": marked(statistics.median(ratios)),
                f"{title}: worst": f"{marked(worst.ratio)} ({worst.name}; {worst.shape})",
                f"{title}: slower than the peer": f"{losses} of {len(rows)}",
            }
    for result in results:
        if result.slowdown:
            cells[f"Time over the plain product's: {result.name}"] = figure(result.slowdown)
        if gain := result.speedup(WIDE):
            cells[f"Speed over float32's: {result.name}"] = ratio_text(gain)
    cells |= cells_after_torch(results)
    limits = {result.limit: result.limit_rate for result in results if result.limit}
    cells |= {f"Limit: {name}": rate_text(name, rate) for name, rate in sorted(limits.items())}
    for result in results:
        if result.first_call_seconds:
            label = f"First call of the {result.name}"
            cells[label] = f"{figure(result.first_call_seconds * 1e3)} ms"
    if failed := [result.name for result in results if result.failure]:
        cells["Failed, and in no median"] = "; ".join(failed)
    return cells


def device_table(columns: dict[str, dict[str, str]]) -> str:
    """From each device's cells, by the label of their row."""
    labels = dict.fromkeys(label for cells in columns.values() for label in cells)
    lines = [[label, *(cells.get(label, "") for cells in columns.values())] for label in labels]
    return compact_table(["", *map(device_title, columns)], lines, 1)


def summary_table(run: Run) -> str:
    return device_table({device: summary_cells(run.on(device)) for device in run.devices})


def summary(run: Run) -> str:
    places = " and ".join(dict.fromkeys(result.peer_device for result in run.results))
    parts = [f"The peers ran on {places}.", summary_table(run), study_table(run)]
    return "\n\n".join(filter(None, parts))


def markdown(run: Run) -> str:
    table = "\n".join([TABLE_HEAD, *map(line, run.results)])
    return "\n\n".join([heading(run), table, summary(run)])
