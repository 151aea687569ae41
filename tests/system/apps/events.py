"""Apps that break if anything is added to the order of their commands. The argument picks one."""

import mmap
import sys

import numpy as np
import pyopencl as cl

N = 1 << 20
SOURCE = "kernel void inc(global int* x) { x[get_global_id(0)] += 1; }"
PROPERTIES = cl.command_queue_properties
context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
inc = cl.Program(context, SOURCE).build().inc
host = np.arange(N, dtype=np.int32)


def buffer():
    return cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=host)


def out_of_order():
    """One launch waits for the host, which waits for a later one."""
    queue = cl.CommandQueue(context, properties=PROPERTIES.OUT_OF_ORDER_EXEC_MODE_ENABLE)
    first, second = buffer(), buffer()
    for _ in range(2):
        gate = cl.UserEvent(context)
        held = inc(queue, [N], None, first, wait_for=[gate])
        inc(queue, [N], None, second).wait()
        gate.set_status(cl.command_execution_status.COMPLETE)
        held.wait()


def cancelled():
    """A launch is cancelled through the user event that it waits for."""
    data, gate = buffer(), cl.UserEvent(context)
    event = inc(cl.CommandQueue(context), [N], None, data, wait_for=[gate])
    gate.set_status(-1)
    print(event.command_execution_status < 0)
    queue = cl.CommandQueue(context)
    inc(queue, [N], None, data)
    cl.enqueue_copy(queue, host, data)
    print(host[:3])


def reused():
    """As soon as a launch's event is complete, its memory is overwritten and then unmapped."""
    flags = PROPERTIES.OUT_OF_ORDER_EXEC_MODE_ENABLE | PROPERTIES.PROFILING_ENABLE
    queue = cl.CommandQueue(context, properties=flags)
    for _ in range(2):
        memory = mmap.mmap(-1, host.nbytes)
        memory.write(host.tobytes())
        data = cl.Buffer(context, cl.mem_flags.USE_HOST_PTR, hostbuf=memory)
        event = inc(queue, [N], None, data)
        event.wait()
        data.release()
        memory[-4:] = b"gone"
        del data, memory
        print(event.command_type, event.profile.end >= event.profile.start > 0)


globals()[sys.argv[1]]()
print("done")
