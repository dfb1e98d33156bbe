"""Writes the saved runs into the manual and the README, between the marks that name them."""

import re
import statistics
from pathlib import Path

from bench.harness.results import PEERS, TREADLE, Result, Run
from bench.report import language, text

ROOT = Path(__file__).resolve().parents[2]
PAGE, README = ROOT / "docs/reference/performance.md", ROOT / "README.md"

# The summaries that only the manual shows.
NOT_HEADLINES = ("Sorting, indexing and layers", "float32 attention", "Softmax on short rows")
# The README's single rows, each with the name of the first row that it shows.
HEADLINE_ROWS = {
    "float32 matmul": "matmul",
    "ResNet-50, compiled, batch 1": "ResNet-50",
    "ResNet-18 training step": "ResNet-18 training step",
}


def device_cells(result: Result) -> list[str]:
    if result.failure:
        return ["**failed**", ""]
    share = f" ({result.share:.0%})" if result.limit else ""
    return [text.time_text(result.timings[TREADLE]), text.marked(result.ratio) + share]


def row_table(run: Run) -> str:
    """The devices of a published run share their peers, so each row has one best peer."""
    lines = []
    for results in zip(*map(run.on, run.devices), strict=True):
        first = results[0]
        peer = [first.best_peer, text.time_text(first.timings.get(first.best_peer))]
        lines.append([*first.row, *peer, *(cell for r in results for cell in device_cells(r))])
    titles = [each for name in run.devices for each in (text.device_title(name), "Ratio (share)")]
    return text.compact_table(["Row", "Shape", "Best peer", "Its time", *titles], lines, 3)


def setting_of(run: Run) -> str:
    setup = run.setup
    hardware = text.cell(setup["hardware"][run.devices[0]])
    versions = ", ".join(f"{name} {version}" for name, version in setup["versions"].items())
    threads, seed = setup["settings"]["threads"], setup["settings"]["seed"]
    return f"{hardware}, {threads} threads, seed {seed}, on {setup['date'][:10]}. {versions}."


def section(run: Run, chart_name: str = "") -> str:
    parts = [
        setting_of(run),
        text.summary_table(run),
        chart_name and f"![Each row's speed as a multiple of its best peer's]({chart_name})",
        row_table(run),
        text.study_table(run),
    ]
    return "\n\n".join(filter(None, parts))


def headline_cells(results: list[Result]) -> dict[str, str]:
    cells = {}
    for title, groups in text.SUMMARIES.items():
        ratios = [ratio for ratio, _ in text.ranked(results, groups)]
        if ratios and title not in NOT_HEADLINES:
            cells[title] = f"{text.marked(statistics.median(ratios))} ({text.marked(ratios[0])})"
    for label, name in HEADLINE_ROWS.items():
        cells[label] = text.marked(next((r.ratio for r in results if r.name == name), None))
    return cells


def headlines(runs: list[Run], language_runs: list[Run]) -> str:
    columns = {device: headline_cells(run.on(device)) for run in runs for device in run.devices}
    # Of several runs on one device, the first is shown.
    for run in reversed(language_runs):
        for device in columns.keys() & run.devices:
            columns[device] |= language.headline_cells(run.on(device))
    return text.device_table(columns)


def with_section(path: Path, page: str, name: str, body: str) -> str:
    start, end = f"<!-- results: {name} -->", "<!-- end of results -->"
    found = re.search(f"{re.escape(start)}(.*?){end}", page, re.DOTALL)
    if not found:
        raise ValueError(f"{path.name} needs the lines {start} and {end}")
    return f"{page[: found.start(1)]}\n{body}\n{page[found.end(1) :]}"


def publishable(path: Path) -> Run:
    run = Run.load(path)
    if not run.results:
        raise ValueError(f"{path} holds no rows")
    settings = run.setup["settings"]
    changed = [name for name in settings if name.startswith("TREADLE_")]
    if changed := changed + [name for name in ("dtype", "temperature") if settings.get(name)]:
        raise ValueError(f"only default settings are published, and {path} has {changed[0]}")
    if absent := [peer for result in run.results for peer in result.absent_peers if peer in PEERS]:
        raise ValueError(f"only runs with every peer are published, and {path} lacks {absent[0]}")
    return run


def saved_runs() -> dict[str, Run]:
    return {name: publishable(ROOT / f"bench/saved/{name}.json") for name in ("gpu", "cpu")}


def saved_model_runs() -> list[Run]:
    """Of `bench.cpu_models`. Those with most threads come first."""
    runs = map(publishable, sorted(ROOT.glob("bench/saved/cpu-models*.json")))
    return sorted(runs, key=lambda run: -run.setup["settings"]["threads"])


def saved_language_runs() -> list[Run]:
    """Those on a GPU come first, and then those with most threads."""
    runs = map(publishable, sorted(ROOT.glob("bench/saved/language-*.json")))
    return sorted(runs, key=lambda run: ("cpu" in run.devices, -run.setup["settings"]["threads"]))


def pages(runs: dict[str, Run]) -> dict[Path, str]:
    """The text that each page should have."""
    page, readme = (path.read_text(encoding="utf-8") for path in (PAGE, README))
    for name, run in runs.items():
        page = with_section(PAGE, page, name, section(run, f"performance-{name}.svg"))
    page = with_section(PAGE, page, "cpu-2", section(publishable(ROOT / "bench/saved/cpu-2.json")))
    models = [f"{setting_of(run)}\n\n{row_table(run)}" for run in saved_model_runs()]
    page = with_section(PAGE, page, "cpu-models", "\n\n".join(models))
    language_runs = saved_language_runs()
    page = with_section(PAGE, page, "language", "\n\n".join(map(language.section, language_runs)))
    readme = with_section(README, readme, "headlines", headlines([*runs.values()], language_runs))
    return {PAGE: page, README: readme}


def write_docs() -> None:
    from bench.report import chart

    runs = saved_runs()
    for path, page in pages(runs).items():
        path.write_text(page, encoding="utf-8")
    for name, run in runs.items():
        chart.draw(run, PAGE.with_name(f"performance-{name}.svg"))
