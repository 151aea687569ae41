"""What the daemon and the commands make of a full disk, a signal and a wrong clock."""

import json
import resource
import shutil
import signal
import socket
import threading
from contextlib import suppress

from conftest import RIGHT, eventually, manifest

SMALL = manifest(params={"WPI": [1]}, rewrite=False)
ENDLESS = manifest(f"while (*(volatile __global float*)in < 9) {{}}\n{RIGHT}")
UNLIMITED = resource.RLIM_INFINITY


def limit_files(daemon, size):
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (size, UNLIMITED))


def test_a_job_that_meets_a_full_disk_fails_and_is_tried_again(ndtune):
    ndtune.write(manifest())
    daemon = ndtune.serve()
    eventually(lambda: daemon.get("/jobs?state=running"))
    limit_files(daemon, 1)
    job = daemon.get("/jobs/1?wait=30s")
    assert job["state"] == "failed"
    # Either the database or a worker meets the limit first.
    assert "free space" in job["message"] or "file-size limit" in job["message"]
    assert daemon.get("/jobs?state=running") == []
    assert [job["id"] for job in daemon.get("/jobs?state=failed")] == [1]
    assert 'ndtune_jobs{state="running"} 0' in daemon.text("/metrics")

    limit_files(daemon, UNLIMITED)
    assert daemon.tuned()["verified"]
    assert ndtune.sql("SELECT state FROM jobs WHERE id = 1") == [("failed",)]


def test_a_job_can_be_cancelled_on_a_full_disk(ndtune):
    daemon = ndtune.serve()
    daemon.request("PUT", "/kernels/k?tune=0", ENDLESS)
    for size in (64, 128):
        daemon.request("POST", "/jobs", {"kernel": "k", "sizes": [size], "trial_timeout": "10m"})
    limit_files(daemon, 1)
    assert daemon.request("DELETE", "/jobs/2")[1]["finished_at"]
    limit_files(daemon, UNLIMITED)
    eventually(lambda: ndtune.sql("SELECT finished_at FROM jobs WHERE id = 2") != [(None,)])


def test_a_daemon_that_starts_on_a_full_disk_tunes_once_there_is_room(ndtune):
    ndtune.serve().stop()
    ndtune.write(SMALL)
    ndtune.launcher = ["prlimit", "--fsize=2000:unlimited"]
    daemon = ndtune.serve()
    assert daemon.get("/healthz")["status"] == "degraded"
    limit_files(daemon, UNLIMITED)
    eventually(lambda: daemon.log.read_text().count("serving") == 2)
    assert daemon.tuned()["verified"]


def test_a_command_names_a_limit_on_files(ndtune):
    ndtune.run("devices")
    ndtune.launcher = ["prlimit", "--fsize=40000"]
    assert "free space" in ndtune.refusal(SMALL)


def test_a_restored_backup_is_in_wal_mode(ndtune):
    ndtune.run("schedule", "--every", "2d")
    ndtune.run("backup", ndtune.folder / "copy")
    shutil.rmtree(ndtune.state)
    ndtune.state.mkdir()
    shutil.copy(ndtune.folder / "copy", ndtune.state / "ndtune.db")
    assert ndtune.json("schedule")[0]["every"] == "48h"
    assert ndtune.sql("PRAGMA journal_mode") == [("wal",)]


def test_a_result_from_the_future_is_exported_and_retuned(ndtune):
    ndtune.tune(SMALL)
    ndtune.sql("UPDATE best SET result = json_set(result, '$.at', '2999-01-01T00:00:00Z')")
    ndtune.sql(
        "UPDATE jobs SET finished_at = 3e10, request = json_set(request, '$.reason', 'schedule')"
    )
    file = ndtune.folder / "export.json"
    file.write_text(ndtune.run("export").stdout)
    assert ndtune.json("import", file, "--state", ndtune.folder / "other")["stored"] == 1
    daemon = ndtune.serve()
    assert daemon.get("/tune?kernel=k")["match"] == "exact"
    # A busy host puts the retune off, but then it has at least been taken up.
    eventually(lambda: "job 2: put off" in (log := daemon.log.read_text()) or "job 2: k at" in log)


def test_export_says_what_it_leaves_out(ndtune):
    ndtune.tune(SMALL)
    ndtune.sql("UPDATE best SET result = json_set(result, '$.finalists[1].local', json('[99999]'))")
    done = ndtune.run("export")
    assert json.loads(done.stdout)["kernels"][0]["results"] and done.stderr == ""
    ndtune.sql("UPDATE best SET result = json_set(result, '$.finalists[0].local', json('[99999]'))")
    assert "left out: k at n:4096" in ndtune.run("export").stderr


def test_a_lookup_goes_first_however_long_the_queue_is(ndtune):
    for number in range(510):
        ndtune.write(ENDLESS | {"name": f"a{number}", "entry": "k"})
    daemon = ndtune.serve()
    eventually(lambda: len(daemon.get("/jobs?limit=1000")) >= 500)
    status, reply = daemon.request("PUT", "/kernels/z", SMALL | {"name": "z", "entry": "k"})
    assert (status, reply["jobs"]) == (201, [])
    assert daemon.tuned("kernel=z")["verified"]


def test_an_interrupt_cancels_a_shared_job_only_for_the_last_command(ndtune):
    daemon = ndtune.serve()
    daemon.request("PUT", "/kernels/k?tune=0", ENDLESS)
    first, second = (ndtune.start("tune", "k", "--trial-timeout", "10m") for _ in range(2))
    eventually(lambda: daemon.log.read_text().count('POST "/jobs"') == 2)
    first.send_signal(signal.SIGINT)
    assert first.wait(20) == 130
    assert [job["finished_at"] for job in daemon.get("/jobs")] == [None]
    second.send_signal(signal.SIGINT)
    assert second.wait(40) == 130
    assert [job["state"] for job in daemon.get("/jobs")] == ["cancelled"]


def test_a_command_that_was_suspended_goes_on_following_its_job(ndtune):
    """A long suspension ends the request that it falls in. Here a relay does that at once."""
    daemon = ndtune.serve()
    relay = socket.create_server(("127.0.0.1", 0))
    dropped = threading.Event()

    def pump(source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    def serve():
        with suppress(OSError):
            while client := relay.accept()[0]:
                if not dropped.is_set() and client.recv(99, socket.MSG_PEEK).startswith(b"GET /j"):
                    dropped.set()
                    client.close()
                    continue
                server = socket.create_connection(("127.0.0.1", daemon.port))
                for ends in ((client, server), (server, client)):
                    threading.Thread(target=pump, args=ends, daemon=True).start()

    threading.Thread(target=serve, daemon=True).start()
    ndtune.env["NDTUNE_TOKEN"] = daemon.token
    with relay:
        url = f"http://127.0.0.1:{relay.getsockname()[1]}"
        command = ndtune.start("tune", ndtune.write(SMALL), "--url", url)
        eventually(dropped.is_set)
        command.send_signal(signal.SIGSTOP)
        daemon.idle()
        command.send_signal(signal.SIGCONT)
        assert command.wait(60) == 0
