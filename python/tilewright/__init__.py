"""Tensor kernels for GPUs and CPUs, on NumPy, PyTorch, CuPy, JAX and other DLPack arrays."""

from ._core import (
    __version__,
    band_part,
    cummax,
    cummin,
    cumprod,
    cumsum,
    linear_scan,
    logcumsumexp,
    tril,
    triu,
)

__all__ = [
    "__version__",
    "band_part",
    "cummax",
    "cummin",
    "cumprod",
    "cumsum",
    "linear_scan",
    "logcumsumexp",
    "tril",
    "triu",
]
