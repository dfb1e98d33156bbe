"""Each error derives from `Error` and from the built-in that fits it."""

__all__ = [
    "ArgumentError",
    "CompileError",
    "DTypeError",
    "DeviceError",
    "Error",
    "FileError",
    "FormatError",
    "OutOfMemory",
    "ShapeError",
]


class Error(Exception):
    """Any failure in Treadle."""


class ShapeError(Error, ValueError, IndexError):
    """A shape, axis or index that does not fit."""


class DTypeError(Error, TypeError):
    """A type that the operation or the device does not take."""


class ArgumentError(Error, ValueError):
    """Any other argument that is out of range or missing."""


class DeviceError(Error, RuntimeError):
    """A device that is absent, unusable or has failed."""


class OutOfMemory(Error, MemoryError):
    """An allocation that the device, or the limit set on it, has no room for."""


class CompileError(Error, RuntimeError):
    """A kernel that the device's compiler refused."""


class FormatError(Error, ValueError):
    """A file whose contents are not what its format allows."""


class FileError(Error, OSError):
    """A file that the operating system could not open, read or write."""

    def __reduce__(self) -> tuple[object, ...]:
        return file_error, self.args


class OtherError(Error, RuntimeError):
    """A failure of none of the kinds above."""


_file_errors: dict[type, type[FileError]] = {OSError: FileError}


def file_error(errno: int, message: str) -> FileError:
    """A FileError that is also the subclass that OSError picks, such as FileNotFoundError."""
    built_in = type(OSError(errno, message))
    if built_in not in _file_errors:
        _file_errors[built_in] = type("FileError", (FileError, built_in), {"__module__": "treadle"})
    return _file_errors[built_in](errno, message)


for _name in __all__:
    globals()[_name].__module__ = "treadle"
