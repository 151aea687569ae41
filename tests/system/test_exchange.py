"""T1, T4, CSV, cache files and our own JSON, against the real Kernel Tuner and its schemas."""

import copy
import csv
import io
import json
import sys
from pathlib import Path

import jsonschema
import numpy as np
import pytest
from conftest import BUILD, ROOT, Ndtune, manifest
from kernel_tuner.file_utils import input_file_schema, output_file_schema

SOURCE = """
#ifndef kernel_tuner
#define WPI 1
#endif
__kernel void k(__global const float* in, __global float* out, int n) {
  for (int w = 0; w < WPI; ++w) {
    const int i = get_global_id(0) * WPI + w;
    if (i < n) out[i] = 2 * in[i];
  }
}
"""
VECTOR = {"Type": "float", "MemoryType": "Vector", "Size": "ProblemSize[0]"}
PROBLEM = {
    "ConfigurationSpace": {
        "TuningParameters": [
            {"Name": "block_size_x", "Type": "int", "Values": "[2**i for i in range(3, 6)] + [48]"},
            {"Name": "WPI", "Type": "int", "Values": "[1, 2]"},
        ],
        "Conditions": [
            {"Parameters": ["block_size_x", "WPI"], "Expression": "8 < block_size_x * WPI <= 64"},
            {"Parameters": ["block_size_x"], "Expression": "block_size_x not in [32, 64]"},
        ],
    },
    "Search": {"Name": "brute_force"},
    "KernelSpecification": {
        "Language": "OpenCL",
        "KernelName": "k",
        "KernelFile": "k.cl",
        "ProblemSize": [4000],
        "GridDivX": ["block_size_x", "WPI"],
        "GlobalSize": {"X": "4000 // WPI"},
        "LocalSize": {"X": "block_size_x"},
        "Arguments": [
            {"Name": "in", "FillType": "Random", **VECTOR},
            {"Name": "out", "FillType": "Constant", "FillValue": 0, **VECTOR},
            {"Name": "n", "Type": "int32", "MemoryType": "Scalar", "FillValue": 4000},
        ],
    },
}
RUN_KERNEL_TUNER = """
import json, sys
from pathlib import Path
from kernel_tuner import tune_kernel_T1, util
from kernel_tuner.backends.opencl import OpenCLFunctions
# Its T1 reader always passes constant memory, here none, which its OpenCL backend refuses.
OpenCLFunctions.copy_constant_memory_args = lambda self, arguments: None
problem, cache, t4 = map(Path, sys.argv[1:])
t4.write_text(json.dumps(tune_kernel_T1(problem, cache, device=0)[1], cls=util.NpEncoder))
"""


def write(path, document):
    path.write_text(json.dumps(document))
    return path


def write_problem(folder, problem=PROBLEM):
    (folder / "k.cl").write_text(SOURCE)
    return write(folder / "problem.json", problem)


def exported(ndtune, *options):
    return json.loads(ndtune.run("export", *options).stdout)


def take(ndtune, document, *options):
    return ndtune.json("import", write(ndtune.folder / "import.json", document), *options)


def first_tried(ndtune, document):
    """The configurations of a guided search, in order."""
    ndtune.run("tune", ndtune.write(document), "--budget", "1s")
    return [json.loads(row[0]) for row in ndtune.sql("SELECT config FROM trials ORDER BY rowid")]


@pytest.fixture(scope="module")
def peer(tmp_path_factory):
    """A folder with the problem, and the cache and T4 results that Kernel Tuner wrote for it."""
    folder = tmp_path_factory.mktemp("peer")
    files = write_problem(folder), folder / "cache.json", folder / "t4.json"
    Ndtune(folder).call(sys.executable, "-c", RUN_KERNEL_TUNER, *files)
    return folder


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """The export of a state that has some of everything."""
    source = Ndtune(tmp_path_factory.mktemp("source"))
    np.save(source.folder / "in.npy", np.arange(4096, dtype=np.float32))
    document = manifest(params={"WPI": [1, 2]})
    document["args"][0]["fill"] = {"file": "../../in.npy"}
    source.tune(document)
    for command in ("pin", "unpin", "pin"):
        source.run(command, "k")
    source.run("schedule", "--every", "12h")
    source.run("schedule", "k", "--every", "1h", "--window", "01:00-02:00")
    take(source, cache_favouring(2, 16))
    return exported(source), source


def cache_favouring(wpi, block):
    space = [(w, b) for w in (1, 2, 4) for b in range(8, 264, 8)]
    return {
        "device_name": "Another GPU",
        "kernel_name": "k",
        "problem_size": 10**6,
        "tune_params_keys": ["WPI", "block_size_x"],
        "cache": {
            f"{w},{b}": {"WPI": w, "block_size_x": b, "time": 1 if (w, b) == (wpi, block) else 9}
            for w, b in space
        },
    }


def results_of(document):
    return next(iter(document["kernels"][0]["results"].values()))


def test_both_tools_tune_one_t1_problem_over_the_same_space(ndtune, peer):
    jsonschema.validate(PROBLEM, input_file_schema()[1])
    answer = ndtune.json("tune", peer / "problem.json")[0]
    assert answer["verified"] and "-Dkernel_tuner=1" in answer["options"]
    block, wpi = answer["params"]["block_size_x"], answer["params"]["WPI"]
    assert answer["launches"][0]["local"] == [block]
    assert answer["launches"][0]["global"] == [-(-4000 // (block * wpi)) * block]

    ours, theirs = exported(ndtune, "--format", "t4"), json.loads((peer / "t4.json").read_text())
    jsonschema.validate(ours, output_file_schema("results")[1])
    spaces = [
        sorted(
            (r["configuration"]["block_size_x"], r["configuration"]["WPI"]) for r in t4["results"]
        )
        for t4 in (ours, theirs)
    ]
    assert spaces[0] == spaces[1] == [(8, 2), (16, 1), (16, 2), (48, 1)]
    assert {r["invalidity"] for r in ours["results"]} == {"correct"}
    assert take(ndtune, ours)["priors"] == 1
    assert [(p["kernel"], p["size"]) for p in exported(ndtune)["priors"]] == [("k", [4000])]
    # Its scalars hold the size, so no launch for another could be right.
    assert "n == 4000" in ndtune.run("get", "k", "--size", "5000", status=1).stderr


def test_a_t1_problem_may_bring_its_data_and_the_right_output(ndtune):
    problem = copy.deepcopy(PROBLEM)
    problem["ConfigurationSpace"] = {
        "TuningParameters": [
            {"Name": "block_size_x", "Type": "uint", "Values": "[16, 48]"},
            {"Name": "WPI", "Type": "uint", "Values": "[1]"},
        ]
    }
    kernel = problem["KernelSpecification"]
    del kernel["ProblemSize"], kernel["GridDivX"]
    kernel["Arguments"][0] |= {"Size": 4000, "FillType": "BinaryRaw", "DataSource": "in.bin"}
    kernel["Arguments"][1] |= {"Size": 4000}
    right = {"Name": "r", "TargetName": "out", "FillType": "Constant", "FillValue": 6}
    kernel |= {"ReferenceArguments": [right], "CompilerOptions": ["-std=c++11"]}
    np.full(4000, 3, np.float32).tofile(ndtune.folder / "in.bin")
    done = ndtune.run("tune", write_problem(ndtune.folder, problem), "--json")
    assert json.loads(done.stdout)[0]["launches"][0] == {
        "entry": "k",
        "global": [4000],
        "local": [16],
    }
    assert "-std=c++11" in done.stderr
    right["FillValue"] = 7
    assert "out" in ndtune.run("tune", write_problem(ndtune.folder, problem), status=1).stderr


def test_a_t1_problem_may_generate_its_data_and_the_right_output(ndtune):
    def generated(name, source, kind="float", size=1024):
        fill = {"FillType": "Generator", "DataSource": source}
        return {"Name": name, "Type": kind, "MemoryType": "Vector", "Size": size, **fill}

    def tune(status=0):
        return ndtune.run("tune", path, "--exhaustive", "--json", status=status)

    # The same data in two layouts, so that the two programs agree on no other fill.
    (ndtune.folder / "pick.cl").write_text(
        "kernel void pick(global float* packed, global short* split, global float* out) {"
        " int i = get_global_id(0); out[i] = SPLIT ? split[i] / 4.0f : packed[2 * i]; }"
    )
    kernel = {
        "Language": "OpenCL",
        "KernelName": "pick",
        "KernelFile": "pick.cl",
        "GlobalSize": {"X": "1024"},
        "LocalSize": {"X": "16"},
        "Arguments": [
            generated("packed", "(i // 2 - 9) * 0.25 if i % 2 == 0 else -1", size=2048),
            generated("split", "i - 9", "int16"),
            {"Name": "out", "Type": "float", "MemoryType": "Vector", "Size": 1024},
        ],
        "ReferenceArguments": [{"TargetName": "out", **generated("right", "(i - 9) / 4")}],
    }
    space = {"TuningParameters": [{"Name": "SPLIT", "Type": "int", "Values": "[0, 1]"}]}
    problem = {"ConfigurationSpace": space, "KernelSpecification": kernel}
    path = write_problem(ndtune.folder, problem)
    assert json.loads(tune().stdout)[0]["verified"]
    assert ndtune.sql("SELECT DISTINCT outcome FROM trials") == [("ok",)]

    for source, error in {
        "i - 8": "out",
        "i * 100": "at i = 328 it gives 32800, which does not fit short",
        "1 / (i - 5)": "at i = 5 it divides by zero",
        "SPLIT": 'unknown name "SPLIT"',
    }.items():
        kernel["Arguments"][1]["DataSource"] = source
        space["TuningParameters"][0]["Values"] = "[1]"
        write_problem(ndtune.folder, problem)
        assert error in tune(status=1).stderr


def test_all_that_a_t1_file_has_unsupported_is_named_and_none_of_it_run(ndtune):
    problem, marker = copy.deepcopy(PROBLEM), ndtune.folder / "ran"
    problem["KernelSpecification"]["Language"] = "CUDA"
    problem["KernelSpecification"]["Arguments"][0]["FillType"] = "Script"
    parameters = problem["ConfigurationSpace"]["TuningParameters"]
    parameters[0]["Values"] = f"[open('{marker}', 'w')]"
    parameters.append({"Name": "T", "Type": "string", "Values": "['float']"})
    error = ndtune.run("tune", write_problem(ndtune.folder, problem), status=1).stderr
    for part in ('"CUDA"', '"Script"', "TuningParameters[0].Values", 'T is of type "string"'):
        assert part in error
    assert not marker.exists()


def test_kernel_tuners_files_are_priors_and_never_answers(ndtune, peer):
    text = (peer / "cache.json").read_text()
    unclosed = ndtune.folder / "unclosed.json"
    unclosed.write_text(text.removesuffix("}\n}") + ",")
    assert ndtune.json("import", unclosed)["priors"] == 1
    assert ndtune.json("import", peer / "cache.json")["priors"] == 0
    assert ndtune.json("import", peer / "t4.json", "--kernel", "k")["priors"] == 1
    expected = [
        [entry["block_size_x"], entry["WPI"], pytest.approx(entry["time"] * 1000)]
        for entry in json.loads(text)["cache"].values()
    ]
    assert [prior["rows"] for prior in exported(ndtune)["priors"]] == [expected] * 2
    assert not ndtune.sql("SELECT * FROM best")


@pytest.mark.parametrize("form", ["cache", "t4", "ours"])
def test_an_imported_prior_steers_the_search_of_a_kernel_that_comes_later(ndtune, form, whole):
    cache = cache_favouring(4, 184)
    entries = cache["cache"].values()
    if form == "t4":
        results = [
            {
                "configuration": {key: entry[key] for key in cache["tune_params_keys"]},
                "times": {"runtimes": [entry["time"]]},
                "invalidity": "correct",
                "correctness": 1,
            }
            for entry in entries
        ]
        take(ndtune, {"results": results})
    elif form == "ours":
        document = copy.deepcopy(whole[0]) | {"priors": []}
        results_of(document)[0]["trials"] = [
            {
                "params": {"WPI": entry["WPI"]},
                "local": [entry["block_size_x"]],
                "outcome": "ok",
                "time_us": entry["time"],
            }
            for entry in entries
        ]
        take(ndtune, document)
    else:
        take(ndtune, cache)
    tried = first_tried(ndtune, manifest(constraints=["lx % 8 == 0 && lx <= 256"]))
    assert {"params": {"WPI": 4}, "local": [184]} in tried[:3]


def test_our_json_round_trips_whole(ndtune, whole):
    document, source = whole
    result = results_of(document)[0]
    assert result["pinned"] and len(result["history"]) == 4 and len(result["trials"]) == 4
    assert (
        document["kernels"][0]["files"] and document["priors"] and len(document["schedules"]) == 2
    )
    first = take(ndtune, document)
    assert [first[key] for key in ("stored", "kernels", "priors", "schedules")] == [1, 1, 1, 2]
    again = take(ndtune, dict(reversed(document.items())))
    assert again == dict.fromkeys(first, 0) | {"unchanged": 1, "notes": []}
    assert exported(ndtune) == document
    assert ndtune.json("get", "k") == source.json("get", "k")
    assert ndtune.json("tune", "k", "--exhaustive")[0]["verified"]


def test_what_the_first_release_exported_is_served_and_tuned_once_it_has_its_data(ndtune, whole):
    document = exported(whole[1], "--brief")
    del document["kernels"][0]["origin"]
    daemon = whole[1].serve()
    released = daemon.request("GET", "/results")[1]
    daemon.stop()
    assert document == released
    assert take(ndtune, document)["stored"] == 1
    assert ndtune.json("get", "k")["verified"]
    assert "without its data file" in ndtune.run("tune", "k", status=1).stderr
    assert ndtune.json("tune", whole[1].kernels / "k", "--exhaustive")[0]["verified"]


def test_an_import_replaces_another_version_only_when_told_to(ndtune, whole):
    ours = ndtune.tune(manifest(params={"WPI": [4]}))
    assert "--replace" in take(ndtune, whole[0])["notes"][0]
    assert ndtune.json("get", "k")["params"] == ours["params"]
    assert take(ndtune, whole[0], "--replace")["kernels"] == 1
    assert ndtune.json("get", "k") == whole[1].json("get", "k")


def test_a_bad_file_changes_nothing(ndtune, whole):
    def refusal(change):
        document, bad = copy.deepcopy(whole[0]), copy.deepcopy(whole[0])
        change(bad["kernels"][0], results_of(bad)[0])
        document["kernels"] += bad["kernels"]
        return ndtune.run("import", write(ndtune.folder / "bad.json", document), status=1).stderr

    assert "illegal" in refusal(lambda _, result: result["finalists"][0].update(local=[32]))
    assert "not among" in refusal(lambda _, r: r["finalists"][0].update(params={"WPI": 3}))
    assert "future" in refusal(lambda _, result: result.update(at="2999-01-01T00:00:00Z"))
    assert "source is not" in refusal(lambda kernel, _: kernel.update(source="//"))
    assert "manifest or" in refusal(lambda kernel, _: kernel["manifest"].update(guarded=False))
    assert "without its source" in refusal(lambda kernel, _: kernel.pop("source"))
    for text, cause in (
        (json.dumps(whole[0])[:-9], "not valid"),
        ("{}", "none of"),
        ("[]", "object"),
    ):
        (ndtune.folder / "bad.json").write_text(text)
        assert cause in ndtune.run("import", ndtune.folder / "bad.json", status=1).stderr
    assert exported(ndtune)["kernels"] == [] == ndtune.sql("SELECT * FROM kernel_versions")


def test_csv_keeps_text_from_becoming_formulas(ndtune, whole):
    document = copy.deepcopy(whole[0])
    result = results_of(document)[0]
    result |= {"warning": '=HYPERLINK("x",\n"y")', "driver": "+1"}
    take(ndtune, document)
    (row,) = csv.DictReader(io.StringIO(ndtune.run("export", "--format", "csv").stdout))
    assert (row["warning"], row["driver"]) == ('\'=HYPERLINK("x", "y")', "'+1")
    assert float(row["time_us"]) == result["finalists"][0]["time_us"]


def test_a_large_kernel_moves_in_batches_and_pages(ndtune):
    daemon = ndtune.serve()
    generator = ROOT / "bench/make_results.py"
    sizes = "--kernels 1 --devices 3 --sizes 1000"
    ndtune.call(
        "sh",
        "-c",
        f'"$0" "$1" {sizes} | "$2" import -',
        sys.executable,
        generator,
        BUILD / "ndtune",
    )
    results = exported(ndtune)["kernels"][0]["results"]
    assert [len({r["size"]["n"] for r in rs}) for rs in results.values()] == [1000] * 3
    status = Path(f"/proc/{daemon.process.pid}/status").read_text()
    assert int(status.split("VmHWM:")[1].split()[0]) < 100_000
