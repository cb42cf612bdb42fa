"""Fourier transforms, with NumPy's conventions. The signal is truncated or zero-padded to the length `n` or `s`."""

from ._core.fft import *
