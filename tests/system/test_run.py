"""`ndtune run`, with apps that know nothing of it."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from conftest import BUILD, eventually

APPS = Path(__file__).parent / "apps"


def interposed(ndtune, *command, status=0, options=()):
    """What the app printed on each stream, and ndtune's table."""
    done = ndtune.run("run", "--json", "--budget", "2s", *options, "--", *command, status=status)
    *errors, table = done.stderr.splitlines()
    return done.stdout, errors, json.loads(table)


def repeats(**settings):
    """The command of apps/repeats.py."""
    return sys.executable, APPS / "repeats.py", json.dumps(settings)


def state_bytes(ndtune):
    files = [path for path in ndtune.state.rglob("*") if path.is_file()]
    return b"".join(path.read_bytes() for path in files)


def test_an_app_behaves_as_before_while_its_kernel_is_recorded_and_then_replaced(ndtune):
    app = (sys.executable, APPS / "awkward.py")
    alone = ndtune.call(*app, status=7)

    output, errors, table = interposed(ndtune, *app, status=7)
    assert output == alone.stdout
    assert "its own complaint" in errors
    main = table[0]
    assert (main["kernel"], main["launches"], main["changed"]) == ("blend", 85, 0)
    assert main["share"] > 0.5
    assert main["after_us"] < main["before_us"] / 2
    assert "rewrite" in main["settings"]
    reasons = " ".join(row["left_alone"] for row in table[1:])
    for reason in ("global offset", "depends on its group: it uses get_local_id", "binary"):
        assert reason in reasons

    # All but the launch in place and the one without arguments, neither of which was verified.
    output, errors, table = interposed(ndtune, *app, status=7)
    assert (output, errors) == (alone.stdout, alone.stderr.splitlines())
    assert max(row["changed"] for row in table) == 83
    assert len(ndtune.sql("SELECT * FROM jobs")) == 1

    # A launch that the driver refuses is sent again as the app asked.
    ndtune.sql("UPDATE best SET result = json_set(result, '$.rewritten.finalists[0].local[0]', 1)")
    ndtune.pretend(SHIM_REFUSE="1")
    output, _, table = interposed(ndtune, *app, status=7)
    assert output == alone.stdout
    assert any("refused the tuned launch" in row["left_alone"] for row in table)


def test_recorded_data_is_private_and_one_command_erases_it(ndtune):
    daemon = ndtune.serve()
    output, _, table = interposed(ndtune, BUILD / "examples/advection", "16", "5")
    assert output == ndtune.call(BUILD / "examples/advection", "16", "5").stdout
    name = table[0]["name"]
    sample = (np.arange(100, 200, dtype=np.float32) / 1009).tobytes()
    assert sample in state_bytes(ndtune)
    assert (ndtune.state / "ndtune.db").stat().st_mode & 0o077 == 0
    assert (ndtune.state / "run").stat().st_mode & 0o077 == 0
    for path in (
        "/captures",
        f"/kernels/{name}",
        f"/results?kernel={name}",
        f"/tune?kernel={name}",
        f"/overview/{name}",
    ):
        assert daemon.request("GET", path, token=False)[0] == 401
    assert daemon.get("/results")["kernels"] == []

    assert name not in ndtune.run("report").stdout

    assert "forgot 1" in ndtune.run("forget").stdout
    assert sample not in state_bytes(ndtune)
    assert b"south" not in state_bytes(ndtune)
    assert b"advect" not in state_bytes(ndtune)
    assert daemon.get("/kernels") == []


def test_a_buffer_that_the_host_may_not_read_is_recorded(ndtune):
    _, _, table = interposed(ndtune, sys.executable, APPS / "closed_buffer.py")
    assert [row["kernel"] for row in table] == ["twice"]
    assert np.arange(700, 800, dtype=np.int32).tobytes() in state_bytes(ndtune)


def test_an_app_that_opens_the_loader_itself_is_seen(ndtune):
    _, _, table = interposed(ndtune, sys.executable, APPS / "opens_loader.py")
    assert [(row["kernel"], row["launches"]) for row in table] == [("looked_up", 3)]


def test_the_layer_starts_as_the_khronos_loader_starts_it(ndtune):
    output, _, table = interposed(ndtune, sys.executable, APPS / "new_loader.py")
    assert output.split() == ["0", "0", "0"]
    assert [(row["kernel"], row["launches"]) for row in table] == [("layered", 1)]


def test_an_app_whose_runtime_has_no_dispatch_tables_runs_unharmed(ndtune):
    runtime, app = ndtune.folder / "libruntime.so", ndtune.folder / "app"
    ndtune.call("cc", "-DRUNTIME", "-shared", "-fPIC", APPS / "without_icd.c", "-o", runtime)
    ndtune.call("cc", APPS / "without_icd.c", runtime, "-o", app)
    output, errors, table = interposed(ndtune, app)
    assert (output, table) == ("made k\nlaunched 64\n", [])
    assert "without ICD support" in errors[0]


@pytest.mark.parametrize("case", ["out_of_order", "cancelled"])
def test_launches_that_wait_for_the_host_get_no_commands_around_them(ndtune, case):
    app = (sys.executable, APPS / "events.py", case)
    output, _, table = interposed(ndtune, *app)
    assert output == ndtune.call(*app).stdout
    assert "user event" in table[0]["left_alone"]


def test_a_launch_is_not_over_for_the_app_until_its_output_is_read(ndtune):
    app = (sys.executable, APPS / "events.py", "reused")
    output, _, table = interposed(ndtune, *app)
    assert output == ndtune.call(*app).stdout
    assert ndtune.sql("SELECT result ->> 'verdict' FROM best") == [("verified",)], table


def test_signals_that_the_app_would_have_ignored_stay_ignored(ndtune):
    app = ("grep", "SigIgn", "/proc/self/status")
    for traps in ("", "trap '' PIPE XFSZ;"):
        ndtune.launcher = ["sh", "-c", traps + 'exec "$@"', "sh"]
        assert interposed(ndtune, *app)[0] == ndtune.call(*ndtune.launcher, *app).stdout


def test_the_apps_end_is_its_own(ndtune):
    done = ndtune.run("run", "--", "sh", "-c", 'echo "$1"; exit 3', "sh", "--json", status=3)
    assert done.stdout == "--json\n"
    assert "saw no OpenCL call" in done.stderr
    assert "cannot run no-such-app" in ndtune.run("run", "no-such-app", status=127).stderr

    started = ndtune.folder / "started"
    script = f"touch {started}; exec sleep 60"
    process = ndtune.start("run", "--", "sh", "-c", script, stderr=subprocess.DEVNULL)
    eventually(started.exists)
    process.terminate()
    assert process.wait(10) == -signal.SIGTERM
    assert [path.name for path in (ndtune.state / "run").iterdir()] == ["declined"]
