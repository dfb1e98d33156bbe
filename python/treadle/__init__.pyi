# `make generate` writes this file from the bindings.
# fmt: off
# ruff: noqa
"""
Tensors with NumPy- and PyTorch-style operations, on the CPU and on GPUs.
"""

import builtins
from collections.abc import (
    Callable,
    Iterable,
    Iterator,
    Mapping,
    Sequence
)
import enum
import os
from types import EllipsisType
from typing import (
    Any,
    ClassVar,
    Literal,
    Self,
    SupportsIndex,
    TypeAlias,
    final
)

import numpy
from numpy import typing as npt
import numpy.typing

import treadle


from treadle._array_api import __array_api_version__ as __array_api_version__
from treadle._array_api import __array_namespace_info__ as __array_namespace_info__
from treadle._array_api import e as e
from treadle._array_api import inf as inf
from treadle._array_api import nan as nan
from treadle._array_api import newaxis as newaxis
from treadle._array_api import pi as pi
from treadle._compile import Compiled as Compiled
from treadle._compile import compile as compile
from treadle._errors import ArgumentError as ArgumentError
from treadle._errors import CompileError as CompileError
from treadle._errors import DeviceError as DeviceError
from treadle._errors import DTypeError as DTypeError
from treadle._errors import Error as Error
from treadle._errors import FileError as FileError
from treadle._errors import FormatError as FormatError
from treadle._errors import OutOfMemory as OutOfMemory
from treadle._errors import ShapeError as ShapeError
from treadle._no_grad import no_grad as no_grad
from treadle._results import GgufFile as GgufFile
from treadle._results import TopKResult as TopKResult
from treadle._results import UniqueAllResult as UniqueAllResult
from treadle._results import UniqueCountsResult as UniqueCountsResult
from treadle._results import UniqueInverseResult as UniqueInverseResult

__version__: str
bool: DType

_Number: TypeAlias = float | numpy.floating[Any] | numpy.integer[Any] | numpy.bool_
_Operand: TypeAlias = Tensor | _Number
_Dims: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
_DType: TypeAlias = DType | str | numpy.dtype[Any] | type[numpy.generic | float]
_Path: TypeAlias = str | bytes | os.PathLike[str] | os.PathLike[bytes]
_Index: TypeAlias = SupportsIndex | slice | EllipsisType | Tensor | npt.ArrayLike | None
_Key: TypeAlias = _Index | tuple[_Index, ...]

class DType(enum.Enum):
    """The type of a tensor's elements."""

    float32 = 0

    float64 = 1

    float16 = 2

    bfloat16 = 3

    int32 = 4

    int64 = 5

    uint8 = 6

    bool_ = 7

    int8 = 8

    int16 = 9

    uint16 = 10

    uint32 = 11

    uint64 = 12

    @property
    def itemsize(self) -> int:
        """The bytes of one element."""

    def __eq__(self, other: object, /) -> builtins.bool: ...

    def __hash__(self) -> int: ...

float32: DType = DType.float32

float64: DType = DType.float64

float16: DType = DType.float16

bfloat16: DType = DType.bfloat16

int32: DType = DType.int32

int64: DType = DType.int64

uint8: DType = DType.uint8

bool_: DType = DType.bool_

int8: DType = DType.int8

int16: DType = DType.int16

uint16: DType = DType.uint16

uint32: DType = DType.uint32

uint64: DType = DType.uint64

class DeviceLimits:
    """What one allocation or launch may ask for."""

    @property
    def max_allocation_bytes(self) -> int:
        """The size of the largest single allocation."""

    @property
    def max_group_size(self) -> int:
        """The most threads in one group."""

    @property
    def max_group_count(self) -> tuple[int, int, int]:
        """The most groups in a launch, along each axis."""

    @property
    def shared_bytes(self) -> int:
        """The most shared memory for one group."""

    @property
    def subgroup_size(self) -> int:
        """The threads in a subgroup, which CUDA calls a warp."""

class Device:
    """One device. Its name as text works wherever it does."""

    def __init__(self, text: Device | str) -> None:
        """The device that the text names, as for device()."""

    @property
    def kind(self) -> Literal['cpu', 'cuda', 'opencl', 'vulkan', 'metal']:
        """The API that reaches it."""

    @property
    def index(self) -> int:
        """Its number among the devices of its kind."""

    @property
    def name(self) -> str:
        """The name that its driver gives it."""

    @property
    def uuid(self) -> str:
        """
        Equal for one card seen through several APIs. Empty where the driver gives none.
        """

    @property
    def is_software(self) -> builtins.bool:
        """Whether it is a GPU API that runs on the CPU."""

    @property
    def memory(self) -> int:
        """Its memory, in bytes."""

    @property
    def limits(self) -> DeviceLimits:
        """What one allocation or launch may ask for."""

    def supports(self, dtype: _DType) -> builtins.bool:
        """Whether it can hold and compute tensors of this type."""

    def __eq__(self, other: object, /) -> builtins.bool: ...

    def __hash__(self) -> int: ...

class UnusableDevice:
    """An API or device that cannot be used."""

    @property
    def kind(self) -> Literal['cpu', 'cuda', 'opencl', 'vulkan', 'metal']:
        """The API that was tried."""

    @property
    def name(self) -> str:
        """The device's name. Empty when the whole API is unusable."""

    @property
    def reason(self) -> str:
        """Why it cannot be used."""

def devices() -> list[Device]:
    """Every usable `Device`, the CPU first. This loads each GPU driver."""

def unusable_devices() -> list[UnusableDevice]:
    """
    An `UnusableDevice` for each API or device that `devices` leaves out, with its
    `kind`, `name` and `reason`.
    """

def device(text: Device | str) -> Device:
    """
    The device that the text names: `"cpu"`, `"cuda"`, `"opencl:1"` and so on, or
    `"auto"` for the best hardware GPU, else the CPU.
    """

def default_device() -> Device:
    """The device where new tensors go."""

def set_default_device(device: Device | str) -> None:
    """Changes where new tensors go, for all threads."""

class Stream:
    """An ordered line of work. `with` makes it current."""

    def __init__(self, device: Device | str) -> None:
        """A new stream on the device."""

    @staticmethod
    def wrap(device: Device | str, native: object) -> Stream:
        """
        The caller's CUDA stream or OpenCL queue, as an address. A PyTorch or CuPy stream may be given itself, and is then kept alive.
        """

    @property
    def device(self) -> Device:
        """The device that runs its work."""

    @property
    def native(self) -> int:
        """Its CUDA stream or OpenCL queue, as an address."""

    def synchronize(self) -> None:
        """Waits for all the work that it holds."""

    def wait(self, event: Event) -> None:
        """Later work here starts after the event."""

    def prepare_read(self, tensor: Tensor) -> None:
        """Call it before queueing your own work that reads the tensor."""

    def prepare_write(self, tensor: Tensor) -> None:
        """Call it before queueing your own work that writes the tensor."""

    def __cuda_stream__(self) -> tuple[int, int]: ...

    def __eq__(self, other: object, /) -> builtins.bool: ...

    def __hash__(self) -> int: ...

    def __enter__(self) -> Self: ...

    def __exit__(self, *args: object) -> None: ...

class Event:
    """The moment when the work that a stream holds now is done."""

    def __init__(self, stream: Stream) -> None:
        """Marks the work that the stream holds now."""

    @property
    def device(self) -> Device:
        """The device of its stream."""

    def is_done(self) -> builtins.bool:
        """Whether that work has finished. It does not wait."""

    def synchronize(self) -> None:
        """Waits until that work has finished."""

    def seconds_since(self, earlier: Event) -> float:
        """
        The time since an earlier event, by the device's own clock. It waits for both.
        """

def current_stream(device: Device | str) -> Stream:
    """The stream that this thread's calls on the device go to."""

def opencl_device(queue: int) -> Device:
    """The device of a `cl_command_queue`, in that queue's own context."""

def native_memory(tensor: Tensor) -> tuple[int, int]:
    """
    The tensor's address or `cl_mem`, and its first element's offset from that, in
    elements.
    """

class Stats:
    """One device's counters, at the time of the call."""

    @property
    def launches(self) -> int:
        """The kernels that have been launched."""

    @property
    def compiles(self) -> int:
        """
        The kernels that were built from source, and not found in the disk cache.
        """

    @property
    def implicit_transfers(self) -> int:
        """The operands that were copied here because they lay on another device."""

    @property
    def bytes_in_use(self) -> int:
        """The bytes that tensors hold."""

    @property
    def bytes_cached(self) -> int:
        """The bytes that are kept for reuse."""

    @property
    def peak_bytes(self) -> int:
        """The most bytes that were in use at once."""

    @property
    def active_buffers(self) -> int:
        """The blocks of memory that tensors hold."""

    @property
    def pooled_buffers(self) -> int:
        """The blocks of memory that are kept for reuse."""

    @property
    def traces(self) -> int:
        """The traces that compiled functions have made, in the whole process."""

    @property
    def eager_calls(self) -> int:
        """
        The calls of compiled functions that were not replayed, in the whole process.
        """

def synchronize(device: Device | str) -> None:
    """Waits for all work queued on the device, on every stream."""

def stats(device: Device | str) -> Stats:
    """The device's counts of memory and launches, as `Stats`."""

def trim(device: Device | str) -> None:
    """Gives the device's cached memory back to the system."""

def set_memory_limit(device: Device | str, bytes: int) -> None:
    """Caps the bytes held on the device. 0 lifts the cap."""

def set_num_threads(count: int) -> None:
    """
    Sets the number of threads for CPU work, the caller included. 0 restores the
    default.
    """

def num_threads() -> int:
    """The number of threads that a CPU call may use."""

class Precision(enum.Enum):
    """
    An error bound for float32 matmul and convolution. `with` makes it current.
    """

    full = 0

    tf32 = 1

    def __enter__(self) -> Self: ...

    def __exit__(self, *args: object) -> None: ...

@final
class Tensor(object):
    """A strided view of memory on one device."""

    def __lt__(self, other: _Operand, /) -> Tensor: ...

    def __le__(self, other: _Operand, /) -> Tensor: ...

    def __eq__(self, other: _Operand, /) -> Tensor: ...  # type: ignore[override]

    def __ne__(self, other: _Operand, /) -> Tensor: ...  # type: ignore[override]

    def __gt__(self, other: _Operand, /) -> Tensor: ...

    def __ge__(self, other: _Operand, /) -> Tensor: ...

    def __add__(self, other: _Operand, /) -> Tensor: ...

    def __radd__(self, other: _Operand, /) -> Tensor: ...

    def __sub__(self, other: _Operand, /) -> Tensor: ...

    def __rsub__(self, other: _Operand, /) -> Tensor: ...

    def __mul__(self, other: _Operand, /) -> Tensor: ...

    def __rmul__(self, other: _Operand, /) -> Tensor: ...

    def __mod__(self, other: _Operand, /) -> Tensor: ...

    def __rmod__(self, other: _Operand, /) -> Tensor: ...

    def __divmod__(self, other: _Operand, /) -> tuple[Tensor, Tensor]: ...

    def __rdivmod__(self, other: _Operand, /) -> tuple[Tensor, Tensor]: ...

    def __pow__(self, other: _Operand, /) -> Tensor: ...

    def __rpow__(self, other: _Operand, /) -> Tensor: ...

    def __neg__(self) -> Tensor: ...

    def __pos__(self) -> Tensor: ...

    def __abs__(self) -> Tensor: ...

    def __invert__(self) -> Tensor: ...

    def __lshift__(self, other: _Operand, /) -> Tensor: ...

    def __rlshift__(self, other: _Operand, /) -> Tensor: ...

    def __rshift__(self, other: _Operand, /) -> Tensor: ...

    def __rrshift__(self, other: _Operand, /) -> Tensor: ...

    def __and__(self, other: _Operand, /) -> Tensor: ...

    def __rand__(self, other: _Operand, /) -> Tensor: ...

    def __xor__(self, other: _Operand, /) -> Tensor: ...

    def __rxor__(self, other: _Operand, /) -> Tensor: ...

    def __or__(self, other: _Operand, /) -> Tensor: ...

    def __ror__(self, other: _Operand, /) -> Tensor: ...

    def __iadd__(self, other: _Operand, /) -> Self: ...

    def __isub__(self, other: _Operand, /) -> Self: ...

    def __imul__(self, other: _Operand, /) -> Self: ...

    def __imod__(self, other: _Operand, /) -> Self: ...

    def __ipow__(self, other: _Operand, /) -> Self: ...

    def __ilshift__(self, other: _Operand, /) -> Self: ...

    def __irshift__(self, other: _Operand, /) -> Self: ...

    def __iand__(self, other: _Operand, /) -> Self: ...

    def __ixor__(self, other: _Operand, /) -> Self: ...

    def __ior__(self, other: _Operand, /) -> Self: ...

    def __floordiv__(self, other: _Operand, /) -> Tensor: ...

    def __rfloordiv__(self, other: _Operand, /) -> Tensor: ...

    def __truediv__(self, other: _Operand, /) -> Tensor: ...

    def __rtruediv__(self, other: _Operand, /) -> Tensor: ...

    def __ifloordiv__(self, other: _Operand, /) -> Self: ...

    def __itruediv__(self, other: _Operand, /) -> Self: ...

    def __matmul__(self, other: Tensor, /) -> Tensor: ...

    def __rmatmul__(self, other: Tensor, /) -> Tensor: ...

    def __imatmul__(self, other: Tensor, /) -> Self: ...

    __hash__: ClassVar[None]  # type: ignore[assignment]

    __array_ufunc__: ClassVar[None]

    @property
    def shape(self) -> tuple[int, ...]:
        """The size of each axis."""

    @property
    def strides(self) -> tuple[int, ...]:
        """The step along each axis, in elements. It may be negative."""

    @property
    def dtype(self) -> DType:
        """The type of the elements."""

    @property
    def device(self) -> Device:
        """The device that holds the elements."""

    @property
    def ndim(self) -> int:
        """The number of axes."""

    @property
    def size(self) -> int:
        """The number of elements."""

    @property
    def is_read_only(self) -> builtins.bool:
        """True for a broadcast view, and for borrowed memory that was marked so."""

    @property
    def T(self) -> Tensor:
        """A view with the axes reversed."""

    @property
    def mT(self) -> Tensor:
        """A view with the last two axes swapped."""

    def to(self, device: Device | str) -> Tensor:
        """This tensor if it is on that device already, else a copy there."""

    def to_device(self, device: Device | str, *, stream: object | None = None) -> Tensor:
        """The Array API standard's name for `to`."""

    def __array_namespace__(self, *, api_version: str | None = None) -> Any:
        """The module `treadle`, which has the Array API standard's functions."""

    def astype(self, dtype: _DType) -> Tensor:
        """
        A new tensor of that type. Floats become integers of 32 and 64 bits by
        truncating and saturating, with NaN as 0.
        """

    def copy(self) -> Tensor:
        """A row-major copy."""

    def reshape(self, *shape: _Dims) -> Tensor:
        """
        The same elements in another shape: a view if the strides allow one, else a
        copy.
        """

    def data_ptr(self) -> int:
        """
        The first element's address on its device. It does not wait for queued work. From then on the memory counts as shared.
        """

    def __len__(self) -> int:
        """The size of the first axis."""

    def __iter__(self) -> Iterator[Tensor]:
        """Views along the first axis."""

    def assign(self, source: Tensor | npt.ArrayLike) -> Tensor:
        """Writes `source`, broadcast and converted, into this view."""

    def __getitem__(self, key: _Key, /) -> Tensor:
        """
        A view, by integers, slices, None and `...`. With masks or integer tensors, arrays
        or lists in the key, it is a copy, as in NumPy.
        """

    def __setitem__(self, key: _Key, source: Tensor | npt.ArrayLike, /) -> None:
        """
        Writes the source, broadcast and converted, into the elements that the key selects.
        Of repeated indices, the last wins.
        """

    @property
    def requires_grad(self) -> builtins.bool:
        """
        Setting it makes a float tensor a leaf, whose grad is filled by backward().
        """

    @requires_grad.setter
    def requires_grad(self, arg: builtins.bool, /) -> None: ...

    @property
    def grad(self) -> Tensor | None:
        """A leaf's gradient, or None."""

    @grad.setter
    def grad(self, arg: Tensor | None, /) -> None: ...

    def backward(self, gradient: Tensor | None = None) -> None:
        """Adds this tensor's gradient into the grad of each leaf."""

    def zero_grad(self) -> None:
        """Drops a leaf's gradient."""

    def detach(self) -> Tensor:
        """A view of the same memory that needs no gradient."""

    def item(self) -> Any:
        """The only element, as a bool, int or float."""

    def tolist(self) -> Any:
        """The values as nested lists, after waiting for the device."""

    def numpy(self) -> npt.NDArray[Any]:
        """A row-major copy on the host. bfloat16 becomes float32."""

    def __array__(self, dtype: npt.DTypeLike | None = None, copy: builtins.bool | None = None) -> npt.NDArray[Any]: ...

    def __bool__(self) -> builtins.bool: ...

    def __int__(self) -> int: ...

    def __float__(self) -> float: ...

    def __index__(self) -> int: ...

    def __format__(self, specification: str, /) -> str: ...

    def __dlpack_device__(self) -> tuple[int, int]: ...

    def __dlpack__(self, *, stream: int | None = None, max_version: tuple[int, int] | None = None, dl_device: tuple[int, int] | None = None, copy: builtins.bool | None = None) -> Any: ...

    def sum(self, axis: _Dims | None = None, *, dtype: _DType | None = None, keepdims: builtins.bool = False, out: Tensor | None = None) -> Tensor:
        """
        The sum. Signed integers, uint8 and booleans give int64, and the other unsigned integers uint64.

        `axis` is one axis, several, or None for all. With `keepdims`, those axes stay,
        with size 1. `dtype` is the type of the result, to which `x` is converted first.
        `out`, if given, receives the result and is returned.
        """

    def prod(self, axis: _Dims | None = None, *, dtype: _DType | None = None, keepdims: builtins.bool = False, out: Tensor | None = None) -> Tensor:
        """
        The product. Signed integers and booleans give int64, and unsigned integers uint64.

        `axis` is one axis, several, or None for all. With `keepdims`, those axes stay,
        with size 1. `dtype` is the type of the result, to which `x` is converted first.
        `out`, if given, receives the result and is returned.
        """

    def mean(self, axis: _Dims | None = None, *, dtype: _DType | None = None, keepdims: builtins.bool = False, out: Tensor | None = None) -> Tensor:
        """
        The mean. Integers and booleans give float32.

        `axis` is one axis, several, or None for all. With `keepdims`, those axes stay,
        with size 1. `dtype` is the type of the result, to which `x` is converted first.
        `out`, if given, receives the result and is returned.
        """

    def var(self, axis: _Dims | None = None, *, ddof: float = 0, correction: float = 0, keepdims: builtins.bool = False, out: Tensor | None = None) -> Tensor:
        """
        The squared deviations from the mean, summed and divided by their count less
        `ddof`, whose other name is `correction`. Integers and booleans give float32.
        """

    def std(self, axis: _Dims | None = None, *, ddof: float = 0, correction: float = 0, keepdims: builtins.bool = False, out: Tensor | None = None) -> Tensor:
        """The square root of `var`."""

    def max(self, axis: _Dims | None = None, *, keepdims: builtins.bool = False, out: Tensor | None = None) -> Tensor:
        """
        The largest value. NaN wins, and an empty axis is an error.

        `axis` is one axis, several, or None for all. With `keepdims`, those axes stay,
        with size 1.
        `out`, if given, receives the result and is returned.
        """

    def min(self, axis: _Dims | None = None, *, keepdims: builtins.bool = False, out: Tensor | None = None) -> Tensor:
        """
        The smallest value. NaN wins, and an empty axis is an error.

        `axis` is one axis, several, or None for all. With `keepdims`, those axes stay,
        with size 1.
        `out`, if given, receives the result and is returned.
        """

    def argmax(self, axis: _Dims | None = None, *, keepdims: builtins.bool = False, out: Tensor | None = None) -> Tensor:
        """
        The first position of `max`, as int64. Over several axes, it counts in row-major order.

        `axis` is one axis, several, or None for all. With `keepdims`, those axes stay,
        with size 1.
        `out`, if given, receives the result and is returned.
        """

    def argmin(self, axis: _Dims | None = None, *, keepdims: builtins.bool = False, out: Tensor | None = None) -> Tensor:
        """
        The first position of `min`, as int64. Over several axes, it counts in row-major order.

        `axis` is one axis, several, or None for all. With `keepdims`, those axes stay,
        with size 1.
        `out`, if given, receives the result and is returned.
        """

    def all(self, axis: _Dims | None = None, *, keepdims: builtins.bool = False, out: Tensor | None = None) -> Tensor:
        """
        Whether no element is 0, as bool.

        `axis` is one axis, several, or None for all. With `keepdims`, those axes stay,
        with size 1.
        `out`, if given, receives the result and is returned.
        """

    def any(self, axis: _Dims | None = None, *, keepdims: builtins.bool = False, out: Tensor | None = None) -> Tensor:
        """
        Whether some element is not 0, as bool.

        `axis` is one axis, several, or None for all. With `keepdims`, those axes stay,
        with size 1.
        `out`, if given, receives the result and is returned.
        """

    def clip(self, min: _Operand | None = None, max: _Operand | None = None, out: Tensor | None = None) -> Tensor:
        """`x` within the bounds, each of which is a number, a tensor or None."""

    def round(self, decimals: int = 0, out: Tensor | None = None) -> Tensor:
        """
        `x` with that many digits after the point, in the same type. From halfway, it goes
        to the even neighbour.
        """

    def squeeze(self, axis: _Dims | None = None) -> Tensor:
        """A view without the given axes of size 1, by default all of them."""

    def swapaxes(self, axis1: int, axis2: int) -> Tensor:
        """A view with two axes swapped."""

    def take(self, indices: Tensor | npt.ArrayLike, axis: int | None = None, out: Tensor | None = None) -> Tensor:
        """
        The slices of `x` at `indices` along `axis`. With no axis, `x` is taken as flat.
        """

    def repeat(self, repeats: int | Tensor | npt.ArrayLike, axis: int | None = None, *, size: int | None = None, out: Tensor | None = None) -> Tensor:
        """
        Each slice along `axis`, as many times as one count or its own says. With no axis,
        `x` is taken as flat. With `size`, the result is cut to that length or padded with
        the last slice.
        """

    def nonzero(self, *, size: int | None = None) -> tuple[Tensor, ...]:
        """
        For each axis, the coordinates of the elements that are not zero. With `size`, they
        are cut to that length or padded with zeros.
        """

    def argsort(self, axis: int = -1, *, descending: builtins.bool = False, stable: builtins.bool = True, out: Tensor | None = None) -> Tensor:
        """The positions along `axis` that put `x` in order."""

    def cumsum(self, axis: int | None = None, dtype: _DType | None = None, out: Tensor | None = None) -> Tensor:
        """`cumulative_sum`, but with no axis, `x` is taken as flat."""

    def cumprod(self, axis: int | None = None, dtype: _DType | None = None, out: Tensor | None = None) -> Tensor:
        """`cumulative_prod`, but with no axis, `x` is taken as flat."""

    def ravel(self) -> Tensor:
        """
        The elements along one axis: a view if the strides allow one, else a copy.
        """

    def dot(self, b: _Operand) -> Tensor:
        """
        The sums of products over the last axis of `a` and the last but one of `b`, or its
        only one. With a number, it is `a * b`.
        """

    def transpose(self, *axes: _Dims | None) -> Tensor:
        """A view with all the axes in the given order, by default reversed."""

    def flatten(self, start_axis: int = 0, end_axis: int = -1) -> Tensor:
        """As the function, but always a copy."""

    def sort(self, axis: int = -1) -> None:
        """Sorts in place, and returns nothing."""

    def fill(self, value: _Operand) -> None:
        """Sets every element to `value`."""

class FloatInfo:
    """The limits of a float type."""

    @property
    def bits(self) -> int:
        """The bits of one element."""

    @property
    def eps(self) -> float:
        """The distance from 1 to the next larger value."""

    @property
    def max(self) -> float:
        """The largest finite value."""

    @property
    def min(self) -> float:
        """The most negative finite value."""

    @property
    def smallest_normal(self) -> float:
        """The smallest positive value that has full precision."""

    @property
    def dtype(self) -> DType:
        """The type itself."""

class IntegerInfo:
    """The limits of an integer type."""

    @property
    def bits(self) -> int:
        """The bits of one element."""

    @property
    def max(self) -> int:
        """The highest value."""

    @property
    def min(self) -> int:
        """The lowest value."""

    @property
    def dtype(self) -> DType:
        """The type itself."""

def finfo(type: Tensor | _DType) -> FloatInfo:
    """
    The `FloatInfo` of a float type or tensor: its `bits`, `eps`, `max`, `min`,
    `smallest_normal` and `dtype`.
    """

def iinfo(type: Tensor | _DType) -> IntegerInfo:
    """
    The `IntegerInfo` of an integer type or tensor: its `bits`, `max`, `min` and `dtype`.
    """

def can_cast(from_: Tensor | _DType, to: _DType) -> builtins.bool:
    """
    Whether the type `to` holds every value of a type, or of a tensor's type.
    """

def isdtype(dtype: _DType, kind: _DType | tuple[_DType, ...]) -> builtins.bool:
    """
    Whether the type is of a kind: `"bool"`, `"signed integer"`, `"unsigned integer"`,
    `"integral"`, `"real floating"`, `"complex floating"`, `"numeric"`, a type, or any
    of a tuple of these.
    """

def result_type(*operands: Tensor | _DType | float) -> DType:
    """
    The type to which tensors, types and numbers promote. A tensor counts as its type,
    even if it has rank 0.
    """

def tensor(data: Tensor | npt.ArrayLike, dtype: _DType | None = None, device: Device | str | None = None, *, requires_grad: builtins.bool = False) -> Tensor:
    """A row-major copy of a tensor, an array, nested lists or a number."""

def empty(shape: _Dims, dtype: _DType | None = None, device: Device | str | None = None, *, requires_grad: builtins.bool = False) -> Tensor:
    """A tensor whose values are not set, by default float32."""

def zeros(shape: _Dims, dtype: _DType | None = None, device: Device | str | None = None, *, requires_grad: builtins.bool = False) -> Tensor:
    """A tensor of zeros, by default float32."""

def ones(shape: _Dims, dtype: _DType | None = None, device: Device | str | None = None, *, requires_grad: builtins.bool = False) -> Tensor:
    """A tensor of ones, by default float32."""

def full(shape: _Dims, fill_value: _Number, dtype: _DType | None = None, device: Device | str | None = None, *, requires_grad: builtins.bool = False) -> Tensor:
    """
    A tensor of one value: by default float32, int64 or bool, after that value.
    """

def arange(start: _Number, stop: _Number | None = None, step: _Number = 1, dtype: _DType | None = None, device: Device | str | None = None, *, requires_grad: builtins.bool = False) -> Tensor:
    """
    Numbers from `start` to before `stop`, `step` apart. With one argument, they
    count from 0 to before it.
    """

def rand(shape: _Dims, dtype: _DType | None = None, device: Device | str | None = None, *, seed: int | None = None, requires_grad: builtins.bool = False) -> Tensor:
    """Uniform draws in [0, 1). A seed gives the same on every device."""

def randn(shape: _Dims, dtype: _DType | None = None, device: Device | str | None = None, *, seed: int | None = None, requires_grad: builtins.bool = False) -> Tensor:
    """Standard normal draws. A seed gives the same on every device."""

def randint(low: int, high: int | None = None, shape: _Dims = (), dtype: _DType | None = None, device: Device | str | None = None, *, seed: int | None = None) -> Tensor:
    """
    Uniform integers from `low` to before `high`, by default int64. With one bound,
    they go from 0 to before it. A seed gives the same on every device.
    """

def manual_seed(seed: int) -> None:
    """
    Restarts the one sequence from which every call without a `seed` draws, on all
    threads and devices and in compiled functions.
    """

def empty_like(x: Tensor, dtype: _DType | None = None, device: Device | str | None = None, *, requires_grad: builtins.bool = False) -> Tensor:
    """`empty` with the shape of `x`, and by default its type and device."""

def zeros_like(x: Tensor, dtype: _DType | None = None, device: Device | str | None = None, *, requires_grad: builtins.bool = False) -> Tensor:
    """`zeros` with the shape of `x`, and by default its type and device."""

def ones_like(x: Tensor, dtype: _DType | None = None, device: Device | str | None = None, *, requires_grad: builtins.bool = False) -> Tensor:
    """`ones` with the shape of `x`, and by default its type and device."""

def full_like(x: Tensor, fill_value: _Number, dtype: _DType | None = None, device: Device | str | None = None, *, requires_grad: builtins.bool = False) -> Tensor:
    """`full` with the shape of `x`, and by default its type and device."""

def linspace(start: float, stop: float, num: int, *, endpoint: builtins.bool = True, dtype: _DType | None = None, device: Device | str | None = None, requires_grad: builtins.bool = False) -> Tensor:
    """
    `num` evenly spaced numbers from `start` to `stop`, or without `endpoint`, to
    before it. They are float32 by default, and an integer type rounds them down.
    """

def eye(n_rows: int, n_cols: int | None = None, k: int = 0, dtype: _DType | None = None, device: Device | str | None = None, *, requires_grad: builtins.bool = False) -> Tensor:
    """
    A matrix, by default square, with ones on diagonal `k` and zeros elsewhere. The
    main diagonal is 0, and positive ones lie above it.
    """

def tril(x: Tensor, k: int = 0, *, out: Tensor | None = None) -> Tensor:
    """`x` with zeros above diagonal `k` of its last two axes."""

def triu(x: Tensor, k: int = 0, *, out: Tensor | None = None) -> Tensor:
    """`x` with zeros below diagonal `k` of its last two axes."""

def meshgrid(*vectors: Tensor, indexing: Literal['xy', 'ij'] = 'xy') -> tuple[Tensor, ...]:
    """
    For each vector, its value at every point of the grid that they span. With `"ij"`
    the grid's axes are in the vectors' order, and `"xy"` swaps the first two.
    """

def asarray(obj: Tensor | npt.ArrayLike, dtype: _DType | None = None, *, device: Device | str | None = None, copy: builtins.bool | None = None) -> Tensor:
    """
    As `tensor`, but it shares the memory of a tensor or an array that has the type
    and device already, and gradients flow back. `copy=True` always copies, and
    `copy=False` never does.
    """

def astype(x: Tensor, dtype: _DType, *, copy: builtins.bool = True, device: Device | str | None = None) -> Tensor:
    """
    A new tensor of that type, as from the method. With `copy=False`, `x` itself if it
    has the type and device already.
    """

def from_dlpack(x: object, *, device: Device | str | None = None, copy: builtins.bool | None = None) -> Tensor:
    """
    A view of another library's CPU or CUDA array. It is a copy only with `copy=True`,
    or on another `device`.
    """

def from_blob(pointer: int, shape: _Dims, *, strides: _Dims | None = None, dtype: _DType | None = None, device: Device | str | None = None, read_only: builtins.bool = False, offset: int = 0, owner: object | None = None) -> Tensor:
    """
    A view of your own memory, given as an address or a `cl_mem`, with no copy. It
    keeps `owner` alive.
    """

def load(path: _Path, device: Device | str | None = None) -> Tensor:
    """Reads a .npy file."""

def save(path: _Path, tensor: Tensor) -> None:
    """
    Writes a .npy file, and replaces an old one only once the new one is whole.
    """

def load_all(path: _Path, device: Device | str | None = None, *, names: Iterable[str] | None = None, dtype: _DType | None = None) -> dict[str, Tensor]:
    """
    Reads the named tensors of a .safetensors or .npz file, or the shards of a
    .safetensors.index.json, in the file's order or that of `names`. `dtype`
    converts only the float tensors.
    """

def load_metadata(path: _Path) -> dict[str, str]:
    """Reads the text that a file of named tensors holds beside them."""

def save_all(path: _Path, tensors: Mapping[str, Tensor], *, metadata: Mapping[str, str] | None = None) -> None:
    """
    Writes named tensors. The path's extension, .safetensors or .npz, picks the
    format.
    """

class TensorInfo:
    """A model's input or output, as its file declares it."""

    @property
    def name(self) -> str:
        """Its key in a call's inputs or outputs."""

    @property
    def dtype(self) -> DType | None:
        """Its type, or None if the file leaves that out."""

    @property
    def shape(self) -> tuple[int | str | None, ...] | None:
        """
        Each size, or the symbol of one that may change, or None for one with no
        symbol. It is None if the file leaves the shape out.
        """

class Model:
    """What `load_model` gives. Threads may share one."""

    def __call__(self, inputs: Mapping[str, Tensor | npt.ArrayLike]) -> dict[str, Tensor]:
        """
        Takes a tensor or an array for each input, by name. Gives new tensors on the
        model's device, by name and in the file's order.
        """

    @property
    def inputs(self) -> list[TensorInfo]:
        """A `TensorInfo` for each input."""

    @property
    def outputs(self) -> list[TensorInfo]:
        """A `TensorInfo` for each output."""

    @property
    def metadata(self) -> dict[str, str]:
        """The text that the file holds beside the model."""

    @property
    def device(self) -> Device:
        """Where it runs."""

    def plan(self) -> str:
        """
        The nodes that a call runs, as text: which are on the host, and which are
        compiled together.
        """

def load_model(path: _Path, device: Device | str | None = None) -> Model:
    """Reads an .onnx file and its external data."""

class Quantized:
    """
    A weight of 4 to 8 bits, for `linear` and `embedding`. It never changes.
    """

    @property
    def shape(self) -> tuple[int, ...]:
        """The size of each axis."""

    @property
    def format(self) -> str:
        """
        GGUF's name for it, such as "Q4_K", or else its bits and group size, as in
        "int4_g32".
        """

    @property
    def nbytes(self) -> int:
        """The memory that it takes, scales included."""

    @property
    def device(self) -> Device:
        """Where it is."""

    def to(self, device: Device | str) -> Quantized:
        """The same weight on a device. It is copied only if it is elsewhere."""

def quantize(weight: Tensor, bits: int = 4, group_size: int = 32) -> Quantized:
    """
    Rounds floats to 4 or 8 bits, with a scale for each `group_size` of them along
    the last axis.
    """

def dequantize(weight: Quantized, dtype: _DType | None = None, *, out: Tensor | None = None) -> Tensor:
    """The floats that a `Quantized` stands for, by default in float32."""

def load_gguf(path: _Path, device: Device | str | None = None) -> treadle.GgufFile:
    """Reads a .gguf file's tensors and metadata. Quantised tensors stay so."""

def add(a: _Operand, b: _Operand, out: Tensor | None = None) -> Tensor:
    """
    `a + b`.

    `a` and `b` are tensors or numbers. Shapes broadcast as in NumPy, and types
    promote as in PyTorch.
    `out`, if given, receives the result and is returned.
    """

def subtract(a: _Operand, b: _Operand, out: Tensor | None = None) -> Tensor:
    """
    `a - b`.

    `a` and `b` are tensors or numbers. Shapes broadcast as in NumPy, and types
    promote as in PyTorch.
    `out`, if given, receives the result and is returned.
    """

def multiply(a: _Operand, b: _Operand, out: Tensor | None = None) -> Tensor:
    """
    `a * b`.

    `a` and `b` are tensors or numbers. Shapes broadcast as in NumPy, and types
    promote as in PyTorch.
    `out`, if given, receives the result and is returned.
    """

def divide(a: _Operand, b: _Operand, out: Tensor | None = None) -> Tensor:
    """
    `a / b`, as true division: integers give float32.

    `a` and `b` are tensors or numbers. Shapes broadcast as in NumPy, and types
    promote as in PyTorch.
    `out`, if given, receives the result and is returned.
    """

def floor_divide(a: _Operand, b: _Operand, out: Tensor | None = None) -> Tensor:
    """
    `a // b`, which rounds down. An integer divided by 0 gives 0.

    `a` and `b` are tensors or numbers. Shapes broadcast as in NumPy, and types
    promote as in PyTorch.
    `out`, if given, receives the result and is returned.
    """

def remainder(a: _Operand, b: _Operand, out: Tensor | None = None) -> Tensor:
    """
    `a % b`, with the sign of `b`. An integer divided by 0 leaves 0.

    `a` and `b` are tensors or numbers. Shapes broadcast as in NumPy, and types
    promote as in PyTorch.
    `out`, if given, receives the result and is returned.
    """

def pow(a: _Operand, b: _Operand, out: Tensor | None = None) -> Tensor:
    """
    `a` to the power of `b`.

    `a` and `b` are tensors or numbers. Shapes broadcast as in NumPy, and types
    promote as in PyTorch.
    `out`, if given, receives the result and is returned.
    """

def maximum(a: _Operand, b: _Operand, out: Tensor | None = None) -> Tensor:
    """
    The larger of `a` and `b`, or NaN if either is NaN.

    `a` and `b` are tensors or numbers. Shapes broadcast as in NumPy, and types
    promote as in PyTorch.
    `out`, if given, receives the result and is returned.
    """

def minimum(a: _Operand, b: _Operand, out: Tensor | None = None) -> Tensor:
    """
    The smaller of `a` and `b`, or NaN if either is NaN.

    `a` and `b` are tensors or numbers. Shapes broadcast as in NumPy, and types
    promote as in PyTorch.
    `out`, if given, receives the result and is returned.
    """

def equal(a: _Operand, b: _Operand, out: Tensor | None = None) -> Tensor:
    """
    `a == b`, as bool.

    `a` and `b` are tensors or numbers. Shapes broadcast as in NumPy, and types
    promote as in PyTorch.
    `out`, if given, receives the result and is returned.
    """

def not_equal(a: _Operand, b: _Operand, out: Tensor | None = None) -> Tensor:
    """
    `a != b`, as bool.

    `a` and `b` are tensors or numbers. Shapes broadcast as in NumPy, and types
    promote as in PyTorch.
    `out`, if given, receives the result and is returned.
    """

def less(a: _Operand, b: _Operand, out: Tensor | None = None) -> Tensor:
    """
    `a < b`, as bool.

    `a` and `b` are tensors or numbers. Shapes broadcast as in NumPy, and types
    promote as in PyTorch.
    `out`, if given, receives the result and is returned.
    """

def less_equal(a: _Operand, b: _Operand, out: Tensor | None = None) -> Tensor:
    """
    `a <= b`, as bool.

    `a` and `b` are tensors or numbers. Shapes broadcast as in NumPy, and types
    promote as in PyTorch.
    `out`, if given, receives the result and is returned.
    """

def greater(a: _Operand, b: _Operand, out: Tensor | None = None) -> Tensor:
    """
    `a > b`, as bool.

    `a` and `b` are tensors or numbers. Shapes broadcast as in NumPy, and types
    promote as in PyTorch.
    `out`, if given, receives the result and is returned.
    """

def greater_equal(a: _Operand, b: _Operand, out: Tensor | None = None) -> Tensor:
    """
    `a >= b`, as bool.

    `a` and `b` are tensors or numbers. Shapes broadcast as in NumPy, and types
    promote as in PyTorch.
    `out`, if given, receives the result and is returned.
    """

def logical_and(a: _Operand, b: _Operand, out: Tensor | None = None) -> Tensor:
    """
    Whether both are true, as bool. Anything but 0 is true.

    `a` and `b` are tensors or numbers. Shapes broadcast as in NumPy, and types
    promote as in PyTorch.
    `out`, if given, receives the result and is returned.
    """

def logical_or(a: _Operand, b: _Operand, out: Tensor | None = None) -> Tensor:
    """
    Whether either is true, as bool. Anything but 0 is true.

    `a` and `b` are tensors or numbers. Shapes broadcast as in NumPy, and types
    promote as in PyTorch.
    `out`, if given, receives the result and is returned.
    """

def logical_xor(a: _Operand, b: _Operand, out: Tensor | None = None) -> Tensor:
    """
    Whether just one is true, as bool. Anything but 0 is true.

    `a` and `b` are tensors or numbers. Shapes broadcast as in NumPy, and types
    promote as in PyTorch.
    `out`, if given, receives the result and is returned.
    """

def bitwise_and(a: _Operand, b: _Operand, out: Tensor | None = None) -> Tensor:
    """
    `a & b`, of integers or booleans.

    `a` and `b` are tensors or numbers. Shapes broadcast as in NumPy, and types
    promote as in PyTorch.
    `out`, if given, receives the result and is returned.
    """

def bitwise_or(a: _Operand, b: _Operand, out: Tensor | None = None) -> Tensor:
    """
    `a | b`, of integers or booleans.

    `a` and `b` are tensors or numbers. Shapes broadcast as in NumPy, and types
    promote as in PyTorch.
    `out`, if given, receives the result and is returned.
    """

def bitwise_xor(a: _Operand, b: _Operand, out: Tensor | None = None) -> Tensor:
    """
    `a ^ b`, of integers or booleans.

    `a` and `b` are tensors or numbers. Shapes broadcast as in NumPy, and types
    promote as in PyTorch.
    `out`, if given, receives the result and is returned.
    """

def bitwise_left_shift(a: _Operand, b: _Operand, out: Tensor | None = None) -> Tensor:
    """
    `a << b`, of integers. A count that is negative, or at least the width, gives 0.

    `a` and `b` are tensors or numbers. Shapes broadcast as in NumPy, and types
    promote as in PyTorch.
    `out`, if given, receives the result and is returned.
    """

def bitwise_right_shift(a: _Operand, b: _Operand, out: Tensor | None = None) -> Tensor:
    """
    `a >> b`, of integers. A count that is negative, or at least the width, gives 0, or -1 if `a` is negative.

    `a` and `b` are tensors or numbers. Shapes broadcast as in NumPy, and types
    promote as in PyTorch.
    `out`, if given, receives the result and is returned.
    """

def atan2(a: _Operand, b: _Operand, out: Tensor | None = None) -> Tensor:
    """
    The angle in radians of the point whose y is `a` and whose x is `b`. Integers give float32.

    `a` and `b` are tensors or numbers. Shapes broadcast as in NumPy, and types
    promote as in PyTorch.
    `out`, if given, receives the result and is returned.
    """

def hypot(a: _Operand, b: _Operand, out: Tensor | None = None) -> Tensor:
    """
    `sqrt(a * a + b * b)`, with no overflow on the way. Integers give float32.

    `a` and `b` are tensors or numbers. Shapes broadcast as in NumPy, and types
    promote as in PyTorch.
    `out`, if given, receives the result and is returned.
    """

def logaddexp(a: _Operand, b: _Operand, out: Tensor | None = None) -> Tensor:
    """
    `log(exp(a) + exp(b))`, with no overflow on the way. Integers give float32.

    `a` and `b` are tensors or numbers. Shapes broadcast as in NumPy, and types
    promote as in PyTorch.
    `out`, if given, receives the result and is returned.
    """

def copysign(a: _Operand, b: _Operand, out: Tensor | None = None) -> Tensor:
    """
    The size of `a` with the sign of `b`. Integers give float32.

    `a` and `b` are tensors or numbers. Shapes broadcast as in NumPy, and types
    promote as in PyTorch.
    `out`, if given, receives the result and is returned.
    """

def nextafter(a: _Operand, b: _Operand, out: Tensor | None = None) -> Tensor:
    """
    The next value of the type after `a`, towards `b`. Integers give float32.

    `a` and `b` are tensors or numbers. Shapes broadcast as in NumPy, and types
    promote as in PyTorch.
    `out`, if given, receives the result and is returned.
    """

def logical_not(x: Tensor, out: Tensor | None = None) -> Tensor:
    """
    Whether `x` is 0, as bool.

    It acts on each element.
    `out`, if given, receives the result and is returned.
    """

def bitwise_invert(x: Tensor, out: Tensor | None = None) -> Tensor:
    """
    `~x`, of integers or booleans.

    It acts on each element.
    `out`, if given, receives the result and is returned.
    """

def positive(x: Tensor, out: Tensor | None = None) -> Tensor:
    """
    `+x`: the same values in a new tensor.

    It acts on each element.
    `out`, if given, receives the result and is returned.
    """

def negative(x: Tensor, out: Tensor | None = None) -> Tensor:
    """
    `-x`, in the same type.

    It acts on each element.
    `out`, if given, receives the result and is returned.
    """

def abs(x: Tensor, out: Tensor | None = None) -> Tensor:
    """
    The absolute value, in the same type.

    It acts on each element.
    `out`, if given, receives the result and is returned.
    """

def square(x: Tensor, out: Tensor | None = None) -> Tensor:
    """
    `x * x`, in the same type.

    It acts on each element.
    `out`, if given, receives the result and is returned.
    """

def sign(x: Tensor, out: Tensor | None = None) -> Tensor:
    """
    -1, 0 or 1 in the same type, or NaN for NaN.

    It acts on each element.
    `out`, if given, receives the result and is returned.
    """

def floor(x: Tensor, out: Tensor | None = None) -> Tensor:
    """
    The nearest whole number that is not above `x`, in the same type.

    It acts on each element.
    `out`, if given, receives the result and is returned.
    """

def ceil(x: Tensor, out: Tensor | None = None) -> Tensor:
    """
    The nearest whole number that is not below `x`, in the same type.

    It acts on each element.
    `out`, if given, receives the result and is returned.
    """

def trunc(x: Tensor, out: Tensor | None = None) -> Tensor:
    """
    `x` without its fraction, in the same type.

    It acts on each element.
    `out`, if given, receives the result and is returned.
    """

def isnan(x: Tensor, out: Tensor | None = None) -> Tensor:
    """
    Whether `x` is NaN, as bool.

    It acts on each element.
    `out`, if given, receives the result and is returned.
    """

def isinf(x: Tensor, out: Tensor | None = None) -> Tensor:
    """
    Whether `x` is infinite, as bool.

    It acts on each element.
    `out`, if given, receives the result and is returned.
    """

def isfinite(x: Tensor, out: Tensor | None = None) -> Tensor:
    """
    Whether `x` is neither NaN nor infinite, as bool.

    It acts on each element.
    `out`, if given, receives the result and is returned.
    """

def signbit(x: Tensor, out: Tensor | None = None) -> Tensor:
    """
    Whether `x` has a minus sign, as -0.0 does, as bool.

    It acts on each element.
    `out`, if given, receives the result and is returned.
    """

def reciprocal(x: Tensor, out: Tensor | None = None) -> Tensor:
    """
    `1 / x`. Integers give float32.

    It acts on each element.
    `out`, if given, receives the result and is returned.
    """

def sqrt(x: Tensor, out: Tensor | None = None) -> Tensor:
    """
    The square root. Integers give float32.

    It acts on each element.
    `out`, if given, receives the result and is returned.
    """

def rsqrt(x: Tensor, out: Tensor | None = None) -> Tensor:
    """
    `1 / sqrt(x)`. Integers give float32.

    It acts on each element.
    `out`, if given, receives the result and is returned.
    """

def exp(x: Tensor, out: Tensor | None = None) -> Tensor:
    """
    e to the power of `x`. Integers give float32.

    It acts on each element.
    `out`, if given, receives the result and is returned.
    """

def expm1(x: Tensor, out: Tensor | None = None) -> Tensor:
    """
    `exp(x) - 1`, accurate near 0. Integers give float32.

    It acts on each element.
    `out`, if given, receives the result and is returned.
    """

def log(x: Tensor, out: Tensor | None = None) -> Tensor:
    """
    The natural logarithm. Integers give float32.

    It acts on each element.
    `out`, if given, receives the result and is returned.
    """

def log1p(x: Tensor, out: Tensor | None = None) -> Tensor:
    """
    `log(1 + x)`, accurate near 0. Integers give float32.

    It acts on each element.
    `out`, if given, receives the result and is returned.
    """

def log2(x: Tensor, out: Tensor | None = None) -> Tensor:
    """
    The logarithm to base 2. Integers give float32.

    It acts on each element.
    `out`, if given, receives the result and is returned.
    """

def log10(x: Tensor, out: Tensor | None = None) -> Tensor:
    """
    The logarithm to base 10. Integers give float32.

    It acts on each element.
    `out`, if given, receives the result and is returned.
    """

def sin(x: Tensor, out: Tensor | None = None) -> Tensor:
    """
    The sine of `x` radians. Integers give float32.

    It acts on each element.
    `out`, if given, receives the result and is returned.
    """

def cos(x: Tensor, out: Tensor | None = None) -> Tensor:
    """
    The cosine of `x` radians. Integers give float32.

    It acts on each element.
    `out`, if given, receives the result and is returned.
    """

def tan(x: Tensor, out: Tensor | None = None) -> Tensor:
    """
    The tangent of `x` radians. Integers give float32.

    It acts on each element.
    `out`, if given, receives the result and is returned.
    """

def asin(x: Tensor, out: Tensor | None = None) -> Tensor:
    """
    The inverse sine, in radians. Integers give float32.

    It acts on each element.
    `out`, if given, receives the result and is returned.
    """

def acos(x: Tensor, out: Tensor | None = None) -> Tensor:
    """
    The inverse cosine, in radians. Integers give float32.

    It acts on each element.
    `out`, if given, receives the result and is returned.
    """

def atan(x: Tensor, out: Tensor | None = None) -> Tensor:
    """
    The inverse tangent, in radians. Integers give float32.

    It acts on each element.
    `out`, if given, receives the result and is returned.
    """

def sinh(x: Tensor, out: Tensor | None = None) -> Tensor:
    """
    The hyperbolic sine. Integers give float32.

    It acts on each element.
    `out`, if given, receives the result and is returned.
    """

def cosh(x: Tensor, out: Tensor | None = None) -> Tensor:
    """
    The hyperbolic cosine. Integers give float32.

    It acts on each element.
    `out`, if given, receives the result and is returned.
    """

def asinh(x: Tensor, out: Tensor | None = None) -> Tensor:
    """
    The inverse hyperbolic sine. Integers give float32.

    It acts on each element.
    `out`, if given, receives the result and is returned.
    """

def acosh(x: Tensor, out: Tensor | None = None) -> Tensor:
    """
    The inverse hyperbolic cosine. Integers give float32.

    It acts on each element.
    `out`, if given, receives the result and is returned.
    """

def atanh(x: Tensor, out: Tensor | None = None) -> Tensor:
    """
    The inverse hyperbolic tangent. Integers give float32.

    It acts on each element.
    `out`, if given, receives the result and is returned.
    """

def erf(x: Tensor, out: Tensor | None = None) -> Tensor:
    """
    The error function. Integers give float32.

    It acts on each element.
    `out`, if given, receives the result and is returned.
    """

class BinaryOp(enum.Enum):
    """Names an operation for binary()."""

    add = 0

    subtract = 1

    multiply = 2

    divide = 3

    pow = 4

    maximum = 5

    minimum = 6

    equal = 7

    not_equal = 8

    less = 9

    less_equal = 10

    greater = 11

    greater_equal = 12

    logical_and = 13

    logical_or = 14

def binary(op: BinaryOp, a: _Operand, b: _Operand, out: Tensor | None = None) -> Tensor:
    """
    The elementwise operation on `a` and `b` that `op`, a `BinaryOp`, names.
    """

def round(x: Tensor, decimals: int = 0, out: Tensor | None = None) -> Tensor:
    """
    `x` with that many digits after the point, in the same type. From halfway, it goes
    to the even neighbour.
    """

def clip(x: Tensor, min: _Operand | None = None, max: _Operand | None = None, out: Tensor | None = None) -> Tensor:
    """`x` within the bounds, each of which is a number, a tensor or None."""

def where(condition: Tensor, x: _Operand, y: _Operand, out: Tensor | None = None) -> Tensor:
    """`x` where the condition holds, else `y`. Either may be a number."""

def sum(x: Tensor, axis: _Dims | None = None, *, dtype: _DType | None = None, keepdims: builtins.bool = False, out: Tensor | None = None) -> Tensor:
    """
    The sum. Signed integers, uint8 and booleans give int64, and the other unsigned integers uint64.

    `axis` is one axis, several, or None for all. With `keepdims`, those axes stay,
    with size 1. `dtype` is the type of the result, to which `x` is converted first.
    `out`, if given, receives the result and is returned.
    """

def prod(x: Tensor, axis: _Dims | None = None, *, dtype: _DType | None = None, keepdims: builtins.bool = False, out: Tensor | None = None) -> Tensor:
    """
    The product. Signed integers and booleans give int64, and unsigned integers uint64.

    `axis` is one axis, several, or None for all. With `keepdims`, those axes stay,
    with size 1. `dtype` is the type of the result, to which `x` is converted first.
    `out`, if given, receives the result and is returned.
    """

def mean(x: Tensor, axis: _Dims | None = None, *, dtype: _DType | None = None, keepdims: builtins.bool = False, out: Tensor | None = None) -> Tensor:
    """
    The mean. Integers and booleans give float32.

    `axis` is one axis, several, or None for all. With `keepdims`, those axes stay,
    with size 1. `dtype` is the type of the result, to which `x` is converted first.
    `out`, if given, receives the result and is returned.
    """

def logsumexp(x: Tensor, axis: _Dims | None = None, *, keepdims: builtins.bool = False, out: Tensor | None = None) -> Tensor:
    """
    `log(sum(exp(x)))`, with no overflow on the way. Integers give float32.

    `axis` is one axis, several, or None for all. With `keepdims`, those axes stay,
    with size 1.
    `out`, if given, receives the result and is returned.
    """

def all(x: Tensor, axis: _Dims | None = None, *, keepdims: builtins.bool = False, out: Tensor | None = None) -> Tensor:
    """
    Whether no element is 0, as bool.

    `axis` is one axis, several, or None for all. With `keepdims`, those axes stay,
    with size 1.
    `out`, if given, receives the result and is returned.
    """

def any(x: Tensor, axis: _Dims | None = None, *, keepdims: builtins.bool = False, out: Tensor | None = None) -> Tensor:
    """
    Whether some element is not 0, as bool.

    `axis` is one axis, several, or None for all. With `keepdims`, those axes stay,
    with size 1.
    `out`, if given, receives the result and is returned.
    """

def count_nonzero(x: Tensor, axis: _Dims | None = None, *, keepdims: builtins.bool = False, out: Tensor | None = None) -> Tensor:
    """
    How many elements are not 0, as int64.

    `axis` is one axis, several, or None for all. With `keepdims`, those axes stay,
    with size 1.
    `out`, if given, receives the result and is returned.
    """

def max(x: Tensor, axis: _Dims | None = None, *, keepdims: builtins.bool = False, out: Tensor | None = None) -> Tensor:
    """
    The largest value. NaN wins, and an empty axis is an error.

    `axis` is one axis, several, or None for all. With `keepdims`, those axes stay,
    with size 1.
    `out`, if given, receives the result and is returned.
    """

def min(x: Tensor, axis: _Dims | None = None, *, keepdims: builtins.bool = False, out: Tensor | None = None) -> Tensor:
    """
    The smallest value. NaN wins, and an empty axis is an error.

    `axis` is one axis, several, or None for all. With `keepdims`, those axes stay,
    with size 1.
    `out`, if given, receives the result and is returned.
    """

def argmax(x: Tensor, axis: _Dims | None = None, *, keepdims: builtins.bool = False, out: Tensor | None = None) -> Tensor:
    """
    The first position of `max`, as int64. Over several axes, it counts in row-major order.

    `axis` is one axis, several, or None for all. With `keepdims`, those axes stay,
    with size 1.
    `out`, if given, receives the result and is returned.
    """

def argmin(x: Tensor, axis: _Dims | None = None, *, keepdims: builtins.bool = False, out: Tensor | None = None) -> Tensor:
    """
    The first position of `min`, as int64. Over several axes, it counts in row-major order.

    `axis` is one axis, several, or None for all. With `keepdims`, those axes stay,
    with size 1.
    `out`, if given, receives the result and is returned.
    """

def var(x: Tensor, axis: _Dims | None = None, *, ddof: float = 0, correction: float = 0, keepdims: builtins.bool = False, out: Tensor | None = None) -> Tensor:
    """
    The squared deviations from the mean, summed and divided by their count less
    `ddof`, whose other name is `correction`. Integers and booleans give float32.
    """

def std(x: Tensor, axis: _Dims | None = None, *, ddof: float = 0, correction: float = 0, keepdims: builtins.bool = False, out: Tensor | None = None) -> Tensor:
    """The square root of `var`."""

def diff(x: Tensor, n: int = 1, axis: int = -1, prepend: _Operand | None = None, append: _Operand | None = None, *, out: Tensor | None = None) -> Tensor:
    """
    Each element less the one before it along one axis, `n` times over. `prepend` and
    `append` are first joined to the ends. For booleans, whether the two differ.
    """

def reshape(x: Tensor, shape: _Dims, *, copy: builtins.bool | None = None) -> Tensor:
    """
    The same elements in another shape: a view if the strides allow one, else a
    copy. One size may be -1. `copy=True` always copies, and `copy=False` never does.
    """

def flatten(x: Tensor, start_axis: int = 0, end_axis: int = -1) -> Tensor:
    """
    A `reshape` that joins the axes from `start_axis` to `end_axis`, both included.
    """

def transpose(x: Tensor, axes: _Dims | None = None) -> Tensor:
    """A view with the axes in the order of `axes`, by default reversed."""

permute = transpose

permute_dims = transpose

def matrix_transpose(x: Tensor) -> Tensor:
    """A view with the last two axes swapped."""

def swapaxes(x: Tensor, axis1: int, axis2: int) -> Tensor:
    """A view with two axes swapped."""

def broadcast_to(x: Tensor, shape: _Dims) -> Tensor:
    """
    A view of `x` broadcast to `shape`. It is read-only if it repeats elements.
    """

def squeeze(x: Tensor, axis: _Dims | None = None) -> Tensor:
    """A view without the given axes of size 1, by default all of them."""

def expand_dims(x: Tensor, axis: _Dims) -> Tensor:
    """A view with a new axis of size 1 at each given position."""

def split(x: Tensor, indices_or_sections: _Dims, axis: int = 0) -> list[Tensor]:
    """
    Views along `axis`: that many equal parts, or the parts cut before each index.
    """

def broadcast_shapes(*shapes: _Dims) -> tuple[int, ...]:
    """The shape that the given shapes broadcast to."""

def is_broadcastable(a: _Dims, b: _Dims) -> builtins.bool:
    """Whether two shapes broadcast together."""

def contiguous(x: Tensor, out: Tensor | None = None) -> Tensor:
    """`x` if it is row-major, else a row-major copy."""

def concatenate(tensors: Iterable[Tensor], axis: int | None = 0, out: Tensor | None = None) -> Tensor:
    """
    The tensors, joined along an axis that they have. With `axis=None`, each is taken
    as flat.
    """

concat = concatenate

def stack(tensors: Iterable[Tensor], axis: int = 0, out: Tensor | None = None) -> Tensor:
    """The tensors, which have one shape, joined along a new axis."""

def pad(x: Tensor, pad_width: _Dims | Sequence[_Dims], mode: Literal['constant', 'edge', 'reflect', 'symmetric', 'wrap'] = 'constant', *, constant_values: _Number = 0, out: Tensor | None = None) -> Tensor:
    """
    `x` with a border. `pad_width` is (before, after) for each axis, or one pair for
    all. `mode` is `"constant"`, `"edge"`, `"reflect"`, `"symmetric"` or `"wrap"`,
    as in NumPy.
    """

def take(x: Tensor, indices: Tensor | npt.ArrayLike, axis: int | None = None, out: Tensor | None = None) -> Tensor:
    """
    The slices of `x` at `indices` along `axis`. With no axis, `x` is taken as flat.
    """

def take_along_axis(x: Tensor, indices: Tensor, axis: int | None = -1, out: Tensor | None = None) -> Tensor:
    """
    One element along `axis` for each of `indices`, which has as many axes as `x`.
    """

def moveaxis(x: Tensor, source: _Dims, destination: _Dims) -> Tensor:
    """
    A view with each axis of `source` at its place in `destination`. The others keep
    their order.
    """

def flip(x: Tensor, axis: _Dims | None = None) -> Tensor:
    """
    A view with the elements reversed along the given axes, by default all of them.
    """

def broadcast_arrays(*tensors: Tensor) -> tuple[Tensor, ...]:
    """A view of each tensor, broadcast to the shape that they have together."""

def unstack(x: Tensor, axis: int = 0) -> tuple[Tensor, ...]:
    """A view of each slice along `axis`, without that axis."""

def roll(x: Tensor, shift: _Dims, axis: _Dims | None = None, *, out: Tensor | None = None) -> Tensor:
    """
    `x` with its elements moved `shift` places along each axis, and those that leave one
    end brought in at the other. With no axis, `x` is rolled as if it were flat.
    """

def tile(x: Tensor, repetitions: _Dims, *, out: Tensor | None = None) -> Tensor:
    """
    `x`, repeated that many times along each of its last axes. It gains leading axes if
    it must.
    """

def put_along_axis(x: Tensor, indices: Tensor, values: _Operand, axis: int | None = -1) -> None:
    """
    Writes `values` into `x` where `take_along_axis` would read. Of repeated indices, the
    last wins.
    """

def index_add(x: Tensor, axis: int, indices: Tensor | npt.ArrayLike, source: _Operand, *, alpha: _Number = 1, out: Tensor | None = None) -> Tensor:
    """
    `x`, with `alpha` times each slice of `source` along `axis` added at its index. Repeated
    indices all count. With `out=x`, only those slices are touched.
    """

def nonzero(x: Tensor, *, size: int | None = None) -> tuple[Tensor, ...]:
    """
    For each axis, the coordinates of the elements that are not zero. With `size`, they
    are cut to that length or padded with zeros.
    """

def repeat(x: Tensor, repeats: int | Tensor | npt.ArrayLike, axis: int | None = None, *, size: int | None = None, out: Tensor | None = None) -> Tensor:
    """
    Each slice along `axis`, as many times as one count or its own says. With no axis,
    `x` is taken as flat. With `size`, the result is cut to that length or padded with
    the last slice.
    """

def bincount(x: Tensor, weights: Tensor | None = None, minlength: int = 0, *, size: int | None = None, out: Tensor | None = None) -> Tensor:
    """
    How often each of 0, 1, 2 and so on occurs in `x`, or the sum of its `weights`. `size`
    fixes the result's length, and a value that is not below it is out of range.
    """

def one_hot(indices: Tensor, num_classes: int = -1, *, dtype: _DType | None = None, out: Tensor | None = None) -> Tensor:
    """
    A new last axis, with 1 at each index and 0 elsewhere, by default as int64. -1 classes
    stands for one more than the largest index.
    """

def multinomial(weights: Tensor, num_samples: int, replacement: builtins.bool = False, *, seed: int | None = None, out: Tensor | None = None) -> Tensor:
    """
    Draws positions along the last axis, with chances in proportion to the float `weights`.
    """

def sort(x: Tensor, axis: int = -1, *, descending: builtins.bool = False, stable: builtins.bool = True, out: Tensor | None = None) -> Tensor:
    """
    The values in order along `axis`. It is always stable, and NaN is the largest.
    """

def argsort(x: Tensor, axis: int = -1, *, descending: builtins.bool = False, stable: builtins.bool = True, out: Tensor | None = None) -> Tensor:
    """The positions along `axis` that put `x` in order."""

def topk(x: Tensor, k: int, axis: int = -1, largest: builtins.bool = True) -> treadle.TopKResult:
    """
    `(values, indices)` of the `k` largest or smallest along `axis`, the most extreme first.
    """

def searchsorted(x1: Tensor, x2: _Operand, side: Literal['left', 'right'] = 'left', sorter: Tensor | None = None, *, out: Tensor | None = None) -> Tensor:
    """
    Where each of `x2` would go in the ascending `x1`: before equal values, or with
    `"right"`, after them. `sorter` holds positions that put `x1` in order.
    """

def unique_values(x: Tensor, *, size: int | None = None) -> Tensor:
    """
    The distinct values in ascending order, where each NaN is distinct. With `size`, they are
    cut to that length or padded with zeros.
    """

def unique_counts(x: Tensor, *, size: int | None = None) -> treadle.UniqueCountsResult:
    """`(values, counts)`: the distinct values, and how often each occurs."""

def unique_inverse(x: Tensor, *, size: int | None = None) -> treadle.UniqueInverseResult:
    """
    `(values, inverse_indices)`: the distinct values, and for each element of `x`, the
    position of its own among them.
    """

def unique_all(x: Tensor, *, size: int | None = None) -> treadle.UniqueAllResult:
    """
    `(values, indices, inverse_indices, counts)`, where `indices` says where each value first
    occurs in the flat `x`.
    """

def isin(x1: _Operand, x2: _Operand, *, invert: builtins.bool = False, out: Tensor | None = None) -> Tensor:
    """
    Whether each element of `x1` equals any of `x2`, as bool. Either may be a number.
    """

def cumulative_sum(x: Tensor, axis: int | None = None, *, dtype: _DType | None = None, include_initial: builtins.bool = False, out: Tensor | None = None) -> Tensor:
    """
    The running sum along `axis`. Without `dtype`, integers widen to 64 bits.
    `include_initial` puts a 0 first.
    """

def cumulative_prod(x: Tensor, axis: int | None = None, *, dtype: _DType | None = None, include_initial: builtins.bool = False, out: Tensor | None = None) -> Tensor:
    """
    The running product along `axis`. Without `dtype`, integers widen to 64 bits.
    `include_initial` puts a 1 first.
    """

def vecdot(a: Tensor, b: Tensor, *, axis: int = -1, out: Tensor | None = None) -> Tensor:
    """
    The dot products of the vectors along `axis`. The other axes broadcast.
    """

def tensordot(a: Tensor, b: Tensor, axes: int | Sequence[_Dims] = 2, *, out: Tensor | None = None, precision: Precision | None = None) -> Tensor:
    """
    Sums products over the last `axes` axes of `a` and as many first ones of `b`, or
    over a list of axes for each. The result has the other axes of `a`, then of `b`.
    """

def einsum(subscripts: str, *operands: Tensor, out: Tensor | None = None, precision: Precision | None = None) -> Tensor:
    """
    NumPy's Einstein summation, as in `einsum("bij,bjk->bik", a, b)`. It takes `...`,
    a repeated letter for a diagonal, and subscripts without `->`.

    Operands are multiplied in pairs, in an order that keeps the partial products
    small. The result is never a view.
    """

def identity(x: Tensor, *, out: Tensor | None = None) -> Tensor:
    """
    The values of `x`, in the same type.

    It acts on each element, and passes NaN through. Integers give float32, except in
    `identity` and `relu`.
    `out`, if given, receives the result and is returned.
    """

def relu(x: Tensor, *, out: Tensor | None = None) -> Tensor:
    """
    `maximum(x, 0)`, in the same type.

    It acts on each element, and passes NaN through. Integers give float32, except in
    `identity` and `relu`.
    `out`, if given, receives the result and is returned.
    """

def leaky_relu(x: Tensor, negative_slope: float = 0.01, *, out: Tensor | None = None) -> Tensor:
    """
    `x`, or below 0, `x * negative_slope`.

    It acts on each element, and passes NaN through. Integers give float32, except in
    `identity` and `relu`.
    `out`, if given, receives the result and is returned.
    """

def elu(x: Tensor, alpha: float = 1.0, *, out: Tensor | None = None) -> Tensor:
    """
    `x`, or below 0, `alpha * (exp(x) - 1)`.

    It acts on each element, and passes NaN through. Integers give float32, except in
    `identity` and `relu`.
    `out`, if given, receives the result and is returned.
    """

def selu(x: Tensor, *, out: Tensor | None = None) -> Tensor:
    """
    1.0507 times `elu` with an alpha of 1.6733.

    It acts on each element, and passes NaN through. Integers give float32, except in
    `identity` and `relu`.
    `out`, if given, receives the result and is returned.
    """

def sigmoid(x: Tensor, *, out: Tensor | None = None) -> Tensor:
    """
    `1 / (1 + exp(-x))`.

    It acts on each element, and passes NaN through. Integers give float32, except in
    `identity` and `relu`.
    `out`, if given, receives the result and is returned.
    """

def tanh(x: Tensor, *, out: Tensor | None = None) -> Tensor:
    """
    The hyperbolic tangent.

    It acts on each element, and passes NaN through. Integers give float32, except in
    `identity` and `relu`.
    `out`, if given, receives the result and is returned.
    """

def silu(x: Tensor, *, out: Tensor | None = None) -> Tensor:
    """
    `x * sigmoid(x)`.

    It acts on each element, and passes NaN through. Integers give float32, except in
    `identity` and `relu`.
    `out`, if given, receives the result and is returned.
    """

def softplus(x: Tensor, beta: float = 1.0, threshold: float = 20.0, *, out: Tensor | None = None) -> Tensor:
    """
    `log(1 + exp(beta * x)) / beta`, or `x` where `beta * x` is over `threshold`.

    It acts on each element, and passes NaN through. Integers give float32, except in
    `identity` and `relu`.
    `out`, if given, receives the result and is returned.
    """

def mish(x: Tensor, *, out: Tensor | None = None) -> Tensor:
    """
    `x * tanh(softplus(x))`.

    It acts on each element, and passes NaN through. Integers give float32, except in
    `identity` and `relu`.
    `out`, if given, receives the result and is returned.
    """

def hardswish(x: Tensor, *, out: Tensor | None = None) -> Tensor:
    """
    `x * clip(x + 3, 0, 6) / 6`.

    It acts on each element, and passes NaN through. Integers give float32, except in
    `identity` and `relu`.
    `out`, if given, receives the result and is returned.
    """

def hardsigmoid(x: Tensor, *, out: Tensor | None = None) -> Tensor:
    """
    `clip(x + 3, 0, 6) / 6`.

    It acts on each element, and passes NaN through. Integers give float32, except in
    `identity` and `relu`.
    `out`, if given, receives the result and is returned.
    """

def hardtanh(x: Tensor, min_val: float = -1.0, max_val: float = 1.0, *, out: Tensor | None = None) -> Tensor:
    """
    `clip(x, min_val, max_val)`.

    It acts on each element, and passes NaN through. Integers give float32, except in
    `identity` and `relu`.
    `out`, if given, receives the result and is returned.
    """

def softmax(x: Tensor, axis: _Dims | None = -1, *, out: Tensor | None = None) -> Tensor:
    """
    `exp(x)` divided by its sum over the axes. A row that is all -inf gives NaN.

    `axis` is one axis, several, or None for the whole tensor.
    `out`, if given, receives the result and is returned.
    """

def log_softmax(x: Tensor, axis: _Dims | None = -1, *, out: Tensor | None = None) -> Tensor:
    """
    The logarithm of `softmax`, which stays accurate where that would round to 0.

    `axis` is one axis, several, or None for the whole tensor.
    `out`, if given, receives the result and is returned.
    """

swish = silu

def prelu(x: Tensor, weight: _Operand, *, out: Tensor | None = None) -> Tensor:
    """
    `x`, or below 0, `x * weight`, with one slope or one for each channel (axis 1).
    """

def gelu(x: Tensor, approximate: Literal['none', 'tanh'] = 'none', *, out: Tensor | None = None) -> Tensor:
    """
    `x` times the normal distribution function of `x`, or with `"tanh"`, its usual
    approximation.
    """

def glu(x: Tensor, axis: int = -1, *, out: Tensor | None = None) -> Tensor:
    """
    The first half of `x` along `axis`, times the sigmoid of the second half.
    """

class ActivationKind(enum.Enum):
    """Names an activation, for Activation."""

    identity = 0

    relu = 1

    leaky_relu = 2

    prelu = 3

    elu = 4

    selu = 5

    sigmoid = 6

    tanh = 7

    silu = 8

    mish = 9

    softplus = 10

    gelu = 11

    gelu_tanh = 12

    softmax = 13

    log_softmax = 14

class Activation:
    """An activation as a value, for activation()."""

    def __init__(self, kind: ActivationKind, alpha: float | None = None) -> None:
        """Chooses an activation. None is the default `alpha` of its kind."""

    @property
    def kind(self) -> ActivationKind:
        """Which activation it is."""

    @property
    def alpha(self) -> float | None:
        """
        The slope, or `elu`'s alpha, or `softplus`'s beta. None is the default.
        """

def activation(x: Tensor, which: Activation, *, out: Tensor | None = None) -> Tensor:
    """
    The activation that `Activation(kind, alpha)` names, by an `ActivationKind`.
    `alpha` is the slope, or `elu`'s alpha, or `softplus`'s beta.
    """

def matmul(a: Tensor, b: Tensor, out: Tensor | None = None, *, precision: Precision | None = None) -> Tensor:
    """
    NumPy's product: leading axes broadcast, and a vector is a row or a column.
    """

def linear(x: Tensor, weight: Tensor | Quantized, bias: Tensor | None = None, *, out: Tensor | None = None, precision: Precision | None = None) -> Tensor:
    """`x @ weight.T + bias`."""

def conv1d(x: Tensor, weight: Tensor, bias: Tensor | None = None, stride: _Dims = 1, padding: _Dims | Literal['valid', 'same'] = 0, dilation: _Dims = 1, groups: int = 1, *, out: Tensor | None = None, precision: Precision | None = None) -> Tensor:
    """
    Cross-correlation of `x`, which is (batch, channels, space...) or lacks the
    batch axis, with `weight`, which is (output channels, channels / groups,
    kernel...). `padding` may be `"valid"` or `"same"`.
    """

def conv2d(x: Tensor, weight: Tensor, bias: Tensor | None = None, stride: _Dims = 1, padding: _Dims | Literal['valid', 'same'] = 0, dilation: _Dims = 1, groups: int = 1, *, out: Tensor | None = None, precision: Precision | None = None) -> Tensor:
    """
    Cross-correlation of `x`, which is (batch, channels, space...) or lacks the
    batch axis, with `weight`, which is (output channels, channels / groups,
    kernel...). `padding` may be `"valid"` or `"same"`.
    """

def conv3d(x: Tensor, weight: Tensor, bias: Tensor | None = None, stride: _Dims = 1, padding: _Dims | Literal['valid', 'same'] = 0, dilation: _Dims = 1, groups: int = 1, *, out: Tensor | None = None, precision: Precision | None = None) -> Tensor:
    """
    Cross-correlation of `x`, which is (batch, channels, space...) or lacks the
    batch axis, with `weight`, which is (output channels, channels / groups,
    kernel...). `padding` may be `"valid"` or `"same"`.
    """

def conv_transpose1d(x: Tensor, weight: Tensor, bias: Tensor | None = None, stride: _Dims = 1, padding: _Dims = 0, output_padding: _Dims = 0, groups: int = 1, dilation: _Dims = 1, *, out: Tensor | None = None, precision: Precision | None = None) -> Tensor:
    """
    The gradient of a convolution's input, as a layer that enlarges `x` by `stride`.
    `weight` is (channels, output channels / groups, kernel...). `padding` is left off
    both ends of the result, and `output_padding` is added at its far end.
    """

def conv_transpose2d(x: Tensor, weight: Tensor, bias: Tensor | None = None, stride: _Dims = 1, padding: _Dims = 0, output_padding: _Dims = 0, groups: int = 1, dilation: _Dims = 1, *, out: Tensor | None = None, precision: Precision | None = None) -> Tensor:
    """
    The gradient of a convolution's input, as a layer that enlarges `x` by `stride`.
    `weight` is (channels, output channels / groups, kernel...). `padding` is left off
    both ends of the result, and `output_padding` is added at its far end.
    """

def conv_transpose3d(x: Tensor, weight: Tensor, bias: Tensor | None = None, stride: _Dims = 1, padding: _Dims = 0, output_padding: _Dims = 0, groups: int = 1, dilation: _Dims = 1, *, out: Tensor | None = None, precision: Precision | None = None) -> Tensor:
    """
    The gradient of a convolution's input, as a layer that enlarges `x` by `stride`.
    `weight` is (channels, output channels / groups, kernel...). `padding` is left off
    both ends of the result, and `output_padding` is added at its far end.
    """

def max_pool1d(x: Tensor, kernel_size: _Dims, stride: _Dims | None = None, padding: _Dims = 0, dilation: _Dims = 1, ceil_mode: builtins.bool = False, *, out: Tensor | None = None) -> Tensor:
    """
    The largest value in each window over the spatial axes. The stride is by
    default the size of the kernel.
    """

def max_pool2d(x: Tensor, kernel_size: _Dims, stride: _Dims | None = None, padding: _Dims = 0, dilation: _Dims = 1, ceil_mode: builtins.bool = False, *, out: Tensor | None = None) -> Tensor:
    """
    The largest value in each window over the spatial axes. The stride is by
    default the size of the kernel.
    """

def max_pool3d(x: Tensor, kernel_size: _Dims, stride: _Dims | None = None, padding: _Dims = 0, dilation: _Dims = 1, ceil_mode: builtins.bool = False, *, out: Tensor | None = None) -> Tensor:
    """
    The largest value in each window over the spatial axes. The stride is by
    default the size of the kernel.
    """

def avg_pool1d(x: Tensor, kernel_size: _Dims, stride: _Dims | None = None, padding: _Dims = 0, ceil_mode: builtins.bool = False, count_include_pad: builtins.bool = True, divisor_override: int | None = None, *, out: Tensor | None = None) -> Tensor:
    """
    The mean of each window over the spatial axes. The stride is by default the
    size of the kernel.
    """

def avg_pool2d(x: Tensor, kernel_size: _Dims, stride: _Dims | None = None, padding: _Dims = 0, ceil_mode: builtins.bool = False, count_include_pad: builtins.bool = True, divisor_override: int | None = None, *, out: Tensor | None = None) -> Tensor:
    """
    The mean of each window over the spatial axes. The stride is by default the
    size of the kernel.
    """

def avg_pool3d(x: Tensor, kernel_size: _Dims, stride: _Dims | None = None, padding: _Dims = 0, ceil_mode: builtins.bool = False, count_include_pad: builtins.bool = True, divisor_override: int | None = None, *, out: Tensor | None = None) -> Tensor:
    """
    The mean of each window over the spatial axes. The stride is by default the
    size of the kernel.
    """

def adaptive_avg_pool1d(x: Tensor, output_size: int | Sequence[int | None], *, out: Tensor | None = None) -> Tensor:
    """
    Means over the windows that give the spatial axes the size `output_size`. An axis
    whose size is None keeps its own.
    """

def adaptive_avg_pool2d(x: Tensor, output_size: int | Sequence[int | None], *, out: Tensor | None = None) -> Tensor:
    """
    Means over the windows that give the spatial axes the size `output_size`. An axis
    whose size is None keeps its own.
    """

def adaptive_avg_pool3d(x: Tensor, output_size: int | Sequence[int | None], *, out: Tensor | None = None) -> Tensor:
    """
    Means over the windows that give the spatial axes the size `output_size`. An axis
    whose size is None keeps its own.
    """

def interpolate(x: Tensor, size: _Dims | None = None, scale_factor: float | Sequence[float] | None = None, mode: Literal['nearest', 'nearest-exact', 'linear', 'bilinear', 'trilinear', 'bicubic', 'area'] = 'nearest', align_corners: builtins.bool | None = None, recompute_scale_factor: builtins.bool | None = None, antialias: builtins.bool = False, *, out: Tensor | None = None) -> Tensor:
    """
    Resizes the 1 to 3 spatial axes of a float or uint8 image, which is (batch,
    channels, space...), to `size` or by `scale_factor`. `align_corners` lines up the
    centres of the corner pixels, and `antialias` widens the filter when it shrinks.
    """

def grid_sample(x: Tensor, grid: Tensor, mode: Literal['bilinear', 'nearest', 'bicubic'] = 'bilinear', padding_mode: Literal['zeros', 'border', 'reflection'] = 'zeros', align_corners: builtins.bool | None = None, *, out: Tensor | None = None) -> Tensor:
    """
    Reads an image with 2 or 3 spatial axes at the points of `grid`, which is (batch,
    space..., 2 or 3). A point is (x, y) or (x, y, z), and the image spans -1 to 1.
    """

def pixel_shuffle(x: Tensor, upscale_factor: int, *, out: Tensor | None = None) -> Tensor:
    """
    Rearranges (..., channels * r * r, height, width) as (..., channels, height * r,
    width * r), where r is `upscale_factor`.
    """

def batch_norm(x: Tensor, running_mean: _Operand | None, running_var: _Operand | None, weight: _Operand | None = None, bias: _Operand | None = None, training: builtins.bool = False, momentum: float = 0.1, eps: float = 1e-05, *, out: Tensor | None = None) -> Tensor:
    """
    Normalises each channel (axis 1). The statistics, `weight` and `bias` are each
    one number, or one for each channel. `training` uses the batch's own statistics,
    and moves the running ones towards them.
    """

def layer_norm(x: Tensor, normalized_shape: _Dims, weight: Tensor | None = None, bias: Tensor | None = None, eps: float = 1e-05, *, out: Tensor | None = None) -> Tensor:
    """
    Normalises over the last axes, which have `normalized_shape`, then multiplies by
    `weight` and adds `bias`.
    """

def rms_norm(x: Tensor, normalized_shape: _Dims, weight: Tensor | None = None, eps: float | None = None, *, out: Tensor | None = None) -> Tensor:
    """
    `x / sqrt(mean(x * x) + eps) * weight`, with the mean taken over the last axes,
    which have `normalized_shape`. `eps` is by default the machine epsilon of float32,
    or of float64 for such an input.
    """

def group_norm(x: Tensor, num_groups: int, weight: Tensor | None = None, bias: Tensor | None = None, eps: float = 1e-05, *, out: Tensor | None = None) -> Tensor:
    """
    Normalises each image over each group of its channels (axis 1). `weight` and `bias`
    have one value for each channel.
    """

def instance_norm(x: Tensor, running_mean: Tensor | None = None, running_var: Tensor | None = None, weight: Tensor | None = None, bias: Tensor | None = None, use_input_stats: builtins.bool = True, momentum: float = 0.1, eps: float = 1e-05, *, out: Tensor | None = None) -> Tensor:
    """
    Normalises each channel (axis 1) of each image, and moves the running statistics
    towards the images' own. Without `use_input_stats`, it uses the running ones.
    """

def normalize(x: Tensor, p: float = 2.0, axis: _Dims = 1, eps: float = 1e-12, *, out: Tensor | None = None) -> Tensor:
    """
    `x` divided by its `p`-norm along `axis`, or by `eps` if that is larger.
    """

def embedding(indices: Tensor, weight: Tensor | Quantized, *, out: Tensor | None = None) -> Tensor:
    """The rows of `weight` at `indices`. A negative index is out of range."""

def scaled_dot_product_attention(query: Tensor, key: Tensor, value: Tensor, attn_mask: Tensor | None = None, dropout_p: float = 0.0, is_causal: builtins.bool = False, *, scale: float | None = None, enable_gqa: builtins.bool = False, key_lengths: Tensor | None = None, out: Tensor | None = None) -> Tensor:
    """
    `softmax(query @ key.mT * scale) @ value`. A bool mask is true where a key takes
    part, and a float one is added to the scores. A query with no key left gives
    zeros. `enable_gqa` lets a head of keys serve several of queries.
    `key_lengths` is an integer tensor with one length, or one for each batch (axis 0).
    Later keys are never read, and `is_causal` then aligns the last query with the last
    live key.
    """

def dropout(x: Tensor, p: float = 0.5, training: builtins.bool = True, *, seed: int | None = None, out: Tensor | None = None) -> Tensor:
    """
    Zeros with probability `p`, and the rest divided by `1 - p`. Without `training`,
    the values of `x`.
    """

def cross_entropy(logits: Tensor, target: Tensor, weight: Tensor | None = None, *, ignore_index: int = -100, reduction: Literal['mean', 'sum', 'none'] = 'mean', label_smoothing: float = 0.0, out: Tensor | None = None) -> Tensor:
    """
    The loss of `logits` against `target`, which holds classes, or probabilities in
    the shape of `logits`. `reduction` may be `"sum"` or `"none"`. An ignored row
    adds nothing to the loss or to a gradient, even if it holds NaN.
    """

def nll_loss(x: Tensor, target: Tensor, weight: Tensor | None = None, *, ignore_index: int = -100, reduction: Literal['mean', 'sum', 'none'] = 'mean', out: Tensor | None = None) -> Tensor:
    """
    `cross_entropy` for an `x` that holds log-probabilities, and a `target` of classes.
    """

def binary_cross_entropy_with_logits(logits: Tensor, target: Tensor, weight: Tensor | None = None, *, reduction: Literal['mean', 'sum', 'none'] = 'mean', pos_weight: Tensor | None = None, out: Tensor | None = None) -> Tensor:
    """
    The loss of `sigmoid(logits)` against the probabilities in `target`. `weight`
    multiplies each loss, and `pos_weight` only the part from the positive class.
    """

def mse_loss(x: Tensor, target: Tensor, *, reduction: Literal['mean', 'sum', 'none'] = 'mean', out: Tensor | None = None) -> Tensor:
    """The mean of `(x - target) ** 2`. `target` must broadcast to `x`."""

def l1_loss(x: Tensor, target: Tensor, *, reduction: Literal['mean', 'sum', 'none'] = 'mean', out: Tensor | None = None) -> Tensor:
    """The mean of `abs(x - target)`. `target` must broadcast to `x`."""

class Optimizer:
    """What SGD and AdamW share."""

    def step(self) -> None:
        """Updates each parameter that has a grad."""

    def step_if_finite(self) -> Tensor:
        """
        As step(), but if any gradient holds a NaN or an infinity, no parameter or state
        changes. It gives whether the step was taken, as a tensor, and never waits for it.
        """

    def zero_grad(self) -> None:
        """Drops the gradient of each parameter."""

    @property
    def lr(self) -> float:
        """
        The learning rate, if all groups have the same. Compiled steps see a new value.
        """

    @lr.setter
    def lr(self, arg: float, /) -> None: ...

    @property
    def group_lrs(self) -> tuple[float, ...]:
        """The learning rate of each group. Compiled steps see new values."""

    @group_lrs.setter
    def group_lrs(self, arg: Sequence[float], /) -> None: ...

    @property
    def state(self) -> dict[str, Tensor]:
        """The tensors that carry over between steps, by name, for save_all."""

    def load_state(self, state: Mapping[str, Tensor]) -> None:
        """
        Copies saved values into the state, if all of their names, shapes and types match.
        """

class SGD(Optimizer):
    """Stochastic gradient descent with momentum, as torch.optim.SGD."""

    def __init__(self, parameters: Iterable[Tensor] | Mapping[str, Tensor] | Iterable[Mapping[str, Any]], lr: float = 0.001, momentum: float = 0.0, *, weight_decay: float = 0.0, nesterov: builtins.bool = False) -> None:
        """
        `parameters` are leaves with requires_grad, which step() updates in place: a list of
        them, a mapping from their names, or a list of groups. A group is a mapping with
        "params", and any settings that differ from those given here.
        """

class AdamW(Optimizer):
    """Adam with decoupled weight decay, as torch.optim.AdamW."""

    def __init__(self, parameters: Iterable[Tensor] | Mapping[str, Tensor] | Iterable[Mapping[str, Any]], lr: float = 0.001, betas: tuple[float, float] = (0.9, 0.999), eps: float = 1e-08, weight_decay: float = 0.01) -> None:
        """
        `parameters` are leaves with requires_grad, which step() updates in place: a list of
        them, a mapping from their names, or a list of groups. A group is a mapping with
        "params", and any settings that differ from those given here.
        """

def clip_grad_norm(parameters: Iterable[Tensor] | Mapping[str, Tensor], max_norm: float, norm_type: float = 2.0) -> Tensor:
    """
    Scales the gradients in place so that their norm, all taken as one vector, is at most
    `max_norm`. It gives the norm that they had, as a tensor, and never waits for it.

    `norm_type` is the norm's order: above 0, or infinity for the largest magnitude.
    """

absolute = abs

power = pow

mod = remainder

arcsin = asin

arccos = acos

arctan = atan

arctan2 = atan2

arcsinh = asinh

arccosh = acosh

arctanh = atanh

def cumsum(x: Tensor, axis: int | None = None, dtype: _DType | None = None, out: Tensor | None = None) -> Tensor:
    """`cumulative_sum`, but with no axis, `x` is taken as flat."""

def cumprod(x: Tensor, axis: int | None = None, dtype: _DType | None = None, out: Tensor | None = None) -> Tensor:
    """`cumulative_prod`, but with no axis, `x` is taken as flat."""

def ravel(x: Tensor) -> Tensor:
    """
    The elements along one axis: a view if the strides allow one, else a copy.
    """

def dot(a: Tensor, b: _Operand) -> Tensor:
    """
    The sums of products over the last axis of `a` and the last but one of `b`, or its
    only one. With a number, it is `a * b`.
    """

def isclose(a: Tensor, b: _Operand, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: builtins.bool = False) -> Tensor:
    """
    Whether `abs(a - b) <= atol + rtol * abs(b)`, as bool. An infinity is close only
    to itself.
    """

def allclose(a: Tensor, b: _Operand, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: builtins.bool = False) -> builtins.bool:
    """
    Whether `isclose` holds everywhere, as a Python bool. It waits for the device.
    """

def array_equal(a: Tensor, b: Tensor) -> builtins.bool:
    """
    Whether the shapes and all the values are equal, as a Python bool. It waits for the
    device.
    """

class Launch:
    """How many threads run a kernel. The fastest axis is first."""

    def __init__(self, grid: _Dims = 1, block: _Dims = 256, shared_bytes: int = 0, stream: Stream | None = None) -> None:
        """
        `grid` groups of `block` threads each. With no stream, it takes the current one.
        """

    @property
    def grid(self) -> tuple[int, ...]:
        """The number of groups along each axis."""

    @grid.setter
    def grid(self, arg: _Dims, /) -> None: ...

    @property
    def block(self) -> tuple[int, ...]:
        """The number of threads in a group along each axis."""

    @block.setter
    def block(self, arg: _Dims, /) -> None: ...

    @property
    def shared_bytes(self) -> int:
        """The shared memory for each group whose size is chosen at the launch."""

    @shared_bytes.setter
    def shared_bytes(self, arg: int, /) -> None: ...

    @property
    def stream(self) -> Stream | None:
        """The stream to run on, or None for the current one."""

    @stream.setter
    def stream(self, stream: Stream | None) -> None: ...

    @staticmethod
    def suggest(size: _Dims, device: Device | str) -> Launch:
        """A thread for each position, in groups that suit the device."""

class Kernel:
    """A kernel of your own, in one source for every GPU API."""

    def __init__(self, name: str, params: str, body: str = '', shared: str = '', helpers: str = '', *, native: Mapping[str, str] | None = None, plan: Callable[[tuple[int, ...], Device], Launch] | None = None, cpu: Callable[..., object] | None = None) -> None:
        """
        `params` declares the arguments, and `body` is the code of one thread, in
        Treadle's dialect. `shared` declares a group's shared arrays, and `helpers`
        holds functions. `native` maps an API's name to source of its own. `plan` gives
        the Launch for a size and a device, and `cpu` runs in the kernel's place on the
        CPU.
        """

    @staticmethod
    def add() -> Kernel:
        """A ready-made kernel that adds. It takes a, b and out."""

    @staticmethod
    def matmul() -> Kernel:
        """A ready-made kernel that multiplies matrices. It takes a, b and out."""

    @staticmethod
    def convolution(stride: _Dims = 1, padding: _Dims | Literal['valid', 'same'] = 0, dilation: _Dims = 1, groups: int = 1, *, bias: builtins.bool = False) -> Kernel:
        """
        A ready-made kernel that convolves. It takes x, weight, a bias if it has one,
        and out.
        """

    @property
    def name(self) -> str:
        """The name that it was given."""

    def set_argument(self, index: int, value: _Operand | None) -> None:
        """Keeps a value for later calls. None drops it."""

    def suggest(self, size: _Dims, device: Device | str) -> Launch:
        """What a call with this size launches."""

    def __call__(self, *arguments: _Operand, size: _Dims | None = None, launch: Launch | None = None) -> None:
        """
        Runs it on the arguments, with a thread for each position of `size`, or as
        `launch` says.
        """

class Executor:
    """Runs kernels on one device, on tensors or host arrays."""

    def __init__(self, device: Device | str) -> None:
        """An executor for the device."""

    @property
    def device(self) -> Device:
        """The device that runs its kernels."""

    def run(self, kernel: Kernel, inputs: Sequence[_Operand | npt.NDArray[Any]], outputs: Sequence[Tensor | npt.NDArray[Any]], *, size: _Dims | None = None, launch: Launch | None = None) -> None:
        """
        Runs the kernel. Arrays on the host are uploaded, and those among the outputs
        are read back.
        """
