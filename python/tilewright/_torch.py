"""PyTorch tensors that are more than their memory: those with gradients, lazy negation or conjugation.

The extension sends a call here when it meets one. `_core.direct` has the same operators without that check.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from . import _core


def plain(x: Any) -> Any:
    """`x`, with memory that holds its values."""
    if not isinstance(x, Tensor):
        return x
    return torch.zeros_like(x) if x._is_zerotensor() else x.resolve_conj().resolve_neg()


def batch_first(x: Tensor, axis: int | None, size: int) -> Tensor:
    """An argument of a vmap rule, with the mapped axis in front."""
    return x.expand(size, *x.shape) if axis is None else x.movedim(axis, 0)


class Band(torch.autograd.Function):  # type: ignore[misc]
    """The derivative in either direction is the same mask with a fill of 0."""

    @staticmethod
    def forward(x: Tensor, name: str, bounds: dict[str, int], fill: complex) -> Tensor:
        return _core.direct[name](plain(x), **bounds, fill=fill)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.name, ctx.bounds = inputs[1:3]

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        return Band.jvp(ctx, grad), None, None, None

    @staticmethod
    def jvp(ctx: Any, tangent: Tensor, *_: None) -> Tensor:
        return getattr(_core, ctx.name)(tangent, **ctx.bounds)

    @staticmethod
    def vmap(info: Any, axes: tuple[Any, ...], x: Tensor, name: str, *rest: Any) -> tuple[Tensor, int]:
        if x.ndim < 3:
            raise ValueError(f"x has rank {x.ndim - 1} under vmap; {name} needs rank 2 or more")
        return Band.apply(batch_first(x, axes[0], info.batch_size), name, *rest), 0


def band(name: str, x: Tensor, fill: complex = 0, **bounds: int) -> Tensor:
    return Band.apply(x, name, bounds, fill)


FUNCTIONS: dict[str, Callable[..., Any]] = {"triu": band, "tril": band, "band_part": band}


def write(out: Any, result: Tensor) -> Tensor:
    """Copies through autograd, which records the write or refuses it."""
    if not isinstance(out, Tensor) or out.dtype != result.dtype:
        found = out.dtype if isinstance(out, Tensor) else type(out).__name__
        raise TypeError(f"out is {found}; it must be a tensor of the result's type {result.dtype}")
    if out.shape != result.shape or out.device != result.device:
        raise ValueError(
            f"out has shape {tuple(out.shape)} on {out.device}; "
            f"it must have the result's shape {tuple(result.shape)} on {result.device}"
        )
    _core.check_output(tuple(out.shape), out.stride())
    return out.copy_(result)


def call(name: str, arguments: dict[str, Any]) -> Any:
    out = arguments.pop("out", None)
    result = FUNCTIONS[name](name, **arguments)
    return result if out is None else write(out, result)
