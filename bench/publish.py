"""Writes the saved runs into docs/reference/performance.md, each between the two marks with its name."""

import re
from collections.abc import Callable
from pathlib import Path

from bench import report
from bench.results import FURTHER_PEERS, OWN_KERNELS, UNTUNED, Result, Run, mean

ROOT = Path(__file__).resolve().parent.parent

Row = tuple[str, str]
Column = tuple[str, dict[Row, str]]


def marked(ratio: float | None) -> str:
    """Bold for a loss, as rounded."""
    text = report.ratio_text(ratio)
    return f"**{text}**" if text.startswith("0.") else text


def ratio_cell(result: Result) -> str:
    if result.failure:
        return "**failed**"
    return marked(result.ratio) + (f" ({result.share:.0%})" if result.limit else "")


def time_cell(result: Result, *sides: str) -> str:
    timings = [result.timings[side] for side in sides if side in result.timings]
    return report.time_text(min(timings, default=None)).partition(" ±")[0]


def column(title: str, results: list[Result], cell: Callable[[Result], str]) -> Column:
    return title, {result.row: cell(result) for result in results}


def table(columns: list[Column]) -> str:
    """Without the rows and columns that are empty."""
    columns = [(title, cells) for title, cells in columns if any(cells.values())]
    rows = dict.fromkeys(row for _, cells in columns for row, text in cells.items() if text)
    lines = [[*row, *(cells.get(row, "") for _, cells in columns)] for row in rows]
    head = ["Row", "Shape", *(title for title, _ in columns)]
    return report.compact_table(head, lines, 2) if lines else ""


def row_table(run: Run) -> str:
    first = run.on(run.devices[0])
    columns = [column("Peer", first, lambda result: time_cell(result, "torch", "numpy"))]
    for device in run.devices:
        title = report.device_title(device)
        own = [result for result in run.on(device, OWN_KERNELS) if result.variant]
        columns += [
            column(title, run.on(device), ratio_cell),
            column(f"{title}, own kernels", own, ratio_cell),
            column("With `out=`", run.on(device), lambda result: marked(result.out_ratio)),
        ]
    return table(columns)


def peer_table(run: Run) -> str:
    lines = []
    for peer in FURTHER_PEERS:
        timed = [result for result in run.results if peer in result.timings]
        for row, any_device in {result.row: result for result in timed}.items():
            ratios = {r.device: r.speedup("treadle", peer) for r in timed if r.row == row}
            cells = (marked(ratios.get(device)) for device in run.devices)
            lines.append([*row, peer, time_cell(any_device, peer), *cells])
    head = ["Row", "Shape", "Further peer", "Its time", *map(report.device_title, run.devices)]
    return report.compact_table(head, lines, 3) if lines else ""


def mean_table(run: Run) -> str:
    def means(variant: str) -> list[str]:
        suites = (report.suite_ratios(run.on(device, variant)) for device in run.devices)
        return [report.ratio_text(mean(ratios)) for ratios in suites]

    def first_call(device: str) -> str:
        times = [each.first_call_seconds for each in run.on(device) if each.first_call_seconds]
        return f"{report.figure(times[0] * 1e3)} ms" if times else ""

    count = len(report.suite_ratios(run.on(run.devices[0])))
    lines = [
        [f"Mean of {count} operations", *means("")],
        ["Without tuning", *means(UNTUNED)],
        ["Without vendor libraries", *means(OWN_KERNELS)],
        ["The chain's first call, from empty caches", *map(first_call, run.devices)],
    ]
    head = ["", *map(report.device_title, run.devices)]
    return report.compact_table(head, [line for line in lines if any(line[1:])], 1)


def section(run: Run, chart_name: str) -> str:
    setup = run.setup
    hardware = report.cell(setup["hardware"][run.devices[0]])
    versions = ", ".join(f"{name} {text}" for name, text in setup["versions"].items())
    threads, seed = setup["settings"]["threads"], setup["settings"]["seed"]
    parts = [
        f"{hardware}, {threads} threads, seed {seed}, on {setup['date'][:10]}. {versions}.",
        mean_table(run),
        f"![Each row's speed as a multiple of its peer's]({chart_name})",
        report.target_table(run),
        row_table(run),
        peer_table(run),
        report.study_table(run),
    ]
    return "\n\n".join(filter(None, parts))


def with_section(page: str, name: str, text: str) -> str:
    start, end = f"<!-- results: {name} -->", "<!-- end of results -->"
    found = re.search(f"{re.escape(start)}(.*?){end}", page, re.DOTALL)
    if not found:
        raise ValueError(f"docs/reference/performance.md needs the lines {start} and {end}")
    return f"{page[: found.start(1)]}\n{text}\n{page[found.end(1) :]}"


def write_docs() -> None:
    from bench import chart

    path = ROOT / "docs/reference/performance.md"
    page = path.read_text(encoding="utf-8")
    runs = {saved.stem: Run.load(saved) for saved in sorted(ROOT.glob("bench/saved/*.json"))}
    for name, run in runs.items():
        if not run.results:
            raise ValueError(f"bench/saved/{name}.json holds no rows")
        page = with_section(page, name, section(run, f"performance-{name}.svg"))
    for name, run in runs.items():
        chart.draw(run, path.with_name(f"performance-{name}.svg"))
    path.write_text(page, encoding="utf-8")
