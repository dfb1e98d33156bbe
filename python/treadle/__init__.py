"""Tensors with NumPy- and PyTorch-style operations, on the CPU and on GPUs."""

from treadle._array_api import __array_api_version__ as __array_api_version__
from treadle._array_api import __array_namespace_info__ as __array_namespace_info__
from treadle._array_api import e as e
from treadle._array_api import inf as inf
from treadle._array_api import nan as nan
from treadle._array_api import newaxis as newaxis
from treadle._array_api import pi as pi
from treadle._compile import Compiled as Compiled
from treadle._compile import compile as compile
from treadle._core import *  # noqa: F403
from treadle._core import __version__ as __version__
from treadle._core import bool_ as bool  # noqa: F401
from treadle._errors import *  # noqa: F403
from treadle._hints import add_stand_ins as _add_stand_ins
from treadle._no_grad import no_grad as no_grad
from treadle._results import *  # noqa: F403

# `from treadle import *` leaves Python's own functions of these names in place.
__all__ = [name for name in dir() if name[0] != "_" and name not in ("all", "any", "bool", "round")]

_add_stand_ins()
