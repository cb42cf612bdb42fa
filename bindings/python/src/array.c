/* The array type: its life, its attributes and the methods that are not simply ops. */
#include "op.h"
#include "views.h"

#include <structmember.h>

PyTypeObject *array_type;

/* ---- Making and freeing ---- */

PyObject *wrap_shared(mlx_array x) {
  Array *array = PyObject_New(Array, array_type);
  if (!array) {
    mlx_array_free(x);
    return NULL;
  }
  *array = (Array){array->ob_base, .handle = x};
  if (tracings) record_birth(array);
  return (PyObject *)array;
}

PyObject *wrap_array(mlx_array x) {
  if (!copy_if_on_loan(&x)) return wrap_shared(x);
  mlx_array_free(x);
  return raise_library_error();
}

PyObject *wrap_item(mlx_vector_array vector, size_t index) {
  mlx_array x = NO_ARRAY;
  return mlx_vector_array_get(&x, vector, index) ? raise_library_error() : wrap_array(x);
}

mlx_array item_of(Call *c, mlx_vector_array vector, size_t index) {
  mlx_array x = NO_ARRAY;
  check(c, mlx_vector_array_get(&x, vector, index));
  return own_array(c, x);
}

bool set_handle(Call *c, Array *a, mlx_array x) {
  mlx_array value = NO_ARRAY;
  if (!c->failed && check(c, mlx_array_set(&value, x) || copy_if_on_loan(&value)))
    a->version += a->view ? leave_tree(c, a, value) : check(c, mlx_array_set(&a->handle, value));
  mlx_array_free(value);
  return !c->failed;
}

bool assign(Call *c, PyObject *array, mlx_array x) {
  Array *a = seen_here(array);
  return !c->failed && (!tracings || prepare_to_assign(c, a)) && set_handle(c, a, x);
}

/* Until __init__ or __setstate__ runs, an array is the scalar 0, so that no object lacks a handle. */
static PyObject *array_new(PyTypeObject *type, PyObject *args, PyObject *kwargs) {
  Array *array = (Array *)type->tp_alloc(type, 0);
  if (array && tracings) record_birth(array);
  if (!array || (array->handle = mlx_array_new_float32(0)).ctx) return (PyObject *)array;
  Py_DECREF(array);
  return raise_library_error();
}

OP("array.__init__(self: array, /, val: ArrayInput, dtype: Dtype | None = None) -> None",
   "Copy a number, nested lists or tuples, an array, a buffer or a DLPack exporter.") {
  c->name = "array";
  if (a[1].object == Py_None) return fail(c, PyExc_TypeError, "cannot make an array from None");
  assign(c, a[0].object, to_new_array(c, a[1].object, optional_dtype(a[2])));
  Py_RETURN_NONE;
}

static void array_dealloc(PyObject *self) {
  PyTypeObject *type = Py_TYPE(self);
  Array *array = (Array *)self;
  if (array->view)
    drop_from_tree(array);
  else
    mlx_array_free(array->handle);
  if (array->weak_references) PyObject_ClearWeakRefs(self);
  if (array->proxy) PyMem_Free(array->proxy);
  type->tp_free(self);
  Py_DECREF(type);
}

/* ---- Attributes ---- */

static PyObject *get_shape(PyObject *self, void *unused) {
  Call c;
  begin_call(&c, "shape");
  return end_call(&c, give_ints(&c, shape_of(handle_of(self))));
}

static PyObject *get_dtype(PyObject *self, void *unused) { return give_dtype(mlx_array_dtype(handle_of(self))); }

typedef size_t Measure(mlx_array);
typedef int Unary(mlx_array *, mlx_array, mlx_stream);

static PyObject *get_measure(PyObject *self, void *measure) {
  return PyLong_FromSize_t(((Measure *)measure)(handle_of(self)));
}

static PyObject *get_derived(PyObject *self, void *unary) {
  mlx_array result = NO_ARRAY;
  return ((Unary *)unary)(&result, handle_of(self), default_stream) ? raise_library_error() : wrap_array(result);
}

static PyObject *get_transpose(PyObject *self, void *unused) {
  Call c;
  begin_call(&c, "transpose");
  return end_call(&c, give_view(&c, self, with_axes_reversed, (Ints){0}));
}

static PyObject *get_matrix_transpose(PyObject *self, void *unused) {
  Call c;
  begin_call(&c, "mT");
  return end_call(&c, give_matrix_transpose(&c, self));
}

static PyGetSetDef attributes[] = {
    {"shape", get_shape, NULL, "tuple[int, ...]: The extent of each axis.", NULL},
    {"dtype", get_dtype, NULL, "Dtype: The type of the elements.", NULL},
    {"ndim", get_measure, NULL, "int: The number of axes.", mlx_array_ndim},
    {"size", get_measure, NULL, "int: The number of elements.", mlx_array_size},
    {"itemsize", get_measure, NULL, "int: The bytes in one element.", mlx_array_itemsize},
    {"nbytes", get_measure, NULL, "int: The bytes in all the elements.", mlx_array_nbytes},
    {"real", get_derived, NULL, "array: The real part.", mlx_real},
    {"imag", get_derived, NULL, "array: The imaginary part.", mlx_imag},
    {"T", get_transpose, NULL, "array: The array with its axes reversed.", NULL},
    {"at", array_at, NULL, "ArrayAt: For updates that make a new array, such as x.at[index].add(1).", NULL},
    {"mT", get_matrix_transpose, NULL, "array: The array with its last two axes swapped.", NULL},
    {0},
};

/* ---- Methods ---- */

/* Integers given one by one, or as a single sequence. */
static Ints spread_ints(Call *c, Arg rest) {
  return rest.count == 1 ? to_ints(c, rest.items[0]) : items_to_ints(c, rest.items, rest.count);
}

OP("array.reshape(self: array, /, *shape: Ints, " STREAM ") -> array",
   "The same elements in another shape, given as integers or as one sequence. One extent may be -1.") {
  if (!a[1].count) return fail(c, PyExc_TypeError, "needs a shape");
  return give_view(c, a[0].object, reshaped, spread_ints(c, a[1]));
}

OP("array.transpose(self: array, /, *axes: Ints, " STREAM ") -> array",
   "The axes in another order, given as integers or as one sequence. By default they are reversed.") {
  if (!a[1].count) return give_view(c, a[0].object, with_axes_reversed, (Ints){0});
  return give_view(c, a[0].object, transposed, spread_ints(c, a[1]));
}

ROW("array.astype(self: array, /, dtype: Dtype, " STREAM ") -> array", "The elements converted to another dtype.",
    mlx_astype, a[0].array, a[1].dtype)

OP("array.__copy__(self: array, /) -> array", "A copy in memory of its own.") {
  return give(c, to_new_array(c, a[0].object, ANY_DTYPE));
}

OP("array.__deepcopy__(self: array, /, memo: object) -> array", "A copy in memory of its own.") {
  return give(c, to_new_array(c, a[0].object, ANY_DTYPE));
}

OP("array.__array_namespace__(self: array, /, api_version: str | None = None) -> Any",
   "The module that holds the array API's functions.") {
  if (a[1].object) return fail(c, PyExc_ValueError, "cannot choose a version of the API, got %R", a[1].object);
  return PyImport_ImportModule("braze");
}

/* ---- The type ---- */

/* By identity, as in MLX, although == compares elements. */
static Py_hash_t array_hash(PyObject *self) { return PyBaseObject_Type.tp_hash(self); }

static PyMemberDef members[] = {{"__weaklistoffset__", T_PYSSIZET, offsetof(Array, weak_references), READONLY, NULL},
                                {0}};

static const PyType_Slot own_slots[] = {
    {Py_tp_doc, "An n-dimensional array. Its shape and dtype are known at once, and its elements are computed when "
                "they are needed."},
    {Py_tp_new, array_new},
    {Py_tp_dealloc, array_dealloc},
    {Py_tp_hash, array_hash},
    {Py_tp_getset, attributes},
    {Py_tp_members, members},
    {0},
};

int add_array_type(PyObject *module) {
  const PyType_Slot *parts[] = {own_slots, operator_slots, conversion_slots, buffer_slots, index_slots};
  PyType_Slot slots[80] = {{0}}, *next = slots;
  for (int i = 0; i < COUNT(parts); i++)
    for (const PyType_Slot *slot = parts[i]; slot->slot; slot++) *next++ = *slot;
  PyType_Spec spec = {"braze.array", sizeof(Array), 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
  array_type = (PyTypeObject *)PyType_FromSpec(&spec);
  return array_type ? PyModule_AddType(module, array_type) : -1;
}
