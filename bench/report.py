"""Results as Markdown, padded so that it reads in a terminal too."""

from collections.abc import Iterable

from bench import targets
from bench.results import (
    CROWDING,
    FURTHER_PEERS,
    ONNX_RUNTIME,
    OWN_KERNELS,
    UNTUNED,
    Result,
    Run,
    Timing,
    mean,
)

COLUMNS = {
    "Row": 26,
    "Shape": 28,
    "Device": 8,
    "Treadle": 13,
    "PyTorch": 13,
    "NumPy": 13,
    "Ratio": 6,
    "With out=": 9,
    "Share of limit, and notes": 26,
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
    ratios = {peer: result.speedup("treadle", peer) for peer in FURTHER_PEERS}
    facts = [f"{ratio_text(ratio)} {peer}" for peer, ratio in ratios.items() if ratio]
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
    times = [time_text(result.timings.get(side)) for side in ("treadle", "torch", "numpy")]
    ratios = [ratio_text(result.ratio), ratio_text(result.out_ratio)]
    name = f"{result.name} ({result.variant})" if result.variant else result.name
    return table_line([name, result.shape, result.device, *times, *ratios, last])


def heading(run: Run) -> str:
    setup = run.setup
    lines = [
        "Hardware: " + "; ".join(f"{text} is {name}" for text, name in setup["hardware"].items()),
        "Versions: " + ", ".join(f"{name} {text}" for name, text in setup["versions"].items()),
        "Settings: " + ", ".join(f"{name}={value}" for name, value in setup["settings"].items()),
        "Times are medians ± half the interquartile range. A ratio is the best peer's time over"
        " Treadle's",
        "A row that gives its launches is compiled, and PyTorch is eager in all. A first call is"
        " timed in a new process, with every kernel cache empty",
    ]
    return "\n".join(f"- {text}." for text in lines)


def mean_text(ratios: Iterable[float | None]) -> str:
    known = [ratio for ratio in ratios if ratio is not None]
    return f"{ratio_text(mean(known))} ({len(known)} rows)" if known else ""


def suite_ratios(results: list[Result]) -> list[float | None]:
    return [result.ratio for result in results if result.group == "operations"]


def outcome_text(target: targets.Target, outcome: targets.Outcome | None) -> str:
    if outcome is None:
        return ""
    in_percent = target.measure is targets.SHARE
    goal = f"{outcome.goal:.0%}" if in_percent else f"{outcome.goal:g}x"
    if outcome.figure is None:
        return f"not measured ({goal})"
    reached = f"{outcome.figure:.1%}" if in_percent else ratio_text(outcome.figure)
    if outcome.met:
        return f"{reached} ({goal})"
    return ": ".join(filter(None, [f"**{reached}** ({goal}), missed", "; ".join(outcome.missed)]))


def compact_table(head: list[str], rows: Iterable[list[str]], text_columns: int) -> str:
    rule = ["---"] * text_columns + ["--:"] * (len(head) - text_columns)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [head, rule, *rows])


def device_title(device: str) -> str:
    kind, _, index = device.partition(":")
    title = {"cpu": "CPU", "cuda": "CUDA", "opencl": "OpenCL"}.get(kind, kind.capitalize())
    return title if index in ("", "0") else f"{title} {index}"


def target_table(run: Run) -> str:
    """Empty if the run has the rows of no target."""
    rows = []
    for target in targets.TARGETS:
        outcomes = [targets.check(target, run, device) for device in run.devices]
        rows.append((target, outcomes))
    if not any(each and each.figure is not None for _, outcomes in rows for each in outcomes):
        return ""
    head = ["Target: reached (goal)", *map(device_title, run.devices)]
    lines = [
        [target.label, *(outcome_text(target, each) for each in outcomes)]
        for target, outcomes in rows
        if any(outcomes)
    ]
    return compact_table(head, lines, len(head))


def study_text(result: Result) -> str:
    known = result.figures
    if "idle" in known:
        ours, peer = (result.quotient(f"{side} alone", side) for side in ("treadle", "torch"))
        crowded = result.quotient("treadle", "treadle crowded")
        return (
            f"All threads give {ratio_text(ours)} the speed of one (PyTorch: {ratio_text(peer)}),"
            f" and {CROWDING} times as many give {ratio_text(crowded)} that."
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


def device_summary(run: Run, device: str) -> list[str]:
    results = run.on(device)
    suite = [result for result in results if result.group == "operations"]
    with_odd = [result for result in results if result.group in ("operations", "odd")]
    limits = {result.limit: result.limit_rate for result in results if result.limit}
    worst = min(((r.ratio, r.name) for r in with_odd if r.ratio is not None), default=None)
    against_torch = mean_text(result.speedup("treadle", "torch") for result in suite)
    against_best = mean_text(result.ratio for result in suite)
    facts = {
        "Geometric mean of the operation suite": against_best,
        "The same without tuning": mean_text(suite_ratios(run.on(device, UNTUNED))),
        "The same without vendor libraries": mean_text(suite_ratios(run.on(device, OWN_KERNELS))),
        "The same against PyTorch alone": against_torch if against_torch != against_best else "",
        "The same with out= on both sides": mean_text(result.out_ratio for result in suite),
        "The odd sizes": mean_text(result.ratio for result in results if result.group == "odd"),
        "The models": mean_text(result.ratio for result in results if result.group == "models"),
        "Worst row": f"{worst[1]}, {ratio_text(worst[0])}" if worst else "",
        "Limits": ", ".join(f"{name} {rate_text(name, rate)}" for name, rate in limits.items()),
        "Failed, and in no mean": "; ".join(result.name for result in results if result.failure),
    }
    return [f"- {label}: {text}" for label, text in facts.items() if text]


def summary(run: Run) -> str:
    sections = []
    for device, peer in {result.device: result.peer_device for result in run.results}.items():
        facts = device_summary(run, device)
        sections.append("\n".join([f"**{device}**, with the peers on {peer}", "", *facts]))
    return "\n\n".join(filter(None, [*sections, study_table(run), target_table(run)]))


def markdown(run: Run) -> str:
    table = "\n".join([TABLE_HEAD, *map(line, run.results)])
    return "\n\n".join([heading(run), table, summary(run)])
