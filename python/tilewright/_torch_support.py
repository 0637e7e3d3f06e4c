"""What the autograd functions of all families share."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._functorch.utils import unwrap_dead_wrappers
from torch.utils._python_dispatch import _disable_current_modes


@contextlib.contextmanager
def real_tensors() -> Iterator[None]:
    """Hides what is done from all tracers and transforms."""
    with _disable_current_modes(), torch._C._DisableFuncTorch(), torch._C.DisableTorchFunction():
        yield


class Differentiable(torch.autograd.Function):  # type: ignore[misc]
    @classmethod
    def apply(cls, *arguments: Any) -> Any:
        """PyTorch's inspects `forward` for default values on every call, which doubles the cost of one."""
        if torch._C._are_functorch_transforms_active():
            return super().apply(*arguments)
        return super(torch.autograd.Function, cls).apply(*unwrap_dead_wrappers(arguments))


def tensors_of(arguments: dict[str, Any]) -> list[Tensor]:
    return [value for value in arguments.values() if isinstance(value, Tensor)]


def conjugate(x: Any) -> Any:
    return x.conj() if isinstance(x, Tensor) else x.conjugate() if isinstance(x, complex) else x


def fit(grad: Tensor, shape: torch.Size, dtype: torch.dtype) -> Tensor:
    """The gradient of an operand that was broadcast and converted."""
    if grad.dtype is dtype and grad.shape == shape:
        return grad
    return (grad if dtype.is_complex else grad.real).sum_to_size(shape).to(dtype)


def batch_first(operands: Sequence[Any], axes: Sequence[int | None], size: int) -> list[Any]:
    """The arguments of a vmap rule: every tensor with the mapped axis in front, and all of one rank."""
    moved = [
        (x.expand(size, *x.shape) if axis is None else x.movedim(axis, 0)) if isinstance(x, Tensor) else x
        for x, axis in zip(operands, axes, strict=False)
    ]
    rank = max(x.ndim for x in moved if isinstance(x, Tensor))
    return [x[(slice(None), *[None] * (rank - x.ndim))] if isinstance(x, Tensor) else x for x in moved]
