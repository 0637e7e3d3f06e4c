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


BUILDERS: dict[str, Callable[[Case], Operator]] = {"triu": _band, "tril": _band, "band_part": _band}


def operator(case: Case) -> Operator:
    return BUILDERS[case.op](case)
