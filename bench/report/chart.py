"""Each row's ratio to its peer, as a dot for each device on a logarithmic axis."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from bench.harness.results import Run
from bench.report import text

# Colours that colour-blind readers can tell apart, each with a shape of its own.
STYLES = [("#0072b2", "o"), ("#d55e00", "s"), ("#009e73", "^"), ("#cc79a7", "D")]
# Text stays text, and the same results give the same file.
SETTINGS = {"svg.fonttype": "none", "svg.hashsalt": "treadle", "font.size": 9}


def figure_of(run: Run) -> Figure:
    shown = [result for result in run.results if result.group != "limits"]
    places = {row: place for place, row in enumerate(dict.fromkeys(each.row for each in shown))}
    figure = Figure(figsize=(9, 1.2 + 0.19 * len(places)), layout="constrained")
    axes = figure.subplots()
    for index, device in enumerate(run.devices):
        timed = [result for result in shown if result.device == device and result.ratio]
        colour, marker = STYLES[index % len(STYLES)]
        shift = 0.22 * (index - (len(run.devices) - 1) / 2)
        ratios, heights = [each.ratio for each in timed], [places[e.row] + shift for e in timed]
        label = text.device_title(device)
        axes.plot(ratios, heights, marker, color=colour, markersize=4, label=label)
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    axes.set_xlim(min(low, 0.7), max(high, 2.2))
    axes.axvspan(min(low, 0.7), 1, color="#fbe9e7", zorder=0, label="Slower than the best peer")
    axes.axvline(1, color="#444444", linewidth=0.8, zorder=1)
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}x"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.set_xlabel("Speed as a multiple of the best peer's")
    axes.tick_params(top=True, labeltop=True, left=False)
    axes.set_yticks(range(len(places)), [f"{name}  ({shape})" for name, shape in places])
    axes.set_ylim(len(places), -1)
    axes.grid(color="#e4e4e4", linewidth=0.5)
    figure.legend(loc="outside upper right", ncols=len(run.devices) + 1, frameon=False)
    return figure


def draw(run: Run, path: Path) -> None:
    with matplotlib.rc_context(SETTINGS):
        figure_of(run).savefig(path, metadata={"Date": None})
