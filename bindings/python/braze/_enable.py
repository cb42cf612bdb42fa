"""Switching a whole environment to braze and back, with a `.pth` file that imports a copy of `_finder.py`."""

import contextlib
import os
import py_compile
import site
import sys
from pathlib import Path

SWITCH = "braze.pth"
FINDER = "_braze_finder"


def _user_folders() -> list[Path]:
    return [Path(site.getusersitepackages())] if site.ENABLE_USER_SITE else []


def _own_folders() -> list[Path]:
    """Where a switch may go, in order of preference. A virtual environment never changes the Python beneath it."""
    if sys.flags.no_site:
        sys.exit("braze: Python's -S hides site-packages, so run this without it")
    return [Path(site.getsitepackages()[0]), *_user_folders()]


def switches() -> list[Path]:
    """The `.pth` files that enable braze for this Python."""
    folders = dict.fromkeys([*map(Path, site.getsitepackages()), *_user_folders()])
    return [folder / SWITCH for folder in folders if os.path.exists(folder / SWITCH)]


def _write(file: Path, text: str) -> None:
    """Replaces the file in one step, so that a process which is starting never reads half of it."""
    draft = file.with_name(f".{file.name}.{os.getpid()}")
    try:
        draft.write_text(text, encoding="utf-8")
        draft.chmod(0o644)  # Other users of the environment must read it, whatever the umask.
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def _add_switch(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    finder = folder / f"{FINDER}.py"
    _write(finder, Path(__file__).with_name("_finder.py").read_text(encoding="utf-8"))
    _write(folder / SWITCH, f"# Makes mlx.core braze. To undo that: python -m braze --disable\nimport {FINDER}\n")
    with contextlib.suppress(OSError):  # Bytecode only spares each process the compiling.
        py_compile.compile(str(finder))


def _remove_switch(folder: Path) -> None:
    # The switch goes first, since it needs the finder.
    for file in (folder / SWITCH, folder / f"{FINDER}.py", *folder.glob(f"__pycache__/{FINDER}.*.pyc")):
        if os.path.exists(file):
            file.unlink()
    with contextlib.suppress(OSError):  # It holds other bytecode, or is absent.
        (folder / "__pycache__").rmdir()


def enable() -> str:
    """Makes `mlx.core` braze in each process that starts from now on, and says what it did."""
    refusals = []
    for folder in _own_folders():
        try:
            _add_switch(folder)
        except OSError as error:
            if folder / SWITCH in switches():
                return f"mlx.core is braze already, through {folder / SWITCH}."
            refusals.append(f"cannot write to {folder}: {error.strerror}")
            continue
        reach = f"for this user only ({refusals[0]})" if refusals else "for this environment"
        return f"mlx.core is now braze {reach}, through {folder / SWITCH}.\nTo undo that: python -m braze --disable"
    sys.exit(
        f"braze: {'; '.join(refusals)}.\n"
        "Run this as that folder's owner, or run each program with: python -m braze script.py"
    )


def disable() -> str:
    """Undoes `enable`, and says what it did."""
    was_enabled = bool(switches())
    for folder in _own_folders():
        try:
            _remove_switch(folder)
        except OSError as error:
            print(f"braze: cannot remove {error.filename}: {error.strerror}", file=sys.stderr)
    if left := switches():
        sys.exit(f"braze: still enabled by {left[0]}. Run --disable as its owner, with the Python that it belongs to.")
    return "mlx.core is no longer braze." if was_enabled else "braze was not enabled."
