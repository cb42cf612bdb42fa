"""Random numbers, from explicit keys or from each thread's global one."""

from ._core.random import *
