"""Launches a served answer with PyOpenCL, as an app would."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl
from common import ROOT
from opencl import upload

TYPES = {"float": np.float32, "uint": np.uint32, "ulong": np.uint64}


class Served:
    """For bundled kernels on floats and unsigned integers, whose counts are plain products."""

    def __init__(self, queue: Any, answer: Any) -> None:
        folder: Path = ROOT / "kernels" / answer["kernel"]
        manifest = json.loads((folder / "kernel.json").read_text())
        source = (folder / manifest["source"]).read_text()
        program = cl.Program(queue.context, source).build(answer["options"])
        self.queue = queue
        self.args = {arg["name"]: self.make(arg, answer) for arg in manifest["args"]}
        self.stages = []
        for launch in answer["launches"]:
            kernel = cl.Kernel(program, launch["entry"])
            kernel.set_args(*(self.args[name] for name in launch.get("args", self.args)))
            self.stages.append((kernel, launch["global"], launch["local"]))

    def make(self, arg: Any, answer: Any) -> Any:
        name, kind = arg["name"], TYPES[arg["type"]]
        amount = {**answer["counts"], **answer.get("values", {})}.get(name)
        if amount is None:
            written = arg.get("count", arg.get("value"))
            factors = written.split(" * ") if isinstance(written, str) else []
            amount = math.prod(answer["size"][f] for f in factors) if factors else written
        if "local" in arg:
            return cl.LocalMemory(amount * np.dtype(kind).itemsize)
        if "count" in arg:
            return upload(self.queue, np.random.default_rng(1).random(amount, dtype=np.float32))
        return kind(amount)

    def __call__(self) -> list[Any]:
        return [cl.enqueue_nd_range_kernel(self.queue, *stage) for stage in self.stages]
