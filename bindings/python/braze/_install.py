"""Standing in for `mlx.core`."""

import sys
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType


def _mlx_package() -> ModuleType:
    """The `mlx` namespace package: the wheel's pure Python if that is installed, and otherwise empty."""
    if "mlx" not in sys.modules:
        if PathFinder.find_spec("mlx"):
            __import__("mlx")
        else:
            package = sys.modules["mlx"] = ModuleType("mlx")
            package.__spec__ = ModuleSpec("mlx", None, is_package=True)
            package.__path__ = []
    return sys.modules["mlx"]


def install() -> None:
    """Make `import mlx.core` give braze from now on. It is an error if MLX's own has been imported already."""
    braze = sys.modules["braze"]
    if sys.modules.setdefault("mlx.core", braze) is not braze:
        raise ImportError("braze.install() must come before the first import of mlx.core")
    for name, value in vars(braze).items():
        if isinstance(value, ModuleType) and not name.startswith("_"):
            sys.modules[f"mlx.core.{name}"] = value
    vars(_mlx_package())["core"] = braze
