"""Kernels that only a real preprocessor and parser can read, through `init` and `tune`."""

import json
import sys
from pathlib import Path

import pytest
from conftest import BUILD, DRIVER, POCL, manifest

BY_TYPEDEF = """
#ifdef HUGE
typedef double real;
#else
typedef float real;
#endif
kernel void k(global const real* a, global real* b) {
  b[get_global_id(0)] = 2 * a[get_global_id(0)];
}
"""

OPEN_MACROS = {
    "a branch opens a bracket": """kernel void k(global int* p) {
#if STRICT
  if (get_global_id(0) > 1) {
#else
  if (get_global_id(0) > 0) {
#endif
    p[get_global_id(0)] = 1;
  }
}""",
    "the attribute": "kernel __attribute__((reqd_work_group_size(WG, 1, 1)))"
    " void k(global int* p) { p[get_global_id(0)] = 1; }",
    "the index": "kernel void k(global int* p) { p[get_group_id(0) * WG + get_local_id(0)] = 1; }",
    "the work per item": """#ifndef EACH
#define EACH 2
#endif
kernel void k(global int* p) {
  for (int j = 0; j < EACH; ++j) p[get_global_id(0) * EACH + j] = 1;
}""",
}


def draft(ndtune, code):
    (ndtune.folder / "k.cl").write_text(code)
    path = Path(ndtune.run("init", ndtune.folder / "k.cl").stdout.strip())
    document = json.loads(path.read_text()) | {"code": code, "source": None, "rewrite": False}
    document["sizes"] = [dict.fromkeys(document["sizes"][0], 4096)]
    return {key: value for key, value in document.items() if value is not None}


def test_a_type_comes_from_the_branch_that_is_compiled(ndtune):
    document = draft(ndtune, BY_TYPEDEF)
    assert [arg["type"] for arg in document["args"]] == ["float", "float"]
    document["args"][0]["type"] = "double"
    assert 'change its "type" from double to float' in ndtune.refusal(document)
    assert "from double to float" in ndtune.run("inspect", ndtune.write(document), status=1).stderr


@pytest.mark.parametrize("case", OPEN_MACROS)
def test_open_macros_become_params_that_tune(ndtune, case):
    document = draft(ndtune, OPEN_MACROS[case])
    assert len(document["params"]) == 1
    answer = ndtune.tune(document, "--budget", "2s")
    assert answer["verified"] and answer["trials"]["wrong"] == 0


def test_init_takes_the_app_s_build_options(ndtune):
    (ndtune.folder / "inc").mkdir()
    (ndtune.folder / "inc/types.h").write_text(BY_TYPEDEF)
    (ndtune.folder / "k.cl").write_text("#include <types.h>")
    path = ndtune.run("init", ndtune.folder / "k.cl", "--options", "-I inc -DHUGE").stdout.strip()
    document = json.loads(Path(path).read_text())
    assert (document["options"], document["args"][0]["type"]) == ("-I inc -DHUGE", "double")


def test_a_failing_draft_names_the_guess(ndtune):
    code = "kernel void k(global int* p, int shift) { p[get_global_id(0) << shift] = 1; }"
    message = ndtune.refusal(draft(ndtune, code))
    assert "check what ndtune init guessed: p has n random elements; shift is 1" in message
    (ndtune.folder / "kernel.json").unlink()
    code = "kernel void k(global int* p, int mode) { if (mode == 7) p[get_global_id(0)] = 1; }"
    assert "check what ndtune init guessed: mode is 1" in ndtune.refusal(draft(ndtune, code))


def test_the_device_s_own_macros_decide_what_is_compiled(ndtune):
    # Clang defines this extension for its generic target, and no CPU driver does.
    code = """kernel void k(global float* in, global float* out,
#ifdef cl_amd_media_ops
  float n
#else
  uint n
#endif
) { out[get_global_id(0)] = n; }"""
    fields = {"params": {}, "global": ["n"], "guarded": False, "constraints": ["lx == 64"]}
    assert ndtune.tune(manifest(code=code, **fields))["verified"]


def test_a_source_that_only_the_driver_reads_is_tuned_with_the_reason(ndtune):
    # No #if tests this macro, so the driver is not asked for it.
    macro = "POCL_DEVICE_ADDRESS_BITS" if DRIVER == POCL else "__SPIR__"
    code = "kernel void k(global float* in, global float* out, uint n) {\n"
    code += f"out[get_global_id(0)] = {macro}; }}"
    fields = {"params": {}, "global": ["n"], "guarded": False, "constraints": ["lx == 64"]}
    document = manifest(code=code, rewrite=True, **fields)
    printed = ndtune.run("tune", ndtune.write(document)).stdout
    assert "not rewritten: Clang cannot read it, in k at line 2" in printed
    assert ndtune.json("get", "k")["verified"]


REGISTER = """
import ctypes, sys
library = ctypes.CDLL(sys.argv[1])
library.ndtune_open.restype = ctypes.c_void_p
client = ctypes.c_void_p(library.ndtune_open(None))
library.ndtune_last_error.restype = ctypes.c_char_p
if library.ndtune_register(client, sys.argv[2].encode(), sys.argv[3].encode()):
    print(library.ndtune_last_error())
library.ndtune_close(client)
"""


def test_an_app_registers_a_source_whose_includes_the_daemon_asks_for(ndtune):
    document = manifest("if (i < n) out[i] = GAIN * in[i];", options="-I inc")
    files = {
        "k.cl": "#include <outer.h>" + document.pop("code"),
        "inc/outer.h": '#include "inner.h"',
        "inc/inner.h": "#define GAIN 2",
    }
    (ndtune.folder / "inc").mkdir()
    for name, text in files.items():
        (ndtune.folder / name).write_text(text)
    document["source"] = "k.cl"
    daemon = ndtune.serve()
    ndtune.env |= {"NDTUNE_URL": daemon.url, "NDTUNE_TOKEN": (ndtune.state / "token").read_text()}
    app = (sys.executable, "-c", REGISTER, BUILD / "libndtune.so", json.dumps(document))
    assert ndtune.call(*app, ndtune.folder).stdout == ""

    (ndtune.folder / "k.json").write_text(json.dumps(document))
    assert (
        daemon.get("/kernels/k")["version"]
        in ndtune.run("inspect", ndtune.folder / "k.json").stdout
    )
    assert daemon.tuned()["verified"]
