"""The .deb, unpacked to a root of its own."""

import re
import shlex
import socket
import subprocess
from pathlib import Path

import pytest
from conftest import BUILD, ROOT, Daemon, eventually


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
    needs = ("libopencl1", "libsqlite", "libsystemd0", "sysusers", "oclgrind", "libclang-cpp")
    assert all(name in depends for name in needs)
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


def fake_commands(ndtune, **scripts):
    """Puts shell scripts first on the PATH. Returns the file to which each adds its call."""
    folder = ndtune.folder / "bin"
    folder.mkdir()
    for name, script in scripts.items():
        file = folder / name.replace("_", "-")
        file.write_text(f'#!/bin/sh\necho "{file.name} $*" >>{folder}/calls\n{script}\n')
        file.chmod(0o755)
    ndtune.env["PATH"] = f"{folder}:{ndtune.env['PATH']}"
    return folder / "calls"


def test_the_unit_prepares_every_gpu_of_a_headless_host(ndtune):
    unit = (ROOT / "deploy/ndtune.service").read_text()
    for key in ("Wants", "After"):
        modules = re.findall(r"modprobe@(\w+)", re.search(f"^{key}=.*", unit, re.M)[0])
        assert modules == ["nvidia", "nvidia_uvm", "amdgpu"]
    assert "DeviceAllow=char-nvidia* rwm" in unit

    for minor in (0, 3):
        gpu = ndtune.folder / f"driver/nvidia/gpus/0000:0{minor}:00.0"
        gpu.mkdir(parents=True)
        (gpu / "information").write_text(f"Model: \t\t H100\nDevice Minor: \t {minor}\n")
    calls = fake_commands(ndtune, nvidia_modprobe="", udevadm="")
    for command in re.findall(r"^ExecStartPre=-\+(.*)", unit, re.M):
        ndtune.call(*shlex.split(command.replace("$$", "$").replace("/proc", str(ndtune.folder))))
    made = calls.read_text().splitlines()
    assert made[:2] == ["nvidia-modprobe -c 255 -c 0 -c 3", "nvidia-modprobe -c 0 -u"]


def test_installing_packages_starts_no_service_and_disables_only_new_ones(ndtune):
    done = ndtune.folder / "installed"
    calls = fake_commands(
        ndtune,
        sudo='exec "$@"',
        # As a package's own script does, with the PATH that apt gives it.
        apt_get=f"""for word; do case $word in DPkg::Path=*) path=${{word#*=}};; esac; done
            [ "$1" = update ] || {{ : >{done}; PATH=${{path%%:*}}:$PATH
            invoke-rc.d new start; deb-systemd-invoke start new.service; }}""",
        dpkg_query=f"""case $* in
            -L*) shift; for name; do echo /etc/init.d/$name /lib/systemd/system/$name.service |
                tr ' ' '\\n'; done;;
            *Package*) echo installed old; [ ! -e {done} ] || echo installed new;;
            esac""",
        systemctl='[ "$1" != is-enabled ] || echo enabled',
        **{"update_rc.d": "", "invoke_rc.d": "", "deb_systemd_invoke": ""},
    )
    ndtune.call(ROOT / "scripts/install-packages", "lint")
    changes = re.findall(r"^(?!sudo).*(?:start|disable).*", calls.read_text(), re.M)
    assert changes == ["update-rc.d new disable", "systemctl --quiet disable new.service"]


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
