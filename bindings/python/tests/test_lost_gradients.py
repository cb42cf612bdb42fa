"""Gradients that would silently vanish: of captured arrays, of imported functions, and of long sums in half types."""

import mlx.core as mx
import numpy as np
import pytest


def with_doubled_rules(f):
    """Its rules give twice the slope of a product by 3, so a result shows whether they were asked."""
    custom = mx.custom_function(f)
    custom.vjp(lambda x, cotangent, output: 6 * cotangent)
    custom.jvp(lambda x, tangent: 6 * tangent)
    return custom


TRANSFORMS = {
    "plain": lambda f: f,
    "compile": mx.compile,
    "shapeless": lambda f: mx.compile(f, shapeless=True),
    "vmap": mx.vmap,
    "vmap over the capture": lambda f: lambda x, w: mx.vmap(f, (None, 0))(x, w).diagonal(),
    "checkpoint": mx.checkpoint,
    "cond": lambda f: lambda x, w: mx.cond(x[0] > 0, f, lambda x, w: x, x, w),
    "scan": lambda f: lambda x, w: mx.scan(lambda state, pair: (state, f(*pair)), 0, (x, w))[1],
}


@pytest.mark.parametrize("under", TRANSFORMS)
@pytest.mark.parametrize(("wrap", "slope"), [(mx.checkpoint, 3), (mx.custom_function, 3), (with_doubled_rules, 6)])
def test_a_captured_array_gets_its_derivative(wrap, slope, under):
    f = TRANSFORMS[under](lambda x, w: wrap(lambda x: x * (w + 1))(x))
    x, w = mx.array([5.0, 7.0]), mx.array([2.0, 2.0])
    assert [g.tolist() for g in mx.vjp(f, [x, w], [mx.ones(2)])[1]] == [[slope, slope], [5, 7]]
    assert mx.jvp(f, [x, w], [mx.ones(2), mx.full(2, 10.0)])[1][0].tolist() == [slope + 50, slope + 70]


def test_an_array_may_be_both_an_argument_and_a_capture():
    assert mx.grad(lambda w: with_doubled_rules(lambda x: x * w)(w))(mx.array(3.0)).item() == 6 + 3
    assert mx.grad(mx.grad(lambda w: mx.checkpoint(lambda x: x * w * w)(w)))(mx.array(3.0)).item() == 18


def test_a_rule_that_captures_an_array_has_a_second_derivative_in_a_mapped_scan():
    def cube(w):
        scaled = mx.custom_function(lambda x: x * w)
        scaled.vjp(lambda x, cotangent, output: cotangent * w)
        return mx.scan(lambda x, _: (scaled(x), None), w, length=2)[0]

    assert mx.vmap(mx.grad(mx.grad(cube)))(mx.array([1.0, 2.0])).tolist() == [6, 12]


def test_a_checkpoint_differentiates_what_it_ran_though_its_closure_has_changed_since():
    def chain(weights, x):
        for w in weights:
            x = mx.checkpoint(lambda x: x * w)(x)  # noqa: B023
        return x

    slopes, slope = mx.grad(chain, (0, 1))([mx.array(2.0), mx.array(5.0)], mx.array(1.0))
    assert [g.item() for g in (*slopes, slope)] == [5, 2, 10]


def test_an_argument_that_a_checkpoint_stores_elsewhere_keeps_its_gradient():
    def loss(w):
        stored = []
        return mx.checkpoint(lambda w: stored.append(w) or 2 * w)(w) + 10 * stored[0]

    assert mx.grad(loss)(mx.array(1.0)).item() == 12


@pytest.mark.parametrize("under", TRANSFORMS)
@pytest.mark.parametrize("wrap", [mx.checkpoint, mx.custom_function])
def test_an_imported_function_has_the_derivative_of_its_ops(tmp_path, wrap, under):
    f = TRANSFORMS[under](wrap(lambda x, w: mx.sin(x) * mx.stop_gradient(w)))
    x, w, path = mx.array([1.0, 2.0]), mx.array([3.0, 4.0]), str(tmp_path / "f.mlxfn")
    mx.export_function(path, f, x, w)
    for_x, for_w = mx.vjp(mx.import_function(path), [x, w], [mx.ones(2)])[1]
    np.testing.assert_allclose(for_x, np.cos([1, 2]) * [3, 4], rtol=1e-6)
    assert for_w.tolist() == [0, 0]


STEPS = 4096


def wide(x):
    return x.astype(mx.float32).sum()


def in_a_scan(w):
    return mx.scan(lambda total, _: (total + wide(w), None), 0.0, length=STEPS)[0]


def in_the_state(wrap):
    step = wrap(lambda total, w: (total + wide(w), w))
    return lambda w: mx.scan(lambda state, _: (step(*state), None), (0.0, w), length=STEPS)[0][0]


USES = {
    "scan": in_a_scan,
    "state": in_the_state(lambda f: f),
    "state through a checkpoint": in_the_state(mx.checkpoint),
    "state through a cond": in_the_state(lambda f: lambda total, w: mx.cond(total >= 0, f, f, total, w)),
    "loop": lambda w: sum(wide(w) for _ in range(STEPS)),
    "slices": lambda w: sum(wide(w[:1]) for _ in range(STEPS)),
    "gathers": lambda w: sum(wide(w[mx.array([0])]) for _ in range(STEPS)),
}


@pytest.mark.parametrize("dtype", [mx.bfloat16, mx.float16])
@pytest.mark.parametrize("uses", USES)
def test_every_use_of_a_half_weight_counts(uses, dtype):
    slope = mx.grad(USES[uses])(mx.ones(2, dtype))
    assert (slope.dtype, slope[0].item()) == (dtype, STEPS)
