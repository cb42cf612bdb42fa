"""Saving traced functions to files, calling them from there, and drawing graphs."""

from __future__ import annotations

import os

from . import _core
from ._core import array

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import IO, Any

    Path = str | os.PathLike[str]

__all__ = ["FunctionExporter", "export_function", "export_to_dot", "exporter", "import_function"]


def _arguments(op: str, args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[Sequence[array], dict[str, array]]:
    """The arrays of a call, which may also come packed as a list or tuple, a dict, or both."""
    match args:
        case [list() | tuple() as unnamed, dict() as named] if not kwargs:
            args, kwargs = unnamed, dict(named)
        case [dict() as named] if not kwargs:
            args, kwargs = (), dict(named)
        case [list() | tuple() as unnamed]:
            args = unnamed
    for given in (*args, *kwargs.values()):
        if not isinstance(given, array):
            raise ValueError(f"[{op}] every argument must be an array, got {type(given).__name__}")
    return args, kwargs


class FunctionExporter:
    """Exports one function for several sets of arguments. `exporter` creates it.

    Each call traces the function on the given arrays, and adds the trace to the file. Leaving a `with` block closes the
    exporter.
    """

    def __init__(self, handle: object, /) -> None:
        self._handle = handle

    def __call__(self, /, *args: Any, **kwargs: array) -> None:
        if self._handle is None:
            raise RuntimeError("[export_function] the exporter is closed")
        _core._export(self._handle, *_arguments("export_function", args, kwargs))

    def close(self) -> None:
        """Release the function, so that no more traces can be added. The file is complete after every call."""
        self._handle = None

    def __enter__(self) -> FunctionExporter:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def exporter(
    file: Path, fun: Callable[..., Any], *, shapeless: bool = False, metadata: str | None = None
) -> FunctionExporter:
    """Like `export_function`, for several sets of arguments: call the returned exporter once with each set.

    Each array that `fun` captures is stored only once.
    """

    def traced(args: list[array], kwargs: dict[str, array]) -> Sequence[array]:
        result = fun(*args, **kwargs)
        outputs = result if isinstance(result, list | tuple) else [result]
        if not all(isinstance(output, array) for output in outputs):
            raise ValueError(
                f"[export_function] needs an array or a list or tuple of them, got {type(result).__name__}"
            )
        return outputs

    return FunctionExporter(_core._exporter(os.fsencode(file), traced, shapeless, "" if metadata is None else metadata))


def export_function(
    file_or_callback: Path,
    fun: Callable[..., Any],
    *args: Any,
    shapeless: bool = False,
    metadata: str | None = None,
    **kwargs: array,
) -> None:
    """Trace `fun` on the example arrays in `args` and `kwargs`, and save the trace to a file.

    The file also holds the arrays that `fun` captures, and the text `metadata`. With `shapeless`, the trace also
    accepts other shapes of the same ranks. The format is braze's own. MLX accepts a callback instead of a file, but
    braze raises NotImplementedError.
    """
    if callable(file_or_callback):
        raise NotImplementedError("[export_function] braze exports only to files, since its primitives are not MLX's")
    with exporter(file_or_callback, fun, shapeless=shapeless, metadata=metadata) as export:
        export(*args, **kwargs)


def import_function(file: Path, return_metadata: bool = False) -> Any:
    """Load an exported function. Calling it returns a tuple of arrays.

    With `return_metadata`, the result is a pair: the function and its metadata.
    """
    handle = _core._import(os.fsencode(file))

    def imported(*args: Any, **kwargs: array) -> tuple[array, ...]:
        return _core._call_imported(handle, *_arguments("import_function", args, kwargs))

    return (imported, _core._imported_metadata(handle)) if return_metadata else imported


def export_to_dot(file: Path | IO[str], *args: Any, **kwargs: array) -> None:
    """Write the unevaluated graph behind some arrays in Graphviz's format. A keyword labels its array."""
    text = _core._dot(_core._flatten((args, kwargs)), kwargs)
    if isinstance(file, str | os.PathLike):
        with open(file, "w", encoding="utf-8") as output:
            output.write(text)
    elif hasattr(file, "write"):
        file.write(text)
    else:
        raise ValueError(f"[export_to_dot] expected a path or a text file, got {type(file).__name__}")
