"""Ranks sentences by how close their meaning is to the first one's, with all-MiniLM-L6-v2."""

import argparse
import sys
import time
from collections.abc import Mapping
from functools import partial
from typing import Any

import treadle as td

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
LAYERS, HEADS, MOST_TOKENS = 6, 12, 256
SENTENCES = [
    "The weaver works the loom with her feet.",
    "Cloth is made on a machine driven by pedals.",
    "She knitted a scarf last winter.",
    "He cycles to the office every day.",
    "Interest rates rose again in March.",
]


def bert(
    weights: Mapping[str, Any], tokens: Any, mask: Any, layers: int, heads: int, f: Any
) -> Any:
    """A vector for each token. `f` is Treadle, or in the benchmarks PyTorch's functions."""
    batch, length = tokens.shape
    visible = None if mask is None else mask[:, None, None]

    def linear(x: Any, name: str) -> Any:
        return f.linear(x, weights[f"{name}.weight"], weights[f"{name}.bias"])

    def norm(x: Any, name: str) -> Any:
        weight, bias = weights[f"{name}.LayerNorm.weight"], weights[f"{name}.LayerNorm.bias"]
        return f.layer_norm(x, weight.shape, weight, bias, 1e-12)

    def attend(x: Any, name: str) -> Any:
        query, key, value = (
            f.swapaxes(linear(x, f"{name}.self.{part}").reshape(batch, length, heads, -1), 1, 2)
            for part in ("query", "key", "value")
        )
        mixed = f.scaled_dot_product_attention(query, key, value, visible)
        return linear(f.swapaxes(mixed, 1, 2).reshape(batch, length, -1), f"{name}.output.dense")

    words = f.embedding(tokens, weights["embeddings.word_embeddings.weight"])
    positions = weights["embeddings.position_embeddings.weight"][:length]
    first_segment = weights["embeddings.token_type_embeddings.weight"][0]
    x = norm(words + (positions + first_segment), "embeddings")
    for layer in (f"encoder.layer.{index}" for index in range(layers)):
        x = norm(x + attend(x, f"{layer}.attention"), f"{layer}.attention.output")
        hidden = f.gelu(linear(x, f"{layer}.intermediate.dense"))
        x = norm(x + linear(hidden, f"{layer}.output.dense"), f"{layer}.output")
    return x


def encode(weights: Mapping[str, Any], tokens: Any, mask: Any, f: Any = td) -> Any:
    """A unit vector for each row of tokens."""
    total = f.sum(bert(weights, tokens, mask, LAYERS, HEADS, f) * mask[..., None], axis=1)
    return total * f.rsqrt(f.sum(total * total, axis=1, keepdims=True))


def download(name: str) -> str:
    """The path of one of the model's files, in Hugging Face's cache."""
    from huggingface_hub import hf_hub_download

    return str(hf_hub_download(MODEL, name))


def tokenize(sentences: list[str], device: td.Device) -> tuple[td.Tensor, td.Tensor]:
    """The tokens, and a mask that is false at the padding."""
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(download("tokenizer.json"))
    tokenizer.enable_truncation(MOST_TOKENS)
    # Each new length is traced afresh, so lengths are rounded up.
    tokenizer.enable_padding(pad_to_multiple_of=16)
    rows = tokenizer.encode_batch(sentences)
    tokens = td.tensor([row.ids for row in rows], device=device)
    return tokens, td.tensor([row.attention_mask for row in rows], td.bool_, device)


def load_encoder(device: td.Device) -> "td.Compiled[[td.Tensor, td.Tensor], td.Tensor]":
    # The weights are captured rather than passed, so that they are packed only once.
    return td.compile(partial(encode, td.load_all(download("model.safetensors"), device)))


def rank(sentences: list[str], device: td.Device) -> None:
    tokens, mask = tokenize(sentences, device)
    encoder = load_encoder(device)
    milliseconds = []
    for _ in range(3):
        start = time.perf_counter()
        vectors = encoder(tokens, mask)
        td.synchronize(device)
        milliseconds.append(1e3 * (time.perf_counter() - start))

    print(f"Closest to: {sentences[0]}")
    scores = (vectors[1:] @ vectors[0]).tolist()
    for score, sentence in sorted(zip(scores, sentences[1:], strict=True), reverse=True):
        print(f"  {score:6.3f}  {sentence}")
    print(f"{device}: {min(milliseconds):.2f} ms warm, {milliseconds[0]:.0f} ms for the first call")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sentences", nargs="*", default=SENTENCES)
    parser.add_argument("--device", default="auto", help="default: the best GPU, else the CPU")
    arguments = parser.parse_args()
    if len(arguments.sentences) < 2:
        parser.error("give at least two sentences")
    try:
        rank(arguments.sentences, td.device(arguments.device))
    except ModuleNotFoundError as error:
        sys.exit(f"similarity: {error.name} is needed: python -m pip install 'tokenizers<1'")
    except (td.Error, OSError) as error:
        sys.exit(f"similarity: {error}")


if __name__ == "__main__":
    main()
