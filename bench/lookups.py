"""Lookups under wrk, beside a bare cpp-httplib handler, with a large store."""

import argparse
import http.client
import json
import re
import resource
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from common import NDTUNE, print_heading, print_row, print_target
from make_results import make_device, write_export

# Each request names a random kernel, device and size. The lines are made before the clock starts.
SCRIPT = """
local lines, devices, turn = {}, {%(devices)s}, 0
function init()
  for i = 1, %(lines)d do
    lines[i] = "GET /tune?kernel=scale" .. math.random(0, %(kernels)d - 1) .. "&device="
      .. devices[math.random(#devices)] .. "&size=" .. 1024 * math.random(%(sizes)d) + %(off)s
      .. " HTTP/1.1\\r\\nHost: localhost\\r\\n\\r\\n"
  end
end
function request() turn = turn %% #lines + 1; return lines[turn] end
"""


def wrk(port: int, script: Path, seconds: int) -> tuple[float, float]:
    """Requests a second, and the 99th percentile in milliseconds, with 8 clients."""
    command = ["wrk", "-t1", "-c8", f"-d{seconds}s", "--latency", "-s", str(script)]
    report = subprocess.check_output([*command, f"http://127.0.0.1:{port}"], text=True)
    rate = re.search(r"Requests/sec:\s+(\S+)", report)
    p99 = re.search(r"99%\s+([\d.]+)(us|ms|s)", report)
    if not rate or not p99 or "Non-2xx" in report or "Socket errors" in report:
        raise RuntimeError(report)
    return float(rate[1]), float(p99[1]) * {"us": 1e-3, "ms": 1, "s": 1e3}[p99[2]]


def ask(port: int) -> tuple[bytes, float]:
    """One lookup on a new connection, and its milliseconds."""
    start = time.perf_counter()
    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.request("GET", f"/tune?kernel=scale0&device={make_device(0)['id']}&size=1024")
    body = connection.getresponse().read()
    connection.close()
    if json.loads(body)["match"] != "exact":
        raise RuntimeError(body)
    return body, 1e3 * (time.perf_counter() - start)


@contextmanager
def daemon(folder: Path) -> Iterator[tuple[int, int, float]]:
    """Its port and pid, and the seconds from its start to its first answer. It has no device."""
    command = [NDTUNE, "serve", "--listen", "127.0.0.1:0", "--state", str(folder / "state")]
    start = time.perf_counter()
    env = {"OCL_ICD_VENDORS": str(folder)}
    with (folder / "log").open("w") as log, subprocess.Popen(command, env=env, stderr=log) as it:
        try:
            while not (url := re.search(r"serving .*:(\d+)\n", (folder / "log").read_text())):
                time.sleep(0.002)
            ask(int(url[1]))
            yield int(url[1]), it.pid, time.perf_counter() - start
        finally:
            it.terminate()


def beside_idle_connections(port: int) -> float:
    with ExitStack() as stack:
        held = [
            stack.enter_context(socket.create_connection(("127.0.0.1", port))) for _ in range(1000)
        ]
        waits = []
        for _ in range(20):
            for connection in held[::2]:
                connection.send(b"G")
            waits.append(ask(port)[1])
        return max(waits)


def beside_import(folder: Path, port: int, shape: dict[str, int]) -> float:
    """The import is of newer results for the very kernel that is looked up."""
    with (folder / "newer.json").open("w") as out:
        write_export(out, **shape | {"kernels": min(shape["kernels"], 100)})
    command = [NDTUNE, "import", str(folder / "newer.json"), "--state", str(folder / "state")]
    waits = []
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as importing:
        while importing.poll() is None:
            waits.append(ask(port)[1])
            time.sleep(0.005)
    return max(waits)


def race(folder: Path, port: int, shape: dict[str, int]) -> None:
    devices = ", ".join(f'"{make_device(i)["id"]}"' for i in range(shape["devices"]))
    lines = 2 * shape["kernels"] * shape["devices"] * shape["sizes"]
    for name, off in [("exact", "0"), ("nearest", "math.random(1000)")]:
        (folder / name).write_text(
            SCRIPT % (shape | {"devices": devices, "off": off, "lines": lines})
        )
    command = [str(Path(NDTUNE).parent / "bench" / "bare_handler"), str(len(ask(port)[0]))]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as bare:
        bare_port = int(next(iter(bare.stdout or ())))
        cases = {
            "bare": (bare_port, folder / "exact"),
            "exact": (port, folder / "exact"),
            "nearest": (port, folder / "nearest"),
        }
        cold = wrk(*cases["exact"], 10)
        runs = [{name: wrk(*case, 4) for name, case in cases.items()} for _ in range(3)]
        bare.terminate()
    print_heading("Lookup", "Requests/s", "p99 (ms)")
    print_row("exact, the first 10 s", f"{cold[0]:.0f}", f"{cold[1]:.2f}")
    rates = {name: statistics.median(run[name][0] for run in runs) for name in cases}
    tails = {name: statistics.median(run[name][1] for run in runs) for name in cases}
    for name in cases:
        print_row(name, f"{rates[name]:.0f}", f"{tails[name]:.2f}")
    print()
    print_target("Exact against bare", rates["exact"] / rates["bare"], least=0.85)
    print_target("Nearest against bare", rates["nearest"] / rates["bare"], least=0.7)
    print_target("p99 in ms", max(tails["exact"], tails["nearest"]), most=2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for option, default in {"kernels": 1000, "devices": 10, "sizes": 10}.items():
        parser.add_argument(f"--{option}", type=int, default=default)
    shape = vars(parser.parse_args())
    resource.setrlimit(resource.RLIMIT_NOFILE, (4096, 4096))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with (folder / "all.json").open("w") as out:
            write_export(out, **shape)
        subprocess.check_call([NDTUNE, "import", folder / "all.json", "--state", folder / "state"])
        with daemon(folder) as (port, pid, start):
            race(folder, port, shape)
            print_target("Seconds from the start to the first answer", start, most=1)
            print_target("ms beside 1000 idle or trickling", beside_idle_connections(port), most=50)
            print_target("ms beside an import", beside_import(folder, port, shape), most=50)
            peak = Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]
            print_target("The daemon's peak MB", int(peak) / 1000, most=100)


if __name__ == "__main__":
    main()
