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

OP("random.seed(seed: SupportsIndex) -> None",
   "Seed this thread's global key, which every draw uses unless it is given a `key`.") {
  uint64_t seed = to_seed(c, a[0].object);
  return c->failed ? NULL : give_none(c, mlx_random_seed(seed));
}

OP("random.key(seed: SupportsIndex) -> array", "Make a random key from an integer seed.") {
  mlx_array key = NO_ARRAY;
  check(c, mlx_random_key(&key, to_seed(c, a[0].object)));
  return give(c, own_array(c, key));
}

OP("random._global_key() -> array", "This thread's global key.") {
  mlx_array key = NO_ARRAY;
  check(c, braze_get_random_state(&key));
  return give(c, own_array(c, key));
}

ROW("random.split(key: array, num: int = 2, " STREAM ") -> array",
    "Split a key into `num` independent keys, which are the rows of the result.", mlx_random_split_num, a[0].array,
    a[1].integer)

OP("random.uniform(low: Operand = 0, high: Operand = 1, " SHAPE FLOAT32 KEY,
   "Uniformly distributed floats from `low` up to but not including `high`.") {
  mlx_dtype dtype = dtype_or(a[3], MLX_FLOAT32);
  mlx_array low = operand_like(c, a[0].object, dtype), high = operand_like(c, a[1].object, dtype);
  return give(c, CALL(mlx_random_uniform, low, high, SPREAD(a[2].ints), dtype, a[4].array));
}

/* float64 holds the digits of a Python float, and also 2**64, which ends the full range of uint64. */
static mlx_array integer_bound(Call *c, PyObject *object) {
  Number number;
  bool is_real =
      read_number(c, object, &number) && (number.kind == KIND_FLOAT || (number.is_huge && number.real == 0x1p64));
  return is_real ? operand_like(c, object, MLX_FLOAT64) : operand(c, object);
}

OP("random.randint(low: Operand, high: Operand, " SHAPE "dtype: Dtype | None = int32, " KEY,
   "Uniformly distributed integers from `low` up to but not including `high`.") {
  mlx_array low = integer_bound(c, a[0].object), high = integer_bound(c, a[1].object);
  return give(c, CALL(mlx_random_randint, low, high, SPREAD(a[2].ints), dtype_or(a[3], MLX_INT32), a[4].array));
}

OP("random.normal(" SHAPE FLOAT32 "loc: Operand | None = None, scale: Operand | None = None, " KEY,
   "Normal numbers with mean `loc` and standard deviation `scale`, by default 0 and 1.") {
  mlx_dtype dtype = dtype_or(a[1], MLX_FLOAT32);
  mlx_array loc = operand_like(c, a[2].object, dtype), scale = operand_like(c, a[3].object, dtype);
  return give(c, CALL(mlx_random_normal_broadcast, SPREAD(a[0].ints), dtype, loc, scale, a[4].array));
}

ROW("random.multivariate_normal(mean: array, cov: array, " SHAPE FLOAT32 KEY,
    "Vectors from a multivariate normal distribution with this mean and covariance. Each vector lies along the last "
    "axis.",
    mlx_random_multivariate_normal, a[0].array, a[1].array, SPREAD(a[2].ints), dtype_or(a[3], MLX_FLOAT32), a[4].array)

OP("random.truncated_normal(lower: Operand, upper: Operand, shape: Sequence[int] | None = None, " FLOAT32 KEY,
   "Standard normal numbers that lie between two bounds. The default shape is that of the bounds.") {
  mlx_dtype dtype = dtype_or(a[3], MLX_FLOAT32), wide = dtype == MLX_FLOAT64 ? dtype : MLX_FLOAT32;
  mlx_array lower = operand_like(c, a[0].object, wide), upper = operand_like(c, a[1].object, wide);
  Ints shape = a[2].object ? a[2].ints : shape_of(CALL(mlx_less, lower, upper));
  return give(c, CALL(mlx_random_truncated_normal, lower, upper, SPREAD(shape), dtype, a[4].array));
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

OP("random.categorical(logits: array, axis: int = -1, shape: Sequence[int] | None = None, num_samples: int | None = "
   "None, " KEY,
   "Class indices, drawn with the probabilities softmax(logits) along `axis`.\n\n"
   "The result has the other axes of `logits`, followed by an axis of `num_samples` if that is given. Or give the "
   "whole `shape` instead.") {
  mlx_array logits = a[0].array, key = a[4].array;
  if (a[2].object && a[3].object) return fail(c, PyExc_ValueError, "takes either shape or num_samples, not both");
  if (a[2].object) return give(c, CALL(mlx_random_categorical_shape, logits, a[1].integer, SPREAD(a[2].ints), key));
  if (a[3].object) return give(c, CALL(mlx_random_categorical_num_samples, logits, a[1].integer, a[3].integer, key));
  return give(c, CALL(mlx_random_categorical, logits, a[1].integer, key));
}

OP("random.permutation(x: SupportsIndex | array, axis: int = 0, " KEY,
   "`x` shuffled along an axis. For an integer `x`, `arange(x)` shuffled.") {
  if (is_array(a[0].object))
    return give(c, CALL(mlx_random_permutation, handle_of(a[0].object), a[1].integer, a[2].array));
  int count = to_int(c, a[0].object);
  return c->failed ? NULL : give(c, CALL(mlx_random_permutation_arange, count, a[2].array));
}
