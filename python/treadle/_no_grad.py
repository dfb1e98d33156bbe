from contextlib import ContextDecorator

from treadle._core import _enter_no_grad, _leave_no_grad  # type: ignore[import-not-found]


class no_grad(ContextDecorator):
    """Within it, this thread's calls record nothing for backward(), and may write leaves."""

    __module__ = "treadle"

    def __enter__(self) -> None:
        _enter_no_grad()

    def __exit__(self, *exception: object) -> None:
        _leave_no_grad()
