"""Holds the daemon to schema/openapi.json."""

import json
import re
import sys
from pathlib import Path

from conftest import ROOT, manifest

CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
    "ignored_auth",
]


def test_the_document_lists_each_route_with_its_parameters_and_token(ndtune):
    document = ndtune.serve().get("/openapi.json")
    assert document == json.loads((ROOT / "schema/openapi.json").read_text())

    def query_of(operation):
        shared = document["components"]["parameters"]
        listed = operation.get("parameters", [])
        found = (shared[p["$ref"].split("/")[-1]] if "$ref" in p else p for p in listed)
        return {parameter["name"] for parameter in found if parameter["in"] == "query"}

    described = {
        (method.upper(), re.sub(r"\{\w+\}", "*", path)): (query_of(each), "security" in each)
        for path, operations in document["paths"].items()
        for method, each in operations.items()
    }
    route = r'Route\{"(\w+)", "([^"]+)", [\w:]+(?:, "([^"]*)")?(, true)?\}'
    table = re.findall(route, (ROOT / "server/http/api.cpp").read_text())
    assert described == {
        (method, path): (set(parameters.split()), method != "GET" or bool(secret))
        for method, path, parameters, secret in table
    }


def test_replies_conform(ndtune):
    # The document's examples name this kernel, so that they meet results, failures and a variant.
    code = "kernel void k(global float* a) { a[get_global_id(0)] += BAD; }"
    fields = {"params": {"BAD": [1, 2]}, "global": ["n"], "constraints": ["lx == 64"]}
    args = [{"name": "a", "type": "float", "count": "n"}]
    kernel = manifest(name="reduction", entry="k", code=code, args=args, guarded=False, **fields)
    ndtune.tune(kernel, "--budget", "1s")
    daemon = ndtune.serve()
    command = [Path(sys.executable).parent / "schemathesis", "run", f"{daemon.url}/openapi.json"]
    command += ["--header", f"Authorization: Bearer {daemon.token}", "--checks", ",".join(CHECKS)]
    command += ["--phases", "examples,fuzzing", "--max-examples", "8", "--seed", "1"]
    command += ["--generation-database", "none"]
    # Changes come last, since they remove what the others look at.
    for methods in ("--include-method", "--exclude-method"):
        assert "passed" in ndtune.call(*command, methods, "GET", cwd=ndtune.folder).stdout
