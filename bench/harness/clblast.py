"""CLBlast's float32 matmul, in an OpenCL context of its own."""

import ctypes
from collections.abc import Iterator
from ctypes import byref, c_float, c_int, c_size_t, c_uint, c_uint64, c_void_p
from functools import cache
from typing import Any

import numpy

ALL_DEVICE_TYPES, DEVICE_NAME, READ_WRITE, COPY_HOST_DATA = 0xFFFFFFFF, 0x102B, 1, 32
ROW_MAJOR, NOT_TRANSPOSED = 101, 111


def check(status: int, action: str) -> None:
    if status != 0:
        raise RuntimeError(f"{action} failed with status {status}")


class Context:
    def __init__(self, device_name: str) -> None:
        self.blas = ctypes.CDLL("libclblast.so.1")
        self.cl = ctypes.CDLL("libOpenCL.so.1")
        device = next((each for name, each in self.devices() if name == device_name), None)
        if device is None:
            raise RuntimeError(f"OpenCL lists no device named {device_name!r}")
        self.context = self.create("Context", None, 1, byref(device), None, None)
        self.queue = self.create("CommandQueue", self.context, device, c_uint64(0))

    def devices(self) -> Iterator[tuple[str, c_void_p]]:
        def listed(function: Any, *arguments: Any) -> list[c_void_p]:
            found, count = (c_void_p * 64)(), c_uint()
            function(*arguments, len(found), found, byref(count))
            return [c_void_p(each) for each in found[: count.value]]

        for platform in listed(self.cl.clGetPlatformIDs):
            for device in listed(self.cl.clGetDeviceIDs, platform, c_uint64(ALL_DEVICE_TYPES)):
                name = ctypes.create_string_buffer(1024)
                self.cl.clGetDeviceInfo(device, DEVICE_NAME, c_size_t(len(name)), name, None)
                yield name.value.decode(errors="replace").strip(), device

    def create(self, kind: str, *arguments: Any) -> c_void_p:
        function, status = self.cl[f"clCreate{kind}"], c_int()
        function.restype = c_void_p
        handle = function(*arguments, byref(status))
        check(status.value, f"clCreate{kind}")
        return c_void_p(handle)

    def wait(self) -> None:
        check(self.cl.clFinish(self.queue), "clFinish")


context_on = cache(Context)


class Product:
    """`a @ b`. Its result and CLBlast's workspace are allocated once, as a pool would have them."""

    def __init__(self, device_name: str, a: Any, b: Any) -> None:
        self.buffers: list[c_void_p] = []
        self.on = on = context_on(device_name)
        (m, k), n = a.shape, b.shape[1]
        self.host_result = numpy.zeros((m, n), numpy.float32)
        sizes = (ROW_MAJOR, NOT_TRANSPOSED, NOT_TRANSPOSED, *map(c_size_t, (m, n, k)))
        first, second, out = ((c_size_t(0), c_size_t(width)) for width in (k, n, n))
        queue, needed = byref(on.queue), c_size_t()
        status = on.blas.CLBlastSGemmTempBufferSize(
            *sizes, *first, *second, *out, queue, byref(needed)
        )
        check(status, "sizing CLBlast's workspace")
        workspace = self.upload(numpy.zeros(needed.value + 1, numpy.uint8))
        self.result = self.upload(self.host_result)
        operands = (c_float(1), self.upload(a), *first, self.upload(b), *second)
        self.arguments = (*sizes, *operands, c_float(0), self.result, *out, queue, None, workspace)

    def __del__(self) -> None:
        for buffer in self.buffers:
            self.on.cl.clReleaseMemObject(buffer)

    def __call__(self) -> None:
        check(self.on.blas.CLBlastSgemmWithTempBuffer(*self.arguments), "CLBlast's matmul")

    def upload(self, x: Any) -> c_void_p:
        flags, data = c_uint64(READ_WRITE | COPY_HOST_DATA), c_void_p(x.ctypes.data)
        buffer = self.on.create("Buffer", self.on.context, flags, c_size_t(x.nbytes), data)
        self.buffers.append(buffer)
        return buffer

    def download(self) -> Any:
        x = self.host_result
        span = (c_size_t(0), c_size_t(x.nbytes), c_void_p(x.ctypes.data))
        status = self.on.cl.clEnqueueReadBuffer(self.on.queue, self.result, 1, *span, 0, None, None)
        check(status, "reading CLBlast's result")
        return x
