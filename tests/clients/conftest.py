"""Real clients on real weights. `make test-clients` sets up the environment, in which `mlx.core` is braze."""

import sys
from pathlib import Path

import pytest

import braze

braze.install()
sys.path.insert(0, str(Path(__file__).parents[2] / "bench" / "models"))


@pytest.fixture(scope="session")
def llama():
    from weights import SMALL, download

    return download(SMALL)


@pytest.fixture(scope="session")
def prompt():
    return "The capital of France is Paris. The capital of Germany is Berlin. The capital of Italy is"
