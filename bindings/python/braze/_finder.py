"""Makes `import mlx.core` give braze. `python -m braze --enable` copies this file to site-packages.

Every process of that environment runs it at start-up, so it imports nothing until `mlx` is asked for. The copy may
outlive braze, and then finds nothing. `python -m braze --disable` removes it.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec


class BrazeFinder:
    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> "ModuleSpec | None":
        if name not in ("mlx", "mlx.core"):
            return None
        import os
        from importlib.machinery import PathFinder
        from importlib.util import find_spec

        braze = find_spec("braze")
        if not braze or not braze.origin:  # A folder that is merely called braze has no origin.
            return None
        stand_in = os.path.join(os.path.dirname(braze.origin), "_stand_in")
        if not os.path.isdir(stand_in):
            # Falling back on MLX would hide from the user that their own file has switched braze off.
            if os.path.isdir(os.path.join(os.path.dirname(__file__), "braze", "_stand_in")):
                raise ImportError(f"{braze.origin} hides the package braze, which stands in for mlx.core: rename it")
            return None
        # `mlx` is a namespace package, which the stand-in supplies if the mlx wheel is absent.
        return PathFinder.find_spec(name, [*sys.path, stand_in] if name == "mlx" else [os.path.join(stand_in, "mlx")])


sys.meta_path.insert(0, BrazeFinder)
