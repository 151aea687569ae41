import difflib
import json
import sys

from conftest import BUILD, ROOT, eventually

SAXPY = ROOT / "examples/saxpy"


def test_adopting_the_library_takes_five_lines():
    plain, tuned = ((SAXPY / name).read_text().splitlines() for name in ("plain.c", "tuned.c"))
    changes = difflib.SequenceMatcher(None, plain, tuned).get_opcodes()
    assert sum(max(i2 - i1, j2 - j1) for kind, i1, i2, j1, j2 in changes if kind != "equal") <= 5


def test_saxpy_runs_with_the_daemon_its_cache_or_neither(ndtune):
    def launch_of(program):
        output = ndtune.call(BUILD / "examples" / program, SAXPY / "saxpy.cl").stdout
        assert output.endswith(" 0 wrong\n")
        return output.split(":")[0]

    ndtune.env["NDTUNE_URL"] = "http://127.0.0.1:0"
    assert launch_of("saxpy_tuned") == launch_of("saxpy_plain") == "global 1000003, local 0"
    daemon = ndtune.serve()
    ndtune.env["NDTUNE_URL"] = daemon.url
    launch = ndtune.json("tune", SAXPY, "--budget", "3s")[0]["launches"][0]
    served = f"global {launch['global'][0]}, local {launch['local'][0]}"
    assert launch_of("saxpy_tuned") == served
    assert ndtune.call(sys.executable, SAXPY / "over_rest.py", daemon.url).stdout.startswith(
        "nearest"
    )
    daemon.stop()
    assert launch_of("saxpy_tuned") == served


def test_short_runs_at_one_size_get_it_tuned(ndtune):
    manifest = json.loads((SAXPY / "kernel.json").read_text())
    manifest |= {"source": str(SAXPY / "saxpy.cl"), "sizes": [{"n": 4096}]}
    ndtune.write(manifest)
    daemon = ndtune.serve("--budget", "1s")
    daemon.tuned("kernel=saxpy")

    def demanded():
        ndtune.call(BUILD / "examples/saxpy_tuned", SAXPY / "saxpy.cl")
        return [job["sizes"] for job in daemon.get("/jobs") if job["reason"] == "demand"]

    assert eventually(demanded) == [[{"n": 1000003}]]


def test_an_outside_project_finds_the_installed_library_and_ships_results(ndtune):
    prefix, build = ndtune.folder / "prefix", ndtune.folder / "build"
    ndtune.call("cmake", "--install", BUILD, "--prefix", prefix)
    ndtune.call(
        "cmake",
        "-S",
        ROOT / "examples",
        "-B",
        build,
        "-G",
        "Ninja",
        f"-DCMAKE_PREFIX_PATH={prefix}",
    )
    ndtune.call("cmake", "--build", build)
    (library,) = prefix.rglob("libndtune.so")
    flags = ndtune.call(
        "pkg-config", "--cflags", "--libs", library.parent / "pkgconfig/ndtune.pc"
    ).stdout.split()
    ndtune.call("cc", "-std=c99", SAXPY / "tuned.c", "-o", build / "by_pkg_config", *flags)
    exported = ndtune.call("nm", "-D", "--defined-only", "-j", library).stdout.split()
    assert exported and all(name.lower().startswith("ndtune_") for name in exported)

    ndtune.run("tune", "reduction", "--size", "100000", "--budget", "3s")
    results = ndtune.folder / "results.json"
    results.write_text(ndtune.run("export").stdout)
    output = ndtune.call(build / "reduce", results).stdout
    assert output.startswith("sum 3000017,") and output.endswith("from the file\n")
    ndtune.serve()
    assert ndtune.call(build / "reduce").stdout.endswith("from the daemon\n")
