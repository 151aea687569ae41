"""The .deb, unpacked to a root of its own."""

import re
import shlex
import socket
import subprocess
from pathlib import Path

import pytest
from conftest import BUILD, Daemon, eventually


def output(*command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    output("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder)
    (deb,) = folder.glob("ndtune_*.deb")
    return deb


@pytest.fixture(scope="module")
def usr(package):
    output("dpkg-deb", "--extract", package, package.parent / "root")
    return package.parent / "root/usr"


@pytest.fixture
def installed(ndtune, usr):
    ndtune.program = usr / "bin/ndtune"
    return ndtune


@pytest.fixture(scope="module")
def options(usr):
    """Each command's options, as its --help lists them."""

    def help_of(*command):
        return output(usr / "bin/ndtune", *command, "--help")

    commands = re.findall(r"^  (\w\S*)", help_of().partition("Subcommands:")[2], re.M)
    assert {"serve", "tune", "run"} < set(commands)
    return {name: re.findall(r"^  (?:-\w,)?(--[\w-]+)", help_of(name), re.M) for name in commands}


def test_the_package_names_its_needs_and_holds_no_trace_of_the_build(package, usr):
    depends = output("dpkg-deb", "--field", package, "Depends")
    assert all(name in depends for name in ("libopencl1", "libsqlite", "libsystemd0", "sysusers"))
    files = [path for path in usr.rglob("*") if path.is_file()]
    assert [path for path in files if bytes(BUILD) in path.read_bytes()] == []
    assert output("file", usr / "bin/ndtune").endswith(", stripped\n")
    assert (usr / "share/ndtune/schema/kernel.schema.json").is_file()
    readme = usr / "share/doc/ndtune/README.md"
    pages = re.findall(r"\]\((docs/[\w.]+)", readme.read_text())
    assert pages and all((readme.parent / page).is_file() for page in pages)


def test_it_tunes_and_serves_an_outside_project(installed, usr):
    kernel = usr / "share/ndtune/kernels/reduction"
    assert installed.json("tune", kernel, "--size", "100000", "--budget", "2s")[0]["verified"]
    examples, build = usr / "share/doc/ndtune/examples", installed.folder / "build"
    (usr.parent / "lib").symlink_to("usr/lib")  # as on Debian, where CMake may search / first
    prefix = f"-DCMAKE_PREFIX_PATH={usr.parent}"
    installed.call("cmake", "-S", examples, "-B", build, "-GNinja", prefix)
    installed.call("cmake", "--build", build, "--target", "reduce")
    assert f"{usr}/lib" in output("ldd", build / "reduce")

    assert installed.serve().tuned("kernel=reduction&size=100000")["verified"]
    printed = installed.call(build / "reduce").stdout
    assert printed.startswith("sum 3000017,") and printed.endswith("from the daemon\n")


def test_run_finds_the_installed_interposer(installed, usr):
    assert installed.run("run", "printenv", "OPENCL_LAYERS").stdout.startswith(f"{usr}/lib")
    done = installed.run("run", "--no-tune", "--json", BUILD / "examples/advection", "16", "5")
    assert '"launches":' in done.stderr


def test_the_units_command_reports_ready_and_its_workers_cannot(installed, usr):
    unit = (usr / "lib/systemd/system/ndtune.service").read_text()
    command = re.search("^ExecStart=(.*)", unit, re.M)[1]
    command = command.replace("%S/ndtune", str(installed.state))
    program, serve, *arguments = shlex.split(command.replace("$NDTUNE_OPTIONS", ""))
    assert (program, serve) == ("ndtune", "serve")

    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        installed.env["NOTIFY_SOCKET"] = str(installed.folder / "notify")
        manager.bind(installed.env["NOTIFY_SOCKET"])
        manager.settimeout(30)
        daemon = Daemon(installed, arguments)
        assert manager.recv(100) == b"READY=1"
    assert "reduction" in [kernel["name"] for kernel in daemon.get("/kernels")]

    def worker_environment():
        try:
            worker = Path(f"/proc/{daemon.workers()[0]}")
            is_started = (worker / "cmdline").read_bytes() == b"ndtune\0worker\0"
            return is_started and (worker / "environ").read_bytes()
        except (IndexError, OSError):  # workers come and go
            return None

    assert b"NOTIFY_SOCKET" not in eventually(worker_environment)
    daemon.stop()


def test_systemd_accepts_the_unit_and_makes_its_user(installed, usr):
    # systemd looks for a bare program name only in the system's own folders.
    unit = installed.folder / "ndtune.service"
    text = (usr / "lib/systemd/system/ndtune.service").read_text()
    unit.write_text(text.replace("ExecStart=", f"ExecStart={usr}/bin/"))
    installed.env["MANPATH"] = str(usr / "share/man")
    done = installed.call("systemd-analyze", "verify", unit)
    assert "ndtune" not in done.stdout + done.stderr
    installed.call("systemd-analyze", "security", "--offline=true", "--threshold=20", unit)

    made = installed.call(
        "systemd-sysusers", "--dry-run", f"--root={usr.parent}", "ndtune.conf"
    ).stderr
    assert "Creating user 'ndtune'" in made
    for group in re.search("^SupplementaryGroups=(.*)", text, re.M)[1].split():
        assert f"Creating group '{group}'" in made


def test_the_man_page_has_every_command_and_option(installed, usr, options):
    installed.env |= {"MANPATH": str(usr / "share/man"), "MANWIDTH": "200", "LC_ALL": "C"}
    done = installed.call("man", "--warnings", "ndtune")
    assert done.stderr == ""
    sections = dict(re.findall(r"^   ndtune (\S+)(.*?)(?=^ {0,3}\S)", done.stdout, re.M | re.S))
    assert sections.keys() == options.keys()
    for command, section in sections.items():
        assert {"--help", *re.findall(r"^ {7}(--[\w-]+)", section, re.M)} == set(options[command])
    assert "--listen HOST:PORT\n" in sections["serve"]
    assert "(default: ~/.local/state/ndtune)" in sections["serve"]


def test_bash_completes_every_command_and_option(usr, options):
    def offered(*words):
        script = """source "$0"; COMP_WORDS=(ndtune "$@"); COMP_CWORD=$#
                    read -ra spec < <(complete -p ndtune); "${spec[-2]}"; echo "${COMPREPLY[@]}" """
        completion = usr / "share/bash-completion/completions/ndtune"
        return output("bash", "-c", script, completion, *words).split()

    assert offered("") == ["--help", "--version", *options]
    assert {command: offered(command, "--") for command in options} == options
    assert offered("tune", "--ex") == ["--exhaustive"]
    assert "json" in offered("export", "--format", "")
    assert offered("tune", "") == offered("run", "--", "app", "--") == []
