"""Prepares a problem's data and launches its configurations, independently of both tuners."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl
from opencl import Launch, interleaved_times, profiling_queue, upload
from problems import Problem


def random_fill(count: int, argument: int) -> Any:
    """An argument's floats under the default fill; see tuner/worker/buffer_operations.cl."""
    seed = np.uint32((argument + 1) * 0x632BE5AB % 2**32)
    x = np.arange(count, dtype=np.uint32) * np.uint32(0x9E3779B9) + seed
    x = (x ^ (x >> 16)) * np.uint32(0x85EBCA6B)
    x = (x ^ (x >> 13)) * np.uint32(0xC2B2AE35)
    x ^= x >> 16
    return ((x >> 9).astype(np.float32) + np.float32(0.5)) * np.float32(2**-23)


class Referee:
    def __init__(self, problem: Problem, kind: str) -> None:
        self.problem = problem
        self.programs: dict[str, Any] = {}
        self.n = problem.sizes[kind]
        self.queue = profiling_queue(kind)
        count = self.n**problem.dimensions
        self.arrays = [random_fill(count, i) for i in range(problem.inputs + 1)]
        self.buffers = [upload(self.queue, array) for array in self.arrays]

    def save_data(self, folder: Path) -> None:
        """Writes the inputs, and the output of the default configuration."""
        defaults = {name: values[0] for name, values in self.problem.params.items()}
        self.launcher({"params": defaults, "local": None})()
        cl.enqueue_copy(self.queue, self.arrays[-1], self.buffers[-1])
        for i, array in enumerate(self.arrays):
            np.save(folder / ("result.npy" if i == self.problem.inputs else f"in{i}.npy"), array)

    def launcher(self, config: Any) -> Launch:
        problem, params = self.problem, config["params"]
        options = " ".join(f"-D{name}={value}" for name, value in sorted(params.items()))
        if options not in self.programs:
            self.programs[options] = cl.Program(self.queue.context, problem.code()).build(options)
        kernel = cl.Kernel(self.programs[options], problem.name)
        kernel.set_args(*self.buffers, *[np.int32(self.n)] * problem.scalars)
        local: Any = config["local"] if problem.local else [params[a] for a in problem.axes()]
        steps = local or [1] * problem.dimensions
        size = [
            math.ceil(self.n / (step * math.prod(params[d] for d in divisors))) * step
            for step, divisors in zip(steps, problem.per_item, strict=False)
        ]
        return lambda: [cl.enqueue_nd_range_kernel(self.queue, kernel, tuple(size), local)]

    def times(self, configs: list[Any]) -> list[float]:
        keys = [json.dumps(config, sort_keys=True) for config in configs]
        distinct = sorted(set(keys))
        launches = [self.launcher(json.loads(key)) for key in distinct]
        rough = sum(interleaved_times(self.queue, launches, 1))
        times = interleaved_times(self.queue, launches, min(max(int(1e6 / rough), 11), 301))
        return [times[distinct.index(key)] for key in keys]
