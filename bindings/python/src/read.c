/* Reading an array's elements as Python numbers, lists and text. */
#include "op.h"

bool read_layout(Call *c, mlx_array x, Layout *layout) {
  mlx_array held = NO_ARRAY;
  check(c, mlx_array_set(&held, x));
  layout->array = own_array(c, held);
  const void *data;
  if (!evaluate_array(c, layout->array) || !check(c, braze_array_layout(&data, layout->strides, held))) return false;
  layout->data = data ? data : "";
  layout->dtype = dtype_of(held);
  layout->shape = shape_of(held);
  return true;
}

static PyObject *give_item(Call *c, mlx_array x) {
  Layout layout;
  size_t size = c->failed ? 1 : mlx_array_size(x);
  if (size != 1) return fail(c, PyExc_ValueError, "only an array of one element is a Python scalar, got %zu", size);
  return read_layout(c, x, &layout) ? load_element(layout.data, layout.dtype) : NULL;
}

/* An axis longer than twice `edge` keeps that many items at each end, around an Ellipsis. */
static PyObject *load_axes(const Layout *layout, const char *data, size_t axis, int64_t edge) {
  if (axis == layout->shape.n) return load_element(data, layout->dtype);
  int64_t step = layout->strides[axis] * dtypes[layout->dtype].size, extent = layout->shape.v[axis];
  int64_t length = Py_MIN(extent, 2 * edge + 1);
  PyObject *list = PyList_New(length);
  for (int64_t i = 0; list && i < length; i++) {
    const char *item = data + (i < edge ? i : extent - length + i) * step;
    bool is_gap = i == edge && extent > 2 * edge;
    PyList_SET_ITEM(list, i, is_gap ? Py_NewRef(Py_Ellipsis) : load_axes(layout, item, axis + 1, edge));
    if (!PyList_GET_ITEM(list, i)) Py_CLEAR(list);
  }
  return list;
}

static PyObject *give_ends(Call *c, mlx_array x, int edge) {
  Layout layout;
  return read_layout(c, x, &layout) ? load_axes(&layout, layout.data, 0, edge) : NULL;
}

PyObject *give_nested_lists(Call *c, mlx_array x) { return give_ends(c, x, INT_MAX); }

OP("_corners(a: array, edge: int) -> Any", "As tolist, but with an Ellipsis for the middle of each long axis.") {
  return give_ends(c, a[0].array, Py_MAX(a[1].integer, 0));
}

OP("array.item(self: array, /) -> Any", "The only element, as a Python number.") { return give_item(c, a[0].array); }

OP("array.tolist(self: array, /) -> Any", "The elements as nested lists, or as a number if there are no axes.") {
  /* Programs turn shapes and widths into lists before they pass them to an op, so integers are pinned here too. */
  if (kind_of(a[0].array) == KIND_INTEGER) return Py_XNewRef(to_plain(c, a[0].object));
  return give_nested_lists(c, a[0].array);
}

/* ---- Conversions ---- */

static PyObject *convert_item(PyObject *self, PyTypeObject *type) {
  Call c;
  begin_call(&c, "convert");
  PyObject *item = own_object(&c, give_item(&c, handle_of(self)));
  return end_call(&c, item ? PyObject_CallOneArg((PyObject *)type, item) : NULL);
}

static PyObject *array_int(PyObject *self) { return convert_item(self, &PyLong_Type); }
static PyObject *array_float(PyObject *self) { return convert_item(self, &PyFloat_Type); }

static int array_bool(PyObject *self) {
  PyObject *truth = convert_item(self, &PyBool_Type);
  int result = truth ? truth == Py_True : -1;
  Py_XDECREF(truth);
  return result;
}

static PyObject *array_index(PyObject *self) {
  mlx_array x = handle_of(self);
  if (rank_of(x) == 0 && kind_of(x) == KIND_INTEGER) return array_int(self);
  return PyErr_Format(PyExc_TypeError, "only an integer array with no axes is an index, got %s with %d",
                      dtypes[dtype_of(x)].name, rank_of(x));
}

OP("array.__complex__(self: array, /) -> complex", "The only element, as a complex number.") {
  return convert_item(a[0].object, &PyComplex_Type);
}

OP("array.__format__(self: array, format_spec: str, /) -> str", "Format an array with no axes as its number.") {
  if (rank_of(a[0].array) == 0) {
    PyObject *item = own_object(c, give_item(c, a[0].array));
    return item ? PyObject_Format(item, a[1].object) : NULL;
  }
  if (*a[1].text) return fail(c, PyExc_TypeError, "the format %R needs an array with no axes", a[1].object);
  return PyObject_Str(a[0].object);
}

static PyObject *array_repr(PyObject *self) {
  PyObject *array_text = import_name("braze._printing", "array_text");
  PyObject *text = array_text ? PyObject_CallOneArg(array_text, self) : NULL;
  Py_XDECREF(array_text);
  return text;
}

const PyType_Slot conversion_slots[] = {
    {Py_nb_int, array_int},     {Py_nb_float, array_float}, {Py_nb_bool, array_bool},
    {Py_nb_index, array_index}, {Py_tp_repr, array_repr},   {0},
};
