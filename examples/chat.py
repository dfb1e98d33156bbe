"""Chats with a Llama-family model, from Hugging Face, a folder or a GGUF file."""

import argparse
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import NoReturn

from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment
from llama_files import Checkpoint, Vocabulary, read_model, usual_dtype  # type: ignore[import-not-found]
from tokenizers.decoders import DecodeStream

import treadle as td

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LONGEST_CHUNK = 512


@dataclass(frozen=True)
class Sampler:
    temperature: float = 0.7
    top_k: int = 40
    top_p: float = 0.9

    def __call__(self, logits: td.Tensor) -> td.Tensor:
        """One token, as a tensor of shape (1,) on the logits' device."""
        if self.temperature == 0:
            return td.argmax(logits, keepdims=True)
        best, tokens = td.topk(logits, min(self.top_k, logits.shape[0]))
        # Any colder, and the quotients could overflow.
        chances = td.softmax(best.astype(td.float32) / max(self.temperature, 1e-20))
        is_in_nucleus = td.cumulative_sum(chances) - chances < self.top_p
        return td.take(tokens, td.multinomial(chances * is_in_nucleus, 1))


class Llama:
    """Sums between layers are in float32. Products and the cache are in `dtype`."""

    def __init__(
        self, model: Checkpoint, dtype: td.DType, context: int, sample: Sampler, bits: int = 0
    ) -> None:
        self.model, self.dtype, self.sample = model, dtype, sample
        self.context = min(context, model.context)
        self.weights = weights = model.weights
        for name, x in weights.items():
            if isinstance(x, td.Tensor):
                packs = bits and x.ndim == 2
                weights[name] = td.quantize(x, bits) if packs else td.astype(x, dtype, copy=False)
        weights.setdefault("output.weight", weights["token_embd.weight"])
        self.device = device = weights["output.weight"].device

        frequencies = td.tensor(model.frequencies, device=device)
        angles = td.arange(self.context, device=device)[:, None] * frequencies
        self.pair_axis = -1 if model.rotates_neighbours else -2
        self.cosines = td.expand_dims(td.cos(angles), self.pair_axis)
        self.sines = td.stack([-td.sin(angles), td.sin(angles)], axis=self.pair_axis)

        layers = sum(name.endswith("attn_q.weight") for name in weights)
        shape = 2, model.key_heads, self.context, 2 * len(model.frequencies)
        self.caches = [td.zeros(shape, dtype, device) for _ in range(layers)]
        # The position is a tensor, so one trace serves them all.
        self.position = td.zeros((), td.int64, device)
        self.cached_tokens: list[int] = []
        self.step = td.compile(self.next_token)

    def linear(self, x: td.Tensor, name: str) -> td.Tensor:
        return td.linear(x, self.weights[f"{name}.weight"], self.weights.get(f"{name}.bias"))

    def norm(self, x: td.Tensor, name: str) -> td.Tensor:
        scale = self.weights[f"{name}.weight"]
        return td.rms_norm(x, scale.shape, scale, self.model.eps).astype(self.dtype)

    def rotate(self, x: td.Tensor, positions: td.Tensor) -> td.Tensor:
        """The rotary embedding, for (heads, tokens, head size)."""
        pairs = x.reshape(*x.shape[:2], *self.sines.shape[1:])
        partners = td.flip(pairs, axis=self.pair_axis)
        turned = pairs * self.cosines[positions] + partners * self.sines[positions]
        return turned.astype(self.dtype).reshape(x.shape)

    def attend(self, x: td.Tensor, layer: int, positions: td.Tensor) -> td.Tensor:
        keys, values = self.caches[layer]
        count, head_size = x.shape[0], keys.shape[-1]
        query, key, value = (
            td.swapaxes(
                self.linear(x, f"blk.{layer}.attn_{part}").reshape(count, -1, head_size), 0, 1
            )
            for part in "qkv"
        )
        keys[:, positions] = self.rotate(key, positions)
        values[:, positions] = value
        mixed = td.scaled_dot_product_attention(
            self.rotate(query, positions),
            keys,
            values,
            is_causal=True,
            enable_gqa=True,
            key_lengths=self.position + count,
        )
        return self.linear(td.swapaxes(mixed, 0, 1).reshape(count, -1), f"blk.{layer}.attn_output")

    def hidden_states(self, tokens: td.Tensor) -> td.Tensor:
        """For tokens from `position` on, whose keys and values it puts in the cache."""
        positions = self.position + td.arange(tokens.shape[0], device=self.device)
        x = td.embedding(tokens, self.weights["token_embd.weight"]).astype(td.float32)
        for layer in range(len(self.caches)):
            x = x + self.attend(self.norm(x, f"blk.{layer}.attn_norm"), layer, positions)
            ffn = f"blk.{layer}.ffn"
            y = self.norm(x, f"{ffn}_norm")
            gated = td.silu(self.linear(y, f"{ffn}_gate")) * self.linear(y, f"{ffn}_up")
            x = x + self.linear(gated, f"{ffn}_down")
        return self.norm(x, "output_norm")

    def next_token(self, tokens: td.Tensor, count: td.Tensor | None = None) -> td.Tensor:
        """What follows one token, or the first `count`. The cache later overwrites the rest."""
        states = self.hidden_states(tokens)
        last = states[0] if count is None else states[count - 1]
        td.add(self.position, 1 if count is None else count, out=self.position)
        return self.sample(self.linear(last, "output"))

    def generate(self, prompt: list[int]) -> Iterator[int]:
        """Tokens, until the context is full. What the cache has of the prompt is not read again."""
        if not 0 < len(prompt) <= self.context:
            raise ValueError(
                f"the prompt, with any earlier turns, has {len(prompt)} tokens, "
                f"but the context takes 1 to {self.context} (see --context)"
            )
        cached = self.cached_tokens
        del cached[len(prompt) - 1 :]
        if cached != prompt[: len(cached)]:
            del cached[next(i for i, token in enumerate(cached) if token != prompt[i]) :]
        self.position[...] = len(cached)
        while chunk := prompt[len(cached) : len(cached) + LONGEST_CHUNK]:
            # Each length is traced afresh, so it is rounded up to a power of two.
            length = min(1 << (len(chunk) - 1).bit_length(), self.context - len(cached))
            tokens = td.tensor(chunk + [0] * (length - len(chunk)), device=self.device)
            token = self.step(tokens, td.tensor(len(chunk), device=self.device))
            cached += chunk
        while True:
            number = int(token.item())
            yield number
            if len(cached) == self.context:
                return
            token = self.step(token)
            cached.append(number)


def refuse(reason: str) -> NoReturn:
    raise TemplateError(reason)


def prompt_for(messages: list[dict[str, str]], vocabulary: Vocabulary) -> list[int]:
    """A model without a chat template continues the text."""
    text = vocabulary.bos_token + "".join(message["content"] for message in messages)
    if vocabulary.chat_template:
        sandbox = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True)
        text = sandbox.from_string(vocabulary.chat_template).render(
            messages=messages,
            add_generation_prompt=True,
            bos_token=vocabulary.bos_token,
            eos_token=vocabulary.eos_token,
            raise_exception=refuse,
            strftime_now=datetime.now().strftime,
        )
    return list(vocabulary.tokenizer.encode(text, add_special_tokens=False).ids)


def answer(llama: Llama, vocabulary: Vocabulary, prompt: list[int], most_tokens: int) -> str:
    """Prints it as it comes, and then the speed."""
    end = vocabulary.tokenizer.token_to_id(vocabulary.eos_token)
    stream = DecodeStream(skip_special_tokens=True)
    text, times = "", [time.perf_counter()]
    for token in llama.generate(prompt):
        times.append(time.perf_counter())
        piece = stream.step(vocabulary.tokenizer, token) or ""
        print(piece, end="", flush=True)
        text += piece
        if token == end or len(times) > most_tokens:
            break
    print(flush=True)
    report = f"{len(prompt)} prompt tokens in {times[1] - times[0]:.2f} s, {len(times) - 1} new"
    # The first step of decoding may be traced and compiled.
    if len(times) > 3:
        report += f" at {(len(times) - 3) / (times[-1] - times[2]):.1f} tokens/s"
    if len(llama.cached_tokens) == llama.context:
        report += "; the context is full"
    print(f"[{llama.device}: {report}]", file=sys.stderr)
    return text


def typed_lines() -> Iterator[str]:
    while True:
        try:
            yield input("> " if sys.stdin.isatty() else "")
        except EOFError:
            return


def chat(options: argparse.Namespace) -> None:
    if options.seed is not None:
        td.manual_seed(options.seed)
    model, vocabulary = read_model(options.model, td.device(options.device))
    dtype = getattr(td, options.dtype) if options.dtype else usual_dtype(model)
    sampler = Sampler(options.temperature, options.top_k, options.top_p)
    llama = Llama(model, dtype, options.context, sampler, options.bits)
    messages = []
    for line in options.prompts or typed_lines():
        # Bytes that are not text become question marks.
        messages.append({"role": "user", "content": line.encode(errors="replace").decode()})
        reply = answer(llama, vocabulary, prompt_for(messages, vocabulary), options.max_tokens)
        messages.append({"role": "assistant", "content": reply})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompts", nargs="*", help="your turns (default: the lines that you type)")
    parser.add_argument("--model", default=MODEL, help=f"default: {MODEL}")
    parser.add_argument("--device", default="auto", help="default: the best GPU, else the CPU")
    parser.add_argument("--dtype", choices=["float32", "float16", "bfloat16"])
    parser.add_argument("--bits", type=int, choices=[4, 8], default=0, help="quantises floats")
    parser.add_argument("--context", type=int, default=2048, help="in tokens (default: 2048)")
    parser.add_argument("--max-tokens", type=int, default=512, help="in a reply (default: 512)")
    parser.add_argument("--temperature", type=float, default=Sampler.temperature, help="0: greedy")
    parser.add_argument("--top-k", type=int, default=Sampler.top_k)
    parser.add_argument("--top-p", type=float, default=Sampler.top_p)
    parser.add_argument("--seed", type=int)
    options = parser.parse_args()
    if min(options.context, options.max_tokens, options.top_k) < 1:
        parser.error("--context, --max-tokens and --top-k must be at least 1")
    if not (options.temperature >= 0 and 0 < options.top_p <= 1):
        parser.error("--temperature must be at least 0, and --top-p above 0 and at most 1")
    if not 0 <= (options.seed or 0) < 2**64:
        parser.error("--seed must be from 0 to 2^64 - 1")
    try:
        chat(options)
    except (td.Error, OSError, ValueError) as error:
        sys.exit(f"chat: {error}")
    except TemplateError as error:
        sys.exit(f"chat: the model's chat template says: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
