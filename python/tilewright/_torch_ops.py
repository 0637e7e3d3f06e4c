"""Each operator as a custom op, `torch.ops.tilewright.NAME`, for tracers and for tensors that have no memory.

An op has the function's parameters less `out`. Where the function takes an array or a number, the op has a
second parameter for the number.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from . import _core
from ._libraries import as_number
from ._torch_fake import fake_result
from ._torch_support import tensors_of
from ._types import DTYPES, type_index

_SCAN = (
    "(Tensor x, int axis, ScalarType? dtype=None, bool reverse=False, bool exclusive=False, "
    "Tensor? initial=None, Scalar? initial_number=None)"
)
_LINEAR_SCAN = (
    "(Tensor? a, Tensor b, int axis, bool reverse=False, Tensor? initial=None, Scalar? a_number=None, "
    "Scalar? initial_number=None)"
)
_MAP = "(Tensor? a, Tensor? b, Scalar? a_number=None, Scalar? b_number=None)"
_MATMUL = (
    "(Tensor a, Tensor b, Scalar scale=1, Tensor? bias=None, str? activation=None, bool gated=False, "
    "Tensor? residual=None, SymInt[]? band=None, Scalar fill=0, ScalarType? dtype=None)"
)
SCHEMAS = {
    **dict.fromkeys(["triu", "tril"], "(Tensor x, SymInt k=0, Scalar fill=0)"),
    "band_part": "(Tensor x, SymInt lower, SymInt upper, Scalar fill=0)",
    **dict.fromkeys(["cumsum", "cumprod", "logcumsumexp", "cummax", "cummin"], _SCAN),
    **dict.fromkeys(["cummax.indices", "cummin.indices"], _SCAN),
    "linear_scan": _LINEAR_SCAN,
    **dict.fromkeys(["add", "sub", "mul", "div"], _MAP),
    "matmul": _MATMUL,
}
_library = torch.library.Library("tilewright", "DEF")
_parameters: dict[str, list[str]] = {}


def _plain(x: Any) -> Any:
    """`x`, with memory that holds its values."""
    if not isinstance(x, Tensor):
        return x
    if x._is_zerotensor():
        return torch.zeros_like(x)
    return x.resolve_conj().resolve_neg() if x.is_conj() or x.is_neg() else x


def _compute(name: str, /, **arguments: Any) -> Any:
    return _core.direct[name](**{parameter: _plain(value) for parameter, value in arguments.items()})


def _op(overload: str) -> Any:
    name, _, form = overload.partition(".")
    return getattr(getattr(torch.ops.tilewright, name), form or "default")


def _for_op(overload: str, parameter: str, value: Any) -> dict[str, Any]:
    is_known = value is None or isinstance(value, (Tensor, torch.SymInt, torch.SymFloat, bool))
    if f"{parameter}_number" in _parameters[overload] and not isinstance(value, Tensor):
        return {parameter: None, f"{parameter}_number": value if is_known else as_number(parameter, value)}
    if parameter in ("k", "lower", "upper") and type(value) is int:
        value = max(-(2**63), min(value, 2**63 - 1))
    if parameter == "dtype" and value is not None:
        value = getattr(torch, DTYPES[type_index(parameter, value)])
    return {
        parameter: as_number(parameter, value) if parameter in ("fill", "scale") and not is_known else value
    }


def run(name: str, /, **arguments: Any) -> Any:
    """An operator below autograd: at once if nothing is watching, and otherwise through its op."""
    if not torch._C._len_torch_dispatch_stack() and not any(
        x.is_meta or type(x).__torch_dispatch__ is not Tensor.__torch_dispatch__
        for x in tensors_of(arguments)
    ):
        return _compute(name, **arguments)
    overload = f"{name}.indices" if arguments.pop("return_indices", False) else name
    converted = {k: v for item in arguments.items() for k, v in _for_op(overload, *item).items()}
    with torch._C._AutoDispatchBelowAutograd():
        return _op(overload)(**converted)


def _kernel(function: Callable[..., Any], overload: str, *values: Any) -> Any:
    """Calls `function` with an op's arguments in the form that the operator takes."""
    name, _, form = overload.partition(".")
    arguments = {"return_indices": True} if form else {}
    for parameter, value in zip(_parameters[overload], values, strict=False):
        if value is not None:
            arguments[parameter.removesuffix("_number")] = value
    return function(name, **arguments)


def _differentiable(name: str, /, **arguments: Any) -> Any:
    from . import _torch

    return _torch.out_of_place(name, arguments)


for _overload, _schema in SCHEMAS.items():
    _results = "(Tensor, Tensor)" if "." in _overload else "Tensor"
    _library.define(
        f"{_overload}{_schema} -> {_results}",
        tags=[torch.Tag.pt2_compliant_tag, torch.Tag.needs_exact_strides],
    )
    _parameters[_overload] = [argument.name for argument in _op(_overload)._schema.arguments]
    for _key, _function in (("CPU", _compute), ("CUDA", _compute), ("Autograd", _differentiable)):
        _library.impl(_overload, partial(_kernel, _function, _overload), _key)
    torch.library.register_fake(_op(_overload), partial(_kernel, fake_result, _overload), lib=_library)
