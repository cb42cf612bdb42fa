"""What a child of multiprocessing finds as `mlx.core`. It inherits its parent's `sys.path` but not its modules."""

import sys

import braze

sys.modules[__name__] = braze
braze.install()
