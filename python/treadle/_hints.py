"""Errors that name Treadle's spelling of what PyTorch or NumPy spells differently.

Neither the package nor `Tensor` has a `__getattr__`, since Python would then look up all their
other names more slowly. Each missing name has a stand-in, which `dir` leaves out.
"""

import itertools
import re
from collections.abc import Callable, Sequence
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

FUNCTIONS = {
    "array": "tensor(data)",
    "as_tensor": "asarray(data)",
    "bmm": "matmul(a, b)",
    "cat": "concatenate(tensors, axis)",
    "chunk": "split(x, count, axis)",
    "clamp": "clip(x, min, max)",
    "from_numpy": "from_dlpack(array)",
    "gather": "take_along_axis(x, indices, axis)",
    "index_select": "take(x, indices, axis)",
    "mm": "matmul(a, b)",
    "rand_like": "rand(x.shape, x.dtype, x.device)",
    "randn_like": "randn(x.shape, x.dtype, x.device)",
    "repeat_interleave": "repeat(x, repeats, axis)",
    "unsqueeze": "expand_dims(x, axis)",
}

# PyTorch also has these functions as methods.
ONLY_FUNCTIONS = "abs contiguous exp flip log matmul pow relu sigmoid softmax split sqrt tanh topk"

METHODS = {
    **{name: f"treadle.{name}(x, ...)" for name in ONLY_FUNCTIONS.split()},
    **{
        name: f"treadle.{FUNCTIONS[name]}"
        for name in ("chunk", "clamp", "gather", "index_select", "repeat_interleave", "unsqueeze")
    },
    "add_": "x += y",
    "clone": "x.copy()",
    "copy_": "x.assign(y)",
    "cpu": 'x.to("cpu")',
    "cuda": 'x.to("cuda")',
    "dim": "x.ndim",
    "double": "x.astype(treadle.float64)",
    "expand": "treadle.broadcast_to(x, shape)",
    "fill_": "x.fill(value)",
    "float": "x.astype(treadle.float32)",
    "half": "x.astype(treadle.float16)",
    "long": "x.astype(treadle.int64)",
    "masked_fill": "treadle.where(mask, value, x)",
    "mul_": "x *= y",
    "numel": "x.size",
    "permute": "x.transpose(axes)",
    "requires_grad_": "x.requires_grad = True",
    "t": "x.T",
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


def missing_function(name: str, spelling: str) -> Callable[..., NoReturn]:
    message = f"treadle has no function {name!r}; write treadle.{spelling}"

    def refuse(*arguments: object, **keywords: object) -> NoReturn:
        raise AttributeError(message)

    refuse.__doc__ = message
    return refuse


def add_stand_ins(package: dict[str, Any]) -> None:
    package.update({name: missing_function(name, text) for name, text in FUNCTIONS.items()})
    package["__dir__"] = lambda: package.keys() - FUNCTIONS.keys()
    tensor_class = package["Tensor"]
    for name, text in METHODS.items():
        setattr(tensor_class, name, MissingMethod(name, text))
    tensor_class.__dir__ = lambda tensor: set(dir(tensor_class)) - METHODS.keys()
