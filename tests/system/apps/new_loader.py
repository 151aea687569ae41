"""Sets a layer up as the Khronos loader does, and launches a kernel through it."""

import os
from ctypes import CDLL, CFUNCTYPE, POINTER, byref, c_int, c_size_t, c_uint, c_void_p

import pyopencl as cl

ENQUEUE_ND_RANGE_KERNEL = 59  # its place in the dispatch table

layer = CDLL(os.environ["OPENCL_LAYERS"])
count, table = c_uint(), POINTER(c_void_p)()
targets = (c_void_p * 256)()
print(layer.clInitLayerWithProperties(len(targets), targets, byref(count), byref(table), None))
context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue = cl.CommandQueue(context)
kernel = cl.Program(context, "kernel void layered() {}").build().layered
launch = CFUNCTYPE(c_int, *[c_void_p] * 9)(table[ENQUEUE_ND_RANGE_KERNEL])
print(launch(queue.int_ptr, kernel.int_ptr, 1, None, byref(c_size_t(8)), None, 0, None, None))
queue.finish()
print(layer.clDeinitLayer())
