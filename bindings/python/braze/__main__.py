"""Runs a program in which `import mlx.core` gives braze, or switches the whole environment."""

import os
import pkgutil
import runpy
import sys

from ._install import install

USAGE = """\
usage: python -m braze (script.py | -m module | -c code) [argument ...]
       python -m braze (--enable | --disable | --info)

The first form runs one program, in which mlx.core is braze.

  --enable   make mlx.core braze for every process of this environment
  --disable  undo that
  --info     say what is active, and the processor, threads, GPU and LAPACK in use"""


def _begin(argv: list[str]) -> dict[str, object]:
    """The globals of a new `__main__`, which stays in place for the threads and exit handlers that outlive its code."""
    sys.argv = argv
    install()
    program = sys.modules["__main__"] = type(sys)("__main__")
    return vars(program)


def _run_module(name: str, *, sets_argv: bool) -> None:
    # What `python -m` calls. The public run_module takes `__main__` away again when it returns.
    runpy._run_module_as_main(name, sets_argv)  # type: ignore[attr-defined]


def _run_script(script: str, variables: dict[str, object]) -> None:
    if not os.path.exists(script):
        sys.exit(f"braze: cannot open {script!r}: no such file")
    if not sys.flags.safe_path:
        del sys.path[0]  # The working folder, which `python script.py` does not search.
    path = os.path.abspath(script)
    if pkgutil.get_importer(path):  # A folder or a zip file.
        sys.path.insert(0, path)
        _run_module("__main__", sets_argv=False)
        return
    if not sys.flags.safe_path:
        sys.path.insert(0, os.path.dirname(os.path.realpath(path)))
    with open(path, "rb") as file:
        code = compile(file.read(), path, "exec")
    variables["__file__"] = path
    exec(code, variables)


def main(arguments: list[str]) -> None:
    match arguments:
        case ["-h" | "--help", *_]:
            print(USAGE)
        case ["--enable" | "--disable" as option]:
            from ._enable import disable, enable  # Here, so that running a program imports less.

            print(enable() if option == "--enable" else disable())
        case ["--info"]:
            from ._info import info

            print(info())
        case ["-m", module, *rest]:
            _begin(["-m", *rest])
            _run_module(module, sets_argv=True)
        case ["-c", code, *rest]:
            exec(compile(code, "<string>", "exec"), _begin(["-c", *rest]))
        case [script, *_] if not script.startswith("-"):
            _run_script(script, _begin(arguments))
        case _:
            print(USAGE, file=sys.stderr)
            sys.exit(2)


if __name__ == "__main__":
    main(sys.argv[1:])
