/* What the files of ops share. */
#pragma once

#include "op.h"

#define TO_LIST "*, " STREAM ") -> list[array]"
#define TO_TUPLE "*, " STREAM ") -> tuple[array, ...]"
#define TO_PAIR "*, " STREAM ") -> tuple[array, array]"

#define INTS(...) ((Ints){(const int[]){__VA_ARGS__}, sizeof((const int[]){__VA_ARGS__}) / sizeof(int)})

static inline mlx_array int_scalar(Call *c, int value) { return own_array(c, mlx_array_new_int(value)); }

static inline mlx_array float_scalar(Call *c, float value, mlx_dtype dtype) {
  return CALL(mlx_astype, own_array(c, mlx_array_new_float(value)), dtype);
}

/* Under shapeless compile this pins only that axis, which must exist. */
static inline int extent_of(mlx_array x, int axis) { return x.ctx ? mlx_array_dim(x, axis) : 0; }

/* The axes that were given, or for None all of them. */
Ints axes_or_all(Call *c, Arg axes, mlx_array x);
/* A list with `count` entries, from one that has so many or only one. Always readable, even after a failure. */
Ints one_for_each(Call *c, Ints values, size_t count, const char *what);
/* An operand, converted to `dtype`. A Python integer that does not fit is an error. */
mlx_array operand_as(Call *c, PyObject *object, mlx_dtype dtype);
PyObject *give_pair(Call *c, mlx_array first, mlx_array second);

/* Runs a function of the library without the GIL, unless the call has failed, and checks its status. */
#define UNLOCKED(call)                           \
  ({                                             \
    PyThreadState *thread = PyEval_SaveThread(); \
    int status = c->failed || (call);            \
    PyEval_RestoreThread(thread);                \
    check(c, status);                            \
  })

/* Gives a tuple, for a function of the C API that has two results. */
#define GIVE_BOTH(function, ...)                                 \
  ({                                                             \
    mlx_array first = NO_ARRAY, second = NO_ARRAY;               \
    check(c, function(&first, &second, __VA_ARGS__, c->stream)); \
    give_pair(c, own_array(c, first), own_array(c, second));     \
  })
