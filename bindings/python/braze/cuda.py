"""Queries about NVIDIA GPUs."""

from ._core import _has_gpu


def is_available() -> bool:
    """Whether there is a GPU that braze can use."""
    return _has_gpu()


def get_arch_list() -> list[str]:
    """The GPU architectures that braze was built for. Always empty, because the driver compiles each kernel."""
    return []
