"""A program for `ndtune run` whose kernels are all PyOpenCL's or CLBlast's. Prints a hash.

Usage: pyopencl_arrays.py gpu|cpu COUNT STEPS [clblast]
"""

import ctypes
import hashlib
import sys
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array
import pyopencl.clmath
from opencl import find_device

kind, count, steps = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
queue = cl.CommandQueue(cl.Context([find_device(kind)[1]]))
random = np.random.default_rng(1)
x, y = (cl.array.to_device(queue, random.random(count, dtype=np.float32)) for _ in range(2))

if sys.argv[4:] == ["clblast"]:
    blas = ctypes.CDLL("libclblast.so.1")
    whole = [ctypes.c_size_t(0), ctypes.c_size_t(1)]
    buffers: list[Any] = [x.base_data, y.base_data]
    xs, ys = ([ctypes.c_void_p(buffer.int_ptr), *whole] for buffer in buffers)
    n, half = ctypes.c_size_t(count), ctypes.c_float(0.5)
    on = [ctypes.byref(ctypes.c_void_p(queue.int_ptr)), None]
    for _ in range(steps):
        blas.CLBlastSaxpy(n, half, *xs, *ys, *on)
        blas.CLBlastSscal(n, half, *ys, *on)
        blas.CLBlastSswap(n, *xs, *ys, *on)
else:
    for _ in range(steps):
        y += x
        y *= np.float32(0.5)
        x *= y
        x += np.float32(0.25)
    y = cl.clmath.sin(y)
    print(cl.array.sum(y).get())
print(hashlib.sha256(y.get().tobytes()).hexdigest())
