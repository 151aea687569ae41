"""Runs ndtune beside Kernel Tuner on the same kernels, spaces and data, with cold caches."""

import argparse
import json
import math
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl
from common import (
    cold_environment,
    geometric_mean,
    print_heading,
    print_row,
    print_target,
    timed_json,
    tune,
)
from opencl import Launch, find_device, interleaved_times, profiling_queue, upload
from problems import HERE, PROBLEMS, Problem

# With particle swarm, the best of Kernel Tuner's strategies on recorded spaces.
STRATEGIES = {"exhaustive": "brute_force", "search": "dual_annealing"}


def random_fill(count: int, argument: int) -> Any:
    """The floats that ndtune's default fill gives an argument; see tuner/worker/toolkit.cl."""
    seed = np.uint32((argument + 1) * 0x632BE5AB % 2**32)
    x = np.arange(count, dtype=np.uint32) * np.uint32(0x9E3779B9) + seed
    x = (x ^ (x >> 16)) * np.uint32(0x85EBCA6B)
    x = (x ^ (x >> 13)) * np.uint32(0xC2B2AE35)
    x ^= x >> 16
    return ((x >> 9).astype(np.float32) + np.float32(0.5)) * np.float32(2**-23)


class Referee:
    """Prepares a problem's data, and times the tuners' picks again."""

    def __init__(self, problem: Problem, kind: str, folder: Path) -> None:
        self.problem = problem
        self.n = problem.sizes[kind]
        self.queue = profiling_queue(kind)
        arrays = [random_fill(self.n**problem.dimensions, i) for i in range(problem.inputs + 1)]
        self.buffers = [upload(self.queue, array) for array in arrays]
        defaults = {name: values[0] for name, values in problem.params.items()}
        self.launcher({"params": defaults, "local": None})()
        cl.enqueue_copy(self.queue, arrays[-1], self.buffers[-1])
        for i, array in enumerate(arrays):
            np.save(folder / ("result.npy" if i == problem.inputs else f"in{i}.npy"), array)

    def launcher(self, config: Any) -> Launch:
        problem, params = self.problem, config["params"]
        options = [f"-D{name}={value}" for name, value in params.items()]
        program = cl.Program(self.queue.context, problem.code()).build(options)
        kernel = cl.Kernel(program, problem.name)
        kernel.set_args(*self.buffers, *[np.int32(self.n)] * problem.scalars)
        local = config["local"] if problem.local else [params[a] for a in problem.axes()]
        steps = local or [1] * problem.dimensions
        size = [
            math.ceil(self.n / (step * math.prod(params[d] for d in divisors))) * step
            for step, divisors in zip(steps, problem.per_item, strict=False)
        ]
        return lambda: [cl.enqueue_nd_range_kernel(self.queue, kernel, size, local)]

    def times(self, configs: list[Any]) -> list[float]:
        keys = [json.dumps(config, sort_keys=True) for config in configs]
        distinct = sorted(set(keys))
        launches = [self.launcher(json.loads(key)) for key in distinct]
        rough = sum(interleaved_times(self.queue, launches, 1))
        times = interleaved_times(self.queue, launches, min(max(int(1e6 / rough), 11), 301))
        return [times[distinct.index(key)] for key in keys]


@dataclass
class Run:
    wall: float
    ranked: list[Any]  # configurations, best first
    trials: int
    inner: float = 0  # Kernel Tuner's time without starting Python and loading data
    pick: float = 0  # its best configuration's time, over the best known


def run_ndtune(folder: Path, kind: str, *options: str) -> Run:
    fresh = Path(tempfile.mkdtemp(dir=folder))
    answer, wall = tune(fresh, folder / "kernel.json", kind, *options)
    if not answer["verified"]:
        raise RuntimeError(f"ndtune did not verify its answer: {answer}")
    pick = {"params": answer["params"], "local": answer["launches"][0]["local"]}
    return Run(wall, [pick], sum(answer["trials"].values()))


def run_peer(folder: Path, problem: Problem, kind: str, mode: str, strategy: str) -> Run:
    script = [sys.executable, str(HERE / "run_kernel_tuner.py")]
    arguments = [problem.name, kind, str(find_device(kind)[0]), str(folder), mode, strategy]
    env = cold_environment(Path(tempfile.mkdtemp(dir=folder)))
    found, wall = timed_json(script + arguments, env)
    distinct = {json.dumps(config) for config in found["ranked"]}
    return Run(wall, found["ranked"], len(distinct), found["seconds"])


def compare(problem: Problem, arguments: argparse.Namespace) -> dict[str, Run]:
    """Every run of one problem."""
    kind = arguments.device
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "kernel.json").write_text(json.dumps(problem.manifest(kind)))
        referee = Referee(problem, kind, folder)
        runs = {}
        for search in arguments.searches:
            options = ["--exhaustive"] if search == "exhaustive" else []
            runs[f"{search} ndtune"] = run_ndtune(folder, kind, *options)
            for mode in arguments.modes:
                runs[f"{search} {mode}"] = run_peer(folder, problem, kind, mode, STRATEGIES[search])
        for i in range(arguments.repeats):
            runs[f"repeat {i}"] = run_ndtune(folder, kind)
        picks = [run.ranked[0] for run in runs.values()]
        times = referee.times(picks + [c for run in runs.values() for c in run.ranked[1:4]])
    for run, time_us in zip(runs.values(), times, strict=False):
        run.pick = time_us / min(times)
    return runs


def report(results: dict[str, dict[str, Run]], search: str, mode: str, kind: str) -> None:
    print(f"\n### {search}, against Kernel Tuner {mode}")
    print_heading(
        "kernel", "trials, ours / theirs", "ndtune s", "Kernel Tuner s", "of which tuning", "ratio",
        "our pick / best", "its pick / best",
    )  # fmt: skip
    ratios = []
    for name, runs in results.items():
        ours, theirs = runs[f"{search} ndtune"], runs[f"{search} {mode}"]
        ratios.append(theirs.wall / ours.wall)
        print_row(
            name, f"{ours.trials} / {theirs.trials}", f"{ours.wall:.2f}", f"{theirs.wall:.1f}",
            f"{theirs.inner:.1f}", f"{ratios[-1]:.1f}", f"{ours.pick:.3f}", f"{theirs.pick:.3f}",
        )  # fmt: skip
    target = {("gpu", "checked"): 10, ("gpu", "fastest"): 2, ("cpu", "checked"): 4}
    print()
    print_target("geometric mean", geometric_mean(ratios), least=target.get((kind, mode), 1))


def report_repeats(results: dict[str, dict[str, Run]]) -> None:
    print("\n### repeated default runs")
    print_heading("kernel", "runs", "median s", "best pick / best known", "worst pick / best known")
    for name, runs in results.items():
        repeats = [run for label, run in runs.items() if label.startswith("repeat")]
        picks = [run.pick for run in repeats]
        wall = np.median([run.wall for run in repeats])
        print_row(name, len(picks), f"{wall:.2f}", f"{min(picks):.3f}", f"{max(picks):.3f}")


def main() -> None:
    names = [problem.name for problem in PROBLEMS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=["gpu", "cpu"])
    parser.add_argument("--kernels", nargs="+", choices=names, default=names)
    parser.add_argument("--searches", nargs="*", choices=STRATEGIES, default=list(STRATEGIES))
    modes = ["checked", "fastest"]
    parser.add_argument("--modes", nargs="*", choices=modes, default=modes)
    parser.add_argument("--repeats", type=int, default=0, help="further default runs of ndtune")
    arguments = parser.parse_args()

    print(f"## ndtune and Kernel Tuner on {find_device(arguments.device)[1].name}")
    results = {p.name: compare(p, arguments) for p in PROBLEMS if p.name in arguments.kernels}
    for search in arguments.searches:
        for mode in arguments.modes:
            report(results, search, mode, arguments.device)
    if arguments.repeats:
        report_repeats(results)


if __name__ == "__main__":
    main()
