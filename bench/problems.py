"""The tuning problems that both tuners get. Each has one size variable, n, and float buffers."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
POWERS = [2**i for i in range(11)]
AXES = ("lx", "ly", "lz")


@dataclass(frozen=True)
class Problem:
    name: str
    sizes: dict[str, int]  # by kind of device
    inputs: int  # buffers, each of n ** dimensions floats, before the one output
    dimensions: int
    local: list[list[int]] = field(default_factory=list)  # empty if tied to LX and LY
    params: dict[str, list[int]] = field(default_factory=dict)
    per_item: tuple[list[str], ...] = ([], [], [])  # params that divide each global size
    rules: list[str] = field(default_factory=list)  # valid both as C and as Python
    scalars: int = 1  # how many times n is passed
    source: Path | None = None

    def code(self) -> str:
        return (self.source or HERE / "kernels" / f"{self.name}.cl").read_text()

    def axes(self) -> list[str]:
        """The names of the local size's lengths."""
        return list(AXES[: self.dimensions]) if self.local else ["LX", "LY"]

    def manifest(self, kind: str) -> dict[str, Any]:
        count = " * ".join(["n"] * self.dimensions)
        buffers = [f"in{i}" for i in range(self.inputs)] + ["result"]
        allowed = [
            " || ".join(f"{axis} == {length}" for length in lengths)
            for axis, lengths in zip(AXES, self.local, strict=False)
        ]
        return {
            "name": self.name,
            "code": self.code(),
            "sizes": [{"n": self.sizes[kind]}],
            "params": self.params,
            "global": [
                f"ceil_div(n, {' * '.join(['1', *divisors])})"
                for divisors in self.per_item[: self.dimensions]
            ],
            "local": None if self.local else self.axes(),
            "guarded": True,
            "rewrite": False,  # Kernel Tuner has no such variants
            "constraints": allowed + self.rules,
            "cache": "warm",  # as Kernel Tuner measures
            "args": [{"name": name, "type": "float", "count": count} for name in buffers]
            + [{"name": f"n{i}", "type": "int", "value": "n"} for i in range(self.scalars)],
        }


PROBLEMS = [
    Problem(
        "advection",
        {"gpu": 256, "cpu": 64},
        inputs=1,
        dimensions=3,
        local=[POWERS[2:9], POWERS[:6], POWERS[:5]],
        rules=["lx * ly * lz <= 1024", "lx * ly * lz >= 32"],
    ),
    Problem(
        "saxpy",
        {"gpu": 1 << 24, "cpu": 1 << 20},
        inputs=2,
        dimensions=1,
        local=[list(range(16, 1025, 16))],
    ),
    Problem(
        "transpose",
        {"gpu": 4096, "cpu": 1024},
        inputs=1,
        dimensions=2,
        local=[sorted([*POWERS[:9], 12, 24, 48, 96]), sorted([*POWERS[:9], 12, 24, 48, 96])],
        rules=["lx * ly <= 1024", "lx * ly >= 32"],
    ),
    Problem(
        "potential",
        {"gpu": 1 << 17, "cpu": 1 << 12},
        inputs=2,
        dimensions=1,
        local=[list(range(32, 1025, 32))],
    ),
    Problem(
        "blur",
        {"gpu": 2048, "cpu": 512},
        inputs=1,
        dimensions=2,
        local=[[16, 32, 64], [2, 4, 8]],
        params={"WX": [1, 2, 4], "WY": [1, 2, 4, 8]},
        per_item=(["WX"], ["WY"]),
    ),
    Problem(
        "matmul",
        {"gpu": 4096, "cpu": 256},
        inputs=2,
        dimensions=2,
        params={
            "LX": [16, 8],
            "LY": [16, 8],
            "RM": [2, 4, 8],
            "RN": [1, 2],
            "VW": [4],
            "KB": [8, 16],
        },
        per_item=(["RN", "VW"], ["RM"]),
        scalars=3,
        source=HERE.parent / "kernels" / "matmul" / "matmul.cl",
    ),
]
