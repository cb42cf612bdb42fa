/* The buffer protocol, both ways. */
#include "op.h"

/* ---- Copying in ---- */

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

typedef struct {
  Loan loan;
  Py_ssize_t shape[MAX_RANK], strides[MAX_RANK];
} Export;

static void describe(Py_buffer *view, Export *export, const Layout *layout) {
  const Dtype *dtype = &dtypes[layout->dtype];
  *view = (Py_buffer){.buf = (void *)layout->data,
                      .len = dtype->size,
                      .itemsize = dtype->size,
                      .ndim = (int)layout->shape.n,
                      .format = (char *)dtype->format,
                      .shape = export->shape,
                      .strides = export->strides,
                      .internal = export};
  for (int axis = 0; axis < view->ndim; axis++) {
    view->len *= export->shape[axis] = layout->shape.v[axis];
    export->strides[axis] = layout->strides[axis] * dtype->size;
  }
}

static bool asks(int flags, int request) { return (flags & request) == request; }

/* A reader that cannot follow the strides gets a row-major copy. */
static bool lend(Call *c, Py_buffer *view, Export *export, PyObject *array, int flags) {
  Layout layout;
  if (!read_layout_to_lend(c, array, &layout)) return false;
  describe(view, export, &layout);
  bool needs_rows = !asks(flags, PyBUF_STRIDES) || asks(flags, PyBUF_C_CONTIGUOUS) ||
                    (asks(flags, PyBUF_ANY_CONTIGUOUS) && !PyBuffer_IsContiguous(view, 'F'));
  if (needs_rows && !PyBuffer_IsContiguous(view, 'C')) {
    if (asks(flags, PyBUF_WRITABLE)) return fail(c, PyExc_BufferError, "the array is not contiguous");
    if (!read_layout(c, CALL(mlx_contiguous, layout.array, false), &layout)) return false;
    describe(view, export, &layout);
  }
  if (asks(flags, PyBUF_F_CONTIGUOUS) && !PyBuffer_IsContiguous(view, 'F'))
    return fail(c, PyExc_BufferError, "the array is not in column-major order");
  export->loan = begin_loan(c, array, layout.array);
  return !c->failed;
}

static int get_buffer(PyObject *self, Py_buffer *view, int flags) {
  Call c;
  begin_call(&c, "buffer");
  Export *export = PyMem_Malloc(sizeof *export);
  bool lent = export ? lend(&c, view, export, self, flags) : PyErr_NoMemory() != NULL;
  end_call(&c, NULL);
  view->obj = lent ? Py_NewRef(self) : NULL;
  if (!lent) return PyMem_Free(export), -1;
  if (!asks(flags, PyBUF_FORMAT)) view->format = NULL;
  if (!view->ndim) view->shape = NULL;
  if (!view->ndim || !asks(flags, PyBUF_STRIDES)) view->strides = NULL;
  if (!asks(flags, PyBUF_ND)) view->shape = NULL, view->ndim = 1;
  return 0;
}

static void release_buffer(PyObject *self, Py_buffer *view) {
  end_loan(((Export *)view->internal)->loan);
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
