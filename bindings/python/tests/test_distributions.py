"""Every sampler against its distribution, with fixed keys. A sound one fails each check for about one key in 10,000."""

import numpy as np
import pytest
from scipy import stats

import braze as mx

COUNT = 100_000
LEVEL = 1e-4
KEY = mx.random.key(7)
NARROW_FLOATS = [mx.float32, mx.float16, mx.bfloat16]
FLOATS = [*NARROW_FLOATS, mx.float64]


def doubles(x):
    return np.array(x.astype(mx.float64))


def assert_follows(x, distribution, steps=2):
    """Kolmogorov and Smirnov's test, in which rounding may have moved a draw by a few steps of its dtype."""
    info, values = mx.finfo(x.dtype), np.sort(doubles(x).ravel())
    assert np.isfinite(values).all()
    slack = steps * float(info.eps) * np.abs(values) + (2.0**-24 if x.dtype == mx.float16 else 0)
    ranks = np.arange(len(values))
    excess = (ranks + 1) / len(values) - distribution.cdf(values + slack)
    shortage = distribution.cdf(values - slack) - ranks / len(values)
    assert max(excess.max(), shortage.max()) < stats.kstwo.isf(LEVEL, len(values))
    # That test hardly sees the tails.
    assert distribution.cdf(values[0] + slack[0]) > LEVEL / len(values)
    assert distribution.sf(values[-1] - slack[-1]) > LEVEL / len(values)
    assert distribution.cdf(values[0] - slack[0]) < 12 / len(values)
    assert distribution.sf(values[-1] + slack[-1]) < 12 / len(values)


def assert_frequencies(outcomes, weights):
    weights = np.asarray(weights, float)
    counts = np.bincount(np.asarray(outcomes, np.int64).ravel(), minlength=len(weights))
    assert not counts[weights == 0].any()
    expected = weights / weights.sum() * counts.sum()
    assert stats.chisquare(counts[weights > 0], expected[weights > 0]).pvalue > LEVEL


@pytest.mark.parametrize("dtype", NARROW_FLOATS)
@pytest.mark.parametrize(("low", "high"), [(0, 1), (1, 2), (-8, -4), (-1, 1), (-49152, 49152), (256, 272)])
def test_uniform(dtype, low, high):
    x = mx.random.uniform(low, high, (COUNT,), dtype, KEY)
    values, slack = doubles(x), float(mx.finfo(dtype).eps) * max(abs(low), abs(high)) / (high - low)
    assert low <= values.min() <= values.max() < high
    assert stats.kstest(values, stats.uniform(low, high - low).cdf).statistic < stats.kstwo.isf(LEVEL, COUNT) + slack
    assert mx.array_equal(x, mx.random.uniform(mx.full(1, low), mx.full(1, high), (COUNT,), dtype, KEY))


def test_uniform_over_a_range_that_overflows_or_holds_one_value():
    assert_follows(mx.random.uniform(-3e38, 3e38, (COUNT,), key=KEY), stats.uniform(-3e38, 6e38))
    assert (mx.random.uniform(2**23, 2**23 + 1, (99,), key=KEY) == 2**23).all()
    assert (mx.random.uniform(3, 3, (99,), key=KEY) == 3).all()
    assert (mx.random.uniform(0, 2**-24, (99,), mx.float16, KEY) == 0).all()


@pytest.mark.parametrize("dtype", FLOATS)
def test_normal_and_laplace(dtype):
    assert_follows(mx.random.normal((COUNT,), dtype, scale=3, key=KEY), stats.norm(0, 3))
    assert_follows(mx.random.laplace((COUNT,), dtype, scale=3, key=KEY), stats.laplace(0, 3))


def test_complex_normal():
    z = mx.random.normal((COUNT,), mx.complex64, key=KEY)
    for part in (z.real, z.imag, (z.real + z.imag) * 0.5**0.5):
        assert_follows(part, stats.norm(0, 0.5**0.5))


@pytest.mark.parametrize("dtype", NARROW_FLOATS)
def test_gumbel(dtype):
    assert_follows(mx.random.gumbel((COUNT,), dtype, KEY), stats.gumbel_r())


@pytest.mark.parametrize("scales", [(1, 2, 3, 4), (1e-4, 1, 1e4, 1e-4)])
def test_multivariate_normal(scales):
    covariance = (np.eye(4) + 1) / 2 * np.outer(scales, scales)
    x = mx.random.multivariate_normal(mx.zeros(4), mx.array(covariance, mx.float32), (COUNT,), key=KEY)
    white = np.linalg.solve(np.linalg.cholesky(covariance), doubles(x).T)
    assert_follows(mx.array(white, mx.float32), stats.norm())
    np.testing.assert_allclose(np.cov(white), np.eye(4), atol=0.02)


INTERVALS = [(-2, 2), (-100, 100), (-np.inf, np.inf), (0, np.inf), (-0.25, 6), (3, 3.25), (3.25, 100), (3.5, np.inf)]
INTERVALS += [(4, 5), (6, 9), (40, 41), (1000, np.inf), (0, 2**-12), (1, 1 + 2**-10), (2.5, 2.5 + 2**-10), (9, 9.0625)]


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("low", "high"), INTERVALS + [(-high, -low) for low, high in INTERVALS if low != -high])
def test_truncated_normal(dtype, low, high):
    count = COUNT // 5
    x = mx.random.truncated_normal(low, high, (count,), dtype, KEY)
    assert ((mx.array(low, dtype) <= x) & (x <= mx.array(high, dtype))).all()
    assert_follows(x, stats.truncnorm(low, high))
    bounds = mx.array([low], mx.float64), mx.array([high], mx.float64)
    assert mx.array_equal(x, mx.random.truncated_normal(*bounds, (count,), dtype, KEY))


def test_truncated_normal_at_the_ends_of_the_floats():
    assert (mx.random.truncated_normal(1e30, np.inf, (99,), key=KEY) == 1e30).all()
    assert (mx.random.truncated_normal(-7, -7, (99,), key=KEY) == -7).all()
    far = mx.random.truncated_normal(1e5, np.inf, (COUNT,), mx.float64, KEY)
    assert stats.kstest((doubles(far) - 1e5) * 1e5, "expon").pvalue > LEVEL
    assert len(np.unique(doubles(mx.random.truncated_normal(-1, 1, (COUNT,), mx.float64, KEY)))) == COUNT


def test_truncated_normal_follows_its_bounds_smoothly():
    def draw(low):
        return mx.random.truncated_normal(low, np.inf, dtype=mx.float64, key=KEY)

    low = mx.array([-1, 0.5, 2, 4, 9, 50], mx.float64)
    slopes = mx.grad(lambda low: draw(low).sum())(low)
    np.testing.assert_allclose(doubles(slopes), doubles(draw(low + 1e-6) - draw(low - 1e-6)) / 2e-6, rtol=1e-5)


RANGES = [
    (mx.int8, -128, 128),
    (mx.uint8, 0, 256),
    (mx.int16, -(2**15), 2**15),
    (mx.uint16, 0, 2**16),
    (mx.int32, -5, 5),
    (mx.int32, 0, 2**18),
    (mx.int32, 0, 3 * 2**22),
    (mx.int32, -(2**31), 2**31),
    (mx.int32, 2**22, 2**22 + 3),
    (mx.int32, -(2**31), -(2**31) + 7),
    (mx.uint32, 0, 3 * 2**30),
    (mx.uint32, 2**32 - 10, 2**32),
    (mx.int64, -(2**63), 2**63),
    (mx.int64, -(2**62), 2**63 - 1),
    (mx.int64, 10**18, 10**18 + 10),
    (mx.int64, -3, 10**12),
    (mx.uint64, 0, 2**64),
    (mx.uint64, 0, 3 * 2**62),
    (mx.uint64, 2**63 - 2, 2**63 + 3),
    (mx.uint64, 2**64 - 5, 2**64),
]


@pytest.mark.parametrize(("dtype", "low", "high"), RANGES)
def test_randint(dtype, low, high):
    x = mx.random.randint(low, high, (COUNT,), dtype, KEY)
    offsets, size = np.array(x.tolist(), object) - low, high - low
    assert 0 <= offsets.min() <= offsets.max() < size
    assert_frequencies(offsets * min(size, 32) // size, np.ones(min(size, 32)))
    for modulus in (3, 64) if size > 2**15 else ():
        assert_frequencies(offsets % modulus, np.ones(modulus))


def test_each_element_of_randint_has_the_draws_of_its_own_bounds():
    bounds = [(-5, 5), (0, 2**18), (0, 2**30), (2**30, 2**30 + 3), (9, 9), (2**30, -(2**30))]
    together = mx.random.randint(*mx.array(bounds).T, (999, len(bounds)), key=KEY)
    for i, (low, high) in enumerate(bounds):
        assert mx.array_equal(together[:, i], mx.random.randint(low, high, together.shape, key=KEY)[:, i])
    assert together[0, -2:].tolist() == [9, 2**30]


@pytest.mark.parametrize(("low", "high", "dtype"), [(0, 257, mx.uint8), (-1, 5, mx.uint32), (0, 3, mx.bool_)])
def test_randint_refuses_a_range_that_would_wrap_round(low, high, dtype):
    with pytest.raises(ValueError, match=f"cannot hold the range from {low} up to {high}"):
        mx.random.randint(low, high, (3,), dtype)


def test_randint_of_bools():
    assert_frequencies(mx.random.randint(0, 2, (COUNT,), mx.bool_, KEY), [1, 1])


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("p", [0, 2**-16, 0.3, 1 - 2**-8, 1])
def test_bernoulli(dtype, p):
    p, count = mx.array(p, dtype), 20 * COUNT
    assert stats.binomtest(mx.random.bernoulli(p, (count,), KEY).sum().item(), count, p.item()).pvalue > LEVEL


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("rows", [1, 2])
@pytest.mark.parametrize("logits", [[0, 1, -np.inf, 2, -5], [-30000] * 3, [8192, 8192, -8192]])
def test_categorical(dtype, rows, logits):
    x = mx.random.categorical(mx.array([logits] * rows, dtype), num_samples=COUNT, key=KEY)
    assert_frequencies(x, np.exp(np.array(logits) - max(logits)))


@pytest.mark.parametrize("level", [-1e9, 1e30])
def test_categorical_of_equal_huge_logits(level):
    assert_frequencies(mx.random.categorical(mx.full((COUNT, 4), level), key=KEY), np.ones(4))


def test_categorical_among_more_classes_than_float32_tells_apart():
    x = np.array(mx.random.categorical(mx.zeros(3 * 2**22, mx.bfloat16), num_samples=COUNT, key=KEY))
    assert_frequencies(x % 3, np.ones(3))
    assert_frequencies(x >> 20, np.ones(12))


def test_the_upper_tail_of_the_noise_is_not_cut_off():
    """float32 noise ends at 16.6, so a class further below the best is never drawn. This key has noise of 21.8."""
    key, shape = mx.random.key(9), (2**19, 2)
    row, column = divmod(mx.random.gumbel(shape, key=key).argmax().item(), 2)
    logits = mx.broadcast_to(mx.where(mx.arange(2) == column, -19.0, 0.0), shape)
    assert mx.random.categorical(logits, key=key)[row].item() == column


def test_every_order_is_as_likely():
    orders = mx.vmap(lambda key: mx.random.permutation(4, key=key))(mx.random.split(KEY, COUNT))
    codes = np.unique(np.array(orders) @ [64, 16, 4, 1], return_inverse=True)[1]
    assert_frequencies(codes, np.ones(24))


def test_a_long_permutation_rises_as_often_as_it_falls():
    count = 12_000_000
    order = mx.random.permutation(count, key=KEY)
    rises = (order[1:] > order[:-1]).sum().item()
    assert abs(rises - count / 2) < 4 * (count / 12) ** 0.5
