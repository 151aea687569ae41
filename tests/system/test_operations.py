"""Metrics, backups, the doctor, and a host that fails."""

import json
import os
import resource
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from conftest import DRIVER, eventually, manifest
from prometheus_client.parser import text_string_to_metric_families


def metrics(daemon):
    families = text_string_to_metric_families(daemon.text("/metrics"))
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


def test_metrics_count_lookups_trials_jobs_and_speed_ups(ndtune):
    ndtune.write(manifest())
    daemon = ndtune.serve()
    eventually(lambda: daemon.get("/jobs"))
    answer = daemon.get("/jobs/1?wait=30s")["runs"][0]["answer"]
    daemon.idle()
    for size in ("4096", "4096", "5000", "0"):
        daemon.request("GET", f"/tune?kernel=k&size={size}")
    found = metrics(daemon)
    matches = ("exact", "nearest", "default", "error")
    assert [found["ndtune_lookups_total", match] for match in matches] == [2, 1, 0, 1]
    assert found["ndtune_lookup_duration_seconds_bucket", "+Inf"] == 4
    assert found["ndtune_trials_total", "ok"] == 6
    assert found["ndtune_jobs", "done"] == 1
    ratio = answer["measured"]["default_time_us"] / answer["measured"]["time_us"]
    key = ("ndtune_speed_up_ratio", "k", answer["device"], "n:4096", "own")
    assert found[key] == pytest.approx(ratio)


def test_lists_are_paged(ndtune):
    daemon = ndtune.serve()
    for name in "abc":
        daemon.request("PUT", f"/kernels/{name}?tune=0", manifest(name=name, entry="k"))
    assert [k["name"] for k in daemon.get("/kernels?offset=1&limit=1")] == ["b"]
    assert [k["name"] for k in daemon.get("/results?offset=2")["kernels"]] == ["c"]
    assert daemon.get("/devices?offset=9") == daemon.get("/schedules?limit=0") == []


def test_a_backup_taken_while_serving_gives_the_same_answers(ndtune):
    daemon = ndtune.serve()
    ndtune.tune(manifest())
    copy = ndtune.folder / "a copy" / "ndtune.db"
    copy.parent.mkdir()
    ndtune.run("backup", copy)
    assert copy.stat().st_mode & 0o077 == 0
    assert ndtune.json("get", "k", "--state", copy.parent) == daemon.get("/tune?kernel=k")
    assert "exists already" in ndtune.run("backup", copy, status=1).stderr


def test_the_doctor_names_a_missing_driver_or_loader(ndtune):
    assert {finding["subject"] for finding in ndtune.json("doctor")} >= {"loader", "device"}
    vendors = ndtune.folder / "vendors"
    vendors.mkdir()
    working = ndtune.env["OCL_ICD_VENDORS"]
    ndtune.env["OCL_ICD_VENDORS"] = str(vendors)
    assert "no driver offers a device" in ndtune.run("doctor", status=1).stdout
    (vendors / "gone.icd").write_text("libgone.so\n")
    assert "libgone.so: cannot open shared object" in ndtune.run("doctor", status=1).stdout

    (vendors / "libOpenCL.so.1").write_text("not a library")
    ndtune.env |= {"OCL_ICD_VENDORS": working, "LD_LIBRARY_PATH": str(vendors)}
    assert "loader libOpenCL.so.1" in ndtune.run("doctor", status=1).stdout
    assert ndtune.serve().get("/devices") == []


def test_a_full_disk_loses_nothing_and_stops_no_lookup(ndtune):
    ndtune.tune(manifest())
    daemon = ndtune.serve()
    other = manifest(name="other", entry="k", description="x" * 200_000)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (100_000, resource.RLIM_INFINITY))
    status, problem = daemon.request("PUT", "/kernels/other?tune=0", other)
    assert status == 503 and "free space" in problem["detail"]
    assert daemon.get("/tune?kernel=k")["verified"]
    assert daemon.get("/healthz")["status"] == "degraded"
    assert [kernel["name"] for kernel in daemon.get("/kernels")] == ["k"]

    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    assert daemon.request("PUT", "/kernels/other?tune=0", other)[0] == 201
    assert daemon.get("/healthz")["status"] == "ok"
    daemon.stop()

    # Too full even for SQLite's side files.
    ndtune.launcher = ["prlimit", "--fsize=2000"]
    assert ndtune.json("get", "k")["verified"]
    assert ndtune.serve().get("/tune?kernel=k")["verified"]


def test_a_read_only_state_is_still_served(ndtune):
    ndtune.tune(manifest())
    ndtune.serve().stop()
    before = (ndtune.state / "ndtune.db").read_bytes()
    if os.geteuid() == 0:  # modes bind root only once it has given up these rights
        ndtune.launcher = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"]
    for path in [*ndtune.state.iterdir(), ndtune.state]:
        path.chmod(0o500 if path.is_dir() else 0o400)

    assert ndtune.json("get", "k")["verified"]
    assert "cannot write to the state folder" in ndtune.run("tune", "k", status=1).stderr
    assert "cannot write to" in ndtune.run("doctor", status=1).stdout
    daemon = ndtune.serve()
    assert daemon.get("/tune?kernel=k")["verified"]
    assert "Only lookups are answered" in daemon.log.read_text()
    assert daemon.get("/healthz")["status"] == "degraded"
    assert (ndtune.state / "ndtune.db").read_bytes() == before


def test_a_damaged_or_newer_database_is_named_and_left_as_it_is(ndtune):
    ndtune.tune(manifest())
    ndtune.run("tune", "k", "--size", "64", "--budget", "1s")
    ndtune.sql("""UPDATE best SET result = '{"size": 1}' WHERE size = 'n:64'""")
    daemon = ndtune.serve()
    status, problem = daemon.request("GET", "/tune?kernel=k&size=64")
    assert status == 500 and "restore a backup" in problem["detail"]
    assert daemon.get("/tune?kernel=k")["verified"]
    daemon.stop()

    file = ndtune.state / "ndtune.db"
    sound = file.read_bytes()
    with closing(sqlite3.connect(file)) as db:
        db.execute("PRAGMA user_version = 99")
    for content, message in [
        (file.read_bytes(), "from a newer ndtune"),
        (sound[:100] + b"\xff" * (len(sound) - 100), "restore a backup"),
    ]:
        file.write_bytes(content)
        assert message in ndtune.run("serve", "--listen", "127.0.0.1:0", status=1).stderr
        assert message in ndtune.run("doctor", status=1).stdout
        assert file.read_bytes() == content


def test_a_device_that_vanishes_keeps_its_answers(ndtune):
    vendors = ndtune.folder / "vendors"
    vendors.mkdir()
    shutil.copy(DRIVER, vendors / "a.icd")
    ndtune.env["OCL_ICD_VENDORS"] = str(vendors)
    daemon = ndtune.serve("--rescan-every", "200ms")
    ndtune.tune(manifest())
    (vendors / "a.icd").unlink()
    eventually(lambda: not daemon.get("/devices")[0]["present"])
    assert "is gone" in daemon.log.read_text()
    assert daemon.get("/tune?kernel=k")["verified"]
    status, problem = daemon.request("POST", "/jobs", {"kernel": "k"})
    assert status == 409 and "not present" in problem["detail"]


def test_requests_past_a_limit_are_refused_under_a_memory_cap(ndtune):
    daemon = ndtune.serve()
    daemon.get("/devices")
    resource.prlimit(daemon.process.pid, resource.RLIMIT_DATA, (400 << 20,) * 2)
    wide = {name: list(range(1, 201)) for name in ("WPI", "B", "C")}
    for path, body, status, cause in [
        ("/kernels/k", b"[" * 10**6, 413, "nested"),
        ("/kernels/k", b"[" + b"0," * (30 * 10**6) + b"0]", 413, "values"),
        ("/kernels/k", manifest(constraints=["(" * 10**5 + "n" + ")" * 10**5]), 400, "constraints"),
        ("/kernels/k", manifest(code="x" * (5 << 20)), 413, "4 MiB"),
        ("/kernels/k", manifest(params={"WPI": list(range(5000))}), 400, "at most 4096"),
        ("/kernels/k?tune=0", manifest(params=wide), 201, "version"),
        ("/jobs", {"kernel": "k", "budget": "25h"}, 400, "24h"),
        ("/jobs", {"kernel": "k", "sizes": [4 * 10**9]}, 422, "per buffer"),
    ]:
        found, reply = daemon.request("POST" if path == "/jobs" else "PUT", path, body)
        assert found == status and cause in json.dumps(reply), reply
    daemon.stop()

    assert "too many configurations" in ndtune.run("tune", "k", "--exhaustive", status=1).stderr


def test_a_worker_gets_nothing_of_the_daemons(ndtune):
    ndtune.env["NDTUNE_UPSTREAM_TOKEN"] = "a-secret"
    daemon = ndtune.serve()
    ndtune.tune(manifest())
    for pid in eventually(daemon.workers):
        files = [os.readlink(fd) for fd in Path(f"/proc/{pid}/fd").iterdir()]
        assert not [name for name in files if "socket:" in name or str(ndtune.state) in name]
        environment = Path(f"/proc/{pid}/environ").read_text()
        assert "a-secret" not in environment and daemon.token not in environment
        assert "NoNewPrivs:\t1" in Path(f"/proc/{pid}/status").read_text()
