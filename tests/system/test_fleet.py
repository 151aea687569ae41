"""Nodes and a central daemon, directly and through real nginx with TLS."""

import json
import socket
import sqlite3
import ssl
import subprocess
import threading
import urllib.request
from contextlib import closing

import pytest
from conftest import BUILD, ROOT, Daemon, Ndtune, eventually, manifest

SMALL = manifest(params={"WPI": [1, 2]})


@pytest.fixture
def host(tmp_path):
    """Makes a machine with its own state."""
    hosts = []

    def make(name, device=True):
        (tmp_path / name).mkdir()
        hosts.append(Ndtune(tmp_path / name))
        if not device:
            hosts[-1].env["OCL_ICD_VENDORS"] = str(hosts[-1].kernels)
        return hosts[-1]

    yield make
    for process in (process for machine in hosts for process in machine.processes):
        process.terminate()
        process.wait()


@pytest.fixture
def central(host):
    daemon = host("central", device=False).serve()
    assert daemon.get("/devices") == []
    return daemon


def join(node, url, token):
    node.env["NDTUNE_UPSTREAM_TOKEN"] = token
    return node.serve("--upstream", url, "--upstream-every", "200ms", "--budget", "1s")


def answer_of(daemon, kernel="k"):
    def exact():
        status, body = daemon.request("GET", f"/tune?kernel={kernel}", token=False)
        return status == 200 and body["match"] == "exact" and body

    return eventually(exact)


def test_posting_results_needs_the_token_checks_them_and_can_be_repeated(host, central):
    node = host("node")
    node.tune(SMALL)
    document = json.loads(node.run("export").stdout)
    assert central.request("POST", "/results", document, token=False)[0] == 401
    for path in ("export?kernel=k", "revisions?device=d", "priors"):
        assert central.request("GET", f"/results/{path}", token=False)[0] == 401

    illegal = json.loads(json.dumps(document))
    next(iter(illegal["kernels"][0]["results"].values()))[0]["finalists"][0]["local"] = [1 << 20]
    illegal["kernels"].insert(0, document["kernels"][0])
    status, problem = central.request("POST", "/results", illegal)
    assert status == 400 and "beyond the device's limits" in problem["detail"]
    assert central.get("/kernels") == [] == central.get("/devices")

    replies = [central.request("POST", "/results", document)[1] for _ in range(2)]
    assert [(reply["stored"], reply["unchanged"]) for reply in replies] == [(1, 0), (0, 1)]
    assert central.get("/tune?kernel=k&device=cpu") == node.json("get", "k")
    assert len(central.get("/results/history?kernel=k")) == 1


def test_a_model_is_tuned_once_and_a_node_runs_only_its_own_kernels(host, central):
    first, second = host("first"), host("second")
    first.write(SMALL)
    first.write(SMALL | {"name": "other", "entry": "k"})
    tuned = join(first, central.url, central.token).tuned()
    assert answer_of(central) == tuned
    answer_of(central, "other")

    second.write(SMALL)
    follower = join(second, central.url, central.token)
    assert follower.tuned() == tuned
    follower.idle()
    assert [kernel["name"] for kernel in follower.get("/kernels")] == ["k"]
    first.run("tune", "k", "--size", "1000", "--exhaustive")
    follower.tuned("kernel=k&size=1000")
    assert second.sql("SELECT * FROM trials") == []

    central.stop()
    eventually(lambda: "no answer from the daemon" in follower.log.read_text())
    assert follower.tuned() == tuned


def test_nodes_that_start_together_leave_the_work_to_one(host, central):
    nodes = [host("first"), host("second")]
    daemons = [join(node, central.url, central.token) for node in nodes]
    for daemon in daemons:
        daemon.request("PUT", "/kernels/k", SMALL)
    assert daemons[0].tuned() == daemons[1].tuned()
    assert sorted(bool(node.sql("SELECT * FROM trials")) for node in nodes) == [False, True]
    assert any("another node is tuning" in daemon.log.read_text() for daemon in daemons)


def test_another_driver_gets_stale_answers_and_priors_and_then_tunes(host, central):
    first, second = host("first"), host("second")
    first.write(SMALL)
    leader = join(first, central.url, central.token)
    tuned = answer_of(central)
    (second.folder / "driver").write_text("99.0")
    second.pretend(SHIM_DRIVER_FILE=str(second.folder / "driver"))
    follower = join(second, central.url, central.token)
    follower.request("PUT", "/kernels/k?tune=0", SMALL)
    assert answer_of(follower) == tuned | {"stale": True}
    assert len(second.sql("SELECT * FROM imported_trials")) == 1

    # Times are in whole seconds, and only a later result replaces one.
    at = tuned["measured"]["at"]
    eventually(lambda: second.json("tune", "k", "--exhaustive")[0]["measured"]["at"] > at)
    eventually(lambda: central.get("/devices")[0]["driver"] == "99.0")
    assert not answer_of(central)["stale"]
    assert leader.tuned() == tuned


def test_results_reach_an_upstream_that_was_away_or_lost_them(host, central):
    node = host("node")
    node.write(SMALL)
    central.stop()
    tuned = join(node, central.url, central.token).tuned()
    for lose_state in (False, True):
        for file in central.ndtune.state.glob("ndtune.db*") if lose_state else ():
            file.unlink()
        returned = Daemon(central.ndtune, ["--kernels", central.ndtune.kernels], central.port)
        assert answer_of(returned) == tuned
        returned.stop()


def test_results_in_a_database_of_format_one_are_shared(host, central):
    source, node = host("source"), host("node")
    source.tune(SMALL)
    node.state.mkdir()
    with closing(sqlite3.connect(node.state / "ndtune.db")) as db, db:
        db.executescript((ROOT / "schema/001_initial.sql").read_text())
        db.executescript("PRAGMA application_id = 0x6E647475; PRAGMA user_version = 1")
        db.execute("ATTACH ? AS source", [str(source.state / "ndtune.db")])
        for table in ("devices", "kernel_versions", "kernels", "jobs", "history", "best"):
            columns = ", ".join(row[1] for row in db.execute(f"PRAGMA main.table_info({table})"))
            db.execute(f"INSERT INTO main.{table} SELECT {columns} FROM source.{table}")
    join(node, central.url, central.token)
    assert answer_of(central) == source.json("get", "k")


def test_a_node_says_what_is_wrong_with_its_upstream(host, central):
    node = host("node")
    serve = ("serve", "--listen", "127.0.0.1:0", "--kernels", node.kernels, "--upstream")
    assert "NDTUNE_UPSTREAM_TOKEN" in node.run(*serve, central.url, status=1).stderr
    assert "is not a URL" in node.run(*serve, "central", status=1).stderr
    daemon = join(node, central.url, "wrong")
    eventually(lambda: "refuses the token" in daemon.log.read_text())


def test_a_silent_upstream_holds_up_neither_lookups_nor_stopping(host):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        node = host("node")
        node.write(SMALL)
        daemon = join(node, f"https://127.0.0.1:{silent.getsockname()[1]}", "token")
        with silent.accept()[0]:
            assert daemon.get("/tune?kernel=k")["match"] == "default"
            daemon.stop()


def test_a_server_that_hangs_up_during_tls_is_an_error_and_no_signal(host):
    with socket.create_server(("127.0.0.1", 0)) as rude:
        threading.Thread(target=lambda: rude.accept()[0].close()).start()
        node = host("node")
        node.env["NDTUNE_URL"] = f"https://127.0.0.1:{rude.getsockname()[1]}"
        output = node.call(BUILD / "examples/saxpy_tuned", ROOT / "examples/saxpy/saxpy.cl").stdout
        assert output.endswith(" 0 wrong\n")


@pytest.fixture
def nginx(tmp_path, central):
    """Its URL and its certificate, which is for localhost."""
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    make = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
    )
    names = ["-addext", "subjectAltName=DNS:localhost", "-keyout", key, "-out", certificate]
    subprocess.run([*make.split(), *names], check=True, capture_output=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    site = (ROOT / "deploy/nginx.conf").read_text()
    for old, new in {
        "127.0.0.1:7878": f"127.0.0.1:{central.port}",
        "listen 443": f"listen 127.0.0.1:{port}",
        "/etc/ssl/certs/ndtune.pem": certificate,
        "/etc/ssl/private/ndtune.key": key,
    }.items():
        assert old in site
        site = site.replace(old, str(new))
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    folders = "".join(f"{kind}_temp_path {kind};" for kind in kinds)
    (tmp_path / "nginx.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; error_log stderr; events {}\n"
        f"http {{ access_log off; {folders}\n{site} }}"
    )
    with subprocess.Popen(
        ["/usr/sbin/nginx", "-e", "stderr", "-p", tmp_path, "-c", "nginx.conf"]
    ) as process:
        eventually(lambda: (tmp_path / "nginx.pid").exists() or process.poll() is not None)
        assert process.poll() is None
        yield f"https://localhost:{port}", certificate
        process.terminate()


def test_commands_nodes_and_the_library_speak_https_through_nginx(host, central, nginx):
    url, certificate = nginx
    node, app = host("node"), host("app")
    assert "SSL_CERT_FILE" in node.run("devices", "--url", url, status=1).stderr
    node.env["SSL_CERT_FILE"] = app.env["SSL_CERT_FILE"] = str(certificate)
    by_address = url.replace("localhost", "127.0.0.1")
    assert "mismatch" in node.run("devices", "--url", by_address, status=1).stderr

    # Over nginx's default limit for a body, and many TLS records each way.
    node.tune(SMALL | {"description": "x" * 2_000_000})
    publish = ("sh", "-c", '"$0" export | "$0" import --url "$1" -', BUILD / "ndtune", url)
    assert "NDTUNE_TOKEN" in node.call(*publish, status=1).stderr
    node.env["NDTUNE_TOKEN"] = central.token
    assert "1 stored" in node.call(*publish).stdout
    assert node.json("export", "--url", url) == node.json("export")
    assert node.json("get", "k", "--url", url) == node.json("get", "k")

    saxpy = ROOT / "examples/saxpy"
    fields = {"source": str(saxpy / "saxpy.cl")}
    only = {"constraints": ["lx == 48"], "params": {"WPI": [1]}}
    node.write(json.loads((saxpy / "kernel.json").read_text()) | fields | only)
    token_file = central.ndtune.state / "token"
    node.serve("--upstream", url, "--upstream-token-file", token_file, "--budget", "1s")
    answer_of(central, "saxpy")
    app.env["NDTUNE_URL"] = url
    eventually(
        lambda: "local 48" in app.call(BUILD / "examples/saxpy_tuned", saxpy / "saxpy.cl").stdout
    )

    secure = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=certificate))
    browser = urllib.request.build_opener(urllib.request.ProxyHandler({}), secure)
    with browser.open(urllib.request.Request(url + "/kernels", headers={"Origin": url})) as reply:
        assert reply.status == 200
