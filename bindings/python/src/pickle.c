/* Arrays as bytes, and their pickling. */
#include "op.h"

OP("array.__bytes__(self: array, /) -> bytes", "The elements' bytes, in row-major order.") {
  return PyBytes_FromObject(a[0].object);
}

OP("array.__getstate__(self: array, /) -> tuple[bytes, int, tuple[int, ...]]",
   "The bytes, the dtype's number and the shape.") {
  PyObject *bytes = own_object(c, PyBytes_FromObject(a[0].object));
  PyObject *shape = own_object(c, give_ints(c, shape_of(a[0].array)));
  return shape ? Py_BuildValue("OiO", bytes, (int)dtype_of(a[0].array), shape) : NULL;
}

OP("array.__reduce__(self: array, /) -> tuple[Any, ...]", "How to make the array again, under any pickle protocol.") {
  PyObject *make = own_object(c, import_name("copyreg", "__newobj__"));
  PyObject *state = make ? own_object(c, PyObject_CallMethod(a[0].object, "__getstate__", NULL)) : NULL;
  return state ? Py_BuildValue("O(O)O", make, Py_TYPE(a[0].object), state) : NULL;
}

OP("array.__setstate__(self: array, /, state: tuple[Any, ...]) -> None",
   "Take the value that __getstate__ described. MLX's state, a NumPy array and a dtype's number, will do too.") {
  PyObject *data, *extents = NULL;
  int code;
  if (!PyTuple_Check(a[1].object)) return fail(c, PyExc_TypeError, "the state must be a tuple, got %R", a[1].object);
  if (!PyArg_ParseTuple(a[1].object, "Oi|O", &data, &code, &extents)) return NULL;
  if (code < 0 || code >= DTYPE_COUNT) return fail(c, PyExc_ValueError, "%d is not a dtype's number", code);
  mlx_dtype dtype = (mlx_dtype)code, stored = extents ? MLX_UINT8 : dtype == MLX_BFLOAT16 ? MLX_UINT16 : dtype;
  mlx_array x = CALL(mlx_view, to_array(c, data, some_dtype(stored)), dtype);
  if (extents) {
    Ints shape = to_ints(c, extents);
    x = CALL(mlx_reshape, x, SPREAD(shape));
  }
  assign(c, a[0].object, x);
  Py_RETURN_NONE;
}
