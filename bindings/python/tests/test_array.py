"""The array type: construction, operators, conversions and text. Each line of a table is compared with MLX."""

import copy
import gc
import itertools
import operator
import pickle
import weakref

import numpy as np
import pytest

import braze as mx
from cases import DTYPES, cases

SETUP = """
A = mx.array
b, u, i, f = A([True, False]), A([1, 2], mx.uint8), A([1, -7]), A([1.5, 2])
h, d, m = f.astype(mx.float16), A([1, 2], mx.float64), A([[1, 2, 3], [4, 5, 6]])
"""

CONSTRUCTION = """
A(True), A(2), A(2**31), A(2.5), A(1j), A([]), A([[], []]), A([True, 2]), A([1, 2**40]), A([1, 2.5]), A([1j, 2])
A(((1, 2), [3, 4])), A(val=1, dtype=mx.int8), A(d), A(i, mx.float16), A(b"ab"), A(bytearray(b"ab"))
A(300, mx.uint8), A([300, -1], mx.uint8), A(-1.7, mx.int32), A([0.1], mx.float64)
A(1j, mx.float32), A([2, 0], mx.bool_)
A([0.1, 1e-7, 65519.0, 65520.0, -1e9, 2049], mx.float16), A([0.1, 257, 259, float("nan"), 3.4e38], mx.bfloat16)
A([i, i]), A([i, [1.5, 2]]), A([h[0], 1.0]), A([u[0], 1]), A([[i[0], 2], [3, 4]], mx.int8)
A(np.float64(1)), A(np.int64(1)), A(np.bool_(True)), A(np.ones(2)), A(np.ones(2), mx.float64), A(np.ones(2, complex))
A(type("Wrapper", (), {"__mlx_array__": lambda self: i})()), mx.asarray([1, 2], mx.int8), mx.asarray(i, copy=True)
A([1, [2]])
A([[1], 2])
A([[1], [2, 3]])
A([None])
A("text")
A(range(3))
A(None)
A()
A([1], np.float32)
mx.asarray([1], copy=False)
"""

SCALARS = """
b + 1, b + True, b * 2.5, u + 255, i + True, i + 1.5, h + 1.5, h + 1j, d + 0.1, f + 2**40, 2 - u, 2 / i, 2**f, 7 % i
i + np.array([1, 2]), h + np.float32(1), h + np.float64(1), u + np.int64(1), i // 2, -7 // i, i // -2, f // 2
~b, ~i, -i, +i, abs(i), i << 1, i >> 1, i & 3, i | 3, i ^ 3, b & b, f @ f, 1 < i, i == 1, i != 1, i >= f
i == [1, -7], i != "text", 1 in i, 5 in i
u + 256
u + -1
i + 2**31
u == 300
i + [1, 2]
i + "text"
i + None
i < None
f @ 2
f & 1
~f
-b
pow(i, 2, 3)
i + m
"""

IN_PLACE = """
i += 1.5
h += f
i -= m[:, :2]
i *= 2
f /= 2
i /= 2
i //= 2
i %= 3
f @= f
f **= 2
u &= i
i |= 4
i ^= 4
i <<= 1
i >>= 1
i += None
"""

READING = """
m.shape, m.ndim, m.size, m.itemsize, m.nbytes, m.dtype, len(m), m.T, m.mT, A(1 + 2j).real, A(1 + 2j).imag, list(m)
m.tolist(), m.T[::-1].tolist(), A(2.5).tolist(), b.tolist(), h.tolist(), A([1j]).tolist(), A([[3]]).item()
int(A([1.7])), float(A([[1]])), complex(A(1)), bool(A(0.0)), bool(A(1j)), [1, 2][A(1)], bytes(i), bytes(m.T)
m.reshape(3, 2), m.reshape((-1,)), m.reshape([1, 6]), m.transpose(), m.transpose(0, 1)
m.transpose((1, 0)), m.sum(1)
f"{A(1.5):.2f} {A(1.5)} {f}", repr(b), str(m), repr(A(1 - 2.5j)), repr(A([[], []])), repr(A([1 / 3], mx.float64))
repr(A([1 / 3, 1e10, 1e-7, mx.nan, -mx.inf])), repr(A(np.arange(392).reshape(7, 7, 8))), repr(h.astype(mx.bfloat16))
with mx.printoptions(precision=2): text = repr(f), repr(A(1 + 0.5j)), repr(i), mx.get_printoptions().precision
  text, repr(f)
bool(i)
i.item()
float(A(1j))
[1, 2][A(1.0)]
[1, 2][A([1])]
len(A(1))
iter(A(1))
f"{f:.2f}"
f.mT
m.reshape(4)
"""


@pytest.mark.parametrize("source", cases(CONSTRUCTION + SCALARS + READING))
def test_as_in_mlx(oracle, source):
    oracle.check(SETUP + source, rtol=1e-6, atol=0)


@pytest.mark.parametrize("statement", cases(IN_PLACE))
def test_an_in_place_operator_changes_the_object(oracle, statement):
    oracle.check(f"{SETUP}alias = {statement[0]}; {statement}\nalias, alias is {statement[0]}")


def test_scalars_are_weak_for_every_dtype(oracle):
    for dtype, scalar in itertools.product(DTYPES, ["True", "3", "2.5", "1j"]):
        oracle.check(f"x = mx.array([1, 0], mx.{dtype})\nx * {scalar}, {scalar} + x")


@pytest.mark.parametrize("dtype", ["int8", "int32", "int64"])
def test_floor_division_and_remainder_are_pythons(dtype):
    a, b = np.meshgrid(np.arange(-128, 128, dtype=dtype), np.array([-128, -7, -2, 1, 3, 127], dtype))
    for op in (operator.floordiv, operator.mod):
        np.testing.assert_array_equal(op(mx.array(a), mx.array(b)), op(a, b))
    assert (mx.array([-3, 0, 3]) // 0).tolist() == [0, 0, 0]


def test_integers_beyond_int64():
    assert mx.array([2**64 - 1]).tolist() == [2**64 - 1]
    assert (mx.array(1.0) * 2**70).item() == 2.0**70
    for make in (lambda: mx.array(2**64), lambda: mx.array(1) + 2**70):
        with pytest.raises(ValueError, match=r"fit|overflow"):
            make()


def test_a_numpy_operand_is_not_truncated():
    assert (mx.array([1]) + np.array([0.5])).tolist() == [1.5]
    assert (mx.array([0.0], mx.float64) + np.array([0.1])).tolist() == [0.1]


def test_other_types_get_their_turn():
    class Other:
        def __radd__(self, other):
            return "reflected"

    assert mx.array(1) + Other() == "reflected"
    assert (mx.array(1) == None) is False  # noqa: E711


def test_lists_that_contain_themselves_are_errors():
    loop = [mx.array(1)]
    loop.append(loop)
    with pytest.raises(RecursionError):
        mx.array(loop)
    with pytest.raises(RecursionError):
        mx.eval(loop)
    del loop[0]
    with pytest.raises(ValueError, match="nested"):
        mx.array(loop)


@pytest.mark.parametrize("dtype", DTYPES)
def test_pickling_and_copying(dtype):
    x = mx.array([[1, 0, 1], [0, 0, 1]], getattr(mx, dtype))
    for original in (x, x.T, x[0, 0], x[:0]):
        for duplicate in (pickle.loads(pickle.dumps(original)), copy.copy(original), copy.deepcopy(original)):
            assert (duplicate.dtype, duplicate.shape, duplicate.tolist()) == (
                x.dtype,
                original.shape,
                original.tolist(),
            )
            duplicate[...] = 0
    assert pickle.loads(pickle.dumps(x, protocol=0)).tolist() == [[1, 0, 1], [0, 0, 1]]
    assert pickle.loads(pickle.dumps(x.dtype)) is copy.deepcopy(x.dtype) is x.dtype


def test_mlxs_pickles_load(oracle):
    loaded = pickle.loads(oracle.run("__import__('pickle').dumps([mx.array([1.5], mx.bfloat16), mx.array([[2, 3]])])"))
    assert [(a.dtype, a.tolist()) for a in loaded] == [(mx.bfloat16, [1.5]), (mx.int32, [[2, 3]])]


def test_subclasses_and_weak_references():
    class Tagged(mx.array):
        def __init__(self, value, tag):
            super().__init__(value)
            self.tag = tag

    x = Tagged([1, 2], "name")
    assert ((x + x).tolist(), x.tag, {x: 1}[x]) == ([2, 4], "name", 1)
    reference = weakref.ref(x)
    del x
    gc.collect()
    assert reference() is None
