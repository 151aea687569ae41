"""The long trials of the daemon, on the CPU device: `kills [COUNT]` or `soak [MINUTES]`."""

import contextlib
import http.client
import json
import os
import random
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path
from typing import Any

from common import NDTUNE, print_heading, print_row

GOOD = "if (i < n) x[i] += 1;"
# Each of these goes wrong only at the larger local size, so that the reference passes.
FAULTS = [
    "if (get_local_size(0) > 16) *(__global volatile int*)8 = 1;",
    "while (get_local_size(0) > 16) *(__global volatile int*)x = 1;",
    "if (get_local_size(0) > 16) x[n + i] = 1;",
]


def manifest(name: str, body: str) -> dict[str, Any]:
    return {
        "name": name,
        "entry": "k",
        "code": f"kernel void k(global int* x, uint n) {{ uint i = get_global_id(0); {body} }}",
        "sizes": [{"n": 1024}],
        "global": ["n"],
        "guarded": True,
        "rewrite": False,
        "constraints": ["lx == 16 || lx == 32"],
        "reference": {"local": [16]},
        "args": [
            {"name": "x", "type": "int", "count": "n"},
            {"name": "n", "type": "uint", "value": "n"},
        ],
    }


class Daemon:
    def __init__(self, folder: Path) -> None:
        command = [NDTUNE, "serve", "--listen", "127.0.0.1:0", "--kernels", str(folder)]
        self.state = folder / "state"
        with (folder / "log").open("w") as log:
            self.process = subprocess.Popen([*command, "--state", self.state], stderr=log)

    def call(self, method: str, path: str, body: Any = None) -> Any:
        """Raises OSError or HTTPException unless it was acknowledged."""
        address = (self.state / "lock").read_text().removeprefix("http://") or "127.0.0.1:1"
        token = (self.state / "token").read_text().strip()
        with contextlib.closing(http.client.HTTPConnection(address, timeout=60)) as connection:
            headers = {"Authorization": f"Bearer {token}"}
            connection.request(method, path, body and json.dumps(body), headers)
            reply = connection.getresponse()
            if reply.status >= 400:
                raise RuntimeError(f"{method} {path}: {reply.read()!r}")
            return json.load(reply)

    def await_start(self) -> None:
        while "serving" not in (self.state.parent / "log").read_text():
            time.sleep(0.005)

    def footprint(self) -> tuple[float, int, int, int]:
        """Resident MB, descriptors, threads and child processes."""
        proc = Path(f"/proc/{self.process.pid}")
        status = dict(line.split(":", 1) for line in (proc / "status").read_text().splitlines())
        children = subprocess.run(["pgrep", "-P", proc.name], capture_output=True, check=False)
        resident = int(status["VmRSS"].split()[0]) / 1000
        files = len(os.listdir(proc / "fd"))
        return resident, files, int(status["Threads"]), len(children.stdout.split())


def write_until_killed(daemon: Daemon, turn: int, promised: set[tuple[str, str]]) -> None:
    """Adds a query and a value that it must find for each thing acknowledged."""
    with contextlib.suppress(OSError, http.client.HTTPException):
        for step in range(10**6):
            name = f"k{turn}-{step}"
            daemon.call("PUT", f"/kernels/{name}?tune=0", manifest(name, GOOD))
            promised.add(("SELECT name FROM kernels", name))
            daemon.call("PUT", "/schedules", {"kernel": name, "every": "off"})
            promised.add(("SELECT kernel FROM schedules", name))
            if step == 0:
                job = daemon.call("POST", "/jobs", {"kernel": name, "budget": "1s"})
                promised.add(("SELECT id FROM jobs", str(job["id"])))
            for job in daemon.call("GET", "/jobs?state=done&limit=3"):
                promised.add(("SELECT version FROM best", job["version"]))
            time.sleep(0.02)


def kills(folder: Path, count: int) -> None:
    promised: set[tuple[str, str]] = set()
    for turn in range(count):
        daemon = Daemon(folder)
        # One kill in ten falls into the start itself.
        if early := turn % 10 == 0:
            time.sleep(random.uniform(0, 0.03))
        else:
            daemon.await_start()
        threading.Timer(0 if early else random.uniform(0, 1.2), daemon.process.kill).start()
        if not early:
            write_until_killed(daemon, turn, promised)
        daemon.process.wait()
    daemon = Daemon(folder)
    daemon.await_start()
    while daemon.call("GET", "/jobs?state=queued") or daemon.call("GET", "/jobs?state=running"):
        time.sleep(1)
    daemon.process.terminate()
    with contextlib.closing(sqlite3.connect(daemon.state / "ndtune.db")) as db:
        found = {(q, str(row[0])) for q in {q for q, _ in promised} for row in db.execute(q)}
        print(f"{count} kills; acknowledged: {dict(Counter(q.split()[-1] for q, _ in promised))}")
        print(f"lost: {len(promised - found)}; {db.execute('PRAGMA integrity_check').fetchone()}")
        print(
            "jobs:",
            db.execute("SELECT state, message, count(*) FROM jobs GROUP BY 1, 2").fetchall(),
        )


def soak(folder: Path, minutes: int) -> None:
    daemon = Daemon(folder)
    daemon.await_start()
    print_heading("Minute", "MB", "Descriptors", "Threads", "Workers", "Lookups", "Versions")
    lookups, turn, start = 0, 0, time.monotonic()
    outcomes: Counter[str] = Counter()
    for minute in range(1, minutes + 1):
        while time.monotonic() - start < 60 * minute:
            name, body = f"k{turn % 8}", GOOD + [*FAULTS, ""][turn % 4]
            # A constraint that always holds makes each registration a new version.
            document = manifest(name, body)
            document["constraints"].append(f"{turn} >= 0")
            daemon.call("PUT", f"/kernels/{name}?tune=0", document)
            job = daemon.call("POST", "/jobs", {"kernel": name, "trial_timeout": "500ms"})
            for _ in range(500):
                daemon.call("GET", f"/tune?kernel={name}&size={random.randrange(1, 10**6)}")
                time.sleep(0.002)
            outcomes.update(daemon.call("GET", f"/jobs/{job['id']}?wait=30s")["runs"][0]["trials"])
            lookups, turn = lookups + 500, turn + 1
        print_row(minute, *daemon.footprint(), lookups, turn)
    print(dict(outcomes))
    daemon.process.terminate()


if __name__ == "__main__":
    trial, default = {"kills": (kills, 200), "soak": (soak, 20)}[sys.argv[1]]
    with tempfile.TemporaryDirectory() as temporary:
        trial(Path(temporary), int(sys.argv[2]) if len(sys.argv) > 2 else default)
