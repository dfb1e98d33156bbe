"""The benchmark's timing and reporting, which need no PyTorch."""

from types import SimpleNamespace

import pytest

from bench import report, timing
from bench.results import Result, Run, Timing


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
    assert turns == ["a", "b"] * (1 + timing.MOST_ROUNDS)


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
