#include "ops/random.h"

#include "base/threefry.h"
#include "graph/random_state.h"
#include "ops/ops.h"

#include <math.h>

/* ---- Keys ---- */

static Node *words(Scope *s, Node *key, Dtype dtype, Ints shape) {
  if (key->dtype != BZ_U32 || key->rank != 1 || bz_dim(s, key, 0) != 2)
    return bz_fail(s, "a key is uint32 of shape (2), got %s of shape %s", bz_dtype_name(key->dtype),
                   bz_shape_text(s, key));
  return bz_check_shape(s, shape) ? bz_threefry(s, key, dtype, shape) : bz_poison();
}

Node *bz_random_split(Scope *s, Node *key, int count) { return words(s, key, BZ_U32, INTS(count, 2)); }

Node *bz_random_row(Scope *s, Node *keys, int row) {
  return bz_squeeze(s, bz_slice_axis(s, keys, 0, row, row + 1), INTS(0));
}

/* Splitting a known key at once keeps a long run of draws from becoming one lazy chain. */
static Draw split_on_host(Scope *s, const Node *state) {
  const uint32_t *halves = (const uint32_t *)state->data;
  uint32_t rows[4];
  bz_threefry_words((uint32_t[]){halves[0], halves[state->strides[0]]}, 4, 0, 2, rows);
  return (Draw){.next_state = bz_from_data(s, BZ_U32, INTS(2), rows),
                .key = bz_from_data(s, BZ_U32, INTS(2), rows + 2)};
}

Draw bz_begin_draw(Scope *s, Node *key) {
  if (key) return (Draw){.key = key};
  Node *state = bz_random_state(s);
  if (!bz_failed(s) && bz_is_readable(state) && !state->trace) return split_on_host(s, state);
  Node *keys = bz_random_split(s, state, 2);
  return (Draw){.next_state = bz_random_row(s, keys, 0), .key = bz_random_row(s, keys, 1)};
}

void bz_end_draw(Scope *s, Draw draw) {
  if (draw.next_state && !bz_failed(s)) bz_set_random_state(s, draw.next_state);
}

/* ---- Flat distributions ---- */

Node *bz_random_bits(Scope *s, Node *key, Ints shape, int width) {
  if (width != 1 && width != 2 && width != 4) return bz_fail(s, "the width must be 1, 2 or 4 bytes, got %d", width);
  return words(s, key, width == 1 ? BZ_U8 : width == 2 ? BZ_U16 : BZ_U32, shape);
}

static Node *float_words(Scope *s, Node *key, Ints shape) { return bz_astype(s, words(s, key, BZ_U32, shape), BZ_F32); }

/* Parameters keep their own shape, which costs less to compute with, but may not enlarge the draw. */
static Node *fitted(Scope *s, Node *draw, Ints shape) {
  Shape actual = bz_shape(s, draw);
  if (bz_ints_equal(bz_ints(&actual), shape)) return draw;
  return bz_fail(s, "the parameters broadcast to shape %s, but shape %s was asked for", bz_shape_text(s, draw),
                 bz_ints_text(s, shape));
}

/* On [0, 1). The cap keeps the rounding to `dtype` from reaching 1. */
static Node *unit_uniform(Scope *s, Node *key, Ints shape, Dtype dtype) {
  if (!bz_is_float(dtype) || dtype == BZ_F64)
    return bz_fail(s, "draws float32, float16 or bfloat16, not %s", bz_dtype_name(dtype));
  double below_one = 1 - (dtype == BZ_F16 ? 0x1p-11 : dtype == BZ_BF16 ? 0x1p-8 : 0x1p-24);
  Node *u = bz_mul(s, float_words(s, key, shape), bz_scalar(s, BZ_F32, 0x1p-32));
  return bz_astype(s, bz_minimum(s, u, bz_scalar(s, BZ_F32, below_one)), dtype);
}

Node *bz_random_uniform(Scope *s, Node *key, Ints shape, Dtype dtype, Node *low, Node *high) {
  Node *u = unit_uniform(s, key, shape, dtype);
  low = bz_astype(s, low, dtype);
  Node *range = bz_sub(s, bz_astype(s, high, dtype), low);
  return fitted(s, bz_add(s, bz_mul(s, range, u), low), shape);
}

/* Truncation favours 0 when `low` is negative. That is MLX's defect, and matching its bits needs it. */
Node *bz_random_randint(Scope *s, Node *key, Ints shape, Dtype dtype, Node *low, Node *high) {
  if (bz_is_inexact(dtype)) return bz_fail(s, "draws integers or bool, not %s", bz_dtype_name(dtype));
  return bz_astype(s, bz_maximum(s, bz_random_uniform(s, key, shape, BZ_F32, low, high), low), dtype);
}

/* The scale is the float after 2^32, so that a probability of 1 beats even a word that rounds up to 2^32. */
Node *bz_random_bernoulli(Scope *s, Node *key, Ints shape, Node *p) {
  if (!bz_is_float(p->dtype)) return bz_fail(s, "the probability must be a float, got %s", bz_dtype_name(p->dtype));
  Node *threshold = bz_mul(s, p, bz_scalar(s, BZ_F32, 0x1p32 + 512));
  return fitted(s, bz_less(s, float_words(s, key, shape), threshold), shape);
}

/* ---- Transformed distributions ---- */

/* On (-1, 1), in float32. */
static Node *signed_uniform(Scope *s, Node *key, Ints shape) {
  return bz_random_uniform(s, key, shape, BZ_F32, bz_scalar(s, BZ_F32, -1 + 0x1p-24), bz_scalar(s, BZ_F32, 1));
}

static Node *located(Scope *s, Node *x, Ints shape, Node *loc, Node *scale) {
  if (scale) x = bz_mul(s, bz_astype(s, scale, x->dtype), x);
  if (loc) x = bz_add(s, bz_astype(s, loc, x->dtype), x);
  return fitted(s, x, shape);
}

/* Each part has variance 1/2, which is what erfinv gives unscaled. */
static Node *complex_normal(Scope *s, Node *key, Ints shape) {
  if (!bz_check_shape(s, shape)) return bz_poison();
  Shape pairs = bz_shape_from(shape);
  bz_shape_append(s, &pairs, 2);
  Node *parts = bz_erfinv(s, signed_uniform(s, key, bz_ints(&pairs)));
  return bz_squeeze(s, bz_bitcast(s, parts, BZ_C64), INTS(-1));
}

Node *bz_random_normal(Scope *s, Node *key, Ints shape, Dtype dtype, Node *loc, Node *scale) {
  if (!bz_is_inexact(dtype)) return bz_fail(s, "draws floats or complex64, not %s", bz_dtype_name(dtype));
  if (dtype == BZ_C64) return located(s, complex_normal(s, key, shape), shape, loc, scale);
  Node *root_two = bz_scalar(s, dtype, M_SQRT2);
  Node *spread = scale ? bz_mul(s, root_two, bz_astype(s, scale, dtype)) : root_two;
  return located(s, bz_astype(s, bz_erfinv(s, signed_uniform(s, key, shape)), dtype), shape, loc, spread);
}

Node *bz_random_laplace(Scope *s, Node *key, Ints shape, Dtype dtype, Node *loc, Node *scale) {
  if (!bz_is_float(dtype)) return bz_fail(s, "draws real floats, not %s", bz_dtype_name(dtype));
  Node *v = signed_uniform(s, key, shape);
  Node *standard = bz_mul(s, bz_sign(s, v), bz_log1p(s, bz_neg(s, bz_abs(s, v))));
  return located(s, bz_astype(s, standard, dtype), shape, loc, scale);
}

Node *bz_random_gumbel(Scope *s, Node *key, Ints shape, Dtype dtype) {
  return bz_neg(s, bz_log(s, bz_neg(s, bz_log(s, unit_uniform(s, key, shape, dtype)))));
}

Node *bz_random_truncated_normal(Scope *s, Node *key, Ints shape, Dtype dtype, Node *low, Node *high) {
  if (!bz_is_float(dtype)) return bz_fail(s, "draws real floats, not %s", bz_dtype_name(dtype));
  low = bz_astype(s, low, dtype);
  high = bz_astype(s, high, dtype);
  Node *root_two = bz_scalar(s, dtype, M_SQRT2);
  Node *from = bz_erf(s, bz_div(s, low, root_two)), *to = bz_erf(s, bz_div(s, high, root_two));
  Node *x = bz_mul(s, root_two, bz_erfinv(s, bz_random_uniform(s, key, shape, dtype, from, to)));
  return bz_maximum(s, bz_minimum(s, x, high), low);
}

/* ---- Choices ---- */

/* The Gumbel-max trick: the largest of the perturbed logits is distributed as their softmax. */
static Node *noisy_argmax(Scope *s, Node *key, Node *logits, int axis, const Shape *noise_shape) {
  Node *noise = bz_random_gumbel(s, key, bz_ints(noise_shape), BZ_F32);
  return bz_arg_reduce(s, COMBINE_MAX, bz_add(s, noise, logits), axis, DROP_DIMS);
}

Node *bz_random_categorical(Scope *s, Node *key, Node *logits, int axis) {
  Shape noise_shape = bz_shape(s, logits);
  return noisy_argmax(s, key, logits, axis, &noise_shape);
}

Node *bz_random_categorical_samples(Scope *s, Node *key, Node *logits, int axis, int count) {
  axis = bz_axis(s, axis, logits->rank);
  Shape noise_shape = bz_shape(s, logits);
  bz_shape_append(s, &noise_shape, count);
  return noisy_argmax(s, key, bz_expand_dims(s, logits, INTS(-1)), axis, &noise_shape);
}

Node *bz_random_categorical_shape(Scope *s, Node *key, Node *logits, int axis, Ints shape) {
  int classes = bz_dim(s, logits, axis), new_axes = shape.n - (logits->rank - 1);
  if (!bz_check_shape(s, shape)) return bz_poison();
  if (new_axes < 0)
    return bz_fail(s, "shape %s has too few axes for logits of shape %s", bz_ints_text(s, shape),
                   bz_shape_text(s, logits));
  axis = bz_axis(s, axis, logits->rank) + new_axes;
  Shape noise_shape = bz_shape_from(shape);
  bz_shape_insert(s, &noise_shape, axis, classes);
  return fitted(s, noisy_argmax(s, key, logits, axis, &noise_shape), shape);
}

Node *bz_random_order(Scope *s, Node *key, int count) { return bz_argsort(s, words(s, key, BZ_U32, INTS(count)), 0); }

Node *bz_random_permutation(Scope *s, Node *key, Node *x, int axis) {
  return bz_take(s, x, bz_random_order(s, key, bz_dim(s, x, axis)), axis);
}
