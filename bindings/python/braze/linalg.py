"""Linear algebra. Matrices are the last two axes of an array, and any other axes are a batch."""

from ._core.linalg import *
