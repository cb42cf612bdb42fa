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
    batch = np.random.default_rng(n).integers(-3, 4, (7, n, n)).astype(float)
    batch[1, -1] = batch[1, 0]
    batch[2, :, 0] = 0
    batch[3, :, 1] = 2 * batch[3, :, 0]
    batch[4, :2] = 0
    batch[5] = 0
    batch[6] = np.diag(np.arange(n))
    return batch


@pytest.mark.parametrize("n", [2, 3, 4, 5])
@pytest.mark.parametrize(
    ("dtype", "scale", "tolerance"), [("float64", 1, 1e-11), ("float32", 1, 1e-3), ("complex64", 0.6 + 0.8j, 1e-3)]
)
def test_the_derivative_is_the_cofactors_at_any_rank(n, dtype, scale, tolerance):
    batch = (matrices(n) * scale).astype(dtype)
    a, expected = mx.array(batch, getattr(mx, dtype)), np.array([cofactors(matrix) for matrix in batch])
    for det in (mx.linalg.det, mx.vmap(mx.linalg.det), mx.compile(mx.linalg.det)):
        _, (gradient,) = mx.vjp(det, [a], [mx.ones(len(a), a.dtype)])
        _, (tangent,) = mx.jvp(det, [a], [mx.ones_like(a)])
        np.testing.assert_allclose(np.array(gradient), expected.conj(), atol=tolerance)
        np.testing.assert_allclose(np.array(tangent), expected.sum((1, 2)), atol=tolerance)


def test_the_second_derivative():
    a, direction = np.random.default_rng(0).normal(size=(2, 4, 4))
    expected = cofactors(a + 1e-20j * direction).imag * 1e20
    for transform in (mx.jvp, mx.vjp):
        _, (got,) = transform(mx.grad(mx.linalg.det), [mx.array(a, mx.float64)], [mx.array(direction, mx.float64)])
        np.testing.assert_allclose(np.array(got), expected, atol=1e-10)


def test_it_can_be_exported(tmp_path):
    mx.export_function(str(tmp_path / "det.mlxfn"), mx.linalg.det, mx.eye(4))
    assert mx.import_function(str(tmp_path / "det.mlxfn"))(2 * mx.eye(4))[0].item() == pytest.approx(16)


def test_an_empty_matrix_has_an_empty_gradient():
    value, gradient = mx.value_and_grad(mx.linalg.det)(mx.zeros((0, 0)))
    assert (value.item(), gradient.shape) == (1, (0, 0))
