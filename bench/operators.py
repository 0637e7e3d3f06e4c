"""Each operator as Tilewright, PyTorch and NumPy spell it, and the check of Tilewright's result."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

import tilewright as tw

from .cases import Case

Function = Callable[..., Any]
CHECKED_AT_ONCE = 1 << 28  # elements


@dataclass(frozen=True)
class Operator:
    inputs: tuple[str, ...]
    ours: Function
    eager: Function
    numpy: Function | None
    check: Callable[..., bool]  # takes the result, then the inputs as they were


def _band(case: Case) -> Operator:
    in_place = bool(case.argument("inplace"))
    low: int | None = case.argument("k")
    high: int | None = low
    bounds: tuple[int, ...] = (case.argument("k"),)
    if case.op == "band_part":
        bounds = lower, upper = case.argument("lower"), case.argument("upper")
        low, high = -lower if lower >= 0 else None, upper if upper >= 0 else None
    else:
        low, high = (low, None) if case.op == "triu" else (None, high)
    function = getattr(tw, case.op)

    def eager(x: Tensor) -> Tensor:
        if low is not None:
            x = x.triu_(low) if in_place else x.triu(low)
        if high is not None:
            x = x.tril_(high) if in_place else x.tril(high)
        return x

    def numpy(x: Any) -> Any:
        x = x if low is None else np.triu(x, low)
        return x if high is None else np.tril(x, high)

    def check(result: Tensor, x: Tensor) -> bool:
        rows, columns = x.shape[-2:]
        step = max(1, CHECKED_AT_ONCE * rows // x.numel())
        j = torch.arange(columns, device=x.device)
        for first in range(0, rows, step):
            i = torch.arange(first, min(first + step, rows), device=x.device)[:, None]
            kept = (j >= i + (-rows if low is None else low)) & (j <= i + (columns if high is None else high))
            part = slice(first, first + step)
            if not torch.equal(result[..., part, :], torch.where(kept, x[..., part, :], 0)):
                return False
        return True

    def ours(x: Any) -> Any:
        return function(x, *bounds, out=x if in_place else None)

    return Operator(("x",), ours, eager, None if in_place else numpy, check)


def _reference_linear(a: Tensor, b: Tensor, axis: int) -> Tensor:
    """By doubling, in float64."""
    a, b = a.double().expand_as(b).movedim(axis, 0).clone(), b.double().movedim(axis, 0).clone()
    for step in (1 << n for n in range((len(b) - 1).bit_length())):
        b[step:] = a[step:] * b[:-step] + b[step:]
        a[step:] = a[step:] * a[:-step]
    return b.movedim(0, axis)


def _close(result: Tensor, exact: Tensor, scale: Tensor) -> bool:
    """Within 32 float32 (or float64) epsilons of `scale`, and one rounding."""
    if not result.is_floating_point():
        return bool(torch.equal(result, exact.to(result.dtype)))
    limits = torch.finfo(result.dtype)
    slack = 32 * 2**-23 if limits.bits < 64 else 1e-10
    return bool(((result - exact).abs() <= slack * scale + limits.eps * exact.abs() + limits.tiny).all())


def _scan(case: Case) -> Operator:
    axis, reverse = case.argument("axis"), bool(case.argument("reverse"))
    function, peer = getattr(tw, case.op), getattr(torch, case.op)
    typed = case.op in ("cumsum", "cumprod")
    extra = {} if typed or case.op == "logcumsumexp" else {"return_indices": True}

    def eager(x: Tensor) -> Any:
        y = peer(x.flip(axis) if reverse else x, axis, **({"dtype": x.dtype} if typed else {}))
        return y.flip(axis) if reverse else y

    def along_last(x: Tensor) -> Any:
        """The peer where it is quick: on the last axis, in float64."""
        x = (x.double() if x.is_floating_point() else x.long()).movedim(axis, -1)
        y = peer(x.flip(-1), -1).flip(-1) if reverse else peer(x, -1)
        return y.movedim(-1, axis)

    def check(result: Any, x: Tensor) -> bool:
        if extra:
            return all(map(torch.equal, result, eager(x)))
        exact = along_last(x)
        length = x.shape[axis] ** 0.5
        scale = (
            along_last(x.abs()) if case.op == "cumsum" else length * exact.abs() if typed else 1 + exact.abs()
        )
        return _close(result, exact, scale)

    def ours(x: Any) -> Any:
        return function(
            x, axis, dtype=x.dtype if case.dtype.startswith("int") else None, reverse=reverse, **extra
        )

    def numpy(x: Any) -> Any:
        return getattr(np, case.op)(x, axis, dtype=x.dtype)

    return Operator(("x",), ours, eager, numpy if typed and not reverse else None, check)


def _linear_scan(case: Case) -> Operator:
    """PyTorch has none. Its `a * b`, which moves the same bytes, stands in for it."""
    axis = case.argument("axis")

    def check(result: Tensor, a: Tensor, b: Tensor) -> bool:
        return _close(result, _reference_linear(a, b, axis), _reference_linear(a.abs(), b.abs(), axis))

    return Operator(("a", "b"), lambda a, b: tw.linear_scan(a, b, axis), torch.mul, None, check)


def _map(case: Case) -> Operator:
    peer = getattr(torch, case.op)

    def check(result: Tensor, a: Tensor, b: Tensor) -> bool:
        expected = peer(a, b)
        if not result.is_complex():  # 0 / 0 is NaN on both sides
            return bool(((result == expected) | (result.isnan() & expected.isnan())).all())
        parts = zip(
            result.reshape(-1).split(CHECKED_AT_ONCE),
            expected.reshape(-1).split(CHECKED_AT_ONCE),
            strict=True,
        )
        return all(bool(((r - e).abs() <= 1e-6 * e.abs()).all()) for r, e in parts)

    names = {"add": "add", "sub": "subtract", "mul": "multiply", "div": "divide"}
    return Operator(("a", "b"), getattr(tw, case.op), peer, getattr(np, names[case.op]), check)


def _matmul(case: Case) -> Operator:
    gate, biased = case.arguments.get("gated"), "bias" in case.arguments
    band = [int(case.arguments.get(bound, -1)) for bound in ("lower", "upper")]
    options: dict[str, Any] = {"gated": True, "activation": gate} if gate else {}
    options |= {"band": band} if max(band) >= 0 else {}

    def finish(y: Tensor) -> Tensor:
        if gate:
            value, right = y.chunk(2, -1)
            y = value * getattr(torch.nn.functional, gate)(right)
        y = y.triu(-band[0]) if band[0] >= 0 else y
        return y.tril(band[1]) if band[1] >= 0 else y

    def eager(a: Tensor, b: Tensor, *bias: Tensor) -> Tensor:
        if case.dtype == "int8":
            return torch._int_mm(a, b)
        return finish(torch.addmm(*bias, a, b) if bias else a @ b)

    def check(result: Tensor, a: Tensor, b: Tensor, *bias: Tensor) -> bool:
        exact = finish(sum(bias, a.double() @ b.double()))
        if not result.is_floating_point():
            return bool(torch.equal(result.double(), exact))
        limits = torch.finfo(result.dtype)
        slack = min(limits.eps, 2**-23) * (32 + a.shape[-1] / 8) * exact.abs().max()
        return bool(((result - exact).abs() <= slack + limits.eps * exact.abs()).all())

    def ours(a: Any, b: Any, *bias: Any) -> Any:
        return tw.matmul(a, b, bias=bias[0] if bias else None, **options)

    plain = case.dtype in ("float32", "float64") and not case.arguments
    return Operator(("a", "b", "bias")[: 2 + biased], ours, eager, np.matmul if plain else None, check)


BUILDERS: dict[str, Callable[[Case], Operator]] = {
    **dict.fromkeys(["triu", "tril", "band_part"], _band),
    **dict.fromkeys(["cumsum", "cumprod", "logcumsumexp", "cummax", "cummin"], _scan),
    "linear_scan": _linear_scan,
    "matmul": _matmul,
    **dict.fromkeys(["add", "sub", "mul", "div"], _map),
}


def operator(case: Case) -> Operator:
    return BUILDERS[case.op](case)
