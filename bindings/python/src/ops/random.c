/* braze.random. */
#include "ops.h"

#define KEY "key: array | None = None, " STREAM ") -> array"
#define FLOAT32 "dtype: Dtype | None = float32, "
#define SHAPE "shape: Sequence[int] = [], "

static uint64_t to_seed(Call *c, PyObject *object) {
  PyObject *plain = to_plain(c, object), *integer = plain ? own_object(c, PyNumber_Index(plain)) : NULL;
  uint64_t seed = integer ? PyLong_AsUnsignedLongLong(integer) : 0;
  if (!integer || seed != UINT64_MAX || !PyErr_Occurred()) return seed;
  PyErr_Clear();
  fail(c, PyExc_TypeError, "the seed must be from 0 to 2**64 - 1, got %R", object);
  return 0;
}

OP("random.seed(seed: SupportsIndex) -> None", "Restart this thread's global key from a seed.") {
  uint64_t seed = to_seed(c, a[0].object);
  return c->failed ? NULL : give_none(c, mlx_random_seed(seed));
}

OP("random.key(seed: SupportsIndex) -> array", "The key for a seed.") {
  mlx_array key = NO_ARRAY;
  check(c, mlx_random_key(&key, to_seed(c, a[0].object)));
  return give(c, own_array(c, key));
}

OP("random._global_key() -> array", "This thread's global key.") {
  mlx_array key = NO_ARRAY;
  check(c, braze_get_random_state(&key));
  return give(c, own_array(c, key));
}

ROW("random.split(key: array, num: int = 2, " STREAM ") -> array", "`num` independent keys, as the rows of an array.",
    mlx_random_split_num, a[0].array, a[1].integer)

OP("random.uniform(low: Operand = 0, high: Operand = 1, " SHAPE FLOAT32 KEY,
   "Floats spread evenly from `low` up to but without `high`.") {
  mlx_dtype dtype = dtype_or(a[3], MLX_FLOAT32);
  mlx_array low = operand_like(c, a[0].object, dtype), high = operand_like(c, a[1].object, dtype);
  return give(c, CALL(mlx_random_uniform, low, high, SPREAD(a[2].ints), dtype, a[4].array));
}

/* The C API's randint rounds toward zero, which favours it. This one rounds down. */
OP("random.randint(low: Operand, high: Operand, " SHAPE "dtype: Dtype | None = int32, " KEY,
   "Integers spread evenly from `low` up to but without `high`. They come from float32, which has 24 bits.") {
  mlx_dtype dtype = dtype_or(a[3], MLX_INT32);
  if (dtypes[dtype].kind > KIND_INTEGER)
    return fail(c, PyExc_ValueError, "draws integers or bool, not %s", dtypes[dtype].name);
  mlx_array low = operand(c, a[0].object), high = operand(c, a[1].object);
  mlx_array drawn = CALL(mlx_floor, CALL(mlx_random_uniform, low, high, SPREAD(a[2].ints), MLX_FLOAT32, a[4].array));
  mlx_dtype wide = dtype == MLX_UINT64 ? MLX_UINT64 : MLX_INT64;
  mlx_array last = CALL(mlx_subtract, CALL(mlx_astype, high, wide), operand_as(c, Py_True, wide));
  mlx_array inside =
      CALL(mlx_maximum, CALL(mlx_minimum, CALL(mlx_astype, drawn, wide), last), CALL(mlx_astype, low, wide));
  return give(c, CALL(mlx_astype, inside, dtype));
}

OP("random.normal(" SHAPE FLOAT32 "loc: Operand | None = None, scale: Operand | None = None, " KEY,
   "Normal numbers with mean `loc` and standard deviation `scale`, by default 0 and 1.") {
  mlx_dtype dtype = dtype_or(a[1], MLX_FLOAT32);
  mlx_array loc = operand_like(c, a[2].object, dtype), scale = operand_like(c, a[3].object, dtype);
  return give(c, CALL(mlx_random_normal_broadcast, SPREAD(a[0].ints), dtype, loc, scale, a[4].array));
}

ROW("random.multivariate_normal(mean: array, cov: array, " SHAPE FLOAT32 KEY,
    "Normal vectors with that mean and covariance, along a new last axis.", mlx_random_multivariate_normal, a[0].array,
    a[1].array, SPREAD(a[2].ints), dtype_or(a[3], MLX_FLOAT32), a[4].array)

OP("random.truncated_normal(lower: Operand, upper: Operand, shape: Sequence[int] | None = None, " FLOAT32 KEY,
   "Standard normal numbers that lie between two bounds. The default shape is that of the bounds.") {
  mlx_array lower = operand(c, a[0].object), upper = operand(c, a[1].object);
  Ints shape = a[2].object ? a[2].ints : shape_of(CALL(mlx_less, lower, upper));
  return give(c,
              CALL(mlx_random_truncated_normal, lower, upper, SPREAD(shape), dtype_or(a[3], MLX_FLOAT32), a[4].array));
}

OP("random.bernoulli(p: Operand = 0.5, shape: Sequence[int] | None = None, " KEY,
   "Bools that are True with probability `p`. The default shape is that of `p`.") {
  mlx_array p = operand(c, a[0].object);
  Ints shape = a[1].object ? a[1].ints : shape_of(p);
  return give(c, CALL(mlx_random_bernoulli, p, SPREAD(shape), a[2].array));
}

ROW("random.gumbel(" SHAPE FLOAT32 KEY, "Numbers from the standard Gumbel distribution.", mlx_random_gumbel,
    SPREAD(a[0].ints), dtype_or(a[1], MLX_FLOAT32), a[2].array)

ROW("random.laplace(" SHAPE FLOAT32 "loc: float = 0.0, scale: float = 1.0, " KEY,
    "Numbers from a Laplace distribution.", mlx_random_laplace, SPREAD(a[0].ints), dtype_or(a[1], MLX_FLOAT32),
    (float)a[2].real, (float)a[3].real, a[4].array)

/* Each draw looks up a uniform number among the running sums of the weights. MLX 0.32 does so when there is one
 * distribution and the result has axes, and the same key must give the same draws. */
static mlx_array draw_from_one(Call *c, mlx_array logits, Ints shape, mlx_array key) {
  logits = CALL(mlx_astype, CALL(mlx_flatten, logits, 0, -1), MLX_FLOAT32);
  mlx_array peak = CALL(mlx_max, logits, false), one = float_scalar(c, 1, MLX_FLOAT32);
  mlx_array weights =
      CALL(mlx_where, CALL(mlx_equal, logits, peak), one, CALL(mlx_exp, CALL(mlx_subtract, logits, peak)));
  mlx_array sums = CALL(mlx_cumsum, weights, 0, false, true);
  mlx_array fractions = CALL(mlx_random_uniform, int_scalar(c, 0), one, SPREAD(shape), MLX_FLOAT32, key);
  mlx_array found = CALL(braze_searchsorted, sums, CALL(mlx_multiply, fractions, CALL(mlx_max, sums, false)), true);
  return CALL(mlx_minimum, found, CALL(mlx_astype, int_scalar(c, extent_of(sums, 0) - 1), MLX_UINT32));
}

/* Whether every axis but `axis`, which must exist and hold something, has extent 1. */
static bool is_one_distribution(mlx_array logits, int axis) {
  int rank = rank_of(logits);
  if (axis < -rank || axis >= rank || !extent_of(logits, axis)) return false;
  return mlx_array_size(logits) == (size_t)extent_of(logits, axis);
}

OP("random.categorical(logits: array, axis: int = -1, shape: Sequence[int] | None = None, num_samples: int | None = "
   "None, " KEY,
   "Positions along an axis, drawn with the probabilities softmax(logits).\n\n"
   "The result has the other axes of the logits, and then one of `num_samples` if that is given. Or it has `shape`.") {
  mlx_array logits = a[0].array, key = a[4].array;
  if (a[2].object && a[3].object) return fail(c, PyExc_ValueError, "takes either shape or num_samples, not both");
  int rank = rank_of(logits);
  if (is_one_distribution(logits, a[1].integer)) {
    int own_shape[MAX_RANK];
    for (int i = 0; i < rank; i++) own_shape[i] = i < rank - 1 ? 1 : a[3].integer;
    Ints shape = a[2].object ? a[2].ints : (Ints){own_shape, (size_t)rank - !a[3].object};
    if (shape.n && shape.n + 1 >= (size_t)rank) return give(c, draw_from_one(c, logits, shape, key));
  }
  if (a[2].object) return give(c, CALL(mlx_random_categorical_shape, logits, a[1].integer, SPREAD(a[2].ints), key));
  if (a[3].object) return give(c, CALL(mlx_random_categorical_num_samples, logits, a[1].integer, a[3].integer, key));
  return give(c, CALL(mlx_random_categorical, logits, a[1].integer, key));
}

OP("random.permutation(x: SupportsIndex | array, axis: int = 0, " KEY,
   "An array shuffled along an axis, or for an integer arange(x) shuffled.") {
  if (is_array(a[0].object))
    return give(c, CALL(mlx_random_permutation, handle_of(a[0].object), a[1].integer, a[2].array));
  int count = to_int(c, a[0].object);
  return c->failed ? NULL : give(c, CALL(mlx_random_permutation_arange, count, a[2].array));
}
