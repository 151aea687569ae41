"""Other drivers and hosts than this one, played by tests/support/host_shim.cpp."""

import hashlib
import json
import re
import shutil
import socket
import sqlite3
from contextlib import closing

import pytest
from conftest import BUILD, Ndtune, eventually, manifest

SMALL = manifest(params={"WPI": [1]}, rewrite=False)
OLD_MESA = "AMD Radeon RX 6800 (navi21, LLVM 15.0.6, DRM 3.49, 6.1.0-13-amd64)"
NEW_MESA = "AMD Radeon RX 6800 (radeonsi, navi21, ACO, DRM 3.61, 6.12.9+bpo-amd64)"


def play(ndtune, **variables):
    ndtune.env |= {"LD_PRELOAD": str(BUILD / "tests/libhost_shim.so"), **variables}
    return ndtune


@pytest.fixture
def other(tmp_path):
    (tmp_path / "other").mkdir()
    host = Ndtune(tmp_path / "other")
    yield host
    for process in host.processes:
        process.kill()
        process.wait()


def legacy_id(device):
    """As release 0.2.1 made it."""
    identity = "\n".join(str(device[k]) for k in ("vendor", "name", "compute_units", "platform"))
    slug = re.sub("[^a-z0-9]+", "-", device["name"].lower()[:64] + " ")
    return slug + hashlib.sha256(identity.encode()).hexdigest()[:4]


def store_as_release_0_2_did(ndtune):
    """Gives the one device the id and the description of that release."""
    (device,) = ndtune.json("devices")
    old = legacy_id(device)
    ndtune.sql(
        f"UPDATE devices SET id = '{old}', description = "
        f"json_remove(json_set(description, '$.id', '{old}'), '$.board', '$.opencl')"
    )
    for table in ("best", "history", "jobs", "revisions", "schedules"):
        ndtune.sql(f"UPDATE {table} SET device = '{old}' WHERE device != ''")
    return old


def test_an_update_that_renames_a_device_changes_nothing_else(ndtune):
    play(ndtune, HOST_DEVICE=OLD_MESA).tune(SMALL)
    ndtune.run("schedule", "k", "--device", "cpu", "--every", "7d")
    ndtune.run("pin", "k")
    fresh = ndtune.json("devices")[0]["id"]
    old = store_as_release_0_2_did(ndtune)
    before = ndtune.json("get", "k")
    assert before["device"] == old and before["pinned"]

    (device,) = play(ndtune, HOST_DEVICE=NEW_MESA).json("devices")
    assert (device["id"], device["name"], device["present"]) == (old, NEW_MESA, True)
    for selector in ("cpu", old, fresh, legacy_id(device), OLD_MESA):
        assert ndtune.json("get", "k", "--device", selector) == before
    assert {"kernel": "k", "device": old, "every": "168h", "window": None} in ndtune.json(
        "schedule"
    )
    assert ndtune.json("tune", "k", "--device", fresh)[0]["device"] == old

    # The client library of 0.2 looks for the id that it has asked by.
    reply = ndtune.serve().get(f"/results?kernel=k&device={legacy_id(device)}")
    assert list(reply["kernels"][0]["results"]) == [legacy_id(device)]


def test_an_old_export_is_imported_for_the_renamed_device(ndtune, other):
    play(other, HOST_DEVICE="pthread-znver3-AMD Ryzen 9 7950X 16-Core Processor").tune(SMALL)
    other.run("schedule", "--device", "cpu", "--every", "7d")
    old = store_as_release_0_2_did(other)
    file = ndtune.folder / "export.json"
    file.write_text(other.run("export").stdout)

    play(ndtune, HOST_DEVICE="cpu-znver4-AMD Ryzen 9 7950X 16-Core Processor").run("import", file)
    (device,) = ndtune.json("devices")
    assert ndtune.json("get", "k")["match"] == "exact"
    assert ndtune.json("get", "k", "--device", old)["device"] == device["id"] != old
    assert device["id"] in [schedule["device"] for schedule in ndtune.json("schedule")]
    file.write_text(ndtune.run("export", "--device", old).stdout)
    assert other.json("import", file)["unchanged"] == 1


def test_nodes_share_results_whatever_ids_they_store_a_model_under(ndtune, other):
    play(other, HOST_DEVICE=OLD_MESA).tune(SMALL)
    store_as_release_0_2_did(other)
    other.env["OCL_ICD_VENDORS"] = str(other.kernels)
    centre = other.serve()
    play(ndtune, HOST_DEVICE=NEW_MESA, NDTUNE_UPSTREAM_TOKEN=centre.token).write(SMALL)
    node = ndtune.serve("--upstream", centre.url, "--upstream-every", "200ms")
    assert node.tuned()["measured"] == centre.get("/tune?kernel=k")["measured"]
    ndtune.run("tune", "k", "--size", "64")
    eventually(lambda: centre.get("/tune?kernel=k&size=64")["match"] == "exact")
    assert len(centre.get("/devices")) == 1


def test_boards_with_one_name_stay_apart_and_have_their_true_limits(ndtune):
    play(ndtune, HOST_DEVICE="gfx1031", HOST_BOARD="AMD Radeon RX 6700 XT")
    assert ndtune.tune(SMALL | {"constraints": ["lx == 512"]})["trials"]["ok"] >= 1
    assert ndtune.json("devices")[0]["instances"] == ["pci-0000:c3:00.1"]
    old = store_as_release_0_2_did(ndtune)
    assert ndtune.json("get", "k")["match"] == "exact"

    play(ndtune, HOST_BOARD="AMD Radeon RX 6750 XT")
    assert ndtune.json("get", "k")["match"] == "default"
    assert [device["present"] for device in ndtune.json("devices")] == [True, False]
    assert ndtune.json("get", "k", "--device", "6700")["device"] == old


def test_a_disabled_rusticl_is_named(ndtune):
    play(ndtune, HOST_RUSTICL="1").env.pop("RUSTICL_ENABLE", None)
    assert "RUSTICL_ENABLE is not set" in ndtune.run("doctor", status=1).stdout
    assert "RUSTICL_ENABLE is not set" in ndtune.run("tune", "reduction", status=1).stderr


def test_the_doctor_tunes_on_each_device(ndtune):
    details = {finding["subject"]: finding["detail"] for finding in ndtune.json("doctor")}
    assert details["tuning"].startswith("works on") and "Oclgrind" in details["simulator"]
    assert "has only OpenCL 1.1" in play(ndtune, HOST_OPENCL="1.1").run("doctor", status=1).stdout


def test_the_doctor_names_a_dead_timer_and_a_missing_simulator(ndtune):
    done = play(ndtune, HOST_DEAD_TIMER="1", NDTUNE_OCLGRIND="").run("doctor", "--json", status=1)
    problems = {f["subject"]: f["detail"] for f in json.loads(done.stdout) if not f["ok"]}
    assert "timer" in problems["tuning"] and "install oclgrind" in problems["simulator"]


def test_an_old_result_that_is_illegal_now_is_exchanged_and_checked_again(ndtune, other):
    code = """__kernel void k(__global const float* in, __global float* out, uint n) {
      __local float tile[64];
      tile[get_local_id(0)] = in[get_global_id(0)];
      barrier(CLK_LOCAL_MEM_FENCE);
      out[get_global_id(0)] = tile[63 - get_local_id(0)];
    }"""
    other.tune(SMALL | {"code": code, "guarded": False, "constraints": []}, "--size", "64")
    other.sql(
        "UPDATE best SET result = json_set(json_remove(result, '$.checks'), "
        "'$.finalists[0].local', json('null'))"
    )
    file = ndtune.folder / "export.json"
    file.write_text(other.run("export").stdout)
    assert ndtune.json("import", file)["stored"] == 1
    assert ndtune.json("get", "k", "--size", "64")["match"] != "exact"
    ndtune.serve("--budget", "1s")
    eventually(lambda: ndtune.sql("SELECT 1 FROM best WHERE size = 'n:64' AND result ->> 'checks'"))


def journal_of(database):
    with closing(sqlite3.connect(database)) as db:
        return db.execute("PRAGMA journal_mode").fetchone()[0]


def share_home(host, name, home):
    play(host, HOST_NAME=name, HOST_NFS=str(home), HOME=str(home))
    for variable in ("NDTUNE_STATE", "XDG_STATE_HOME"):
        host.env.pop(variable, None)
    host.state = home / ".local/state/ndtune/hosts" / name


def test_hosts_that_share_a_home_each_start_from_the_old_state(ndtune, other):
    home = ndtune.folder / "home"
    shared = home / ".local/state/ndtune"
    daemon = ndtune.serve()
    ndtune.tune(SMALL)
    pinned = ndtune.json("pin", "k")
    daemon.process.kill()  # which leaves all of that in the log
    daemon.process.wait()
    shutil.copytree(ndtune.state, shared)
    old = {path: path.read_bytes() for path in shared.glob("ndtune.db*")}

    share_home(ndtune, "a", home)
    share_home(other, "b", home)
    first, second = ndtune.serve(), other.serve()
    assert first.get("/tune?kernel=k") == second.get("/tune?kernel=k") == pinned
    assert first.token == second.token == daemon.token
    other.run("unpin", "k")
    assert "pinned" not in second.get("/tune?kernel=k")
    assert ndtune.json("get", "k") == pinned
    assert journal_of(ndtune.state / "ndtune.db") == "delete"
    assert (ndtune.state / "ndtune.db").stat().st_mode & 0o077 == 0
    assert {path: path.read_bytes() for path in shared.glob("ndtune.db*")} == old


def test_an_app_and_run_find_their_hosts_state(ndtune):
    share_home(ndtune, "a", ndtune.folder)
    ndtune.run("tune", "reduction", "--size", "100000", "--budget", "1s")
    daemon = ndtune.serve()
    assert (ndtune.folder / ".local/state/ndtune/token").read_text().strip() == daemon.token
    assert ndtune.call(BUILD / "examples/reduce").stdout.endswith("from the daemon\n")
    ndtune.run("run", "--", "true")
    assert (ndtune.state / "run").is_dir()


def test_another_hosts_daemon_is_not_looked_for_on_this_one(ndtune, other):
    daemon = play(ndtune, HOST_NAME="a", HOST_NFS=str(ndtune.folder)).serve()
    play(other, HOST_NAME="b", HOST_NFS=str(ndtune.folder), NDTUNE_STATE=str(ndtune.state))
    other.run("schedule", "--every", "2d")
    assert "PUT" not in daemon.log.read_text()
    ndtune.run("schedule", "--every", "3d")
    assert "PUT" in daemon.log.read_text()


def test_a_client_reads_the_cache_and_the_export_of_release_0_2(ndtune):
    play(ndtune, HOST_DEVICE=OLD_MESA)
    ndtune.run("tune", "reduction", "--size", "100000", "--budget", "1s")
    old = store_as_release_0_2_did(ndtune)
    export = ndtune.run("export", "--brief").stdout
    assert list(json.loads(export)["kernels"][0]["results"]) == [old]
    cache = ndtune.folder / "cache/ndtune"
    cache.mkdir(parents=True)
    with socket.socket() as nobody:
        nobody.bind(("127.0.0.1", 0))
        url = ndtune.env["NDTUNE_URL"] = f"http://127.0.0.1:{nobody.getsockname()[1]}"
        key = hashlib.sha256(f"{url}\n{old}\nreduction".encode()).hexdigest()[:32]
        file = cache / f"{key}.json"
        file.write_text(export)
        assert ndtune.call(BUILD / "examples/reduce").stdout.endswith("from the cache\n")
    play(ndtune, HOST_DEVICE=NEW_MESA)
    assert ndtune.call(BUILD / "examples/reduce", file).stdout.endswith("from the file\n")
