"""Tunes each bundled kernel from cold, and prints its default and tuned times."""

import argparse
import tempfile
from pathlib import Path

from common import print_heading, print_row, settings_of, tune

GRID = "nx:512,ny:512,nz:512"
LARGE = {
    "reduction": "n:268435456",
    "reduction_short": "n:268435456",
    "map": "n:67108864",
    "upstream3d": GRID,
    "leapfrog3d": GRID,
    "scratch": "n:16777216",
    "dispatch": "n:16777216",
    "matmul": "m:4096,n:4096,k:4096",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=["gpu", "cpu"])
    parser.add_argument("--large", action="store_true", help="sizes that fill a large GPU")
    arguments = parser.parse_args()
    print_heading("kernel", "size", "default µs", "tuned µs", "speed-up", "winner", "trials", "s")
    for name, large in LARGE.items():
        options = ["--size", large] if arguments.large else []
        with tempfile.TemporaryDirectory() as folder:
            answer, wall = tune(Path(folder), name, arguments.device, *options)
        time_us, default_us = answer["measured"]["time_us"], answer["measured"]["default_time_us"]
        outcomes = ", ".join(f"{n} {outcome}" for outcome, n in answer["trials"].items() if n)
        size = "x".join(map(str, answer["size"].values()))
        times = [f"{default_us:.1f}", f"{time_us:.1f}", f"{default_us / time_us:.2f}"]
        winner = settings_of(answer) + answer.get("warning", "")
        print_row(name, size, *times, winner, outcomes, f"{wall:.1f}")


if __name__ == "__main__":
    main()
