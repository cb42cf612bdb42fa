"""In this process `mlx.core` is braze. The `oracle` fixture runs the real MLX in another."""

import subprocess
import sys
from collections.abc import Iterator

import pytest

import braze
from oracle import Oracle

braze.install()


@pytest.fixture(scope="session")
def oracle() -> Iterator[Oracle]:
    with Oracle() as process:
        yield process


@pytest.fixture
def python():
    """Runs a new interpreter with the given arguments, and gives what it printed."""

    def run(*arguments, **options):
        done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=False, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run
