/* Ops that make arrays. */
#include "ops.h"

#define FLOAT32 "dtype: Dtype | None = float32, "
#define SAME_DTYPE "dtype: Dtype | None = None, "

ROW("zeros(shape: Ints, " FLOAT32 TO_ARRAY, "An array of zeros.", mlx_zeros, SPREAD(a[0].ints),
    dtype_or(a[1], MLX_FLOAT32))
ROW("ones(shape: Ints, " FLOAT32 TO_ARRAY, "An array of ones.", mlx_ones, SPREAD(a[0].ints),
    dtype_or(a[1], MLX_FLOAT32))

OP("full(shape: Ints, vals: Operand, " SAME_DTYPE TO_ARRAY,
   "An array of the given shape, filled with `vals`: a number, or an array to broadcast.") {
  mlx_array values = a[2].object ? operand_as(c, a[1].object, a[2].dtype) : operand(c, a[1].object);
  return give(c, CALL(mlx_full, SPREAD(a[0].ints), values, dtype_of(values)));
}

ROW("zeros_like(a: array, /, " SAME_DTYPE TO_ARRAY,
    "An array of zeros, shaped like `a`. The default dtype is that of `a`.", mlx_zeros_like_dtype, a[0].array,
    dtype_or(a[1], dtype_of(a[0].array)))
ROW("ones_like(a: array, /, " SAME_DTYPE TO_ARRAY,
    "An array of ones, shaped like `a`. The default dtype is that of `a`.", mlx_ones_like_dtype, a[0].array,
    dtype_or(a[1], dtype_of(a[0].array)))

OP("full_like(a: array, vals: Operand, " SAME_DTYPE TO_ARRAY,
   "An array shaped like `a`, filled with `vals`. The default dtype is that of `a`.") {
  mlx_dtype type = dtype_or(a[2], dtype_of(a[0].array));
  return give(c, CALL(mlx_full_like, a[0].array, operand_as(c, a[1].object, type), type));
}

/* ---- Ranges ---- */

/* A limit or step of arange. Each widens the dtype that the range has by default. */
static double range_number(Call *c, PyObject *object, mlx_dtype *dtype) {
  if (!(object = to_plain(c, object))) return 0;
  double value = PyFloat_AsDouble(object);
  if (!check(c, value == -1 && PyErr_Occurred())) return 0;
  if (!PyIndex_Check(object))
    *dtype = MLX_FLOAT32;
  else if (*dtype == MLX_INT32 && (value < INT32_MIN || value > INT32_MAX))
    *dtype = MLX_INT64;
  return value;
}

/* For 64-bit integers, which a double cannot hold exactly. `start` and `step` may be null. */
static mlx_array exact_range(Call *c, PyObject *start, PyObject *stop, PyObject *step, mlx_dtype dtype) {
  PyObject *first = start ? to_plain(c, start) : Py_False, *stride = step ? to_plain(c, step) : Py_True;
  PyObject *limit = to_plain(c, stop);
  if (c->failed) return NO_ARRAY;
  PyObject *range = own_object(c, PyObject_CallFunctionObjArgs((PyObject *)&PyRange_Type, first, limit, stride, NULL));
  Py_ssize_t count = range ? PyObject_Length(range) : -1;
  if (!check(c, count < 0)) return NO_ARRAY;
  mlx_array steps = CALL(mlx_arange, 0, (double)count, 1, MLX_INT64);
  if (count > 1) steps = CALL(mlx_multiply, steps, operand_as(c, stride, MLX_INT64));
  return CALL(mlx_add, CALL(mlx_astype, steps, dtype), operand_as(c, first, dtype));
}

OP("arange(start: Scalar | None = None, stop: Scalar | None = None, step: Scalar | Dtype | None = None, " SAME_DTYPE
       TO_ARRAY,
   "Numbers from `start` up to but not including `stop`, `step` apart. `arange(n)` counts from 0 to n - 1.") {
  PyObject *start = a[0].object, *stop = a[1].object, *step = a[2].object;
  Arg dtype = a[3];
  if (step && is_dtype(step) && !dtype.object) { /* The form arange(stop, step, dtype). */
    dtype = (Arg){.object = step, .dtype = dtype_code(step)};
    step = stop;
    stop = NULL;
  }
  if (!start && !stop) return fail(c, PyExc_TypeError, "is missing the argument 'stop'");
  mlx_dtype natural = MLX_INT32;
  double first = start && stop ? range_number(c, start, &natural) : 0;
  double limit = range_number(c, stop ? stop : start, &natural);
  double stride = step ? range_number(c, step, &natural) : 1;
  mlx_dtype type = dtype_or(dtype, natural);
  bool is_wide = natural == MLX_INT64 && (type == MLX_INT64 || type == MLX_UINT64);
  if (is_wide && fmax(fabs(first), fabs(limit)) >= 0x1p53)
    return give(c, exact_range(c, stop ? start : NULL, stop ? stop : start, step, type));
  return give(c, CALL(mlx_arange, first, limit, stride, type));
}

ROW("linspace(start: float, stop: float, num: int = 50, endpoint: bool = True, " FLOAT32 STREAM ") -> array",
    "`num` evenly spaced numbers from `start` to `stop`. With `endpoint=False`, `stop` is left out.",
    mlx_linspace_endpoint, a[0].real, a[1].real, a[2].integer, a[3].flag, dtype_or(a[4], MLX_FLOAT32))

#define WINDOW(name, doc) ROW(#name "(M: int, " TO_ARRAY, doc, mlx_##name, a[0].integer)

WINDOW(bartlett, "The triangular window of `M` points.")
WINDOW(blackman, "The Blackman window of `M` points.")
WINDOW(hamming, "The Hamming window of `M` points.")
WINDOW(hanning, "The Hann window of `M` points.")

OP("meshgrid(*arrays: array, sparse: bool = False, indexing: str = 'xy', " STREAM ") -> tuple[array, ...]",
   "The coordinate arrays of a grid, from a vector of points for each axis.\n\n"
   "With `indexing='xy'` the first two axes are swapped, and with 'ij' they are not. With `sparse`, the results "
   "are not broadcast to the full grid.") {
  return give_tuple(c, CALL_VECTOR(mlx_meshgrid, to_vector(c, a[0].items, a[0].count), a[1].flag, a[2].text));
}

/* ---- Matrices and their diagonals ---- */

#define BAND(name, doc)                                                                                    \
  ROW(#name "(n: int, m: int | None = None, k: int = 0, " FLOAT32 TO_ARRAY, doc, mlx_##name, a[0].integer, \
      a[a[1].object ? 1 : 0].integer, a[2].integer, dtype_or(a[3], MLX_FLOAT32))

BAND(eye, "An `n` by `m` matrix with ones on diagonal `k`, and zeros elsewhere.")
BAND(tri, "An `n` by `m` matrix with ones on and below diagonal `k`, and zeros above.")

ROW("identity(n: int, " FLOAT32 TO_ARRAY, "The `n` by `n` identity matrix.", mlx_identity, a[0].integer,
    dtype_or(a[1], MLX_FLOAT32))
ROW("tril(x: array, k: int = 0, " TO_ARRAY, "The matrices with zeros above diagonal `k`.", mlx_tril, a[0].array,
    a[1].integer)
ROW("triu(x: array, k: int = 0, " TO_ARRAY, "The matrices with zeros below diagonal `k`.", mlx_triu, a[0].array,
    a[1].integer)

ROW("diag(a: array, /, k: int = 0, " TO_ARRAY,
    "For a matrix, its diagonal `k`. For a vector, a matrix with that vector on diagonal `k`. A positive `k` is "
    "above the main diagonal.",
    mlx_diag, a[0].array, a[1].integer)

#define DIAGONAL "offset: int = 0, axis1: int = 0, axis2: int = 1, "

ROW("diagonal(a: array, " DIAGONAL STREAM ") -> array",
    "The diagonal of the matrices in `axis1` and `axis2`. Those two axes are removed, and the diagonal becomes the "
    "last axis. A positive `offset` is above the main diagonal.",
    mlx_diagonal, a[0].array, a[1].integer, a[2].integer, a[3].integer)

ROW("trace(a: array, /, " DIAGONAL SAME_DTYPE TO_ARRAY,
    "The sum along a diagonal of the matrices in `axis1` and `axis2`. A positive `offset` is above the main "
    "diagonal.",
    mlx_trace_axes, a[0].array, a[1].integer, a[2].integer, a[3].integer, dtype_or(a[4], dtype_of(a[0].array)))
