"""PyTensor, unmodified, with mode="MLX"."""

import runpy
from pathlib import Path

import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
import scipy.stats

EXAMPLE = Path(__file__).parents[3] / "examples" / "pytensor_regression.py"
X = np.arange(6.0).reshape(2, 3) / 7
WIDTHS = {"scalar": (2, 1), "pair": ((1, 2), (3, 0)), "per axis": (((1, 2), (0, 3)), ((2, 0), (1, 1)))}
MODES = {"constant": {"constant_values": 0.1}, "edge": {}}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("form", WIDTHS)
def test_pad_with_fixed_widths(form, mode):
    x, widths = pt.dmatrix("x"), WIDTHS[form][0]
    padded = pytensor.function([x], pt.pad(x, widths, mode=mode, **MODES[mode]), mode="MLX")
    np.testing.assert_array_equal(np.asarray(padded(X)), np.pad(X, widths, mode, **MODES[mode]), strict=True)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("form", WIDTHS)
def test_pad_with_widths_given_at_call_time(form, mode):
    x, w = pt.dmatrix("x"), pt.tensor("w", dtype="int64", shape=np.shape(WIDTHS[form][0]))
    padded = pytensor.function([x, w], pt.pad(x, w, mode=mode, **MODES[mode]), mode="MLX")
    for widths in WIDTHS[form] * 2:
        got = np.asarray(padded(X, np.array(widths)))
        np.testing.assert_array_equal(got, np.pad(X, widths, mode, **MODES[mode]), strict=True)


def test_hierarchical_regression_in_float64():
    example = runpy.run_path(EXAMPLE)
    group, x, y = data = example["simulate"](np.random.default_rng(0))

    def reference(theta):
        mean, log_spread, slope, log_noise, offsets = *theta[:4], theta[4:]
        prior = scipy.stats.norm.logpdf(theta[:4], 0, example["PRIOR_SCALES"]).sum()
        prior += scipy.stats.norm.logpdf(offsets, mean, np.exp(log_spread)).sum()
        return prior + scipy.stats.norm.logpdf(y, offsets[group] + slope * x, np.exp(log_noise)).sum()

    theta = np.random.default_rng(1).normal(size=4 + example["GROUPS"])
    density, gradient = map(np.asarray, example["compile_model"](*data, mode="MLX")(theta))
    assert density.dtype == gradient.dtype == np.float64
    np.testing.assert_allclose(density, reference(theta), rtol=1e-13)
    np.testing.assert_allclose(gradient, example["compile_model"](*data, mode="FAST_COMPILE")(theta)[1], rtol=1e-12)


def test_the_example_finds_the_slope(python):
    assert "slope 0.7" in python(EXAMPLE)
