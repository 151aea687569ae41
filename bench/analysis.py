"""How long reading a kernel takes, for usual sources and for those at the limits.

Each time is that of a whole `ndtune inspect` with no cache, which includes starting Clang.
"""

import json
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

from common import NDTUNE, ROOT, print_heading, print_row, print_target

KERNEL = "kernel void k(global int* p) { int i = get_global_id(0);\n%s}\n"
LIMIT = 4 << 20


def inspect(manifest: Path) -> tuple[float, str]:
    """Milliseconds, and the last line of the output."""
    start = time.perf_counter()
    done = subprocess.run([NDTUNE, "inspect", manifest], capture_output=True, text=True, check=True)
    return 1e3 * (time.perf_counter() - start), done.stdout.splitlines()[-1]


def large_sources() -> dict[str, str]:
    statement = "p[i] = p[i] * 3 + p[i + 1];\n"
    helpers = "".join(f"int f{n:05}(int x) {{ return x * {n:5} + 1; }}\n" for n in range(95000))
    doubling = "".join(f"#define M{n + 1} M{n} M{n}\n" for n in range(40))
    return {
        "4 MiB of statements": KERNEL % (statement * (LIMIT // len(statement) - 10)),
        "4 MiB of helpers": helpers + KERNEL % statement,
        "macros that double 40 times": "#define M0 p[i]++;\n" + doubling + KERNEL % "M40",
    }


def main() -> None:
    print_heading("source", "ms", "outcome")
    usual = []
    for manifest in sorted((ROOT / "kernels").glob("*/kernel.json")):
        usual.append(median(inspect(manifest)[0] for _ in range(9)))
        print_row(f"bundled {manifest.parent.name}", f"{usual[-1]:.0f}", "")
    with tempfile.TemporaryDirectory() as folder:
        for name, code in large_sources().items():
            manifest = Path(folder) / "kernel.json"
            arguments = [{"name": "p", "type": "int", "count": "n + 1"}]
            fields = {"sizes": [{"n": 64}], "global": ["n"], "args": arguments}
            manifest.write_text(json.dumps({"name": "k", "code": code, **fields}))
            milliseconds, outcome = inspect(manifest)
            print_row(name, f"{milliseconds:.0f}", " ".join(outcome.split()))
    print_target("ms for the slowest bundled kernel", max(usual), most=100)


if __name__ == "__main__":
    main()
