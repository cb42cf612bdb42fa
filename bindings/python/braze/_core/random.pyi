# Written by `python -m braze._stubs`.
from collections.abc import Callable, Iterator, Mapping, Sequence
from os import PathLike
from typing import IO, Any, Literal, SupportsIndex

from .._streams import Device, DeviceType, StreamOrDevice
from .._types import ArrayInput, Ints, Operand
from . import Dtype, array, bfloat16, bool_, complex64, float16, float32, float64, int16, int32, int64, int8, uint16, uint32, uint64, uint8
def seed(seed: SupportsIndex) -> None: ...
