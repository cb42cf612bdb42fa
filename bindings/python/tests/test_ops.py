"""Every op against NumPy and MLX, and its derivatives against JAX. BRAZE_EXAMPLES sets how many calls each gets."""

import collections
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
from drawing import Call, Draw, Dtype
from excuses import ADDITIONS, EXCUSES
from judging import NUMPY, Trial, assert_close, canonical, judge, leaves, widened
from op_cases import CASES
from oracle import Raised, Value, materialise
from references import References
from surface import function_named, ops

jax.config.update("jax_enable_x64", True)
JAX = References(jnp, jax.scipy.special)
EXAMPLES = int(os.environ.get("BRAZE_EXAMPLES", "25"))

# NumPy has nothing like these, so MLX alone judges them.
WITHOUT_NUMPY = {"quantize", "view", "einsum_path"} | {
    op for op in CASES if op.startswith(("random.", "distributed.send", "distributed.recv"))
}

# MLX cannot run gather_qqmm on a CPU.
WITHOUT_MLX = ADDITIONS | {"gather_qqmm"}

# A group of one has nobody to send to.
NEVER_SUCCEED = {"distributed.send", "distributed.recv", "distributed.recv_like"}


def examples(count, shrinkable=True):
    """Runs a test with so many sources of choices. Those that can shrink start with the plainest."""
    quiet = settings(max_examples=count, deadline=None, database=None, suppress_health_check=list(HealthCheck))
    return lambda test: seed(4)(quiet(given(st.randoms(use_true_random=not shrinkable))(test)))


def test_no_op_is_left_out():
    assert set(ops()) == set(CASES)
    assert {op for op in CASES if not NUMPY.find(op)} == WITHOUT_NUMPY


@pytest.mark.parametrize("op", CASES)
def test_values(oracle, op):
    counts = collections.Counter()

    @examples(EXAMPLES)
    def check(random):
        note(call := CASES[op](Draw(random.choice)))
        counts.update(["calls", *judge(Trial(op, call, oracle))])

    check()
    # Every result has been judged. The other calls were wrong on purpose, and must not crowd out the sound ones.
    assert counts["mlx" if op in WITHOUT_NUMPY else "numpy"] >= counts["calls"] / 3 or op in NEVER_SUCCEED, counts
    assert counts["mlx"] or op in WITHOUT_MLX | NEVER_SUCCEED


@pytest.mark.parametrize(
    ("excuse", "op"), [pytest.param(e, op, id=f"{op}: {e.reason}") for e in EXCUSES for op in e.ops]
)
def test_an_excuse_is_still_needed(oracle, excuse, op):
    trial = Trial(op, excuse.witness, oracle)
    assert excuse.applies(trial), (trial.got, trial.theirs)
    with pytest.raises(AssertionError):
        trial.compare(excuse.waives)


def test_mlx_still_lacks_the_additions(oracle):
    assert oracle.run(f"[name for name in {ADDITIONS} if hasattr(mx, name)]") == []


@pytest.mark.parametrize(
    ("op", "call", "wrong"),
    [
        ("exp", Call(drawing.value([-4, -5], "bfloat16")), [0, 0]),
        ("exp", Call(drawing.value([-16, 4], "float32")), [0, np.exp(4)]),
        ("cummax", Call(drawing.value([1, np.nan], "float32")), [1, 1]),
        ("cummin", Call(drawing.value([1, 2], "int8"), inclusive=False), [0, 1]),
        ("nan_to_num", Call(drawing.value([np.inf], "float64")), [0]),
    ],
)
def test_a_wrong_answer_is_noticed_even_if_mlx_shares_it(oracle, op, call, wrong):
    trial = Trial(op, call, oracle)
    judge(trial)
    trial.got = trial.theirs = drawing.value(wrong, trial.got.dtype)
    with pytest.raises(AssertionError, match="got"):
        judge(trial)


def test_a_reference_that_fails_is_noticed(oracle):
    trial = Trial("exp", Call(1.0), oracle)
    trial.expected = Raised("TypeError", "a mistake in the reference")
    with pytest.raises(AssertionError, match="the reference fails"):
        judge(trial)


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

# A second name needs no second test. JAX cannot follow eigenvectors, `unique` or a quantized input.
DIFFERENTIABLE = {
    function_named(op): op
    for op in reversed(CASES)
    if op not in {*CONSTANT.split(), *WITHOUT_NUMPY, "qqmm", "gather_qqmm", "linalg.eig", "unique"}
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
            defined = np.isfinite(answer)
            assert_close(result[defined], answer[defined], 2e-5 if is_single else 1e-7, least_scale=1)

    check()
