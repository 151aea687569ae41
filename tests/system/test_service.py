import gzip
import json
import os
import signal
import socket
from pathlib import Path

from conftest import BUILD, RIGHT, eventually, manifest

HANG = "while (*(volatile __global float*)in < 9) {}"


def hanging_at(wpi, **fields):
    return manifest(f"if (WPI == {wpi}) {HANG}\n{RIGHT}", **fields)


def is_gone(pid):
    stat = Path(f"/proc/{pid}/stat")
    return not stat.exists() or stat.read_text().rsplit(") ", 1)[1].startswith("Z")


def exchange(daemon, raw):
    with socket.create_connection(("127.0.0.1", daemon.port), timeout=20) as connection:
        connection.sendall(raw)
        connection.shutdown(socket.SHUT_WR)
        return b"".join(iter(lambda: connection.recv(65536), b""))


def test_the_daemon_tunes_its_folder_and_get_agrees_with_or_without_it(ndtune):
    ndtune.write(manifest())
    (ndtune.kernels / "bad").mkdir()
    (ndtune.kernels / "bad/kernel.json").write_text('{"nmae": 1}')
    daemon = ndtune.serve()
    answer = daemon.tuned()
    assert answer["verified"] and daemon.get("/healthz")["status"] == "ok"
    assert [kernel["name"] for kernel in daemon.get("/kernels")] == ["k"]
    assert daemon.get("/devices")[0]["id"] == answer["device"]
    assert 'bad/kernel.json: unknown field "nmae"' in daemon.log.read_text()
    assert ndtune.json("get", "k") == answer
    daemon.stop()
    assert ndtune.json("get", "k") == answer
    again = ndtune.serve()
    assert again.get("/tune?kernel=k") == answer and len(again.get("/jobs")) == 1


def test_tune_goes_through_a_running_daemon(ndtune):
    daemon = ndtune.serve()
    path = ndtune.folder / "é k.json"
    path.write_text(json.dumps(manifest(name="é", entry="k")))
    (answer,) = ndtune.json("tune", path)
    del answer["trials"], answer["unrewritten"]
    assert daemon.get("/tune?kernel=%C3%A9") == answer


def test_changes_and_source_need_the_token(ndtune):
    daemon = ndtune.serve()
    assert (ndtune.state / "token").stat().st_mode & 0o777 == 0o600
    broken = manifest("secret_name;")
    for headers in ({}, {"Authorization": "Bearer " + "0" * 64}):
        assert daemon.request("PUT", "/kernels/k", broken, token=False, headers=headers)[0] == 401
    assert daemon.get("/kernels") == []
    assert daemon.request("PUT", "/kernels/k", broken)[0] == 201
    daemon.idle()
    for method, path in [
        ("POST", "/jobs"),
        ("DELETE", "/jobs/1"),
        ("GET", "/jobs/1/trials"),
        ("PUT", "/schedules"),
    ]:
        assert daemon.request(method, path, token=False)[0] == 401
    for path in [
        "/kernels/k",
        "/jobs",
        "/jobs/1",
        "/results",
        "/tune?kernel=k",
        "/results/history?kernel=k",
    ]:
        assert "secret_name" not in json.dumps(daemon.request("GET", path, token=False))
    assert "secret_name" in json.dumps(daemon.request("GET", "/jobs/1/trials"))
    assert daemon.request("GET", "/tune?kernel=k")[0] == 422


def test_a_captured_kernel_shows_only_its_name_and_speed_up(ndtune):
    answer = ndtune.tune(manifest(captured=True, public=True, sizes=[{"n": 7 * 1024}]))
    ndtune.run("schedule", "k", "--every", "77h")
    daemon = ndtune.serve()
    version = daemon.request("GET", "/kernels")[1][0]["version"]
    assert daemon.get("/kernels") == [{"name": "k", "origin": "captured"}]
    assert daemon.get("/jobs") == [] != daemon.request("GET", "/jobs")[1]
    (summary,) = daemon.get("/overview")["kernels"][0]["devices"]
    assert summary.keys() == {"least_speed_up", "most_speed_up", "rewritten_speed_up"}
    assert 'ratio{kernel="k",device="",size="",source="own"}' in daemon.text("/metrics")

    open_routes = {"/", "/openapi.json", "/metrics", "/healthz", "/devices"}
    open_routes |= {"/kernels", "/jobs", "/overview", "/schedules"}
    for route, operations in daemon.get("/openapi.json")["paths"].items():
        path = route.replace("{name}", "k").replace("{id}", "1")
        if path in open_routes:
            text = daemon.text(path)
            assert not any(secret in text for secret in ("n:7168", ":7168,", version, "77h")), path
        elif "get" in operations:
            query = "?kernel=k&device=cpu" if path.startswith(("/tune", "/results")) else ""
            assert daemon.request("GET", path + query, token=False)[0] == 401, path
    for query in ("size=m:1", "size=0", "device=none"):
        problem = daemon.request("GET", f"/tune?kernel=k&{query}", token=False)[1]
        assert "7168" not in problem["detail"]
    assert daemon.request("GET", "/tune?kernel=k")[1]["launches"] == answer["launches"]


def test_a_manifest_over_rest_reads_no_host_file(ndtune):
    daemon = ndtune.serve()
    secret = ndtune.folder / "secret.h"
    secret.write_text("leaked_text leaked_text")
    assert daemon.request("PUT", "/kernels/k", manifest(code=None, source=str(secret)))[0] == 400
    assert daemon.request("PUT", "/kernels/k", manifest(options=f"-include {secret}"))[0] == 400
    daemon.request(
        "PUT", "/kernels/k", manifest('\n#include "secret.h"\n', options=f"-I {ndtune.folder}")
    )
    daemon.idle()
    log = json.dumps(daemon.request("GET", "/jobs/1/trials"))
    assert "cannot find the include" in log and "leaked_text" not in log


def test_errors_are_problem_documents_that_name_the_fix(ndtune):
    ndtune.write(manifest())
    daemon = ndtune.serve()
    for path, status, fix in [
        ("/tune", 400, "kernel="),
        ("/tune?kernel=j", 404, "use one of: k"),
        ("/tune?kernel=k&device=gpu", 404, "name one of"),
        ("/tune?kernel=k&size=m:1", 400, "like n:4096"),
        ("/tune?kernel=k&szie=1", 400, 'did you mean "size"'),
        ("/tune?kernel=k&size=0", 422, "at least 1"),
        ("/tune?kernel=%FF", 404, "no kernel"),
        ("/jobs/99", 404, "GET /jobs"),
        ("/tunes", 404, '"/tune"'),
    ]:
        found, problem = daemon.request("GET", path)
        assert (found, problem["status"]) == (status, status) and fix in problem["detail"]
        assert daemon.headers["Content-Type"] == "application/problem+json"


def test_http_limits_hold_and_idle_connections_delay_nobody(ndtune):
    daemon = ndtune.serve()
    idle = [socket.create_connection(("127.0.0.1", daemon.port)) for _ in range(200)]
    post = f"POST /jobs HTTP/1.1\r\nAuthorization: Bearer {daemon.token}\r\n".encode()
    hidden = b"GET /healthz HTTP/1.1\r\n\r\n"
    bomb = gzip.compress(b" " * (8 << 20))
    # conda-forge's cpp-httplib has no zlib.
    too_large = 413 if "CPPHTTPLIB_ZLIB_SUPPORT" in (BUILD / "CMakeCache.txt").read_text() else 415
    for raw, status in [
        (b"GET /" + b"a" * 100000 + b" HTTP/1.1\r\n\r\n", 414),
        (b"GET /healthz HTTP/1.1\r\n" + b"A: b\r\n" * 10000 + b"\r\n", 431),
        (b"GET /healthz HTTP/1.1\r\nRange: bytes=" + b"0-1," * 1500 + b"0-1\r\n\r\n", 200),
        (b"GET /healthz HTTP/1.1\r\nHost: attacker.example\r\n\r\n", 403),
        (b"GET /healthz HTTP/1.1\r\nHost: localhost\r\nOrigin: http://other.example\r\n\r\n", 403),
        (b"POST /jobs HTTP/1.1\r\nContent-Length: %d\r\n\r\n" % len(hidden) + hidden, 401),
        (post + b"\r\n", 400),
        (post + b"Content-Length: 99999999999\r\n\r\n", 413),
        (
            post
            + b"Transfer-Encoding: chunked\r\n\r\n180000\r\n"
            + b" " * 0x180000
            + b"\r\n0\r\n\r\n",
            413,
        ),
        (
            post + b"Content-Encoding: gzip\r\nContent-Length: %d\r\n\r\n" % len(bomb) + bomb,
            too_large,
        ),
        (b"nonsense\r\n\r\n", 400),
    ]:
        reply = exchange(daemon, raw)
        assert reply.startswith(b"HTTP/1.1 %d" % status) and reply.count(b"\r\n\r\n") == 1, raw[:60]
    assert exchange(daemon, hidden * 3).count(b"200 OK") == 3
    assert daemon.request("PUT", "/kernels/k?tune=0", manifest(description="x" * 20000))[0] == 201
    daemon.stop()
    for connection in idle:
        connection.close()


def test_a_second_daemon_is_refused_the_state_and_the_port(ndtune):
    daemon = ndtune.serve()
    assert daemon.url in ndtune.run("serve", "--listen", "127.0.0.1:0", status=1).stderr
    same_port = ["--listen", f"127.0.0.1:{daemon.port}", "--state", ndtune.folder / "other"]
    assert "already in use" in ndtune.run("serve", *same_port, status=1).stderr
    assert daemon.get("/healthz")


def test_jobs_take_turns_can_be_cancelled_and_leave_no_worker(ndtune):
    daemon = ndtune.serve()
    daemon.request("PUT", "/kernels/k?tune=0", hanging_at(1))
    ids = [
        daemon.request("POST", "/jobs", {"kernel": "k", "sizes": [n], "trial_timeout": "10m"})[1][
            "id"
        ]
        for n in (64, 128)
    ]

    def states():
        return [daemon.get(f"/jobs/{i}")["state"] for i in ids]

    eventually(lambda: states() == ["running", "queued"])
    assert daemon.get("/tune?kernel=k")["match"] == "default"
    assert daemon.request("DELETE", f"/jobs/{ids[0]}")[1]["state"] == "cancelled"
    eventually(lambda: states() == ["cancelled", "running"])
    workers = eventually(daemon.workers)
    daemon.stop()
    assert all(is_gone(pid) for pid in workers)
    assert ndtune.sql("SELECT state FROM jobs") == [("cancelled",), ("queued",)]


def test_a_kernel_that_is_asked_for_goes_first(ndtune):
    ndtune.write(hanging_at(1, name="a", entry="k"))
    for name in ("b", "z"):
        ndtune.write(manifest(name=name, entry="k"))
    daemon = ndtune.serve()
    eventually(lambda: daemon.get("/jobs?state=running"))
    daemon.tuned("kernel=z")
    assert [job["kernel"] for job in daemon.get("/jobs") if job["sizes_done"]] == ["z"]


def test_a_killed_job_resumes_without_repeating_trials(ndtune):
    daemon = ndtune.serve()
    daemon.request(
        "PUT",
        "/kernels/k?tune=0",
        hanging_at(99, params={"WPI": [1, *range(2, 10), 99]}, constraints=["lx == 64"]),
    )
    daemon.request("POST", "/jobs", {"kernel": "k", "exhaustive": True, "trial_timeout": "10m"})
    under_way = "SELECT config FROM trials WHERE outcome IS NULL"
    # Only the third death during one launch is held against it.
    for death in range(3):
        if death > 0:
            daemon = ndtune.serve()
        eventually(lambda: ["99" in row[0] for row in ndtune.sql(under_way)] == [True])
        assert ndtune.details("crashed") == []
        workers = daemon.workers()
        os.kill(workers[0], signal.SIGSTOP)  # as it is while another worker is timed
        daemon.process.kill()
        daemon.process.wait()
        eventually(lambda workers=workers: all(is_gone(pid) for pid in workers))
    # A repeat of this trial would make it ok.
    config = '{"params":{"WPI":2},"local":[64]}'
    ndtune.sql(f"REPLACE INTO trials VALUES (1, 'n:4096', '{config}', 'refused', 0, 0, '', 1)")

    job = ndtune.serve().get("/jobs/1?wait=30s")
    assert job["state"] == "done" and job["runs"][0]["answer"]["verified"]
    trials = job["runs"][0]["trials"]
    assert (trials["ok"], trials["refused"], trials["crashed"], trials["timeout"]) == (8, 1, 1, 0)
