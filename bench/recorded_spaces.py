"""Runs `ndtune replay` on a folder of recorded spaces, KERNEL__DEVICE.csv or .csv.gz."""

import argparse
import csv
import gzip
import math
import os
import statistics
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from common import NDTUNE, geometric_mean, print_heading, print_row, print_target

MISS = 1000  # what a run counts for if it never gets there


@dataclass
class Space:
    path: Path
    ratios: list[float]  # each row's time over the best

    def kernel(self) -> str:
        return self.path.name.split("__")[0]


def unpack(file: Path, folder: Path) -> Space:
    data = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
    path = folder / file.name.removesuffix(".gz")
    path.write_bytes(data)
    times = [
        float(row["time_ms"] or math.inf) for row in csv.DictReader(data.decode().splitlines())
    ]
    best = min(times)
    return Space(path, [time / best for time in times])


def evaluations_to_near_best(space: Space, seed: int, priors: list[Space]) -> int:
    command = [NDTUNE, "replay", str(space.path), "--seed", str(seed), "--evals", str(MISS)]
    command += [word for prior in priors for word in ("--prior", str(prior.path))]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as replay:
        assert replay.stdout is not None
        near = (n for n, row in enumerate(replay.stdout, 1) if space.ratios[int(row)] <= 1.05)
        count = next(near, MISS)
        replay.kill()
    return count


def at_own_stop(space: Space, seed: int) -> tuple[int, float]:
    """How many evaluations the search makes, and how far above the best it ends, in percent."""
    rows = subprocess.check_output([NDTUNE, "replay", space.path, "--seed", str(seed)]).split()
    return len(rows), 100 * (min(space.ratios[int(row)] for row in rows) - 1)


def measure(space: Space, others: list[Space], seed: int) -> tuple[int, int, int, float]:
    cold = evaluations_to_near_best(space, seed, [])
    warm = evaluations_to_near_best(space, seed, others) if others else cold
    return cold, warm, *at_own_stop(space, seed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=25)
    arguments = parser.parse_args()
    seeds = range(1, arguments.seeds + 1)

    print_heading("space", "cold", "with priors", "stops after", "% above best then")
    medians, runs = [], []
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(os.cpu_count()) as pool:
        spaces = [unpack(f, Path(name)) for f in sorted(arguments.folder.glob("*__*.csv*"))]
        for space in spaces:
            others = [s for s in spaces if s.kernel() == space.kernel() and s is not space]
            found = list(pool.map(measure, [space] * len(seeds), [others] * len(seeds), seeds))
            runs += found
            medians.append([statistics.median(column) for column in zip(*found, strict=True)])
            print_row(space.path.stem, *(f"{value:.3g}" for value in medians[-1]))
    print()
    print_target("cold, geometric mean", geometric_mean(m[0] for m in medians), most=15)
    print_target("with priors, geometric mean", geometric_mean(m[1] for m in medians), most=4)
    for column, label in enumerate(["cold runs", "runs with priors"]):
        share = 100 * statistics.mean(run[column] <= 300 for run in runs)
        print_target(f"% of {label} there within 300", share, least=95)
    print_target("% above best at the stop, median", statistics.median(r[3] for r in runs), most=2)
    print(f"- % of runs that stop within 2%: {100 * statistics.mean(r[3] <= 2 for r in runs):.3g}")


if __name__ == "__main__":
    main()
