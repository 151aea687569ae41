"""Lets the daemon retune an unchanged kernel 20 times, every other time beside a competing load."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from common import ROOT, daemon, fetch, print_heading, print_row, print_target, settings_of
from opencl import interleaved_times, profiling_queue
from served import Served

KERNEL = "upstream3d"


@contextmanager
def competing_load(processes: int) -> Iterator[None]:
    churn = "block = bytearray(1 << 26)\nwhile True: bytes(block)"
    load = [subprocess.Popen([sys.executable, "-c", churn]) for _ in range(processes)]
    try:
        yield
    finally:
        for process in load:
            process.kill()
            process.wait()


def await_job(url: str, number: int, *, or_put_off: bool = False) -> Any:
    while True:
        job = next((job for job in fetch(f"{url}/jobs") if job["id"] == number), None)
        if job and (job["finished_at"] or (or_put_off and job["message"].startswith("put off"))):
            return job
        time.sleep(0.1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--retunes", type=int, default=20)
    retunes = parser.parse_args().retunes
    cores = len(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / KERNEL).symlink_to(ROOT / "kernels" / KERNEL)
        with daemon(folder, "--kernels", folder, "--retune-every", "3s") as url:
            lookup = f"{url}/tune?device=cpu&kernel={KERNEL}"
            jobs, answers, put_off = [await_job(url, 1)], [fetch(lookup)], []
            for number in range(2, retunes + 2):
                # The load is on some of the cores or on all of them.
                with competing_load([0, 1, 0, cores][number % 4]):
                    put_off.append(not await_job(url, number, or_put_off=True)["finished_at"])
                    answers.append(fetch(lookup))
                jobs.append(await_job(url, number))
                answers.append(fetch(lookup))

    winners = {settings_of(answer): answer for answer in answers}
    queue = profiling_queue("cpu")
    times = interleaved_times(queue, [Served(queue, answer) for answer in winners.values()], 501)
    print_heading("winner", "timed again, µs")
    for settings, time_us in zip(winners, times, strict=True):
        print_row(settings, f"{time_us:.0f}")
    costs = sorted(job["spent"] for job in jobs[1:])
    print(f"\n- put off: {sum(put_off[1::2])} under load, {sum(put_off[::2])} without")
    print(f"- first tune {jobs[0]['spent']:.1f} s; retunes", *(f"{cost:.2f}" for cost in costs))
    print_target("slowest winner over the first", max(times) / times[0], most=1.05)
    print_target(
        "median retune over the first tune", costs[retunes // 2] / jobs[0]["spent"], most=0.2
    )


if __name__ == "__main__":
    main()
