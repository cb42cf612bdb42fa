"""Fourier transforms."""

from ._core.fft import *
