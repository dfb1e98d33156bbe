"""The rows of the comparison with llama.cpp."""

from dataclasses import dataclass

from bench.workloads.seeded_llama import LLAMA_1B, LLAMA_8B, Model

PROMPT_TOKENS, FAR_POSITION = 512, 4096


@dataclass(frozen=True)
class LanguageRow:
    model: Model
    tokens: int  # that are timed
    is_prompt: bool = False
    position: int = 0  # of the first of those

    @property
    def key(self) -> tuple[str, str]:
        work = f"prompt of {self.tokens}" if self.is_prompt else "decoding"
        return str(self.model), work + (f" at {self.position}" if self.position else "")


def rows(decoded_tokens: int) -> list[LanguageRow]:
    halves, plain, mixed = (Model(LLAMA_1B, kind) for kind in ("F16", "Q4_0", "Q4_K_M"))
    large = Model(LLAMA_8B, "Q4_K_M")
    return [
        *(LanguageRow(model, decoded_tokens) for model in (halves, plain, mixed)),
        *(LanguageRow(model, PROMPT_TOKENS, is_prompt=True) for model in (halves, plain)),
        LanguageRow(mixed, decoded_tokens, position=FAR_POSITION),
        *(LanguageRow(large, decoded_tokens, position=at) for at in (0, FAR_POSITION)),
    ]
