"""Dtypes, devices, streams, memory and the array API's namespace."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import braze as mx
from cases import DTYPES, cases

SETUP = f"""
dtypes = [getattr(mx, name) for name in {DTYPES}]
kinds = ["bool", "signed integer", "unsigned integer", "integral", "real floating", "complex floating", "numeric"]
both, info = dtypes + list(mx.DtypeCategory), mx.__array_namespace_info__()
"""

AS_IN_MLX = """
[(repr(t), t.size, hash(t), t == "float32") for t in dtypes], repr(mx.floating), repr(mx.cpu)
[[mx.issubdtype(a, b) for a in both] for b in both]
[[mx.isdtype(t, kind) for t in dtypes] for kind in [*kinds, mx.int8, ("bool", mx.float32)]]
[[(mx.result_type(a, mx.array(1, b)), mx.can_cast(a, b)) for a in dtypes] for b in dtypes]
[(repr(i), i.bits, i.min, i.max, i.eps, i.smallest_normal, i.dtype) for i in map(mx.finfo, dtypes[9:])]
[(repr(i), i.bits, i.min, i.max, i.dtype) for i in map(mx.iinfo, dtypes[1:9])]
info.default_dtypes(), info.dtypes(), info.dtypes(kind="integral"), repr(info.devices()), mx.__array_api_version__
mx.array(1).__array_namespace__() is mx, mx.__version__, mx.e, mx.pi, mx.euler_gamma, mx.inf, mx.newaxis
mx.default_device() == mx.cpu, mx.cpu == mx.Device(mx.cpu), mx.Device(mx.cpu, 1) == mx.cpu, repr(mx.Device(mx.gpu, 2))
mx.is_available(mx.cpu), mx.is_available(mx.gpu), mx.device_count(mx.cpu), mx.device_count(mx.gpu)
list(mx.device_info())
mx.metal.is_available(), mx.cuda.is_available(), mx.cuda.get_arch_list(), mx.device_info(mx.gpu)
x = mx.array([1, 2])
  mx.get_array_buffer_size(x, [x, mx.array([1.0])])
with mx.config.scoped_update(A=2): inner = mx.config.get("A", 0)
  mx.config.update("B", 3)
  inner, mx.config.get("B", 0)
mx.get_array_buffer_size(mx.array(1) + 1)
mx.finfo(mx.int8)
mx.iinfo(mx.bool_)
mx.issubdtype(1, 2)
mx.isdtype(mx.int8, "whole")
mx.result_type()
mx.result_type(1.0)
mx.stream(None)
mx.set_memory_limit(-1)
mx.array(1).__array_namespace__("2021.12")
"""


@pytest.mark.parametrize("source", cases(AS_IN_MLX))
def test_as_in_mlx(oracle, source):
    oracle.check(SETUP + source)


def test_a_stream_context_restores_the_defaults():
    device, outer, inner = mx.default_device(), mx.default_stream(mx.gpu), mx.new_stream(mx.gpu)
    with pytest.raises(KeyError), mx.stream(inner):
        assert (mx.default_device(), mx.default_stream(mx.gpu)) == (mx.gpu, inner)
        assert mx.add(1, 2, stream=inner).item() == 3
        raise KeyError
    assert (mx.default_device(), mx.default_stream(mx.gpu)) == (device, outer)


def test_naming_the_default_device_traces_nothing_again():
    traces = []
    f = mx.compile(lambda x: traces.append(x) or x + 1)
    f(mx.array(1))
    with mx.stream(mx.default_device()):
        f(mx.array(1))
    assert len(traces) == 1


def test_a_thread_local_stream_differs_between_threads():
    local = mx.new_thread_local_stream(mx.cpu)

    def resolve():
        with mx.stream(local):
            mx.synchronize(local)
            return mx.default_stream(mx.cpu)

    with ThreadPoolExecutor(1) as pool:
        assert resolve() == resolve() != pool.submit(resolve).result()


def test_memory_is_counted():
    before = mx.get_active_memory()
    mx.reset_peak_memory()
    x = mx.zeros(1 << 20) + 1
    mx.eval(x)
    assert mx.get_peak_memory() >= mx.get_active_memory() >= before + x.nbytes
    del x
    assert mx.get_active_memory() == before
    mx.clear_cache()
    assert mx.get_cache_memory() == 0


@pytest.mark.parametrize("setter", [mx.set_memory_limit, mx.set_cache_limit])
def test_a_limit_gives_the_previous_one(setter):
    assert setter(setter(1 << 30)) == 1 << 30


def test_the_thread_count_can_be_set():
    before = mx.get_threads()
    mx.set_threads(3)
    assert mx.get_threads() == 3
    mx.set_threads(before)
    with pytest.raises(ValueError, match="got 0"):
        mx.set_threads(0)


def test_running_out_of_memory_is_an_exception():
    with pytest.raises(MemoryError):
        mx.eval(mx.zeros((1 << 30, 1 << 20)) + mx.zeros((1 << 30, 1)))


@pytest.mark.parametrize(
    "call",
    [
        lambda x: mx.fft.stft([1.0], 4),
        lambda x: mx.fft.stft(x, 4, window=[1.0]),
        lambda x: mx.fft.istft(1),
        lambda x: mx.fast.cross_entropy(x, 1),
        lambda x: mx.fast.gated_delta_update(x, x, x, x, x, mask=True),
    ],
)
def test_ops_refuse_what_is_not_an_array(call):
    with pytest.raises(TypeError, match="must be array"):
        call(mx.ones(8))


def test_activations_are_exact_until_int8_is_chosen():
    assert mx.get_activations() == "exact"
    mx.set_activations("int8")
    assert mx.get_activations() == "int8"
    mx.set_activations("exact")
    with pytest.raises(ValueError, match="int4"):
        mx.set_activations("int4")
