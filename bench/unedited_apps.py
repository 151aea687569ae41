"""Whole programs under `ndtune run`: results, wall time, and the cost of passing through.

CLBlast's test programs (Debian: clblast-tests) and clpeak must be on the PATH.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import Any

from common import NDTUNE, ROOT, cold_environment, print_heading, print_row, print_target
from opencl import find_device

BUILD = Path(NDTUNE).parent
Command = Sequence[str | Path]


def call(command: Command, folder: Path, interposed: bool) -> tuple[str, Any, float]:
    """The program's output, ndtune's table, and the wall time of everything."""
    prefix: Command = [NDTUNE, "run", "--json", "--state", folder / "state", "--"]
    start = time.perf_counter()
    done = subprocess.run(
        [*(prefix if interposed else []), *command],
        env=cold_environment(folder),
        capture_output=True,
        text=True,
        check=False,
    )
    wall = time.perf_counter() - start
    if done.returncode != 0:
        raise RuntimeError(f"{command} failed:\n{done.stderr[-3000:]}")
    return done.stdout, json.loads(done.stderr.splitlines()[-1]) if interposed else [], wall


def verdicts(output: str) -> object:
    """Of CLBlast's correctness tests, which compare with a BLAS on the host."""
    return re.findall(r"(\d+) test\(s\) (passed|failed)", output)


def compare(name: str, command: Command, results: Any = str) -> float:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        call(command, folder, False)  # fills the driver's cache
        plain, _, plain_wall = call(command, folder, False)
        first, _, first_wall = call(command, folder, True)
        later, table, later_wall = call(command, folder, True)
    same = "no results" if results is None else results(plain) == results(first) == results(later)
    print(f"\n{name}: {plain_wall:.2f} s alone, {first_wall:.2f} s recorded and tuned, ", end="")
    print(f"{later_wall:.2f} s at the next run. Results unchanged: {same}")
    print_heading("Kernel", "Share", "Launches changed", "Before (us)", "After (us)", "Left alone")
    for row in table[:6]:
        times = (f"{row[key]:.1f}" if row[key] else "" for key in ("before_us", "after_us"))
        changed = f"{row['changed']} of {row['launches']}"
        print_row(row["kernel"], f"{row['share']:.0%}", changed, *times, row["left_alone"] or "")
    return plain_wall / later_wall


def pass_through() -> None:
    with tempfile.TemporaryDirectory() as temporary:
        runs = [
            call([BUILD / "bench" / "launch_cost"], Path(temporary), i % 2 == 1)[0].split()
            for i in range(16)
        ]
    for column, what in enumerate(["without an event", "with an event"]):
        alone, through = (sorted(float(run[column]) for run in runs[i::2]) for i in range(2))
        print(f"- us a launch {what}: {alone} alone, {through} under ndtune run")
        print_target("us added, in the median", median(through) - median(alone), most=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["gpu", "cpu"])
    parser.add_argument("--only", nargs="*", help="these programs")
    arguments = parser.parse_args()
    kind, gpu = arguments.kind, arguments.kind == "gpu"
    platform = str(find_device(kind)[0])
    arrays: Command = [sys.executable, ROOT / "bench" / "pyopencl_arrays.py", kind]
    programs: dict[str, tuple[Command, Any]] = {
        "advection": (
            [BUILD / "examples" / "advection", *(["512", "10000"] if gpu else ["96", "5000"])],
            str,
        ),
        "pyopencl": ([*arrays, *(["67108864", "1000"] if gpu else ["1048576", "50"])], str),
        "clblast": (
            [*arrays, *(["67108864", "1000"] if gpu else ["1048576", "50"]), "clblast"],
            str,
        ),
        "clblast_test_xaxpy": (["clblast_test_xaxpy", "-platform", platform], verdicts),
        "clpeak": (["clpeak", "-p", platform, "--global-bandwidth", "--compute-sp"], None),
    }
    gains = {
        name: compare(name, *program)
        for name, program in programs.items()
        if arguments.only is None or name in arguments.only
    }
    print()
    if "advection" in gains:
        print_target("The advection example, end to end", gains["advection"], least=1.5)
    pass_through()


if __name__ == "__main__":
    main()
