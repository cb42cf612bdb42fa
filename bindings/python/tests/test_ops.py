"""Every op against NumPy and MLX, and its derivatives against JAX. BRAZE_EXAMPLES sets how many calls each gets."""

import os

import jax
import jax.numpy as jnp
import jax.scipy.special
import numpy as np
import pytest
from hypothesis import HealthCheck, assume, given, note, reject, seed, settings
from hypothesis import strategies as st

import braze as mx
import drawing
from drawing import Draw, Dtype
from excuses import ADDITIONS
from judging import NUMPY, assert_close, canonical, judge, leaves, widened
from op_cases import CASES
from oracle import Value, materialise
from references import References
from surface import function_named, ops

jax.config.update("jax_enable_x64", True)
JAX = References(jnp, jax.scipy.special)
EXAMPLES = int(os.environ.get("BRAZE_EXAMPLES", "25"))

# NumPy has nothing like these, so MLX alone judges them.
WITHOUT_NUMPY = {"quantize", "qqmm", "gather_qqmm", "view", "einsum_path"} | {
    op for op in CASES if op.startswith(("random.", "distributed.send", "distributed.recv"))
}

# MLX cannot run gather_qqmm on a CPU, so that has a test of its own below.
WITHOUT_MLX = ADDITIONS | {"gather_qqmm"}


def examples(count, shrinkable=True):
    """Runs a test with so many sources of choices. Those that can shrink start with the plainest."""
    quiet = settings(max_examples=count, deadline=None, database=None, suppress_health_check=list(HealthCheck))
    return lambda test: seed(4)(quiet(given(st.randoms(use_true_random=not shrinkable))(test)))


def test_no_op_is_left_out():
    assert set(ops()) == set(CASES)
    assert {op for op in CASES if not NUMPY.find(op)} == WITHOUT_NUMPY


@pytest.mark.parametrize("op", CASES)
def test_values(oracle, op):
    judges = set()

    @examples(EXAMPLES)
    def check(random):
        note(call := CASES[op](Draw(random.choice)))
        judges.update(judge(op, call, oracle))

    check()
    assert "numpy" in judges or op in WITHOUT_NUMPY
    assert "mlx" in judges or op in WITHOUT_MLX


@pytest.mark.parametrize("mode", ["mxfp4", "mxfp8", "nvfp4"])
def test_gather_qqmm_is_qqmm_of_the_chosen_matrices(mode):
    x, w = mx.random.normal((3, 2, 64), key=mx.random.key(0)), mx.random.normal((2, 4, 64), key=mx.random.key(1))
    got = mx.gather_qqmm(x, w, None, mx.array([2, 0]), mx.array([0, 1]), mode=mode)
    expected = mx.stack([mx.qqmm(x[2], w[0], mode=mode), mx.qqmm(x[0], w[1], mode=mode)])
    assert_close(np.array(got), np.array(expected), 1e-6)


# ---- Derivatives ----

# Their results are not floats, or do not vary with any float.
CONSTANT = """
all allclose any arange argmax argmin argpartition argsort array_equal bartlett bitwise_and bitwise_invert
bitwise_left_shift bitwise_or bitwise_right_shift bitwise_xor blackman broadcast_shapes count_nonzero empty empty_like
equal eye fft.fftfreq fft.rfftfreq from_fp8 greater greater_equal hamming hanning identity isclose isfinite isinf isnan
isneginf isposinf left_shift less less_equal linspace logical_and logical_not logical_or logical_xor nonzero not_equal
ones ones_like right_shift searchsorted to_fp8 tri zeros zeros_like
"""

# A second name needs no second test. JAX differentiates neither eigenvectors nor anything through `unique`.
DIFFERENTIABLE = {
    function_named(op): op
    for op in reversed(CASES)
    if op not in {*CONSTANT.split(), *WITHOUT_NUMPY, "linalg.eig", "unique"}
}.values()


def is_float(x):
    return isinstance(x, Value) and x.data.dtype.kind in "fc"


def as_function(op, xp, function, call, convert):
    """The op as a function from its float arguments to one real vector."""

    def flat(*floats):
        supply = iter(floats)
        bound = call.map(lambda item: next(supply) if is_float(item) else convert(item))
        results = leaves(canonical(op, xp, function(*bound.args, **bound.kwargs), bound.args))
        parts = [part for r in results if "int" not in str(r.dtype) for part in (xp.real(r), xp.imag(r))]
        return xp.concatenate([part.reshape(-1).astype(xp.float64) for part in parts])

    return flat


def in_braze(item):
    return eval(repr(item)) if isinstance(item, Dtype) else materialise(mx, item)


def meaningful(op, x):
    """Some ops read one triangle of a symmetric matrix, so only symmetric changes to it mean anything."""
    return x + x.swapaxes(-1, -2) if x.ndim > 1 and op in ("linalg.cholesky", "linalg.eigh", "linalg.eigvalsh") else x


def jax_derivatives(function, floats, tangents, cotangent):
    """The tangent and then the gradients. For a complex input, JAX's is the conjugate of MLX's."""
    arguments = [[widened(x) for x in listed] for listed in (floats, tangents)]
    both = jax.jit(lambda xs, ts: (jax.jvp(function, xs, ts)[1], *jax.vjp(function, *xs)[1](cotangent)))
    return map(np.conj, both.lower(*arguments).compile({"xla_backend_optimization_level": 0})(*arguments))


@pytest.mark.parametrize("op", sorted(DIFFERENTIABLE))
def test_derivatives(op):
    @examples(max(EXAMPLES // 25, 1), shrinkable=False)
    def check(random):
        draw = Draw(random.choice, smooth=True)
        note(call := CASES[op](draw))
        floats = [x for x in call.arrays() if is_float(x)]
        mine, primals = as_function(op, mx, function_named(op), call, in_braze), materialise(mx, floats)
        try:
            value = np.array(mine(*primals))
        except (ValueError, IndexError):  # The call is wrong, or gives no floats.
            reject()
        assume(floats and np.isfinite(value).any())

        rng = draw.rng()
        tangents = [drawing.value(meaningful(op, rng.normal(size=x.data.shape)), x.dtype) for x in floats]
        cotangent = rng.normal(size=value.shape) * np.isfinite(value)
        got = mx.jvp(mine, primals, materialise(mx, tangents))[1]
        got += mx.vjp(mine, primals, [mx.array(cotangent, mx.float64)])[1]
        expected = jax_derivatives(as_function(op, jnp, JAX.find(op), call, widened), floats, tangents, cotangent)

        gives_single = op.startswith(("fft.", "linalg.eigvals")) and op != "linalg.eigvalsh"  # complex64
        is_single = gives_single or "dtype" in call.kwargs or any(x.dtype != "float64" for x in floats)
        for result, answer in zip(got, expected, strict=True):
            result, answer = meaningful(op, np.array(result)), meaningful(op, np.asarray(answer))
            defined = np.isfinite(answer) & (np.isfinite(value).all() | np.isfinite(result))
            assert_close(result[defined], answer[defined], 2e-5 if is_single else 1e-7)

    check()
