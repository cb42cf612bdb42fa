/* Dtypes, and single elements going to and from Python numbers. */
#pragma once

#include "call.h"

/* In order of generality. */
typedef enum { KIND_BOOL, KIND_INTEGER, KIND_FLOAT, KIND_COMPLEX } NumberKind;

enum { DTYPE_COUNT = MLX_COMPLEX64 + 1 };

/* There is one object for each dtype, so identity is equality. */
typedef struct {
  PyObject ob_base;
  const char *name;
  const char *format; /* For the buffer protocol. */
  int size;
  NumberKind kind;
  bool is_signed;
} Dtype;

extern PyTypeObject dtype_type;
extern Dtype dtypes[DTYPE_COUNT];

static inline bool is_dtype(PyObject *object) { return Py_IS_TYPE(object, &dtype_type); }
static inline mlx_dtype dtype_code(PyObject *dtype) { return (mlx_dtype)((Dtype *)dtype - dtypes); }
static inline PyObject *give_dtype(mlx_dtype dtype) { return Py_NewRef(&dtypes[dtype]); }

static inline mlx_optional_dtype some_dtype(mlx_dtype dtype) { return (mlx_optional_dtype){dtype, true}; }
#define ANY_DTYPE ((mlx_optional_dtype){MLX_FLOAT32, false})

int add_dtypes(PyObject *module);

/* A Python bool, int, float or complex. */
typedef struct {
  NumberKind kind;
  bool is_huge; /* An integer that fits neither int64 nor uint64, and has only `real`. */
  bool is_negative;
  uint64_t bits; /* An integer, in two's complement. */
  double real, imag;
} Number;

/* False if the object is none of those types, or if the call fails. */
bool read_number(Call *c, PyObject *object, Number *number);
/* The dtype that the number has when nothing else decides: bool, int32 or wider, float32, or complex64. */
mlx_dtype natural_dtype(const Number *number);
bool fits(const Number *integer, mlx_dtype dtype);
/* In an integer type, a float is truncated and what does not fit wraps. */
void store_number(Call *c, void *element, mlx_dtype dtype, const Number *number);
PyObject *load_element(const void *element, mlx_dtype dtype);
