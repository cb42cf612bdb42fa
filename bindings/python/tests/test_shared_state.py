"""Lists, dicts and models that several threads use while one of them traces."""

import collections
import contextlib
import functools
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from mlx import nn, optimizers

import braze as mx

PATIENCE = 60
Pair = collections.namedtuple("Pair", "a b")


def elsewhere(action):
    """What `action` gives on another thread."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(action).result(PATIENCE)


class Paused:
    """Runs `work(pause)` on a thread of its own, from one call of `pause` to the next."""

    def __init__(self, work):
        self._go, self._stopped = threading.Semaphore(0), threading.Semaphore(0)
        self._pool = ThreadPoolExecutor(1)
        self._future = self._pool.submit(work, self._pause)
        self._future.add_done_callback(lambda _: self._stopped.release())
        assert self._stopped.acquire(timeout=PATIENCE)

    def _pause(self):
        self._stopped.release()
        assert self._go.acquire(timeout=PATIENCE)

    def step(self):
        self._go.release()
        assert self._stopped.acquire(timeout=PATIENCE)

    def finish(self):
        while not self._future.done():
            self.step()
        self._pool.shutdown()
        return self._future.result()


def interleavings(*counts):
    """Every order in which threads can take so many steps each."""
    if not any(counts):
        yield ()
    for thread, count in enumerate(counts):
        if count:
            yield from ((thread, *rest) for rest in interleavings(*counts[:thread], count - 1, *counts[thread + 1 :]))


def run_in_order(work, order):
    threads = [Paused(lambda pause, n=n: (pause(), work(n, pause))[1]) for n in range(max(order) + 1)]
    for n in order:
        threads[n].step()
    return [thread.finish() for thread in threads]


@contextlib.contextmanager
def frequent_switches():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        yield
    finally:
        sys.setswitchinterval(interval)


# ---- Gradients ----


@pytest.mark.parametrize("steps", [(3, 3), (2, 2, 2)])
def test_threads_differentiate_one_tree_in_any_order(steps):
    w, b = mx.array(2.0), mx.array(5.0)
    shared = {"w": w}
    tree = {"list": [w, Pair(b, w)], "once": shared, "twice": shared}

    def work(n, pause):
        constant = tree["list"][0]

        def loss(p):
            for _ in range(steps[n] - 1):
                early = p["list"][0]
                pause()
            return (n + 1) * (early * p["list"][0] + p["list"][1].a * constant + 7 * p["list"][1].b + p["twice"]["w"])

        g = mx.grad(loss)(tree)
        return [a.item() / (n + 1) for a in (g["list"][0], *g["list"][1], g["once"]["w"] + g["twice"]["w"])]

    for order in interleavings(*steps):
        assert run_in_order(work, order) == [[4, 2, 7, 1]] * len(steps), order
        assert [id(a) for a in (tree["list"][0], *tree["list"][1], shared["w"])] == [id(w), id(b), id(w), id(w)]


@pytest.mark.parametrize(
    "slope",
    [
        lambda loss, p: mx.grad(loss)(p)["w"],
        lambda loss, p: mx.vjp(lambda w: loss({"w": w}), [p["w"]], [mx.array(1.0)])[1][0],
        lambda loss, p: mx.jvp(lambda w: loss({"w": w}), [p["w"]], [mx.array(1.0)])[1][0],
    ],
    ids=["grad", "vjp", "jvp"],
)
def test_threads_that_overwrite_each_others_tracers_find_their_own(slope):
    """As mlx.nn.value_and_grad does: take the parameters, put their tracers in the model, and use the model."""
    model = {"w": mx.array(3.0)}

    def work(n, pause):
        def loss(parameters):
            pause()
            model.update(parameters)
            pause()
            return (n + 1) * model["w"] ** 2

        parameters = dict(model)
        pause()
        return slope(loss, parameters).item()

    for order in interleavings(4, 4):
        assert run_in_order(work, order) == [6, 12], order


class Scale(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = mx.array([1.0, 2.0])

    def __call__(self, x):
        return x * self.weight


def chain(model, x, checkpointed=False):
    for layer in model.layers:
        x = (nn.utils.checkpoint(layer) if checkpointed else layer)(x)
    return x.sum()


GRADIENTS = {
    "argument": lambda model: functools.partial(mx.grad(chain), model),
    "nn": lambda model: lambda x: nn.value_and_grad(model, chain)(model, x)[1],
    "checkpoint": lambda model: lambda x: nn.value_and_grad(model, chain)(model, x, True)[1],
    "compiled": lambda model: mx.compile(GRADIENTS["nn"](model), inputs=model.state),
    "retraced": lambda model: lambda x: GRADIENTS["compiled"](model)(x),
}


@pytest.mark.parametrize("ways", [*([way] * 4 for way in GRADIENTS), list(GRADIENTS)], ids=[*GRADIENTS, "mixed"])
def test_threads_differentiate_one_model(ways):
    model = nn.Sequential(Scale(), Scale(), Scale())
    functions = {way: GRADIENTS[way](model) for way in ways}

    def work(n):
        for _ in range(100):
            gradients = functions[ways[n]](mx.array(n + 1.0))
            assert [layer["weight"].tolist() for layer in gradients["layers"]] == [[n + 1, 4 * n + 4]] * 3, ways[n]

    with frequent_switches(), ThreadPoolExecutor(len(ways)) as pool:
        list(pool.map(work, range(len(ways))))
    assert chain(model, 1).item() == 9


def test_what_a_thread_derives_from_parameters_is_free_of_another_threads_trace():
    parameters = {"w": mx.array(3.0)}
    first = Paused(lambda pause: mx.grad(lambda p: (pause(), p["w"])[1])(parameters))
    derived = parameters["w"] * 2

    def loss(a):
        cube = a * a * a
        assert first.finish() == {"w": 1}
        return cube

    assert mx.grad(loss)(derived).item() == 108


def test_a_checkpoint_may_reach_into_the_parameters():
    gradient = mx.grad(lambda p: mx.checkpoint(lambda x: x * p["w"])(p["x"]))
    assert gradient({"w": mx.array(2.0), "x": mx.array(3.0)}) == {"w": 3, "x": 2}


def test_a_loss_may_hand_its_work_to_other_threads():
    def loss(p):
        return elsewhere(lambda: p["w"] ** 3) + p["w"]

    parameters = {"w": mx.array(2.0)}
    assert mx.grad(loss)(parameters) == {"w": 13}
    assert mx.grad(lambda p: mx.grad(loss)(p)["w"])(parameters) == {"w": 12}
    assert mx.compile(mx.grad(loss))(parameters) == {"w": 13}
    compiled = mx.compile(lambda: loss(parameters), inputs=parameters)
    for w in (2.0, 3.0):
        parameters["w"] = mx.array(w)
        assert compiled().item() == w**3 + w


TRANSFORMS = {
    "grad": mx.grad,
    "vmap of grad": lambda f: lambda p: mx.vmap(lambda x: mx.grad(lambda q: f(q) * x)(p))(mx.ones(2)),
    "vmap": mx.vmap,
    "checkpoint": lambda f: mx.grad(mx.checkpoint(f)),
    "custom": lambda f: mx.grad(mx.custom_function(f).vjp(lambda p, c, o: p)),
    "compile": mx.compile,
    "inputs": lambda f: lambda p: mx.compile(lambda: f(p), inputs=p)(),
    "grad of inputs": lambda f: lambda p: mx.compile(lambda: mx.grad(f)(p), inputs=[p], outputs=[p])(),
    "cond": lambda f: lambda p: mx.cond(mx.array(True), f, f, p),
    "scan": lambda f: lambda p: mx.scan(lambda state, _: (state, f(state)), p, length=2),
}


@pytest.mark.parametrize("name", TRANSFORMS)
@pytest.mark.parametrize("fails", [False, True])
def test_other_threads_see_values_during_a_transform_and_after_it(name, fails):
    tree, held = {"w": mx.array([1.0, 2.0]), "pair": Pair(mx.array([3.0, 4.0]), mx.array([0.5, 0.5]))}, []

    def look():
        held.append(tree["w"])
        mx.eval(tree)
        return mx.compile(lambda: tree["w"] + tree["pair"].a, inputs=tree)().tolist()

    def f(p):
        assert elsewhere(look) == [4, 6]
        if fails:
            raise KeyError
        return p["w"].sum()

    with pytest.raises(KeyError) if fails else contextlib.nullcontext():
        TRANSFORMS[name](f)(tree)
    assert look() == [4, 6]
    assert all(w.tolist() == [1, 2] for w in held)


# ---- Compiled functions that write ----


def test_other_threads_see_the_old_state_until_a_traced_call_ends():
    state = {"set": mx.array(1), "in place": mx.array(2), "nested": [{"a": mx.array(3)}]}
    written = [mx.array(4)]

    def work(pause):
        def step(x):
            state["set"] = state["set"] + x
            state["in place"] += x
            state["nested"] = [{"a": state["nested"][0]["a"] + x}]
            written[0] += x
            pause()

        mx.compile(step, inputs=state, outputs=[state, written])(mx.array(10))

    tracer = Paused(work)
    held = [state["set"], state["in place"], state["nested"][0]["a"], written[0]]
    assert [a.item() for a in held] == [1, 2, 3, 4]
    tracer.finish()
    assert [a.item() for a in held] == [11, 12, 13, 14]
    assert (state, written) == ({"set": 11, "in place": 12, "nested": [{"a": 13}]}, [14])


@pytest.mark.parametrize("same_function", [False, True])
def test_a_call_that_writes_waits_for_a_trace_over_its_state(same_function):
    state, pauses = {}, []

    def step():
        state["count"] = state.get("count", mx.array(0)) + 1
        while pauses:
            pauses.pop()()

    first = mx.compile(step, inputs=state, outputs=state)
    second = first if same_function else mx.compile(step, inputs=[state], outputs=[state])
    tracer = Paused(lambda pause: (pauses.append(pause), first()))
    waiter = threading.Thread(target=second)
    waiter.start()
    waiter.join(0.05)
    tracer.finish()
    waiter.join()
    assert state == {"count": 2}


def test_traces_over_separate_state_do_not_wait():
    def count(state, meanwhile):
        def step():
            state[0] = state[0] + 1
            meanwhile()

        mx.compile(step, inputs=state, outputs=state)()
        return state[0].item()

    start, inner = mx.array(0), []
    assert count([start], lambda: inner.append(elsewhere(lambda: count([start], list)))) == 1
    assert inner == [1]


def test_traces_that_need_each_others_state_are_an_error():
    states, both_tracing = [[mx.array(0)], [mx.array(0)]], threading.Barrier(2)

    def work(n):
        def outer():
            both_tracing.wait(PATIENCE)
            mx.compile(list, outputs=states[1 - n])()

        try:
            return mx.compile(outer, outputs=states[n])()
        except RuntimeError as error:
            return str(error)

    with ThreadPoolExecutor(2) as pool:
        (message,) = filter(None, pool.map(work, range(2)))
    assert "each needs state that another holds" in message


def test_what_another_thread_writes_during_a_trace_is_kept_and_not_frozen():
    state, writes = {"w": mx.array(1)}, [2]

    def read():
        if writes:
            elsewhere(lambda: state.update(w=mx.array(writes.pop())))
        return state["w"] * 10

    f = mx.compile(read, inputs=state)
    assert (f().item(), state["w"].item()) == (20, 2)
    state["w"] = mx.array(3)
    assert f().item() == 30


def test_training_goes_on_while_another_thread_reads_the_model():
    model, optimizer = nn.Sequential(Scale()), optimizers.SGD(1 / 64, momentum=0.5)
    state, done = [model.state, optimizer.state], threading.Event()

    @functools.partial(mx.compile, inputs=state, outputs=state)
    def step(x):
        optimizer.update(model, nn.value_and_grad(model, chain)(model, x)[1])

    def watch():
        while not done.is_set():
            first, second = model(1).tolist()
            assert second - first == pytest.approx(1, abs=1e-4)

    with frequent_switches(), ThreadPoolExecutor(1) as pool:
        watcher = pool.submit(watch)
        try:
            for rows in range(1, 60):  # Each is traced anew.
                step(mx.ones((rows, 1)) / rows)
        finally:
            done.set()
        watcher.result()
    assert model(1).tolist() == pytest.approx([1 - 116 / 64, 2 - 116 / 64], abs=1e-4)
