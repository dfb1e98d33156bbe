"""The benchmark's timing and reporting, which need no PyTorch."""

from types import SimpleNamespace

import pytest

import treadle as td
from bench.harness import timing
from bench.harness.replay import ReplayCheck
from bench.harness.results import (
    AFTER_TORCH,
    CUDA_GRAPH,
    NUMPY,
    ONNX_RUNTIME,
    PLAIN,
    TORCH,
    TORCH_COMPILE,
    TORCH_OUT,
    TREADLE,
    Result,
    Run,
    Timing,
)
from bench.report import publish, text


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


def test_only_a_replayed_call_passes_the_replay_check():
    def failure(function, timed_size):
        compiled, check = td.compile(function), ReplayCheck()
        compiled(td.ones(2))
        check.expect_no_more_traces()
        compiled(td.ones(timed_size))
        return check.failure()

    assert failure(lambda x: x + 1, 2) == ""
    assert "0 eager calls, and 1 traces" in failure(lambda x: x + 1, 3)
    assert "2 eager calls" in failure(lambda x: x + td.sum(x).item(), 2)


def result(name, group, seconds, **fields):
    timings = {side: Timing(value, 0.1, 5) for side, value in seconds.items()}
    return Result(name, "2", group, "cpu", "cpu", timings, **fields)


def run_of(*results, **settings):
    settings |= {"threads": 2, "seed": 1}
    setup = {"date": "2026", "hardware": {"cpu": "chip"}, "versions": {}, "settings": settings}
    return Run(setup, list(results))


def test_a_summary_is_the_median_and_the_worst_against_the_best_peer(tmp_path):
    run_of(
        result("outlier", "operations", {TREADLE: 1, TORCH: 100}),
        result("page faults", "operations", {TREADLE: 1, TORCH: 10, TORCH_OUT: 1.25}),
        result("slow", "odd", {TREADLE: 2, TORCH: 4, NUMPY: 1}),
        result("broken", "operations", {TREADLE: 1, TORCH: 50}, failure="wrong | result"),
        result("copy", "limits", {TREADLE: 1, TORCH: 50}),
        result("one", "models", {TREADLE: 1, TORCH: 10, CUDA_GRAPH: 4, TORCH_COMPILE: 3}),
        result("two", "models", {TREADLE: 1, TORCH: 10, ONNX_RUNTIME: 2}),
    ).save(tmp_path / "run.json")
    shown = text.markdown(Run.load(tmp_path / "run.json"))
    assert "| Operations: median | 1.25x |" in shown
    assert "| Operations: worst | **0.50x** (slow; 2) |" in shown
    assert "| Operations: slower than the peer | 1 of 3 |" in shown
    assert "| Compiled models: median | 3.00x |" in shown
    assert "| Compiled models: worst | 2.00x (two; 2) |" in shown
    assert "| Failed, and in no median | broken |" in shown
    assert r"FAILED: wrong \| result" in shown
    assert "3.00x torch.compile" in shown


def test_extreme_values_are_compared_with_the_plain_product():
    shown = text.summary(run_of(result("NaN", "extremes", {TREADLE: 6, PLAIN: 2, TORCH: 1})))
    assert "| Time over the plain product's: NaN | 3.00 |" in shown


def test_a_resumed_run_keeps_its_order_and_repeats_what_failed():
    def row(name, group="operations", **fields):
        return result(name, group, {TREADLE: 1, TORCH: 1}, **fields)

    run = run_of(row("a", "limits"), row("c", failure="wrong"), row("d"))
    done = [name for name in "abcd" if run.has((name, "2"), "operations")]
    assert done == ["d"] and run.has(("a", "2"), "limits")
    run.add([row("c"), row("b")], [(name, "2") for name in "abcd"])
    assert [each.name + each.failure for each in run.results] == list("abcd")
    with pytest.raises(ValueError, match=r"cannot resume a run on .*chip.* with .*other"):
        run.check_continues(run.setup | {"hardware": {"cpu": "other"}})


def test_another_file_is_refused(tmp_path):
    (tmp_path / "other.json").write_text("[]")
    with pytest.raises(ValueError, match="does not hold benchmark results"):
        Run.load(tmp_path / "other.json")


def test_a_published_row_has_its_time_spread_ratio_and_share():
    seconds = {TREADLE: 0.004, TORCH: 0.003, NUMPY: 0.002}
    row = result("add", "operations", seconds, limit="copy", work=4e6, limit_rate=4e9)
    expected = "| add | 2 | NumPy | 2.00 ms ±5% | 4.00 ms ±5% | **0.50x** (25%) |"
    assert expected in publish.section(run_of(row), "chart.svg")


def test_only_default_settings_and_every_peer_are_published(tmp_path):
    path, row = tmp_path / "run.json", result("one", "models", {TREADLE: 1, TORCH: 2})
    run_of(row, TREADLE_TUNE="1").save(path)
    with pytest.raises(ValueError, match="has TREADLE_TUNE"):
        publish.publishable(path)
    row.absent_peers[ONNX_RUNTIME] = "not installed"
    run_of(row).save(path)
    with pytest.raises(ValueError, match="lacks ONNX Runtime"):
        publish.publishable(path)


def test_the_manual_and_the_readme_show_the_saved_runs():
    for path, page in publish.pages(publish.saved_runs()).items():
        assert path.read_text(encoding="utf-8") == page, "run python -m bench --publish"
    with pytest.raises(ValueError, match="needs the lines <!-- results: other -->"):
        publish.with_section(publish.PAGE, "", "other", "")


def test_the_times_straight_after_pytorch_are_summarised():
    times = {"add": 1.1, "sum": 3, "relu": 1.5}
    rows = [result(name, "operations", {TREADLE: 1, AFTER_TORCH: x}) for name, x in times.items()]
    assert list(text.cells_after_torch(rows).values()) == [
        "1.50",
        f"3.00 (sum; {rows[1].shape})",
        "1 of 3",
    ]


def test_the_studies_are_shown():
    model = result("ResNet-50", "models", {TREADLE: 2, TORCH: 6})
    model.figures = {
        f"{side} {name}": mebibytes << 20
        for side, mebibytes in (("treadle", 200), (ONNX_RUNTIME, 300))
        for name in ("peak", "steady")
    }
    matmul = result("matmul, large", "limits", {TREADLE: 1, TORCH: 1})
    matmul.figures = {"treadle alone": 8, "treadle": 1, "treadle crowded": 2, "idle": 0}
    matmul.figures |= {"torch alone": 4, "torch": 1}
    shown = text.summary(run_of(model, matmul))
    assert "8.00x the speed of one (PyTorch: 4.00x), and 4 times as many give 0.50x" in shown
    assert "200 MiB at the peak and 200 MiB after (ONNX Runtime: 300 MiB and 300 MiB)" in shown
