"""Threads, the GIL and Ctrl-C."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import braze as mx


def long_product(steps):
    """Identity matrices multiplied together: a lazy chain of many kernels, each of a millisecond or so."""
    x = identity = mx.eye(256)
    for _ in range(steps):
        x = x @ identity
    return x


def during_eval(action):
    """Runs `action` in another thread once kernels are running, which it can see only if eval releases the GIL."""
    before = mx.stats()["plans"] + mx.stats()["plan_hits"]

    def wait():
        while mx.stats()["plans"] + mx.stats()["plan_hits"] == before:
            pass
        action()

    thread = threading.Thread(target=wait)
    thread.start()
    return thread


def interrupt():
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)


@pytest.fixture
def usual_handler():
    """A process that a shell starts in the background ignores SIGINT."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.mark.parametrize("read", [mx.eval, mx.array.tolist, memoryview])
def test_ctrl_c_stops_an_eval(read, usual_handler):
    x = long_product(20_000)
    thread = during_eval(interrupt)
    with pytest.raises(KeyboardInterrupt):
        read(x)
    thread.join()
    with pytest.raises(ValueError, match="until it is evaluated"):
        mx.get_array_buffer_size(x)
    assert long_product(2).sum().item() == 256


@pytest.mark.parametrize("wrap", [lambda f: f, mx.compile, mx.vmap])
@pytest.mark.parametrize("step", [lambda x: x + 1, lambda x: x.at[mx.argmin(x, axis=0)].add(1)])
def test_ctrl_c_stops_an_endless_loop(wrap, step, usual_handler):
    endless = wrap(lambda start: mx.while_loop(lambda x: x.sum() >= 0, step, start + 1))(mx.ones((2, 3)))
    thread = during_eval(interrupt)
    with pytest.raises(KeyboardInterrupt):
        mx.eval(endless)
    thread.join()


def test_an_eval_goes_on_if_the_handler_raises_nothing():
    handled = []
    previous = signal.signal(signal.SIGINT, lambda *_: handled.append((mx.array(1) + 1).item()))
    try:
        mx.eval(long_product(200))
        x = long_product(500).sum()
        thread = during_eval(interrupt)
        assert x.item() == 256
        thread.join()
    finally:
        signal.signal(signal.SIGINT, previous)
    assert handled == [2]


def test_the_holder_of_the_gil_may_wait_for_another_threads_eval():
    size = (long_product(500).sum() / 128).astype(mx.int32)
    shapes = []
    thread = during_eval(lambda: shapes.append(mx.zeros(size).shape))
    mx.eval(size)
    thread.join()
    assert shapes == [(2,)]


def test_threads_share_lazy_arrays_and_compiled_functions():
    shared = mx.array([1.0, 2.0]) * 2
    f = mx.compile(lambda a, n: {n: (a * n).sum()})
    g = mx.grad(lambda a, n: f(a, n)[n])

    def work(thread):
        for n in range(200):
            assert f(shared, n % 7 + thread)[n % 7 + thread].item() == 6 * (n % 7 + thread)
            assert g(shared, n).tolist() == [n, n]

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))


def test_each_thread_gets_its_own_errors():
    def work(extent):
        for _ in range(200):
            with pytest.raises(IndexError, match=f"extent {extent}"):
                mx.eval(mx.zeros(extent)[mx.array([99])])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(1, 5)))


def test_reading_waits_for_async_eval():
    x = long_product(20).sum()
    mx.async_eval({"result": [x], "other": "ignored"})
    assert x.item() == 256


FORK_DURING_A_READ = """
import io, os, signal, threading
import braze as mx

class Slow(io.BytesIO):
    def read(self, size):
        if size == 400:
            begun.set()
            forked.wait()
        return super().read(size)

signal.alarm(120)
file, begun, forked = Slow(), threading.Event(), threading.Event()
mx.save(file, mx.ones(100))
file.seek(0)
threading.Thread(target=lambda: print(mx.load(file, "npy").sum().item())).start()
begun.wait()
if os.fork() == 0:
    os._exit(mx.arange(4).sum().item())
print(os.waitstatus_to_exitcode(os.wait()[1]))
forked.set()
"""


def test_a_fork_does_not_wait_for_a_thread_that_needs_the_gil(python):
    assert python("-c", FORK_DURING_A_READ).split() == ["6", "100.0"]


EXIT_DURING_WORK = """
import threading, time
import braze as mx

def invert():
    while True:
        mx.eval(mx.linalg.inv(many))

many = mx.broadcast_to(mx.random.normal((200, 200)), (300, 200, 200))
mx.async_eval(mx.linalg.inv(many))
threading.Thread(target=invert, daemon=True).start()
time.sleep(0.05)
print("leaving")
"""


def test_the_interpreter_may_exit_with_work_in_flight(python):
    assert python("-c", EXIT_DURING_WORK) == "leaving"
