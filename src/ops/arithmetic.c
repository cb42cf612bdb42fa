/* Element-by-element arithmetic, tests for special values, and comparisons of whole arrays. */
#include "ops/ops.h"

#include <float.h>
#include <math.h>

/* ---- Arithmetic ---- */

Node *bz_combine(Scope *s, Combine combine, Node *a, Node *b) {
  switch (combine) {
  case COMBINE_SUM: return bz_add(s, a, b);
  case COMBINE_PROD: return bz_mul(s, a, b);
  case COMBINE_MAX: return bz_maximum(s, a, b);
  case COMBINE_MIN: return bz_minimum(s, a, b);
  case COMBINE_LOGADDEXP: return bz_logaddexp(s, a, b);
  case COMBINE_REPLACE: break;
  }
  return b;
}

Node *bz_reciprocal(Scope *s, Node *x) { return bz_div(s, bz_scalar(s, bz_inexact_of(x->dtype), 1), x); }

Node *bz_conjugate(Scope *s, Node *x) {
  return x->dtype == BZ_C64 ? bz_complex(s, bz_real(s, x), bz_neg(s, bz_imag(s, x))) : x;
}

static Node *scaled(Scope *s, Node *x, double factor) {
  return bz_mul(s, x, bz_scalar(s, bz_inexact_of(x->dtype), factor));
}

Node *bz_degrees(Scope *s, Node *x) { return scaled(s, x, 180 / M_PI); }
Node *bz_radians(Scope *s, Node *x) { return scaled(s, x, M_PI / 180); }

Node *bz_floor_divide(Scope *s, Node *a, Node *b) {
  Dtype dtype = bz_promote(a->dtype, b->dtype);
  if (dtype == BZ_C64) return bz_div(s, a, b); /* As in MLX: a complex number has no floor. */
  return dtype == BZ_BOOL || bz_is_unsigned(dtype) ? bz_quotient(s, a, b) : bz_floor_quotient(s, a, b);
}

Nodes bz_divmod(Scope *s, Node *a, Node *b) {
  Node *remainder = bz_remainder(s, a, b);
  return bz_join(s, NODES(bz_floor_divide(s, a, b)), NODES(remainder));
}

Node *bz_trunc(Scope *s, Node *x) {
  if (x->dtype == BZ_C64) return bz_fail(s, "is not defined for complex64");
  if (!bz_is_float(x->dtype)) return x;
  return bz_where(s, bz_less(s, x, bz_scalar_like(s, x, 0)), bz_ceil(s, x), bz_floor(s, x));
}

/* Only positive powers of ten are exact, so the scale is a positive power whatever the sign of `decimals`. */
static Node *round_real(Scope *s, Node *x, int decimals) {
  double most_digits = x->dtype == BZ_F64 ? DBL_MAX_10_EXP : FLT_MAX_10_EXP;
  Node *scale = bz_scalar_like(s, x, pow(10, fmin(fabs((double)decimals), most_digits)));
  if (decimals < 0) return bz_mul(s, bz_rint(s, bz_div(s, x, scale)), scale);
  /* A number that overflows when scaled has no digits that far to the right. */
  Node *whole = bz_rint(s, bz_mul(s, x, scale));
  return bz_where(s, bz_isinf(s, whole), bz_stop_gradient(s, x), bz_div(s, whole, scale));
}

Node *bz_round(Scope *s, Node *x, int decimals) {
  bool exact = !bz_is_inexact(x->dtype);
  if (exact && decimals >= 0) return x;
  if (decimals == 0) return bz_rint(s, x);
  if (x->dtype == BZ_C64)
    return bz_complex(s, round_real(s, bz_real(s, x), decimals), round_real(s, bz_imag(s, x), decimals));
  return bz_astype(s, round_real(s, bz_astype(s, x, exact ? BZ_F64 : bz_wide(x->dtype)), decimals), x->dtype);
}

Node *bz_clip(Scope *s, Node *x, Node *low, Node *high) {
  if (!low && !high) return bz_fail(s, "needs at least one of a_min and a_max");
  if (low) x = bz_maximum(s, x, low);
  return high ? bz_minimum(s, x, high) : x;
}

/* ---- Special values ---- */

static Node *all_false(Scope *s, Node *like) { return bz_broadcast_like(s, bz_scalar(s, BZ_BOOL, 0), like); }

static Node *is_infinity(Scope *s, Node *x, double infinity) {
  return bz_is_inexact(x->dtype) ? bz_equal(s, x, bz_scalar_like(s, x, infinity)) : all_false(s, x);
}

Node *bz_isnan(Scope *s, Node *x) { return bz_is_inexact(x->dtype) ? bz_not_equal(s, x, x) : all_false(s, x); }
Node *bz_isposinf(Scope *s, Node *x) { return is_infinity(s, x, INFINITY); }
Node *bz_isneginf(Scope *s, Node *x) { return is_infinity(s, x, -INFINITY); }

Node *bz_isinf(Scope *s, Node *x) {
  if (x->dtype == BZ_C64) return bz_logical_or(s, bz_isinf(s, bz_real(s, x)), bz_isinf(s, bz_imag(s, x)));
  return bz_is_float(x->dtype) ? bz_isposinf(s, bz_abs(s, x)) : all_false(s, x);
}

Node *bz_isfinite(Scope *s, Node *x) {
  if (x->dtype == BZ_C64) return bz_logical_and(s, bz_isfinite(s, bz_real(s, x)), bz_isfinite(s, bz_imag(s, x)));
  if (!bz_is_float(x->dtype)) return bz_logical_not(s, all_false(s, x));
  return bz_less(s, bz_abs(s, x), bz_scalar_like(s, x, INFINITY));
}

static double largest_finite(Dtype dtype) {
  switch (dtype) {
  case BZ_F16: return 0x1.ffcp15;
  case BZ_BF16: return 0x1.fep127;
  case BZ_F64: return DBL_MAX;
  default: return FLT_MAX;
  }
}

Node *bz_nan_to_num(Scope *s, Node *x, float nan, const float *posinf, const float *neginf) {
  if (!bz_is_inexact(x->dtype)) return x;
  if (x->dtype == BZ_C64)
    return bz_complex(s, bz_nan_to_num(s, bz_real(s, x), nan, posinf, neginf),
                      bz_nan_to_num(s, bz_imag(s, x), nan, posinf, neginf));
  double largest = largest_finite(x->dtype);
  Node *out = bz_replaced_where(s, bz_isnan(s, x), nan, x);
  out = bz_where(s, bz_isposinf(s, x), bz_scalar_like(s, x, posinf ? *posinf : largest), out);
  return bz_where(s, bz_isneginf(s, x), bz_scalar_like(s, x, neginf ? *neginf : -largest), out);
}

/* ---- Comparisons ---- */

Node *bz_logical_xor(Scope *s, Node *a, Node *b) {
  return bz_not_equal(s, bz_astype(s, a, BZ_BOOL), bz_astype(s, b, BZ_BOOL));
}

static Node *same_value(Scope *s, Node *a, Node *b, bool equal_nan) {
  Node *equal = bz_equal(s, a, b);
  return equal_nan ? bz_logical_or(s, equal, bz_logical_and(s, bz_isnan(s, a), bz_isnan(s, b))) : equal;
}

static Node *holds_everywhere(Scope *s, Node *condition) {
  Shape axes = bz_all_axes(condition->rank);
  return bz_all(s, condition, bz_ints(&axes), DROP_DIMS);
}

Node *bz_isclose(Scope *s, Node *a, Node *b, double rtol, double atol, bool equal_nan) {
  /* The difference of two integers could wrap around. */
  Dtype common = bz_promote(a->dtype, b->dtype);
  Dtype dtype = bz_is_inexact(common) ? bz_wide(common) : BZ_F64;
  a = bz_astype(s, a, dtype);
  b = bz_astype(s, b, dtype);
  Node *gap = bz_abs(s, bz_sub(s, a, b));
  Node *allowed = bz_add(s, bz_scalar_like(s, gap, atol), scaled(s, bz_abs(s, b), rtol));
  Node *near = bz_logical_and(s, bz_less_equal(s, gap, allowed), bz_isfinite(s, gap));
  return bz_logical_or(s, near, same_value(s, a, b, equal_nan));
}

Node *bz_allclose(Scope *s, Node *a, Node *b, double rtol, double atol, bool equal_nan) {
  return holds_everywhere(s, bz_isclose(s, a, b, rtol, atol, equal_nan));
}

Node *bz_array_equal(Scope *s, Node *a, Node *b, bool equal_nan) {
  Shape a_shape = bz_shape(s, a), b_shape = bz_shape(s, b);
  if (!bz_ints_equal(bz_ints(&a_shape), bz_ints(&b_shape))) return bz_scalar(s, BZ_BOOL, 0);
  return holds_everywhere(s, same_value(s, a, b, equal_nan));
}
