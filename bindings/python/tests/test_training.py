"""mlx.nn and mlx.optimizers, compiled on braze, follow the losses that they have on MLX."""

import numpy as np
import pytest

import training


@pytest.mark.parametrize("name", ["convolutional", "transformer"])
def test_losses_follow_mlx(oracle, name):
    expected = oracle.run(f"import training\ntraining.losses({name!r}, compiled=False)").data
    got = np.array(training.losses(name, compiled=True))
    np.testing.assert_allclose(got, expected, rtol=1e-3, atol=1e-5)
    assert got[-1] < got[0] / 4
