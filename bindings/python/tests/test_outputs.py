"""Which places of `outputs=` a compiled call writes, and calls that a trace waits for."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import braze as mx


def values(state):
    return {key: value.item() for key, value in state.items()}


@pytest.mark.parametrize("wrap", [lambda s: s, lambda s: [s], lambda s: ({"deep": [s]},)])
def test_a_place_that_the_function_does_not_write_is_left_alone(wrap):
    state = {"first": mx.array(0), "written": mx.array(0), "last": mx.array(0)}

    def step(x):
        state["written"], state["last"] = x + 1, state["last"]
        return x * 2

    f = mx.compile(step, outputs=wrap(state))
    for n in range(3):
        first = state["first"] = mx.array(7 + n)
        state["last"] = mx.array(-n)
        assert f(mx.array(n)).item() == 2 * n
        assert values(state) == {"first": 7 + n, "written": n + 1, "last": -n}
        assert state["first"] is first


def test_a_place_is_written_even_with_the_array_that_it_had():
    zero = mx.array(0)
    state = {"reset": zero, "copy": zero, "other": zero}
    f = mx.compile(lambda: state.update(reset=zero, copy=state["other"]), outputs=state)
    for n in range(3):
        f()
        assert values(state) == {"reset": 0, "copy": 0, "other": 7 * bool(n)}
        state.update(dict.fromkeys(state, mx.array(7)))


def test_a_change_in_place_is_a_write_by_either_name():
    total = mx.array(1)
    state = [total, mx.array(2), mx.array(3)]

    def step(x):
        total.__iadd__(x)
        state[1] += state[0]

    f = mx.compile(step, outputs=state)
    f(mx.array(10))
    assert (state, total) == ([11, 13, 3], 11)
    state[2] = mx.array(7)
    f(mx.array(20))
    assert state == [21, 23, 7]


def test_each_trace_has_its_own_written_places():
    state = [mx.array(0), mx.array(0)]
    f = mx.compile(lambda x: state.__setitem__(x.size - 1, x.sum()), outputs=state)
    for size, value, want in [(1, 1, [1, 0]), (2, 2, [1, 4]), (1, 3, [3, 4]), (2, 4, [3, 8])]:
        f(mx.full(size, value))
        assert state == want


def test_an_unwritten_output_is_not_kept_alive():
    before, state = mx.get_active_memory(), [mx.arange(100_000)]
    mx.eval(state)
    f = mx.compile(lambda x: x + x, outputs=state)
    f(mx.array(1))
    state[0] = mx.array(0)
    assert mx.get_active_memory() - before < 1000


def test_a_failed_trace_leaves_the_very_arrays():
    state = [mx.array(1), (mx.array(2),)]
    first, second = state[0], state[1][0]
    with pytest.raises(ZeroDivisionError):
        mx.compile(lambda: state.__setitem__(0, state[0] + 1) or 1 / 0, outputs=state)()
    assert state[0] is first
    assert state[1][0] is second


@pytest.mark.parametrize("writes", [False, True])
def test_a_traced_function_may_wait_for_a_call_that_writes_its_state(writes):
    state = {"n": mx.array(1.0), "other": mx.array(0.0)}
    double = mx.compile(lambda: state.update(n=state["n"] * 2), inputs=state, outputs=state)

    def step(x):
        if writes:
            state["n"] += x
        for _ in range(2):
            pool.submit(double).result(60)
        if writes:
            state["other"] = state["other"] + state["n"]
        return state["n"] + x

    f = mx.compile(step, inputs=state, outputs=state if writes else None)
    n, other = 1, 0
    with ThreadPoolExecutor(1) as pool:
        for x in range(4):
            n = 4 * (n + x * writes)
            other += n * writes
            assert f(mx.array(float(x))).item() == n + x
            assert values(state) == {"n": n, "other": other}
