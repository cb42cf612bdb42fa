"""Names for what arguments may be. Only the stubs and type checkers import this."""

from collections.abc import Sequence
from typing import Any, Protocol, SupportsFloat, SupportsIndex, TypeAlias


class SupportsDLPack(Protocol):
    def __dlpack__(self) -> Any: ...


class SupportsBuffer(Protocol):
    def __buffer__(self, flags: int, /) -> memoryview: ...


class SupportsMlxArray(Protocol):
    def __mlx_array__(self) -> Any: ...


Scalar: TypeAlias = SupportsIndex | SupportsFloat
Operand: TypeAlias = complex | SupportsDLPack | SupportsBuffer | SupportsMlxArray
ArrayInput: TypeAlias = Operand | Sequence[Any]
Ints: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
