"""A program for `ndtune run` whose kernels are all PyOpenCL's. It prints a hash of its results."""

import hashlib
import sys

import numpy as np
import pyopencl as cl
import pyopencl.array
import pyopencl.clmath
from opencl import find_device

kind, count, steps = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
queue = cl.CommandQueue(cl.Context([find_device(kind)[1]]))
random = np.random.default_rng(1)
x, y = (cl.array.to_device(queue, random.random(count, dtype=np.float32)) for _ in range(2))
for _ in range(steps):
    y += x
    y *= np.float32(0.5)
    x *= y
    x += np.float32(0.25)
y = cl.clmath.sin(y)
print(hashlib.sha256(y.get().tobytes()).hexdigest(), cl.array.sum(y).get())
