"""The manual's samples run, its tables are true and complete, and its links lead somewhere."""

import functools
import importlib.util
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from samples import PAGES, ROOT, native_program, python_program, scripts_of

import treadle as td

SCRIPTS = [script for page in PAGES for script in scripts_of(page)]
REFERENCE = (ROOT / "docs/reference/operations.md").read_text()
BUILD = Path(td.__file__).parents[2]


def require(need):
    """A need is a device's API or a Python module."""
    if need in ("cuda", "opencl", "vulkan"):
        try:
            td.device(need)
        except td.DeviceError as error:
            assert need not in os.environ.get("TREADLE_REQUIRE_DEVICES", ""), error
            pytest.skip(str(error))
    elif importlib.util.find_spec(need) is None:
        pytest.skip(f"there is no module {need}")


def run(command, folder):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


def batch_of(script):
    """The scripts that are compiled as one program with this one."""

    def kind(each):
        is_alone = each.is_whole_program or {"cuda", "opencl"} & set(each.needs)
        return str(each) if is_alone else each.language

    return [each for each in SCRIPTS if kind(each) == kind(script)]


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    @functools.cache
    def build_batch(first):
        script = SCRIPTS[first]
        if not any(BUILD.glob("libtreadle.*")):
            pytest.skip("this module is not from a CMake build, so there is no library to link")
        folder = tmp_path_factory.mktemp("sample")
        source = folder / f"sample.{script.language}"
        source.write_text(native_program(batch_of(script)))
        compiler = [os.environ.get("CXX", "c++"), "-std=c++20"]
        if script.language == "c":
            compiler = [os.environ.get("CC", "cc"), "-std=c99", "-pedantic-errors"]
        if "cuda" in script.needs:
            compiler = [shutil.which("nvcc") or pytest.skip("there is no nvcc"), "-std=c++20"]
        flags = [f"-I{ROOT}/include", f"-L{BUILD}", "-ltreadle"]
        flags += ["-Xlinker", "-rpath", "-Xlinker", BUILD]
        if "opencl" in script.needs:
            flags += ["-DCL_TARGET_OPENCL_VERSION=120", "-l:libOpenCL.so.1"]
        run([*compiler, source, "-o", "sample", *flags], folder)
        return folder / "sample"

    return build_batch


def write_encoder(path):
    text = """<ir_version: 10, opset_import: ["" : 21]>
        encoder (int64[batch, length] input_ids, int64[batch, length] attention_mask)
            => (float[batch, length, 384] last_hidden_state) <int64[2] size = {8000, 384}> {
          table = ConstantOfShape(size)
          last_hidden_state = Gather(table, input_ids)
        }"""
    onnx.save(onnx.parser.parse_model(text), path)


@pytest.mark.parametrize("script", SCRIPTS, ids=str)
def test_sample_runs(script, build, tmp_path, monkeypatch, request):
    for need in script.needs:
        require(need)
    if "model.onnx" in script.text:
        request.getfixturevalue("onnx_reader")
        write_encoder(tmp_path / "model.onnx")
    monkeypatch.delenv("TREADLE_DEVICE", raising=False)
    monkeypatch.setenv("PYTHONPATH", str(Path(td.__file__).parents[1]))
    if script.language == "python":
        command = [sys.executable, "-c", python_program(script)]
    else:
        batch = batch_of(script)
        command = [build(SCRIPTS.index(batch[0])), str(batch.index(script))]
    printed = iter(run(command, tmp_path).splitlines())
    for line in script.promised_lines:
        assert line in printed, "it was not printed, or not in this order"


def rows_of(text):
    """Each table row, as the pieces of code in each of its cells."""
    rows = [line.split(" | ") for line in text.splitlines() if line.startswith("| ")]
    return [[re.findall("`([^`]+)`", cell) for cell in row] for row in rows]


def test_reference_names_every_class_and_member_of_a_tensor():
    classes = [name for name in dir(td) if isinstance(getattr(td, name), type)]
    words = set(re.findall(r"\w+", " ".join(re.findall("`([^`]+)`", REFERENCE))))
    assert not [name for name in classes + dir(td.ones(1)) if name[0] != "_" and name not in words]


def test_every_variable_that_is_read_is_listed():
    sources = ROOT.glob("src/**/*.[ch]pp")
    text = "".join(path.read_text() for path in sources)
    read = set(re.findall(r'(?:setting|setting_is_on|getenv)\("(\w+)"', text))
    page = (ROOT / "docs/guide/devices.md").read_text()
    rows = rows_of(page.split("## Settings")[1].split("\n## ")[0])
    assert read == {name.split("=")[0] for row in rows for name in row[0]}


def counterparts():
    table = (ROOT / "docs/guide/porting.md").read_text().split("## Other differences")[0]
    for numpy, torch, treadle in (row[:3] for row in rows_of(table) if len(row) > 2):
        for library, codes in (("numpy", numpy), ("torch", torch)):
            if codes:
                yield from ((library, *pair) for pair in zip(codes, treadle, strict=True))


@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_counterparts_give_the_same_values(library, normal):
    module = pytest.importorskip(library)
    arrays = {"x": normal(4, 4), "y": normal(4, 4), "i": np.array([[3, 0], [1, 1], [2, 0], [0, 3]])}
    theirs = {name: module.asarray(array) for name, array in arrays.items()}
    theirs |= {"np": np} if library == "numpy" else {"torch": module, "F": module.nn.functional}
    ours = {name: td.tensor(array) for name, array in arrays.items()} | {"td": td}
    pairs = [pair for name, *pair in counterparts() if name == library]
    assert pairs
    for their_code, our_code in pairs:
        expected, got = np.asarray(eval(their_code, theirs)), np.asarray(eval(our_code, ours))
        assert got.shape == expected.shape, our_code
        np.testing.assert_allclose(got, expected, rtol=1e-5, atol=1e-6, err_msg=our_code)


def anchors_of(page):
    headings = re.findall("^#+ (.+)$", page.read_text(), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    prose = re.sub("```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"
