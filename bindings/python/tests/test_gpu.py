"""Where ops run when there is a GPU, and what NumPy's views then see."""

import numpy as np
import pytest

import braze as mx

pytestmark = pytest.mark.skipif(not mx.cuda.is_available(), reason="there is no GPU")


def gpu_steps(make):
    before = mx.stats()["gpu_steps"]
    mx.eval(make())
    return mx.stats()["gpu_steps"] - before


def test_the_gpu_is_the_default_and_describes_itself():
    assert mx.default_device() == mx.gpu
    assert mx.is_available(mx.gpu) and not mx.is_available(mx.Device(mx.gpu, 1))
    assert mx.device_info()["total_memory"] >= 1 << 30
    assert "total_memory" not in mx.device_info(mx.cpu)


def test_an_argument_or_a_context_chooses_the_device():
    x = mx.array([1.0, 2.0])
    assert gpu_steps(lambda: x + x) == 1
    assert gpu_steps(lambda: mx.add(x, x, stream=mx.cpu)) == 0
    with mx.stream(mx.cpu):
        assert gpu_steps(lambda: x + x) == 0
        assert gpu_steps(lambda: mx.add(x, x, stream=mx.new_stream(mx.gpu))) == 1


def test_a_compiled_function_follows_the_default_device():
    f, x = mx.compile(lambda x: x * x + 1), mx.array([1.0, 2.0])
    assert gpu_steps(lambda: f(x)) == 1
    with mx.stream(mx.cpu):
        assert gpu_steps(lambda: f(x)) == 0
    assert gpu_steps(lambda: f(x)) == 1


def test_writes_through_a_view_reach_the_gpu():
    x = mx.arange(3.0) + 1
    view = np.asarray(x)
    assert x.sum().item() == 6
    view[0] = 10
    assert x.sum().item() == 15
    view[1] = 20
    del view
    assert x.sum().item() == 33
