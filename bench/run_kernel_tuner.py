"""Tunes one problem with Kernel Tuner, in a process of its own, and prints what it measured.

Usage: run_kernel_tuner.py PROBLEM gpu|cpu PLATFORM DATA_FOLDER checked|fastest STRATEGY
"""

import contextlib
import json
import sys
import time
from pathlib import Path

import numpy as np
from kernel_tuner import tune_kernel
from problems import PROBLEMS


def main() -> None:
    name, kind, platform, folder, mode, strategy = sys.argv[1:]
    problem = next(p for p in PROBLEMS if p.name == name)
    n = problem.sizes[kind]
    inputs = [np.load(Path(folder, f"in{i}.npy")) for i in range(problem.inputs)]
    scalars = [np.int32(n)] * problem.scalars
    axes = problem.axes()

    # Its fastest set-up checks nothing and defines only the params, so that the driver's cache
    # serves every local size from one build.
    options: dict[str, object] = {"defines": {param: param for param in problem.params}}
    if mode == "checked":
        expected = np.load(Path(folder, "result.npy"))
        answer = [*[None] * problem.inputs, expected, *[None] * problem.scalars]
        options = {"answer": answer, "atol": 1e-4 * float(np.median(np.abs(expected)))}
    for axis, length, divisors in zip("xyz", axes, problem.per_item, strict=False):
        options[f"grid_div_{axis}"] = [length, *divisors]

    start = time.perf_counter()
    with contextlib.redirect_stdout(sys.stderr):
        results, _ = tune_kernel(
            name,
            problem.code(),
            (n,) * problem.dimensions,
            [*inputs, np.zeros_like(inputs[0]), *scalars],
            {**problem.params, **dict(zip(axes, problem.local, strict=False))},
            restrictions=problem.rules or None,
            block_size_names=list(axes),  # it appends to this
            lang="OpenCL",
            platform=int(platform),
            strategy=strategy,
            quiet=True,
            **options,
        )
    seconds = time.perf_counter() - start
    timed = sorted(
        (r for r in results if isinstance(r.get("time"), float)), key=lambda r: r["time"]
    )
    ranked = [
        {"params": {p: int(r[p]) for p in problem.params}, "local": [int(r[a]) for a in axes]}
        for r in timed
    ]
    print(json.dumps({"ranked": ranked, "seconds": seconds}))


if __name__ == "__main__":
    main()
