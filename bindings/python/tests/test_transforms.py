"""Derivatives, vmap, checkpoints and custom functions over trees."""

import copy
import gc
import weakref

import pytest

import braze as mx
from cases import cases

SETUP = """
A = mx.array
x, v, m = A(2.0), A([1.0, 3.0]), A([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])
Pair = __import__("collections").namedtuple("Pair", "lo hi")
"""

DERIVATIVES = """
mx.grad(lambda a, b: a * b * b, (1, 0))(x, x + 1), mx.grad(lambda a, b: a * b, [1])(x, x)
mx.grad(mx.grad(lambda a: a**3))(x)
mx.grad(lambda a, b: a * b, argnames="b")(x, b=x + 1), mx.grad(lambda a, b, c: a * b * c, 0, ["c"])(x, 3, c=x)
mx.grad(lambda t: t["a"][0] * t["a"][1][0].sum() + t["b"].hi)({"a": [x, (v,)], "b": Pair(x, x), "c": {}})
mx.value_and_grad(lambda a: (a * a, {"aux": [a + 1, A(3)]}, "text"))(x), mx.grad(lambda a: a).__name__
t = {"w": x}; g = mx.grad(lambda p: p["w"] * t["w"])(t)
  g, t["w"] is x
mx.grad(lambda a: a * a.item())(x), mx.grad(lambda a, b: a * b)(x, x)
mx.vjp(lambda a, b: (a * b, a), (x, x + 1), [x, x]), mx.jvp(lambda a: a * a, [v], [v])
Row = type("Row", (tuple,), {})
  [type(t(lambda r: r[0] if t is mx.grad else r)(Row([x]))).__name__ for t in (mx.grad, mx.compile)]
mx.grad(lambda a: a, ())
mx.grad(lambda a: a, (0, 0))
mx.grad(lambda a: a, -1)
mx.grad(lambda a: a, 1)(x)
mx.grad(lambda a: a, argnames="b")(a=x)
mx.grad(lambda a: a)(1.0)
mx.grad(lambda a: a[0])([x, None])
mx.grad(lambda a: a)(v)
mx.grad(lambda a: 1.0)(x)
mx.grad(lambda a: (a, a))(x)
mx.grad(lambda a: x)({})
mx.value_and_grad(lambda a: ())(x)
mx.value_and_grad(lambda a: (1, a))(x)
mx.grad(1)
mx.jvp(lambda a: a, x, x)
mx.jvp(lambda a: a, [x], [x, x])
mx.vjp(lambda a: a, [x], [v])
"""

BATCHES = """
mx.vmap(lambda a, b: a + b, (0, None))(v, m), mx.vmap(lambda a: a * 2, -1, -1)(m), mx.vmap(lambda a: a, (1,), (0,))(m)
mx.vmap(lambda t: {"s": t["a"] + t["b"][0]}, {"a": 0, "b": None})({"a": v, "b": [x]})
mx.vmap(lambda t: t[0] * t[1], (0, None))((v, x))
mx.vmap(lambda a: [a, Pair(a, x)], 0, [0, (1, 0)])(m), mx.vmap(mx.vmap(mx.grad(lambda a: a**3)))(m)
mx.vmap(lambda a, b: a + b)(v, 1)
mx.vmap(lambda a: a, 2)(m)
mx.vmap(lambda a: a, 0, 2)(m)
mx.vmap(lambda a: a)(x)
mx.vmap(lambda a: a, (0, 0))(v)
mx.vmap(lambda a: a, "text")(v)
mx.vmap(lambda t: t["a"], {"b": 0})({"a": v})
mx.vmap(lambda a: a)(a=v)
mx.vmap(lambda a, b: a)(v, m.T)
mx.vmap(lambda a: a.item())(v)
"""

CUSTOM = """
mx.checkpoint(lambda t, k: [t[0] * k, 1])([x], k=2)
mx.grad(lambda a: mx.checkpoint(lambda t, k: {"y": t[0] * k})([a], k=a)["y"])(x)
f = mx.custom_function(lambda a, n: [a * n, "text"])
  f(x, 3), mx.grad(lambda a: f(a, 3)[0])(x), mx.vmap(lambda a: f(a, 3)[0])(v)
f = mx.custom_function(lambda a: a * 2); f.vjp(lambda p, c, o: p + 10 * c + 100 * o)
  mx.grad(f)(x), mx.compile(mx.grad(f))(x)
f = mx.custom_function(lambda a, b, n: (a * b, a)); f.vjp(lambda p, c, o: (c[1] + p[2], o[0]))
  mx.grad(lambda a, b: f(a, b, 5)[0], (0, 1))(x, x)
f = mx.custom_function(lambda a, k: a * k); f.vjp(lambda p, c, o, k: c * k * 7)
  mx.grad(lambda a: f(a, k=3))(x)
f = mx.custom_function(lambda a, b, n: a * b); f.jvp(lambda p, t: t[0] * p[2] * (t[1:] == (None, None)))
  mx.jvp(lambda a: f(a, x + 1, 5), [x], [x])
f = mx.custom_function(lambda a, b, n: a); f.vmap(lambda p, axes: (p[0] * p[2] * (axes == (0, None, None)), 0))
  mx.vmap(lambda a: f(a, x, 5))(v)
f = mx.custom_function(lambda a, k: a); f.jvp(lambda p, t: t)
  mx.jvp(lambda a: f(a, k=1), [x], [x])
mx.grad(lambda a: mx.custom_function(lambda b: b * a)(a))(x)
"""


@pytest.mark.parametrize("source", cases(DERIVATIVES + BATCHES + CUSTOM))
def test_as_in_mlx(oracle, source):
    oracle.check(SETUP + source)


class Model(dict):
    def __call__(self, x):
        return self["weight"] * x


def test_a_dict_with_methods_keeps_them_under_grad():
    model = Model(weight=mx.array(2.0))
    weight = model["weight"]
    assert mx.grad(lambda m: m(3.0))(model)["weight"].item() == 3
    assert model["weight"] is weight


def test_a_list_that_is_passed_twice_has_two_gradients():
    both = [mx.array(2.0)]
    assert mx.grad(lambda p, q: p[0] * q[0] ** 3, (0, 1))(both, both) == ([8], [24])


def test_vmap_passes_on_what_it_does_not_map():
    assert mx.vmap(lambda a, n: a * n, (0, None))(mx.array([1, 2]), 3).tolist() == [3, 6]
    assert mx.vmap(lambda a: (a, mx.array(5), "text"), 0, (0, None, None))(mx.array([1, 2]))[1:] == (5, "text")


def with_rule(kind):
    def transform(fun):
        custom = mx.custom_function(lambda a: a * 2)
        getattr(custom, kind)(lambda *_: fun(None))
        return TRANSFORMS[kind](custom)

    return transform


TRANSFORMS = {
    "grad": mx.grad,
    "vjp": lambda f: lambda a: mx.vjp(f, [a], [a]),
    "jvp": lambda f: lambda a: mx.jvp(f, [a], [a]),
    "vmap": mx.vmap,
    "compile": mx.compile,
    "checkpoint": mx.checkpoint,
    "custom": mx.custom_function,
    "nested": lambda f: mx.compile(mx.vmap(mx.grad(mx.checkpoint(f)))),
    **{f"{kind} rule": with_rule(kind) for kind in ("vjp", "jvp", "vmap")},
}


@pytest.mark.parametrize("name", TRANSFORMS)
@pytest.mark.parametrize("kind", [KeyError, KeyboardInterrupt])
def test_an_exception_comes_out_unchanged(name, kind):
    error = kind("mine")

    def failing(_):
        raise error

    x = mx.array([1.0, 2.0])
    with pytest.raises(kind) as caught:
        TRANSFORMS[name](failing)(x)
    assert caught.value is error
    assert caught.traceback[-1].name == "failing"
    assert mx.compile(lambda a: a + 1)(x).tolist() == [2, 3]


@pytest.mark.parametrize(
    "transform", [mx.grad, mx.value_and_grad, mx.vmap, mx.checkpoint, mx.compile, mx.custom_function]
)
def test_a_transformed_function_does_not_bind_as_a_method(transform):
    class Holder:
        f = transform(mx.sum)

    x = mx.array([1.0, 2.0])
    assert repr(Holder().f(x)) == repr(Holder.f(x)) == repr(copy.deepcopy(Holder.f)(x))


@pytest.mark.parametrize("evaluate", [mx.eval, mx.async_eval, lambda _: None])
@pytest.mark.parametrize("transform", [mx.checkpoint, mx.custom_function])
def test_a_graph_lets_go_of_its_function(transform, evaluate):
    def double(a):
        return a * 2

    reference = weakref.ref(double)
    result = transform(double)(mx.zeros(10))
    evaluate(result)
    del double, result
    mx.synchronize()
    gc.collect()
    assert reference() is None
