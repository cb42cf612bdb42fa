"""Runs a program in which `import mlx.core` gives braze."""

import os
import runpy
import sys

from ._install import install

USAGE = "usage: python -m braze (script.py | -m module | -c code) [argument ...]"


def main(arguments: list[str]) -> None:
    match arguments:
        case ["-h" | "--help", *_]:
            print(USAGE)
        case ["-m", module, *rest]:
            sys.argv = [module, *rest]
            install()
            runpy.run_module(module, run_name="__main__", alter_sys=True)
        case ["-c", code, *rest]:
            sys.argv = ["-c", *rest]
            install()
            program = sys.modules["__main__"] = type(sys)("__main__")
            exec(compile(code, "<string>", "exec"), vars(program))
        case [script, *_] if not script.startswith("-"):
            if not os.path.exists(script):
                sys.exit(f"braze: cannot open {script!r}: no such file")
            sys.argv = arguments
            if not sys.flags.safe_path:  # As for `python script.py`, the script's folder comes first.
                sys.path[0] = os.path.dirname(os.path.realpath(script))
            install()
            runpy.run_path(script, run_name="__main__")
        case _:
            print(USAGE, file=sys.stderr)
            sys.exit(2)


if __name__ == "__main__":
    main(sys.argv[1:])
