"""Runs ndtune beside Kernel Tuner on the same kernels, spaces and data, with cold caches."""

import argparse
import json
import os
import sqlite3
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from common import (
    cold_environment,
    geometric_mean,
    print_heading,
    print_row,
    print_target,
    timed_json,
    tune,
)
from opencl import find_device
from problems import HERE, PROBLEMS, Problem
from referee import Referee

# With particle swarm, the best of Kernel Tuner's strategies on recorded spaces.
STRATEGIES = {"exhaustive": "brute_force", "search": "dual_annealing"}


@dataclass
class Run:
    wall: float
    ranked: list[Any]  # configurations, best first
    tried: list[Any]
    inner: float = 0  # Kernel Tuner's time without starting Python and loading data
    choosing: float = 0  # the share of the wall time for which the device awaited our search
    floor: float = 0  # see compile_floor
    pick: float = 0  # its best configuration's time, over the best known


def run_ndtune(folder: Path, kind: str, *options: str) -> Run:
    fresh = Path(tempfile.mkdtemp(dir=folder))
    answer, wall = tune(fresh, folder / "kernel.json", kind, *options)
    if not answer["verified"]:
        raise RuntimeError(f"ndtune did not verify its answer: {answer}")
    pick = {"params": answer["params"], "local": answer["launches"][0]["local"]}
    with closing(sqlite3.connect(fresh / "state" / "ndtune.db")) as database:
        (choosing,) = database.execute("SELECT choosing FROM jobs").fetchone()
        tried = [json.loads(row[0]) for row in database.execute("SELECT config FROM trials")]
    return Run(wall, [pick], tried, choosing=choosing / wall)


def run_peer(folder: Path, problem: Problem, kind: str, mode: str, strategy: str) -> Run:
    script = [sys.executable, str(HERE / "run_kernel_tuner.py")]
    arguments = [problem.name, kind, str(find_device(kind)[0]), str(folder), mode, strategy]
    env = cold_environment(Path(tempfile.mkdtemp(dir=folder)))
    found, wall = timed_json(script + arguments, env)
    distinct = {json.dumps(config) for config in found["ranked"]}
    return Run(wall, found["ranked"], list(map(json.loads, distinct)), found["seconds"])


def compile_floor(folder: Path, problem: Problem, configs: list[Any]) -> float:
    """The seconds that bare loops, one per core, need to launch every configuration once."""
    (folder / "configs.json").write_text(json.dumps(configs))
    command = [sys.executable, str(HERE / "compile_floor.py"), problem.name, str(folder)]
    env = cold_environment(Path(tempfile.mkdtemp(dir=folder)))
    cores = len(os.sched_getaffinity(0))
    with ThreadPoolExecutor(cores) as pool:
        loops = pool.map(lambda i: timed_json([*command, str(i), str(cores)], env), range(cores))
        return float(sum(seconds for seconds, _ in loops)) / cores


def compare(problem: Problem, arguments: argparse.Namespace) -> dict[str, Run]:
    """Every run of one problem."""
    kind = arguments.device
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "kernel.json").write_text(json.dumps(problem.manifest(kind)))
        referee = Referee(problem, kind)
        referee.save_data(folder)
        runs = {}
        for search in arguments.searches:
            options = ["--exhaustive"] if search == "exhaustive" else []
            ours = runs[f"{search} ndtune"] = run_ndtune(folder, kind, *options)
            if kind == "cpu":
                ours.floor = compile_floor(folder, problem, ours.tried)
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
            name, f"{len(ours.tried)} / {len(theirs.tried)}", f"{ours.wall:.2f}",
            f"{theirs.wall:.1f}", f"{theirs.inner:.1f}", f"{ratios[-1]:.1f}",
            f"{ours.pick:.3f}", f"{theirs.pick:.3f}",
        )  # fmt: skip
    target = {("gpu", "checked"): 10, ("gpu", "fastest"): 2, ("cpu", "checked"): 4}
    print()
    print_target("geometric mean", geometric_mean(ratios), least=target.get((kind, mode), 1))
    if kind == "cpu":
        floors = {name: runs[f"{search} ndtune"].floor for name, runs in results.items()}
        print("- floors, s:", ", ".join(f"{name} {floor:.1f}" for name, floor in floors.items()))
        best = geometric_mean(results[n][f"{search} {mode}"].wall / floors[n] for n in floors)
        print(f"- the ratio that a tuner at those floors would have: {best:.2f}")


def report_repeats(results: dict[str, dict[str, Run]]) -> None:
    print("\n### repeated default runs")
    print_heading("kernel", "runs", "median s", "best pick", "worst pick", "most % choosing")
    for name, runs in results.items():
        repeats = [run for label, run in runs.items() if label.startswith("repeat")]
        picks = [run.pick for run in repeats]
        wall = np.median([run.wall for run in repeats])
        choosing = f"{100 * max(run.choosing for run in repeats):.1f}"
        print_row(
            name, len(picks), f"{wall:.2f}", f"{min(picks):.3f}", f"{max(picks):.3f}", choosing
        )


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
