"""The comparison with llama.cpp, on a tiny model and a stand-in for `llama-bench`."""

import json
import sys

import gguf
import numpy as np
import pytest

import treadle as td
from bench import language_models
from bench.harness import chat_process, llama_cpp
from bench.harness.results import LLAMA_CPP, Run
from bench.report import publish
from bench.workloads import language, seeded_llama
from bench.workloads.seeded_llama import Model

TINY = seeded_llama.Shape("1B", 2, 256, 256, heads=4, key_heads=2, vocabulary=64)

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")


def test_the_files_have_the_sizes_of_real_ones():
    """As `llama-quantize --dry-run` reports them, in MiB."""
    cases = [
        (Model(seeded_llama.LLAMA_1B, "Q4_0"), 727.75),
        (Model(seeded_llama.LLAMA_1B, "Q4_K_M"), 762.81),
        (Model(seeded_llama.LLAMA_8B, "Q4_K_M"), 4685.3),
    ]
    for model, size in cases:
        assert round(sum(x.nbytes for x in model.weights().values()) / 2**20, 2) == size


@pytest.mark.parametrize("kind", ["F16", "Q4_0", "Q4_K_M"])
def test_seeded_weights_are_centred_and_small(kind, tmp_path):
    for tensor in gguf.GGUFReader(seeded_llama.written(Model(TINY, kind), tmp_path)).tensors:
        values = gguf.dequantize(tensor.data, tensor.tensor_type)
        moments = (1, 0) if values.ndim == 1 else (0, seeded_llama.DEVIATION)
        np.testing.assert_allclose((values.mean(), values.std()), moments, atol=2e-3)


def stand_in(folder, device):
    """It takes 2 ms for a token at its best setting."""
    common = {"n_prompt": 0, "n_gen": 4, "n_depth": 0, "build_number": 7, "build_commit": "abc"}
    tests = [common | {"samples_ns": [total] * 3} for total in (9e6, 8e6)]
    path = folder / "llama-bench"
    path.write_text(f"#!/bin/sh\necho '{device} KV buffer size' >&2; echo '{json.dumps(tests)}'")
    path.chmod(0o755)
    return path


def test_a_run_is_saved_with_the_peers_best_time_and_resumed(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(language, "LLAMA_1B", TINY)
    monkeypatch.setattr(language_models, "bandwidths", lambda _: {td.device("cpu").name: 1e9})
    saved = tmp_path / "run.json"
    options = ["--rows", "Q4_0 dec", "--tokens", "4", "--precompile", "--json", str(saved)]
    assert language_models.main([f"cpu={stand_in(tmp_path, 'CPU')}", *options]) == 0
    (result,) = Run.load(saved).results
    assert result.timings[LLAMA_CPP].seconds == 2e-3
    assert "| 1B Q4_0 | decoding | CPU |" in capsys.readouterr().out

    other_row = ["--rows", "1B Q4_K_M decoding$", "--resume"]
    assert language_models.main([f"cpu={tmp_path / 'llama-bench'}", *options, *other_row]) == 0
    table = publish.headlines(list(publish.saved_runs().values()), [Run.load(saved)])
    assert len(Run.load(saved).results) == 2
    assert "| Llama 1B against llama.cpp: decoding in Q4_K_M |" in table


def test_a_peer_on_another_device_is_refused(tmp_path):
    with pytest.raises(ValueError, match="was to run on CPU, but ran on CUDA0"):
        llama_cpp.measure(stand_in(tmp_path, "CUDA0"), tmp_path, td.device("cpu"), [], 2, "1")


def test_a_step_that_depends_on_how_it_is_read_fails(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path[:])
    monkeypatch.setattr(chat_process, "CONTEXT", 1)
    row = language.LanguageRow(Model(TINY, "Q4_0"), 4, position=16)
    path = seeded_llama.written(row.model, tmp_path)
    chat = chat_process.Chat(chat_process.Job(path, "cpu", [row], td.num_threads()))
    assert not chat.measure(row, 3).failure
    step = chat.llama.step
    chat.llama.step = lambda *arguments: (step(*arguments) + len(arguments)) % TINY.vocabulary
    assert "0 of 3 tokens were the same" in chat.measure(row, 3).failure
