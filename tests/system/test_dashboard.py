"""The dashboard and the report in headless Chromium, and the routes behind them."""

import hashlib
import json
import random
import shlex
import shutil
import sqlite3
import threading
from contextlib import closing
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from conftest import ROOT, Ndtune, eventually, manifest
from playwright.sync_api import expect, sync_playwright

HOSTILE = "</script><!--<script><img src=x onerror=alert(1)>"
NAME = "k\u202e\u00e9.1"
# WPI 4 gives wrong output, and WPI 8 does not build.
FLAWED = manifest(
    f"\n#if WPI == 8\n#error private_word {HOSTILE}\n#endif\n"
    "if (i < n) out[i] = 2 * in[i] + (WPI == 4);",
    name=NAME,
    entry="k",
    params={"WPI": [1, 2, 4, 8]},
    description=HOSTILE,
)
TIED = manifest(
    name="tied", entry="k", params={"WPI": [1, 2], "L": [16, 64]}, local=["L"], constraints=[]
)
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium") or "chromium")


@pytest.fixture(scope="module")
def tuned_database(tmp_path_factory):
    ndtune = Ndtune(tmp_path_factory.mktemp("tuned"))
    ndtune.tune(FLAWED)
    ndtune.tune(TIED)
    ndtune.refusal(manifest("no_such_function();", name="broken", entry="k"))
    return ndtune.state / "ndtune.db"


@pytest.fixture
def tuned(ndtune, tuned_database):
    ndtune.state.mkdir(mode=0o700)
    shutil.copy(tuned_database, ndtune.state)
    return ndtune


@pytest.fixture
def visit(browser):
    """Opens a page, which may neither raise, break its policy, nor ask another origin."""
    context = browser.new_context(permissions=["clipboard-read"])
    faults = []

    def open_page(origin, rest=""):
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.on("console", lambda line: "Policy" in line.text and faults.append(line.text))
        page.on("request", lambda ask: ask.url.startswith(origin) or faults.append(ask.url))
        page.goto(origin + rest)
        return page

    yield open_page
    context.close()
    assert faults == []


def card(page, title):
    return page.get_by_role("region", name=title)


def press(within, name):
    within.get_by_role("button", name=name, exact=True).first.click()


def unlock(page, token):
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")


def cells(page, count):
    expect(page.locator(".cell")).to_have_count(count)
    return page.locator(".cell title").all_text_contents()


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def search(daemon, query="", token=False):
    status, body = daemon.request(
        "GET", f"/results/search?kernel=k%E2%80%AE%C3%A9.1{query}", token=token
    )
    assert status == 200, body
    return body


def test_a_kernel_is_drawn_and_its_names_source_and_logs_stay_text(tuned, visit):
    daemon = tuned.serve()
    found = search(daemon)
    result, winner = found["result"], found["result"]["finalists"][0]
    page = visit(daemon.url + "/")
    row = card(page, "Kernels").get_by_role("row").filter(has_text=NAME)
    expect(row).to_contain_text("current")
    shown = float(row.locator("strong").inner_text()[:-1])
    assert shown == pytest.approx(result["default_time_us"] / winner["time_us"], abs=0.051)
    row.get_by_role("link").click()

    titles = cells(page, 8)
    place = f"local size {winner['local'][0]}, WPI {winner['params']['WPI']}:"
    assert [title.startswith(place) for title in titles if "winner" in title] == [True]
    expect(page.locator(".cell:has(.default)")).to_contain_text("local size 64, WPI 1:")
    expect(page.locator(".cell .failed")).to_have_count(4)
    expect(card(page, "Time against local size").locator(".point .winner")).to_have_count(1)
    expect(card(page, "Best so far")).to_contain_text("seconds of tuning")
    expect(page.get_by_text(HOSTILE)).to_be_visible()

    page.locator(".cell[tabindex='0']").focus()
    for key in ["ArrowUp"] * 3 + ["Enter"]:
        page.keyboard.press(key)
    expect(card(page, "Trials")).to_contain_text("The compiler rejected it.Its log needs the token")
    page.get_by_text("Manifest and source").click()
    expect(page.locator("details")).to_contain_text("The source needs the token")
    assert "private_word" not in page.content()

    unlock(page, daemon.token)
    expect(card(page, "Trials").locator("pre")).to_contain_text(f"private_word {HOSTILE}")
    page.get_by_text("Manifest and source").click()
    expect(page.locator("details")).to_contain_text(f"#error private_word {HOSTILE}")
    assert page.locator("img").count() == 0
    page.set_viewport_size({"width": 360, "height": 700})
    eventually(lambda: fits(page), 10)
    press(page, "Lock")
    eventually(lambda: "private_word" not in page.content(), 10)

    # There is no search behind a reference that does not build, but there is a log.
    unlock(page, daemon.token)
    page.goto(daemon.url + "/#kernel=broken")
    expect(card(page, "Trials").locator("pre")).to_contain_text("no_such_function")
    press(card(page, "Jobs"), "Logs")
    expect(card(page, "Jobs").locator("pre")).to_contain_text("no_such_function")
    page.goto(daemon.url + "/#kernel=" + HOSTILE[9:])
    expect(page.get_by_role("heading", level=1)).to_have_text(HOSTILE[9:])
    expect(page.get_by_role("status")).to_contain_text("no kernel is registered")


def test_the_token_retunes_cancels_pins_and_rolls_back(tuned, visit):
    # The first winner becomes one that tuning would never choose.
    tuned.sql(
        "UPDATE history SET result = json_set(result, '$.finalists[0].params.L', 32) WHERE id = 2"
    )
    tuned.sql(
        "INSERT INTO history (version, device, size, cause, result)"
        " SELECT version, device, size, 'tuned', result FROM best WHERE entry = 2"
    )
    daemon = tuned.serve()
    page = visit(daemon.url + "/", "#kernel=tied")
    urls = []
    page.on("request", lambda ask: urls.append(ask.url))
    places = {title.split(":")[0] for title in cells(page, 4)}
    assert places == {f"local size {size}, WPI {wpi}" for size in (16, 64) for wpi in (1, 2)}
    expect(page.get_by_role("button", name="Retune")).to_be_disabled()
    unlock(page, "wrong")
    expect(page.get_by_role("status")).to_contain_text("That is not the token")
    unlock(page, daemon.token)

    press(page, "Pin")
    expect(card(page, "History")).to_contain_text("pinned")
    assert daemon.get("/tune?kernel=tied")["pinned"]
    press(page, "Unpin")
    expect(card(page, "History")).to_contain_text("unpinned")
    assert "pinned" not in daemon.get("/tune?kernel=tied")
    press(card(page, "History").get_by_role("row").filter(has_text="L=32"), "Roll back")
    expect(page.locator(".tiles")).to_contain_text("L=32")
    assert daemon.get("/tune?kernel=tied")["launches"][0]["local"] == [32]

    endless = manifest("while (((volatile __global float*)in)[0] < 9) {}")
    daemon.request("PUT", "/kernels/k?tune=0", endless)
    _, job = daemon.request("POST", "/jobs", {"kernel": "k", "trial_timeout": "10m"})
    running = card(page, "Jobs").get_by_role("row").filter(has_text="running")
    expect(running).to_contain_text("reference at n:4096")
    press(page, "Retune")
    expect(card(page, "Jobs").get_by_role("row").filter(has_text="tied").first).to_contain_text(
        "queued"
    )
    press(running, "Cancel")
    expect(page.get_by_role("status")).to_contain_text(f"Job {job['id']} is cancelled")
    expect(card(page, "Jobs").get_by_role("row").filter(has_text="tied").first).to_contain_text(
        "done"
    )
    assert urls and not any(daemon.token in url for url in [*urls, page.url])

    daemon.stop()
    expect(page.get_by_role("banner")).to_contain_text("The daemon does not answer")


def test_the_snippets_work_as_copied(tuned, visit):
    # An argument's name may be any text, and this one must stay inside its comment.
    argument = json.dumps({"name": "*/ not C\nnor this", "type": "float", "local": 1})
    tuned.sql(
        "UPDATE kernel_versions SET description ="
        f" json_insert(description, '$.manifest.args[#]', json('{argument}'))"
    )
    daemon = tuned.serve()
    answer = search(daemon)["answer"]
    page = visit(daemon.url + "/", f"#kernel={NAME}")

    def copied(form):
        page.get_by_label("Form").select_option(form)
        press(page, "Copy")
        return page.evaluate("navigator.clipboard.readText()")

    assert json.loads(tuned.run(*shlex.split(copied("Command"))[1:]).stdout) == answer
    assert json.loads(tuned.call(*shlex.split(copied("curl")), "--noproxy", "*").stdout) == answer
    fixed, library = copied("C, with these values"), copied("C, with the client library")
    assert (
        f'"{answer["options"]}"' in fixed and f"{{{answer['launches'][0]['global'][0]}}}" in fixed
    )
    assert "nor this" in fixed
    assert r'"k\342\200\256\303\251.1"' in library
    (tuned.folder / "app.c").write_text(
        "#include <ndtune.h>\nvoid app(cl_device_id device, cl_program program,"
        " cl_command_queue queue, cl_kernel kernel, cl_kernel k_kernel, const char* source,"
        f" const char* own_options, const size_t* own_global) {{\n{fixed}\n{library}\n}}\n"
    )
    tuned.call(
        "cc",
        "-fsyntax-only",
        "-Wall",
        "-Werror",
        f"-I{ROOT}/client/include",
        tuned.folder / "app.c",
    )


def test_a_report_needs_nothing_and_gives_nothing_away(tuned, visit):
    file = tuned.folder / "report.html"
    tuned.sql(f"UPDATE best SET result = json_set(result, '$.driver', '{HOSTILE}')")
    tuned.run("report", "--output", file)
    assert "did you mean" in tuned.run("report", "tide", status=1).stderr
    assert "cannot write" in tuned.run("report", "--output", tuned.folder, status=1).stderr
    page = visit(file.as_uri())
    page.context.set_offline(True)
    row = card(page, "Kernels").get_by_role("row").filter(has_text=NAME)
    expect(row).to_contain_text("stale")
    row.get_by_role("link").click()
    cells(page, 8)
    expect(card(page, "History")).to_contain_text("tuned")
    expect(page.get_by_text(f"under driver {HOSTILE}")).to_be_visible()
    press(page, "Why?")
    expect(card(page, "Trials")).to_contain_text("A report leaves logs out")
    assert page.get_by_role("button", name="Retune").count() == 0

    daemon = tuned.serve()
    served = tuned.run("report", NAME, "--device", "cpu").stdout
    for text in (file.read_text(), served):
        for secret in ("private_word", "get_global_id", "no_such_function", daemon.token):
            assert secret not in text
    (tuned.folder / "one.html").write_text(served)
    cells(visit((tuned.folder / "one.html").as_uri()), 8)


def test_thousands_of_trials_in_three_dimensions_with_rewrites(tuned, visit):
    daemon = tuned.serve()
    cube = manifest(name="cube", entry="k", constraints=[]) | {"global": ["n", 64, 64]}
    version = daemon.request("PUT", "/kernels/cube?tune=0", cube)[1]["version"]
    daemon.stop()
    sides = range(1, 11)
    own = [{"params": {"WPI": 1}, "local": [x, y, z]} for x in sides for y in sides for z in sides]
    code_hash = hashlib.sha256(b"code").hexdigest()[:16]
    variant = {"contiguous": False, "code_hash": code_hash}
    rewritten = [
        config | {"rewrite": variant | {"work_per_item": [1, factor, 1]}}
        for factor in (2, 4)
        for config in own
    ]
    trials = [{"params": {"WPI": 1}, "local": None}, *own, *rewritten]
    finalist = {"time_us": 5, "own_local_bytes": 0, "portable": True}
    better = {"wins": True, "code_hash": code_hash, "default_time_us": 10}
    better["finalists"] = [rewritten[-1] | finalist | {"time_us": 2.5}]
    change = {"finalists": [own[7] | finalist], "default_time_us": 10, "rewritten": better}
    with closing(sqlite3.connect(tuned.state / "ndtune.db")) as db, db:
        db.execute("INSERT INTO variant_sources VALUES (?, ?, 'code')", (version, code_hash))
        db.execute("DELETE FROM trials WHERE job = 1")
        db.execute(
            "UPDATE best SET version = ?, result = json_patch(result, ?) WHERE search = 1",
            (version, json.dumps(change)),
        )
        db.executemany(
            "INSERT INTO trials VALUES (1, 'n:4096', ?, 'ok', ?, 0, '', ?)",
            [(json.dumps(config), 10 - i / 400, i / 10) for i, config in enumerate(trials)],
        )
    (tuned.folder / "cube.html").write_text(tuned.run("report", "cube").stdout)
    daemon = tuned.serve()
    page = visit(daemon.url + "/")
    expect(card(page, "Kernels")).to_contain_text("4.00\u00d7 rewritten")
    page.get_by_role("link", name="cube").click()
    for shown in (page, visit((tuned.folder / "cube.html").as_uri())):
        expect(card(shown, "Trials")).to_contain_text("of 3,001")
        expect(shown.locator(".tiles")).to_contain_text("Rewritten winner2.5 µs")
        expect(shown.locator(".cell:has(.default)")).to_contain_text("items per group driver")
        shown.get_by_label("Columns").select_option("local size in z")
        cells(shown, 31)
        expect(shown.locator(".cell:has(.winner)")).to_contain_text(
            "z 8, rewritten work per item as"
        )
        expect(shown.locator(".cell:has(.rewritten)")).to_contain_text(
            "item 1\u00d74\u00d71: 2.5 µs"
        )


def test_bands_keep_every_trial_in_order_within_the_limit(visit):
    page = visit("about:blank")
    page.add_script_tag(path=ROOT / "server/web/axes.js")
    draw = random.Random(1)
    cases = [
        (
            [draw.choice([0, draw.randint(1, top)]) for _ in range(draw.randint(1, 200))],
            draw.randint(4, 48),
        )
        for top in (1, 9, 60, 1024) * 25
    ]
    outputs = page.evaluate(
        """cases => cases.map(([sizes, most]) => {
             const trials = sizes.map((size) => ({local: size ? [size] : null}));
             return bands(trials, localAxes(trials)[0], most);
           })""",
        cases,
    )
    for (sizes, most), bands in zip(cases, outputs, strict=True):
        placed = sorted(zip(sizes, bands["indices"], strict=True))
        assert placed == sorted(placed, key=lambda pair: pair[1])
        assert len(set(bands["indices"])) == len(bands["labels"]) <= most
        for size, index in placed:
            ends = bands["labels"][index].split("\u2013")
            assert int(ends[0]) <= size <= int(ends[-1]) if size else ends == ["driver"]


def test_trials_of_format_1_are_kept_and_plotted_by_order(ndtune, tuned_database, visit):
    ndtune.state.mkdir(mode=0o700)
    with closing(sqlite3.connect(ndtune.state / "ndtune.db")) as db:
        db.executescript((ROOT / "schema/001_initial.sql").read_text())
        db.executescript("PRAGMA application_id = 0x6E647475; PRAGMA user_version = 1")
        db.execute("ATTACH ? AS new", (str(tuned_database),))
        for table in ("devices", "kernel_versions", "kernels", "jobs", "trials", "history", "best"):
            columns = ", ".join(row[1] for row in db.execute(f"PRAGMA main.table_info({table})"))
            db.execute(f"INSERT INTO main.{table} SELECT {columns} FROM new.{table}")
        db.commit()
    daemon = ndtune.serve()
    assert ["elapsed" in trial for trial in search(daemon)["trials"]] == [False] * 8
    page = visit(daemon.url + "/", "#kernel=tied")
    expect(card(page, "Best so far")).to_contain_text("trials, in order")
    daemon.request("POST", "/jobs", {"kernel": "tied"})
    expect(card(page, "Best so far")).to_contain_text("seconds of tuning")


def test_lists_are_paged_and_logs_need_the_token(tuned, visit):
    daemon = tuned.serve()
    for i in range(30):
        daemon.request(
            "PUT", f"/kernels/many_{i:02}?tune=0", manifest(name=f"many_{i:02}", entry="k")
        )
    listed = daemon.get("/overview?filter=NY_1&offset=8&limit=5")
    assert (listed["total"], [k["name"] for k in listed["kernels"]]) == (10, ["many_18", "many_19"])
    assert daemon.get("/overview?filter=%25")["total"] == 0
    assert daemon.get("/overview/tied?offset=1")["results"] == []
    assert daemon.request("GET", "/overview?limit=1001")[0] == 400
    assert (
        "tune it first" in daemon.request("GET", "/results/search?kernel=tied&size=7")[1]["detail"]
    )
    trials = search(daemon)["trials"]
    assert search(daemon, "&offset=3&limit=2")["trials"] == trials[3:5]
    assert not any("detail" in trial for trial in trials)
    assert search(daemon, "&detail=0", token=True)["trials"] == trials
    assert sum("detail" in trial for trial in search(daemon, token=True)["trials"]) == 4

    page = visit(daemon.url + "/")
    kernels = card(page, "Kernels")
    expect(kernels.get_by_role("link")).to_have_count(20)
    press(kernels, "Next")
    expect(kernels.get_by_role("link")).to_have_count(13)
    page.get_by_label("Filter by name").fill("y_29")
    expect(kernels.get_by_role("link")).to_have_text(["many_29"])
    kernels.get_by_role("link").click()
    expect(page.get_by_text("It has no result on")).to_be_visible()


def test_another_site_can_only_link_to_the_dashboard(tuned, browser):
    daemon = tuned.serve()
    lookup = f"{daemon.url}/tune?kernel=tied&size=77"
    (tuned.kernels / "other.html").write_text(
        f'<iframe src="{daemon.url}/"></iframe><a href="{lookup}">lookup</a>'
        f' <a href="{daemon.url}/">home</a>'
    )
    handler = partial(SimpleHTTPRequestHandler, directory=tuned.kernels)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as site, browser.new_page() as page:
        threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        page.goto(f"http://127.0.0.1:{site.server_port}/other.html")
        assert page.frames[1].url.startswith("chrome-error:")
        read = "url => fetch(url).then(() => 'read', () => 'refused')"
        assert page.evaluate(read, lookup) == "refused"
        page.get_by_text("lookup").click()
        expect(page.locator("body")).to_contain_text("pages from other sites may not call")
        page.go_back()
        page.get_by_text("home").click()
        expect(card(page, "Kernels")).to_contain_text("tied")
        site.shutdown()
    for path in ("/overview", "/nowhere"):
        daemon.request("GET", path)
        assert daemon.headers["Cross-Origin-Resource-Policy"] == "same-origin"
        assert daemon.headers["X-Content-Type-Options"] == "nosniff"
        assert "default-src 'none'" in daemon.headers["Content-Security-Policy"]
