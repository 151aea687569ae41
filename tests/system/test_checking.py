"""Kernels that are wrong, overrun, crash, hang or race never win, and never stop a run."""

import numpy as np
import pytest
from conftest import RIGHT, favouring, manifest, one_core


def failing(fault):
    """WPI=4 has the fault, and would otherwise win by far."""
    return f"\n#if WPI == 4\n{fault}\n#else\n{favouring(0)}\n#endif\n"


def counts(answer):
    return {outcome: count for outcome, count in answer["trials"].items() if count}


def with_output(document, **fields):
    document["args"][1] |= fields
    return document


def test_the_fastest_right_configuration_wins(ndtune):
    answer = ndtune.tune(manifest(favouring(2)))
    assert answer["params"] == {"WPI": 2}
    assert answer["verified"] and answer["match"] == "exact"
    assert answer["measured"]["time_us"] * 3 < answer["measured"]["default_time_us"]
    assert counts(answer) == {"ok": 6}
    nearest = ndtune.json("get", "k", "--size", "1001")
    assert (nearest["match"], nearest["verified"]) == ("nearest", False)
    assert nearest["launches"][0]["global"] == [512]


@pytest.mark.parametrize(
    ("fault", "outcome", "detail"),
    [
        ("if (i < n) out[i] = 2 * in[i] + (i == 77 ? 0.01f : 0);", "wrong", "out[77] is"),
        ("if (i < n && i != 9) out[i] = 2 * in[i];", "wrong", "never written"),
        ("if (i < n) out[i] = i == 5 ? NAN : 2 * in[i];", "wrong", "out[5] is nan"),
        (RIGHT + "if (i == 0) out[n + 3] = in[n + 3];", "wrong", "to out[4099]"),
        (RIGHT + "if (i == 0) *(out - 1) = 0;", "wrong", "to out[-1]"),
        (RIGHT + "if (i == 3) ((__global float*)in)[3] = 7;", "wrong", "in[3] is 7"),
        ("out[(ulong)n << 32] = 1;", "crashed", "Segmentation fault"),
        ("while (*(volatile __global float*)in < 9) {}", "timeout", "did not finish"),
        ("out[i] = undeclared;", "build_failed", "k.cl:7:"),
    ],
)
def test_a_faulty_candidate_costs_its_own_trials_only(ndtune, fault, outcome, detail):
    answer = ndtune.tune(manifest(failing(fault)), "--trial-timeout", "2s")
    assert answer["verified"] and answer["params"]["WPI"] != 4
    assert counts(answer) == {"ok": 4, outcome: 2}
    assert all(detail in text for text in ndtune.details(outcome))


def test_a_gpu_builds_in_other_processes_and_survives_the_same_faults(ndtune):
    ndtune.pretend(SHIM_GPU="1", SHIM_REFUSE="16")
    body = (
        f"\n#if WPI == 2\nbroken\n#elif WPI == 4\nout[(ulong)n << 32] = 1;\n#endif\n{favouring(8)}"
    )
    answer = ndtune.tune(manifest(body, params={"WPI": [1, 2, 4, 8, 16, 32]}), "--device", "gpu")
    assert answer["params"] == {"WPI": 8}
    assert counts(answer) == {"ok": 4, "build_failed": 2, "refused": 5, "crashed": 1}


def test_a_gpu_with_no_builders_builds_every_program_itself(ndtune):
    ndtune.pretend(SHIM_GPU="1")
    with one_core():
        answer = ndtune.tune(manifest(favouring(4)), "--device", "gpu")
    assert answer["params"] == {"WPI": 4}
    assert counts(answer) == {"ok": 6}


def test_an_unwritten_zero_does_not_pass_for_a_written_one(ndtune):
    body = "if (i < n && (WPI < 4 || in[i] > 0.5f)) out[i] = in[i] > 0.5f;"
    assert counts(ndtune.tune(with_output(manifest(body), fill="zeros"))) == {"ok": 4, "wrong": 2}


def test_a_kernel_may_rely_on_its_fill_and_work_in_place(ndtune):
    body = "if (i < n && in[i] > 0.5f) out[i] += in[i];"
    assert counts(ndtune.tune(with_output(manifest(body), fill="zeros"))) == {"ok": 6}


def test_a_winner_that_fails_at_odd_sizes_is_served_only_at_its_own(ndtune):
    answer = ndtune.tune(manifest(failing("if (i < n / 4 * 4) out[i] = 2 * in[i];")))
    assert answer["params"] == {"WPI": 4} and answer["verified"]
    assert "not served at other sizes" in answer["warning"]
    assert ndtune.json("get", "k", "--size", "4097")["params"] != {"WPI": 4}


def test_an_in_place_stencil_is_reported_as_a_race(ndtune):
    answer = ndtune.tune(
        manifest("if (i > 0 && i + 1 < n) out[i] = (out[i - 1] + out[i + 1]) / 2;")
    )
    assert not answer["verified"] and "depends on scheduling" in answer["warning"]
    assert not ndtune.json("get", "k")["verified"]


def test_a_histogram_without_atomics_is_reported_as_a_race(ndtune):
    code = "kernel void k(global const uchar* in, global uint* bins)"
    code += "{ bins[in[get_global_id(0)]]++; }"
    args = [
        {"name": "in", "type": "uchar", "count": "n"},
        {"name": "bins", "type": "uint", "count": 256, "fill": "zeros"},
    ]
    fields = {"params": {}, "global": ["n"], "guarded": False, "sizes": [{"n": 1 << 20}]}
    with one_core():  # where only vector lanes collide, and alike in every run
        answer = ndtune.tune(manifest(code=code, args=args, **fields))
    assert not answer["verified"] and "depends on scheduling" in answer["warning"]


def test_a_reference_that_nothing_agrees_with_is_the_suspect(ndtune):
    answer = ndtune.tune(
        manifest(
            "if (i < n) out[i] = WPI == 1;", constraints=["lx == 64"], params={"WPI": [1, 2, 4, 8]}
        )
    )
    assert not answer["verified"] and "the reference is the suspect" in answer["warning"]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("if (i < n) out[i] = sqrt(in[i] - 0.5f);", "NaN"),
        ("if (i > n + 99999) out[0] = 1;", "changes no checked buffer"),
        ("if (i <= n) out[i] = 1; if (i == 0) out[n] = 1;", "past the end of out"),
        ("\n\nsyntax error", "k.cl:7:"),
    ],
)
def test_a_bad_reference_is_explained_and_never_verified(ndtune, body, message):
    assert message in ndtune.refusal(manifest(body))
    assert ndtune.sql("SELECT * FROM best WHERE result LIKE '%\"verified\"%'") == []


def test_arguments_that_do_not_fit_are_caught_before_a_launch(ndtune):
    source, out, n = manifest()["args"]
    for args, message in [
        ([source, out], "takes 3 arguments"),
        ([out, source, n], "in the order of k(in, out, n)"),
        ([source, out, n | {"type": "float"}], 'args[2] (n) does not fit the argument "uint n"'),
        ([source | {"type": "double"}, out, n], 'change its "type" from double'),
        ([{"name": "in", "type": "ulong", "value": 1}, out, n], 'give it a "count"'),
    ]:
        assert message in ndtune.refusal(manifest(args=args))
    assert 'has no kernel "kk"' in ndtune.refusal(manifest(entry="kk"))


def test_npy_files_fill_inputs_and_say_what_is_right(ndtune):
    document = with_output(manifest(), expect="want.npy")
    document["args"][0]["fill"] = {"file": "in.npy"}
    folder = ndtune.write(document).parent
    values = np.linspace(-5, 5, 4096, dtype=np.float32)
    np.save(folder / "in.npy", values.reshape(64, 64))
    np.save(folder / "want.npy", 2 * values)
    assert ndtune.tune(document)["verified"]
    np.save(folder / "want.npy", 3 * values)
    assert "out[0] is -10, not -15" in ndtune.refusal(document)
    assert "known to work" in ndtune.run("get", "k", status=1).stderr


@pytest.mark.parametrize("kind", ["char", "ushort", "long", "double", "float3", "int16", "half"])
def test_one_wrong_scalar_shows_in_any_type(ndtune, kind):
    copy = "out[i] = in[i] + (T)(BAD && i == 99);"
    if kind == "half":
        copy = "vstore_half(vload_half(i, in) + (BAD && i == 99), i, out);"
    code = "__kernel void k(__global const T* in, __global T* out)"
    code += f"{{ size_t i = get_global_id(0); {copy} }}"
    args = [{"name": name, "type": kind, "count": "n"} for name in ("in", "out")]
    fields = {
        "params": {"BAD": [0, 1]},
        "global": ["n"],
        "guarded": False,
        "constraints": ["lx == 16"],
        "rewrite": False,
    }
    answer = ndtune.tune(manifest(code=code, options=f"-DT={kind}", args=args, **fields))
    assert counts(answer) == {"ok": 1, "wrong": 1}
    assert "out[99] is" in ndtune.details("wrong")[0]


def test_warm_workers_check_kernels_of_any_widths_in_turn(ndtune):
    ndtune.serve()
    code = "__kernel void k(__global const FROM* in, __global TO* out)"
    code += "{ size_t i = get_global_id(0); out[i] = in[i] + (BAD && i == 4095); }"
    fields = {"params": {"BAD": [0, 1]}, "global": ["n"], "guarded": False, "rewrite": False}
    for source, target in [("char", "char"), ("float", "double"), ("int", "int"), ("char", "int")]:
        args = [
            {"name": "in", "type": source, "count": "n"},
            {"name": "out", "type": target, "count": "n"},
        ]
        options = f"-DFROM={source} -DTO={target}"
        answer = ndtune.tune(manifest(code=code, options=options, args=args, **fields))
        assert counts(answer) == {"ok": 2, "wrong": 2}
        assert "out[4095] is" in ndtune.details("wrong")[-1]


def test_partials_are_checked_by_their_sum_and_counted_in_the_answer(ndtune):
    code = """
    __kernel void k(__global const short* in, __global long* partials, uint n, __local long* room) {
      long sum = 0;
      for (uint w = 0; w < min(WPI, 3); ++w)
        if (get_global_id(0) * WPI + w < n) sum += in[get_global_id(0) * WPI + w];
      room[get_local_id(0)] = sum;
      barrier(CLK_LOCAL_MEM_FENCE);
      if (get_local_id(0) > 0) return;
      for (uint i = 1; i < get_local_size(0); ++i) sum += room[i];
      partials[get_group_id(0)] = sum;
    }"""
    args = [
        {"name": "in", "type": "short", "count": "n"},
        {"name": "partials", "type": "long", "count": "groups", "fill": "zeros", "check": "sum"},
        {"name": "n", "type": "uint", "value": "n"},
        {"name": "room", "type": "long", "local": "lx"},
    ]
    answer = ndtune.tune(manifest(code=code, args=args))
    assert counts(answer) == {"ok": 4, "wrong": 2}
    (items,), (local,) = answer["launches"][0]["global"], answer["launches"][0]["local"]
    assert answer["counts"] == {"partials": items // local, "room": local}
