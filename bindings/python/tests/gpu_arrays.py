"""An array library on the stand-in for CUDA, as small as DLPack allows."""

import ctypes as c

import numpy as np

cuda = c.CDLL("libcuda.so")
cuda.standin_count.restype = c.c_uint64
_CODES = {"i": 0, "f": 2, "c": 5}
_lent = {}


def call(name, *arguments):
    assert getattr(cuda, name)(*arguments) == 0


def count(name):
    return cuda.standin_count(name.encode())


class Tensor(c.Structure):
    _fields_ = (
        ("data", c.c_uint64),
        ("device", c.c_int32 * 2),
        ("ndim", c.c_int32),
        ("kind", c.c_uint8 * 2),
        ("lanes", c.c_uint16),
        ("shape", c.POINTER(c.c_int64)),
        ("strides", c.POINTER(c.c_int64)),
        ("byte_offset", c.c_uint64),
    )


Deleter = c.CFUNCTYPE(None, c.c_void_p)


class Unversioned(c.Structure):
    _fields_ = (("tensor", Tensor), ("owner", c.c_void_p), ("deleter", Deleter))


class Versioned(c.Structure):
    _fields_ = (
        ("version", c.c_uint32 * 2),
        ("owner", c.c_void_p),
        ("deleter", Deleter),
        ("flags", c.c_uint64),
        ("tensor", Tensor),
    )


def _api(name, result, *arguments):
    return c.PYFUNCTYPE(result, *arguments)((name, c.pythonapi))


_new_capsule = _api("PyCapsule_New", c.py_object, c.c_void_p, c.c_char_p, c.c_void_p)
_pointer = _api("PyCapsule_GetPointer", c.c_void_p, c.py_object, c.c_char_p)
_rename = _api("PyCapsule_SetName", c.c_int, c.py_object, c.c_char_p)
_NAMES = {True: b"dltensor_versioned", False: b"dltensor"}
_USED = {True: b"used_dltensor_versioned", False: b"used_dltensor"}


def bind(gpu):
    context = c.c_void_p()
    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", c.byref(context), gpu)
    call("cuCtxSetCurrent", context)


class Array:
    is_versioned = True
    is_read_only = False
    _end = None

    def __init__(self, gpu, address, dtype, shape, strides):
        self.gpu, self.address, self.dtype = gpu, address, np.dtype(dtype)
        self.shape, self.strides = tuple(shape), tuple(strides)

    def __del__(self):
        if self._end:
            self._end()

    def __dlpack_device__(self):
        return 2, self.gpu

    def __dlpack__(self, *, stream, **newer):
        assert stream == 1
        if newer and not self.is_versioned:
            raise TypeError("max_version")
        lists = [(c.c_int64 * len(it))(*it) for it in (self.shape, self.strides)]
        kind = _CODES[self.dtype.kind], 8 * self.dtype.itemsize
        tensor = Tensor(self.address - 64, (2, self.gpu), len(self.shape), kind, 1, *lists, 64)
        managed = Unversioned(tensor)
        if self.is_versioned:
            managed = Versioned((1, 0), flags=self.is_read_only, tensor=tensor)
        _lent[id(managed)] = managed, lists
        return _new_capsule(c.addressof(managed), _NAMES[self.is_versioned], None)

    def get(self):
        size = sum((n - 1) * step for n, step in zip(self.shape, self.strides, strict=True)) + 1
        if 0 in self.shape:
            return np.empty(self.shape, self.dtype)
        flat = np.empty(size, self.dtype)
        bind(self.gpu)
        address, length = c.c_uint64(self.address), c.c_size_t(flat.nbytes)
        call("cuMemcpyDtoH_v2", c.c_void_p(flat.ctypes.data), address, length)
        steps = [step * flat.itemsize for step in self.strides]
        return np.lib.stride_tricks.as_strided(flat, self.shape, steps).copy()


def put(a, order="C", gpu=0):
    """The upload is only queued, on the default stream."""
    a, address = np.asarray(a, order=order), c.c_uint64()
    bind(gpu)
    call("cuMemAlloc_v2", c.byref(address), c.c_size_t(max(a.nbytes, 1)))
    call("cuMemcpyHtoDAsync_v2", address, c.c_void_p(a.ctypes.data), c.c_size_t(a.nbytes), None)
    return Array(gpu, address.value, a.dtype, a.shape, [step // a.itemsize for step in a.strides])


def from_dlpack(other):
    is_versioned = Array.is_versioned
    capsule = other.__dlpack__(stream=1, max_version=(1, 0) if is_versioned else None)
    pointer = _pointer(capsule, _NAMES[is_versioned])
    managed = (Versioned if is_versioned else Unversioned).from_address(pointer)
    _rename(capsule, _USED[is_versioned])
    t = managed.tensor
    dtype = {code: kind for kind, code in _CODES.items()}[t.kind[0]] + str(t.kind[1] // 8)
    array = Array(
        t.device[1], t.data + t.byte_offset, dtype, t.shape[: t.ndim], t.strides[: t.ndim]
    )
    array._end = lambda: managed.deleter(pointer)
    return array
