"""The programs of a build for Windows, run under Wine as a user runs them."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from huggingface_hub import hf_hub_download

BUILD = Path(os.environ["TREADLE_WINDOWS_BUILD"])
UNICODE = "žluť 模型 🧵"
on_each_device = pytest.mark.parametrize("device", ["cpu", "vulkan"])


def windows_path(path):
    return "Z:" + str(path).replace("/", "\\")


def run(program, *arguments, status=0, cwd=None, **environment):
    """What it prints, on standard error if it is to fail."""
    # Wine's own services would inherit a pipe, and keep it open.
    with tempfile.TemporaryFile("w+", encoding="utf-8") as printed:
        done = subprocess.run(
            ["wine", BUILD / program, *arguments],
            **{"stderr" if status else "stdout": printed},
            timeout=600,
            cwd=cwd,
            env=os.environ | environment,
        )
        printed.seek(0)
        assert done.returncode == status, printed.read()
        return printed.read()


@pytest.fixture(scope="module")
def minilm():
    try:
        return [
            hf_hub_download("Xenova/all-MiniLM-L6-v2", name)
            for name in ("onnx/model.onnx", "vocab.txt")
        ]
    except OSError as error:
        pytest.skip(f"the model could not be downloaded: {error}")


def encode(minilm, pieces):
    """The model's inputs for a sentence, and ONNX Runtime's output."""
    known = Path(minilm[1]).read_text(encoding="utf-8").split("\n")
    ids = np.array([[known.index(piece) for piece in f"[CLS] {pieces} [SEP]".split()]])
    inputs = {"input_ids": ids, "attention_mask": ids**0, "token_type_ids": 0 * ids}
    return inputs, onnxruntime.InferenceSession(minilm[0]).run(None, inputs)[0]


def test_the_example_compares_sentences(minilm):
    printed = run("embed.exe", *minilm, "A cat naps.", "Shares fell!")
    a, b = (encode(minilm, pieces)[1][0].mean(0) for pieces in ("a cat nap ##s .", "shares fell !"))
    cosine = a @ b / np.linalg.norm(a) / np.linalg.norm(b)
    assert float(printed.split()[0]) == pytest.approx(cosine, abs=6e-4)


@on_each_device
def test_an_encoder_agrees_with_onnx_runtime(minilm, device, tmp_path):
    inputs, expected = encode(minilm, "a cat nap ##s .")
    np.savez(tmp_path / "in.npz", **inputs)
    options = ["--input", "in.npz", "--output", "out.npz", "--device", device]
    run("treadle.exe", "run", minilm[0], *options, cwd=tmp_path)
    result = np.load(tmp_path / "out.npz")["last_hidden_state"]
    np.testing.assert_allclose(result, expected, atol=1e-4)


def save_adder(path, location):
    """A model that adds 0, 1 and 2, which it keeps in the file `location`."""
    x, y = (
        onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [3])
        for name in (UNICODE, "y")
    )
    weight = onnx.numpy_helper.from_array(np.arange(3, dtype=np.float32), "w")
    (path.parent / location.replace("\\", "/")).write_bytes(weight.raw_data)
    onnx.external_data_helper.set_external_data(weight, location)
    weight.ClearField("raw_data")
    node = onnx.helper.make_node("Add", [UNICODE, "w"], ["y"])
    graph = onnx.helper.make_graph([node], "adder", [x], [y], [weight])
    path.write_bytes(onnx.helper.make_model(graph).SerializeToString())


def test_the_command_takes_and_prints_unicode(tmp_path):
    folder = tmp_path / UNICODE
    folder.mkdir()
    model, given, output = (folder / (UNICODE + end) for end in (".onnx", ".npy", ".npz"))
    save_adder(model, UNICODE + ".data")
    np.save(given, np.float32([5, 5, 5]))
    output.write_text("old")
    assert UNICODE in run("treadle.exe", "inspect", windows_path(model))
    options = ["--input", f"{UNICODE}={windows_path(given)}", "--output", windows_path(output)]
    run("treadle.exe", "run", windows_path(model), *options)
    assert np.load(output)["y"].tolist() == [5, 6, 7]
    assert len(list(folder.iterdir())) == 4
    assert f'"{UNICODE}": cannot open it' in run("treadle.exe", "inspect", UNICODE, status=1)


def test_external_data_stays_in_the_models_folder(tmp_path):
    (tmp_path / "inner").mkdir()
    save_adder(tmp_path / "inner/model.onnx", "..\\outside.data")
    refusal = run("treadle.exe", "run", "inner\\model.onnx", status=1, cwd=tmp_path)
    assert "must lie in the model's folder" in refusal


def test_kernels_are_kept_under_a_unicode_folder(tmp_path):
    def treadle(*arguments):
        folder = windows_path(tmp_path / UNICODE)
        return json.loads(run("treadle.exe", *arguments, "--json", TREADLE_CACHE_DIR=folder))

    assert treadle("check", "vulkan", "--only", "add/f32_1003_f32_1003")["devices"][0]["passed"] > 0
    shown = treadle("cache")
    assert shown["folder"] == windows_path(tmp_path / UNICODE)
    assert shown["kernels"]["files"] == len(list(tmp_path.rglob("*.bin"))) > 0
    treadle("cache", "clear")
    assert not list(tmp_path.rglob("*.bin"))


def test_the_cache_is_in_the_users_folder():
    printed = run("treadle.exe", "cache", TREADLE_CACHE_DIR="", XDG_CACHE_HOME="")
    assert re.search(r"C:\\users\\.+\\AppData\\Local\\treadle\\cache\n", printed)


@pytest.mark.parametrize(
    ("variable", "within", "file"),
    [
        ("CUDA_PATH", "bin/x64", "nvrtc64_130_0.dll"),
        ("CUDA_PATH", "bin", "nvrtc64_120_0.dll"),
        ("WINEPATH", "", "nvrtc64_112_0.dll"),
    ],
)
def test_nvrtc_is_found(tmp_path, variable, within, file):
    """Both it and the driver are stand-ins."""
    driver = BUILD / "tests/windows/nvcuda.dll"
    folder = tmp_path / UNICODE / within
    folder.mkdir(parents=True)
    shutil.copy(driver.with_name("idle_nvrtc.dll"), folder / file)
    settings = {
        "WINEPATH": windows_path(driver.parent),
        "TREADLE_NVRTC": "",
        "TREADLE_SELF_CHECK": "0",
    }
    # The working folder is not searched.
    assert "kernel compiler, is missing" in run("treadle.exe", "devices", cwd=folder, **settings)
    place = windows_path(tmp_path / UNICODE)
    settings[variable] = f"{settings[variable]};{place}" if variable in settings else place
    listed = json.loads(run("treadle.exe", "devices", "--json", **settings))
    assert "cuda:0" in [device["device"] for device in listed["devices"]], listed["unusable"]


@on_each_device
@pytest.mark.parametrize("arguments", [[], ["unload"]])
def test_a_users_dll_may_outlive_the_threads(device, arguments):
    for _ in range(3):
        assert run("plugin_host.exe", *arguments, TREADLE_DEVICE=device) == "1048576\n"


def test_the_dll_exports_the_api_and_needs_no_driver():
    listing = subprocess.check_output(
        ["x86_64-w64-mingw32-objdump", "--private-headers", BUILD / "treadle.dll"], text=True
    )
    exported = set(re.findall(r"^\t\[ *\d+\] (\w+)$", listing, re.M))
    headers = Path(__file__).parents[2].glob("include/treadle/**/*.h")
    text = "".join(header.read_text() for header in headers)
    declared = set(re.findall(r"^TREADLE_API [^(]*\b(treadle_\w+)\(", text, re.M))
    assert len(declared) > 100
    assert {name for name in exported if not re.match(r"_Z(NK?|T[ISV]N)7treadle", name)} == declared
    system = {"advapi32", "kernel32", "msvcrt", "ntdll"}
    needed = {name.lower() for name in re.findall(r"DLL Name: (.+)\.dll", listing)}
    assert needed - system == {"libgcc_s_seh-1", "libstdc++-6", "libwinpthread-1"}
