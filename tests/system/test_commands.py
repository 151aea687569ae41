import json
import os
import pty
import signal

import jsonschema
from conftest import BUILD, DRIVER, POCL, ROOT, eventually, favouring, manifest


def test_a_broken_driver_hides_no_other(ndtune):
    vendors = ndtune.folder / "vendors"
    vendors.mkdir()
    (vendors / "a.icd").write_text(str(BUILD / "tests/libcrashing_driver.so"))
    (vendors / "b.icd").write_text("libabsent.so")
    (vendors / "c.icd").write_text(DRIVER.read_text())
    ndtune.env["OCL_ICD_VENDORS"] = str(vendors)
    done = ndtune.run("devices", "--json")
    assert [device["type"] for device in json.loads(done.stdout)] == ["cpu"]
    assert "libcrashing_driver.so is left out" in done.stderr
    assert "it did not load: libabsent.so: cannot open" in done.stderr


def test_a_selector_that_fits_two_models_lists_them(ndtune):
    ndtune.env |= {"OCL_ICD_VENDORS": str(POCL), "POCL_DEVICES": "pthread basic"}
    ids = [device["id"] for device in ndtune.json("devices")]
    refusal = ndtune.run("get", "reduction", "--device", "cpu", status=1).stderr
    assert len(ids) == 2 and all(name in refusal for name in ids)
    answers = ndtune.json("tune", ndtune.write(manifest()), "--size", "64", "--size", "n:128")
    assert [(a["device"], a["size"]["n"]) for a in answers] == [
        (d, n) for d in ids for n in (64, 128)
    ]


def test_get_answers_before_anything_is_tuned(ndtune):
    answer = ndtune.json("get", "reduction", "--size", "1000")
    assert (answer["match"], answer["measured"], answer["verified"]) == ("default", None, False)
    assert [launch["global"] for launch in answer["launches"]] == [[1024], [256]]
    assert 'did you mean "reduction"' in ndtune.run("get", "reductoin", status=1).stderr


def test_a_bundled_kernel_tunes_in_stages(ndtune):
    (answer,) = ndtune.json("tune", "reduction", "--size", "100000", "--budget", "3s")
    assert answer["verified"] and "warning" not in answer
    assert answer["trials"]["wrong"] == 0
    assert answer["values"]["count"] == answer["counts"]["partials"]


def test_a_terminal_gets_live_progress_and_a_table(ndtune):
    ours, theirs = pty.openpty()
    process = ndtune.start(
        "tune", ndtune.write(manifest(favouring(2))), stdout=theirs, stderr=theirs
    )
    assert process.wait(120) == 0
    screen = os.read(ours, 1 << 16).decode()
    assert (
        "\x1b[K" in screen
        and "speed-up" in screen
        and "WPI=2 local=" in screen
        and "6 ok" in screen
    )


def test_an_interrupt_cancels_the_job(ndtune):
    process = ndtune.start(
        "tune", ndtune.write(manifest("while (*(volatile __global float*)in < 9) {}"))
    )
    eventually(lambda: (ndtune.state / "cache/programs").exists())
    process.send_signal(signal.SIGINT)
    assert process.wait(20) == 130
    assert ndtune.sql("SELECT state FROM jobs") == [("cancelled",)]


def test_an_unused_param_needs_no_define(ndtune):
    answer = ndtune.tune(manifest(params={"WPI": [2], "UNUSED": [1, 2]}))
    assert answer["options"] == "-DWPI=2" and answer["trials"]["ok"] == 4


def test_replay_prints_distinct_rows_and_follows_a_prior(ndtune):
    rows = [(a, b) for a in range(1, 13) for b in range(1, 13)]
    lines = [f"{a},{b},{1 + (a - 7) ** 2 + (b - 3) ** 2 if a != b else ''}" for a, b in rows]
    space = ndtune.folder / "space.csv"
    space.write_text("\n".join(["a,b,time_ms", *lines]))
    tried = [int(row) for row in ndtune.run("replay", space, "--evals", "40").stdout.split()]
    assert len(set(tried)) == 40 and rows.index((7, 3)) in tried
    first = ndtune.run("replay", space, "--evals", "1", "--prior", space).stdout
    assert int(first) == rows.index((7, 3))


def test_the_json_schema_accepts_every_manifest_here():
    schema = json.loads((ROOT / "schema/kernel.schema.json").read_text())
    validator = jsonschema.Draft202012Validator(schema)
    files = [*ROOT.glob("kernels/*/kernel.json"), *ROOT.glob("examples/*/kernel.json")]
    assert len(files) > 8
    for file in files:
        validator.validate(json.loads(file.read_text()))
    assert not validator.is_valid(manifest(gaurded=True))


def test_a_bare_kernel_is_tuned_in_two_commands(ndtune):
    source = ndtune.folder / "add.cl"
    source.write_text(
        "kernel void add(global const float* a, global const float* b, global float* c) {"
        " size_t i = get_global_id(0); c[i] = a[i] + b[i]; }"
    )
    written = ndtune.run("init", source)
    assert "c has n random elements" in written.stderr
    assert ndtune.json("tune", written.stdout.strip(), "--budget", "2s")[0]["verified"]
    assert ndtune.run("init", source).stdout.endswith("add.json\n")
    assert "exists already" in ndtune.run("init", source, status=1).stderr
