"""`make test-install` builds the libraries and the wheel in BUILD. The tests use them from folders of their own."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("BUILD", ROOT / "build")).resolve()


def run(*command, cwd="/", with_errors=False, **variables):
    """Gives what the command printed. Nothing in its environment leads it back to the checkout."""
    kept = {name: value for name, value in os.environ.items() if name not in ("LD_LIBRARY_PATH", "PYTHONPATH")}
    done = subprocess.run(command, cwd=cwd, env=kept | variables, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return (done.stdout + done.stderr if with_errors else done.stdout).strip()


def pip_install(environment, *arguments, **variables):
    run(sys.executable, "-m", "pip", "--python", environment / "bin/python", "install", *arguments, **variables)
