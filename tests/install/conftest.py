"""Environments that hold nothing else, and the wheel to put in them."""

import sys

import pytest

from support import BUILD, pip_install, run


@pytest.fixture(scope="module")
def wheel():
    built = BUILD.glob(f"dist/braze-*-cp{sys.version_info.major}{sys.version_info.minor}-*manylinux*.whl")
    return max(built, key=lambda file: file.stat().st_mtime)


@pytest.fixture
def environment(tmp_path):
    folder = tmp_path / "an environment"
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    return folder


@pytest.fixture
def installed(environment, wheel):
    pip_install(environment, "--no-index", wheel, PATH=environment / "bin")
    return environment


@pytest.fixture
def decoys(tmp_path):
    """Empty files, which hide the system's libraries when they are on LD_LIBRARY_PATH."""
    folder = tmp_path / "decoys"
    folder.mkdir()
    for name in ("libopenblas.so.0", "liblapack.so.3", "libsleef.so.3", "libyajl.so.2", "libzip.so.4"):
        (folder / name).touch()
    return folder
