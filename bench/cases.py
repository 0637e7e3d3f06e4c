"""Benchmark cases: read from a list, or drawn from a seed."""

import csv
import functools
import math
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import torch

COLUMNS = ("group", "op", "dtype", "a", "b", "args")
WIDTHS = {"int8": 1, "float16": 2, "bfloat16": 2, "int32": 4, "float32": 4, "float64": 8}
FLOATS = ("float16", "bfloat16", "float32", "float64")


@dataclass(frozen=True)
class Case:
    group: str
    line: str  # a problem line, which the library parses

    @property
    def op(self) -> str:
        return self.line.split()[0]

    @property
    def dtype(self) -> str:
        return self.line.split()[1]

    @property
    def arguments(self) -> dict[str, str]:
        return dict(word.split("=") for word in self.line.split() if "=" in word)

    def argument(self, name: str) -> int:
        return int(self.arguments.get(name, 0))


def read(path: Path) -> Iterator[Case]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = ([cell.strip().lower() for cell in row] for row in csv.reader(file))
        filled = (row for row in rows if any(row))
        header = next(filled, [])
        if not set(COLUMNS) <= set(header):
            raise ValueError(f"{path}: the first row must name the columns {','.join(COLUMNS)}")
        for row in filled:
            cells = dict(zip(header, row, strict=False))
            line = " ".join(cells.get(column, "") for column in COLUMNS[1:])
            yield Case(cells.get("group", ""), "=".join(" ".join(part.split()) for part in line.split("=")))


def _log_uniform(rng: random.Random, low: float, high: float) -> int:
    return max(1, round(math.exp(rng.uniform(math.log(low), math.log(max(low, high))))))


def _size(rng: random.Random, low: float, high: float) -> int:
    """Half of the sizes are multiples of 8, as in real models."""
    size = _log_uniform(rng, low, high)
    return size // 8 * 8 if size > 8 and rng.random() < 0.5 else size


def _band(rng: random.Random, dtype: str, elements: int) -> str:
    rows = _size(rng, 2, math.sqrt(elements))
    columns = rows if rng.random() < 0.5 else _size(rng, max(2, rows / 8), min(8 * rows, elements / rows))
    layout = rng.choice(["", "", "", ".T", ".half", ".off1"])
    operand = f"{dtype} {max(1, elements // (rows * columns))}x{rows}x{columns}{layout}"
    if rng.random() < 0.3:
        return f"band_part {operand} lower={rng.randrange(rows)} upper={rng.randrange(columns)}"
    k = rng.choice([0, 1, rng.randrange(-(rows // 2), columns // 2 + 1)])
    return f"{rng.choice(['triu', 'tril'])} {operand} k={k} inplace={rng.randrange(2)}"


def _shape(rng: random.Random, elements: int, rank: int) -> list[int]:
    sizes = []
    for _ in range(rank - 1):
        sizes.append(_size(rng, 2, elements / 2))
        elements //= sizes[-1]
    sizes.append(max(1, elements))
    rng.shuffle(sizes)
    return sizes


def _scan(rng: random.Random, dtype: str, elements: int) -> str:
    sizes = _shape(rng, elements, rng.choice([1, 2, 2, 2, 3, 3]))
    dtype = "int32" if dtype == "int8" else dtype
    axis, reverse = rng.randrange(len(sizes)), int(rng.random() < 0.2)
    return f"cumsum {dtype} {'x'.join(map(str, sizes))} axis={axis} reverse={reverse}"


def _map(rng: random.Random, dtype: str, elements: int) -> str:
    sizes = _shape(rng, elements, rng.choice([2, 2, 3, 4]))
    broadcast = [size if rng.random() < 0.5 else 1 for size in sizes]
    a, b = ("x".join(map(str, shape)) for shape in (sizes, rng.choice([sizes, broadcast])))
    layouts = ["", "", "", ".T", ".half", ".off1"]
    return f"{rng.choice(['add', 'mul'])} {dtype} {a}{rng.choice(layouts)} {b}{rng.choice(layouts)}"


def _matmul(rng: random.Random, dtype: str, elements: int, aligned: bool = True) -> str:
    """16-bit floats, as in models. `elements` are those of the three matrices together."""
    elements = elements * WIDTHS[dtype] // 2
    batch = rng.choice([1, 1, 1, _log_uniform(rng, 2, 64)])
    m, n, k = (math.exp(rng.uniform(-spread, 0)) for spread in (5, 3, 3))
    factor = math.sqrt(elements / batch / (m * n + n * k + k * m))
    grain = rng.choice([8, 64])
    sizes = [max(1, round(size * factor / grain)) * grain for size in (m, n, k)]
    for axis in () if aligned else rng.choice([(1,), (2,), (0, 1, 2)]):
        sizes[axis] += rng.randrange(1, 8)
    a, b = ("x".join(map(str, [batch, *shape][batch == 1 :])) for shape in (sizes[::2], sizes[:0:-1]))
    orders = rng.choice([("", ".T"), ("", ".T"), ("", ""), (".T", "")])
    return f"matmul {rng.choice(['float16', 'bfloat16'])} {a}{orders[0]} {b}{orders[1]}"


def _any_scan(rng: random.Random, dtype: str, elements: int) -> str:
    op = rng.choice(["cumsum", "cumprod", "cummax", "cummin", "logcumsumexp"])
    if dtype not in FLOATS and op in ("cumprod", "logcumsumexp"):
        dtype = "float32"
    sizes = _shape(rng, elements, rng.choice([1, 2, 2, 3, 4]))
    layout = rng.choice(["", "", ".T", ".half", ".off1"]) if len(sizes) > 1 else ""
    return f"{op} {dtype} {'x'.join(map(str, sizes))}{layout} axis={rng.randrange(len(sizes))}"


def _any_map(rng: random.Random, dtype: str, elements: int) -> str:
    _, _, a, b = _map(rng, dtype, elements).split()
    own = rng.choice([dtype, dtype, {1: "uint8", 2: "int16", 4: "int32", 8: "complex64"}[WIDTHS[dtype]]])
    other = rng.choice([own, own, "float32", "float16", "int64"])
    op = rng.choice(["sub", "mul", "div" if own in FLOATS or other in FLOATS else "add"])
    result = torch.promote_types(getattr(torch, own), getattr(torch, other))
    return f"{op} {own} {a} {b}:{other} out={a.split('.')[0]}:{str(result).removeprefix('torch.')}"


def _any_matmul(rng: random.Random, dtype: str, elements: int) -> str:
    """Any float type and any proportions: vectors, outer products and batches of tiny matrices too."""
    own = rng.choice([*FLOATS, "float32"])
    elements = elements * WIDTHS[dtype] // WIDTHS[own]
    batch = rng.choice([1, 1, _log_uniform(rng, 2, elements / 8)])
    m, n, k = (math.exp(rng.uniform(-spread, 0)) for spread in (10, 6, 6))
    factor = math.sqrt(elements / batch / (m * n + n * k + k * m))
    grain = rng.choice([1, 8, 64])
    m, n, k = (max(1, round(size * factor)) for size in (m, n, k))
    m, n, k = (size // grain * grain or size for size in (*rng.choice([(m, n), (m, n), (n, m)]), k))
    a, b = (
        "x".join(map(str, [batch, *shape][batch == 1 :])) + rng.choice(["", ".T"])
        for shape in ((m, k), (k, n))
    )
    return f"matmul {own} {a} {b}"


FAMILIES: dict[str, Callable[[random.Random, str, int], str]] = {
    "band": _band,
    "scan": _scan,
    "map": _map,
    "matmul": _matmul,
    "odd": functools.partial(_matmul, aligned=False),
    "any_scan": _any_scan,
    "any_map": _any_map,
    "any_matmul": _any_matmul,
}


def draw(count: int, seed: int, least_bytes: float, most_bytes: float) -> Iterator[Case]:
    """`count` cases of each family."""
    for family, make in FAMILIES.items():
        rng = random.Random(f"{family} {seed}")
        for _ in range(count):
            dtype = rng.choice(list(WIDTHS))
            elements = _log_uniform(rng, least_bytes, most_bytes) // WIDTHS[dtype]
            yield Case(f"random_{family}", make(rng, dtype, max(4, elements)))
