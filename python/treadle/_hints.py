"""Errors that name Treadle's spelling of what PyTorch or NumPy spells differently.

`Tensor` has no `__getattr__`, since Python would then look up all its other names more slowly. Each
missing method has a stand-in, which `dir` leaves out.
"""

import itertools
import re
from collections.abc import Sequence
from typing import Any, NoReturn

from treadle._core import Quantized, Tensor  # type: ignore[import-not-found]

# A keyword, and those that may stand for it here.
KEYWORDS = {
    "dim": ("axis",),
    "dims": ("axis", "axes"),
    "keepdim": ("keepdims",),
    "start_dim": ("start_axis",),
    "end_dim": ("end_axis",),
    "input": ("x",),
    "size": ("shape",),
    "unbiased": ("ddof",),
    "generator": ("seed",),
    "inplace": ("out",),
}

# PyTorch also has these functions as methods.
ONLY_FUNCTIONS = "abs contiguous exp flip log matmul pow relu sigmoid softmax split sqrt tanh topk"

METHODS = {
    **{name: f"treadle.{name}(x, ...)" for name in ONLY_FUNCTIONS.split()},
    "add_": "x += y",
    "chunk": "treadle.split(x, count, axis)",
    "clamp": "x.clip(min, max)",
    "clone": "x.copy()",
    "copy_": "x.assign(y)",
    "cpu": 'x.to("cpu")',
    "cuda": 'x.to("cuda")',
    "dim": "x.ndim",
    "double": "x.astype(treadle.float64)",
    "expand": "treadle.broadcast_to(x, shape)",
    "fill_": "x.fill(value)",
    "float": "x.astype(treadle.float32)",
    "gather": "treadle.take_along_axis(x, indices, axis)",
    "half": "x.astype(treadle.float16)",
    "index_add_": "treadle.index_add(x, axis, indices, source, out=x)",
    "index_select": "x.take(indices, axis)",
    "long": "x.astype(treadle.int64)",
    "masked_fill": "treadle.where(mask, value, x)",
    "mul_": "x *= y",
    "numel": "x.size",
    "permute": "x.transpose(axes)",
    "repeat_interleave": "x.repeat(repeats, axis)",
    "requires_grad_": "x.requires_grad = True",
    "scatter_": "treadle.put_along_axis(x, indices, values, axis)",
    "t": "x.T",
    "unsqueeze": "treadle.expand_dims(x, axis)",
    "view": "x.reshape(shape)",
    "zero_": "x.fill(0)",
}

QUANTIZED_USE = (
    "a Quantized is only a weight: write treadle.linear(x, weight) for x @ weight.T,"
    " or get its floats from treadle.dequantize(weight)"
)


def hint_for_call(function: Any, arguments: list[Any], keywords: Sequence[str]) -> str | None:
    """What to write in place of a call that raised a TypeError. python/src/hints.cpp asks."""
    name = function.__name__
    if function.__qualname__ == "Model.__call__" and (len(arguments) != 2 or keywords):
        example = ", ".join(f'"{each.name}": ...' for each in arguments[0].inputs)
        return f"a Model takes its inputs as one mapping, so write model({{{example}}})"
    takes_quantized = any("Quantized" in overload[0] for overload in function.__nb_signature__)
    if Quantized in map(type, arguments) and not takes_quantized:
        return f"{name}: {QUANTIZED_USE}"
    parameters = re.findall(r"\b(self\b|\w+(?=:))", function.__nb_signature__[0][0])
    renamed = [
        f"{right}= in place of {wrong}="
        for wrong in keywords
        for right in KEYWORDS.get(wrong, ())
        if right in parameters and wrong not in parameters
    ]
    if renamed:
        return f"{name}: write {', and '.join(renamed)}"
    for parameter, position in zip(parameters, range(len(arguments)), strict=False):
        if parameter not in ("shape", "axes", "repetitions"):
            continue
        numbers = tuple(
            itertools.takewhile(lambda x: type(x) in (int, float), arguments[position:])
        )
        sizes = numbers[:-1] if "fill_value" in parameters else numbers
        if len(sizes) > 1:
            return f"{name}: {parameter} is one argument, so write it as the tuple {sizes}"
    return None


class MissingMethod:
    """Reading it from an instance is an AttributeError, so `hasattr` is false."""

    def __init__(self, message: str) -> None:
        self.message = message

    def __get__(self, instance: object, owner: type) -> NoReturn:
        # Without a name, Python would add a guess of its own.
        raise AttributeError(self.message, name="")


def refuse_product(weight: object, other: object) -> NoReturn:
    raise TypeError(f"matmul: {QUANTIZED_USE}")


def add_stand_ins() -> None:
    for name, text in METHODS.items():
        setattr(Tensor, name, MissingMethod(f"a Tensor has no attribute {name!r}; write {text}"))
    Tensor.__dir__ = lambda tensor: set(dir(Tensor)) - METHODS.keys()
    Quantized.T = Quantized.mT = MissingMethod(QUANTIZED_USE)
    Quantized.__dir__ = lambda weight: set(dir(Quantized)) - {"T", "mT"}
    Quantized.__matmul__ = Quantized.__rmatmul__ = refuse_product
