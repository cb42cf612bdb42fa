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
    """Adds a trace to its file at each call. `exporter` makes one, and leaving a `with` block closes it."""

    def __init__(self, handle: object, /) -> None:
        self._handle = handle

    def __call__(self, /, *args: Any, **kwargs: array) -> None:
        if self._handle is None:
            raise RuntimeError("[export_function] the exporter is closed")
        _core._export(self._handle, *_arguments("export_function", args, kwargs))

    def close(self) -> None:
        """Let go of the function. The file is complete after every call."""
        self._handle = None

    def __enter__(self) -> FunctionExporter:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def exporter(
    file: Path, fun: Callable[..., Any], *, shapeless: bool = False, metadata: str | None = None
) -> FunctionExporter:
    """As export_function, for several sets of arguments. The file holds each array that `fun` captures once."""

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
    """Trace `fun` on arrays like these, and save the trace, the arrays that it captures and the text `metadata`.

    With `shapeless` the trace serves other shapes of the same ranks too. The format is braze's own, and MLX's option of
    a callback that is told of its primitives does not exist.
    """
    if callable(file_or_callback):
        raise NotImplementedError("[export_function] braze exports only to files, since its primitives are not MLX's")
    with exporter(file_or_callback, fun, shapeless=shapeless, metadata=metadata) as export:
        export(*args, **kwargs)


def import_function(file: Path, return_metadata: bool = False) -> Any:
    """The function in a file, which gives a tuple of arrays. With `return_metadata`, a pair of it and its text."""
    handle = _core._import(os.fsencode(file))

    def imported(*args: Any, **kwargs: array) -> tuple[array, ...]:
        return _core._call_imported(handle, *_arguments("import_function", args, kwargs))

    return (imported, _core._imported_metadata(handle)) if return_metadata else imported


def export_to_dot(file: Path | IO[str], *args: Any, **kwargs: array) -> None:
    """Write the graph that has yet to be evaluated behind some arrays, for Graphviz. Keywords name their arrays."""
    text = _core._dot(_core._flatten((args, kwargs)), kwargs)
    if isinstance(file, str | os.PathLike):
        with open(file, "w", encoding="utf-8") as output:
            output.write(text)
    elif hasattr(file, "write"):
        file.write(text)
    else:
        raise ValueError(f"[export_to_dot] expected a path or a text file, got {type(file).__name__}")
