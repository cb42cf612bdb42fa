"""Derivatives of det, against the determinants of the minors."""

import numpy as np
import pytest

import braze as mx


def cofactors(a):
    places = range(len(a))
    return np.array(
        [[(-1) ** (i + j) * np.linalg.det(np.delete(np.delete(a, i, 0), j, 1)) for j in places] for i in places]
    )


def matrices(n):
    """One that is regular, and then some of lower rank, with the zero pivot in various places."""
    batch = np.random.default_rng(n).integers(-3, 4, (9, n, n)).astype(float)
    batch[1, -1] = batch[1, 0]
    batch[2, :, 0] = 0
    batch[3, :, 1] = 2 * batch[3, :, 0]
    batch[4, :2] = 0
    batch[5] = 0
    batch[6] = np.diag(np.arange(n))
    batch[7] = np.triu(np.ones((n, n)), 1)
    batch[8, :, -1] = batch[8, :, 0] / 3  # Its zero pivot is lost in rounding.
    return batch


@pytest.mark.parametrize("n", [2, 3, 4, 5, 7])
@pytest.mark.parametrize(
    ("dtype", "scale", "tolerance"), [("float64", 1, 1e-11), ("float32", 1, 1e-3), ("complex64", 0.6 + 0.8j, 1e-3)]
)
def test_the_derivative_is_the_cofactors_at_any_rank(n, dtype, scale, tolerance):
    batch = (matrices(n) * scale).astype(dtype)
    a, expected = mx.array(batch, getattr(mx, dtype)), np.array([cofactors(matrix) for matrix in batch])
    for det in (mx.linalg.det, mx.vmap(mx.linalg.det), mx.compile(mx.linalg.det)):
        _, (gradient,) = mx.vjp(det, [a], [mx.ones(len(a), a.dtype)])
        _, (tangent,) = mx.jvp(det, [a], [mx.ones_like(a)])
        np.testing.assert_allclose(np.array(gradient), expected.conj(), atol=tolerance * 4 ** max(n - 5, 0))
        np.testing.assert_allclose(np.array(tangent), expected.sum((1, 2)), atol=tolerance * 4 ** max(n - 5, 0))


@pytest.mark.parametrize(
    "diagonal", [[1e30, 1e-30, 1e-30, 1], [1e-30, 1e-20, 1e10, 1], [1e15, 1e-15, 0, 1e-10], [1e-44, 1e9, 1e9, 1]]
)
def test_the_cofactors_of_a_badly_scaled_matrix(diagonal):
    a = np.roll(np.diag(diagonal), 1, 0).astype(np.float32)
    want = cofactors(a.astype(float)).astype(np.float32)
    np.testing.assert_allclose(mx.grad(mx.linalg.det)(mx.array(a)), want, rtol=1e-5, atol=1e-44)


@pytest.mark.parametrize("rank", [19, 20])
def test_the_cofactors_of_a_larger_matrix(rank):
    left, right = np.random.default_rng(0).normal(size=(2, 20, rank))
    want = cofactors(left @ right.T)
    got = mx.grad(mx.linalg.det)(mx.array(left @ right.T, mx.float64))
    np.testing.assert_allclose(got, want, atol=1e-10 * abs(want).max())


@pytest.mark.parametrize("n", [3, 4, 5])
def test_the_second_derivative_at_any_rank(n):
    direction = np.random.default_rng(0).normal(size=(n, n))
    for a in matrices(n):
        # A polynomial's term of degree 1, from its values round a circle.
        expected = np.mean([cofactors(a + z * direction) / z for z in np.exp(2j * np.pi * np.arange(n) / n)], 0).real
        for transform in (mx.jvp, mx.vjp):
            _, (got,) = transform(mx.grad(mx.linalg.det), [mx.array(a, mx.float64)], [mx.array(direction, mx.float64)])
            np.testing.assert_allclose(np.array(got), expected, atol=1e-10)


def test_the_third_derivative_is_right_or_else_refused_where_two_ranks_are_lacking():
    direction = np.random.default_rng(0).normal(size=(5, 5))
    for a in matrices(5):
        circle = np.exp(2j * np.pi * np.arange(6) / 6)
        expected = 6 * np.mean([np.linalg.det(a + z * direction) / z**3 for z in circle]).real
        third = mx.grad(lambda t, a=a: mx.linalg.det(mx.array(a, mx.float64) + t * mx.array(direction, mx.float64)))
        got = mx.grad(mx.grad(third))(mx.array(0, mx.float64))
        if np.linalg.matrix_rank(a) > 3:
            assert got.item() == pytest.approx(expected)
        else:
            with pytest.raises(ValueError, match="two ranks"):
                got.item()


def test_it_can_be_exported(tmp_path):
    mx.export_function(str(tmp_path / "det.mlxfn"), mx.linalg.det, mx.eye(4))
    assert mx.import_function(str(tmp_path / "det.mlxfn"))(2 * mx.eye(4))[0].item() == pytest.approx(16)


def test_an_empty_matrix_has_an_empty_gradient():
    value, gradient = mx.value_and_grad(mx.linalg.det)(mx.zeros((0, 0)))
    assert (value.item(), gradient.shape) == (1, (0, 0))
