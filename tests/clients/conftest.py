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


@pytest.fixture(scope="session")
def gated_delta(tmp_path_factory):
    from generated import write_gated_delta

    return write_gated_delta(tmp_path_factory.mktemp("gated-delta"))


@pytest.fixture(scope="session")
def gated_delta_experts(tmp_path_factory):
    from generated import write_experts

    return write_experts(tmp_path_factory.mktemp("gated-delta-experts"))
