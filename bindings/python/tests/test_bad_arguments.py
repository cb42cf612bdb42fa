"""No argument crashes the interpreter, hangs it or leaks."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import braze as mx


def test_every_function_survives_every_odd_value(tmp_path):
    command = [sys.executable, Path(__file__).with_name("bad_arguments.py")]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600, check=False)
    assert done.returncode == 0, done.stdout + done.stderr[-2000:]


def test_differences_of_a_huge_order_are_empty():
    assert mx.diff(mx.ones((2, 3)), 2**31 - 1).shape == (2, 0)


# Each takes a library, a matrix and an integer.
WITH_AN_INTEGER = {
    "conv stride": lambda xp, a, n: mx.conv1d(a[None], a[:1, None], abs(n) - 1)[0] if xp is mx else a[:1] @ a[:1].T,
    "diagonal": lambda xp, a, n: mx.diagonal(a, n) if xp is mx else a[0, :0],  # NumPy overflows.
    "eye": lambda xp, a, n: xp.eye(2, 3, n),
    "roll": lambda xp, a, n: xp.roll(a, n),
    "roll twice": lambda xp, a, n: xp.roll(a, (n, n), (1, 1)),
    "slice from": lambda xp, a, n: a[n:, n::-1],
    "slice step": lambda xp, a, n: a[::n, 1::n],
    "slice to": lambda xp, a, n: a[:n, :n:-1],
    "split": lambda xp, a, n: xp.concatenate(xp.split(a, [n])[::-1]),
    "tri": lambda xp, a, n: xp.tri(2, 3, n),
    "tril": lambda xp, a, n: xp.tril(a, n),
    "triu": lambda xp, a, n: xp.triu(a, n),
    "var": lambda xp, a, n: xp.var(a, ddof=-abs(n)),
}


@pytest.mark.parametrize("n", [2**31 - 1, 2**31 - 2, 1 - 2**31, -(2**31)])
@pytest.mark.parametrize("f", WITH_AN_INTEGER.values(), ids=WITH_AN_INTEGER)
def test_the_extreme_integers_give_right_results(f, n):
    data = np.float32([[1, 2, 4], [8, 16, 32]])
    got, expected = np.array(f(mx, mx.array(data), n)), f(np, data, n)
    assert got.shape == expected.shape
    np.testing.assert_allclose(got, expected, rtol=1e-6)


@pytest.mark.parametrize(
    "limits",
    [
        (2**53 + 1, 2**53 + 5),
        (2**63 - 3, 2**63 - 1),
        (2**63 - 1, -(2**63), -(2**62) - 1),
        (0, 2**62, 2**70),
        (2**60, 0),
    ],
)
def test_a_range_of_64_bit_integers_is_exact(limits):
    assert mx.arange(*limits).tolist() == list(range(*limits))
    assert mx.arange(2**64 - 1, 2**64 - 6, -2, mx.uint64).tolist() == [2**64 - 1, 2**64 - 3, 2**64 - 5]


def test_settings_check_their_types():
    calls = [
        (mx.config.get, "unset", "1"),
        (mx.config.update, 1, 1),
        (mx.set_printoptions, 0.5),
        (mx.Device, mx.cpu, ""),
    ]
    for function, *args in calls:
        with pytest.raises(TypeError):
            function(*args)
