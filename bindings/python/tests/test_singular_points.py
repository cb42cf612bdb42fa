"""Derivatives where a factor is 0 or a matrix is singular: right, or else NaN or an error, and never silently 0."""

import numpy as np
import pytest

import braze as mx

FACTORS = [[2, 3, 5, 7], [0, 3, 5, 7], [2, 0, 5, 0], [0, 0, 0, 7], [0, 0, 0, 0]]
PRODUCTS = {
    "prod": mx.prod,
    "cumprod": lambda u: mx.cumprod(u)[-1],
    "scatter": lambda u: mx.ones(2, u.dtype).at[mx.array([1, 1, 1, 1])].multiply(u)[1],
    "det": lambda u: mx.linalg.det(mx.diag(u)),
}


def derivative(f):
    """Of a function that is holomorphic, by reverse mode."""
    return lambda u: mx.vjp(f, [u], [mx.ones((), u.dtype)])[1][0].conj()


@pytest.mark.parametrize("name", PRODUCTS)
@pytest.mark.parametrize("factors", FACTORS)
@pytest.mark.parametrize(("dtype", "scale"), [(mx.float32, 1), (mx.complex64, 0.6 + 0.8j)])
def test_the_slopes_of_a_product_are_products_of_the_other_factors(name, factors, dtype, scale):
    factors = np.array(factors) * scale
    u, slopes = mx.array(factors, dtype), derivative(PRODUCTS[name])
    np.testing.assert_allclose(PRODUCTS[name](u), factors.prod(), rtol=1e-5)
    np.testing.assert_allclose(slopes(u), [np.delete(factors, i).prod() for i in range(4)], rtol=1e-5)
    for i in range(4):
        want = [np.delete(factors, [i, j]).prod() * (i != j) for j in range(4)]
        np.testing.assert_allclose(mx.jvp(slopes, [u], [mx.eye(4, dtype=dtype)[i]])[1][0], want, atol=1e-4)
        np.testing.assert_allclose(derivative(lambda u, i=i: slopes(u)[i])(u), want, atol=1e-4)


@pytest.mark.parametrize("name", PRODUCTS)
@pytest.mark.parametrize("factors", FACTORS)
@pytest.mark.parametrize("dtype", [mx.float32, mx.complex64])
def test_a_later_derivative_of_a_product_is_never_silently_wrong(name, factors, dtype):
    f, u = PRODUCTS[name], mx.array(factors, dtype)
    for order in range(4):
        f = lambda u, f=f, order=order: mx.jvp(f, [u], [mx.eye(4, dtype=dtype)[order]])[1][0]  # noqa: E731
        got = f(u).item()
        assert got == pytest.approx(np.prod(factors[order + 1 :]), abs=1e-3) or (np.isnan(got) and factors.count(0) > 1)


@pytest.mark.parametrize("size", [1e-30, 1e30])
def test_a_scattered_factor_keeps_its_slope_where_the_product_is_out_of_range(size):
    slopes = mx.grad(lambda u: mx.ones(1).at[mx.array([0, 0])].multiply(u).sum())(mx.full(2, size))
    np.testing.assert_allclose(slopes, [size, size], rtol=1e-6)


def draw(covariance):
    return mx.random.multivariate_normal(mx.zeros(2), covariance, key=mx.random.key(1))


@pytest.mark.parametrize(
    "f",
    [
        lambda a: mx.linalg.slogdet(a)[0] * mx.exp(mx.linalg.slogdet(a)[1]),
        lambda a: mx.exp(mx.linalg.slogdet(a)[1]),
        lambda a: mx.linalg.slogdet(a * 1j)[0].real,
        lambda a: (mx.linalg.qr(a)[0] @ mx.linalg.qr(a)[1])[1, 0],
        lambda a: mx.square(draw(a * a[0, 0])).sum(),
    ],
)
def test_a_cotangent_that_is_zero_only_here_hides_no_missing_gradient(f):
    with pytest.raises(ValueError, match="full rank"):
        mx.eval(mx.grad(f)(mx.array([[0.0, 0], [0, 1]])))


def test_a_masked_logarithm_of_a_singular_matrix_has_no_part_in_the_gradient():
    def total(a):
        sign, logarithm = mx.linalg.slogdet(a)
        return mx.where(sign != 0, logarithm, 0).sum()

    assert mx.grad(total)(mx.array([[[2.0]], [[0.0]]])).tolist() == [[[0.5]], [[0]]]


@pytest.mark.parametrize(
    ("f", "shape"),
    [
        (lambda a: mx.linalg.eigh(a)[1], (3, 3)),
        (lambda a: mx.linalg.eigh(a, "U")[1], (3, 3)),
        *[(lambda a, i=i: mx.linalg.svd(a)[i], shape) for i in (0, 2) for shape in [(3, 3), (3, 2), (2, 3)]],
    ],
)
def test_the_derivative_of_a_complex_vector_follows_its_phase(f, shape):
    a, direction = mx.random.normal((2, *shape), mx.complex64, key=mx.random.key(3))
    want = (f(a + 1e-3 * direction) - f(a - 1e-3 * direction)) / 2e-3
    np.testing.assert_allclose(mx.jvp(f, [a], [direction])[1][0], want, atol=3e-3)
    gradient = mx.vjp(f, [a], [mx.ones_like(want)])[1][0]
    assert (gradient.conj() * direction).sum().real.item() == pytest.approx(want.sum().real.item(), abs=1e-2)
