/* Arrays from Python's numbers and nested lists, and the weak typing of operands. */
#include "array.h"

static bool is_nested(PyObject *object) { return PyList_Check(object) || PyTuple_Check(object); }

static mlx_array cast(Call *c, mlx_array x, mlx_optional_dtype dtype) {
  return dtype.has_value && dtype_of(x) != dtype.value ? CALL(mlx_astype, x, dtype.value) : x;
}

static mlx_array from_number(Call *c, const Number *number, mlx_dtype dtype) {
  uint64_t element;
  store_number(c, &element, dtype, number);
  return own_array(c, mlx_array_new_data(&element, NULL, 0, dtype));
}

static mlx_array copy_of(Call *c, mlx_array x) {
  mlx_array held = own_array(c, detach(c, x)), copy = NO_ARRAY;
  if (c->failed) return NO_ARRAY;
  PyThreadState *thread = PyEval_SaveThread(); /* It may evaluate. */
  int status = braze_array_copy(&copy, held, c->stream);
  PyEval_RestoreThread(thread);
  check(c, status);
  return own_array(c, copy);
}

static mlx_array refuse(Call *c, PyObject *object) {
  fail(c, PyExc_ValueError, "cannot make an array from an object of type %s", Py_TYPE(object)->tp_name);
  return NO_ARRAY;
}

/* ---- Nested lists ---- */

/* Lists that hold only numbers are read in two passes, neither of which runs Python code. */
typedef struct {
  int rank;
  int shape[MAX_RANK];
  size_t count;
  bool has_others; /* Some item is neither a list nor a number. */
  mlx_dtype dtype;
  char *next;
} Nest;

static void measure(Call *c, Nest *nest, PyObject *object) {
  for (; is_nested(object); object = PySequence_Fast_GET_ITEM(object, 0)) {
    Py_ssize_t length = PySequence_Fast_GET_SIZE(object);
    if (nest->rank == MAX_RANK || length > INT_MAX) {
      fail(c, PyExc_ValueError, "lists may be nested %d deep and hold %d items", MAX_RANK, INT_MAX);
      return;
    }
    nest->shape[nest->rank++] = (int)length;
    if (!length) return;
  }
}

static void widen(Nest *nest, mlx_dtype dtype) {
  static const int generality[DTYPE_COUNT] = {
      [MLX_INT32] = 1, [MLX_INT64] = 2, [MLX_UINT64] = 3, [MLX_FLOAT32] = 4, [MLX_COMPLEX64] = 5};
  if (!nest->count++ || generality[dtype] > generality[nest->dtype]) nest->dtype = dtype;
}

static void survey(Call *c, Nest *nest, PyObject *object, int axis) {
  Number number;
  if (is_nested(object)) {
    Py_ssize_t length = PySequence_Fast_GET_SIZE(object);
    if (axis == nest->rank || length != nest->shape[axis])
      fail(c, PyExc_ValueError, "the lists are ragged: one of %zd items does not fit axis %d", length, axis);
    for (Py_ssize_t i = 0; i < length && !c->failed && !nest->has_others; i++)
      survey(c, nest, PySequence_Fast_GET_ITEM(object, i), axis + 1);
  } else if (!read_number(c, object, &number)) {
    nest->has_others = true;
  } else if (axis < nest->rank) {
    fail(c, PyExc_ValueError, "the lists are ragged: %R stands where axis %d needs a list", object, axis);
  } else {
    widen(nest, natural_dtype(&number));
  }
}

static void fill(Call *c, Nest *nest, PyObject *object) {
  Number number;
  if (is_nested(object)) {
    for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(object); i++)
      fill(c, nest, PySequence_Fast_GET_ITEM(object, i));
  } else if (read_number(c, object, &number)) {
    store_number(c, nest->next, nest->dtype, &number);
    nest->next += dtypes[nest->dtype].size;
  }
}

static mlx_array stack_items(Call *c, PyObject *object, mlx_optional_dtype dtype) {
  if (!check(c, Py_EnterRecursiveCall(" while making an array"))) return NO_ARRAY;
  PyObject *items = own_object(c, PySequence_Tuple(object));
  mlx_vector_array parts = own_vector(c, mlx_vector_array_new());
  for (Py_ssize_t i = 0; !c->failed && i < PyTuple_GET_SIZE(items); i++)
    check(c, mlx_vector_array_append_value(parts, to_array(c, PyTuple_GET_ITEM(items, i), dtype)));
  Py_LeaveRecursiveCall();
  mlx_array stacked = CALL(mlx_stack, parts);
  return c->failed || PyTuple_GET_SIZE(items) > 1 ? stacked : copy_of(c, stacked); /* A stack of one is a view. */
}

static mlx_array from_lists(Call *c, PyObject *object, mlx_optional_dtype dtype) {
  Nest nest = {.dtype = MLX_FLOAT32};
  measure(c, &nest, object);
  if (!c->failed) survey(c, &nest, object, 0);
  if (nest.has_others) return stack_items(c, object, dtype);
  if (dtype.has_value) nest.dtype = dtype.value;
  char *data = nest.next = allocate(c, nest.count * (size_t)dtypes[nest.dtype].size);
  if (!data) return NO_ARRAY;
  fill(c, &nest, object);
  return own_array(c, mlx_array_new_data(data, nest.shape, nest.rank, nest.dtype));
}

/* ---- Anything ---- */

static mlx_array from_protocol(Call *c, PyObject *object, mlx_optional_dtype dtype) {
  if (PyObject_HasAttrString(object, "__mlx_array__")) {
    PyObject *array = own_object(c, PyObject_CallMethod(object, "__mlx_array__", NULL));
    return array && is_array(array) ? cast(c, handle_of(array), dtype) : refuse(c, object);
  }
  return PyObject_HasAttrString(object, "__dlpack__") ? from_dlpack(c, object, dtype) : refuse(c, object);
}

mlx_array to_array(Call *c, PyObject *object, mlx_optional_dtype dtype) {
  Number number;
  if (c->failed) return NO_ARRAY;
  if (is_array(object)) return cast(c, handle_of(object), dtype);
  if (is_nested(object)) return from_lists(c, object, dtype);
  if (read_number(c, object, &number))
    return from_number(c, &number, dtype.has_value ? dtype.value : natural_dtype(&number));
  if (c->failed) return NO_ARRAY;
  return PyObject_CheckBuffer(object) ? from_buffer(c, object, dtype) : from_protocol(c, object, dtype);
}

mlx_array to_new_array(Call *c, PyObject *object, mlx_optional_dtype dtype) {
  return is_array(object) ? cast(c, copy_of(c, handle_of(object)), dtype) : to_array(c, object, dtype);
}

/* ---- Operands ---- */

bool is_operand(PyObject *object) {
  if (is_array(object) || PyLong_Check(object) || PyFloat_Check(object) || PyComplex_Check(object)) return true;
  if (PyObject_CheckBuffer(object)) return !PyBytes_Check(object);
  return PyObject_HasAttrString(object, "__mlx_array__") || PyObject_HasAttrString(object, "__dlpack__");
}

mlx_array operand(Call *c, PyObject *object) {
  if (!object) return NO_ARRAY;
  if (is_array(object)) return handle_of(object);
  return is_nested(object) ? refuse(c, object) : to_array(c, object, ANY_DTYPE);
}

static mlx_array weak_number(Call *c, PyObject *object, const Number *number, mlx_dtype like) {
  if (number->kind > dtypes[like].kind) return from_number(c, number, natural_dtype(number));
  if (dtypes[like].kind == KIND_INTEGER && !fits(number, like))
    fail(c, PyExc_ValueError, "converting %R to %s would overflow", object, dtypes[like].name);
  return from_number(c, number, like);
}

mlx_array operand_like(Call *c, PyObject *object, mlx_dtype like) {
  Number number;
  if (!object || is_array(object)) return operand(c, object);
  if (read_number(c, object, &number)) return weak_number(c, object, &number, like);
  if (c->failed || !PyObject_CheckBuffer(object)) return operand(c, object);
  mlx_array x = operand(c, object);
  /* Read again, since float64 was narrowed the first time. */
  if (like == MLX_FLOAT64 && dtype_of(x) == MLX_FLOAT32) return to_array(c, object, some_dtype(like));
  return kind_of(x) > dtypes[like].kind ? x : cast(c, x, some_dtype(like));
}

Pair operand_pair(Call *c, PyObject *a, PyObject *b) {
  if (is_array(a)) return (Pair){handle_of(a), is_array(b) ? handle_of(b) : operand_like(c, b, dtype_of(handle_of(a)))};
  if (is_array(b)) return (Pair){operand_like(c, a, dtype_of(handle_of(b))), handle_of(b)};
  mlx_array first = operand(c, a);
  return (Pair){first, operand(c, b)};
}
