"""Times launches with PyOpenCL, independently of any tuner."""

import statistics
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyopencl as cl

Launch = Callable[[], list[Any]]


def find_device(kind: str) -> tuple[int, Any]:
    """The first GPU or CPU, and the index of its platform."""
    wanted = cl.device_type.GPU if kind == "gpu" else cl.device_type.CPU
    for index, platform in enumerate(cl.get_platforms()):
        for device in platform.get_devices():
            if device.type & wanted:
                return index, device
    raise SystemExit(f"there is no OpenCL {kind}")


def profiling_queue(kind: str) -> Any:
    context = cl.Context([find_device(kind)[1]])
    return cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)


def upload(queue: Any, array: Any) -> Any:
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    return cl.Buffer(queue.context, flags, hostbuf=array)


def interleaved_times(queue: Any, launches: Sequence[Launch], rounds: int) -> list[float]:
    """The median microseconds of each, from its first command's start to its last one's end."""
    events: list[list[list[Any]]] = [[] for _ in launches]
    order = np.random.default_rng(1)
    for _ in range(rounds + 1):
        for i in order.permutation(len(launches)):
            events[i].append(launches[i]())
    queue.finish()
    return [
        statistics.median(1e-3 * (run[-1].profile.end - run[0].profile.start) for run in runs[1:])
        for runs in events
    ]
