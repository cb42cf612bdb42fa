/* Uniform integers, over any range of 64-bit ones. */
#include "ops/random/parts.h"

#include <math.h>

/* Bounds modulo 2^64, which serve signed and unsigned dtypes alike. */
typedef struct {
  Node *first;
  Node *span; /* The last value less the first. It is 0 for an empty range, which gives `first`. */
} Range;

static Node *number(Scope *s, int64_t value) { return bz_int_scalar(s, BZ_U64, value); }
static Node *real(Scope *s, double value) { return bz_scalar(s, BZ_F64, value); }

/* A bound modulo 2^64. Floats are truncated. A float bound may be 2^64, which no integer dtype holds. */
static Node *wrapped(Scope *s, Node *bound) {
  Node *bits = bz_astype(s, bound, BZ_U64);
  if (!bz_is_inexact(bound->dtype)) return bits;
  return bz_where(s, bz_less(s, bz_astype(s, bound, BZ_F64), real(s, 0x1p64)), bits, number(s, 0));
}

/* The sign of the exact difference orders bounds that are close, and float64 orders the others. */
static Range range_of(Scope *s, Node *low, Node *high) {
  Node *first = wrapped(s, low), *count = bz_sub(s, wrapped(s, high), first);
  Node *gap = bz_sub(s, bz_astype(s, high, BZ_F64), bz_astype(s, low, BZ_F64));
  gap =
      bz_where(s, bz_less(s, bz_abs(s, gap), real(s, 0x1p62)), bz_astype(s, bz_astype(s, count, BZ_I64), BZ_F64), gap);
  return (Range){first, bz_where(s, bz_less(s, real(s, 0), gap), bz_sub(s, count, number(s, 1)), number(s, 0))};
}

/* ---- MLX's method: the floor of a float32 draw. It needs a short range, which is not far from 0. ---- */

static bool is_known_to_fit_float32(const Node *low, const Node *high) {
  double from = bz_known_value(low), to = bz_known_value(high), most = MOST_FLOAT32_OUTCOMES;
  return from < to && to - from <= most && from < most && to > -most && from == (int)from && to == (int)to;
}

static Node *fits_float32(Scope *s, Node *low, Node *high, Range range) {
  Node *is_near = bz_logical_and(s, bz_less(s, bz_astype(s, low, BZ_F64), real(s, MOST_FLOAT32_OUTCOMES)),
                                 bz_less(s, real(s, -MOST_FLOAT32_OUTCOMES), bz_astype(s, high, BZ_F64)));
  return bz_logical_and(s, is_near, bz_less(s, range.span, number(s, MOST_FLOAT32_OUTCOMES)));
}

static Node *floored(Scope *s, Node *u, Node *low, Node *high, Node *last) {
  Node *x = bz_floor(s, bz_interpolate(s, bz_astype(s, low, BZ_F32), bz_astype(s, high, BZ_F32), u));
  return bz_astype(s, bz_minimum(s, x, last), BZ_I32);
}

/* ---- The exact method ---- */

static Node *high_half(Scope *s, Node *x) { return bz_right_shift(s, x, number(s, 32)); }
static Node *low_half(Scope *s, Node *x) { return bz_bitwise_and(s, x, number(s, UINT32_MAX)); }

/* The floor of span + 1 times a fraction of `places` words, by long multiplication from the last word up. No sum
 * passes 2^64 - 1. */
static Node *offset_in(Scope *s, Node *key, Ints shape, Node *span, int places) {
  Node *upper = high_half(s, span), *lower = bz_add(s, low_half(s, span), number(s, 1)), *carry = number(s, 0);
  for (int place = places - 1; place >= 0; place--) {
    Node *word = bz_astype(s, bz_random_words(s, key, shape, place), BZ_U64);
    Node *below = high_half(s, bz_add(s, bz_mul(s, lower, word), low_half(s, carry)));
    carry = bz_add(s, bz_add(s, bz_mul(s, upper, word), high_half(s, carry)), below);
  }
  return carry;
}

/* Draws that wrapped round would favour some values. A bound that is not known yet is NaN, and passes. */
static void check_bounds(Scope *s, Dtype dtype, double low, double high) {
  double count = dtype == BZ_BOOL ? 2 : ldexp(1, 8 * bz_itemsize(dtype)), least = bz_is_signed(dtype) ? -count / 2 : 0;
  if (trunc(low) < least || trunc(high) > least + count)
    bz_fail(s, "%s cannot hold the range from %.0f up to %.0f", bz_dtype_name(dtype), trunc(low), trunc(high));
}

Node *bz_random_randint(Scope *s, Node *key, Ints shape, Dtype dtype, Node *low, Node *high) {
  if (bz_is_inexact(dtype)) return bz_fail(s, "draws integers or bool, not %s", bz_dtype_name(dtype));
  check_bounds(s, dtype, bz_known_value(low), bz_known_value(high));
  Node *u = bz_unit_uniform(s, key, shape, BZ_F32);
  if (is_known_to_fit_float32(low, high))
    return bz_astype(s, floored(s, u, low, high, bz_scalar_like(s, u, bz_known_value(high) - 1)), dtype);
  Range range = range_of(s, low, high);
  Node *first = bz_astype(s, range.first, BZ_I32), *last = bz_add(s, first, bz_astype(s, range.span, BZ_I32));
  Node *rounded = bz_maximum(s, floored(s, u, low, high, bz_astype(s, last, BZ_F32)), first);
  /* With a word more than the dtype has, every probability is right to one part in 2^32. */
  Node *exact = bz_add(s, range.first, offset_in(s, key, shape, range.span, bz_itemsize(dtype) == 8 ? 3 : 2));
  Node *x = bz_where(s, fits_float32(s, low, high, range), bz_astype(s, rounded, BZ_U64), exact);
  return bz_fitted(s, bz_astype(s, x, dtype), shape);
}
