"""Memory that is shared with other libraries, or copied from them."""

import array
import ctypes
import hashlib

import numpy as np
import pytest

import braze as mx
from cases import DTYPES

VIEWS = [lambda a: a, lambda a: a.T, lambda a: a[::-1, ::2], lambda a: a[1, 2, ...], lambda a: a[:0]]


@pytest.mark.parametrize("name", [name for name in DTYPES if name != "bfloat16"])
def test_both_protocols_both_ways(name):
    data, dtype = (np.arange(12).reshape(3, 4) % 5).astype(name), getattr(mx, name)
    for view in VIEWS:
        expected = view(data)
        for exported in (np.array, np.asarray, np.from_dlpack, mx.array.__array__):
            np.testing.assert_array_equal(exported(view(mx.array(data, dtype))), expected, strict=True)
        for imported in (mx.array(expected), mx.from_dlpack(expected), mx.from_dlpack(expected.__dlpack__())):
            assert imported.dtype == (mx.float32 if name == "float64" else dtype)
            assert (imported.shape, imported.tolist()) == (expected.shape, expected.tolist())


def test_unusual_buffers():
    assert mx.array(np.array([1.5, -2], ">f4")).tolist() == [1.5, -2]
    assert mx.array(np.array([1 + 2j], ">c16")).tolist() == [1 + 2j]
    assert mx.array(np.broadcast_to(np.int16([1, 2]), (2, 2))).tolist() == [[1, 2], [1, 2]]
    assert mx.array(np.frombuffer(b"\0\1\0\0\0", np.int32, offset=1)).tolist() == [1]
    assert mx.array(array.array("l", [3])).dtype == mx.int64
    assert mx.array((ctypes.c_float * 2)(1, 2)).tolist() == [1, 2]
    assert mx.array([np.float32(1), np.float32(2)]).tolist() == [1, 2]
    for unusable in (np.array(["text"]), np.array([None]), np.zeros(1, np.longdouble)):
        with pytest.raises(ValueError, match="format"):
            mx.array(unusable)


def test_bfloat16_crosses_by_dlpack():
    x = mx.array([1.5, -2], mx.bfloat16)
    again = mx.from_dlpack(x.__dlpack__(max_version=(1, 0)))
    assert (again.dtype, again.tolist(), bytes(x)) == (mx.bfloat16, [1.5, -2], b"\xc0\x3f\x00\xc0")


def test_imports_are_copies():
    data = np.ones(3, np.float32)
    copies = [mx.array(data), mx.asarray(data), mx.from_dlpack(data)]
    data[:] = 0
    assert [x.tolist() for x in copies] == [[1, 1, 1]] * 3


def test_exports_share_memory_and_keep_real_strides():
    x = mx.array([[1, 2, 3], [4, 5, 6]])
    assert memoryview(x.T).strides == (4, 12)
    np.asarray(x)[0, 0] = 9
    assert x[0, 0].item() == 9
    assert np.shares_memory(np.from_dlpack(x), np.asarray(x))
    assert not np.shares_memory(np.from_dlpack(x, copy=True), np.asarray(x))


def test_a_constant_array_is_lent_with_an_element_for_each_place():
    x = mx.zeros((2, 2))
    np.asarray(x)[0, 0] = 1
    assert x.tolist() == [[1, 0], [0, 0]]
    assert np.from_dlpack(mx.zeros(3)).strides == (4,)


def test_a_reader_that_needs_rows_gets_them():
    x = mx.array([[1, 2], [3, 4]]).T
    assert hashlib.sha1(x).digest() == hashlib.sha1(np.int32([1, 3, 2, 4])).digest()


@pytest.mark.parametrize("export", [np.asarray, np.from_dlpack])
def test_an_export_outlives_its_array_and_then_frees_it(export):
    before = mx.get_active_memory()
    x = mx.zeros(100_000) + 1
    view = export(x)
    x[0] = 5
    mx.eval(x)
    del x
    assert view.sum() == 100_000
    del view
    assert mx.get_active_memory() == before


def test_an_unclaimed_capsule_frees_its_array():
    before = mx.get_active_memory()
    (mx.zeros(100_000) + 1).__dlpack__()
    assert mx.get_active_memory() == before


def test_numpy_sees_an_error_in_evaluation():
    with pytest.raises(IndexError):
        np.array(mx.array([1])[mx.array([5])])


def test_numpy_is_told_when_a_copy_cannot_be_avoided():
    x = mx.array([1, 2])
    assert np.shares_memory(x.__array__(np.int32, copy=False), np.asarray(x))
    assert x.__array__(np.float32).tolist() == [1, 2]
    with pytest.raises(ValueError, match="copy=False"):
        x.__array__(np.float32, copy=False)


def test_any_byte_but_zero_is_true():
    odd = np.uint8([0, 2, 255]).view(bool)
    for x in (mx.array(odd), mx.from_dlpack(odd), mx.array(odd[::-1])):
        assert x.sum().item() == 2


# ---- As a C extension sees them ----


def c_function(name, result, *parameters):
    return ctypes.PYFUNCTYPE(result, *parameters)((name, ctypes.pythonapi))


def fields(kind, names):
    return [(name, kind) for name in names.split()]


class View(ctypes.Structure):
    _fields_ = (
        fields(ctypes.c_ssize_t, "buf obj len itemsize")
        + fields(ctypes.c_int, "readonly ndim")
        + fields(ctypes.c_void_p, "format shape strides suboffsets internal")
    )


class Tensor(ctypes.Structure):
    _fields_ = (
        fields(ctypes.c_void_p, "data")
        + fields(ctypes.c_int32, "device_type device_id rank")
        + fields(ctypes.c_uint16, "code_and_bits lanes")
        + fields(ctypes.POINTER(ctypes.c_int64), "shape strides")
        + fields(ctypes.c_uint64, "byte_offset")
    )


def tensor_in(capsule):
    get_pointer = c_function("PyCapsule_GetPointer", ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    return Tensor.from_address(get_pointer(capsule, b"dltensor"))


def test_the_buffer_of_a_scalar_has_no_shape():
    view, all_fields = View(), 0x11C
    get_buffer = c_function("PyObject_GetBuffer", ctypes.c_int, ctypes.py_object, ctypes.POINTER(View), ctypes.c_int)
    get_buffer(mx.array(1), view, all_fields)
    assert (view.len, view.ndim, view.shape, view.strides) == (4, 0, None, None)
    c_function("PyBuffer_Release", None, ctypes.POINTER(View))(view)


def test_an_empty_tensor_has_no_data():
    capsule = mx.zeros((2, 0)).__dlpack__()
    assert tensor_in(capsule).data is None
    assert mx.from_dlpack(capsule).shape == (2, 0)


def test_a_capsule_that_is_given_back_frees_its_array():
    before, name = mx.get_active_memory(), b"dltensor"
    capsule = (mx.zeros(100_000) + 1).__dlpack__()
    c_function("PyCapsule_SetName", ctypes.c_int, ctypes.py_object, ctypes.c_char_p)(capsule, name)
    del capsule
    assert mx.get_active_memory() == before


def test_a_tensor_may_have_an_offset_and_no_strides():
    capsule = mx.arange(6).reshape(3, 2).__dlpack__()
    tensor = tensor_in(capsule)
    tensor.shape[0], tensor.strides, tensor.byte_offset = 2, None, 8
    assert mx.from_dlpack(capsule).tolist() == [[2, 3], [4, 5]]


@pytest.mark.parametrize(
    ("field", "value", "words"),
    [("data", None, "null"), ("device_type", 2, "device type 2"), ("lanes", 4, "4 lanes"), ("rank", -1, "-1")],
)
def test_a_tensor_that_cannot_be_read_is_refused(field, value, words):
    capsule = mx.arange(6).reshape(3, 2).T.__dlpack__()
    setattr(tensor_in(capsule), field, value)
    with pytest.raises(ValueError, match=words):
        mx.from_dlpack(capsule)
