"""Tensors with NumPy- and PyTorch-style operations, on the CPU and on GPUs."""

from treadle._compile import Compiled as Compiled
from treadle._compile import compile as compile
from treadle._core import *  # noqa: F403
from treadle._core import __version__ as __version__
from treadle._errors import *  # noqa: F403
from treadle._no_grad import no_grad as no_grad
