"""Drives the real binary, on real SQLite and real PoCL, or the CPU driver that is chosen."""

import json
import os
import re
import sqlite3
import subprocess
import time
import urllib.error
import urllib.request
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("NDTUNE_TEST_BUILD", "build")
POCL = Path("/etc/OpenCL/vendors/pocl.icd")
DRIVER = Path(os.environ.get("NDTUNE_TEST_ICD", POCL)).absolute()
# For the tests that call OpenCL themselves, and for all that any test starts.
os.environ.pop("OCL_ICD_FILENAMES", None)
os.environ["OCL_ICD_VENDORS"] = str(DRIVER)
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))

SCALE = """
__kernel void k(__global const float* in, __global float* out, uint n) {
  for (uint w = 0; w < WPI; ++w) {
    const uint i = get_global_id(0) * WPI + w;
    %s
  }
}
"""
RIGHT = "if (i < n) out[i] = 2 * in[i];"


def manifest(body=RIGHT, **fields):
    """Three programs by two local sizes. `body` is the statement for element i."""
    return {
        "name": "k",
        "code": SCALE % body,
        "sizes": [{"n": 4096}],
        "params": {"WPI": [1, 2, 4]},
        "global": ["ceil_div(n, WPI)"],
        "guarded": True,
        "constraints": ["lx == 16 || lx == 64"],
        "args": [
            {"name": "in", "type": "float", "count": "n"},
            {"name": "out", "type": "float", "count": "n"},
            {"name": "n", "type": "uint", "value": "n"},
        ],
        **fields,
    }


def favouring(wpi):
    """A right body that is many times slower unless WPI has this value."""
    return (
        f"if (i < n) {{ float x = in[i]; for (int j = 0; j < (WPI == {wpi} ? 0 : 300); ++j)"
        " x = x * x * 0.5f; out[i] = 2 * in[i] + (x > 9); }"
    )


def eventually(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value


@contextmanager
def one_core():
    """For the processes that are started meanwhile."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


class Daemon:
    def __init__(self, ndtune, options, port=0):
        self.ndtune = ndtune
        self.log = ndtune.folder / f"daemon{len(ndtune.processes)}.log"
        with self.log.open("w") as log:
            listen = f"127.0.0.1:{port}"
            self.process = ndtune.start("serve", "--listen", listen, *options, stderr=log)
        eventually(lambda: "serving" in self.log.read_text() or self.process.poll() is not None)
        assert self.process.poll() is None, self.log.read_text()
        self.url = re.search(r"serving .* at (\S+)", self.log.read_text())[1]
        self.port = int(self.url.rsplit(":", 1)[1])
        self.token = (ndtune.state / "token").read_text().strip()

    def request(self, method, path, body=None, token=True, headers=()):
        headers = dict(headers) | ({"Authorization": f"Bearer {self.token}"} if token else {})
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        request = urllib.request.Request(self.url + path, data, headers, method=method)
        try:
            reply = OPENER.open(request)
        except urllib.error.HTTPError as error:
            reply = error
        with reply:
            self.headers = reply.headers
            return reply.status, json.loads(reply.read() or "null")

    def text(self, path):
        with OPENER.open(self.url + path) as reply:
            return reply.read().decode()

    def get(self, path):
        status, body = self.request("GET", path, token=False)
        assert status == 200, body
        return body

    def tuned(self, query="kernel=k"):
        """The answer, once it is exact and current."""

        def ready():
            answer = self.get(f"/tune?device=cpu&{query}")
            return answer["match"] == "exact" and not answer["stale"] and answer

        return eventually(ready)

    def idle(self):
        eventually(lambda: all(job["finished_at"] for job in self.get("/jobs")))

    def workers(self):
        tasks = Path(f"/proc/{self.process.pid}/task").glob("*/children")
        return [int(pid) for task in tasks for pid in task.read_text().split()]

    def stop(self):
        self.process.terminate()
        assert self.process.wait(20) == 0


class Ndtune:
    def __init__(self, folder):
        self.folder = folder
        self.state = folder / "state"
        self.kernels = folder / "kernels"
        self.kernels.mkdir()
        self.program = BUILD / "ndtune"
        self.launcher = []  # a command that runs the program
        self.processes = []
        self.env = dict(os.environ) | {
            "NDTUNE_STATE": str(self.state),
            "XDG_CACHE_HOME": str(folder / "cache"),
        }
        self.env.setdefault("POCL_CACHE_DIR", str(BUILD / "pocl-cache"))

    def pretend(self, **variables):
        """See tests/support/driver_shim.cpp."""
        self.env |= {"LD_PRELOAD": str(BUILD / "tests/libdriver_shim.so"), **variables}

    def write(self, document):
        path = self.kernels / document["name"] / "kernel.json"
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(document))
        return path

    def start(self, *arguments, **streams):
        command = [*self.launcher, self.program, *arguments]
        self.processes.append(subprocess.Popen(command, env=self.env, **streams))
        return self.processes[-1]

    def call(self, *command, status=0, cwd=None):
        done = subprocess.run(
            command, env=self.env, capture_output=True, text=True, timeout=300, cwd=cwd
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def run(self, *arguments, status=0):
        return self.call(*self.launcher, self.program, *arguments, status=status)

    def json(self, *arguments):
        return json.loads(self.run(*arguments, "--json").stdout)

    def tune(self, document, *options):
        return self.json("tune", self.write(document), "--exhaustive", *options)[0]

    def refusal(self, document, *options):
        return self.run("tune", self.write(document), *options, status=1).stderr

    def serve(self, *options):
        return Daemon(self, ["--kernels", self.kernels, *options])

    def sql(self, query):
        with closing(sqlite3.connect(self.state / "ndtune.db", timeout=10)) as db, db:
            return db.execute(query).fetchall()

    def details(self, outcome):
        return [
            row[0] for row in self.sql(f"SELECT detail FROM trials WHERE outcome = '{outcome}'")
        ]


@pytest.fixture
def ndtune(tmp_path):
    instance = Ndtune(tmp_path)
    yield instance
    for process in instance.processes:
        process.kill()
        process.wait()
