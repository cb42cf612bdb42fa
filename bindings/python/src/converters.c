/* What each annotation accepts, and the reading of integers and lists of them. */
#include "parameters.h"

/* ---- Integers ---- */

static mlx_array pinned(Call *c, PyObject *array) {
  mlx_array value = NO_ARRAY;
  check(c, braze_array_pinned(&value, handle_of(array)));
  return own_array(c, value);
}

PyObject *to_plain(Call *c, PyObject *object) {
  if (c->failed) return NULL;
  return is_array(object) ? own_object(c, give_nested_lists(c, pinned(c, object))) : object;
}

int64_t to_int64(Call *c, PyObject *object) {
  if (!PyLong_CheckExact(object)) object = to_plain(c, object);
  if (c->failed) return 0;
  int64_t value = PyLong_AsLongLong(object);
  return check(c, value == -1 && PyErr_Occurred()) ? value : 0;
}

int to_int(Call *c, PyObject *object) {
  int64_t value = to_int64(c, object);
  if (value == (int)value) return (int)value;
  fail(c, PyExc_OverflowError, "%lld is outside the supported range [%d, %d]", (long long)value, INT_MIN, INT_MAX);
  return 0;
}

Ints items_to_ints(Call *c, PyObject *const *items, Py_ssize_t count) {
  int *values = allocate(c, (size_t)count * sizeof *values);
  for (Py_ssize_t i = 0; i < count && !c->failed; i++) values[i] = to_int(c, items[i]);
  return (Ints){values, c->failed ? 0 : (size_t)count};
}

/* NumPy's and braze's arrays are sequences by type, but one with no axes has no length. */
static bool is_sequence(PyObject *object) {
  if (PyTuple_Check(object) || PyList_Check(object)) return true;
  if (PyLong_Check(object) || PyUnicode_Check(object) || !PySequence_Check(object)) return false;
  if (is_array(object)) return rank_of(handle_of(object)) > 0;
  if (PySequence_Size(object) >= 0) return true;
  PyErr_Clear();
  return false;
}

Ints to_ints(Call *c, PyObject *object) {
  if (c->failed || !is_sequence(object)) return items_to_ints(c, &object, 1);
  object = to_plain(c, object);
  /* A tuple cannot change while an item's __index__ runs. */
  PyObject *tuple = object ? own_object(c, PySequence_Tuple(object)) : NULL;
  return tuple ? items_to_ints(c, PySequence_Fast_ITEMS(tuple), PyTuple_GET_SIZE(tuple)) : (Ints){NULL, 0};
}

mlx_vector_array to_vector(Call *c, PyObject *const *arrays, Py_ssize_t count) {
  mlx_vector_array vector = own_vector(c, mlx_vector_array_new());
  for (Py_ssize_t i = 0; i < count && !c->failed; i++) {
    if (is_array(arrays[i]))
      check(c, mlx_vector_array_append_value(vector, handle_of(arrays[i])));
    else
      fail(c, PyExc_TypeError, "expected arrays, but item %zd is of type %s", i, Py_TYPE(arrays[i])->tp_name);
  }
  return vector;
}

/* ---- Converters ---- */

static bool convert_array(Call *c, PyObject *object, Arg *arg) {
  if (!is_array(object)) return false;
  arg->array = handle_of(object);
  __builtin_prefetch(arg->array.ctx); /* A model's weights are long out of the cache. */
  return true;
}

static bool convert_arrays(Call *c, PyObject *object, Arg *arg) {
  if (!is_sequence(object)) return false;
  PyObject *items = own_object(c, PySequence_Fast(object, "expected a sequence of arrays"));
  if (items) arg->arrays = to_vector(c, PySequence_Fast_ITEMS(items), PySequence_Fast_GET_SIZE(items));
  return true;
}

static bool convert_int(Call *c, PyObject *object, Arg *arg) {
  if (!PyIndex_Check(object)) return false;
  arg->integer = to_int(c, object);
  return true;
}

static bool convert_ints(Call *c, PyObject *object, Arg *arg) {
  arg->is_single = !is_sequence(object);
  if (arg->is_single && !PyIndex_Check(object)) return false;
  arg->ints = to_ints(c, object);
  return true;
}

static bool convert_int_sequence(Call *c, PyObject *object, Arg *arg) {
  return is_sequence(object) && convert_ints(c, object, arg);
}

static bool convert_float(Call *c, PyObject *object, Arg *arg) {
  if (!PyNumber_Check(object) || !(object = to_plain(c, object))) return false;
  arg->real = PyFloat_AsDouble(object);
  return arg->real != -1 || !PyErr_Occurred();
}

static bool convert_bool(Call *c, PyObject *object, Arg *arg) {
  if (!PyBool_Check(object) && (!PyNumber_Check(object) || PyFloat_Check(object))) return false;
  int truth = PyObject_IsTrue(object);
  arg->flag = truth > 0;
  return truth >= 0;
}

static bool convert_text(Call *c, PyObject *object, Arg *arg) {
  Py_ssize_t length;
  if (!PyUnicode_Check(object) || !(arg->text = PyUnicode_AsUTF8AndSize(object, &length))) return false;
  return strlen(arg->text) == (size_t)length || fail(c, PyExc_ValueError, "%R holds a null character", object);
}

static bool convert_dtype(Call *c, PyObject *object, Arg *arg) {
  if (!is_dtype(object)) return false;
  arg->dtype = dtype_code(object);
  return true;
}

/* A host mostly names one stream again and again, and a stream's device never changes. */
static bool accept_stream(Call *c, PyObject *object, Arg *arg) {
  static PyObject *type_number, *last;
  static bool is_gpu;
  if (object != last) {
    if (!type_number && !(type_number = import_name("braze._streams", "type_number"))) return false;
    PyObject *number = own_object(c, PyObject_CallOneArg(type_number, object));
    if (!number || number == Py_None) return false;
    if (last) own_object(c, last);
    last = Py_NewRef(object);
    is_gpu = PyLong_AsLong(number) == MLX_GPU;
  }
  c->stream = device_streams[is_gpu];
  return true;
}

static bool accept_operand(Call *c, PyObject *object, Arg *arg) { return object != Py_None; }
static bool accept_anything(Call *c, PyObject *object, Arg *arg) { return true; }

static const struct {
  const char *annotation;
  Converter *convert;
} converters[] = {
    {"array", convert_array},
    {"Sequence[array]", convert_arrays},
    {"Operand", accept_operand},
    {"int", convert_int},
    {"Ints", convert_ints},
    {"Sequence[int]", convert_int_sequence},
    {"float", convert_float},
    {"bool", convert_bool},
    {"str", convert_text},
    {"Dtype", convert_dtype},
    {"StreamOrDevice", accept_stream},
};

void choose_converter(Parameter *parameter, const char *annotation, size_t length) {
  static const char optional[] = " | None";
  size_t suffix = strlen(optional);
  parameter->takes_none = length > suffix && !memcmp(annotation + length - suffix, optional, suffix);
  if (parameter->takes_none) length -= suffix;
  parameter->convert = accept_anything;
  for (int i = 0; i < COUNT(converters); i++)
    if (strlen(converters[i].annotation) == length && !memcmp(converters[i].annotation, annotation, length))
      parameter->convert = converters[i].convert;
  parameter->takes_none |= parameter->convert == accept_stream;
}
