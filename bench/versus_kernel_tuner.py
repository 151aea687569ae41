"""Runs ndtune beside Kernel Tuner on the same kernels, spaces and data, with cold caches."""

import argparse
import json
import os
import sqlite3
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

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


Runs = dict[str, list[Run]]  # of one problem, by search and tuner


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


def compare(problem: Problem, arguments: argparse.Namespace) -> Runs:
    kind = arguments.device
    runs: Runs = defaultdict(list)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "kernel.json").write_text(json.dumps(problem.manifest(kind)))
        referee = Referee(problem, kind)
        referee.save_data(folder)
        for search in arguments.searches:
            options = ["--exhaustive"] if search == "exhaustive" else []
            for _ in range(1 if options else arguments.rounds):
                runs[f"{search} ndtune"].append(ours := run_ndtune(folder, kind, *options))
                if kind == "cpu":
                    ours.floor = compile_floor(folder, problem, ours.tried)
                for mode in arguments.modes:
                    theirs = run_peer(folder, problem, kind, mode, STRATEGIES[search])
                    runs[f"{search} {mode}"].append(theirs)
        runs["repeats"] = [run_ndtune(folder, kind) for _ in range(arguments.repeats)]
        every = [run for group in runs.values() for run in group]
        picks = [run.ranked[0] for run in every]
        times = referee.times(picks + [c for run in every for c in run.ranked[1:4]])
    for run, time_us in zip(every, times, strict=False):
        run.pick = time_us / min(times)
    return runs


def wall(runs: list[Run]) -> float:
    return fmean(run.wall for run in runs)


def report(results: dict[str, Runs], search: str, mode: str, kind: str) -> None:
    print(f"\n### {search}, against Kernel Tuner {mode}")
    print_heading(
        "kernel", "trials, ours / theirs", "ndtune s", "Kernel Tuner s", "of which tuning", "ratio",
        "our picks / best", "its picks / best",
    )  # fmt: skip
    pairs = {
        name: (runs[f"{search} ndtune"], runs[f"{search} {mode}"]) for name, runs in results.items()
    }
    for name, (ours, theirs) in pairs.items():
        print_row(
            name,
            " / ".join(f"{fmean(len(run.tried) for run in runs):.0f}" for runs in (ours, theirs)),
            f"{wall(ours):.2f}",
            f"{wall(theirs):.1f}",
            f"{fmean(run.inner for run in theirs):.1f}",
            f"{wall(theirs) / wall(ours):.1f}",
            *(" ".join(f"{run.pick:.3f}" for run in runs) for runs in (ours, theirs)),
        )
    target = {("gpu", "checked"): 10, ("gpu", "fastest"): 2, ("cpu", "checked"): 4}
    print()
    lead = geometric_mean(wall(theirs) / wall(ours) for ours, theirs in pairs.values())
    print_target("geometric mean", lead, least=target.get((kind, mode), 1))
    if kind == "cpu":
        floors = {name: fmean(run.floor for run in ours) for name, (ours, _) in pairs.items()}
        print("- floors, s:", ", ".join(f"{name} {floor:.1f}" for name, floor in floors.items()))
        best = geometric_mean(wall(pairs[name][1]) / floors[name] for name in floors)
        print(f"- the ratio that a tuner at those floors would have: {best:.2f}")


def report_repeats(results: dict[str, Runs]) -> None:
    print("\n### repeated default runs")
    print_heading("kernel", "runs", "mean s", "best pick", "worst pick", "most % choosing")
    for name, runs in results.items():
        repeats = runs["repeats"]
        picks = [run.pick for run in repeats]
        print_row(
            name, len(picks), f"{wall(repeats):.2f}", f"{min(picks):.3f}", f"{max(picks):.3f}",
            f"{100 * max(run.choosing for run in repeats):.1f}",
        )  # fmt: skip


def main() -> None:
    names = [problem.name for problem in PROBLEMS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=["gpu", "cpu"])
    parser.add_argument("--kernels", nargs="+", choices=names, default=names)
    parser.add_argument("--searches", nargs="*", choices=STRATEGIES, default=list(STRATEGIES))
    modes = ["checked", "fastest"]
    parser.add_argument("--modes", nargs="*", choices=modes, default=modes)
    parser.add_argument("--rounds", type=int, default=3, help="of each search, which is random")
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
