"""Runs the examples and bench/client_bench.cpp against a daemon that has tuned saxpy."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from common import NDTUNE, ROOT, cold_environment, daemon, print_target, tune

BUILD = Path(NDTUNE).parent
SAXPY = ROOT / "examples" / "saxpy"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=["gpu", "cpu"], help="gpu, if there is one")
    kind = parser.parse_args().device
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for kernel in (SAXPY, "reduction"):
            tune(folder, kernel, kind, "--budget", "6s")
        env = {**cold_environment(folder), "NDTUNE_STATE": str(folder / "state")}
        # So short a budget keeps the jobs that these lookups cause from disturbing them.
        with daemon(folder, "--kernels", folder, "--budget", "1ms") as url:
            examples: list[list[str | Path]] = [
                [BUILD / "examples/saxpy_plain", SAXPY / "saxpy.cl"],
                [BUILD / "examples/saxpy_tuned", SAXPY / "saxpy.cl"],
                [BUILD / "examples/reduce"],
                [sys.executable, SAXPY / "over_rest.py", url],
            ]
            for command in examples:
                output = subprocess.check_output(command, env=env, text=True)
                print(f"- {Path(command[0]).name}: {output}", end="")
            benchmark = [str(BUILD / "bench/client_bench"), "--benchmark_format=json"]
            runs = json.loads(subprocess.check_output(benchmark, env=env))["benchmarks"]

    for run in runs:
        name = run["name"]
        if "error_message" in run:
            raise RuntimeError(f"{name}: {run['error_message']}")
        if name.startswith("repeated"):
            label = f"{name}, {run['allocations']:.0f} allocations, ns"
            print_target(label, run["cpu_time"], most=50)
        elif name.startswith("first"):
            label = f"first lookup, after {run['open_ms']:.2f} ms to open, ms"
            print_target(label, run["real_time"] / 1e6, most=1)
        elif name.startswith("new_size"):
            print(f"- lookup of a new size, ns: {run['cpu_time']:.0f}")
        else:
            for bare in ("bare_ns", "with_arguments_ns"):
                label = f"enqueue, {run['library_ns']:.0f} ns over {bare} {run[bare]:.0f}"
                print_target(label, run["library_ns"] / run[bare], most=1.02)


if __name__ == "__main__":
    main()
