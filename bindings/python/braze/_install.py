"""Standing in for `mlx.core`."""

import os
import sys
from types import ModuleType


def _mlx_package() -> ModuleType:
    """The `mlx` namespace package: our stand-in for `core`, and then the wheel's pure Python if that is installed."""
    folder = os.path.join(os.path.dirname(__file__), "_stand_in")
    if folder not in sys.path:
        sys.path.insert(0 if sys.flags.safe_path else 1, folder)  # After the program's own folder.
    return __import__("mlx")


def install() -> None:
    """Make `import mlx.core` load braze from now on. Raises ImportError if MLX's own is already imported."""
    braze = sys.modules["braze"]
    if sys.modules.setdefault("mlx.core", braze) is not braze:
        raise ImportError("braze.install() must come before the first import of mlx.core")
    for name, value in vars(braze).items():
        if isinstance(value, ModuleType) and not name.startswith("_"):
            sys.modules[f"mlx.core.{name}"] = value
    vars(_mlx_package())["core"] = braze
