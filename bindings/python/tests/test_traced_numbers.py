"""Wherever an op needs numbers, they may be in arrays, and even in arguments of a compiled function."""

import numpy as np
import pytest

import braze as mx

X = np.arange(24, dtype=np.float32).reshape(2, 3, 4) % 7

# Each op, its NumPy twin, and two values for the numbers.
USES = {
    "pad": (mx.pad, np.pad, 1, 2),
    "pad, a pair": (mx.pad, np.pad, [1, 2], [0, 1]),
    "pad, pairs": (mx.pad, np.pad, [[1, 0], [0, 2], [3, 1]], [[0, 0], [1, 1], [0, 2]]),
    "reshape": (mx.reshape, np.reshape, [6, 4], [-1, 2]),
    "broadcast_to": (mx.broadcast_to, np.broadcast_to, [1, 2, 3, 4], [2, 2, 3, 4]),
    "zeros": (lambda x, n: mx.zeros(n), lambda x, n: np.zeros(n), [1, 2], [3, 1]),
    "arange": (lambda x, n: mx.arange(n), lambda x, n: np.arange(n), 3, 5),
    "eye": (lambda x, n: mx.eye(n), lambda x, n: np.eye(n), 2, 3),
    "sum": (mx.sum, lambda x, n: x.sum(tuple(n)), [0, 1], [2, 0]),
    "transpose": (mx.transpose, np.transpose, [2, 0, 1], [1, 0, 2]),
    "sort": (mx.sort, np.sort, 0, -1),
    "argmax": (mx.argmax, np.argmax, 1, 2),
    "cumsum": (mx.cumsum, np.cumsum, 1, 2),
    "flip": (mx.flip, np.flip, [0, 1], [1, 2]),
    "diff": (mx.diff, np.diff, 1, 2),
    "repeat": (mx.repeat, np.repeat, 2, 3),
    "tile": (mx.tile, np.tile, [2, 1], [1, 3]),
    "roll": (mx.roll, np.roll, 1, -5),
    "tril": (mx.tril, np.tril, 0, 1),
    "split": (lambda x, n: mx.split(x, n, 2)[1], lambda x, n: np.split(x, n, 2)[1], [1, 3], [2, 3]),
    "tensordot": (lambda x, n: mx.tensordot(x, x, n), lambda x, n: np.tensordot(x, x, n), [[0], [0]], [[2], [2]]),
    "rfft": (mx.fft.rfft, np.fft.rfft, 4, 6),
}


@pytest.mark.parametrize("name", USES)
def test_numbers_may_be_arrays(name):
    op, twin, *values = USES[name]
    compiled = mx.compile(op)
    for value in values * 2:
        for got in (
            op(mx.array(X), np.array(value)),
            op(mx.array(X), mx.array(value)),
            compiled(mx.array(X), mx.array(value)),
        ):
            np.testing.assert_allclose(np.array(got), twin(X, value), atol=1e-5, strict=False)
            assert got.shape == twin(X, value).shape


@pytest.mark.parametrize("widths", [([1, 0], (0, 2)), [(1, 0), [0, 2]], [np.array([1, 0]), (mx.array(0), np.int8(2))]])
@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric", "wrap"])
def test_widths_may_mix_containers(widths, mode):
    assert mx.pad(mx.array(X[0]), widths, mode).tolist() == np.pad(X[0], [(1, 0), (0, 2)], mode).tolist()


@pytest.mark.parametrize("widths", [[1, 2, 3], [(1, 2), 3], [(1, 2, 3)], 0.5, "12", [[[1, 2], [3, 4]]], None])
def test_malformed_widths_are_refused(widths):
    with pytest.raises(TypeError):
        mx.pad(mx.array(X[0]), widths)


def test_unique_finds_its_size():
    got = mx.unique(mx.array(X), return_index=True, return_inverse=True, return_counts=True)
    assert [x.tolist() for x in got] == [x.tolist() for x in np.unique(X, True, True, True)]
