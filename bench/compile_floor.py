"""Prints the seconds that a bare loop takes to launch its share of FOLDER/configs.json once each.

It opens the device and builds each program once, and checks and times nothing. Starting Python is
not counted.

Usage: compile_floor.py PROBLEM FOLDER SHARE SHARES
"""

import json
import sys
import time
from pathlib import Path

from problems import PROBLEMS
from referee import Referee


def main() -> None:
    share, shares = map(int, sys.argv[3:])
    configs = json.loads(Path(sys.argv[2], "configs.json").read_text())
    programs = sorted({json.dumps(config["params"]) for config in configs})
    if len(programs) >= shares:
        configs = [c for c in configs if json.dumps(c["params"]) in programs[share::shares]]
    else:
        configs = configs[share::shares]
    start = time.perf_counter()
    referee = Referee(next(p for p in PROBLEMS if p.name == sys.argv[1]), "cpu")
    for config in configs:
        referee.launcher(config)()
        referee.queue.finish()
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main()
