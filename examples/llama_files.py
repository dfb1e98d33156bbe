"""Reads a Llama-family model for chat.py, from Hugging Face's files or from a GGUF file."""

import json
import math
from codecs import BOM_UTF8
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers

import treadle as td

# Weights go by GGUF's names.
GGUF_NAMES = {
    "model.embed_tokens": "token_embd",
    "model.norm": "output_norm",
    "lm_head": "output",
    "model.layers": "blk",
    "input_layernorm": "attn_norm",
    "post_attention_layernorm": "ffn_norm",
    "self_attn.o_proj": "attn_output",
    **{f"self_attn.{part}_proj": f"attn_{part}" for part in "qkv"},
    **{f"mlp.{part}_proj": f"ffn_{part}" for part in ("gate", "up", "down")},
}
LLAMA_3_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
CONTROL_TOKEN = 3


@dataclass
class Checkpoint:
    weights: dict[str, Any]
    heads: int
    key_heads: int
    eps: float
    context: int
    frequencies: list[float]
    """Of the rotary embedding, in radians for each position."""
    rotates_neighbours: bool
    """Whether a rotated pair lies side by side, as in GGUF, or half a head apart."""


@dataclass
class Vocabulary:
    tokenizer: Tokenizer
    chat_template: str | None
    bos_token: str
    eos_token: str


def rotary_frequencies(base: float, head_size: int) -> list[float]:
    return [base ** (-i / head_size) for i in range(0, head_size, 2)]


def stretched(frequency: float, scaling: dict[str, Any]) -> float:
    """Llama 3 slows the rotations that made few turns in the context that it first learned."""
    turns = scaling["original_max_position_embeddings"] * frequency / (2 * math.pi)
    low, high = scaling["low_freq_factor"], scaling["high_freq_factor"]
    kept = min(max((turns - low) / (high - low), 0), 1)
    return float(frequency * (kept + (1 - kept) / scaling["factor"]))


def require(what: str, value: object, *allowed: object) -> None:
    if value not in allowed:
        raise ValueError(f"{what} must be {' or '.join(map(str, allowed))}, got {value}")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} is not JSON: {error}") from None


def folder_vocabulary(folder: Path) -> Vocabulary:
    settings = read_json(folder / "tokenizer_config.json")
    file, template = folder / "chat_template.jinja", settings.get("chat_template")
    if isinstance(template, list):
        template = {each["name"]: each["template"] for each in template}["default"]
    ends = [settings.get(key) or "" for key in ("bos_token", "eos_token")]
    return Vocabulary(
        Tokenizer.from_buffer((folder / "tokenizer.json").read_bytes().removeprefix(BOM_UTF8)),
        file.read_text("utf-8-sig") if file.exists() else template,
        *(end["content"] if isinstance(end, dict) else end for end in ends),
    )


def read_folder(name: str, device: td.Device) -> tuple[Checkpoint, Vocabulary]:
    """`name` is a folder, or a model on Hugging Face."""
    folder = Path(name)
    if not folder.is_dir():
        if name.startswith(".") or folder.is_absolute() or len(folder.parts) > 2:
            raise ValueError(f"there is no folder {name}")
        from huggingface_hub import snapshot_download

        wanted = ["*.json", "*.jinja", "model*.safetensors"]
        folder = Path(snapshot_download(name, allow_patterns=wanted))
    config = read_json(folder / "config.json")
    require("the model's type", config.get("model_type"), "llama")
    require("the model's activation", config.get("hidden_act", "silu"), "silu", "swish")
    index = folder / "model.safetensors.index.json"
    weights = {}
    path = index if index.exists() else folder / "model.safetensors"
    for key, x in td.load_all(path, device).items():
        for old, new in GGUF_NAMES.items():
            key = key.replace(old, new)
        weights[key] = x

    layers = sum(key.endswith("attn_q.weight") for key in weights)
    require("num_hidden_layers", config.get("num_hidden_layers", layers), layers)
    heads = config["num_attention_heads"]
    rope = config | (config.get("rope_scaling") or config.get("rope_parameters") or {})
    head_size = weights["blk.0.attn_q.weight"].shape[0] // heads
    frequencies = rotary_frequencies(rope.get("rope_theta", 1e4), head_size)
    scaling = rope.get("rope_type", rope.get("type", "default"))
    require("the rotary scaling", scaling, "default", "llama3")
    if scaling == "llama3":
        frequencies = [stretched(frequency, rope) for frequency in frequencies]
    checkpoint = Checkpoint(
        weights,
        heads,
        config.get("num_key_value_heads", heads),
        config["rms_norm_eps"],
        config["max_position_embeddings"],
        frequencies,
        rotates_neighbours=False,
    )
    return checkpoint, folder_vocabulary(folder)


def gguf_vocabulary(metadata: dict[str, Any]) -> Vocabulary:
    entries = {key.removeprefix("tokenizer.ggml."): value for key, value in metadata.items()}
    require("the file's tokenizer", entries.get("model"), "gpt2")
    require("the file's pre-tokenizer", entries.get("pre"), "smollm", "llama-bpe")
    is_llama_3 = entries["pre"] == "llama-bpe"
    tokens = entries["tokens"]
    numbers = {token: number for number, token in enumerate(tokens)}
    merges = entries["merges"]
    # In place, and with the tokens' own strings: Llama 3's would otherwise take 50 MB more.
    for i, merge in enumerate(merges):
        merges[i] = tuple(tokens[numbers[part]] for part in merge.split(" "))
    tokenizer = Tokenizer(models.BPE(numbers, merges, ignore_merges=is_llama_3))
    words = pre_tokenizers.Split(Regex(LLAMA_3_WORDS if is_llama_3 else r"\p{N}"), "isolated")
    as_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=not is_llama_3)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([words, as_bytes])
    tokenizer.decoder = decoders.ByteLevel()
    kinds = zip(tokens, entries["token_type"], strict=True)
    tokenizer.add_special_tokens([token for token, kind in kinds if kind == CONTROL_TOKEN])
    ends = tokens[entries["bos_token_id"]], tokens[entries["eos_token_id"]]
    return Vocabulary(tokenizer, metadata.get("tokenizer.chat_template"), *ends)


def gguf_checkpoint(weights: dict[str, Any], metadata: dict[str, Any]) -> Checkpoint:
    require("the model's type", metadata.get("general.architecture"), "llama")
    require("the rotary scaling", metadata.get("llama.rope.scaling.type", "none"), "none")
    heads = metadata["llama.attention.head_count"]
    head_size = weights["blk.0.attn_q.weight"].shape[0] // heads
    frequencies = rotary_frequencies(metadata.get("llama.rope.freq_base", 1e4), head_size)
    if "rope_freqs.weight" in weights:
        factors = weights.pop("rope_freqs.weight").tolist()
        frequencies = [f / factor for f, factor in zip(frequencies, factors, strict=True)]
    return Checkpoint(
        weights,
        heads,
        metadata.get("llama.attention.head_count_kv", heads),
        metadata["llama.attention.layer_norm_rms_epsilon"],
        metadata["llama.context_length"],
        frequencies,
        rotates_neighbours=True,
    )


def read_gguf(path: str, device: td.Device) -> tuple[Checkpoint, Vocabulary]:
    weights, metadata = td.load_gguf(path, device)
    return gguf_checkpoint(weights, metadata), gguf_vocabulary(metadata)


def read_model(name: str, device: td.Device) -> tuple[Checkpoint, Vocabulary]:
    is_gguf = name.lower().endswith(".gguf") or Path(name).is_file()
    try:
        return (read_gguf if is_gguf else read_folder)(name, device)
    except KeyError as missing:
        raise ValueError(f"{name} has no {missing}") from None


def usual_dtype(model: Checkpoint) -> td.DType:
    """For the products and the cache. Weights are never widened."""
    weight = model.weights["blk.0.attn_q.weight"]
    if weight.device.kind != "cpu":
        return td.float16
    return weight.dtype if isinstance(weight, td.Tensor) else td.float32
