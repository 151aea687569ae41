"""One launch on a buffer that is closed to the host."""

import numpy as np
import pyopencl as cl

SOURCE = "kernel void twice(global int* a) { a[get_global_id(0)] *= 2; }"
context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue = cl.CommandQueue(context)
flags = cl.mem_flags.COPY_HOST_PTR | cl.mem_flags.HOST_NO_ACCESS
data = cl.Buffer(context, flags, hostbuf=np.arange(4096, dtype=np.int32))
cl.Program(context, SOURCE).build().twice(queue, [4096], None, data)
queue.finish()
