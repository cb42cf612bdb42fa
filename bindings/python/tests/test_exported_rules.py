"""An imported function has the derivatives that the rules of its custom functions gave the original."""

import mlx.core as mx
import numpy as np
import pytest

X, W, K = mx.array([0.3, 1.6]), mx.array([2.0, -3.0]), mx.array([5.0, 7.0])


@pytest.fixture
def round_trip(tmp_path):
    def imported(f, *args, shapeless=False):
        mx.export_function(tmp_path / "f.mlxfn", f, *args, shapeless=shapeless)
        g = mx.import_function(tmp_path / "f.mlxfn")
        return lambda *args: g(*args)[0]

    return imported


def custom(f, vjp=None, jvp=None, vmap=None):
    f = mx.custom_function(f)
    for attach, rule in [(f.vjp, vjp), (f.jvp, jvp), (f.vmap, vmap)]:
        if rule:
            attach(rule)
    return f


def slope(f, argnum=0):
    return mx.grad(lambda *args: f(*args).sum(), argnum)


def tangent(f):
    return lambda *args: mx.jvp(f, list(args), [mx.full(x.shape, i + 1.0) for i, x in enumerate(args)])[1][0]


straight = custom(mx.round, lambda x, ct, y: ct, lambda x, t: t)


def test_a_straight_through_estimator_stays_one(round_trip):
    g = round_trip(straight, X)
    assert [f(X).tolist() for f in (g, slope(g), tangent(g))] == [[0, 2], [1, 1], [1, 1]]


def calls_itself(x, w):
    f = custom(lambda x: mx.round(x) * w, lambda x, ct, y: ct * f(x * x), lambda x, t: t * w * f(2 * x))
    return f(x)


def in_a_nest(x, w):
    f = straight
    for _ in range(20):
        f = custom(lambda x, f=f: f(x * w) / w, vjp=lambda x, ct, y: ct * y * x)
    return f(x)


# No rule agrees with its function's ops, so a result shows whether it was asked.
FUNCTIONS = {
    "only a vjp": lambda x, w: custom(mx.sin, vjp=lambda x, ct, y: ct * x * y)(x * w),
    "only a jvp": lambda x, w: custom(mx.sin, jvp=lambda x, t: t * x * x)(x * w),
    "a capture": lambda x, w: custom(lambda x: x * w * w, lambda x, ct, y: ct * w * x, lambda x, t: t * w * x)(x),
    "a constant": lambda x, w: custom(lambda x: x * K[0], lambda x, ct, y: ct * K[1] * x)(x) * w,
    "two of each": lambda x, w: mx.multiply(
        *custom(
            lambda a, b: (a + b, a * b),
            lambda p, ct, y: (ct[0] * y[1], ct[1] * p[0]),
            lambda p, t: (sum(d * p[0] for d in t if d is not None), sum(d * p[1] for d in t if d is not None)),
        )(x, w)
    ),
    "calls itself": calls_itself,
    "a keyword": lambda x, w: custom(lambda a, by: mx.round(a * by), lambda a, ct, y, by: ct * by * a)(x, by=w),
    "nested": lambda x, w: custom(lambda x: straight(x * w) ** 2, vjp=lambda x, ct, y: ct * straight(x) ** 2)(x),
    "in a checkpoint": mx.checkpoint(lambda x, w: straight(x * w) ** 3),
}

CONTEXTS = {
    "plain": lambda f: f,
    "compile": mx.compile,
    "vmap": mx.vmap,
    "vmap of one": lambda f: lambda x, w: mx.vmap(f, (0, None))(x, w[0]),
    "cond": lambda f: lambda x, w: mx.cond(x[0] > 0, f, lambda x, w: x, x, w),
    "scan": lambda f: lambda x, w: mx.scan(lambda x, _: (f(x, w) / 8, None), x, length=2)[0],
}

DERIVATIVES = [
    lambda f: f,
    slope,
    lambda f: slope(f, 1),
    tangent,
    lambda f: slope(slope(f)),
    lambda f: slope(slope(f), 1),
    lambda f: tangent(slope(f)),
    lambda f: slope(tangent(f)),
]


def assert_same_derivatives(got, want, *args):
    for derive in DERIVATIVES:
        np.testing.assert_allclose(derive(got)(*args), derive(want)(*args), rtol=1e-5)


@pytest.mark.parametrize("shapeless", [False, True])
@pytest.mark.parametrize("context", CONTEXTS)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_rules_are_kept_wherever_the_function_was_called(round_trip, name, context, shapeless):
    f = CONTEXTS[context](FUNCTIONS[name])
    assert_same_derivatives(round_trip(f, X, W, shapeless=shapeless), f, X, W)


@pytest.mark.parametrize("context", [*CONTEXTS, "export"])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_rules_are_kept_wherever_the_import_is_called_and_for_other_shapes(round_trip, name, context):
    f, under = FUNCTIONS[name], CONTEXTS.get(context)
    g = round_trip(f, *[mx.array(1.0) if "vmap" in context else mx.ones(5)] * 2, shapeless=True)
    assert_same_derivatives(under(g) if under else round_trip(g, X, W), under(f) if under else f, X, W)


def test_an_exported_gradient_has_the_second_derivative(round_trip):
    f = slope(FUNCTIONS["only a vjp"])
    assert_same_derivatives(round_trip(f, X, W), f, X, W)


def test_a_rule_may_have_a_loop(round_trip):
    f = custom(mx.round, lambda x, ct, y: mx.scan(lambda s, _: (straight(s * x), None), ct, length=2)[0])
    assert_same_derivatives(round_trip(lambda x, w: f(x * w), X, W, shapeless=True), lambda x, w: f(x * w), X, W)


def test_a_deep_nest_makes_a_small_file(round_trip, tmp_path):
    g = round_trip(in_a_nest, X, W)
    np.testing.assert_allclose(slope(g)(X, W), slope(in_a_nest)(X, W), rtol=1e-5)
    np.testing.assert_allclose(tangent(lambda x: g(x, W))(X), [1, 1], rtol=1e-5)
    assert (tmp_path / "f.mlxfn").stat().st_size < 200_000


def test_a_rule_may_capture_what_its_function_does_not(round_trip):
    def f(x, w):
        early = straight(mx.exp(w))
        y = custom(mx.round, lambda x, ct, y: ct * early * late * x)(x + early)
        late = w * y
        return y * y

    assert_same_derivatives(round_trip(f, X, W, shapeless=True), f, X, W)


def test_a_missing_tangent_is_not_multiplied_by_a_slope_that_is_not_finite(round_trip):
    def rule(primals, tangents):
        slopes = [3 * primals[0], mx.log(primals[0]), primals[2]]
        return sum(t * s for t, s in zip(tangents, slopes, strict=True) if t is not None)

    g = round_trip(lambda x: custom(lambda a, b, c: a**b * c, jvp=rule)(x, mx.array(2.0), x), W)
    assert tangent(g)(W).tolist() == [8, -12]


def test_a_jvp_that_needs_several_tangents_is_given_them(round_trip):
    f = custom(lambda a, b, i: (a + b)[i], jvp=lambda p, t: (t[0] + 10 * t[1])[p[2]])
    g = round_trip(lambda x, w: f(x, w, mx.array([1])), X, W)
    assert tangent(g)(X, W).tolist() == [21]


def test_a_vmap_rule_applies_inside_an_export_and_an_import_batches_its_ops(round_trip):
    f = custom(mx.round, vjp=lambda x, ct, y: 2 * ct, vmap=lambda x, axis: (x + 100, axis))
    g = round_trip(mx.vmap(f), W)
    assert (g(W).tolist(), slope(g)(W).tolist()) == ([102, 97], [2, 2])
    g = mx.vmap(round_trip(f, W[0]))
    assert (g(W).tolist(), slope(g)(W).tolist()) == ([2, -3], [2, 2])


def test_a_rule_draws_when_the_derivative_is_taken_and_not_before(round_trip):
    f = custom(mx.round, vjp=lambda x, ct, y: ct * mx.random.uniform(shape=x.shape))
    mx.random.seed(1)
    want = [slope(f)(X).tolist() for _ in range(2)]
    mx.random.seed(1)
    g = round_trip(f, X)
    g(X)
    assert [slope(g)(X).tolist() for _ in range(2)] == want


def test_rules_that_call_their_function_reach_the_third_derivative(round_trip):
    f = custom(mx.round, vjp=lambda x, ct, y: 2 * ct * f(x))
    third = slope(slope(slope(round_trip(f, X))))
    assert third(X).tolist() == [0, 16]
    with pytest.raises(ValueError, match="up to order 3"):
        slope(third)(X)


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        (lambda x, ct, y: {}["100%s"], r"KeyError\('100%s'\)"),
        (lambda x, ct, y: ct * x.sum().item(), "has no value"),
        (lambda x, ct, y: ct[:1], "gradient 0 has shape"),
        (lambda x, ct, y: ct * mx.linalg.inv(mx.zeros((2, 2)), stream=mx.cpu)[0], "singular"),
    ],
)
@pytest.mark.parametrize("context", ["plain", "scan"])
def test_a_rule_that_cannot_be_traced_fails_only_its_own_derivative(round_trip, rule, cause, context):
    f = CONTEXTS[context](lambda x, w: custom(mx.round, rule, lambda x, t: 3 * t)(x * w))
    for g in (first := round_trip(f, X, W), round_trip(first, X, W)):
        assert (g(X, W).tolist(), tangent(g)(X, W).tolist()) == (f(X, W).tolist(), tangent(f)(X, W).tolist())
        with pytest.raises(ValueError, match=f"custom vjp.*could not be exported.*{cause}"):
            slope(g)(X, W)


def test_a_rule_in_a_loop_that_alone_captures_an_outer_array_is_refused(round_trip):
    g = round_trip(lambda x, w: CONTEXTS["scan"](lambda x, _: custom(mx.abs, lambda x, ct, y: ct * w)(x))(x, x), X, W)
    with pytest.raises(ValueError, match="neither takes nor captures"):
        slope(g)(X, W)


def test_an_extent_that_only_a_rule_reads_restricts_only_the_derivative(round_trip):
    g = round_trip(custom(mx.round, vjp=lambda x, ct, y: ct * x.shape[0]), X, shapeless=True)
    assert (slope(g)(X).tolist(), g(mx.ones(3)).tolist()) == ([2, 2], [1, 1, 1])
    with pytest.raises(ValueError, match=r"custom vjp.*has extent 2"):
        slope(g)(mx.ones(3))


@pytest.mark.parametrize(("error", "transform"), [(KeyboardInterrupt, lambda f: f), (KeyError, slope)])
def test_an_interrupt_or_a_derivative_in_the_export_still_raises(round_trip, error, transform):
    def rule(*args):
        raise error

    with pytest.raises(error):
        round_trip(transform(custom(mx.round, rule, rule)), X)
    with pytest.raises(error):
        slope(custom(mx.round, rule))(X)
