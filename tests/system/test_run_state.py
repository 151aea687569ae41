"""`ndtune run` when its state is in trouble, or is shared with other runs."""

import fcntl
import json
import os
import signal
import subprocess
from contextlib import suppress

import pytest
from conftest import BUILD, eventually
from test_run import interposed, repeats

ADVECTION = (BUILD / "examples/advection", "16", "5")


def warning_of(ndtune):
    """Runs an app that fails in a way of its own."""
    output, errors, table = interposed(ndtune, "sh", "-c", "echo mine; exit 3", status=3)
    assert (output, table) == ("mine\n", [])
    return errors[0]


def is_tuned(ndtune, app):
    _, _, (row,) = interposed(ndtune, *app)
    return row["before_us"] is not None


def test_the_app_runs_if_the_state_is_damaged(ndtune):
    ndtune.state.write_text("a file")
    assert "cannot make the state folder" in warning_of(ndtune)
    ndtune.state.unlink()
    ndtune.state.mkdir()
    (ndtune.state / "ndtune.db").write_text("no database" * 100)
    assert "restore a backup" in warning_of(ndtune)
    assert [path.name for path in (ndtune.state / "run").iterdir()] == ["declined"]


def test_the_app_runs_if_no_file_may_grow(ndtune):
    ndtune.launcher = ["prlimit", "--fsize=0"]
    assert "File too large" in warning_of(ndtune)


def test_the_app_runs_if_the_daemon_does_not_answer(ndtune):
    ndtune.serve().process.send_signal(signal.SIGSTOP)
    assert "does not answer" in warning_of(ndtune)


def test_a_run_ends_although_another_command_keeps_the_state(ndtune):
    ndtune.state.mkdir()
    with (ndtune.state / "lock").open("w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        _, errors, (row,) = interposed(ndtune, *ADVECTION)
    assert "another ndtune is using" in errors[-1]
    assert row["left_alone"] == "it has not been tuned"
    assert is_tuned(ndtune, ADVECTION)


@pytest.mark.parametrize(
    ("trouble", "cause"),
    [
        (
            "import resource, signal; signal.signal(signal.SIGXFSZ, signal.SIG_DFL);"
            " resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))",
            "File too large",
        ),
        ("import os; open(os.environ['NDTUNE_RUN'] + '/captures', 'w')", "Not a directory"),
    ],
)
def test_a_recording_that_cannot_be_written_costs_only_itself(ndtune, trouble, cause):
    items = 1 << 18  # with its header, the buffer's file is over the limit
    output, errors, (row,) = interposed(ndtune, *repeats(after_build=trouble, items=items))
    assert output == ndtune.call(*repeats(items=items)).stdout
    assert cause in errors[0]
    assert (row["launches"], row["before_us"]) == (3, None)
    assert is_tuned(ndtune, repeats())


def test_parallel_runs_tune_a_kernel_once(ndtune):
    command = ("run", "--json", "--budget", "2s", "--", *ADVECTION)
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    runs = [ndtune.start(*command, **streams) for _ in range(10)]
    alone = ndtune.call(*ADVECTION).stdout
    for run in runs:
        output, errors = run.communicate(timeout=120)
        assert (run.returncode, output) == (0, alone)
        assert json.loads(errors.splitlines()[-1])[0]["launches"] == 5
    assert ndtune.sql("SELECT state FROM jobs") == [("done",)]
    assert len(ndtune.sql("SELECT * FROM kernel_versions")) == 1


@pytest.mark.parametrize("accident", ["cancelled job", "killed workers"])
def test_an_accident_does_not_keep_a_kernel_from_being_tuned(ndtune, accident):
    daemon = ndtune.serve()
    run = ndtune.start("run", "--", *repeats(), stdout=subprocess.DEVNULL)
    if accident == "cancelled job":
        (job,) = eventually(lambda: daemon.request("GET", "/jobs")[1])
        daemon.request("DELETE", f"/jobs/{job['id']}")
    else:
        eventually(lambda: ndtune.sql("SELECT * FROM jobs"))

        def is_over():
            with suppress(ProcessLookupError, FileNotFoundError):
                for worker in daemon.workers():
                    os.kill(worker, signal.SIGKILL)
            return run.poll() is not None

        eventually(is_over)
    assert run.wait(60) == 0
    assert ndtune.sql("SELECT state FROM jobs") != [("done",)]
    daemon.stop()
    assert is_tuned(ndtune, repeats())


def test_a_job_that_fails_again_and_again_rests_for_a_day(ndtune):
    _, _, (row,) = interposed(ndtune, *ADVECTION, options=["--no-tune"])
    failures = ndtune.state / "run/declined" / f"{row['name']}.failures"
    failures.write_text("it timed out\n" * 3)
    _, _, (row,) = interposed(ndtune, *ADVECTION)
    assert row["left_alone"] == "it could not be tuned: it timed out"
    yesterday = failures.stat().st_mtime - 25 * 3600
    os.utime(failures, (yesterday, yesterday))
    assert is_tuned(ndtune, ADVECTION)
