"""Compiled functions: their arguments, their results, their cache and their captured state."""

import collections
import copy
import enum
import gc
import inspect
import os
import weakref

import pytest

import braze as mx


def counted(fun, **options):
    """The compiled function, and a list that grows by one at each trace."""
    traces = []

    def traced(*args, **kwargs):
        traces.append(None)
        return fun(*args, **kwargs)

    return mx.compile(traced, **options), traces


def vector(length):
    return mx.array([1.0] * length)


def test_arguments_that_differ_in_any_way_are_traced_apart():
    x = mx.array(1)
    first, second = (collections.namedtuple(name, "a") for name in ("First", "Second"))
    one = enum.IntEnum("Level", "ONE").ONE
    arguments = [
        *(1, 1.0, True, one, 1j, "1", "1\0", "é", "\u20ac", "", None, 0.0, -0.0, 2**70, 2**70 + 1, -1, 2**64 - 1),
        *(mx.int8, mx.int16, [x], (x,), first(x), second(x), [[x]], [[], x], [x, []], {"a": x}, {"b": x}, {1: x}),
        *({(1, 2): x}, "long" * 1000, "long" * 1000 + "er"),
    ]
    f, traces = counted(lambda *args, **kwargs: repr(mx._core._skeleton((args, kwargs))))
    for _ in range(2):
        results = [f(a) for a in arguments] + [f(a=x), f(b=x), f(x), f(x, x), f(x, a=x), f()]
        assert len(set(results)) == len(traces) == len(results)


def test_other_arguments_are_errors():
    for argument in (object(), b"bytes", {mx.array(1): 1}, [len]):
        with pytest.raises(ValueError, match="trees of arrays"):
            mx.compile(lambda a: a)(argument)


def test_results_keep_their_structure():
    pair = collections.namedtuple("Pair", "a b")
    f = mx.compile(lambda t, scale: {"p": pair(t[0] * scale, "text"), "rest": [t[1]["k"], None, (len,)]})
    for value in (1, 2):
        result = f([mx.array(value), {"k": mx.array(-value)}], scale=mx.array(10))
        assert result == {"p": pair(10 * value, "text"), "rest": [-value, None, (len,)]}
        assert type(result["p"]) is pair
        result["rest"].clear()


@pytest.mark.parametrize("shapeless", [False, True])
def test_each_trace_has_its_own_structure(shapeless):
    f, traces = counted(lambda a: [*a, a.shape], shapeless=shapeless)
    for length in (3, 2, 1, 4, 3, 2, 1, 4):
        assert f(vector(length)) == [1] * length + [(length,)]
    assert len(traces) == 4


def test_very_many_structures_and_constants_stay_right():
    f = mx.compile(lambda a, n: (a.sum() + n, a.size))
    for length in [*range(1, 300), 1, 299]:
        assert f(vector(length), 0) == (length, length)
    for n in [*range(1100), 0]:
        assert f(vector(1), n) == (n + 1, 1)


def test_shapeless_traces_once_unless_an_extent_is_read():
    f, traces = counted(lambda a: (a[None, ...] * 2).sum() + a.ndim, shapeless=True)
    assert [f(vector(n)).item() for n in (1, 2, 5)] == [3, 5, 11]
    assert len(traces) == 1
    for read in (len, lambda a: a.size, lambda a: a.shape[0], lambda a: a.nbytes // 4, lambda a: len(list(a))):
        g = mx.compile(lambda a, read=read: a[-1] * read(a), shapeless=True)
        assert [g(vector(n)).item() for n in (1, 2, 5)] == [1, 2, 5]


@pytest.mark.parametrize("index", [(..., slice(2)), (..., 0), (slice(None), slice(None, None, 2))])
def test_shapeless_indexing_does_not_pin_an_axis_that_it_takes_whole(index):
    f, traces = counted(lambda a: a[index], shapeless=True)
    for rows in (3, 1, 5):
        a = mx.arange(rows * 4).reshape(rows, 4)
        assert f(a).tolist() == a[index].tolist()
    assert len(traces) == 1


@pytest.mark.parametrize(
    "use",
    [
        lambda a, n: a.reshape(n, -1),
        lambda a, n: a.reshape((n * 2, -1)),
        lambda a, n: mx.zeros(n[None]),
        lambda a, n: a.sum(axis=n - 1),
        lambda a, n: a[:n],
    ],
)
def test_a_traced_integer_can_be_a_shape_an_axis_or_a_bound(use):
    f, traces = counted(use)
    a = mx.array([[1, 2, 3, 4], [5, 6, 7, 8]])
    for n in map(mx.array, (1, 2, 1, 2)):
        assert f(a, n).tolist() == use(a, n).tolist()
    assert len(traces) == 2


@pytest.mark.parametrize("read", [mx.eval, bool, int, repr, mx.array.item, lambda n: (n / 2).tolist(), memoryview])
def test_reading_a_traced_array_has_the_text_that_clients_match(read):
    with pytest.raises(ValueError, match=r"^\[eval\] Attempting to eval an array during function transformations"):
        mx.compile(read)(mx.array(1))


def test_captured_state_is_read_and_written():
    state = {"total": mx.array(0), "nested": [(mx.array(1), "text")]}
    scale = [mx.array(1)]

    def step(x):
        state["total"] += x * scale[0]
        state["nested"][0] = (state["nested"][0][0] * 2, "text")
        return state["total"]

    f, traces = counted(step, inputs=[state, scale], outputs=state)
    assert [f(mx.array(2)).item() for _ in range(2)] == [2, 4]
    scale[0] = mx.array(10)
    assert f(mx.array(2)).item() == 24
    assert (state, scale, len(traces)) == ({"total": 24, "nested": [(8, "text")]}, [10], 1)


def test_state_may_be_made_by_the_first_call_and_taken_away_again():
    state = {}

    def step():
        state["count"] = state.get("count", mx.array(0)) + 1

    f = mx.compile(step, inputs=state, outputs=state)
    for _ in range(2):
        for count in (1, 2, 3):
            f()
            assert state["count"].item() == count
        state.clear()


def test_writes_to_inputs_that_are_not_outputs_leave_no_tracer():
    state = {"a": mx.array(1), "nested": [mx.array(2)]}

    def step():
        state.update(a=state["a"] + 1, nested=[state["nested"][0] + 1])
        return state["a"] * state["nested"][0]

    f = mx.compile(step, inputs=state)
    assert (f(), f(), state) == (6, 6, {"a": 1, "nested": [2]})


def test_state_is_as_it_was_after_an_exception():
    read, written = [mx.array(1), (mx.array(2),)], {"a": mx.array(3), "b": [mx.array(4)]}

    def step(x, fails):
        written["a"] += x
        written["new"] = read[0] + read[1][0]
        written["b"].append(x)
        if fails:
            raise KeyError

    f = mx.compile(step, inputs=read, outputs=written)
    with pytest.raises(KeyError):
        f(mx.array(1), True)
    assert (read, written) == ([1, (2,)], {"a": 3, "b": [4]})
    f(mx.array(1), False)
    assert (read, written) == ([1, (2,)], {"a": 4, "b": [4, 1], "new": 3})


def test_state_is_as_it_was_after_the_library_refuses_a_trace():
    leaked = []
    mx.compile(leaked.append)(mx.array(1))
    state = [mx.array(1)]

    def step():
        state[0] = state[0] + leaked[0]

    with pytest.raises(ValueError, match="has no value"):
        mx.compile(step, inputs=state, outputs=state)()
    assert state[0].item() == 1


def test_compiled_functions_nest_with_transforms():
    state = [mx.array(3.0)]
    inner = mx.compile(lambda a: {"y": a * a * state[0]}, inputs=state)
    outer = mx.compile(mx.vmap(mx.grad(lambda a: inner(a)["y"])), inputs=state)
    for factor in (3.0, 5.0):
        state[0] = mx.array(factor)
        assert inner(mx.array(2.0))["y"].item() == 4 * factor
        assert outer(mx.array([1.0, 2.0])).tolist() == [2 * factor, 4 * factor]


def test_compile_can_be_switched_off(python):
    f, traces = counted(lambda a: a + 1)
    f(mx.array(1))
    mx.disable_compile()
    try:
        assert f(mx.array(1)).item() == 2
    finally:
        mx.enable_compile()
    f(mx.array(1))
    assert len(traces) == 2
    program = "import braze as mx; print(mx.compile(lambda a: a.item())(mx.array(7)))"
    assert python("-c", program, env=os.environ | {"MLX_DISABLE_COMPILE": "1"}) == "7"


def test_it_looks_like_the_function():
    def shift(a, by=1):
        """Adds."""
        return a + by

    f = mx.compile(shift)
    assert (f.__name__, f.__doc__, inspect.signature(f)) == ("shift", "Adds.", inspect.signature(shift))
    assert copy.deepcopy([f])[0] is f
    assert f.__defaults__ == (1,)


def test_a_cycle_through_it_is_collected_with_its_constants():
    class Owner:
        def __init__(self):
            self.weight = mx.zeros(100_000) + 1
            mx.eval(self.weight)
            self.step = mx.compile(lambda a: (a * self.weight, self))

    gc.collect()
    before = mx.get_active_memory()
    owner = Owner()
    mx.eval(owner.step(mx.array(2.0)))
    reference = weakref.ref(owner)
    del owner
    gc.collect()
    assert reference() is None
    assert mx.get_active_memory() - before < 100_000
