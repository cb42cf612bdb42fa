"""Indexing, against NumPy for what it means and against MLX for its errors."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import braze as mx
from cases import cases


@st.composite
def indexed(draw):
    """An array and any index that NumPy takes for it."""
    shape = draw(hnp.array_shapes(min_dims=0, max_dims=4, min_side=1, max_side=4))
    common = draw(hnp.array_shapes(min_dims=0, max_dims=2, min_side=0, max_side=3))
    bound = st.none() | st.integers(-5, 5)
    items = []
    for extent in shape:
        position = st.integers(-extent, extent - 1)
        fitting = hnp.broadcastable_shapes(common, max_dims=len(common), max_side=1) | st.just(common)
        slices = st.builds(slice, bound, bound, st.sampled_from([None, 1, 2, -1, -3]))
        items.append(draw(position | slices | st.just(slice(None)) | hnp.arrays(np.int32, fitting, elements=position)))
    start = draw(st.integers(0, len(items)))
    stop = draw(st.integers(start, len(items)))
    match draw(st.sampled_from(["whole", "ellipsis", "short", "mask"])):
        case "ellipsis":
            items[start:stop] = [...]
        case "short":
            del items[start:]
        case "mask":
            items = [0 if isinstance(item, np.ndarray) else item for item in items]
            items[start:stop] = [draw(hnp.arrays(bool, shape[start:stop]))]
    for _ in range(draw(st.integers(0, 2))):
        items.insert(draw(st.integers(0, len(items))), None)
    data = np.arange(1, np.prod(shape, dtype=int) + 1, dtype=np.float32).reshape(shape)
    return data, items[0] if len(items) == 1 and draw(st.booleans()) else tuple(items)


def converted(index):
    if isinstance(index, tuple):
        return tuple(map(converted, index))
    return mx.array(index) if isinstance(index, np.ndarray) else index


def draw_value(draw, shape):
    """Something that broadcasts to `shape`."""
    trimmed = shape[draw(st.integers(0, len(shape))) :]
    extents = [draw(st.sampled_from([extent, extent, 1])) for extent in trimmed]
    return (np.arange(np.prod(extents, dtype=int), dtype=np.float32) % 3 + 2).reshape(extents)


def assert_equal(got, expected):
    np.testing.assert_allclose(np.array(got), np.array(expected), rtol=1e-5, strict=True)


many = settings(max_examples=300, derandomize=True, deadline=None, database=None)


@many
@given(indexed())
def test_reading(case):
    data, index = case
    assert_equal(mx.array(data)[converted(index)], data[index])
    assert_equal(mx.array(data)[index], data[index])


@many
@given(indexed(), st.data())
def test_assigning(case, source):
    data, index = case
    x, value = mx.array(data), draw_value(source.draw, data[index].shape)
    x[converted(index)] = mx.array(value)
    data[index] = value
    assert_equal(x, data)


@many
@given(indexed(), st.sampled_from(["add", "subtract", "multiply", "divide", "maximum", "minimum"]), st.data())
def test_at(case, method, source):
    data, index = case
    x, value = mx.array(data), draw_value(source.draw, data[index].shape)
    got = getattr(x.at[converted(index)], method)(mx.array(value))
    assert_equal(x, data)
    places = np.arange(data.size).reshape(data.shape)[index]
    getattr(np, method).at(data.reshape(-1), np.ravel(places), np.broadcast_to(value, np.shape(places)).ravel())
    assert_equal(got, data)


SETUP = """
A = mx.array
m, u = A(np.arange(12, dtype=np.int32).reshape(3, 4)), A([1, 2], mx.uint8)
"""

AS_IN_MLX = """
m[[0, 1]], m[[0, 1], [1, 2]], m[np.int64(1)], m[np.int8(1) :], m[u], A(1)[None], A(1)[...], A(1)[()]
m[0] = 1.5; m[1] = A([[[1, 2, 3, 4]]]); m[2, ::2] = np.array([7, 8])
  m
m[m > 8] = A([7, 8, 9, 1])
  m
m[[True, False, True]] = A([[1], [2]])
  m
m[True] = 1
  m
m[0] += 2; m[:, 1] *= 3
  m
y = m[...]; y[0] = 9; z = A(m); z += 1
  m
m.at[0].add(1.5), u.at[0].subtract(1), m.at[0][1].add(1), m.at[A([0, 0])].multiply(2)
m[0, 0, 0]
m[1.5]
m["text"]
m[A([1.0])]
m[..., ...]
m[1.0:]
m[2**40]
m[: 2**40]
m[u, A([0, 1, 2])]
A(1)[0]
A(1)[:]
m[0] = u
  m
u[0] = 300
  u
m[A([True, False])] = 1
  m
m.at.add(1)
"""


@pytest.mark.parametrize("source", cases(AS_IN_MLX))
def test_as_in_mlx(oracle, source):
    oracle.check(SETUP + source)


def test_positions_out_of_range_are_errors():
    x = mx.array([1, 2, 3])
    for attempt in (lambda: x[3], lambda: x[-4], lambda: x.__setitem__(3, 0), lambda: x[mx.array([3])].tolist()):
        with pytest.raises(IndexError, match="out of range"):
            attempt()
    assert x.tolist() == [1, 2, 3]


def test_indices_that_are_too_long_or_of_no_use_are_errors():
    x = mx.array([1, 2, 3])
    for index in ((None,) * 32, (None,) * 40 + (0,), (None,) * 100, (True,) * 40, slice(None, None, 0)):
        with pytest.raises(ValueError):
            x[index]
        with pytest.raises(ValueError):
            x[index] = mx.array([1])
    with pytest.raises(TypeError):
        del x[0]


def test_masks_under_transforms():
    def clamp(x):
        x[x < 0] = 0
        return x

    x = mx.array([-1.0, 2.0])
    assert mx.compile(clamp)(x).tolist() == [0, 2]
    assert mx.grad(lambda v: (v[v > 0] * 3).sum())(x).tolist() == [0, 3]
    with pytest.raises(ValueError, match="Attempting to eval"):
        mx.compile(lambda v: v[v > 0])(x)


def test_updating_a_cache_does_not_copy_it():
    cache = mx.zeros((4, 1024, 64)) + 1
    mx.eval(cache)
    before = mx.stats()["bytes_allocated"]
    for step in range(10):
        cache[:, step : step + 1, :] = mx.zeros((4, 1, 64))
        mx.eval(cache)
    assert mx.stats()["bytes_allocated"] - before < cache.nbytes
    assert cache.sum().item() == 4 * 1014 * 64
