"""Automatic work per item, from a bare source file to a launch of the served code."""

import json

import numpy as np
import pyopencl as cl
from conftest import eventually

# Slow unless it is rewritten, so that the outcome does not depend on the machine.
ADD = """
#ifdef NDTUNE_TURNS
#define ROUNDS 0
#else
#define ROUNDS 100
#endif
__kernel void add(__global const float* a, __global const float* b, __global float* sum) {
  const size_t i = get_global_id(0);
  float idle = a[i];
  for (int j = 0; j < ROUNDS; ++j) idle = idle * idle * 0.5f;
  sum[i] = a[i] + b[i] + (idle > 9);
}
"""


def launched(answer):
    n = answer["size"]["n"]
    context = cl.Context(cl.get_platforms()[0].get_devices())
    queue = cl.CommandQueue(context)
    padded = np.random.default_rng(1).random((3, n + 100_000), dtype=np.float32)
    buffers = [cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=row) for row in padded]
    launch = answer["launches"][0]
    program = cl.Program(context, answer["code"]).build(answer["options"])
    cl.Kernel(program, launch["entry"])(queue, launch["global"], launch["local"], *buffers)
    wanted = np.concatenate([padded[0, :n] + padded[1, :n], padded[2, n:]])
    cl.enqueue_copy(queue, padded[2], buffers[2])
    return np.array_equal(padded[2], wanted)


def test_two_commands_give_code_for_any_size(ndtune):
    (ndtune.folder / "add.cl").write_text(ADD)
    manifest = ndtune.run("init", ndtune.folder / "add.cl").stdout.strip()
    [tuned] = ndtune.json("tune", manifest, "--size", "65536", "--budget", "3s")
    assert "code" not in tuned
    assert tuned["rewritten"]["measured"]["time_us"] < tuned["measured"]["time_us"] / 2

    exact = ndtune.json("get", "add", "--size", "65536", "--rewrite")
    assert exact["verified"]
    assert launched(exact)

    daemon = ndtune.serve()
    path = "/tune?kernel=add&size=10007"
    prime = daemon.request("GET", path + "&rewrite=1")[1]
    assert prime["match"] == "nearest"
    assert prime["launches"][0]["local"][0] >= 32
    assert launched(prime)
    for own in (daemon.request("GET", path)[1], daemon.get(path + "&rewrite=1")):
        assert "code" not in own
        assert own["launches"][0]["global"] == [10007]
    assert "token" in own["unrewritten"]


def tune_add(ndtune):
    (ndtune.folder / "add.cl").write_text(ADD)
    manifest = ndtune.run("init", ndtune.folder / "add.cl").stdout.strip()
    document = json.loads(ndtune.run("inspect", manifest, "--inline").stdout)
    document["sizes"] = [{"n": 65536}]
    (ndtune.folder / "add.json").write_text(json.dumps(document))
    ndtune.run("tune", ndtune.folder / "add.json", "--budget", "3s")
    return document


def test_stored_code_outlasts_a_registration_travels_and_is_sealed_in_public(ndtune):
    document = tune_add(ndtune)
    ((code,),) = ndtune.sql("SELECT code FROM variant_sources")
    exported = ndtune.folder / "export.json"
    exported.write_text(ndtune.run("export", "add").stdout)
    other = ndtune.folder / "other"
    ndtune.run("import", exported, "--state", other)
    assert ndtune.json("get", "add", "--rewrite", "--state", other)["code"] == code

    daemon = ndtune.serve()
    daemon.request("DELETE", "/kernels/add")
    assert daemon.request("PUT", "/kernels/add", document)[1]["jobs"] == []
    assert daemon.request("GET", "/tune?kernel=add&rewrite=1")[1]["code"] == code
    public = daemon.get("/results?kernel=add")
    assert [list(variant) for variant in public["kernels"][0]["variants"].values()] == [["sealed"]]
    assert "idle" not in json.dumps(public)


def test_a_variant_of_an_older_release_stays_in_history_and_is_searched_again(ndtune):
    tune_add(ndtune)
    paths = ", ".join(f"'$.rewritten.finalists[{i}].rewrite.code_hash'" for i in range(2))
    for table in ("best", "history"):
        ndtune.sql(f"UPDATE {table} SET result = json_remove(result, {paths})")
    ndtune.sql("DELETE FROM variant_sources")
    ((old,),) = ndtune.sql("SELECT result FROM history")
    answer = ndtune.json("get", "add", "--rewrite")
    assert answer["verified"]
    assert "code" not in answer

    daemon = ndtune.serve()
    eventually(lambda: "code" in daemon.request("GET", "/tune?kernel=add&rewrite=1")[1])
    history = daemon.get("/results/history?kernel=add")
    assert len(history) == 2
    assert history[-1]["result"] == json.loads(old)


def test_the_report_says_why_a_kernel_is_left(ndtune):
    (ndtune.folder / "ids.cl").write_text(
        "kernel void ids(global int* a) { a[get_global_id(0)] += get_local_id(0) < 99; }"
    )
    manifest = ndtune.run("init", ndtune.folder / "ids.cl").stdout.strip()
    report = ndtune.run("tune", manifest, "--size", "7").stdout
    assert "not rewritten: it depends on its group: it uses get_local_id" in report
