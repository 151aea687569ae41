"""Prints the seconds that a CPU driver takes to compile for the configurations in FOLDER.

It builds each program once and launches each configuration twice. The second launch, which finds
its code compiled, is subtracted from the first.

Usage: compile_floor.py PROBLEM FOLDER
"""

import json
import sys
import time
from pathlib import Path

from problems import PROBLEMS
from referee import Referee


def main() -> None:
    folder = Path(sys.argv[2])
    referee = Referee(next(p for p in PROBLEMS if p.name == sys.argv[1]), "cpu", folder)
    total = 0.0
    for config in json.loads((folder / "configs.json").read_text()):
        for sign in (1, -1):
            start = time.perf_counter()
            referee.launcher(config)()
            referee.queue.finish()
            total += sign * (time.perf_counter() - start)
    print(total)


if __name__ == "__main__":
    main()
