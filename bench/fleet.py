"""What a large import, a node's push and a node's poll cost a central daemon.

Usage: bench/fleet.py [SIZES]. There are 1000 kernels on 10 models, by default at 10 sizes.
"""

import http.client
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from common import NDTUNE
from make_results import Central, central, make_device, make_result, write_export

DEVICE = make_device(0)


def cpu_seconds(daemon: Central) -> float:
    fields = Path(f"/proc/{daemon.pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_megabytes(daemon: Central) -> float:
    return int(Path(f"/proc/{daemon.pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1000


def ask(daemon: Central, path: str, body: Any = None, etag: str = "") -> http.client.HTTPResponse:
    """On a new connection, as a node does."""
    connection = http.client.HTTPConnection(daemon.url.removeprefix("http://"))
    headers = daemon.headers | {"If-None-Match": etag}
    connection.request("POST" if body else "GET", path, body and json.dumps(body), headers)
    reply = connection.getresponse()
    reply.read()
    connection.close()
    return reply


def cost(daemon: Central, what: str, status: int, request: Callable[[int], Any]) -> None:
    repeats = 2000
    before = cpu_seconds(daemon)
    for i in range(repeats):
        if request(i).status != status:
            raise RuntimeError(f"{what} did not give {status}")
    print(f"{what}: {1000 * (cpu_seconds(daemon) - before) / repeats:.2f} ms of CPU time")


def time_import(daemon: Central, file: str) -> None:
    start, waits = time.perf_counter(), []
    with subprocess.Popen([NDTUNE, "import", file, "--state", daemon.state]) as importing:
        while importing.poll() is None:
            asked = time.perf_counter()
            if ask(daemon, f"/tune?kernel=scale0&device={DEVICE['id']}").status == 200:
                waits.append(1000 * (time.perf_counter() - asked))
            time.sleep(0.01)
    if importing.returncode != 0:
        raise RuntimeError("the import failed")
    print(f"import of {os.path.getsize(file) / 1e6:.0f} MB: {time.perf_counter() - start:.1f} s")
    median = statistics.median(waits)
    print(f"{len(waits)} lookups meanwhile: median {median:.2f} ms, longest {max(waits):.1f} ms")
    print(f"the daemon's peak: {peak_megabytes(daemon):.0f} MB")


def time_export(daemon: Central) -> None:
    start = time.perf_counter()
    subprocess.run(
        [NDTUNE, "export", "--state", daemon.state], stdout=subprocess.DEVNULL, check=True
    )
    print(f"export: {time.perf_counter() - start:.1f} s, peak {peak_megabytes(daemon):.0f} MB")


def time_nodes(daemon: Central) -> None:
    poll = f"/results/revisions?device={DEVICE['id']}"
    etag = ask(daemon, poll).getheader("ETag", "")
    cost(daemon, "a poll, unchanged", 304, lambda _: ask(daemon, poll, etag=etag))
    cost(daemon, "a poll, changed", 200, lambda _: ask(daemon, poll))
    pull = f"/results/export?kernel=scale1&device={DEVICE['id']}&source=0&history=0"
    document, start = daemon.call("GET", pull), time.time() - 3000
    pull = pull.replace("kernel=scale1", "version=" + document["kernels"][0]["version"])

    def push(i: int) -> Any:
        result = make_result(1024 * (1 + i % 10), 40, start + i)
        document["kernels"][0]["results"] = {DEVICE["id"]: [result]}
        return ask(daemon, "/results", document)

    cost(daemon, "a push of one result with 40 trials", 200, push)
    cost(daemon, "a pull of a kernel with 10 such results", 200, lambda _: ask(daemon, pull))


def main() -> None:
    with tempfile.NamedTemporaryFile("w") as file, central() as daemon:
        write_export(file.file, 1000, 10, int(sys.argv[1]) if sys.argv[1:] else 10)
        file.flush()
        time_import(daemon, file.name)
        time_export(daemon)
        time_nodes(daemon)


if __name__ == "__main__":
    main()
