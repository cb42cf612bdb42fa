"""An array compiler with the interface of MLX's `mlx.core`."""

from . import random as random
from ._core import *
from ._install import install as install
from ._printing import *
from ._streams import *

__version__ = "0.32.5"
"""The version of MLX whose interface this is."""

e = 2.718281828459045
euler_gamma = 0.5772156649015329
inf = float("inf")
nan = float("nan")
newaxis = None
pi = 3.141592653589793
