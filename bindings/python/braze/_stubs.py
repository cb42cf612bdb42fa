"""Type stubs and `inspect` signatures, from the declarations that the C code parses its arguments by.

`python -m braze._stubs` rewrites the stubs in _core/.
"""

import inspect
import sys
from collections.abc import Iterator
from pathlib import Path
from types import GetSetDescriptorType, ModuleType
from typing import Any

from . import _core

FOLDER = Path(__file__).with_name("_core")

HEADER = """\
# Written by `python -m braze._stubs`.
from collections.abc import Callable, Iterator, Mapping, Sequence
from os import PathLike
from typing import IO, Any, Literal, SupportsIndex

from .._streams import Device, DeviceType, StreamOrDevice
from .._types import ArrayInput, Ints, Operand, Scalar
from ..distributed import Group
"""

ARITHMETIC = ["add", "sub", "mul", "truediv", "floordiv", "mod", "matmul", "pow"]
BITWISE = ["and", "or", "xor", "lshift", "rshift"]

ARRAY_SLOTS = [
    *(f"__{form}{op}__(self, other: Operand, /) -> array" for op in ARITHMETIC + BITWISE for form in ("", "r", "i")),
    *(f"__{name}__(self, other: Operand, /) -> array" for name in ("lt", "le", "gt", "ge")),
    *(f"__{name}__(self, other: object, /) -> Any" for name in ("eq", "ne")),
    *(f"__{name}__(self) -> array" for name in ("neg", "pos", "abs", "invert")),
    *(f"__{name}__(self) -> int" for name in ("int", "index", "len", "hash")),
    "__float__(self) -> float",
    "__bool__(self) -> bool",
    "__buffer__(self, flags: int, /) -> memoryview",
    "__iter__(self) -> ArrayIterator",
    "__getitem__(self, index: object, /) -> array",
    "__setitem__(self, index: object, value: ArrayInput, /) -> None",
]

# What the types fill slots for, and so have no declarations of.
SLOTS = {
    "array": ARRAY_SLOTS,
    "ArrayAt": ["__getitem__(self, index: object, /) -> ArrayAt"],
    "ArrayIterator": ["__iter__(self) -> ArrayIterator", "__next__(self) -> array"],
}


def signature_of(function: Any) -> inspect.Signature:
    """The signature of a function that is written in C. Its annotations are text."""
    scope: dict[str, Any] = {}
    exec(f"from __future__ import annotations\ndef f{function._declaration}: ...", vars(_core).copy(), scope)
    return inspect.signature(scope["f"])


def _class_lines(kind: type) -> Iterator[str]:
    for name, member in sorted(vars(kind).items()):
        if hasattr(member, "_declaration"):
            _, _, rest = member._declaration.partition(", ")
            yield f"def {name}(self, {rest}: ..."
        elif isinstance(member, GetSetDescriptorType) and member.__doc__ and not name.startswith("_"):
            yield "@property"
            yield f"def {name}(self) -> {member.__doc__.partition(': ')[0]}: ..."
    yield from (f"def {slot}: ..." for slot in SLOTS.get(kind.__name__, []))


def _module_lines(module: ModuleType) -> Iterator[str]:
    if module is not _core:
        dtypes = sorted(name for name, value in vars(_core).items() if isinstance(value, _core.Dtype))
        yield f"from . import Dtype, array, {', '.join(dtypes)}"
    for name, value in sorted(vars(module).items()):
        if isinstance(value, type) and not name.startswith("__"):
            yield f"class {name}:"
            yield from (f"    {line}" for line in [*_class_lines(value)] or ["..."])
        elif isinstance(value, _core.Dtype):
            yield f"{name}: Dtype"
        elif hasattr(value, "_declaration"):
            yield f"def {name}{value._declaration}: ..."


def stubs() -> dict[Path, str]:
    """The text that each stub file should have."""
    modules = {"__init__": _core}
    modules |= {name.rpartition(".")[2]: m for name, m in sys.modules.items() if name.startswith("braze._core.")}
    return {FOLDER / f"{name}.pyi": HEADER + "\n".join(_module_lines(m)) + "\n" for name, m in modules.items()}


if __name__ == "__main__":
    for path, text in stubs().items():
        path.write_text(text)
