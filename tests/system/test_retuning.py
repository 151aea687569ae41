import os
import subprocess
import sys
import time

from conftest import eventually, favouring, manifest


def jobs_for(daemon, reason):
    return [job for job in daemon.get("/jobs") if job["reason"] == reason]


def test_a_new_driver_makes_results_stale_until_they_are_retuned(ndtune):
    driver = ndtune.folder / "driver"
    driver.write_text("1.0")
    ndtune.pretend(SHIM_DRIVER_FILE=str(driver))
    ndtune.tune(manifest())
    driver.write_text("2.0")
    answer = ndtune.json("get", "k")
    assert answer["stale"] and answer["match"] == "exact"
    daemon = ndtune.serve("--rescan-every", "1s")
    daemon.tuned()
    driver.write_text("3.0")
    eventually(lambda: ndtune.sql("SELECT result ->> 'driver' FROM best") == [("3.0",)])


def test_a_device_that_appears_is_tuned(ndtune):
    vendors = ndtune.folder / "vendors"
    vendors.mkdir()
    ndtune.env["OCL_ICD_VENDORS"] = str(vendors)
    ndtune.write(manifest())
    daemon = ndtune.serve("--rescan-every", "1s")
    assert daemon.get("/devices") == []
    (vendors / "pocl.icd").symlink_to("/etc/OpenCL/vendors/pocl.icd")
    eventually(lambda: daemon.get("/devices"))
    assert daemon.tuned()["verified"]


def test_an_edited_source_is_tuned_afresh(ndtune):
    document = manifest(favouring(2))
    source = ndtune.write(document | {"code": None, "source": "k.cl"}).with_name("k.cl")
    source.write_text(document["code"])
    daemon = ndtune.serve()
    old = daemon.tuned()
    assert old["params"] == {"WPI": 2}
    source.write_text(manifest(favouring(4))["code"])
    new = eventually(
        lambda: (a := daemon.get("/tune?kernel=k"))["source_hash"] != old["source_hash"] and a
    )
    assert new["params"] != {"WPI": 2}
    assert daemon.tuned()["params"] == {"WPI": 4}


def test_a_schedule_survives_a_restart_and_a_missed_run_is_made_up(ndtune):
    ndtune.tune(manifest(favouring(2)))
    ndtune.run("schedule", "k", "--every", "1h")
    daemon = ndtune.serve()
    daemon.process.kill()
    daemon.process.wait()
    ndtune.sql("UPDATE best SET result = json_set(result, '$.at', '2020-01-01T00:00:00Z')")

    daemon = ndtune.serve()
    assert {"kernel": "k", "device": None, "every": "1h", "window": None} in daemon.get(
        "/schedules"
    )
    eventually(lambda: jobs_for(daemon, "schedule"))


def test_a_retune_waits_out_other_work_and_then_confirms_the_winner(ndtune):
    first = ndtune.tune(manifest(favouring(2), sizes=[{"n": 65536}]))
    loop = [sys.executable, "-c", "while True: pass"]
    ndtune.processes += (
        load := [subprocess.Popen(loop) for _ in range(2 * len(os.sched_getaffinity(0)))]
    )
    daemon = ndtune.serve("--retune-every", "1s")
    eventually(lambda: daemon.log.read_text().count("put off") >= 2)
    assert daemon.get("/tune?kernel=k")["measured"] == first["measured"]
    for process in load:
        process.kill()
    eventually(lambda: daemon.get("/tune?kernel=k")["measured"]["at"] > first["measured"]["at"])
    assert daemon.get("/tune?kernel=k")["params"] == first["params"]


def test_a_schedule_for_one_kernel_overrides_the_daemons_window(ndtune):
    ndtune.tune(manifest())
    hour = time.localtime().tm_hour
    window = f"{(hour + 2) % 24}:00-{(hour + 3) % 24}:00"
    daemon = ndtune.serve("--retune-every", "1s", "--retune-window", window)
    assert daemon.get("/schedules") == [
        {"kernel": None, "device": None, "every": "1s", "window": window}
    ]
    assert jobs_for(daemon, "schedule") == []
    assert (
        daemon.request("PUT", "/schedules", {"kernel": "k", "device": "cpu", "every": "1s"})[0]
        == 200
    )
    eventually(lambda: jobs_for(daemon, "schedule"))


def test_only_a_size_that_is_asked_for_again_and_again_gets_tuned(ndtune):
    ndtune.tune(manifest())
    daemon = ndtune.serve()
    for n in [*range(1, 300), *[10**9] * 9]:
        daemon.get(f"/tune?kernel=k&size={n}")
    assert daemon.tuned("kernel=k&size=5000")["verified"]
    assert [job["sizes"] for job in jobs_for(daemon, "demand")] == [[{"n": 5000}]]


def test_history_rollback_and_pin(ndtune):
    ndtune.tune(manifest(favouring(2)))
    # As if an earlier driver had liked WPI=4.
    for table in ("best", "history"):
        ndtune.sql(f"UPDATE {table} SET result = json_set(result, '$.finalists[0].params.WPI', 4)")
    assert ndtune.json("tune", "k")[0]["params"] == {"WPI": 2}
    rolled_back = ndtune.json("rollback", "k")
    assert rolled_back["params"] == {"WPI": 4} and rolled_back["pinned"]
    assert ndtune.json("tune", "k")[0]["params"] == {"WPI": 4}

    daemon = ndtune.serve()
    assert "pinned" not in daemon.request("DELETE", "/results/pin?kernel=k")[1]
    assert ndtune.json("tune", "k")[0]["params"] == {"WPI": 2}
    assert ndtune.json("pin", "k")["pinned"]
    causes = [entry["cause"] for entry in reversed(ndtune.json("history", "k"))]
    assert causes == ["tuned", "tuned", "rolled_back", "unpinned", "tuned", "pinned"]
