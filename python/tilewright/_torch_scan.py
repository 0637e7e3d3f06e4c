"""Derivatives of the scans.

Each is y[t] = f(y[t - 1], x[t]), so its derivative is a linear scan whose factors are the slopes of f in
y[t - 1]: in the same direction for forward mode, and in the other for backward. Nothing waits for the device.
"""

import functools
from dataclasses import dataclass
from typing import Any, TypeAlias

import torch
from torch import Tensor

from . import _core
from ._torch_ops import run
from ._torch_support import Differentiable, batch_first, conjugate, fit, real_tensors

Slope: TypeAlias = Tensor | complex


@dataclass(frozen=True)
class Scan:
    name: str
    axis: int  # negative, so that it holds under broadcasting and vmap
    reverse: bool
    exclusive: bool = False
    dtype: torch.dtype | None = None
    indexed: bool = False

    def shift(self, x: Tensor, first: Slope, later: bool = True) -> Tensor:
        """`x` moved one step later in the scan, or earlier, with `first` in the place that opens."""
        length = x.shape[self.axis]
        if length == 0:
            return x
        opened = torch.empty_like(x.narrow(self.axis, 0, 1))
        opened = first.to(x.dtype).expand_as(opened) if isinstance(first, Tensor) else opened.fill_(first)
        if later != self.reverse:
            return torch.cat([opened, x.narrow(self.axis, 0, length - 1)], self.axis)
        return torch.cat([x.narrow(self.axis, 1, length - 1), opened], self.axis)

    def first(self, x: Tensor) -> Tensor:
        return x.narrow(self.axis, -1 if self.reverse else 0, 1)

    def slopes(
        self, x: Tensor, a: Slope, initial: Slope | None, y: Tensor, indices: Tensor | None
    ) -> tuple[Slope, ...]:
        """Of an inclusive y[t]: in y[t - 1], in x[t] and in a[t]."""
        if self.name == "linear_scan":
            return a, 1, self.shift(y, 0 if initial is None else initial)
        if self.name == "cumprod":
            return x, self.shift(y, 1 if initial is None else initial), 0
        if self.name == "logcumsumexp":
            before = self.shift(y, -torch.inf if initial is None else initial)
            # Where y is infinite, all of the slope goes to the term that equals it.
            finite = y.isfinite() | y.isnan()
            own = torch.where(finite, torch.where(finite, x - y, 0).exp(), x == y)
            return torch.where(finite, torch.where(finite, before - y, 0).exp(), x != y), own, 0
        assert indices is not None
        position = torch.arange(y.shape[self.axis], device=y.device).view(-1, *[1] * (-1 - self.axis))
        return indices != position, indices == position, 0


def times(x: Tensor, slope: Slope) -> Tensor:
    if isinstance(slope, Tensor):
        return torch.where(slope, x, 0) if slope.dtype == torch.bool else x * slope
    return x if slope == 1 else x * slope


class Function(Differentiable):
    """Only a sum or a product may be exclusive here. `initial` has the result's rank."""

    @staticmethod
    def forward(x: Tensor, a: Slope | None, initial: Slope | None, scan: Scan) -> Any:
        options: dict[str, Any] = {"axis": scan.axis, "reverse": scan.reverse, "initial": initial}
        if scan.name == "linear_scan":
            return run(scan.name, a=a, b=x, **options)
        options |= {"return_indices": True} if scan.indexed else {}
        return run(scan.name, x=x, dtype=scan.dtype, exclusive=scan.exclusive, **options)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        *operands, ctx.scan = inputs
        ctx.kinds = [(o.shape, o.dtype) if isinstance(o, Tensor) else None for o in operands]
        ctx.numbers = [None if isinstance(o, Tensor) else o for o in operands]
        outputs = output if ctx.scan.indexed else (output, None)
        ctx.result = outputs[0].shape, outputs[0].dtype
        if ctx.scan.indexed:
            ctx.mark_non_differentiable(output[1])
        saved = (
            []
            if ctx.scan.name == "cumsum"
            else [o if isinstance(o, Tensor) else None for o in (*operands, *outputs)]
        )
        ctx.save_for_backward(*saved)
        ctx.save_for_forward(*saved)

    @staticmethod
    def slopes(ctx: Any) -> Any:
        saved = ctx.saved_tensors
        operands = [
            number if tensor is None else tensor for tensor, number in zip(saved, ctx.numbers, strict=False)
        ]
        return ctx.scan.slopes(*operands, *saved[3:])

    @staticmethod
    def backward(ctx: Any, grad: Tensor, *_: Any) -> tuple[Tensor | None, ...]:
        scan, wanted = ctx.scan, ctx.needs_input_grad
        grads: list[Tensor | None] = [None] * 3
        if scan.name == "cumsum":
            grads[0] = _core.cumsum(grad, scan.axis, reverse=not scan.reverse, exclusive=scan.exclusive)
            grads[2] = grad if wanted[2] else None
        elif scan.exclusive:
            x, _, _, y, _ = map(conjugate, ctx.saved_tensors)
            total = _core.linear_scan(x, grad, scan.axis, reverse=not scan.reverse)
            grads[0] = scan.shift(total, 0, later=False) * y
            grads[2] = scan.first(total) if total.numel() else total
        else:
            carried, own, factor = map(conjugate, Function.slopes(ctx))
            carried = carried.expand_as(grad) if isinstance(carried, Tensor) else carried
            following = scan.shift(carried, 0, later=False) if isinstance(carried, Tensor) else carried
            total = _core.linear_scan(following, grad, scan.axis, reverse=not scan.reverse)
            grads[:2] = times(total, own), times(total, factor) if wanted[1] else None
            if wanted[2]:
                opening = scan.first(carried) if isinstance(carried, Tensor) and total.numel() else carried
                grads[2] = times(scan.first(total), opening) if total.numel() else total
        return *(
            fit(g, *kind) if g is not None and need else None
            for g, kind, need in zip(grads, ctx.kinds, wanted, strict=False)
        ), None

    @staticmethod
    def jvp(ctx: Any, dx: Tensor, da: Tensor | None, dinitial: Tensor | None, *_: Any) -> Any:
        scan, (shape, dtype) = ctx.scan, ctx.result
        options: dict[str, Any] = {"reverse": scan.reverse, "initial": dinitial}
        if scan.name == "cumsum":
            return _core.cumsum(dx, scan.axis, dtype=dtype, exclusive=scan.exclusive, **options)
        if scan.exclusive:
            x, _, _, y, _ = ctx.saved_tensors
            ahead = _core.linear_scan(x, dx * y, scan.axis, **options).to(dtype)
            return scan.shift(ahead, 0 if dinitial is None else dinitial)
        carried, own, factor = Function.slopes(ctx)
        source = times(dx, own) if da is None else times(dx, own) + times(da, factor)
        tangent = _core.linear_scan(carried, source.to(dtype).expand(shape), scan.axis, **options).to(dtype)
        return (tangent, None) if scan.indexed else tangent

    @staticmethod
    def vmap(info: Any, axes: tuple[Any, ...], *inputs: Any) -> tuple[Any, Any]:
        operands = batch_first(inputs[:3], axes, info.batch_size)
        return Function.apply(*operands, inputs[3]), (0, 0) if inputs[3].indexed else 0


@functools.cache
def identity_of(name: str, input_type: torch.dtype, dtype: Any) -> tuple[Any, torch.dtype]:
    """Where an exclusive scan starts, and the result's type. It checks the types too."""
    with real_tensors():
        first = _core.direct[name](
            torch.zeros(1, dtype=input_type, device="cpu"), 0, dtype=dtype, exclusive=True
        )
        return first.item(), first.dtype


def prepare(rank: int, axis: int, initial: Any) -> tuple[int, Any]:
    """The axis as a negative number, and `initial` with that axis in it."""
    rank = max(rank, 1)
    if not -rank <= axis < rank:
        raise IndexError(f"axis is {axis}; for rank {rank} it must be {-rank} to {rank - 1}")
    axis = axis % rank - rank
    if isinstance(initial, Tensor) and initial.ndim < rank:
        initial = initial[(None,) * (rank - 1 - initial.ndim)].unsqueeze(axis)
    return axis, initial


def linear_scan(
    name: str, a: Any, b: Tensor, axis: int, reverse: bool = False, initial: Any = None
) -> Tensor:
    rank = max(b.ndim, getattr(a, "ndim", 0))
    if rank == 0:
        return linear_scan(name, a, b[None], axis, reverse, initial)[0]
    axis, initial = prepare(rank, axis, initial)
    return Function.apply(b, a, initial, Scan(name, axis, bool(reverse)))


def scan(
    name: str, x: Tensor, axis: int, initial: Any = None, return_indices: bool = False, **options: Any
) -> Any:
    if x.ndim == 0:
        results = scan(name, x[None], axis, initial, return_indices, **options)
        return tuple(result[0] for result in results) if return_indices else results[0]
    axis, initial = prepare(x.ndim, axis, initial)
    reverse, exclusive, dtype = (
        bool(options.get("reverse")),
        bool(options.get("exclusive")),
        options.get("dtype"),
    )
    if name == "cumsum":
        return Function.apply(x, None, initial, Scan(name, axis, reverse, exclusive, dtype))

    # Slopes need more precision than a narrow result has.
    identity, dtype = identity_of(name, x.dtype, dtype)
    indexed = name in ("cummax", "cummin")
    working = torch.float32 if dtype.is_floating_point and dtype.itemsize < 4 and not indexed else dtype
    details = Scan(name, axis, reverse, exclusive and name == "cumprod", working, indexed)
    results = Function.apply(x, None, initial, details)
    values, indices = results if indexed else (results, None)
    if exclusive and not details.exclusive:
        values, indices = (
            details.shift(values, identity if initial is None else initial),
            details.shift(indices, -1) if return_indices else None,
        )
    return (values.to(dtype), indices) if return_indices else values.to(dtype)
