"""Common layers of neural networks, each as one op."""

from __future__ import annotations

from ._core.fast import *

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn


def _refuse(name: str) -> NoReturn:
    raise RuntimeError(f"[{name}] braze cannot run GPU source code; write the kernel with ops, which it fuses")


def metal_kernel(*args: object, **kwargs: object) -> object:
    """Returns a kernel that raises RuntimeError when it is called, because braze cannot run Metal source."""
    return lambda *args, **kwargs: _refuse("metal_kernel")


def cuda_kernel(*args: object, **kwargs: object) -> NoReturn:
    """Raises RuntimeError, because braze cannot run custom CUDA kernels."""
    _refuse("cuda_kernel")


def precompiled_cuda_kernel(**kwargs: object) -> NoReturn:
    """Raises RuntimeError, because braze cannot run custom CUDA kernels."""
    _refuse("precompiled_cuda_kernel")
