"""The oldest, the newest and the free-threaded Python, from conda-forge. `make test-python` tries one between them."""

import shutil

import pytest

from support import BUILD, ROOT, run

PYTHONS = {"3.11": "python=3.11", "3.14": "python=3.14.*=*_cp314", "3.14t": "python-freethreading=3.14"}
# These lean most on CPython's own interface.
TESTS = ("array", "buffers", "compile", "entry", "threads", "transforms")


def conda():
    if found := next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None):
        return found
    run(ROOT / "scripts/need", "micromamba")
    return "micromamba"


def python_with_braze(version):
    """The environment and the build are kept, so that a later run fetches nothing and compiles little."""
    folder = BUILD / "pythons" / version
    python = folder / "bin/python"
    if not python.exists():
        channel = ("--override-channels", "--channel", "conda-forge")
        run(conda(), "create", "--yes", "--quiet", "--prefix", folder, *channel, PYTHONS[version], "pip")
    # Unoptimised, which takes a quarter of the time.
    wheel = run(ROOT / "scripts/build-wheel", python, WHEELS=BUILD / "pythons/wheels", SKBUILD_CMAKE_BUILD_TYPE="None")
    run(python, "-m", "pip", "install", "--force-reinstall", "--no-deps", wheel)
    return python


@pytest.mark.parametrize("version", PYTHONS)
def test_the_package_builds_and_passes(version):
    python = python_with_braze(version)
    tests = ROOT / "bindings/python/tests"
    pins = (tests / "requirements.txt").read_text().splitlines()
    run(python, "-m", "pip", "install", *(pin for pin in pins if pin.startswith(("mlx", "numpy", "pytest"))))
    files = [tests / f"test_{name}.py" for name in TESTS]
    run(python, "-m", "pytest", "--quiet", "-p", "no:cacheprovider", *files, BRAZE_DEVICE="cpu")
    # The module's state relies on the GIL, so importing it turns the GIL on.
    assert run(python, "-c", "import sys, braze; print(getattr(sys, '_is_gil_enabled', lambda: True)())") == "True"
