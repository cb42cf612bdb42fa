"""The benchmark of every op has a row for each public name, runs, and notices a wrong result."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import braze

BENCH = Path(__file__).resolve().parents[3] / "bench"


def test_a_sample_agrees_with_the_peers_and_every_public_name_has_a_row(tmp_path):
    package = Path(braze.__file__).parent.parent
    options = ["--seed", "1", "--fraction", "0.03", "--rounds", "1", "--peers", "numpy", "jax"]
    run = subprocess.run(
        [sys.executable, "-m", "breadth", *options, "--package", package, "--build", tmp_path],
        env={**os.environ, "PYTHONPATH": str(BENCH), "BRAZE_BENCH_ENV": sys.prefix},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout + run.stderr
    assert "geometric mean" in run.stdout


ramp = np.linspace(0, 1, 4000, dtype=np.float32)


@pytest.mark.parametrize(
    ("check", "right", "wrong"),
    [
        ("close", ramp, np.where(ramp == 1, np.float32(1.001), ramp)),
        ("close", ramp, np.where(ramp == 1, np.float32("nan"), ramp)),
        ("close", ramp, ramp[None]),
        ("close", np.arange(100_000), np.arange(100_000).clip(1)),
        ("on_the_whole", ramp, ramp * 1.05),
        ("distribution", ramp, ramp**2),
    ],
)
def test_a_wrong_result_is_beyond_the_tolerance(monkeypatch, check, right, wrong):
    monkeypatch.syspath_prepend(BENCH)
    from breadth.checks import difference

    assert difference(check, [right], [right], "float32") == 0
    assert difference(check, [wrong], [right], "float32") > 1
