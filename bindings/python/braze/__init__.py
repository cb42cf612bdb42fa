"""An array compiler with the interface of MLX's `mlx.core`."""

from . import config as config
from . import cuda as cuda
from . import distributed as distributed
from . import fast as fast
from . import fft as fft
from . import linalg as linalg
from . import metal as metal
from . import random as random
from ._array_api import __array_api_version__ as __array_api_version__
from ._array_api import __array_namespace_info__ as __array_namespace_info__
from ._control import *
from ._core import *
from ._custom import *
from ._dtypes import *
from ._export import *
from ._files import *
from ._install import install as install
from ._ops import *
from ._printing import *
from ._streams import *
from ._system import *
from ._transforms import *

__version__ = "0.32.5"
"""The version of MLX whose interface this is."""

e = 2.718281828459045
euler_gamma = 0.5772156649015329
inf = float("inf")
nan = float("nan")
newaxis = None
pi = 3.141592653589793
