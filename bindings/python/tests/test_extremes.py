"""Statistics whose sums overflow, and slopes of probabilities that round to 1."""

from fractions import Fraction

import numpy as np
import pytest
from mlx import nn

import braze as mx

FLOATS = [mx.float16, mx.bfloat16, mx.float32, mx.float64]


def exact(x):
    return [Fraction(v) for v in x.tolist()]


def close(got, want, dtype, ulps=4):
    return abs(Fraction(got.item()) - want) <= abs(want) * Fraction(ulps * float(mx.finfo(dtype).eps))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("pattern", [[1, 1], [-1] * 3, [1] * 7, [1, 0.9, -0.5, 1], [0.75] * 40_000])
def test_a_mean_of_huge_values_is_finite(dtype, pattern):
    x = mx.array([float(mx.finfo(dtype).max) * v for v in pattern], dtype)
    want = sum(exact(x)) / x.size
    ulps = 4 if x.size < 100 else 64
    for mean in (x.mean(), mx.stack([x, x], 1).mean(0)[1], mx.compile(mx.mean, shapeless=True)(x)):
        assert close(mean, want, dtype, ulps)


def test_a_mean_keeps_ordinary_and_tiny_values_and_real_infinities():
    x = mx.random.normal((5, 1000), key=mx.random.key(1))
    assert mx.array_equal(x.mean(1), x.sum(1) * (1 / 1000))
    rows = mx.array([[1e-45, 1e-45], [np.inf, 1], [-np.inf, 3e38], [np.inf, -np.inf], [np.nan, 0]])
    np.testing.assert_array_equal(rows.mean(1), np.float32([1e-45, np.inf, -np.inf, np.nan, np.nan]))


def test_relatives_of_the_mean_are_finite():
    x = mx.full((1, 4, 4, 1), 3e38)
    assert mx.array_equal(nn.AvgPool2d(2)(x), x[:, :2, :2])
    assert mx.array([3e38 - 2e38j] * 2).mean().item() == np.complex64(3e38 - 2e38j)
    assert mx.grad(mx.mean)(x).tolist() == mx.full(x.shape, 1 / 16).tolist()
    got = mx.linspace(-1.6e308, 1.6e308, 9, dtype=mx.float64)
    np.testing.assert_allclose(got, np.arange(-4, 5) * 4e307, rtol=1e-15, atol=1e292)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("ddof", [0, 1])
@pytest.mark.parametrize("pattern", [[0.5, -0.5] * 8, [3] + [0] * 99], ids=["many squares", "one square"])
def test_a_variance_is_finite_where_its_squares_overflow(dtype, ddof, pattern):
    x = mx.array([float(mx.finfo(dtype).max) ** 0.5 * v for v in pattern], dtype)
    mean = sum(exact(x)) / x.size
    assert close(x.var(ddof=ddof), sum((v - mean) ** 2 for v in exact(x)) / (x.size - ddof), dtype, 8)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("count", [2, 3, 1000])
@pytest.mark.parametrize("size", [0.9, -0.9, 1e-6])
def test_huge_equal_values_do_not_vary(dtype, count, size):
    x = mx.full(count, float(mx.finfo(dtype).max) * size, dtype)
    assert x.var().item() == 0
    assert x.std().item() == 0


@pytest.mark.parametrize("value", [1e8 + 8, 2.5e25, 0.1])
def test_equal_values_do_not_vary_whatever_their_mean_rounds_to(value):
    assert mx.full(777, value).var().item() == 0


def test_the_variance_of_wide_integers():
    assert mx.array([2**30, 2**30 + 2]).var().item() == 1
    np.testing.assert_allclose(mx.array([2**63 - 1, -(2**63)] * 50, mx.int64).var(), 2.0**126, rtol=1e-6)


def test_a_variance_that_does_not_exist_is_not_finite():
    rows = mx.array([[3e38, -3e38], [-np.inf, 1], [np.inf, np.inf], [np.nan, 0]])
    np.testing.assert_array_equal(rows.var(1), [np.inf, np.nan, np.nan, np.nan])
    assert mx.isnan(mx.zeros((2, 0)).var(1)).all()


def test_a_large_variance_has_its_gradient():
    x = mx.array([1.5e19, -1.5e19] * 2)
    np.testing.assert_allclose(mx.grad(mx.var)(x), x / 2, rtol=1e-6)
    x = mx.array([1e30, -1e30, 0])
    np.testing.assert_allclose(mx.grad(mx.var)(x), x * 2 / 3, rtol=1e-6)
    x = mx.array([2e12, -2e12, 0])
    np.testing.assert_allclose(mx.grad(lambda x: x.var() * 1e20)(x), x * 2e20 / 3, rtol=1e-6)
    second = mx.grad(lambda x: mx.grad(mx.var)(x)[0])(mx.full(3, 3e30))
    np.testing.assert_allclose(second, np.array([4, -2, -2]) / 9, rtol=1e-6)


def test_layer_norm_is_finite_where_a_deviation_overflows():
    got = mx.fast.layer_norm(mx.array([3e38, -3e38, -3e38]), None, None, 1e-5)
    np.testing.assert_allclose(got, np.array([2, -1, -1]) / 2**0.5, rtol=1e-6)


# ---- Softmax ----


def softmax_jacobian(logits):
    weights = np.exp(np.float64(logits) - max(logits))
    p = weights / weights.sum()
    jacobian = -np.outer(p, p)
    np.fill_diagonal(jacobian, [p[i] * np.delete(p, i).sum() for i in range(p.size)])
    return jacobian


def by_rows(f, x):
    return mx.vmap(lambda seed: mx.vjp(f, [x], [seed])[1][0])(mx.eye(x.size, dtype=x.dtype))


def by_columns(f, x):
    return mx.vmap(lambda seed: mx.jvp(f, [x], [seed])[1][0])(mx.eye(x.size, dtype=x.dtype))


@pytest.mark.parametrize("dtype", [mx.bfloat16, mx.float32, mx.float64], ids=str)
@pytest.mark.parametrize("logits", [[20, 0], [-3, 38, 1], [1, 0, 0.5], [30, 30, 0], [4, 0, -np.inf]], ids=str)
@pytest.mark.parametrize("jacobian", [by_rows, by_columns])
@pytest.mark.parametrize("f", [mx.softmax, mx.grad(mx.logsumexp)], ids=["softmax", "gradient of logsumexp"])
def test_slopes_of_probabilities_keep_their_relative_accuracy(dtype, logits, jacobian, f):
    got = jacobian(f, mx.array(logits, dtype)).astype(mx.float64)
    np.testing.assert_allclose(got, softmax_jacobian(logits), rtol=16 * float(mx.finfo(dtype).eps))


def test_confident_attention_has_a_gradient():
    keys, values = mx.array([[[[1.0], [0.0]]]]), mx.array([[[[1.0], [0.0]]]])
    slope = mx.grad(lambda q: mx.fast.scaled_dot_product_attention(q, keys, values, scale=1).sum())
    assert slope(mx.full((1, 1, 1, 1), 20.0)).item() == pytest.approx(np.exp(-20), rel=1e-5, abs=0)
