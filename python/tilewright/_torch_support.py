"""What the autograd functions of all families share."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor


def plain(x: Any) -> Any:
    """`x`, with memory that holds its values."""
    if not isinstance(x, Tensor):
        return x
    return torch.zeros_like(x) if x._is_zerotensor() else x.resolve_conj().resolve_neg()


def conjugate(x: Any) -> Any:
    return x.conj() if isinstance(x, Tensor) else x.conjugate()


def fit(grad: Tensor, shape: torch.Size, dtype: torch.dtype) -> Tensor:
    """The gradient of an operand that was broadcast and converted."""
    return (grad if dtype.is_complex else grad.real).sum_to_size(shape).to(dtype)


def batch_first(operands: Sequence[Any], axes: Sequence[int | None], size: int) -> list[Any]:
    """The arguments of a vmap rule: every tensor with the mapped axis in front, and all of one rank."""
    moved = [
        (x.expand(size, *x.shape) if axis is None else x.movedim(axis, 0)) if isinstance(x, Tensor) else x
        for x, axis in zip(operands, axes, strict=False)
    ]
    rank = max(x.ndim for x in moved if isinstance(x, Tensor))
    return [x[(slice(None), *[None] * (rank - x.ndim))] if isinstance(x, Tensor) else x for x in moved]
