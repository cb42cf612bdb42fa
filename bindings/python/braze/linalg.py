"""Linear algebra. Functions of matrices take the last two axes, and work on any batch of them."""

from ._core.linalg import *
