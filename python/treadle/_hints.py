"""Errors that name Treadle's spelling of what PyTorch or NumPy spells differently.

`Tensor` has no `__getattr__`, since Python would then look up all its other names more slowly. Each
missing method has a stand-in, which `dir` leaves out.
"""

import itertools
import re
from collections.abc import Sequence
from typing import Any, NoReturn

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


def hint_for_call(function: Any, arguments: list[object], keywords: Sequence[str]) -> str | None:
    """What to write in place of a call that raised a TypeError. python/src/hints.cpp asks."""
    name = function.__name__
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
    """Reading it from a tensor is an AttributeError, so `hasattr` is false."""

    def __init__(self, name: str, spelling: str) -> None:
        self.message = f"a Tensor has no attribute {name!r}; write {spelling}"

    def __get__(self, instance: object, owner: type) -> NoReturn:
        # Without a name, Python would add a guess of its own.
        raise AttributeError(self.message, name="")


def add_stand_ins(tensor_class: Any) -> None:
    for name, text in METHODS.items():
        setattr(tensor_class, name, MissingMethod(name, text))
    tensor_class.__dir__ = lambda tensor: set(dir(tensor_class)) - METHODS.keys()
