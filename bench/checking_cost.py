"""The wall time of `ndtune tune` beside that of an earlier build, whose checks may be weaker."""

import argparse
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from common import NDTUNE, ROOT, geometric_mean, print_heading, print_row, print_target, tune
from problems import PROBLEMS


def manifests(device: str, folder: Path) -> Iterator[tuple[str, Path]]:
    for problem in PROBLEMS:
        path = folder / f"{problem.name}.json"
        path.write_text(json.dumps(problem.manifest(device)))
        yield problem.name, path
    for name in ("reduction", "upstream3d", "scratch", "dispatch"):
        yield f"bundled {name}", ROOT / "kernels" / name / "kernel.json"


def seconds_to_tune(binary: str, manifest: Path, device: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        answer, wall = tune(Path(folder), manifest, device, binary=binary)
    if not answer["verified"]:
        raise RuntimeError(f"{binary} did not verify {manifest}: {answer}")
    return wall


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=["gpu", "cpu"])
    parser.add_argument("earlier", help="the other build's ndtune")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    print_heading("kernel", "earlier, s", "now, s", "ratio")
    ratios = []
    with tempfile.TemporaryDirectory() as folder:
        for name, manifest in manifests(options.device, Path(folder)):
            runs = [
                [
                    seconds_to_tune(binary, manifest, options.device)
                    for binary in (options.earlier, NDTUNE)
                ]
                for _ in range(options.runs)
            ]
            earlier, now = map(median, zip(*runs, strict=True))
            ratios.append(now / earlier)
            print_row(name, f"{earlier:.2f}", f"{now:.2f}", f"{now / earlier:.2f}")
    print_row("geometric mean", "", "", f"{geometric_mean(ratios):.2f}")
    if options.device == "gpu":
        print_target("tuning time against the earlier build", geometric_mean(ratios), most=1.25)


if __name__ == "__main__":
    main()
