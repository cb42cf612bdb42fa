/* The buffer protocol, both ways, and the copying of other libraries' memory. */
#include "op.h"

/* ---- Copying in ---- */

bool set_foreign_rank(Call *c, Foreign *memory, int rank) {
  if (rank < 0 || rank > MAX_RANK)
    return fail(c, PyExc_ValueError, "an array has 0 to %d axes, got %d", MAX_RANK, rank);
  memory->rank = rank;
  return true;
}

void set_foreign_extent(Call *c, Foreign *memory, int axis, int64_t extent) {
  if (extent < 0 || extent > INT_MAX)
    fail(c, PyExc_OverflowError, "the extent %lld is not between 0 and %d", (long long)extent, INT_MAX);
  memory->shape[axis] = (int)extent;
}

/* The products wrap, since a stride may be anything where no step is taken. */
void set_foreign_strides(Foreign *memory, const int64_t *strides, int64_t unit, int64_t itemsize) {
  uint64_t dense = (uint64_t)itemsize;
  for (int axis = memory->rank - 1; axis >= 0; dense *= (uint64_t)memory->shape[axis--])
    memory->strides[axis] = (int64_t)(strides ? (uint64_t)strides[axis] * (uint64_t)unit : dense);
}

static void reverse_bytes(char *bytes, int size) {
  for (char *end = bytes + size - 1; bytes < end; bytes++, end--) {
    char first = *bytes;
    *bytes = *end;
    *end = first;
  }
}

static void copy_element(char *to, const char *from, const Foreign *memory) {
  int size = dtypes[memory->dtype].size, parts = memory->dtype == MLX_COMPLEX64 ? 2 : 1;
  int part_size = memory->is_complex128 ? (int)sizeof(double) : size / parts;
  double element[2];
  memcpy(element, from, (size_t)parts * (size_t)part_size);
  for (int i = 0; memory->is_swapped && i < parts; i++) reverse_bytes((char *)element + i * part_size, part_size);
  float narrow[] = {memory->is_complex128 ? (float)element[0] : 0, memory->is_complex128 ? (float)element[1] : 0};
  memcpy(to, memory->is_complex128 ? (void *)narrow : element, (size_t)size);
}

static bool is_native(const Foreign *memory) { return !memory->is_swapped && !memory->is_complex128; }

/* The bytes in the axes from `axis` on, if they can be copied as they lie, and otherwise -1. */
static int64_t dense_bytes(const Foreign *memory, int axis) {
  int64_t bytes = dtypes[memory->dtype].size;
  for (int i = memory->rank - 1; i >= axis; bytes *= memory->shape[i--])
    if (memory->shape[i] > 1 && memory->strides[i] != bytes) return -1;
  return is_native(memory) ? bytes : -1;
}

/* Gives the end of what it wrote. */
static char *copy_axes(char *to, const char *from, const Foreign *memory, int axis) {
  if (axis == memory->rank) {
    copy_element(to, from, memory);
    return to + dtypes[memory->dtype].size;
  }
  int64_t block = dense_bytes(memory, axis + 1);
  for (int i = 0; i < memory->shape[axis]; i++, from += memory->strides[axis])
    to = block < 0 ? copy_axes(to, from, memory, axis + 1) : (char *)memcpy(to, from, (size_t)block) + block;
  return to;
}

static const char *densify(Call *c, const Foreign *memory) {
  size_t bytes = (size_t)dtypes[memory->dtype].size;
  for (int axis = 0; axis < memory->rank; axis++)
    if (__builtin_mul_overflow(bytes, (size_t)memory->shape[axis], &bytes)) bytes = SIZE_MAX;
  if (bytes && !memory->data) return (char *)fail(c, PyExc_ValueError, "got a null pointer to %zu bytes", bytes);
  if (!bytes || dense_bytes(memory, 0) >= 0) return memory->data;
  char *dense = allocate(c, bytes);
  if (dense) copy_axes(dense, memory->data, memory, 0);
  return dense;
}

mlx_array from_foreign(Call *c, const Foreign *memory, mlx_optional_dtype dtype) {
  const char *data = c->failed ? NULL : densify(c, memory);
  if (c->failed) return NO_ARRAY;
  mlx_array x = own_array(c, mlx_array_new_data(data, memory->shape, memory->rank, memory->dtype));
  mlx_dtype wanted = dtype.has_value ? dtype.value : memory->dtype == MLX_FLOAT64 ? MLX_FLOAT32 : memory->dtype;
  if (wanted == memory->dtype) return x;
  /* At once, so that the array is as ready as any other that was made from data, and holds only its own bytes. */
  x = CALL(mlx_astype, x, wanted);
  return evaluate_array(c, x) ? x : NO_ARRAY;
}

static bool read_format(Foreign *memory, const char *format, Py_ssize_t size) {
  memory->is_swapped = *format == '>' || *format == '!';
  format += strspn(format, "@=<>!^");
  if (!strcmp(format, "l") || !strcmp(format, "n")) format = size == 8 ? "q" : "i";
  if (!strcmp(format, "L") || !strcmp(format, "N")) format = size == 8 ? "Q" : "I";
  memory->is_complex128 = !strcmp(format, "Zd") || !strcmp(format, "D"); /* The latter is the struct module's. */
  if (memory->is_complex128 || !strcmp(format, "F")) format = "Zf";
  for (memory->dtype = 0; memory->dtype < (mlx_dtype)DTYPE_COUNT; memory->dtype++)
    if (!strcmp(format, dtypes[memory->dtype].format))
      return size == dtypes[memory->dtype].size << memory->is_complex128;
  return false;
}

/* NumPy refuses to export the bfloat16 of ml_dtypes, but will export its bits. */
static mlx_array from_unexported(Call *c, PyObject *object, mlx_optional_dtype dtype) {
  bool is_refusal = PyErr_ExceptionMatches(PyExc_Exception) && !PyErr_ExceptionMatches(PyExc_MemoryError);
  if (!check(c, !is_refusal)) return NO_ARRAY;
  PyErr_Clear();
  PyObject *type = PyObject_GetAttrString(object, "dtype");
  PyObject *name = type ? PyObject_Str(type) : NULL;
  bool is_bfloat16 = name && !PyUnicode_CompareWithASCIIString(name, "bfloat16");
  Py_XDECREF(type);
  Py_XDECREF(name);
  PyErr_Clear();
  if (!is_bfloat16) {
    if (PyObject_HasAttrString(object, "__dlpack__")) return from_dlpack(c, object, dtype);
    fail(c, PyExc_ValueError, "cannot read the buffer of an object of type %s", Py_TYPE(object)->tp_name);
    return NO_ARRAY;
  }
  mlx_array bits = to_array(c, own_object(c, PyObject_CallMethod(object, "view", "s", "uint16")), ANY_DTYPE);
  return CALL(mlx_astype, CALL(mlx_view, bits, MLX_BFLOAT16), dtype.has_value ? dtype.value : MLX_BFLOAT16);
}

mlx_array from_buffer(Call *c, PyObject *object, mlx_optional_dtype dtype) {
  Py_buffer view;
  if (PyObject_GetBuffer(object, &view, PyBUF_RECORDS_RO) < 0) return from_unexported(c, object, dtype);
  Foreign memory = {.data = view.buf};
  const char *format = view.format ? view.format : "B";
  if (!read_format(&memory, format, view.itemsize))
    fail(c, PyExc_ValueError, "no dtype matches the buffer format '%s'", format);
  set_foreign_rank(c, &memory, view.ndim);
  for (int axis = 0; axis < memory.rank; axis++) set_foreign_extent(c, &memory, axis, view.shape[axis]);
  set_foreign_strides(&memory, view.strides, 1, view.itemsize);
  mlx_array x = from_foreign(c, &memory, dtype);
  PyBuffer_Release(&view);
  return x;
}

/* ---- Lending out ---- */

/* The object may be given a new value while its memory is on loan, so the loan has a handle of its own. */
typedef struct {
  mlx_array array;
  Py_ssize_t shape[MAX_RANK], strides[MAX_RANK];
} Loan;

static void describe(Py_buffer *view, Loan *loan, const Layout *layout) {
  const Dtype *dtype = &dtypes[layout->dtype];
  *view = (Py_buffer){.buf = (void *)layout->data,
                      .len = dtype->size,
                      .itemsize = dtype->size,
                      .ndim = (int)layout->shape.n,
                      .format = (char *)dtype->format,
                      .shape = loan->shape,
                      .strides = loan->strides,
                      .internal = loan};
  for (int axis = 0; axis < view->ndim; axis++) {
    view->len *= loan->shape[axis] = layout->shape.v[axis];
    loan->strides[axis] = layout->strides[axis] * dtype->size;
  }
}

static bool asks(int flags, int request) { return (flags & request) == request; }

/* A reader that cannot follow the strides gets a row-major copy. */
static bool lend(Call *c, Py_buffer *view, Loan *loan, PyObject *array, int flags) {
  Layout layout;
  if (!read_layout_to_lend(c, array, &layout)) return false;
  describe(view, loan, &layout);
  bool needs_rows = !asks(flags, PyBUF_STRIDES) || asks(flags, PyBUF_C_CONTIGUOUS) ||
                    (asks(flags, PyBUF_ANY_CONTIGUOUS) && !PyBuffer_IsContiguous(view, 'F'));
  if (needs_rows && !PyBuffer_IsContiguous(view, 'C')) {
    if (asks(flags, PyBUF_WRITABLE)) return fail(c, PyExc_BufferError, "the array is not contiguous");
    if (!read_layout(c, CALL(mlx_contiguous, layout.array, false), &layout)) return false;
    describe(view, loan, &layout);
  }
  if (asks(flags, PyBUF_F_CONTIGUOUS) && !PyBuffer_IsContiguous(view, 'F'))
    return fail(c, PyExc_BufferError, "the array is not in column-major order");
  loan->array = detach(c, layout.array);
  return !c->failed;
}

static int get_buffer(PyObject *self, Py_buffer *view, int flags) {
  Call c;
  begin_call(&c, "buffer");
  Loan *loan = PyMem_Malloc(sizeof *loan);
  bool lent = loan ? lend(&c, view, loan, self, flags) : PyErr_NoMemory() != NULL;
  end_call(&c, NULL);
  view->obj = lent ? Py_NewRef(self) : NULL;
  if (!lent) return PyMem_Free(loan), -1;
  if (!asks(flags, PyBUF_FORMAT)) view->format = NULL;
  if (!view->ndim) view->shape = NULL;
  if (!view->ndim || !asks(flags, PyBUF_STRIDES)) view->strides = NULL;
  if (!asks(flags, PyBUF_ND)) view->shape = NULL, view->ndim = 1;
  return 0;
}

static void release_buffer(PyObject *self, Py_buffer *view) {
  mlx_array_free(((Loan *)view->internal)->array);
  PyMem_Free(view->internal);
}

const PyType_Slot buffer_slots[] = {{Py_bf_getbuffer, get_buffer}, {Py_bf_releasebuffer, release_buffer}, {0}};

/* NumPy falls back on this when it cannot get a buffer, having dropped the error, which this then raises again. */
OP("array.__array__(self: array, /, dtype: object = None, copy: bool | None = None) -> Any",
   "The elements as a NumPy array, which shares their memory if it may.") {
  PyObject *view = own_object(c, PyMemoryView_FromObject(a[0].object));
  PyObject *convert = view ? own_object(c, import_name("numpy", a[2].flag ? "array" : "asarray")) : NULL;
  PyObject *result = convert ? own_object(c, PyObject_CallFunctionObjArgs(convert, view, a[1].object, NULL)) : NULL;
  if (!result || !a[2].object || a[2].flag) return Py_XNewRef(result);
  /* NumPy 1 has no way to forbid a copy, but an array that owns its data has no base. */
  if (own_object(c, PyObject_GetAttrString(result, "base")) == Py_None)
    return fail(c, PyExc_ValueError, "cannot convert to %R without a copy, as copy=False asks", a[1].object);
  return Py_NewRef(result);
}

/* ---- Pickling ---- */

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
