/* DLPack, both ways. The structs are those of its ABI, version 1. */
#include "op.h"
#include "views.h"

enum { DEVICE_CPU = 1, DEVICE_CUDA_HOST = 3 };
enum { CODE_INT = 0, CODE_UINT = 1, CODE_FLOAT = 2, CODE_BFLOAT = 4, CODE_COMPLEX = 5, CODE_BOOL = 6 };
enum { FLAG_READ_ONLY = 1, FLAG_COPIED = 2 };

typedef struct {
  void *data;
  int32_t device_type, device_id;
  int32_t rank;
  uint8_t code, bits;
  uint16_t lanes;
  int64_t *shape, *strides;
  uint64_t byte_offset;
} Tensor;

typedef struct Unversioned {
  Tensor tensor;
  void *context;
  void (*deleter)(struct Unversioned *);
} Unversioned;

typedef struct Versioned {
  uint32_t major, minor;
  void *context;
  void (*deleter)(struct Versioned *);
  uint64_t flags;
  Tensor tensor;
} Versioned;

static const char unversioned_name[] = "dltensor", versioned_name[] = "dltensor_versioned";

static uint8_t code_of(mlx_dtype dtype) {
  static const uint8_t of_kind[] = {CODE_BOOL, CODE_UINT, CODE_FLOAT, CODE_COMPLEX};
  if (dtype == MLX_BFLOAT16) return CODE_BFLOAT;
  return dtypes[dtype].kind == KIND_INTEGER && dtypes[dtype].is_signed ? CODE_INT : of_kind[dtypes[dtype].kind];
}

/* ---- Importing ---- */

static bool read_dtype(Foreign *memory, const Tensor *tensor) {
  memory->is_complex128 = tensor->code == CODE_COMPLEX && tensor->bits == 128;
  for (memory->dtype = 0; memory->dtype < (mlx_dtype)DTYPE_COUNT; memory->dtype++)
    if (code_of(memory->dtype) == tensor->code &&
        8 * dtypes[memory->dtype].size << memory->is_complex128 == tensor->bits)
      return tensor->lanes == 1;
  return false;
}

static mlx_array from_tensor(Call *c, const Tensor *tensor, mlx_optional_dtype dtype) {
  Foreign memory = {.data = tensor->data ? (char *)tensor->data + tensor->byte_offset : NULL};
  if (tensor->device_type != DEVICE_CPU && tensor->device_type != DEVICE_CUDA_HOST)
    fail(c, PyExc_ValueError, "can read only the CPU's memory, got DLPack device type %d", tensor->device_type);
  if (!read_dtype(&memory, tensor))
    fail(c, PyExc_ValueError, "no dtype matches DLPack's type %d of %d bits and %d lanes", tensor->code, tensor->bits,
         tensor->lanes);
  set_foreign_rank(c, &memory, tensor->rank);
  for (int axis = 0; axis < memory.rank; axis++) set_foreign_extent(c, &memory, axis, tensor->shape[axis]);
  set_foreign_strides(&memory, tensor->strides, tensor->bits / 8, tensor->bits / 8);
  return from_foreign(c, &memory, dtype);
}

/* DLPack has no words for what PyTorch keeps beside a tensor's memory. It refuses to export one that records a gradient
 * or awaits conjugation, and exports one that awaits negation with the wrong sign. These methods give a plain tensor,
 * and copy only what they must. */
static PyObject *plain_tensor(Call *c, PyObject *object) {
  static const char *const methods[] = {"detach", "resolve_conj", "resolve_neg"};
  if (!PyObject_HasAttrString(object, "resolve_neg")) return object;
  for (size_t i = 0; object && i < COUNT(methods); i++)
    object = own_object(c, PyObject_CallMethod(object, methods[i], NULL));
  return object;
}

/* Exporters from before version 1 take no arguments. */
static PyObject *request_capsule(Call *c, PyObject *object) {
  if (PyCapsule_CheckExact(object)) return object;
  PyObject *tensor = plain_tensor(c, object);
  PyObject *method = tensor ? own_object(c, PyObject_GetAttrString(tensor, "__dlpack__")) : NULL;
  PyObject *options = method ? own_object(c, Py_BuildValue("{s(ii)}", "max_version", 1, 0)) : NULL;
  if (!options) return NULL;
  PyObject *capsule = PyObject_VectorcallDict(method, NULL, 0, options);
  if (capsule || !PyErr_ExceptionMatches(PyExc_TypeError)) return own_object(c, capsule);
  PyErr_Clear();
  return own_object(c, PyObject_CallNoArgs(method));
}

/* The tensor is copied and never claimed, so its capsule frees it. */
mlx_array from_dlpack(Call *c, PyObject *object, mlx_optional_dtype dtype) {
  PyObject *capsule = request_capsule(c, object);
  if (PyCapsule_IsValid(capsule, unversioned_name))
    return from_tensor(c, PyCapsule_GetPointer(capsule, unversioned_name), dtype);
  Versioned *managed =
      PyCapsule_IsValid(capsule, versioned_name) ? PyCapsule_GetPointer(capsule, versioned_name) : NULL;
  if (managed && managed->major == 1) return from_tensor(c, &managed->tensor, dtype);
  fail(c, PyExc_ValueError, "expected an unused DLPack capsule of version 1 or earlier, got %R", capsule);
  return NO_ARRAY;
}

static bool refuses_copy(Call *c, Arg copy) {
  if (copy.object && !copy.flag) fail(c, PyExc_ValueError, "cannot avoid a copy, as copy=False asks");
  return c->failed;
}

OP("from_dlpack(x: object, /, *, copy: bool | None = None) -> array",
   "Copy an object that exports DLPack from the CPU's memory. float64 becomes float32.") {
  if (is_array(a[0].object))
    return a[1].flag ? give(c, to_new_array(c, a[0].object, ANY_DTYPE)) : give_whole_view(c, a[0].object);
  if (!PyCapsule_CheckExact(a[0].object) && !PyObject_HasAttrString(a[0].object, "__dlpack__"))
    return fail(c, PyExc_TypeError, "an object of type %s has no __dlpack__", Py_TYPE(a[0].object)->tp_name);
  return refuses_copy(c, a[1]) ? NULL : give(c, from_dlpack(c, a[0].object, ANY_DTYPE));
}

OP("asarray(a: ArrayInput, dtype: Dtype | None = None, *, copy: bool | None = None) -> array",
   "Convert to an array, like `array(a, dtype)`. An array that already has the dtype is copied only if `copy` is "
   "True. `copy=False` is an error.") {
  if (refuses_copy(c, a[2])) return NULL;
  bool suits = is_array(a[0].object) && (!a[1].object || a[1].dtype == dtype_of(handle_of(a[0].object)));
  if (suits && !a[2].flag) return give_whole_view(c, a[0].object);
  return give(c, (a[2].flag ? to_new_array : to_array)(c, a[0].object, optional_dtype(a[1])));
}

/* ---- Exporting. A consumer may call a deleter on any thread, without the GIL. ---- */

typedef struct {
  union {
    Unversioned unversioned;
    Versioned versioned;
  };
  Loan loan;
  int64_t shape[MAX_RANK], strides[MAX_RANK];
} Export;

static void free_export(void *export) {
  end_loan(((Export *)export)->loan);
  free(export);
}

static void delete_unversioned(Unversioned *managed) { free_export(managed); }
static void delete_versioned(Versioned *managed) { free_export(managed); }

/* A consumer that claims the tensor renames the capsule, and may rename it back if it then fails. */
static void destroy_capsule(PyObject *capsule) {
  if (PyCapsule_IsValid(capsule, unversioned_name) || PyCapsule_IsValid(capsule, versioned_name))
    free_export(PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule)));
}

static PyObject *export_layout(Call *c, PyObject *array, const Layout *layout, bool is_versioned, uint64_t flags) {
  Export *export = malloc(sizeof *export);
  if (!export) return PyErr_NoMemory();
  for (size_t axis = 0; axis < layout->shape.n; axis++) {
    export->shape[axis] = layout->shape.v[axis];
    export->strides[axis] = layout->strides[axis];
  }
  Tensor tensor = {.data = mlx_array_size(layout->array) ? (void *)layout->data : NULL,
                   .device_type = DEVICE_CPU,
                   .rank = (int32_t)layout->shape.n,
                   .code = code_of(layout->dtype),
                   .bits = (uint8_t)(8 * dtypes[layout->dtype].size),
                   .lanes = 1,
                   .shape = export->shape,
                   .strides = export->strides};
  if (is_versioned)
    export->versioned = (Versioned){.major = 1, .deleter = delete_versioned, .flags = flags, .tensor = tensor};
  else
    export->unversioned = (Unversioned){.tensor = tensor, .deleter = delete_unversioned};
  export->loan = begin_loan(c, array, layout->array);
  PyObject *capsule =
      c->failed ? NULL : PyCapsule_New(export, is_versioned ? versioned_name : unversioned_name, destroy_capsule);
  if (!capsule) free_export(export);
  return capsule;
}

/* Some consumers abort on a negative stride. */
static bool runs_backwards(const Layout *layout) {
  for (size_t axis = 0; axis < layout->shape.n; axis++)
    if (layout->strides[axis] < 0) return true;
  return false;
}

OP("array.__dlpack__(self: array, /, *, stream: object = None, max_version: Sequence[int] | None = None, "
   "dl_device: Sequence[int] | None = None, copy: bool | None = None) -> Any",
   "A DLPack capsule that shares the array's memory, or with copy=True holds a copy of it.") {
  if (a[3].ints.n && a[3].ints.v[0] != DEVICE_CPU)
    return fail(c, PyExc_BufferError, "can export only to the CPU, got the device %R", a[3].object);
  Layout layout;
  if (!read_layout_to_lend(c, a[0].object, &layout)) return NULL;
  bool copies = a[4].object ? a[4].flag : runs_backwards(&layout);
  if (copies && !read_layout(c, from_buffer(c, a[0].object, some_dtype(layout.dtype)), &layout)) return NULL;
  return export_layout(c, a[0].object, &layout, a[2].ints.n && a[2].ints.v[0] >= 1,
                       copies ? FLAG_COPIED : FLAG_READ_ONLY);
}

OP("array.__dlpack_device__(self: array, /) -> tuple[int, int]", "DLPack's name for the CPU.") {
  return Py_BuildValue("ii", DEVICE_CPU, 0);
}
