"""cond, while_loop and scan."""

import collections
import functools

import numpy as np
import pytest

import braze as mx
import flow_programs

Point = collections.namedtuple("Point", "x y")


@pytest.mark.parametrize("seed", range(60))
def test_random_programs_match_their_unrolled_forms(seed):
    flow_programs.check(seed)


@pytest.mark.parametrize("dtype", [mx.bool_, mx.uint8, mx.int16, mx.int64, mx.float16, mx.bfloat16, mx.complex64])
@pytest.mark.parametrize("shape", [(), (3,), (67,), (5, 9), (701,)])
@pytest.mark.parametrize("reverse", [False, True])
def test_long_scans_are_exact_in_every_dtype(dtype, shape, reverse):
    def step(state, x):
        a, b = state
        return [b, mx.where(a == b, x, a * x + (b == x))], a

    xs = mx.array(np.random.default_rng(0).integers(0, 2, (600, *shape))).astype(dtype)
    ours, theirs = (flow.scan(step, [xs[0], xs[1]], xs, reverse=reverse) for flow in (mx, flow_programs.Unrolled))
    assert [x.tolist() for x in [*ours[0], ours[1]]] == [x.tolist() for x in [*theirs[0], theirs[1]]]


def test_trees_keep_their_structure_and_dicts_match_by_key():
    def step(state, x):
        point = Point(state["p"].y, state["p"].x + x["a"])
        return {"none": None, "p": point, "n": state["n"] + 1}, [x["b"], None, 7]

    init = {"n": 0, "p": Point(mx.array(1), 2), "none": None}
    state, ys = mx.scan(step, init, {"a": mx.array([10, 20]), "b": np.array([1, 2], np.uint8)}, reverse=True)
    assert list(state) == list(init)
    assert (state["n"].item(), state["p"].x.item(), state["p"].y.item(), state["none"]) == (2, 21, 12, None)
    assert (ys[0].tolist(), ys[0].dtype, ys[1], ys[2].tolist()) == ([1, 2], mx.uint8, None, [7, 7])


def test_scans_without_state_inputs_or_steps():
    assert mx.scan(lambda _, x: (None, x * 2), None, mx.arange(3))[1].tolist() == [0, 2, 4]
    assert mx.scan(lambda n, _: (n * 2, n), 1, length=4)[1].tolist() == [1, 2, 4, 8]
    state, ys = mx.scan(lambda n, x: (n + 1, x), 5, mx.zeros((0, 3)))
    assert (state.item(), ys.shape) == (5, (0, 3))
    assert mx.cond(True, lambda: None, lambda: None) is None


def test_numbers_take_the_dtype_that_they_meet():
    total, _ = mx.scan(lambda total, x: (total + x, None), 0, mx.array([0.5, 0.25], mx.float16))
    assert (total.item(), total.dtype) == (0.75, mx.float16)
    a, b, c = mx.while_loop(lambda s: s[0] < 1, lambda s: (s[1], s[2], s[2] + 0.5), (0, 0, 0))
    assert [a.item(), b.item(), c.item()] == [1, 1.5, 2]
    assert mx.while_loop(lambda x: x > 0, lambda _: 0, mx.array(3, mx.uint8)).dtype == mx.uint8
    for branches in [(lambda _: 0, mx.abs), (mx.abs, lambda _: 0)]:
        assert mx.cond(True, *branches, mx.array(1, mx.bfloat16)).dtype == mx.bfloat16
    assert mx.cond(False, lambda: 1, lambda: 2.5).item() == 2.5


def test_updating_the_state_in_place_leaves_the_start_alone():
    def step(state):
        state["squares"][state["i"]] = state["i"] ** 2
        state["i"] += 1
        return state

    init = {"i": 0, "squares": mx.array([9, 9, 9, 9])}
    assert mx.while_loop(lambda state: state["i"] < 3, step, init)["squares"].tolist() == [0, 1, 4, 9]
    assert (init["i"], init["squares"].tolist()) == (0, [9, 9, 9, 9])


def test_draws_differ_at_each_step_and_ignore_retracing():
    def draws(init):
        mx.random.seed(1)
        _, ys = mx.scan(lambda total, _: (total + mx.random.uniform(), total), init, length=5)
        return [*ys.tolist(), mx.random.uniform().item()]

    assert draws(0) == draws(0.0)
    assert len(set(np.diff(draws(0)).round(5))) == 5


def test_a_loop_that_holds_the_random_key_may_be_used_for_its_shape_alone():
    def f(x):
        state, _ = mx.scan(lambda state, _: (mx.checkpoint(mx.sin)(state), None), x, length=2)
        return x + state.shape[0]

    assert mx.compile(f, shapeless=True)(mx.ones(2)).tolist() == [3, 3]


def tripling_slopes(f, factor):
    return mx.custom_function(f).vjp(lambda _, c, __: 3 * c * factor).jvp(lambda _, t: 3 * t * factor)


@pytest.mark.parametrize("wrap", [lambda f, _: mx.checkpoint(f), tripling_slopes])
@pytest.mark.parametrize(
    "transform",
    [
        mx.grad,
        lambda f: mx.compile(mx.grad(f), shapeless=True),
        lambda f: lambda x: mx.jvp(f, [x], [x])[1][0],
        lambda f: mx.grad(lambda x: mx.grad(f)(x).sum()),
        lambda f: mx.grad(lambda x: mx.vmap(f)(mx.stack([x, -x])).sum()),
    ],
)
def test_a_function_and_its_rules_may_capture_the_arrays_of_nested_bodies(wrap, transform):
    def loss(flow, w):
        def step(state, x):
            def branch(a):
                factor = mx.cos(state * x) + w
                return [wrap(lambda b: mx.sin(b) * factor, factor)(a)]

            return flow.cond(x > 0, branch, lambda a: [-a], state)[0], x

        return flow.scan(step, w, mx.array([1.0, -1.0, 0.5]), reverse=False)[0].sum()

    ours, theirs = (
        transform(functools.partial(loss, flow))(mx.array([0.3, -0.8])) for flow in (mx, flow_programs.Unrolled)
    )
    np.testing.assert_allclose(ours, theirs, rtol=1e-5)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: mx.cond(True, lambda: (1, 2), lambda: 1), ValueError, "result is a tuple of 2 in true_fun, but a sin"),
        (lambda: mx.cond(None, int, int), TypeError, "pred must be an array or a number, got NoneType"),
        (lambda: mx.cond(mx.ones(2), int, int), ValueError, "one element"),
        (lambda: mx.cond(True, lambda: mx.ones(2), lambda: mx.ones(3)), ValueError, "in the first branch"),
        (lambda: mx.while_loop(lambda _: True, lambda _: [{"b": 1}], [{"a": 1}]), ValueError, r"state\[0\] is a dict"),
        (lambda: mx.while_loop(lambda _: None, abs, 1), TypeError, "result of cond_fun"),
        (lambda: mx.while_loop(lambda _: True, lambda _: None, 1), ValueError, "but None from body_fun"),
        (lambda: mx.while_loop(lambda _: True, lambda x: x / 2, mx.array(1)), ValueError, "started as int32"),
        (lambda: mx.while_loop(lambda x: bool(x), abs, 1), ValueError, "eval"),
        (lambda: mx.scan(lambda a, _: a, 0, length=1), ValueError, "must return a pair"),
        (lambda: mx.scan(lambda *a: a, {"a": "b"}, length=1), TypeError, r"state\['a'\] must be an array"),
        (lambda: mx.scan(lambda *a: a, 0), ValueError, "needs a length"),
        (lambda: mx.scan(lambda *a: a, 0, length=-1), ValueError, "-1"),
        (lambda: mx.scan(lambda *a: a, 0, mx.ones(2), length=3), ValueError, "the length is 3"),
    ],
)
def test_errors_name_the_cause(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_an_exception_comes_out_unchanged():
    error, calls = KeyError("mine"), []

    def bad(*_):
        calls.append(None)
        raise error

    for call in [
        lambda: mx.cond(True, bad, bad),
        lambda: mx.while_loop(bad, bad, 0),
        lambda: mx.while_loop(lambda _: True, bad, 0),
        lambda: mx.scan(lambda *_: mx.cond(True, int, bad), 0, length=2),
    ]:
        with pytest.raises(KeyError) as caught:
            call()
        assert caught.value is error
    assert len(calls) == 4
