"""Tuning within what a driver, a host and a budget allow, with nothing held against the kernel."""

import os
import re
import resource
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from conftest import POCL, eventually, favouring, manifest

FLIP = """
kernel void k(global const float* x, global float* y, local float* t) {
  t[get_local_id(0)] = x[get_global_id(0)];
  barrier(CLK_LOCAL_MEM_FENCE);
  y[get_global_id(0)] = -t[get_local_id(0)];
}"""


def two_buffers(code, *more, **fields):
    args = [{"name": name, "type": "float", "count": "n"} for name in "xy"]
    return {
        "name": "k",
        "code": code,
        "sizes": [{"n": 4096}],
        "global": ["n"],
        "rewrite": False,
        "args": [*args, *more],
        **fields,
    }


def grinding(rounds):
    return (
        "kernel void k(global const float* x, global float* y) { float v = x[get_global_id(0)];"
        f" for (volatile int r = 0; r < {rounds}; ++r) v = 0.5f * v + 1;"
        " y[get_global_id(0)] = v; }"
    )


def workers_of(pid):
    tasks = Path(f"/proc/{pid}/task").glob("*/children")
    try:
        return [int(child) for task in tasks for child in task.read_text().split()]
    except OSError:
        return []  # a thread has just ended


@pytest.mark.parametrize(
    ("limit", "fields"),
    [(128, {"params": {"WG": [256, 32, 128]}, "local": ["WG"]}), (32, {"constraints": ["lx > 8"]})],
)
def test_a_kernel_is_tuned_and_served_within_its_own_limit(ndtune, limit, fields):
    ndtune.pretend(SHIM_KERNEL_LIMIT=str(limit))
    answer = ndtune.tune(two_buffers(FLIP, {"name": "t", "type": "float", "local": "lx"}, **fields))
    assert answer["verified"] and answer["trials"]["ok"] == 2
    for size in ("4096", "8192"):
        assert ndtune.json("get", "k", "--size", size)["launches"][0]["local"][0] <= limit


def test_a_launch_that_the_driver_refuses_is_never_served(ndtune):
    ndtune.pretend(SHIM_REFUSE="64")
    assert "refuses the launch" in ndtune.refusal(two_buffers(grinding(1), local=[64]))
    assert "known to work" in ndtune.run("get", "k", "--size", "128", status=1).stderr


@pytest.mark.parametrize(
    ("params", "reason"),
    [({"A": [2, 4], "U": [1]}, "are not legal"), ({"A": [4], "U": [0, 1]}, "does not build")],
)
def test_with_no_reference_the_first_values_that_work_are_taken(ndtune, params, reason):
    code = "#if U == 0\n#error U must be positive\n#endif\n" + grinding("A")
    document = two_buffers(code, params=params, local=[64], constraints=["A >= 4"])
    answer = ndtune.tune(document)
    assert answer["verified"] and answer["params"] == {"A": 4, "U": 1}
    assert "the reference is A=4 U=1" in answer["warning"] and reason in answer["warning"]
    named = {"params": {name: values[0] for name, values in params.items()}}
    assert re.search("does not (hold|build)", ndtune.refusal(document | {"reference": named}))


def test_a_size_that_is_a_macro_gets_a_winner_for_each_value(ndtune):
    sizes = [{"n": 4096, "TAPS": taps} for taps in (3, 5)]
    document = two_buffers(grinding("TAPS"), sizes=sizes, constraints=["lx == 16 || lx == 64"])
    answers = ndtune.json("tune", ndtune.write(document))
    assert [(a["verified"], a["options"]) for a in answers] == [
        (True, "-DTAPS=3"),
        (True, "-DTAPS=5"),
    ]
    for taps, match in [(5, "nearest"), (7, "default")]:
        answer = ndtune.json("get", "k", "--size", f"n:8192,TAPS:{taps}")
        assert (answer["match"], answer["options"]) == (match, f"-DTAPS={taps}")


def test_groups_of_unequal_size_are_not_a_race(ndtune):
    """From OpenCL C 2.0 on, a driver may choose them for a size that nothing divides."""
    document = two_buffers(grinding(1), options="-cl-std=CL3.0", sizes=[{"n": 100003}])
    answer = ndtune.tune(document)
    assert answer["verified"] and "warning" not in answer


def test_a_further_data_set_can_show_what_the_first_hides(ndtune):
    body = "if (i < n) out[i] = WPI == 4 && in[i] > 5 ? 0 : 2 * in[i];"
    document = manifest(f"\n#if WPI != 4\n{favouring(0)}\n#endif\n{body}")
    folder = ndtune.write(document).parent
    np.save(folder / "large.npy", np.full(4096, 7, np.float32))
    document["datasets"] = [{"in": {"fill": {"file": "large.npy"}}}]
    assert ndtune.tune(document)["params"] != {"WPI": 4}
    assert "on datasets[0], out[0] is 0, not 14" in ndtune.details("wrong")[0]


def test_compiling_at_the_first_launch_is_not_running(ndtune):
    ndtune.env["POCL_CACHE_DIR"] = str(ndtune.folder / "pocl")
    rounds = "barrier(CLK_LOCAL_MEM_FENCE); t[get_local_id(0)] += 1;" * 16
    code = FLIP.replace("barrier(CLK_LOCAL_MEM_FENCE);", rounds)
    document = two_buffers(code, {"name": "t", "type": "float", "local": "lx"}, local=[64])
    assert ndtune.tune(document | {"sizes": [{"n": 64}]}, "--trial-timeout", "50ms")["verified"]


def test_a_size_too_slow_for_the_budget_is_refused_with_one_that_fits(ndtune):
    document = two_buffers(grinding(2000), sizes=[{"n": 1 << 17}], local=[64])
    size = re.search(r"tune --size (n:\d+)", ndtune.refusal(document, "--budget", "100ms"))[1]
    assert int(size[2:]) < 1 << 14 and ndtune.sql("SELECT * FROM best") == []


def test_a_gpu_that_may_drive_a_display_is_spared_a_long_launch(ndtune):
    ndtune.pretend(SHIM_GPU="1")
    document = two_buffers(grinding(2000), sizes=[{"n": 1 << 24}], local=[64])
    assert "a GPU that drives a display is reset" in ndtune.refusal(document)


@pytest.mark.parametrize(("timer", "said"), [("dead", "timer is dead"), ("noisy", "noise")])
def test_times_that_rank_nothing_give_no_measured_winner(ndtune, timer, said):
    ndtune.pretend(SHIM_TIMER=timer)
    answer = ndtune.tune(manifest(params={"WPI": [1, 2]}))
    assert said in answer["warning"]
    assert (answer["match"], answer["measured"], answer["verified"]) == ("default", None, False)


def test_a_buffer_may_be_as_large_as_the_device_allows(ndtune):
    ndtune.pretend(SHIM_LARGEST_BUFFER=str(1 << 20))
    document = two_buffers(grinding(1), sizes=[{"n": 1 << 18}], local=[64], cache="warm")
    assert ndtune.tune(document)["verified"]


def test_a_pin_outlasts_killed_workers_and_a_suspension(ndtune):
    document = manifest(favouring(2))
    ndtune.tune(document)
    ndtune.run("pin", "k")
    ndtune.env["POCL_CACHE_DIR"] = str(ndtune.folder / "pocl")  # so that it takes a while
    tuning = ndtune.start("tune", "k", "--trial-timeout", "1s")
    eventually(lambda: ndtune.sql("SELECT * FROM jobs WHERE state = 'running'"))
    for _ in range(2):
        time.sleep(0.2)
        for pid in workers_of(tuning.pid):
            os.kill(pid, signal.SIGKILL)
    eventually(lambda: ndtune.sql("SELECT * FROM trials WHERE job = 2"))
    everyone = [tuning.pid, *workers_of(tuning.pid)]
    for pid in everyone:
        os.kill(pid, signal.SIGSTOP)
    time.sleep(3)
    for pid in everyone:
        os.kill(pid, signal.SIGCONT)
    assert tuning.wait(120) == 0
    answer = ndtune.json("get", "k")
    assert answer["pinned"] and answer["verified"] and "warning" not in answer
    assert ndtune.sql("SELECT DISTINCT outcome FROM trials") == [("ok",)]


def test_a_build_that_cannot_be_written_is_not_held_against_the_kernel(ndtune):
    # Other drivers write no files.
    ndtune.env |= {"OCL_ICD_VENDORS": str(POCL), "POCL_CACHE_DIR": str(ndtune.folder / "pocl")}
    ndtune.launcher = ["prlimit", f"--fsize={1 << 19}:{resource.RLIM_INFINITY}"]
    assert "file-size limit" in ndtune.refusal(manifest())
    ndtune.launcher = []
    assert ndtune.sql("SELECT * FROM best") == []
    assert ndtune.json("get", "k")["match"] == "default"
