"""Writes an export of made-up results, to fill a database for benchmarks.

    bench/make_results.py --kernels 1000 --devices 10 --sizes 10 | ndtune import -

Kernel i is `scale{i}`, device j is `Made-up GPU {j}`, and the sizes are n = 1024, 2048, 3072...
"""

import argparse
import hashlib
import json
import random
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any
from urllib.request import ProxyHandler, Request, build_opener

from common import NDTUNE

CODE = """__kernel void scale(__global float* x, uint n) {
  for (uint i = get_global_id(0) * WPI, w = 0; w < WPI && i + w < n; ++w) x[i + w] *= 2;
}"""
CONFIGS = [{"params": {"WPI": w}, "local": [x]} for w in (1, 2, 4, 8) for x in range(32, 1025, 32)]


class Central:
    """A daemon without a device."""

    def __init__(self, state: Path, pid: int) -> None:
        self.state, self.pid = state, pid
        self.url = (state / "lock").read_text()
        self.headers = {"Authorization": "Bearer " + (state / "token").read_text().strip()}
        self.opener = build_opener(ProxyHandler({}))

    def call(self, method: str, path: str, body: Any = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        with self.opener.open(Request(self.url + path, data, self.headers, method=method)) as reply:
            return json.load(reply)


@contextmanager
def central() -> Iterator[Central]:
    with tempfile.TemporaryDirectory() as empty, tempfile.TemporaryDirectory() as state:
        command = [NDTUNE, "serve", "--listen", "127.0.0.1:0", "--state", state, "--kernels", empty]
        env = {"OCL_ICD_VENDORS": empty}
        with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as process:
            try:
                if not any("serving" in line for line in process.stderr or ()):
                    raise RuntimeError("the daemon did not start")
                yield Central(Path(state), process.pid)
            finally:
                process.terminate()


def make_device(index: int) -> dict[str, Any]:
    name = f"Made-up GPU {index}"
    digest = hashlib.sha256(f"Nobody\n{name}\n64\nNone".encode()).hexdigest()
    return {
        "id": re.sub("[^a-z0-9]+", "-", name.lower()) + "-" + digest[:4],
        "name": name,
        "type": "gpu",
        "vendor": "Nobody",
        "platform": "None",
        "compute_units": 64,
        "driver": "1.0",
        "limits": {
            "group_size": 1024,
            "local_size": [1024, 1024, 64],
            "local_bytes": 48 << 10,
            "buffer_bytes": 1 << 34,
            "memory_bytes": 1 << 36,
            "address_bits": 64,
        },
    }


def make_kernel(daemon: Central, index: int) -> Any:
    """Only ndtune can work a version out."""
    manifest = {
        "entry": "scale",
        "code": CODE,
        "sizes": [{"n": 1024}],
        "params": {"WPI": [1, 2, 4, 8]},
        "global": ["ceil_div(n, WPI)"],
        "guarded": True,
        "args": [
            {"name": "x", "type": "float", "count": "n"},
            {"name": "n", "type": "uint", "value": "n"},
        ],
    }
    daemon.call("PUT", f"/kernels/scale{index}?tune=0", manifest)
    return daemon.call("GET", f"/kernels/scale{index}")


def make_result(n: int, trials: int, at: float) -> dict[str, Any]:
    tried = [
        c | {"time_us": 10.0 + i} for i, c in enumerate(random.sample(CONFIGS, max(trials, 4)))
    ]
    result = {
        "size": {"n": n},
        "verdict": "verified",
        "warning": "",
        "finalists": [config | {"own_local_bytes": 0, "portable": True} for config in tried[:4]],
        "default_time_us": 20.0,
        "noise": 0.01,
        "driver": "1.0",
        "at": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(at)),
        "unportable": [],
    }
    return result | ({"trials": [config | {"outcome": "ok"} for config in tried]} if trials else {})


def write_export(out: IO[str], kernels: int, devices: int, sizes: int, trials: int = 0) -> None:
    random.seed(1)
    models = [make_device(index) for index in range(devices)]
    head = {"format": "ndtune-results", "format_version": 1, "devices": models, "kernels": []}
    out.write(json.dumps(head).removesuffix("]}"))
    at = time.time() - 3600
    with central() as daemon:
        for index in range(kernels):
            results = {
                model["id"]: [make_result(1024 * (i + 1), trials, at) for i in range(sizes)]
                for model in models
            }
            out.write(",\n" if index else "\n")
            out.write(json.dumps(make_kernel(daemon, index) | {"results": results}))
    out.write("]}\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for option, default in {"kernels": 1000, "devices": 10, "sizes": 10, "trials": 0}.items():
        parser.add_argument(f"--{option}", type=int, default=default)
    write_export(sys.stdout, **vars(parser.parse_args()))
