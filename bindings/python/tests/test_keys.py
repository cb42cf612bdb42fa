"""Dicts are matched by their keys, in whatever order those come."""

import pytest

import braze as mx


def values(tree):
    if isinstance(tree, dict):
        return {key: values(child) for key, child in tree.items()}
    if isinstance(tree, list | tuple):
        return [values(child) for child in tree]
    return tree.tolist() if isinstance(tree, mx.array) else tree


def rotate(mapping):
    key = next(iter(mapping))
    mapping[key] = mapping.pop(key)


def rename(state):
    state["inner"]["z"] = state["inner"].pop(next(iter(state["inner"])))


def swap_with_none(state):
    state["list"].reverse()


def move_to_a_sibling(state):
    state["empty"], state["inner"] = state["inner"], state["empty"]


def advance(source, target):
    """Adds to each array a number that depends on the way to it."""

    def visit(old, new, path):
        for key in list(old) if isinstance(old, dict) else range(len(old)):
            if isinstance(old[key], mx.array):
                new[key] = old[key] * 2 + sum(f"{path}/{key}".encode())
            elif old[key] is not None:
                visit(old[key], new[key], f"{path}/{key}")

    visit(source, target, "")


@pytest.mark.parametrize("keys", [("a", "b"), ("made " + str(1), "made " + str(2)), (1, 2), ((0, "a"), b"b")], ids=str)
@pytest.mark.parametrize("change", [rotate, lambda s: rotate(s["inner"]), rename, swap_with_none, move_to_a_sibling])
@pytest.mark.parametrize("wrap", [lambda s: (s, s), lambda s: ([s], (s,))], ids=["same", "wrapped"])
def test_state_may_be_rearranged_between_calls(keys, change, wrap):
    def history(compile_):
        first, second = keys
        state = {first: mx.array(1), second: mx.array(2), "list": [None, mx.array(3)], "empty": {}}
        state["inner"] = {first: mx.array(4), second: mx.array(5)}
        inputs, outputs = wrap(state)
        step = compile_(lambda: advance(state, state), inputs=inputs, outputs=outputs)
        for _ in range(4):
            step()
            yield values(state)
            change(state)

    assert list(history(mx.compile)) == list(history(lambda f, **_: f))


def test_inputs_alone_and_outputs_alone_are_matched_by_key():
    read, written = {"a": mx.array(1), "b": mx.array(10)}, {}

    def step():
        written.update(difference=read["b"] - read["a"], total=read["b"] + read["a"])

    f = mx.compile(step, inputs=read, outputs=written)
    for rotated in (read, written, written, read, read):
        f()
        assert values(written) == {"difference": 9, "total": 11}
        rotate(rotated)


def test_the_function_may_rearrange_its_state():
    state = {"a": mx.array(1), "b": mx.array(10)}

    def step():
        state["a"] = state.pop("a") + 1

    f = mx.compile(step, inputs=state, outputs=state)
    for a in (2, 3, 4):
        f()
        assert values(state) == {"a": a, "b": 10}
        rotate(state)


def test_state_that_keeps_its_keys_is_traced_once():
    state, traces = {"layer": {}, "note": object()}, []
    f = mx.compile(lambda: traces.append(None) or state["layer"]["w0"] + state["layer"]["b"], inputs=state)
    for n in range(3):
        state.update(layer={f"w{n - n}": mx.array(n), "b": mx.array(1)}, note=object())
        assert f().item() == n + 1
    assert len(traces) == 1


@pytest.mark.parametrize("transform", [mx.compile, mx.checkpoint, lambda f: mx.custom_function(f).vjp(print)])
def test_arguments_may_come_in_any_order(transform):
    f, (a, b, c, d) = transform(lambda t, c, d: t["a"] - t["b"] + c / d), map(mx.array, (7.0, 2.0, 8.0, 4.0))
    assert f({"a": a, "b": b}, c=c, d=d).item() == f({"b": b, "a": a}, d=d, c=c).item() == 7


def test_an_imported_function_takes_keywords_in_any_order(tmp_path):
    path, a, b = tmp_path / "f.mlxfn", mx.array(7), mx.array(2)
    mx.export_function(path, lambda a, b: a - b, b=b, a=a)
    f = mx.import_function(path)
    assert f(a=a, b=b)[0].item() == f({"b": b, "a": a})[0].item() == 5


@pytest.mark.parametrize(
    ("call", "answer"),
    [
        (lambda f, p: f(p), lambda g: g),
        (lambda f, p: f(p), lambda g: (g,)),
        (lambda f, p: f(p, "constant"), lambda g: g),
        (lambda f, p: f("constant", p), lambda g: (None, g)),
        (lambda f, p: f([mx.array(0.0), p]), lambda g: [mx.array(0.0), g]),
    ],
)
def test_a_custom_vjp_names_its_gradients(call, answer):
    f = mx.custom_function(lambda *args: sum(mx._core._flatten(args)))
    f.vjp(lambda primals, cotangent, output: answer({"b": cotangent * 20, "a": cotangent * 10}))
    assert values(mx.grad(lambda p: call(f, p))({"a": mx.array(1.0), "b": mx.array(2.0)})) == {"a": 10, "b": 20}


def test_a_custom_jvp_and_vmap_name_their_outputs():
    f = mx.custom_function(lambda x: {"a": x, "b": x.T})
    f.jvp(lambda primal, tangent: {"b": tangent * 20, "a": tangent * 10})
    f.vmap(lambda x, axis: ({"b": x, "a": x}, {"a": 0, "b": 1}))
    x = mx.array([[1.0, 2.0], [3.0, 4.0]])
    assert values(mx.jvp(lambda x: [f(x)["a"], f(x)["b"]], [x[0, 0]], [x[0, 0]])[1]) == [10, 20]
    assert values(mx.vmap(f)(x)) == {"a": x.tolist(), "b": x.T.tolist()}
