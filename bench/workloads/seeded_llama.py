"""GGUF files with a Llama's shape and the types of a real file, but seeded weights."""

import math
import random
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import gguf
import numpy as np

DEVIATION = 0.02  # of a weight, as in a trained model
# Tensors are cut from one run of this many blocks. It is prime, so few rows are alike.
POOL_BLOCKS = {"F16": 4_194_301, "Q4_0": 262_139, "Q4_K": 65_521, "Q6_K": 65_521}


@dataclass(frozen=True)
class Shape:
    name: str
    layers: int
    width: int
    hidden: int
    heads: int = 32
    key_heads: int = 8
    vocabulary: int = 128_256
    has_own_output: bool = False

    def cache_values(self, tokens: int) -> int:
        return 2 * tokens * self.layers * self.key_heads * self.width // self.heads


LLAMA_1B = Shape("1B", layers=16, width=2048, hidden=8192)
LLAMA_8B = Shape("8B", layers=32, width=4096, hidden=14336, has_own_output=True)


class Weight(NamedTuple):
    shape: tuple[int, ...]
    kind: str

    @property
    def nbytes(self) -> int:
        values, size = gguf.GGML_QUANT_SIZES[gguf.GGMLQuantizationType[self.kind]]
        return int(math.prod(self.shape) // values * size)


@dataclass(frozen=True)
class Model:
    shape: Shape
    kind: str  # F16, Q4_0 or Q4_K_M

    def __str__(self) -> str:
        return f"{self.shape.name} {self.kind}"

    def weights(self) -> dict[str, Weight]:
        """In the types that llama-quantize chooses for them."""
        shape, usual = self.shape, self.kind.removesuffix("_M")
        width, keys = shape.width, shape.width // shape.heads * shape.key_heads
        output = Weight((shape.vocabulary, width), "F16" if usual == "F16" else "Q6_K")
        norm = Weight((width,), "F32")
        weights = {"token_embd": output, "output_norm": norm}
        if shape.has_own_output:
            weights |= {"token_embd": output._replace(kind=usual), "output": output}
        eighth = shape.layers // 8
        for layer in range(shape.layers):
            is_wider = not eighth <= layer < 7 * shape.layers // 8 or (layer - eighth) % 3 == 2
            sensitive = "Q6_K" if self.kind == "Q4_K_M" and is_wider else usual
            parts = {
                "attn_norm": norm,
                "attn_q": Weight((width, width), usual),
                "attn_k": Weight((keys, width), usual),
                "attn_v": Weight((keys, width), sensitive),
                "attn_output": Weight((width, width), usual),
                "ffn_norm": norm,
                "ffn_gate": Weight((shape.hidden, width), usual),
                "ffn_up": Weight((shape.hidden, width), usual),
                "ffn_down": Weight((width, shape.hidden), sensitive),
            }
            weights |= {f"blk.{layer}.{name}": weight for name, weight in parts.items()}
        return {f"{name}.weight": weight for name, weight in weights.items()}

    def bytes_read(self, position: int) -> int:
        """The least that a step reads: every weight that it multiplies by, and a 16-bit cache."""
        shape, weights = self.shape, self.weights()
        if shape.has_own_output:
            del weights["token_embd.weight"]
        return 2 * shape.cache_values(position) + sum(weight.nbytes for weight in weights.values())


def random_blocks(kind: str) -> Any:
    """Bytes of random codes, whose scales give the weights a mean of 0 and the usual deviation."""
    rng, count = np.random.default_rng(0), POOL_BLOCKS[kind]

    def halves(values: Any) -> Any:
        return values.astype("<f2").view(np.uint8).reshape(count, 2)

    if kind == "F16":
        return halves(DEVIATION * rng.standard_normal(count, np.float32))
    size = gguf.GGML_QUANT_SIZES[gguf.GGMLQuantizationType[kind]][1]
    blocks = rng.integers(0, 256, (count, size), np.uint8)
    scales = DEVIATION * rng.uniform(0.7, 1.3, count)
    # The divisors are the root mean squares of the codes, and of the factors.
    if kind == "Q4_0":
        blocks[:, :2] = halves(scales / 4.6 * rng.choice([-1, 1], count))
    elif kind == "Q4_K":
        # Each group's two factors are equal, so its minimum centres its codes.
        blocks[:, :2] = halves(scales / (4.6 * 36.5))
        blocks[:, 2:4] = halves(7.5 * scales / (4.6 * 36.5))
        blocks[:, 8:12] = blocks[:, 4:8]
        blocks[:, 12:16] = blocks[:, 12:16] % 16 * 17
    else:
        blocks[:, -2:] = halves(scales / (18.5 * 74))
    return blocks


def write_header(model: Model, path: Path) -> None:
    shape, writer = model.shape, gguf.GGUFWriter(path, "llama")
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{model.kind}"])
    writer.add_block_count(shape.layers)
    writer.add_embedding_length(shape.width)
    writer.add_feed_forward_length(shape.hidden)
    writer.add_head_count(shape.heads)
    writer.add_head_count_kv(shape.key_heads)
    writer.add_vocab_size(shape.vocabulary)
    writer.add_context_length(131_072)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_rope_freq_base(500_000)
    writer.add_tokenizer_model("no_vocab")
    for name, weight in model.weights().items():
        kind = gguf.GGMLQuantizationType[weight.kind]
        writer.add_tensor_info(name, weight.shape, np.dtype("float32"), weight.nbytes, kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    writer.close()


def written(model: Model, folder: Path) -> Path:
    """The model's file, which is written unless the folder has it."""
    path = folder / f"seeded-llama-{model.shape.name}-{model.kind}.gguf"
    if path.exists():
        return path
    partial, weights, rng = path.with_suffix(".partial"), model.weights().values(), random.Random(0)
    pools = {kind: random_blocks(kind) for kind in {weight.kind for weight in weights} - {"F32"}}
    pools["F32"] = np.ones((model.shape.width, 1), "<f4")
    write_header(model, partial)
    with partial.open("ab") as file:
        for weight in weights:
            file.write(bytes(-file.tell() % gguf.GGUF_DEFAULT_ALIGNMENT))
            pool, left = pools[weight.kind], weight.nbytes
            start = rng.randrange(len(pool))
            while left:
                left -= file.write(pool[start:].data.cast("B")[:left])
                start = 0
    return partial.replace(path)
