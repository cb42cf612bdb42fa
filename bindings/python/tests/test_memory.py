"""Requests that cannot fit, and arrays of more than 2**31 elements."""

import numpy as np
import pytest

import braze as mx

CAPPED = """
import os, pickle, resource
os.environ["OPENBLAS_NUM_THREADS"] = "1"
import numpy as np
import braze as mx

mx.set_threads(2)
resource.setrlimit(resource.RLIMIT_AS, (6 << 30, 6 << 30))
side = 1 << 16
ones = mx.broadcast_to(mx.array(1.0), (side, side))
row = mx.arange(side)
requests = [
    lambda: mx.eval(row[:, None] + row),
    lambda: mx.random.normal(ones.shape)[0, 0].item(),
    lambda: mx.eval(mx.compile(lambda a: a @ a)(ones)),
    lambda: mx.eval(mx.grad(lambda a: a.cumsum(0).square().sum())(ones)),
    lambda: mx.eval(ones[row]),
    lambda: repr(mx.sort(ones)),
    lambda: mx.array(np.broadcast_to(np.float32(1), ones.shape)),
    lambda: mx.array([ones, ones]).tolist(),
    lambda: mx.broadcast_to(mx.array(1), (1 << 30,)).tolist(),
    lambda: np.array(ones),
    lambda: memoryview(ones.cumsum(0)),
    lambda: np.from_dlpack(ones.cumsum(0)),
    lambda: pickle.dumps(ones),
]
for number, request in enumerate(requests):
    try:
        request()
    except MemoryError:
        assert (row[:4] * 2).tolist() == [0, 2, 4, 6]
    else:
        raise AssertionError(f"request {number} was met")
print(mx.linalg.inv(2 * mx.eye(20)).sum().item())
"""


def test_under_a_cap_what_cannot_fit_is_a_memory_error(python):
    assert python("-c", CAPPED) == "10.0"


LITTLE_DATA = """
import resource, signal
import braze as mx

signal.alarm(120)  # Turns a hang into a failure.
x = 2 * mx.eye(256)
mx.eval(x)
with open("/proc/self/status") as status:
    used = next(int(line.split()[1]) << 10 for line in status if line.startswith("VmData"))
for doublings in range(24, 37):
    resource.setrlimit(resource.RLIMIT_DATA, (used + (1 << doublings), resource.getrlimit(resource.RLIMIT_DATA)[1]))
    try:
        print(mx.linalg.inv(x).sum().item())
        break
    except MemoryError:
        pass
"""


def test_under_a_cap_on_data_linear_algebra_works_or_is_a_memory_error(python):
    assert python("-c", LITTLE_DATA) == "128.0"


@pytest.fixture(scope="module")
def huge():
    """The last row starts beyond element 2**31."""
    source = np.zeros((32770, 65537), np.uint8)
    source[-1, -3:] = 1, 2, 3
    return mx.from_dlpack(source)


def test_a_huge_array_is_indexed_and_printed(huge):
    assert huge.size == huge.nbytes == 32770 * 65537
    assert huge[-1, -2].item() == 2
    assert huge[32769, 65534:].tolist() == [1, 2, 3]
    assert huge[mx.array([0, -1]), mx.array([-1, -1])].tolist() == [0, 3]
    assert huge.T[::-1][:2, -1].tolist() == [3, 2]
    assert "1, 2, 3]]" in repr(huge)


@pytest.mark.parametrize("export", [memoryview, np.asarray, np.from_dlpack])
def test_a_huge_array_is_exported(huge, export):
    view = export(huge)
    assert (view.nbytes, view.strides, view[32769, 65536]) == (huge.size, (65537, 1), 3)


def test_an_axis_that_is_too_long_is_refused():
    with pytest.raises(OverflowError, match="2147483648"):
        mx.zeros(1 << 31)
    with pytest.raises(OverflowError, match="2147483648"):
        mx.array(np.broadcast_to(np.uint8(1), 1 << 31))
