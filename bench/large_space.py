"""Tunes a space of 10^9 combinations under tight constraints, for its start-up time and memory."""

import argparse
import json
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

from common import NDTUNE, print_target
from problems import PROBLEMS

CONSTRAINTS = {
    "on pairs and triples": ["A + B == C + 3", "D * E == 12", "(F + G + H + I) % 9 == 0 && A < I"],
    "one on all, 1 in 10^4": [
        "(A + 11*B + 7*C*D + 131*E*F + 17*G + 1009*H*I) % 10007 == 1176",
    ],
}


def trials_in(database: Path) -> int:
    with suppress(sqlite3.Error), closing(sqlite3.connect(database)) as db:
        return int(db.execute("SELECT count(*) FROM trials").fetchone()[0])
    return 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=["gpu", "cpu"])
    kind = parser.parse_args().device
    for label, constraints in CONSTRAINTS.items():
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            manifest = next(p for p in PROBLEMS if p.name == "saxpy").manifest(kind)
            defaults = dict(zip("ABCDEFGHI", [2, 2, 1, 3, 4, 2, 2, 2, 3], strict=True))
            manifest |= {
                "params": {param: list(range(1, 11)) for param in defaults},
                "reference": {"params": defaults} if len(constraints) > 1 else None,
                "local": [64],
                "constraints": constraints,
            }
            path = folder / "kernel.json"
            path.write_text(json.dumps(manifest))
            command = [NDTUNE, "tune", str(path), "--device", kind, "--state", str(folder)]
            start = time.perf_counter()
            with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
                while process.poll() is None and trials_in(folder / "ndtune.db") < 1:
                    time.sleep(0.005)
                reference = time.perf_counter()
                while process.poll() is None and trials_in(folder / "ndtune.db") < 2:
                    time.sleep(0.005)
                candidate = time.perf_counter()
                peak_kb = 0
                while process.poll() is None:
                    with suppress(IndexError):
                        status = Path(f"/proc/{process.pid}/status").read_text()
                        peak_kb = int(status.split("VmHWM:")[1].split()[0])
                    time.sleep(0.02)
            print(f"- {label}: the reference is measured after {reference - start:.2f} s")
            print_target(
                f"{label}: from there to the first candidate, s", candidate - reference, most=1
            )
            print_target(
                f"{label}: peak MB, without the driver's workers", peak_kb / 1000, most=200
            )


if __name__ == "__main__":
    main()
