"""MLX's functions for Apple GPUs, which braze does not support. Its memory functions are the top-level ones."""

from ._core import clear_cache as clear_cache
from ._core import get_active_memory as get_active_memory
from ._core import get_cache_memory as get_cache_memory
from ._core import get_peak_memory as get_peak_memory
from ._core import reset_peak_memory as reset_peak_memory
from ._core import set_cache_limit as set_cache_limit
from ._core import set_memory_limit as set_memory_limit
from ._core import set_wired_limit as set_wired_limit


def is_available() -> bool:
    """Whether there is a Metal device. Always False."""
    return False


def is_nax_available() -> bool:
    """Whether there is an Apple neural accelerator. Always False."""
    return False


def device_info() -> dict[str, str | int]:
    """Always empty, because there is no Metal device."""
    return {}


def start_capture(path: str) -> None:
    """Does nothing, because there is no Metal work to record."""


def stop_capture() -> None:
    """Does nothing, like `start_capture`."""
