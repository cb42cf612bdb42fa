#include "dtype.h"

#define DTYPE(...) \
  { PyObject_HEAD_INIT(&dtype_type) __VA_ARGS__ }

Dtype dtypes[DTYPE_COUNT] = {
    [MLX_BOOL] = DTYPE("bool", "?", 1, KIND_BOOL, false),
    [MLX_UINT8] = DTYPE("uint8", "B", 1, KIND_INTEGER, false),
    [MLX_UINT16] = DTYPE("uint16", "H", 2, KIND_INTEGER, false),
    [MLX_UINT32] = DTYPE("uint32", "I", 4, KIND_INTEGER, false),
    [MLX_UINT64] = DTYPE("uint64", "Q", 8, KIND_INTEGER, false),
    [MLX_INT8] = DTYPE("int8", "b", 1, KIND_INTEGER, true),
    [MLX_INT16] = DTYPE("int16", "h", 2, KIND_INTEGER, true),
    [MLX_INT32] = DTYPE("int32", "i", 4, KIND_INTEGER, true),
    [MLX_INT64] = DTYPE("int64", "q", 8, KIND_INTEGER, true),
    [MLX_FLOAT16] = DTYPE("float16", "e", 2, KIND_FLOAT, true),
    [MLX_FLOAT32] = DTYPE("float32", "f", 4, KIND_FLOAT, true),
    [MLX_FLOAT64] = DTYPE("float64", "d", 8, KIND_FLOAT, true),
    [MLX_BFLOAT16] = DTYPE("bfloat16", "bfloat16", 2, KIND_FLOAT, true),
    [MLX_COMPLEX64] = DTYPE("complex64", "Zf", 8, KIND_COMPLEX, true),
};

static const char *attribute_name(mlx_dtype dtype) { return dtype == MLX_BOOL ? "bool_" : dtypes[dtype].name; }

/* Programs take this text apart to find a dtype's name, so it is MLX's. */
static PyObject *dtype_repr(PyObject *self) { return PyUnicode_FromFormat("mlx.core.%s", ((Dtype *)self)->name); }
static Py_hash_t dtype_hash(PyObject *self) { return dtype_code(self); }
static PyObject *get_size(PyObject *self, void *unused) { return PyLong_FromLong(((Dtype *)self)->size); }
static PyObject *get_module(PyObject *self, void *unused) { return PyUnicode_FromString("braze"); }

static PyObject *reduce(PyObject *self, PyObject *unused) {
  return PyUnicode_FromString(attribute_name(dtype_code(self)));
}

PyTypeObject dtype_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "braze.Dtype",
    .tp_doc = "The type of an array's elements.",
    .tp_basicsize = sizeof(Dtype),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .tp_repr = dtype_repr,
    .tp_hash = dtype_hash,
    .tp_getset = (PyGetSetDef[]){{.name = "size", .get = get_size, .doc = "int: The bytes in one element."},
                                 {.name = "__module__", .get = get_module},
                                 {0}},
    .tp_methods = (PyMethodDef[]){{"__reduce__", reduce, METH_NOARGS, "__reduce__($self, /)\n--\n\n"}, {0}},
};

int add_dtypes(PyObject *module) {
  if (PyModule_AddType(module, &dtype_type) < 0) return -1;
  for (mlx_dtype dtype = 0; dtype < (mlx_dtype)DTYPE_COUNT; dtype++)
    if (PyModule_AddObjectRef(module, attribute_name(dtype), (PyObject *)&dtypes[dtype]) < 0) return -1;
  return 0;
}
