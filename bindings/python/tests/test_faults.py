"""Kinds of fault that MLX's users have met, each tried across ops and dtypes. test_compile.py has more."""

import itertools

import numpy as np
import pytest

import braze as mx
from cases import DTYPES

# Functions of a positive float64 matrix with distinct elements, which every transform must handle.
FUNCTIONS = {
    "abs": lambda a: mx.abs(a - 1),
    "concatenate": lambda a: mx.concatenate([a, a * 2], axis=1),
    "cummax": lambda a: mx.cummax(a, axis=1),
    "cumprod": lambda a: mx.cumprod(a, axis=0, reverse=True),
    "cumsum": lambda a: mx.cumsum(a, axis=1),
    "flat cumsum": mx.cumsum,
    "logcumsumexp": lambda a: mx.logcumsumexp(a, axis=1),
    "logsumexp": lambda a: mx.logsumexp(a, axis=-1, keepdims=True),
    "max": lambda a: a.max(axis=0),
    "mean": mx.mean,
    "pad": lambda a: mx.pad(a, (2, 1), constant_values=7),
    "pad by reflecting": lambda a: mx.pad(a, 3, mode="symmetric"),
    "power": lambda a: a**a,
    "prod": lambda a: a.prod(axis=1),
    "reverse": lambda a: mx.square(a[::-1, ::-1]) + 1,
    "scatter": lambda a: a.at[mx.array([0, 0])].multiply(a[-1]),
    "softmax": lambda a: mx.softmax(a, axis=0),
    "sort": lambda a: mx.sort(a, axis=1),
    "sum": mx.sum,
    "var": lambda a: a.var(axis=1),
    "where, first": lambda a: mx.where(a > 1, a, 5.0),
    "where, last": lambda a: mx.where(a > 1, 5.0, a),
}
each_function = pytest.mark.parametrize("f", FUNCTIONS.values(), ids=FUNCTIONS)


def sample(*shape, seed=0):
    return mx.array(np.random.default_rng(seed).uniform(0.5, 1.5, shape), mx.float64)


def assert_close(got, expected, rtol=1e-12):
    np.testing.assert_allclose(np.array(got), np.array(expected), rtol=rtol, atol=rtol, strict=True)


@each_function
def test_both_modes_agree_with_differences(f):
    a, tangent, step = sample(3, 4), sample(3, 4, seed=1), 1e-6
    (y,), (derivative,) = mx.jvp(f, [a], [tangent])
    assert_close(derivative, (f(a + step * tangent) - f(a - step * tangent)) / (2 * step), rtol=1e-6)
    cotangent = sample(*y.shape, seed=2)
    _, (gradient,) = mx.vjp(f, [a], [cotangent])
    assert_close((gradient * tangent).sum(), (derivative * cotangent).sum())


@each_function
def test_vmap_is_a_loop(f):
    batch = sample(3, 2, 4)
    assert_close(mx.vmap(f, 1)(batch), mx.stack([f(batch[:, i]) for i in range(2)]))


@each_function
def test_a_shapeless_trace_on_axes_of_one_serves_longer_ones(f):
    compiled = mx.compile(f, shapeless=True)
    for shape in ((1, 1), (3, 1), (2, 5)):
        assert_close(compiled(sample(*shape)), f(sample(*shape)))


@pytest.mark.parametrize("dtype", DTYPES[1:-1])
def test_transforms_keep_each_dtypes_arithmetic(dtype):
    a = mx.array([3, 9, 14], getattr(mx, dtype))
    for f in (lambda v: v // 4, lambda v: v % 4, lambda v: mx.square(mx.abs(v) - 3), lambda v: mx.sign(v) * v**2):
        for transformed in (mx.compile(f), mx.vmap(f), mx.compile(mx.vmap(f), shapeless=True)):
            np.testing.assert_equal((transformed(a).dtype, transformed(a).tolist()), (a.dtype, f(a).tolist()))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int64"])
def test_a_constant_keeps_every_bit(dtype):
    one = np.ones(3, dtype)
    constant = 2**62 + 1 if dtype == "int64" else float(np.nextafter(one[0], 2))
    a = mx.array(one, getattr(mx, dtype))
    assert mx.compile(lambda v: mx.abs(v) * constant)(a).tolist() == [constant] * 3
    assert mx.compile(lambda v, k: mx.abs(v) * k)(a, constant).tolist() == [constant] * 3


@pytest.mark.parametrize(
    "name", ["exp", "expm1", "log", "log1p", "sin", "cos", "tan", "tanh", "arctan", "sqrt", "sinh"]
)
def test_float64_has_its_full_accuracy(name):
    data = np.array([1e-9, 0.7, 2.1, 120.0])
    np.testing.assert_allclose(getattr(mx, name)(mx.array(data, mx.float64)), getattr(np, name)(data), rtol=1e-14)


@pytest.mark.parametrize("transform", [lambda f: f, mx.grad, mx.compile, mx.checkpoint, lambda f: mx.grad(mx.grad(f))])
def test_a_long_chain_overflows_no_stack(transform):
    def chain(v):
        for _ in range(30_000):
            v = -v
        return v * v / 2

    assert transform(chain)(mx.array(1.0)).item() in (0.5, 1)
    chain(mx.array(1.0))  # Freed without being evaluated.


def test_gradients_at_zero_are_finite():
    zero = mx.array(0.0)
    for exponent, slope in ((0.0, 0), (1.0, 1), (2.0, 0), (3.0, 0)):
        assert mx.grad(mx.power)(zero, mx.array(exponent)).item() == slope
    assert mx.grad(mx.power, 1)(zero, mx.array(2.0)).item() == 0
    assert mx.grad(mx.prod)(mx.array([0.0, 2.0, 3.0])).tolist() == [6, 0, 0]


def test_a_failed_evaluation_harms_nothing_else():
    good = mx.array([1, 2]) * 2
    failures = [good[mx.array([2])], good.at[mx.array([-3])].add(1), mx.linalg.inv(mx.zeros((2, 2)))]
    for bad in failures:
        for attempt in (bad, bad + 1, bad):
            with pytest.raises((IndexError, RuntimeError, ValueError)):
                mx.eval(good, attempt)
    assert good.tolist() == [2, 4]


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric"])
def test_pad_takes_traced_widths_of_every_form(mode):
    data = np.int32([[1, 2, 3], [4, 5, 6]])
    f = mx.compile(lambda a, widths: mx.pad(a, widths, mode=mode))
    for widths in (1, 4, [2, 0], [0, 5], [[1, 0], [0, 7]], [[0, 2], [1, 1]]):
        assert f(mx.array(data), mx.array(widths)).tolist() == np.pad(data, widths, mode=mode).tolist()


def test_compile_changes_no_random_draw():
    def draw():
        return mx.random.uniform(shape=(4,)), mx.random.randint(0, 1000, (4,))

    declared = {"inputs": mx.random.state, "outputs": mx.random.state}
    runs = []
    for f in (draw, mx.compile(draw), mx.compile(draw, **declared), mx.compile(mx.checkpoint(draw))):
        mx.random.seed(3)
        runs.append([a.tolist() for _ in range(3) for a in f()])
    assert all(run == runs[0] for run in runs)
    assert all(a != b for a, b in itertools.combinations(runs[0], 2))


def test_variants_do_not_pile_up():
    by_constant = mx.compile(lambda a, n: a[0] + mx.array(np.full(1024, n, np.float32)))
    by_shape = mx.compile(lambda a, _: a[0] + mx.array(np.full(1024, a.size, np.float32)))
    for f, arguments in ((by_constant, lambda n: (mx.zeros(1), n)), (by_shape, lambda n: (mx.zeros(n), None))):
        before = mx.get_active_memory()
        assert all(f(*arguments(n))[0].item() == n for n in range(1, 3000))
        assert mx.get_active_memory() - before < 1500 * 4096
