"""What the binding adds to the library's compositions: optional arguments, and the shapes of results."""

import numpy as np
import pytest

import braze as mx


def test_where_with_one_argument_gives_positions():
    x = np.array([[0, 2, 0], [3, 0, 4]])
    assert [axis.tolist() for axis in mx.where(mx.array(x))] == [axis.tolist() for axis in np.where(x)]
    with pytest.raises(TypeError, match="both x and y"):
        mx.where(mx.array(x), 1)


@pytest.mark.parametrize("count", [1, 3, 6, 11])
def test_numpy_can_follow_the_path_of_an_einsum(count):
    letters, random = "abcdefghijkl", np.random.default_rng(count)
    extents = random.integers(1, 5, count + 1)
    factors = [random.normal(size=extents[i : i + 2]).astype("float32") for i in range(count)]
    subscripts = ",".join(letters[i : i + 2] for i in range(count))
    arrays = [mx.array(factor) for factor in factors]
    path, report = mx.einsum_path(subscripts, *arrays)
    assert len(path) == max(count - 1, 1)
    assert f"All at once: {count + 1} loops, {extents.prod()} terms" in report
    want = np.einsum(subscripts, *factors, optimize=["einsum_path", *path])
    np.testing.assert_allclose(mx.einsum(subscripts, *arrays), want, rtol=1e-4, atol=1e-4)


def test_floor_division_of_floats_is_pythons():
    tenth = mx.array(0.1, mx.float64)
    assert [(n // tenth).item() for n in range(-9, 10)] == [n // 0.1 for n in range(-9, 10)]


def test_dividing_selected_integers_truncates():
    assert mx.array([-7, 7, -7]).at[:2].divide(2).tolist() == [-3, 3, -7]
