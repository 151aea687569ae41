"""An app that leans on OpenCL's finer points. All that it prints must be the same under ndtune."""

import hashlib
import sys
import threading
import time
import warnings

import numpy as np
import pyopencl as cl

N = 1 << 16
SOURCE = """
// Slow unless it is rewritten, so that the outcome does not depend on the machine.
#ifdef NDTUNE_TURNS
#define ROUNDS 0
#else
#define ROUNDS 400
#endif
typedef int number;
__kernel void blend(__global const number* in, __global number* out, int add) {
  const size_t i = get_global_id(0);
  uint noise = in[i];
  for (int j = 0; j < ROUNDS; ++j) noise = noise * noise | 1;
  out[i] = in[i] % 1000 * 3 + add + (ROUNDS > 0 && noise == -2 - add);
}
__kernel void grouped(__global int* out) { out[get_global_id(0)] += get_local_id(0); }
"""

warnings.simplefilter("ignore", cl.CompilerWarning)  # some drivers log every build
platforms = cl.get_platforms()
devices = [device for platform in platforms for device in platform.get_devices()]
context = cl.Context([max(devices, key=lambda device: bool(device.type & cl.device_type.GPU))])
queue = cl.CommandQueue(context)
program = cl.Program(context, SOURCE).build()
blend = cl.Kernel(program, "blend")
host = np.arange(N, dtype=np.int32)


def buffer():
    return cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=host)


def show(what, data, on=queue):
    values = np.empty_like(host)
    cl.enqueue_copy(on, values, data)
    print(what, hashlib.sha256(values.tobytes()).hexdigest()[:12])


def launch(kernel, source, target, add, on=queue, **options):
    kernel.set_args(source, target, np.int32(add))
    return cl.enqueue_nd_range_kernel(on, kernel, [N], None, **options)


# The first launch waits for something that only the host can do.
a, b = buffer(), buffer()
gate = cl.UserEvent(context)
event = launch(blend, a, b, 1, wait_for=[gate])
print("held", event.command_execution_status > 0, event.command_type, event.command_queue == queue)
gate.set_status(cl.command_execution_status.COMPLETE)
show("first", b)

for step in range(40):
    launch(blend, *((b, a) if step % 2 == 0 else (a, b)), step)
show("changing arguments", b)
launch(blend, b, b, 5)
show("in place", b)
blend.set_args(a, b, np.int32(9))
cl.enqueue_nd_range_kernel(queue, blend, [N // 2], None, global_work_offset=[100])
show("offset", b)
cl.Kernel(program, "grouped")(queue, [N], [8], b)
show("grouped", b)

unordered = cl.CommandQueue(context, properties=1)
done = [launch(blend, a, b, 2, unordered)]
done = [launch(blend, b, a, 3, unordered, wait_for=done)]
unordered.finish()
show("out of order", a)

try:
    cl.enqueue_nd_range_kernel(queue, cl.Kernel(program, "blend"), [N], None)
except cl.Error as error:
    print("unset arguments", error.code)

binary = cl.Program(context, context.devices, program.binaries).build()
launch(cl.Kernel(binary, "blend"), a, b, 4)
show("binary", b)


def work(data, add):
    own_queue, own_kernel, source = cl.CommandQueue(context), cl.Kernel(program, "blend"), buffer()
    for _ in range(10):
        launch(own_kernel, source, data, add, own_queue)
    own_queue.finish()


targets = [buffer() for _ in range(4)]
threads = [threading.Thread(target=work, args=(data, i)) for i, data in enumerate(targets)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
for data in targets:
    show("thread", data)

del event, done, gate, unordered, binary, threads, thread, targets, data
time.sleep(0.2)  # drivers let go of finished commands in the background
print("references", blend.reference_count, program.reference_count, a.reference_count)
blend = program = a = b = None
print("context", context.reference_count)
print("its own complaint", file=sys.stderr)
sys.exit(7)
