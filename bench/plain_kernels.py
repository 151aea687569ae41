"""Unedited one-item-per-element kernels: the served rewrite against a NULL local size.

Each gets the manifest of `ndtune init`, at a larger size. PyOpenCL then builds, compares and times
both launches, independently of the tuner.
"""

import argparse
import json
import math
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl
from common import (
    NDTUNE,
    ROOT,
    cold_environment,
    geometric_mean,
    print_heading,
    print_row,
    print_target,
    timed_json,
    tune,
)
from opencl import interleaved_times, profiling_queue, upload

KERNELS = {
    "maps": ["add", "invert", "waves", "widen", "gather"],
    "images": ["grey", "sobel", "box", "transpose"],
    "stencils": ["jacobi", "laplace", "upstream", "upstream_modulo"],
}
LENGTHS = {"gpu": [1 << 27, 8192, 512], "cpu": [1 << 22, 2048, 96]}
PRIMES = {"gpu": 16777213, "cpu": 4194301}
TABLE = 1 << 16
TYPES = {"float": np.float32, "int": np.int32, "uint": np.uint32, "short": np.int16}


def write_manifest(folder: Path, file: str, entry: str, lengths: list[int]) -> Any:
    source = shutil.copy(ROOT / "bench" / "plain" / f"{file}.cl", folder)
    subprocess.run([NDTUNE, "init", source, "--entry", entry], check=True, capture_output=True)
    manifest = json.loads((folder / "kernel.json").read_text())
    variables = manifest["sizes"][0]
    manifest["sizes"] = [dict.fromkeys(variables, lengths[len(variables) - 1])]
    if entry == "gather":
        manifest["args"][0]["count"] = TABLE
        manifest["args"][1]["fill"] = {"range": [0, TABLE - 1]}
    (folder / "kernel.json").write_text(json.dumps(manifest))
    return manifest


def host_value(arg: Any, size: dict[str, int]) -> Any:
    kind = TYPES.get(arg["type"], np.uint8)
    if "value" in arg:
        return kind(size.get(arg["value"], arg["value"]))
    count = arg["count"] if isinstance(arg["count"], int) else math.prod(size.values())
    count *= 4 if arg["type"] == "uchar4" else 1
    random = np.random.default_rng(count)
    if kind is np.float32:
        return random.random(count, dtype=np.float32)
    return random.integers(0, TABLE if "fill" in arg else 128, count, dtype=kind)


def compare(queue: Any, manifest: Any, source: str, answers: list[Any]) -> list[float]:
    """The times of the NULL-local launch and of each answer, whose outputs must agree."""
    size = manifest["sizes"][0]
    values = [host_value(arg, size) for arg in manifest["args"]]
    args = [upload(queue, value) if value.ndim else value for value in values]
    output = max(i for i, value in enumerate(values) if value.ndim)
    plain: Any = {"options": "", "launches": [{"global": list(size.values()), "local": None}]}
    launches, outputs = [], []
    for answer in [plain, *answers]:
        program = cl.Program(queue.context, answer.get("code", source)).build(answer["options"])
        kernel = cl.Kernel(program, manifest["name"])
        kernel.set_args(*args)
        shape = answer["launches"][0]
        call = (queue, kernel, shape["global"], shape["local"])
        launches.append(lambda call=call: [cl.enqueue_nd_range_kernel(*call)])
        cl.enqueue_copy(queue, args[output], values[output])
        launches[-1]()
        outputs.append(np.empty_like(values[output]))
        cl.enqueue_copy(queue, outputs[-1], args[output])
        if not np.array_equal(outputs[-1], outputs[0]):
            np.testing.assert_allclose(outputs[-1], outputs[0], rtol=1e-5, atol=1e-5)
    return interleaved_times(queue, launches, 15)


def measure(queue: Any, kind: str, file: str, entry: str, lengths: list[int]) -> float:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        manifest = write_manifest(folder, file, entry, lengths)
        own, wall = tune(folder, folder / "kernel.json", kind)
        command = [NDTUNE, "get", entry, "--device", kind, "--rewrite", "--json"]
        served, _ = timed_json([*command, "--state", folder / "state"], cold_environment(folder))
        null, *times = compare(queue, manifest, (folder / f"{file}.cl").read_text(), [own, served])
    rewrite = served.get("rewrite", {"work_per_item": ["none"], "contiguous": False})
    print_row(
        f"`{entry}`",
        "x".join(map(str, served["size"].values())),
        f"{null:.0f}",
        *(f"{null / time:.2f}" for time in times),
        "x".join(map(str, rewrite["work_per_item"])) + " contiguous" * rewrite["contiguous"],
        f"{wall:.1f}",
    )
    return null / times[-1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["gpu", "cpu"])
    parser.add_argument("--only", nargs="*", help="these kernels")
    arguments = parser.parse_args()
    kind = arguments.kind
    queue = profiling_queue(kind)
    print(f"Unedited kernels on {queue.device.name}")
    print_heading("Kernel", "Size", "NULL (us)", "Own source", "Rewritten", "Work", "Tuning (s)")
    gains = {
        entry: measure(queue, kind, file, entry, LENGTHS[kind])
        for file, entries in KERNELS.items()
        for entry in entries
        if not arguments.only or entry in arguments.only
    }
    prime = measure(queue, kind, "maps", "add", [PRIMES[kind]])
    print()
    print_target("Geometric mean, without the prime", geometric_mean(gains.values()), least=1.3)
    print_target("The least gain", min(gains.values()), least=1)
    print_target("At the prime size", prime, least=20)
    for entry in ("upstream", "upstream_modulo"):
        if entry in gains:
            print_target(f"3-D advection as {entry}", gains[entry], least=1.8)


if __name__ == "__main__":
    main()
