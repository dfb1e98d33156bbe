"""The tables of the comparison with llama.cpp."""

from bench.harness.results import (
    CACHE_BYTES,
    FILE_BYTES,
    LLAMA_CPP,
    PEAK_BYTES,
    TREADLE,
    Result,
    Run,
    Timing,
)
from bench.report import text

TITLES = ["Model", "Work", "Device", TREADLE, LLAMA_CPP, "Ratio", "Share", "Launches", "Memory"]
# The README's lines, each with the row that it shows.
HEADLINES = {
    "decoding in float16": ("1B F16", "decoding"),
    "decoding in Q4_K_M": ("1B Q4_K_M", "decoding"),
    "a prompt in Q4_0": ("1B Q4_0", "prompt of 512"),
}


def speed_text(timing: Timing | None) -> str:
    return f"{text.figure(1 / timing.seconds)} ±{timing.spread / 2:.0%}" if timing else ""


def cells(result: Result) -> list[str]:
    names = [*result.row, text.device_title(result.device)]
    if result.failure:
        return [*names, f"**failed**: {text.cell(result.failure)}", *[""] * 5]
    figures = result.figures
    return [
        *names,
        *(speed_text(result.timings.get(side)) for side in (TREADLE, LLAMA_CPP)),
        text.marked(result.ratio),
        f"{result.share:.0%}",
        str(result.launches or ""),
        text.ratio_text((figures[PEAK_BYTES] - figures[CACHE_BYTES]) / figures[FILE_BYTES]),
    ]


def section(run: Run) -> str:
    setup, first = run.setup, run.results[0]
    settings = setup["settings"]
    facts = [
        f"{text.cell(setup['hardware'][first.device])}, {settings['threads']} threads, "
        f"on {setup['date'][:10]}, at a bandwidth of {text.rate_text('copy', first.limit_rate)}.",
        f"{settings['repetitions']} repetitions, which decode {settings['tokens']} tokens each.",
    ]
    for device, build in setup.get(LLAMA_CPP, {}).items():
        facts.append(f"{text.device_title(device)}: llama.cpp {text.cell(build)}.")
    return f"{' '.join(facts)}\n\n{text.compact_table(TITLES, list(map(cells, run.results)), 3)}"


def headline_cells(results: list[Result]) -> dict[str, str]:
    ratios = {result.row: result.ratio for result in results if result.ratio}
    return {
        f"Llama 1B against llama.cpp: {title}": text.marked(ratios[row])
        for title, row in HEADLINES.items()
        if row in ratios
    }
