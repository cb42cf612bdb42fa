/* Keys, and the samplers that transform one uniform number. */
#include "base/threefry.h"
#include "graph/random_state.h"
#include "memory/buffer.h"
#include "ops/random/parts.h"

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
  const uint32_t key[2] = {halves[0], halves[state->strides[0]]};
  uint32_t even[2] = {0, 2}, odd[2] = {1, 3}; /* The numbers of the four words, as in any draw. */
  bz_threefry_block(key, even);
  bz_threefry_block(key, odd);
  return (Draw){.next_state = bz_from_data(s, BZ_U32, INTS(2), (uint32_t[]){even[0], odd[0]}),
                .key = bz_from_data(s, BZ_U32, INTS(2), (uint32_t[]){even[1], odd[1]})};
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

/* Lower bits come from a key that differs by a constant, since the halves of a split are the caller's to use. */
Node *bz_random_words(Scope *s, Node *key, Ints shape, int place) {
  if (place && key->dtype == BZ_U32)
    key = bz_bitwise_xor(s, key, bz_int_scalar(s, BZ_U32, (uint32_t)place * 0x9E3779B9u));
  return words(s, key, BZ_U32, shape);
}

static Node *float_words(Scope *s, Node *key, Ints shape) { return bz_astype(s, words(s, key, BZ_U32, shape), BZ_F32); }

Node *bz_fitted(Scope *s, Node *draw, Ints shape) {
  Shape actual = bz_shape(s, draw);
  if (bz_ints_equal(bz_ints(&actual), shape)) return draw;
  return bz_fail(s, "the parameters broadcast to shape %s, but shape %s was asked for", bz_shape_text(s, draw),
                 bz_ints_text(s, shape));
}

double bz_known_value(const Node *x) {
  bool known = x->rank == 0 && x->dtype != BZ_C64 && bz_is_readable(x) && !x->trace && x->buffer && !x->buffer->managed;
  return known ? bz_read_double(x->data, x->dtype) : NAN;
}

static Node *scaled_words(Scope *s, Node *words, Dtype dtype, double scale) {
  return bz_mul(s, bz_astype(s, words, dtype), bz_scalar(s, dtype, scale));
}

/* The cap keeps the rounding to `dtype` from reaching 1. */
Node *bz_unit_uniform(Scope *s, Node *key, Ints shape, Dtype dtype) {
  Dtype wide = bz_wide(dtype);
  Node *u = scaled_words(s, bz_random_words(s, key, shape, 0), wide, 0x1p-32);
  if (wide == BZ_F64) u = bz_add(s, u, scaled_words(s, bz_random_words(s, key, shape, 1), wide, 0x1p-64));
  return bz_astype(s, bz_minimum(s, u, bz_scalar(s, wide, bz_below_one(dtype))), dtype);
}

Node *bz_interpolate(Scope *s, Node *low, Node *high, Node *u) {
  return bz_add(s, bz_mul(s, bz_sub(s, high, low), u), low);
}

static bool check_narrow_float(Scope *s, Dtype dtype) {
  if (!bz_is_float(dtype) || dtype == BZ_F64) /* As in MLX, float64 is unsupported rather than wrong. */
    bz_fail_as(s, dtype == BZ_F64 ? ERROR_RUNTIME : ERROR_ARGUMENT, "draws float32, float16 or bfloat16, not %s",
               bz_dtype_name(dtype));
  return !bz_failed(s);
}

static double rounded(double value, Dtype dtype) {
  double item;
  bz_write_double(&item, dtype, value);
  return bz_read_double(&item, dtype);
}

/* Whether bz_interpolate is known to keep even the highest draw below `high`. */
static bool stays_below(const Node *low, const Node *high, Dtype dtype) {
  double from = rounded(bz_known_value(low), dtype), to = rounded(bz_known_value(high), dtype);
  return rounded(rounded(rounded(to - from, dtype) * bz_below_one(dtype), dtype) + from, dtype) < to;
}

/* The next value down. Scaling moves a normal number by one step, and subtracting moves a subnormal one. */
static Node *preceding(Scope *s, Node *x) {
  double least = x->dtype == BZ_F16 ? 0x1p-24 : x->dtype == BZ_BF16 ? 0x1p-133 : 0x1p-149;
  Node *step = bz_scalar_like(s, x, bz_below_one(x->dtype));
  Node *scaled = bz_minimum(s, bz_mul(s, x, step), bz_div(s, x, step));
  return bz_where(s, bz_less(s, scaled, x), scaled, bz_sub(s, x, bz_scalar_like(s, x, least)));
}

/* A range that overflows is halved, and a draw that rounds to `high` takes the value below. */
static Node *interpolate_within(Scope *s, Node *low, Node *high, Node *u) {
  Node *scale = bz_where(s, bz_isinf(s, bz_sub(s, high, low)), bz_scalar_like(s, u, 2), bz_scalar_like(s, u, 1));
  Node *x = bz_mul(s, scale, bz_interpolate(s, bz_div(s, low, scale), bz_div(s, high, scale), u));
  return bz_where(s, bz_equal(s, x, high), bz_where(s, bz_less(s, low, high), preceding(s, high), high), x);
}

Node *bz_random_uniform(Scope *s, Node *key, Ints shape, Dtype dtype, Node *low, Node *high) {
  if (!check_narrow_float(s, dtype)) return bz_poison();
  Node *u = bz_unit_uniform(s, key, shape, dtype), *from = bz_astype(s, low, dtype), *to = bz_astype(s, high, dtype);
  Node *x = stays_below(low, high, dtype) ? bz_interpolate(s, from, to, u) : interpolate_within(s, from, to, u);
  return bz_fitted(s, x, shape);
}

/* The scale is the float after 2^32, so that a probability of 1 beats even a word that rounds up to 2^32. */
Node *bz_random_bernoulli(Scope *s, Node *key, Ints shape, Node *p) {
  if (!bz_is_float(p->dtype)) return bz_fail(s, "the probability must be a float, got %s", bz_dtype_name(p->dtype));
  Node *threshold = bz_mul(s, p, bz_scalar(s, BZ_F32, 0x1p32 + 512));
  return bz_fitted(s, bz_less(s, float_words(s, key, shape), threshold), shape);
}

/* ---- Transformed distributions ---- */

/* On (-1, 1), in float32. */
static Node *signed_uniform(Scope *s, Node *key, Ints shape) {
  Node *u = bz_unit_uniform(s, key, shape, BZ_F32);
  return bz_interpolate(s, bz_scalar_like(s, u, -bz_below_one(BZ_F32)), bz_scalar_like(s, u, 1), u);
}

static Node *located(Scope *s, Node *x, Ints shape, Node *loc, Node *scale) {
  if (scale) x = bz_mul(s, bz_astype(s, scale, x->dtype), x);
  if (loc) x = bz_add(s, bz_astype(s, loc, x->dtype), x);
  return bz_fitted(s, x, shape);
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

/* -log(-log(u)). Near 1, float32 drops the bits of u that make the upper tail. There -log(u) is 1 - u, which the word's
 * complement gives in full. */
Node *bz_gumbel_noise(Scope *s, Node *words, double refined) {
  Node *u = scaled_words(s, words, BZ_F32, 0x1p-32),
       *rest = scaled_words(s, bz_bitwise_invert(s, words), BZ_F32, 0x1p-32);
  Node *is_high = bz_less(s, rest, bz_scalar_like(s, u, refined * 0x1p-24));
  /* Half of the words' spacing stands in for 0, so that neither tail is infinite. */
  Node *least = bz_scalar_like(s, u, 0x1p-33);
  Node *exponential = bz_where(s, is_high, bz_add(s, rest, least), bz_neg(s, bz_log(s, bz_maximum(s, u, least))));
  return bz_neg(s, bz_log(s, exponential));
}

/* Half types are rounded last: a uniform number in one has too few values near 1 to give the upper tail. */
Node *bz_random_gumbel(Scope *s, Node *key, Ints shape, Dtype dtype) {
  if (!check_narrow_float(s, dtype)) return bz_poison();
  return bz_astype(s, bz_gumbel_noise(s, bz_random_words(s, key, shape, 0), 1), dtype);
}
