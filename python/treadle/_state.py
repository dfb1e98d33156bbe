"""What an optimiser's `state` gives."""

from typing import TYPE_CHECKING, Any, NoReturn

from treadle._errors import ArgumentError

if TYPE_CHECKING:
    from treadle import Tensor


def refuse_change(*_arguments: Any, **_named: Any) -> NoReturn:
    raise ArgumentError(
        "state: an optimiser keeps its own tensors, so entries cannot be set or removed; restore"
        " them with load_state(saved) or state[name].assign(values), or change a copy, dict(state)"
    )


class OptimizerState(dict[str, "Tensor"]):
    """A dict that refuses changes, since they would not reach the optimiser. Copies are plain."""

    def __setitem__(self, name: str, value: "Tensor") -> None:
        # `state[name] *= 2` ends here, having written the tensor already.
        if name not in self or self[name] is not value:
            refuse_change()

    def __reduce__(self) -> tuple[object, ...]:
        return dict, (dict(self),)

    __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = refuse_change
