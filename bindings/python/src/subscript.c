/* Subscripts, iteration and `.at[]`, as Python sees them. */
#include "op.h"
#include "selection.h"
#include "views.h"

/* ---- Subscripts ---- */

static PyObject *get_subscript(PyObject *self, PyObject *index) {
  Call c;
  begin_call(&c, "index");
  return end_call(&c, give_items(&c, self, index));
}

static mlx_array value_for(Call *c, mlx_array x, PyObject *value) {
  mlx_optional_dtype dtype = some_dtype(dtype_of(x));
  if (!PyLong_Check(value)) return to_array(c, value, dtype);
  return CALL(mlx_astype, operand_like(c, value, dtype.value), dtype.value); /* It must fit. */
}

static int set_subscript(PyObject *self, PyObject *index, PyObject *value) {
  Call c;
  begin_call(&c, "index");
  mlx_array x = handle_of(self);
  if (!value || value == Py_None)
    fail(&c, PyExc_TypeError, "an array's items cannot be deleted or set to None");
  else
    assign(&c, self, set_items(&c, x, index, value_for(&c, x, value)));
  end_call(&c, NULL);
  return c.failed ? -1 : 0;
}

static Py_ssize_t length(PyObject *self) {
  if (rank_of(handle_of(self))) return mlx_array_dim(handle_of(self), 0);
  PyErr_SetString(PyExc_TypeError, "an array with no axes has no length");
  return -1;
}

static PyObject *get_row(PyObject *self, Py_ssize_t row) {
  PyObject *index = PyLong_FromSsize_t(row);
  PyObject *result = index ? get_subscript(self, index) : NULL;
  Py_XDECREF(index);
  return result;
}

/* ---- An array's value with one more object: the state of both an iterator and `.at` ---- */

typedef struct {
  PyObject ob_base;
  PyObject *array; /* A view of its own, so later assignments to the original do not show. */
  PyObject *index;
  Py_ssize_t row;
} Cursor;

static PyObject *new_cursor(PyTypeObject *type, PyObject *array, PyObject *index) {
  Call c;
  begin_call(&c, "index");
  PyObject *copy = end_call(&c, give_whole_view(&c, array));
  Cursor *cursor = copy ? (Cursor *)PyType_GenericAlloc(type, 0) : NULL;
  if (!cursor) return Py_XDECREF(copy), NULL;
  cursor->array = copy;
  cursor->index = Py_XNewRef(index);
  return (PyObject *)cursor;
}

static void cursor_dealloc(PyObject *self) {
  PyTypeObject *type = Py_TYPE(self);
  Py_DECREF(((Cursor *)self)->array);
  Py_XDECREF(((Cursor *)self)->index);
  type->tp_free(self);
  Py_DECREF(type);
}

static PyTypeObject *iterator_type, *at_type;

static PyObject *iterate(PyObject *self) { return length(self) < 0 ? NULL : new_cursor(iterator_type, self, NULL); }

static PyObject *next_row(PyObject *self) {
  Cursor *cursor = (Cursor *)self;
  return cursor->row < length(cursor->array) ? get_row(cursor->array, cursor->row++) : NULL;
}

PyObject *array_at(PyObject *self, void *unused) { return new_cursor(at_type, self, NULL); }

static PyObject *at_subscript(PyObject *self, PyObject *index) {
  return new_cursor(at_type, ((Cursor *)self)->array, index);
}

/* ---- Updates through `.at` ---- */

typedef struct {
  mlx_array x;
  PyObject *index;
  mlx_array value;
} Change;

static Change read_change(Call *c, const Arg *a) {
  Cursor *cursor = (Cursor *)a[0].object;
  if (!Py_IS_TYPE(cursor, at_type)) fail(c, PyExc_TypeError, "needs an ArrayAt, got %s", Py_TYPE(cursor)->tp_name);
  if (!c->failed && !cursor->index) fail(c, PyExc_ValueError, "needs an index, as in x.at[0].%s(1)", c->name);
  if (c->failed) return (Change){0};
  return (Change){handle_of(cursor->array), cursor->index, value_for(c, handle_of(cursor->array), a[1].object)};
}

static mlx_array changed(Call *c, Change change, Update update) {
  return update_items(c, change.x, change.index, change.value, update);
}

static const Update adding = {mlx_slice_update_add, mlx_scatter_add};
static const Update multiplying = {mlx_slice_update_prod, mlx_scatter_prod};

#define AT(name, doc)                                                  \
  OP("ArrayAt." name "(self: ArrayAt, /, value: ArrayInput) -> array", \
     doc " If an index is repeated, every occurrence is applied.")

AT("add", "A new array, with `value` added to the selected items.") {
  return give(c, changed(c, read_change(c, a), adding));
}

AT("subtract", "A new array, with `value` subtracted from the selected items.") {
  Change change = read_change(c, a);
  change.value = CALL(mlx_negative, change.value);
  return give(c, changed(c, change, adding));
}

AT("multiply", "A new array, with the selected items multiplied by `value`.") {
  return give(c, changed(c, read_change(c, a), multiplying));
}

AT("divide", "A new array, with the selected items divided by `value`. Integers are truncated.") {
  Change change = read_change(c, a);
  mlx_array x = change.x;
  if (kind_of(x) >= KIND_FLOAT) {
    change.value = CALL(mlx_reciprocal, change.value);
    return give(c, changed(c, change, multiplying));
  }
  change.x = CALL(mlx_ones_like, x);
  return give(c, CALL(braze_trunc_divide, x, changed(c, change, multiplying)));
}

AT("maximum", "A new array, with the selected items raised to at least `value`.") {
  return give(c, changed(c, read_change(c, a), (Update){mlx_slice_update_max, mlx_scatter_max}));
}

AT("minimum", "A new array, with the selected items lowered to at most `value`.") {
  return give(c, changed(c, read_change(c, a), (Update){mlx_slice_update_min, mlx_scatter_min}));
}

/* ---- Types ---- */

const PyType_Slot index_slots[] = {
    {Py_mp_subscript, get_subscript},
    {Py_mp_ass_subscript, set_subscript},
    {Py_mp_length, length},
    {Py_sq_item, get_row},
    {Py_sq_length, length},
    {Py_tp_iter, iterate},
    {0},
};

static PyTypeObject *add_cursor_type(PyObject *module, const char *name, PyType_Slot *slots) {
  PyType_Spec spec = {name, sizeof(Cursor), 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
  PyTypeObject *type = (PyTypeObject *)PyType_FromSpec(&spec);
  return type && PyModule_AddType(module, type) == 0 ? type : NULL;
}

int add_index_types(PyObject *module) {
  PyType_Slot iterator_slots[] = {{Py_tp_doc, "An iterator over the first axis of an array."},
                                  {Py_tp_dealloc, cursor_dealloc},
                                  {Py_tp_iter, PyObject_SelfIter},
                                  {Py_tp_iternext, next_row},
                                  {0}};
  PyType_Slot at_slots[] = {
      {Py_tp_doc, "The result of `array.at`. Index it, and then call one of its methods, as in `x.at[index].add(1)`."},
      {Py_tp_dealloc, cursor_dealloc},
      {Py_mp_subscript, at_subscript},
      {0}};
  if (!(iterator_type = add_cursor_type(module, "braze.ArrayIterator", iterator_slots))) return -1;
  return (at_type = add_cursor_type(module, "braze.ArrayAt", at_slots)) ? 0 : -1;
}
