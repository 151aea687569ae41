"""deploy/slurm against real slurmctld and slurmd, and the shards that it is built on."""

import json
import os
import socket
import subprocess
from pathlib import Path

import pytest
from conftest import BUILD, ROOT, eventually, favouring, manifest


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return str(probe.getsockname()[1])


@pytest.fixture
def slurm(ndtune):
    folder = ndtune.folder / "slurm"
    ndtune.env |= {
        "SLURM_CONF": str(folder / "slurm.conf"),
        "PATH": f"{BUILD}:{os.environ['PATH']}",
    }
    script = Path(__file__).parent / "slurm-cluster"
    log = ndtune.folder / "slurm.log"
    with log.open("w") as errors:
        cluster = subprocess.Popen([script, folder, free_port(), free_port()], stderr=errors)

    def is_up():
        assert cluster.poll() is None, log.read_text()
        state = subprocess.run(["sinfo", "-ho", "%t"], env=ndtune.env, capture_output=True)
        return state.stdout == b"idle\n"

    try:
        eventually(lambda: "slurmd started on" in log.read_text() or cluster.poll() is not None)
        eventually(is_up)
        yield
    finally:
        subprocess.run(["scancel", "--me"], env=ndtune.env, timeout=30)
        cluster.terminate()
        cluster.wait(30)


def configs_in(export):
    [kernel] = json.loads(export.read_text())["kernels"]
    [[result]] = kernel["results"].values()
    return {(trial["params"]["WPI"], *trial["local"]) for trial in result["trials"]}


def test_a_cluster_publishes_the_winner_although_tasks_are_killed(ndtune, slurm):
    centre = ndtune.serve()
    ndtune.env["NDTUNE_TOKEN"] = centre.token
    kernel = ndtune.folder / "a kernel.json"
    params = {"WPI": [1, 2, 3, 4, 5, 6]}
    kernel.write_text(json.dumps(manifest(favouring(5), params=params, sizes=[{"n": 65536}])))
    work = ndtune.folder / "shared work"
    options = ["-w", work, "-g", "mock", "-d", "cpu", "-n", "3", "-x", "-u", centre.url]
    array = ndtune.call(ROOT / "deploy/slurm/submit", *options, kernel).stdout.split()[4][:-1]
    kernel.write_text("an edit that comes too late")
    [folder] = work.glob("*/mock")

    def is_tuning(task):
        found = subprocess.run(["pgrep", "-f", f"ndtune tune .* --shard {task}/3"], stdout=-1)
        return found.returncode == 0

    # One task is lost for good in the middle of its search, and another is put back in the queue.
    eventually(lambda: is_tuning(0))
    ndtune.call("scancel", "--signal=KILL", "--full", f"{array}_0")
    eventually(lambda: is_tuning(2))
    ndtune.call("scontrol", "requeue", f"{array}_2")
    eventually(lambda: ndtune.call("squeue", "-hj", f"{array}_2", "-o", "%t").stdout == "PD\n")
    ndtune.call("scontrol", "update", f"JobId={array}_2", "StartTime=now")
    assert not (folder / "shard-0.json").exists()
    eventually(lambda: ndtune.call("squeue", "-h").stdout == "", seconds=180)

    answer = centre.get("/tune?kernel=k")
    assert answer["verified"] and answer["params"] == {"WPI": 5}
    assert len(centre.get("/results/history?kernel=k")) == 1
    # Each configuration was in just one shard, apart from the reference, which all must run.
    shards = [configs_in(folder / f"shard-{i}.json") - {(1, 64)} for i in range(3)]
    assert sum(map(len, shards)) == len(set().union(*shards)) == 11
    assert ndtune.json("import", folder / "result-0.json")["unchanged"] == 1
