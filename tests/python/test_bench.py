"""The benchmark's timing and reporting, which need no PyTorch."""

from types import SimpleNamespace

import pytest

from bench import publish, report, timing
from bench.results import OWN_KERNELS, UNTUNED, Result, Run, Timing


def test_sides_alternate_and_waits_do_not_distort_short_calls(monkeypatch):
    clock, turns = [0.0], []

    def advance(seconds):
        clock[0] += seconds

    def side(library, seconds):
        def wait():
            advance(20e-6)
            if turns[-1:] != [library]:
                turns.append(library)

        return timing.Side(library, lambda: advance(seconds), wait, uses_cpu_threads=True)

    monkeypatch.setattr(
        timing, "time", SimpleNamespace(perf_counter=lambda: clock[0], sleep=advance)
    )
    timings = timing.alternate([side("a", 5e-6), side("b", 0.01)], budget=0.25)
    assert [each.seconds for each in timings] == pytest.approx([5e-6, 0.01], rel=0.01)
    assert turns == ["a", "b"] * (1 + timing.USUAL_ROUNDS)


def result(name, group, failure="", **seconds):
    timings = {side: Timing(value, 0.1, 5) for side, value in seconds.items()}
    return Result(name, "2", group, "cpu", "cpu", timings, failure=failure)


def test_the_mean_takes_the_best_peer_and_only_operations(tmp_path):
    results = [
        result("fast", "operations", treadle=1, torch=8),
        result("slow", "operations", treadle=2, torch=4, numpy=1),
        result("broken", "operations", "wrong | result", torch=1),
        result("network", "models", treadle=1, torch=100),
    ]
    Run({"hardware": {}, "versions": {}, "settings": {}}, results).save(tmp_path / "run.json")
    text = report.markdown(Run.load(tmp_path / "run.json"))
    assert "operation suite: 2.00x (2 rows)" in text
    assert "PyTorch alone: 4.00x" in text
    assert "Worst row: slow, 0.50x" in text
    assert r"FAILED: wrong \| result" in text


def test_another_file_is_refused(tmp_path):
    (tmp_path / "other.json").write_text("[]")
    with pytest.raises(ValueError, match="does not hold benchmark results"):
        Run.load(tmp_path / "other.json")


def on_cuda(name, treadle, variant=""):
    timings = {"treadle": Timing(treadle, 0.1, 5), "torch": Timing(1, 0.1, 5)}
    return Result(name, "2", "operations", "cuda:0", "cuda:0", timings, variant=variant)


def test_the_page_marks_losses_and_missed_targets():
    rows = [on_cuda("matmul", 0.5), on_cuda("add", 0.125), on_cuda("relu", 2)]
    variants = [on_cuda("matmul", 4, UNTUNED), on_cuda("matmul", 2, OWN_KERNELS)]
    settings = {"threads": 2, "seed": 1}
    setup = {"date": "2026", "hardware": {"cuda:0": "card"}, "versions": {}, "settings": settings}
    text = publish.section(Run(setup, rows + variants), "chart.svg")
    assert "| Mean of 3 operations | 2.00x |\n| Without tuning | 1.00x |" in text
    assert "| matmul | 2 | 1000 ms | 2.00x | **0.50x** |" in text
    assert "| float32 matmul | 2.00x (1.5x) |" in text
    assert "| Worst float32 row | **0.50x** (0.95x), missed: relu |" in text
    assert "| float16 matmul | not measured (0.97x) |" in text


def test_the_page_shows_the_saved_runs():
    page = (publish.ROOT / "docs/reference/performance.md").read_text(encoding="utf-8")
    for saved in publish.ROOT.glob("bench/saved/*.json"):
        text = publish.section(Run.load(saved), f"performance-{saved.stem}.svg")
        assert publish.with_section(page, saved.stem, text) == page, "run bench --publish"
    with pytest.raises(ValueError, match="needs the lines <!-- results: other -->"):
        publish.with_section(page, "other", "")


def test_the_studies_reach_the_cpu_targets():
    model = result("ResNet-50", "models", treadle=2, torch=6, **{"ONNX Runtime": 2})
    model.figures = {
        f"{side} {name}": mebibytes << 20
        for side, mebibytes in (("treadle", 200), ("ONNX Runtime", 300))
        for name in ("peak", "steady")
    }
    matmul = result("matmul, large", "limits", treadle=1, torch=1)
    matmul.figures = {"treadle alone": 8, "treadle": 1, "treadle crowded": 2, "idle": 0}
    matmul.figures |= {"torch alone": 4, "torch": 1}
    text = report.summary(Run({}, [model, matmul]))
    assert "| Models against ONNX Runtime | **1.00x** (1.15x), missed |" in text
    assert "| Its peak memory over Treadle's | 1.50x (1x) |" in text
    assert "| Gain from threads, over PyTorch's | 2.00x (1x) |" in text
    assert "| Speed kept with too many threads | **0.50x** (0.75x), missed |" in text
    assert "| The same from C++ | not measured (3x) |" in text
    assert "200 MiB at the peak and 200 MiB after (ONNX Runtime: 300 MiB and 300 MiB)" in text
