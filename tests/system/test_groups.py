"""Textbook kernels with unwritten rules get the groups that they were written for."""

import json
import shutil
from pathlib import Path

import numpy as np
import pyopencl as cl
import pytest
from conftest import one_core

KERNELS = Path(__file__).with_name("kernels")


def drafted(ndtune, name, size, code=None):
    """What `ndtune init` writes for a kernel, at a size that is quick to tune."""
    source = ndtune.folder / f"{name}.cl"
    source.write_text(code) if code else shutil.copy(KERNELS / source.name, source)
    path = Path(ndtune.run("init", source).stdout.strip())
    document = json.loads(path.read_text())
    path.unlink()
    document["sizes"] = [dict.fromkeys(document["sizes"][0], size)]
    document["code"] = (ndtune.folder / document.pop("source")).read_text()
    return document


def argument(document, name):
    return next(arg for arg in document["args"] if arg["name"] == name)


def local_of(answer):
    return answer["launches"][0]["local"]


def groups_that_were(ndtune, outcome):
    rows = ndtune.sql(f"SELECT config ->> '$.local[0]' FROM trials WHERE outcome = '{outcome}'")
    return sorted(row[0] for row in rows)


@pytest.mark.parametrize("simulator", [True, False])
def test_a_tree_reduction_is_tuned_over_powers_of_two(ndtune, simulator):
    if not simulator:
        ndtune.env["NDTUNE_OCLGRIND"] = ""
    document = drafted(ndtune, "peak", 1 << 14) | {"constraints": ["lx >= 10 && lx <= 130"]}
    assert ndtune.tune(document)["verified"]
    assert groups_that_were(ndtune, "ok") == [16, 32, 64, 128]
    assert local_of(ndtune.json("get", "peak", "--size", "1000003")) in ([16], [32], [64], [128])


def test_an_odd_group_that_the_user_allows_must_still_pass_many_data_sets(ndtune):
    document = drafted(ndtune, "peak", 1 << 20) | {"constraints": ["lx == 12 || lx == 64"]}
    # Groups of 12 are made the faster ones.
    delay = "if (get_local_size(0) == 64) for (volatile int j = 0; j < 50; ++j) {}\n  barrier"
    document["code"] = document["code"].replace("barrier", delay, 1)
    answer = ndtune.tune(document)
    assert answer["verified"] and local_of(answer) == [64]
    assert groups_that_were(ndtune, "wrong") == [12]


@pytest.mark.parametrize(("name", "size", "local"), [("mm", 64, [16, 16]), ("sum", 4096, [256])])
def test_a_fixed_tile_gets_its_own_group_before_and_after_tuning(ndtune, name, size, local):
    document = drafted(ndtune, name, size)
    daemon = ndtune.serve()
    assert daemon.request("PUT", f"/kernels/{name}?tune=0", document)[0] == 201
    assert local_of(daemon.get(f"/tune?kernel={name}")) == local
    answer = ndtune.json("tune", name)[0]
    assert answer["verified"] and local_of(answer) == local


def test_the_simulator_finds_a_group_that_the_text_does_not_show(ndtune):
    code = (KERNELS / "sum.cl").read_text().replace("  __local float s[WG];\n", "")
    answer = ndtune.tune(
        drafted(ndtune, "sum", 4096, code.replace("int n)", "int n, local float* s)"))
    )
    assert answer["verified"] and local_of(answer) == [256]
    assert "overruns local memory at line 8" in ndtune.details("wrong")[0]


def test_a_halo_tile_never_gets_a_larger_group_or_the_drivers(ndtune):
    answer = ndtune.json("tune", ndtune.write(drafted(ndtune, "blur", 1 << 14)))[0]
    assert answer["verified"] and local_of(answer)[0] <= 256
    tried = groups_that_were(ndtune, "ok")
    assert len(tried) > 1 and max(tried) == 256
    assert local_of(ndtune.json("get", "blur", "--size", "1000003"))[0] <= 256


def test_a_guessed_scalar_keeps_the_group_that_suits_any_value(ndtune):
    document = drafted(ndtune, "hist", 1 << 14)
    assert document["guessed"]["bins"] == 1
    answer = ndtune.tune(document)
    assert answer["verified"] and groups_that_were(ndtune, "ok") == [256]
    largest = ndtune.json("get", "hist", "--size", str(2**31 - 1))
    assert largest["launches"][0]["global"] == [2**31]

    context = cl.create_some_context(False)
    queue = cl.CommandQueue(context)
    values = np.random.default_rng(1).integers(0, 256, 1 << 14, dtype=np.uint8)
    bins = np.zeros(256, np.int32)
    buffers = [cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=h) for h in (values, bins)]
    kernel = cl.Program(context, document["code"]).build().hist
    launch = answer["launches"][0]
    kernel(queue, launch["global"], launch["local"], *buffers, np.int32(1 << 14), np.int32(256))
    cl.enqueue_copy(queue, bins, buffers[1])
    assert (bins == np.bincount(values, minlength=256)).all()


def test_a_group_too_small_for_the_work_is_not_taken_as_right(ndtune):
    code = """
    kernel void spread(global const int* in, global int* out, int n) {
      if (get_local_id(0) + 1 <= 200 && get_group_id(0) == 0) out[get_local_id(0)] = in[0] + n;
    }"""
    answer = ndtune.tune(drafted(ndtune, "spread", 4096, code) | {"guessed": {}})
    assert answer["verified"] and local_of(answer)[0] >= 256


def test_partial_maxima_are_checked_by_their_maximum(ndtune):
    code = (KERNELS / "peak.cl").read_text()
    code = code.replace("atomic_max(result, s[0])", "result[get_group_id(0)] = s[0]")
    document = drafted(ndtune, "peak", 1 << 14, code) | {"constraints": ["lx == 32 || lx == 64"]}
    assert argument(document, "result")["check"] == "max"
    assert ndtune.tune(document)["verified"]
    assert groups_that_were(ndtune, "ok") == [32, 64]


def test_an_output_whose_order_is_free_is_named_and_can_be_checked(ndtune):
    document = drafted(ndtune, "keep", 1 << 14) | {"constraints": ["lx == 16 || lx == 64"]}
    answer = ndtune.tune(document)
    assert not answer["verified"] and "race" not in answer["warning"]
    assert "the order of out is free" in answer["warning"] and '"unordered"' in answer["warning"]
    argument(document, "out")["check"] = "unordered"
    document["code"] = document["code"].replace("0.5f", "(BAD ? 0.51f : 0.5f)")
    with one_core():  # two would fight over the counter, which makes for noisy times
        answer = ndtune.tune(document | {"params": {"BAD": [0, 1]}})
    assert answer["verified"] and (answer["trials"]["ok"], answer["trials"]["wrong"]) == (2, 2)


@pytest.mark.parametrize("simulator", [True, False])
def test_a_short_input_is_named_with_its_count(ndtune, simulator):
    if not simulator:
        ndtune.env["NDTUNE_OCLGRIND"] = ""
    document = drafted(ndtune, "fold", 4096) | {"rewrite": False, "constraints": ["lx == 64"]}
    document["options"] = "-cl-std=CL3.0"
    assert argument(document, "src")["count"] == "2 * n"
    argument(document, "src")["count"] = "n"
    message = ndtune.refusal(document)
    assert "reads out of bounds" in message and 'Raise the "count" of src' in message
    assert "race" not in message and ("at line 3" in message) == simulator
    assert "known to work" in ndtune.run("get", "fold", status=1).stderr
    argument(document, "src")["count"] = "2 * n"
    assert ndtune.tune(document)["verified"]


@pytest.mark.parametrize(
    ("fault", "detail"),
    [
        ("float p[2]; p[l % 3] = 0;", "overruns a"),
        ("float v = room[l + 1];", "overruns local memory"),
        ("float v = in[i + n];", "reads out of bounds"),
        ("if (spare[l] == 12345) out[i] = 0;", "that no item has written"),
    ],
)
def test_a_bad_access_that_changes_no_output_still_cannot_win(ndtune, fault, detail):
    code = f"""
    kernel void k(global const float* in, global float* out, local float* room, int n) {{
      local float spare[64];
      const int i = get_global_id(0), l = get_local_id(0);
      room[l] = in[i];
      barrier(CLK_LOCAL_MEM_FENCE);
    #if FAST
      {fault}
    #else
      for (volatile int j = 0; j < 300; ++j) {{}}
    #endif
      out[i] = room[l];
    }}"""
    document = drafted(ndtune, "k", 4096, code) | {"params": {"FAST": [0, 1]}, "local": [64]}
    answer = ndtune.tune(document)
    assert answer["verified"] and answer["params"] == {"FAST": 0}
    assert detail in ndtune.details("wrong")[0]


@pytest.mark.parametrize("simulator", [True, False])
@pytest.mark.parametrize(("k", "unroll"), [(50001, 1), (50000, 8)])
def test_a_dropped_term_shows_whatever_the_tolerance(ndtune, simulator, k, unroll):
    if not simulator:
        ndtune.env["NDTUNE_OCLGRIND"] = ""
    counts = {"A": "m * k", "x": "k", "y": "m"}
    document = {
        "name": "mv",
        "code": (KERNELS / "mv.cl").read_text(),
        "sizes": [{"m": 16, "k": k}],
        "params": {"UNROLL": [1, 8]},
        "global": ["m"],
        "local": [1],
        "rewrite": False,
        "tolerance": {"rel": 0.01},
        "args": [{"name": name, "type": "float", "count": count} for name, count in counts.items()]
        + [{"name": name, "type": "int", "value": name} for name in "mk"],
    }
    document["code"] = document["code"].replace(
        "  float t", "  for (volatile int j = 0; j < (UNROLL == 1) * 4 * k; ++j) {}\n  float t"
    )
    answer = ndtune.tune(document)
    # Only exact arithmetic can clear it, and only the simulator can allow the data for that.
    assert answer["verified"] and answer["params"] == {"UNROLL": unroll if simulator else 1}
    assert ndtune.json("get", "mv", "--size", "m:16,k:40001")["params"] == {"UNROLL": 1}


def test_a_result_from_before_these_checks_is_kept_and_checked_again(ndtune):
    document = drafted(ndtune, "peak", 1 << 14) | {"constraints": ["lx <= 64 && lx >= 12"]}
    ndtune.tune(document)
    ndtune.sql(
        "UPDATE best SET result = json_set(json_remove(result, '$.checks', '$.reference'),"
        " '$.finalists', json_array(json_set(result -> '$.finalists[0]', '$.local[0]', 12)))"
    )
    for size in ("16384", "999"):
        answer = ndtune.json("get", "peak", "--size", size)
        assert (answer["match"], local_of(answer)) == ("default", [64])
        assert "tuned again" in answer["warning"]
    answer = ndtune.serve().tuned("kernel=peak")
    assert answer["verified"] and local_of(answer) in ([16], [32], [64])
