"""What is found as `mlx.core` in an enabled environment, and by a child of multiprocessing through `sys.path`."""

import sys

import braze


def __getattr__(name: str) -> object:
    """A thread that waited for this import is handed this module, and not its replacement."""
    return getattr(braze, name)


sys.modules[__name__] = braze
braze.install()
