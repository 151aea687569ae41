"""Tuned bundled kernels beside CLBlast and, on a GPU, beside PyTorch's copy, sum and cuBLAS.

Everything is timed alike: by the host's clock, over a burst of launches, in interleaved rounds.
"""

import argparse
import ctypes
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bundled import LARGE
from common import print_heading, print_row, print_target, settings_of, tune
from opencl import profiling_queue
from served import Served

CPU_SIZES = {"reduction": "n:67108864", "matmul": "m:1024,n:1024,k:1024"}
Contender = tuple[Callable[[], object], Callable[[], object]]  # how to launch, and how to wait


def race(contenders: dict[str, Contender]) -> dict[str, float]:
    """Median microseconds per launch."""
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(8):
        for name, (launch, wait) in contenders.items():
            burst = min(max(int(5e4 / samples[name][-1]), 2), 100) if samples[name] else 1
            start = time.perf_counter()
            for _ in range(burst):
                launch()
            wait()
            samples[name].append(1e6 * (time.perf_counter() - start) / burst)
    return {name: statistics.median(times[2:]) for name, times in samples.items()}


def clblast(ours: Served, size: dict[str, int]) -> Contender:
    """The same sum or product, on the same buffers."""
    library = ctypes.CDLL("libclblast.so.1")
    queue = ctypes.byref(ctypes.c_void_p(ours.queue.int_ptr))
    length = ctypes.c_size_t

    def at(name: str, *stride: int) -> list[Any]:
        return [ctypes.c_void_p(ours.args[name].int_ptr), length(0), *map(length, stride)]

    if "m" in size:
        m, n, k = size["m"], size["n"], size["k"]
        row_major, plain, one, zero = 101, 111, ctypes.c_float(1), ctypes.c_float(0)
        function = library.CLBlastSgemm
        arguments = [row_major, plain, plain, length(m), length(n), length(k), one]
        arguments += [*at("a", k), *at("b", n), zero, *at("c", n)]
    else:
        function, arguments = library.CLBlastSsum, [length(size["n"]), *at("out"), *at("in", 1)]

    def launch() -> None:
        if status := function(*arguments, queue, None):
            raise RuntimeError(f"CLBlast failed with {status}")

    return launch, ours.queue.finish


def torch_ceiling(name: str) -> tuple[str, Contender, float]:
    """Its label, how to run it, and the share of its speed that we aim for."""
    import torch

    wait = torch.cuda.synchronize
    if name == "reduction":
        values = torch.rand(1 << 28, device="cuda")
        return "torch.sum", (values.sum, wait), 1
    if name == "matmul":
        torch.backends.cuda.matmul.allow_tf32 = False
        a, b, c = torch.rand(3, 4096, 4096, device="cuda")
        return "cuBLAS fp32", (lambda: torch.mm(a, b, out=c), wait), 0.75
    source, target = torch.rand(2, 512**3 * (2 if name == "leapfrog3d" else 1), device="cuda")
    return "a copy of as many bytes", (lambda: target.copy_(source), wait), 0.85


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=["gpu", "cpu"])
    kind = parser.parse_args().device
    names = [*CPU_SIZES, "upstream3d", "leapfrog3d"] if kind == "gpu" else list(CPU_SIZES)
    sizes = LARGE if kind == "gpu" else CPU_SIZES
    queue = profiling_queue(kind)

    print_heading("kernel", "size", "winner", "ours µs", "peer", "its µs", "our speed / its")
    shares = []
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            answer, _ = tune(Path(folder), name, kind, "--size", sizes[name])
        ours = Served(queue, answer)
        contenders: dict[str, Contender] = {"ours": (ours, queue.finish)}
        targets: dict[str, float] = {}
        if name in CPU_SIZES:
            contenders["CLBlast"], targets["CLBlast"] = clblast(ours, answer["size"]), 1
        if kind == "gpu":
            label, contender, target = torch_ceiling(name)
            contenders[label], targets[label] = contender, target
        times = race(contenders)
        for peer, target in targets.items():
            share = times[peer] / times["ours"]
            shares.append((f"{name} against {peer}", share, target))
            cells = [f"{times['ours']:.0f}", peer, f"{times[peer]:.0f}", f"{share:.2f}"]
            print_row(name, sizes[name], settings_of(answer), *cells)
    print()
    for what, share, target in shares:
        print_target(what, share, least=target)


if __name__ == "__main__":
    main()
