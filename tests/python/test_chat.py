"""examples/chat.py, on a tiny seeded Llama, against plain NumPy."""

import importlib
import json
import shutil
import sys
from itertools import islice
from pathlib import Path

import gguf
import numpy as np
import pytest
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

import treadle as td
from bench.workloads import seeded_llama

EXAMPLES = Path(__file__).parents[2] / "examples"
WIDTH, HEADS, KEY_HEADS, HEAD_SIZE, LAYERS, CONTEXT = 64, 4, 2, 16, 2, 1100
TOKENS = ["<s>", "</s>", *sorted(pre_tokenizers.ByteLevel.alphabet()), "ab"]
TEMPLATE = "{{ bos_token }}{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}"
SHAPES = {
    "self_attn.q_proj": (WIDTH, WIDTH),
    "self_attn.k_proj": (KEY_HEADS * HEAD_SIZE, WIDTH),
    "self_attn.v_proj": (KEY_HEADS * HEAD_SIZE, WIDTH),
    "self_attn.o_proj": (WIDTH, WIDTH),
    "mlp.gate_proj": (96, WIDTH),
    "mlp.up_proj": (96, WIDTH),
    "mlp.down_proj": (WIDTH, 96),
    "input_layernorm": (WIDTH,),
    "post_attention_layernorm": (WIDTH,),
}


@pytest.fixture
def chat(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    return importlib.import_module("chat")


@pytest.fixture
def weights(normal):
    """Each matrix is exact in Q8_0."""
    shapes = {f"model.layers.{i}.{name}": SHAPES[name] for i in range(LAYERS) for name in SHAPES}
    shapes |= dict.fromkeys(["model.embed_tokens", "lm_head"], (len(TOKENS), WIDTH))
    kind = gguf.GGMLQuantizationType.Q8_0
    return {
        f"{name}.weight": gguf.dequantize(gguf.quantize(normal(*shape) / 5, kind), kind)
        if len(shape) == 2
        else 1 + normal(*shape) / 5
        for name, shape in (shapes | {"model.norm": (WIDTH,)}).items()
    }


@pytest.fixture
def folder(weights, tmp_path):
    config = {
        "model_type": "llama",
        "num_attention_heads": HEADS,
        "num_key_value_heads": KEY_HEADS,
        "rms_norm_eps": 1e-5,
        "rope_theta": 100,
        "max_position_embeddings": CONTEXT,
    }
    (tmp_path / "config.json").write_text(json.dumps(config))
    settings = {"bos_token": "<s>", "eos_token": "</s>", "chat_template": TEMPLATE}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(settings))
    tokenizer = Tokenizer(models.BPE({token: i for i, token in enumerate(TOKENS)}, [("a", "b")]))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(TOKENS[:2])
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    td.save_all(tmp_path / "model.safetensors", {k: td.tensor(x) for k, x in weights.items()})
    return str(tmp_path)


def write_gguf(tmp_path, weights, others):
    writer = gguf.GGUFWriter(tmp_path / "tiny.gguf", "llama")
    writer.add_head_count(HEADS)
    writer.add_head_count_kv(KEY_HEADS)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_rope_freq_base(100)
    writer.add_context_length(CONTEXT)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(TOKENS)
    writer.add_token_types([3, 3] + [1] * (len(TOKENS) - 2))
    writer.add_token_merges(["a b"])
    writer.add_bos_token_id(0)
    writer.add_eos_token_id(1)
    writer.add_chat_template(TEMPLATE)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, LAYERS)
    for name, x in weights.items():
        kind = gguf.GGMLQuantizationType["Q8_0" if x.ndim == 2 else "F32"]
        is_rotated = "q_proj" in name or "k_proj" in name
        rows = x.reshape(-1, 2, HEAD_SIZE // 2, WIDTH).swapaxes(1, 2) if is_rotated else x
        stored = gguf.quantize(rows.reshape(x.shape), kind)
        writer.add_tensor(names.get_name(name, [".weight"]), stored, raw_dtype=kind)
    for name, x in others.items():
        writer.add_tensor(name, x)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return str(tmp_path / "tiny.gguf")


@pytest.fixture
def gguf_file(weights, tmp_path):
    return write_gguf(tmp_path, weights, {})


def reference_logits(weights, tokens):
    """For every position, in float64 and with no cache."""
    count = len(tokens)
    turns = np.exp(1j * np.outer(range(count), 100 ** -np.linspace(0, 1, 8, endpoint=False)))

    def norm(x, name):
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * weights[f"{name}.weight"]

    def linear(x, name):
        return x @ weights[f"{name}.weight"].T

    x = weights["model.embed_tokens.weight"][tokens].astype("float64")
    for layer in (f"model.layers.{i}" for i in range(LAYERS)):
        y = norm(x, f"{layer}.input_layernorm")
        q, k, v = (linear(y, f"{layer}.self_attn.{p}_proj").reshape(count, -1, 16) for p in "qkv")
        q, k = ((z[..., :8] + 1j * z[..., 8:]) * turns[:, None] for z in (q, k))
        scores = np.einsum("qhe,khe->hqk", q, k.conj().repeat(2, 1)).real / 4
        shares = np.tril(np.exp(scores))
        mixed = np.einsum("hqk,khe->qhe", shares / shares.sum(-1, keepdims=True), v.repeat(2, 1))
        x = x + linear(mixed.reshape(count, -1), f"{layer}.self_attn.o_proj")
        y = norm(x, f"{layer}.post_attention_layernorm")
        gate, up = linear(y, f"{layer}.mlp.gate_proj"), linear(y, f"{layer}.mlp.up_proj")
        x = x + linear(gate / (1 + np.exp(-gate)) * up, f"{layer}.mlp.down_proj")
    return linear(norm(x, "model.norm"), "lm_head")


def llama_from(chat, name, sampler, context=CONTEXT):
    model, vocabulary = chat.read_model(name, td.default_device())
    return chat.Llama(model, td.float32, context, sampler), vocabulary


@pytest.mark.parametrize("source", ["folder", "gguf_file"])
def test_greedy_tokens_are_those_of_the_reference(chat, weights, source, request, monkeypatch):
    monkeypatch.setattr(chat, "LONGEST_CHUNK", 8)
    llama, vocabulary = llama_from(chat, request.getfixturevalue(source), chat.Sampler(0), 40)
    # The second prompt shares its start with the first, and with its reply fills the context.
    for text, new_tokens in ("abc", 9), ("abd efghijkl", 22):
        prompt = chat.prompt_for([{"role": "user", "content": text}], vocabulary)
        assert vocabulary.tokenizer.decode(prompt, False) == f"<s>user: {text}\n"
        reply = list(islice(llama.generate(prompt), 9 if new_tokens == 9 else None))
        assert len(reply) == new_tokens
        logits = reference_logits(weights, prompt + reply[:-1])[len(prompt) - 1 :]
        assert reply == logits.argmax(-1).tolist()


def test_a_thousand_tokens_make_no_trace_and_take_no_memory(chat, gguf_file):
    llama, _ = llama_from(chat, gguf_file, chat.Sampler())
    tokens = llama.generate([0, 5, 6])

    def counts_after(count):
        assert len(list(islice(tokens, count))) == count
        stats = td.stats(llama.device)
        return stats.traces, stats.eager_calls, stats.compiles, stats.bytes_in_use, stats.peak_bytes

    assert counts_after(2) == counts_after(1000)


def test_sampling_keeps_to_the_top_k_and_the_nucleus(chat):
    logits = td.log(td.tensor([0.02, 0.4, 0.08, 0.3, 0.2]))
    td.manual_seed(0)
    for top_k, top_p, chances in (2, 1, [0, 4, 0, 3, 0]), (9, 0.75, [0, 4, 0, 3, 2]):
        sample = td.compile(chat.Sampler(1, top_k, top_p).__call__)
        counts = np.bincount([sample(logits).item() for _ in range(1000)], minlength=5)
        np.testing.assert_allclose(counts / 1000, np.divide(chances, sum(chances)), rtol=0.2)


def test_the_command_replies_and_names_a_prompt_that_is_too_long(chat, folder, monkeypatch, capsys):
    options = ["--model", folder, "--device", "cpu", "--bits", "4", "--temperature", "0"]
    monkeypatch.setattr(sys, "argv", ["chat", *options, "--context", "16", "ab", "ab"])
    with pytest.raises(SystemExit, match=r"has \d+ tokens, but the context takes 1 to 16"):
        chat.main()
    printed = capsys.readouterr()
    assert printed.out.strip()
    assert "tokens/s; the context is full" in printed.err


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("config.json", {"hidden_act": "gelu"}, "activation must be silu or swish, got gelu"),
        ("config.json", {"num_hidden_layers": 1}, "num_hidden_layers must be"),
        ("config.json", "{,", "config.json is not JSON"),
        ("tokenizer.json", None, "tokenizer.json"),
        (
            "tokenizer_config.json",
            {"chat_template": [{"name": "default", "template": "{{ raise_exception('no') }}"}]},
            "chat template says: no",
        ),
    ],
)
def test_a_model_that_cannot_run_is_named(
    chat, folder, tmp_path, monkeypatch, file, change, message
):
    path = shutil.copytree(folder, tmp_path / "model") / file
    if change is None:
        path.unlink()
    elif isinstance(change, dict):
        path.write_text(json.dumps(json.loads(path.read_text()) | change))
    else:
        path.write_text(change)
    monkeypatch.setattr(sys, "argv", ["chat", "--model", str(path.parent), "--device", "cpu", "ab"])
    with pytest.raises(SystemExit, match=message):
        chat.main()


@pytest.mark.parametrize("source", ["folder", "gguf"])
def test_llama_3s_rotary_scaling_is_that_of_transformers(chat, folder, weights, source, tmp_path):
    torch, transformers = map(pytest.importorskip, ["torch", "transformers"])
    scaling = {"rope_type": "llama3", "factor": 8.0, "original_max_position_embeddings": 64}
    scaling |= {"low_freq_factor": 1.0, "high_freq_factor": 4.0}
    config = json.loads((tmp_path / "config.json").read_text()) | {"rope_scaling": scaling}
    config |= {"hidden_size": WIDTH, "intermediate_size": 96, "num_hidden_layers": LAYERS}
    (tmp_path / "config.json").write_text(json.dumps(config | {"vocab_size": len(TOKENS)}))
    peer = transformers.LlamaForCausalLM.from_pretrained(folder)
    if source == "gguf":
        factors = (
            100 ** -np.linspace(0, 1, 8, endpoint=False) / peer.model.rotary_emb.inv_freq.numpy()
        )
        folder = write_gguf(tmp_path, weights, {"rope_freqs.weight": factors.astype("float32")})
    prompt = list(range(2, 120))
    reply = list(islice(llama_from(chat, folder, chat.Sampler(0))[0].generate(prompt), 30))
    with torch.no_grad():
        logits = peer(torch.tensor([prompt + reply[:-1]])).logits[0, len(prompt) - 1 :]
    assert reply == logits.argmax(-1).tolist()
    unscaled = reference_logits(weights, prompt + reply[:-1])[len(prompt) - 1 :]
    assert reply != unscaled.argmax(-1).tolist()


def test_llama_3s_tokenizer_takes_whole_words_and_three_digits(chat):
    tokens = [*TOKENS, "123", "1234", "Ġab", "'LL"]
    entries = {"model": "gpt2", "pre": "llama-bpe", "tokens": tokens, "merges": ["a b"]}
    entries |= {
        "token_type": [3, 3] + [1] * (len(tokens) - 2),
        "bos_token_id": 0,
        "eos_token_id": 1,
    }
    metadata = {f"tokenizer.ggml.{key}": value for key, value in entries.items()}
    tokenizer = importlib.import_module("llama_files").gguf_vocabulary(metadata).tokenizer
    pieces = tokenizer.encode("<s>1234  ab'LLab").tokens
    assert pieces == ["<s>", "123", "4", "Ġ", "Ġab", "'LL", "ab"]


@pytest.mark.parametrize("kind", ["F16", "Q4_K_M"])
def test_peak_memory_is_little_more_than_the_file_and_the_cache(kind, tmp_path, run_python):
    shape = seeded_llama.Shape("small", 2, 1024, 2048, heads=16, key_heads=4, vocabulary=16384)
    path = seeded_llama.written(seeded_llama.Model(shape, kind), tmp_path)
    program = f"""
        import itertools, sys, treadle as td
        sys.path.insert(0, {str(EXAMPLES)!r})
        import chat, llama_files
        model = llama_files.gguf_checkpoint(*td.load_gguf({str(path)!r}, "cpu"))
        dtype = llama_files.usual_dtype(model)
        llama = chat.Llama(model, dtype, 64, chat.Sampler())
        list(itertools.islice(llama.generate(list(range(30))), 3))
        print(td.stats("cpu").peak_bytes - {shape.cache_values(64)} * td.finfo(dtype).bits // 8)
    """
    assert int(run_python(program)) < 1.2 * path.stat().st_size
