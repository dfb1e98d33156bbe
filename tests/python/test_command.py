"""The `treadle` command, run as a user runs it."""

import contextlib
import json
import os
import pty
import re
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

import treadle as td

PACKAGE = Path(td.__file__).parent
BUILD = PACKAGE.parents[1]
PROGRAM = PACKAGE / "bin/treadle" if (PACKAGE / "bin").is_dir() else BUILD / "treadle"
ONE_CASE = "add/f32_1003_f32_1003"
ABSENT = "cuda:99"

pytestmark = pytest.mark.skipif(not PROGRAM.is_file(), reason="the command was not built")


@pytest.fixture
def treadle(tmp_path):
    """Runs it on an empty cache. Unless it fails, it must leave standard error empty."""

    def run(*arguments, status=0, **environment):
        settings = os.environ | {"TREADLE_CACHE_DIR": str(tmp_path)} | environment
        done = subprocess.run(
            [PROGRAM, *arguments], capture_output=True, text=True, timeout=300, env=settings
        )
        assert done.returncode == status, done.stdout + done.stderr
        assert status in (1, 2) or done.stderr == ""
        return json.loads(done.stdout) if "--json" in arguments else done.stdout + done.stderr

    return run


@pytest.fixture
def vulkan():
    try:
        return str(td.device("vulkan"))
    except td.DeviceError as error:
        assert "vulkan" not in os.environ.get("TREADLE_REQUIRE_DEVICES", "")
        pytest.skip(str(error))


def built(path):
    if not (BUILD / path).exists():
        assert "TREADLE_REQUIRE_DEVICES" not in os.environ, f"{path} was not built"
        pytest.skip(f"{path} was not built")
    return BUILD / path


def counts(entry):
    return {key: entry[key] for key in ("passed", "failed", "skipped", "not_run") if entry[key]}


def test_help_and_version(treadle):
    assert treadle("--version") == f"treadle {td.__version__}\n"
    assert re.search("devices.*check.*bench.*cache.*Exit status", treadle("--help"), re.S)
    assert "--all" in treadle("check", "--help")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "Usage"),
        (["fly"], "fly"),
        (["devices", "--all"], "--all"),
        (["cache", "show", "clear"], "clear"),
        (["check", "gpu"], 'got "gpu"'),
        (["bench", "cuda:one"], 'got "cuda:one"'),
        (["check", "--only", "no such"], 'no case has "no such"'),
        (["bench", "--only", "no such"], 'no row has "no such"'),
    ],
)
def test_bad_usage(treadle, arguments, cause):
    assert cause in treadle(*arguments, status=2)


def test_devices_are_the_librarys(treadle):
    report, text = treadle("--json", "devices"), treadle("devices")
    assert report["version"] == td.__version__
    listed = [(each["device"], each["name"], each["is_software"]) for each in report["devices"]]
    assert listed == [(str(each), each.name, each.is_software) for each in td.devices()]
    auto = [each["device"] for each in report["devices"] if each["is_auto"]]
    assert auto == [str(td.device("auto"))]
    assert "float64" in report["devices"][0]["types"]
    reasons = [each["reason"] for each in report["unusable"]]
    assert reasons == [each.reason for each in td.unusable_devices()]
    assert all(part in text for part in [*reasons, *(name for _, name, _ in listed)])
    kinds = {each["kind"] for each in report["unusable"]} | {d.split(":")[0] for d, _, _ in listed}
    assert kinds == {"cpu", "cuda", "opencl", "vulkan", "metal"}


def test_a_quick_check_accounts_for_every_case(treadle):
    [cpu] = treadle("check", "cpu", "--json")["devices"]
    table = (Path(__file__).parents[2] / "docs/reference/support.md").read_text()
    assert sum(counts(cpu).values()) == sum(map(int, re.findall(r"\| (\d+) \|$", table, re.M)))
    assert counts(cpu).keys() == {"passed", "not_run"}


def test_only_leaves_no_matching_case_out(treadle):
    text = treadle("check", "cpu", "cpu", "--only", "selu/")
    assert re.fullmatch(r"cpu \(.*\)\n  [1-9]\d* passed, 0 failed, 0 skipped in .* s\n", text)


@pytest.mark.parametrize("command", ["check", "bench"])
def test_an_absent_device_is_skipped(treadle, command):
    report = treadle(command, ABSENT, "--json", status=3)
    assert report["devices"] == []
    assert [ABSENT in each["reason"] for each in report["unusable"]] == [True]


def test_one_absent_device_is_no_success(treadle):
    text = treadle("check", "cpu", ABSENT, "--only", ONE_CASE, status=3)
    assert re.search(r"passed, 0 failed.*\ncuda +skipped", text)


def test_an_absent_type_is_skipped(treadle):
    double = {"TREADLE_METAL_LIBRARY": str(built("tests/drivers/metal/libmetal_double.so"))}
    [metal] = treadle("check", "metal", "--only=add/f64", "--json", status=3, **double)["devices"]
    assert counts(metal).keys() == {"skipped"}
    assert metal["skips"] == {"metal:0 has no float64": metal["skipped"]}


def test_wrong_results_fail_the_check(treadle):
    """This stand-in for the CUDA driver runs no kernel."""
    idle = {"LD_LIBRARY_PATH": str(built("tests/drivers/cuda/idle/libcuda.so.1").parent)}
    if "cuda:0 " not in treadle("devices", **idle):
        pytest.skip("there is no NVRTC")
    text = treadle("check", "cuda", ABSENT, "--only", ONE_CASE, status=1, **idle)
    assert re.search(f"FAILED {ONE_CASE}: .* elements are wrong.* 0 passed", text, re.S)


def test_bench_gives_each_row_its_share_of_a_limit(treadle):
    [cpu] = treadle("bench", "cpu", "--only", "matmul", "--json")["devices"]
    limits = {limit["name"]: limit for limit in cpu["limits"]}
    assert list(limits) == ["copy", "matmul float32", "matmul float16"]
    assert limits["copy"]["bytes"] == 8 * limits["copy"]["shape"][0] ** 2
    assert limits["matmul float32"]["flops"] == 2 * limits["matmul float32"]["shape"][0] ** 3
    assert [row["name"] for row in cpu["rows"]] == ["matmul by a vector", "matmul in batches"]
    for row in cpu["rows"]:
        ideal = {
            name: row[work] / limits[name][work] * limits[name]["seconds"]
            for name, work in (("copy", "bytes"), ("matmul float32", "flops"))
        }
        assert row["limit"] == max(ideal, key=ideal.get)
        assert row["share"] == pytest.approx(max(ideal.values()) / row["seconds"])


def test_every_row_of_bench_runs(treadle):
    lines = treadle("bench", "cpu", TREADLE_NUM_THREADS="1").splitlines()
    rows = [line for line in lines if re.search(r" G(B|FLOP)/s +\d+% of (copy|matmul)", line)]
    assert len(rows) == len(lines) - 4 > 50


def files_under(folder):
    return {path for path in folder.rglob("*") if not path.is_dir() or path.is_symlink()}


def test_clearing_the_cache_deletes_only_what_treadle_wrote(treadle, tmp_path, vulkan):
    treadle("check", vulkan, "--only", ONE_CASE)
    ours = files_under(tmp_path)
    entry = min(ours)
    draft = entry.with_name(f"{entry.name}.123.9f")
    draft.write_bytes(entry.read_bytes()[:40])
    ours.add(draft)
    total = {"files": len(ours), "bytes": sum(path.stat().st_size for path in ours)}

    kernels = tmp_path / "kernels"
    (kernels / "folder-0123456789abcdef.bin").mkdir()
    for copy in ("kernels/folder-0123456789abcdef.bin", "."):
        (tmp_path / copy / entry.name).write_bytes(entry.read_bytes())
    for name in ("weights.bin", f"{entry.name}.bak", "notes.txt"):
        (kernels / name).write_bytes(entry.read_bytes())
    (kernels / "model-0123456789abcdef.bin").write_text("named like ours, but the user's own")
    (kernels / "empty-0123456789abcdef.bin").touch()
    (kernels / "link-0123456789abcdef.bin").symlink_to(tmp_path / entry.name)
    os.mkfifo(kernels / "pipe-0123456789abcdef.bin")
    (tmp_path / "tuning").mkdir()
    ours.add(tmp_path / "tuning" / entry.name)
    (tmp_path / "tuning" / entry.name).write_bytes(entry.read_bytes())
    others = files_under(tmp_path) - ours

    shown = treadle("cache", "--json")
    assert (shown["folder"], shown["kernels"]) == (str(tmp_path), total)
    assert shown["tuning"]["files"] == 1
    assert files_under(tmp_path) == ours | others
    assert treadle("cache", "clear", "--json") == shown
    assert files_under(tmp_path) == others
    assert "kernels  0 files, 0 B" in treadle("cache", "show")


def test_a_cache_that_is_not_there_is_not_made(treadle, tmp_path):
    assert "0 files" in treadle("cache", "clear", TREADLE_CACHE_DIR=str(tmp_path / "absent"))
    assert not (tmp_path / "absent").exists()
    (tmp_path / "file").touch()
    assert "0 files" in treadle("cache", "clear", TREADLE_CACHE_DIR=str(tmp_path / "file"))
    assert (tmp_path / "file").exists()
    nowhere = dict.fromkeys(("TREADLE_CACHE_DIR", "XDG_CACHE_HOME", "HOME"), "")
    assert treadle("cache", "clear", "--json", **nowhere)["folder"] is None


def test_a_terminal_gets_a_progress_bar_that_is_wiped():
    ours, theirs = pty.openpty()
    command = [PROGRAM, "check", "cpu", "--only", ONE_CASE, "--json"]
    report = subprocess.check_output(command, stderr=theirs, env=os.environ | {"TERM": "xterm"})
    os.close(theirs)
    shown = b""
    with contextlib.suppress(OSError), open(ours, "rb", buffering=0) as terminal:
        while piece := terminal.read(4096):
            shown += piece
    assert re.search(rb"cpu \[[# ]+\] +\d+% add/", shown)
    assert shown.endswith(b"\r\x1b[K")
    assert json.loads(report)["devices"][0]["passed"] > 0


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no /dev/full")
def test_output_that_cannot_be_written_is_a_failure():
    with open("/dev/full", "w") as full:
        done = subprocess.run([PROGRAM, "cache"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (1, "treadle: cannot write the output\n")


@pytest.fixture
def model(tmp_path, onnx_reader):
    """Its path, with inputs beside it. One input's name holds the sign that ends a name."""
    text = """<ir_version: 10, opset_import: ["" : 21], metadata_props: ["note" : "red\x1b[31m"]>
        scale (float[batch, 3] x, int64[?] "n=") => (float[batch, 3] y) <float[3] w = {1, 2, 3}> {
          count = Cast<to = 1>("n=")
          scaled = Mul(x, w)
          y = Mul(scaled, count)
        }"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "scale.onnx")
    np.save(tmp_path / "x=.npy", np.ones((2, 3), np.float32))
    np.save(tmp_path / "n.npy", [5])
    np.save(tmp_path / "pair.npy", [5, 6])
    np.savez(tmp_path / "x=.npz", x=np.ones((1, 3), np.float32))
    return tmp_path / "scale.onnx"


def test_inspect_describes_a_model_and_what_is_unsupported(treadle, model):
    report = treadle("inspect", model, "--json")
    assert report["inputs"] == [
        {"name": "x", "dtype": "float32", "shape": ["batch", 3]},
        {"name": "n=", "dtype": "int64", "shape": [None]},
    ]
    assert (report["operators"], report["opsets"]) == ({"Cast": 1, "Mul": 2}, {"ai.onnx": 21})
    assert (report["weight_bytes"], report["unsupported"]) == (12, [])
    text = treadle("inspect", model)
    assert '"y" float32 (batch, 3)' in text
    assert '"note" "red\\x1b[31m"' in text

    changed = onnx.load(model)
    changed.graph.node[1].op_type = "Det"
    onnx.save(changed, model)
    assert "UNSUPPORTED  Det (opset 21)" in treadle("inspect", model, status=1)
    assert "use load" in treadle("inspect", model.parent / "n.npy", status=1)


def test_inspect_misses_external_data(treadle, model):
    proto = onnx.load(model)
    proto.graph.initializer[0].CopyFrom(onnx.numpy_helper.from_array(np.float32([1, 2, 3]), "w"))
    onnx.save(proto, model, save_as_external_data=True, location="w.data", size_threshold=0)
    assert treadle("inspect", model, "--json")["weight_bytes"] == 12
    (model.parent / "w.data").unlink()
    assert 'cannot find its external data "w.data"' in treadle("inspect", model, status=1)


def test_run_saves_a_models_outputs(treadle, model):
    folder = model.parent
    rest = ["--input", f"n=={folder}/n.npy", "--device", "cpu", "--output", folder / "out.npz"]
    for given, batch in ((f"x={folder}/x=.npy", 2), (f"{folder}/x=.npz", 1)):
        assert f'"y" float32 ({batch}, 3)' in treadle("run", "--input", given, model, *rest)
        assert np.load(folder / "out.npz")["y"].tolist() == [[5, 10, 15]] * batch
    assert 'input "x" is missing' in treadle("run", model, *rest, status=1)
    assert "--input NAME=" in treadle("run", model, "--input", folder / "n.npy", status=2)
    assert "given twice" in treadle("run", model, *rest[:2], *rest, status=2)
    assert "skipped" in treadle("run", model, "--device", ABSENT, status=3)


def test_bench_times_a_model_and_its_layers(treadle, model):
    [entry] = treadle("bench", model, "cpu", "--size", "batch=7", "--layers", "--json")["devices"]
    assert [x["shape"] for x in entry["inputs"]] == [[7, 3], [1]]
    assert min(entry[key] for key in ("load_seconds", "first_call_seconds", "seconds")) > 0
    assert [(x["name"], x["op"]) for x in entry["layers"]] == [
        ("count", "Cast"),
        ("scaled", "Mul"),
        ("y", "Mul"),
    ]
    assert 'there is "batch"' in treadle("bench", model, "cpu", "--size", "rows=7", status=2)
    assert "SYMBOL=COUNT" in treadle("bench", model, "cpu", "--size", "batch=-1", status=2)
    failed = treadle("bench", model, "cpu", "--input", f"n=={model.parent}/pair.npy", status=1)
    assert "some inputs were made up" in failed
    assert "need a model" in treadle("bench", "cpu", "--layers", status=2)
