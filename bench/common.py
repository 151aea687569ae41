"""What the benchmarks share: running ndtune, finding a device, and printing tables."""

import json
import math
import os
import subprocess
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.request import urlopen

ROOT = Path(__file__).resolve().parent.parent
NDTUNE = os.environ.get("NDTUNE_BINARY", str(ROOT / "build" / "ndtune"))


def cold_environment(folder: Path) -> dict[str, str]:
    """The environment with every driver's and tool's cache empty."""
    caches = ("CUDA_CACHE_PATH", "POCL_CACHE_DIR", "XDG_CACHE_HOME")
    return {**os.environ, **{name: str(folder / name.lower()) for name in caches}}


def timed_json(command: Sequence[str | Path], env: dict[str, str]) -> tuple[Any, float]:
    """A command's JSON output, and the seconds from its start to its end."""
    start = time.perf_counter()
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    wall = time.perf_counter() - start
    if done.returncode != 0:
        raise RuntimeError(f"{command} failed:\n{done.stderr[-3000:]}")
    return json.loads(done.stdout), wall


def tune(
    folder: Path, kernel: str | Path, device: str, *options: str, binary: str = NDTUNE
) -> tuple[Any, float]:
    """The first answer of `ndtune tune`, with state and caches in `folder`, and its wall time."""
    command = [binary, "tune", str(kernel), "--device", device, "--json", *options]
    answers, wall = timed_json([*command, "--state", folder / "state"], cold_environment(folder))
    return answers[0], wall


def settings_of(answer: Any) -> str:
    local = answer["launches"][0]["local"]
    params = [f"{name}={value}" for name, value in answer["params"].items()]
    return " ".join([*params, "local=" + ("x".join(map(str, local)) if local else "driver")])


def geometric_mean(values: Iterable[float]) -> float:
    logs = [math.log(value) for value in values]
    return math.exp(sum(logs) / len(logs))


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_heading(*cells: str) -> None:
    print()
    print_row(*cells)
    print("|" + "---|" * len(cells))


def print_target(what: str, value: float, *, least: float = 0, most: float = math.inf) -> None:
    target = f"at least {least:g}" if least else f"at most {most:g}"
    print(f"- {what}: {value:.3g} ({target}: {'met' if least <= value <= most else 'MISSED'})")


@contextmanager
def daemon(folder: Path, *options: str | Path) -> Iterator[str]:
    """Serves the state that `tune` keeps in `folder`, and gives the URL."""
    command = [NDTUNE, "serve", "--listen", "127.0.0.1:0", "--state", folder / "state", *options]
    log = folder / "daemon.log"
    with (
        log.open("w") as errors,
        subprocess.Popen(command, env=cold_environment(folder), stderr=errors) as process,
    ):
        try:
            while "serving" not in log.read_text():
                if process.poll() is not None:
                    raise RuntimeError(log.read_text())
                time.sleep(0.01)
            yield (folder / "state" / "lock").read_text()
        finally:
            process.terminate()


def fetch(url: str) -> Any:
    with urlopen(url) as reply:
        return json.load(reply)
