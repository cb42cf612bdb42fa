/* The array type, and the conversion of Python objects to arrays. Handles that these give last as long as the call. */
#pragma once

#include "dtype.h"

typedef struct Proxy Proxy;
typedef struct View View;

/* Assignment and in-place operators give the object a new value. Its handle stays the same for life. */
typedef struct Array {
  PyObject ob_base;
  mlx_array handle;
  PyObject *weak_references;
  View *view;       /* Null unless it is a view or has had one. See views.h. */
  unsigned version; /* Rises with each new value. */
  bool is_released; /* Its handle means nothing until the view is made again. */
  /* The rest keeps one thread's tracers from another (proxy.h), and is zero unless some thread was tracing. */
  unsigned long maker;       /* The thread that gave it its value. */
  uint64_t birth, hidden_by; /* When, and the last tracing that had shown that thread an original. */
  uint64_t family;
  Proxy *proxy;
  PyObject *stands_for; /* While it marks a place in a compiled function's outputs: the array that was there. */
} Array;

extern PyTypeObject *array_type;
extern struct Tracing *tracings; /* Those of all threads, newest first. */

void record_birth(Array *a);
bool prepare_to_assign(Call *c, Array *a);
Array *resolve(Array *a);

static inline bool is_array(PyObject *object) { return PyObject_TypeCheck(object, array_type); }

/* The array that the object stands for on this thread, which is nearly always itself. */
static inline Array *seen_here(PyObject *array) {
  Array *a = (Array *)array;
  return __builtin_expect(tracings && a->maker, 0) ? resolve(a) : a;
}

/* Empty, with an exception set, if there is no memory. */
mlx_array restored_handle(Array *a);
static inline mlx_array own_handle(Array *a) {
  return __builtin_expect(a->is_released, 0) ? restored_handle(a) : a->handle;
}
static inline mlx_array handle_of(PyObject *array) { return own_handle(seen_here(array)); }

/* Both take over the handle, even when they fail. Only the second leaves the array in memory that is on loan. */
PyObject *wrap_array(mlx_array x);
PyObject *wrap_shared(mlx_array x);
PyObject *wrap_item(mlx_vector_array vector, size_t index);
mlx_array item_of(Call *c, mlx_vector_array vector, size_t index);
/* A handle to `x` that outlives the call. */
mlx_array detach(Call *c, mlx_array x);
/* Sets this very object, and tells no trace. */
bool set_handle(Call *c, Array *a, mlx_array x);
/* Gives the array object a new value. */
bool assign(Call *c, PyObject *array, mlx_array x);

/* These accept the empty handle of a failed call. Reading the shape pins it under shapeless compile. */
static inline int rank_of(mlx_array x) { return x.ctx ? (int)mlx_array_ndim(x) : 0; }
static inline mlx_dtype dtype_of(mlx_array x) { return x.ctx ? mlx_array_dtype(x) : MLX_FLOAT32; }
static inline Ints shape_of(mlx_array x) { return (Ints){x.ctx ? mlx_array_shape(x) : NULL, (size_t)rank_of(x)}; }
static inline NumberKind kind_of(mlx_array x) { return dtypes[dtype_of(x)].kind; }

/* ---- From Python ---- */

/* As array(object, dtype): from an array, a number, nested lists, a buffer or a DLPack exporter. */
mlx_array to_array(Call *c, PyObject *object, mlx_optional_dtype dtype);
/* The same, but the result shares no memory with the object, even if that is an array. */
mlx_array to_new_array(Call *c, PyObject *object, mlx_optional_dtype dtype);
/* Whether an op takes the object as an operand: all of those but lists. */
bool is_operand(PyObject *object);
/* An operand with its own dtype. Null gives an empty handle, for an optional argument. */
mlx_array operand(Call *c, PyObject *object);
/* A weakly typed operand: unless it is an array it takes the dtype `like`, if that is general enough for it. */
mlx_array operand_like(Call *c, PyObject *object, mlx_dtype like);

typedef struct {
  mlx_array a, b;
} Pair;

/* Two operands, where one that is not an array follows the other. */
Pair operand_pair(Call *c, PyObject *a, PyObject *b);
mlx_vector_array to_vector(Call *c, PyObject *const *arrays, Py_ssize_t count);

/* Memory that belongs to another library. Strides are in bytes. */
typedef struct {
  const char *data;
  int rank;
  int shape[MAX_RANK];
  int64_t strides[MAX_RANK];
  mlx_dtype dtype;
  bool is_complex128; /* Narrowed to `dtype` as it is copied. */
  bool is_swapped;    /* In the other byte order. */
} Foreign;

/* Each copies. Without a dtype, float64 narrows to float32, as in MLX. */
mlx_array from_foreign(Call *c, const Foreign *memory, mlx_optional_dtype dtype);
mlx_array from_buffer(Call *c, PyObject *object, mlx_optional_dtype dtype);
mlx_array from_dlpack(Call *c, PyObject *object, mlx_optional_dtype dtype);
bool set_foreign_rank(Call *c, Foreign *memory, int rank);
void set_foreign_extent(Call *c, Foreign *memory, int axis, int64_t extent);
/* After the extents. `strides` count in `unit` bytes, and null means row-major. */
void set_foreign_strides(Foreign *memory, const int64_t *strides, int64_t unit, int64_t itemsize);

/* ---- Numbers that ops need. An array among them is read, and pinned if it is being traced. ---- */

int64_t to_int64(Call *c, PyObject *object);
int to_int(Call *c, PyObject *object);
/* An array's values as nested lists, and any other object as it is. */
PyObject *to_plain(Call *c, PyObject *object);
/* From an integer, or a sequence of them. */
Ints to_ints(Call *c, PyObject *object);
Ints items_to_ints(Call *c, PyObject *const *items, Py_ssize_t count);

/* ---- To Python ---- */

/* Releases the GIL, and stops at Ctrl-C. */
bool evaluate_array(Call *c, mlx_array x);

/* An evaluated array's memory. Strides count elements. */
typedef struct {
  mlx_array array; /* A temporary of the call, which keeps the memory alive. */
  const char *data;
  mlx_dtype dtype;
  Ints shape;
  int64_t strides[MAX_RANK];
} Layout;

bool read_layout(Call *c, mlx_array x, Layout *layout);
PyObject *give_nested_lists(Call *c, mlx_array x);

/* ---- Lending memory (lend.c) ---- */

typedef struct {
  mlx_array handle; /* Empty after a failure. */
  PyObject *hold;
} Loan;

/* As read_layout, in memory that the array shares with its base and their views, and with nothing else. */
bool read_layout_to_lend(Call *c, PyObject *array, Layout *layout);
/* Between these another library may write to `x`, which that layout gave. Ending needs no GIL. */
Loan begin_loan(Call *c, PyObject *array, mlx_array x);
void end_loan(Loan loan);
bool is_on_loan(Call *c, mlx_array x);
/* For a result that is no view, but may share its input's memory. Gives the library's status. */
int copy_if_on_loan(mlx_array *x);

/* ---- The parts of the module ---- */

int add_array_type(PyObject *module);
int add_index_types(PyObject *module);
int prepare_compile(void);
extern const PyType_Slot operator_slots[], conversion_slots[], buffer_slots[], index_slots[];
PyObject *array_at(PyObject *self, void *unused);
