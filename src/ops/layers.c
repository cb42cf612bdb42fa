#include "ops/layers.h"

#include "ops/ops.h"
#include "prims/model.h"

#include <math.h>

/* ---- Norms ---- */

static Dtype with_vector(Scope *s, Dtype dtype, Node *x, Node *vector, const char *what) {
  if (!vector) return dtype;
  if (vector->rank != 1 || bz_dim(s, vector, 0) != bz_dim(s, x, -1))
    bz_fail(s, "the %s must be a vector as long as the last axis of %s, got shape %s", what, bz_shape_text(s, x),
            bz_shape_text(s, vector));
  return bz_promote(dtype, vector->dtype);
}

static Node *mean_square(Scope *s, Node *x) { return bz_plain_mean(s, bz_square(s, x), INTS(-1), KEEP_DIMS); }

/* The terms are scaled down so that their sum cannot overflow. Any that underflow are negligible beside eps. */
static Node *half_row_mean(Scope *s, Node *x) {
  return bz_times(s, bz_plain_mean(s, bz_times(s, x, 0x1p-31), INTS(-1), KEEP_DIMS), 0x1p30);
}

/* 1 / sqrt(mean(x^2) + eps). Where the sum overflows, a second sum of scaled-down squares is used. That sum fuses into
 * the same loop, which costs far less than a pass to find a scale, or a sum in float64. `factor` keeps the largest such
 * sum finite. `offset` keeps ordinary squares from underflowing, which is slow, and is lost in rounding wherever the
 * second sum is used. */
static Node *inverse_rms(Scope *s, Node *x, float eps, bool may_overflow) {
  Node *plain = mean_square(s, x), *floor = bz_scalar_like(s, x, eps);
  if (!may_overflow) return bz_rsqrt(s, bz_add(s, plain, floor));
  Node *factor = bz_scalar_like(s, x, x->dtype == BZ_F64 ? 0x1p-530 : 0x1p-80);
  Node *offset = bz_scalar_like(s, x, x->dtype == BZ_F64 ? 0x1p-510 : 0x1p-62);
  Node *shrunken = mean_square(s, bz_add(s, bz_mul(s, x, factor), offset)), *overflows = bz_isposinf(s, plain);
  Node *inverse = bz_rsqrt(s, bz_where(s, overflows, shrunken, bz_add(s, plain, floor)));
  return bz_mul(s, inverse, bz_where(s, overflows, factor, bz_scalar_like(s, x, 1)));
}

Node *bz_norm(Scope *s, Node *x, bool centred, Node *weight, Node *bias, float eps) {
  if (x->rank == 0) return bz_fail(s, "needs at least one axis, got a scalar");
  Dtype dtype = with_vector(s, with_vector(s, x->dtype, x, weight, "weight"), x, bias, "bias");
  if (!weight) dtype = x->dtype; /* As in MLX, a bias alone does not widen the result. */
  if (!bz_is_float(dtype)) return bz_fail(s, "needs real floats, got %s", bz_dtype_name(dtype));
  bool may_overflow = x->dtype != BZ_F16;
  x = bz_astype(s, x, bz_wide(dtype));
  /* Deviations are halved, since a whole one may overflow. With a quarter of eps, the result has the same bits. */
  if (centred) x = bz_sub(s, bz_times(s, x, 0.5), half_row_mean(s, x));
  if (centred) eps /= 4;
  x = bz_astype(s, bz_mul(s, x, inverse_rms(s, x, eps, may_overflow)), dtype);
  if (weight) x = bz_mul(s, x, bz_astype(s, weight, dtype));
  return bias ? bz_add(s, x, bz_astype(s, bias, dtype)) : x;
}

/* ---- RoPE ---- */

static void check_rope(Scope *s, Node *x, Rope rope, Node *offset, Node *periods) {
  if (x->rank < 3 || !bz_is_float(x->dtype))
    bz_fail(s, "needs real floats with at least 3 axes, got %s %s", bz_dtype_name(x->dtype), bz_shape_text(s, x));
  else if (rope.dims <= 0 || rope.dims % 2 || rope.dims > bz_dim(s, x, -1))
    bz_fail(s, "dims must be even, positive and within the last axis of %s, got %d", bz_shape_text(s, x), rope.dims);
  else if (!bz_is_integer(offset->dtype) || offset->rank > 1 ||
           (bz_size(s, offset) != 1 && bz_size(s, offset) != bz_dim(s, x, 0)))
    bz_fail(s, "the offset must be one integer, or one for each index of axis 0 of %s, got %s %s", bz_shape_text(s, x),
            bz_dtype_name(offset->dtype), bz_shape_text(s, offset));
  else if (periods && (periods->rank != 1 || bz_dim(s, periods, 0) != rope.dims / 2))
    bz_fail(s, "freqs must have shape (%d), got %s", rope.dims / 2, bz_shape_text(s, periods));
}

/* An angle for each position and pair of features, with x's rank. */
static Node *angles_for(Scope *s, Node *x, Rope rope, Node *offset, Node *periods) {
  Dtype wide = bz_wide(x->dtype);
  Shape others = bz_axis_range(offset->rank, offset->rank ? x->rank : 0);
  Node *positions = bz_add(s, bz_astype(s, bz_iota_like(s, x, -2), wide),
                           bz_astype(s, bz_expand_dims(s, offset, bz_ints(&others)), wide));
  positions = bz_mul(s, positions, bz_scalar(s, wide, rope.scale));
  if (periods) return bz_mul(s, positions, bz_reciprocal(s, bz_astype(s, periods, wide)));
  Node *exponents = bz_sequence(s, BZ_F64, 0, -2 * log((double)rope.base) / rope.dims, rope.dims / 2);
  return bz_mul(s, positions, bz_astype(s, bz_exp(s, exponents), wide));
}

/* Each pair gets an axis of its own. Reversing that axis is a view, so one loop rotates both members of a pair. */
static Node *rotate(Scope *s, Node *x, Node *angles, Rope rope) {
  int axis = rope.traditional ? -1 : -2, half = rope.dims / 2;
  Node *pairs = bz_unflatten(s, x, -1, rope.traditional ? INTS(half, 2) : INTS(2, half));
  Node *signs = bz_from_data(s, BZ_F32, rope.traditional ? INTS(2) : INTS(2, 1), (const float[]){-1, 1});
  angles = bz_expand_dims(s, angles, INTS(axis));
  Node *cosines = bz_astype(s, bz_cos(s, angles), x->dtype),
       *sines = bz_astype(s, bz_mul(s, bz_sin(s, angles), signs), x->dtype);
  Node *straight = bz_mul(s, pairs, cosines);
  return bz_flatten(s, bz_add(s, straight, bz_mul(s, bz_flip(s, pairs, axis), sines)), -2, -1);
}

Node *bz_rope(Scope *s, Node *x, Rope rope, Node *offset, Node *periods) {
  check_rope(s, x, rope, offset, periods);
  if (bz_failed(s)) return bz_poison();
  Node *angles = angles_for(s, x, rope, offset, periods);
  int features = bz_dim(s, x, -1);
  if (rope.dims == features) return rotate(s, x, angles, rope);
  Node *turned = rotate(s, bz_slice_axis(s, x, -1, 0, rope.dims), angles, rope);
  return bz_concatenate(s, NODES(turned, bz_slice_axis(s, x, -1, rope.dims, features)), -1);
}

/* ---- Attention ---- */

Node *bz_sliding_window_attention(Scope *s, Node *q, Node *k, Node *v, float scale, int window, bool causal, Node *mask,
                                  Node *sinks) {
  if (window < 1) return bz_fail(s, "the window size must be positive, got %d", window);
  bz_attention(s, q, k, v, scale, causal, mask, sinks); /* Checks the arguments as they were given. */
  int queries = bz_dim(s, q, 2), keys = bz_dim(s, k, 2);
  Node *position = bz_expand_dims(s, bz_sequence(s, BZ_I32, keys - queries, 1, queries), INTS(1));
  Node *behind = bz_sub(s, position, bz_sequence(s, BZ_I32, 0, 1, keys));
  Node *near = bz_logical_and(s, bz_less(s, behind, bz_int_scalar(s, BZ_I32, window)),
                              bz_greater(s, behind, bz_int_scalar(s, BZ_I32, causal ? -1 : -window)));
  if (mask && mask->dtype == BZ_BOOL)
    near = bz_logical_and(s, near, mask);
  else if (mask)
    near = bz_where(s, near, mask, bz_scalar(s, bz_is_float(mask->dtype) ? mask->dtype : q->dtype, -INFINITY));
  return bz_attention(s, q, k, v, scale, false, near, sinks);
}

/* ---- Cross-entropy ---- */

/* The sum of exp(x - peak) over every class but the target. An infinite peak would give inf - inf, so the shift is then
 * 0. */
static Node *weight_of_rivals(Scope *s, Node *x, Node *peak, Node *targets) {
  Node *zero = bz_scalar_like(s, x, 0), *classes = bz_iota_like(s, x, -1);
  Node *is_target = bz_equal(s, classes, bz_take_along_axis(s, classes, targets, -1)); /* A target may be negative. */
  Node *weights = bz_exp(s, bz_sub(s, x, bz_where(s, bz_isfinite(s, peak), peak, zero)));
  return bz_sum(s, bz_where(s, is_target, zero, weights), INTS(-1), KEEP_DIMS);
}

/* The usual formula, logsumexp less the target's logit, cancels where the logits are large or the prediction is
 * confident, and so does its derivative. So logits are measured from their peak, and a target near the peak has the
 * loss log1p(odds against the target). */
Node *bz_cross_entropy(Scope *s, Node *logits, Node *targets) {
  bool suits = targets->rank == logits->rank - 1;
  for (int axis = 0; suits && axis < targets->rank; axis++) suits = bz_dim(s, targets, axis) == bz_dim(s, logits, axis);
  if (!suits)
    return bz_fail(s, "logits of shape %s do not suit targets of shape %s", bz_shape_text(s, logits),
                   bz_shape_text(s, targets));
  if (!bz_is_float(logits->dtype) || !bz_is_integer(targets->dtype))
    return bz_fail(s, "needs float logits and integer targets, got %s and %s", bz_dtype_name(logits->dtype),
                   bz_dtype_name(targets->dtype));
  Node *x = bz_to_wide_float(s, logits), *column = bz_expand_dims(s, targets, INTS(-1));
  Node *peak = bz_stop_gradient(s, bz_max(s, x, INTS(-1), KEEP_DIMS));
  Node *gap = bz_sub(s, peak, bz_take_along_axis(s, x, column, -1)), *rivals = weight_of_rivals(s, x, peak, column);
  Node *is_near = bz_less(s, gap, bz_scalar_like(s, x, 1));
  /* Odds that overflowed would make the gradient NaN, even where they are not chosen. */
  Node *odds = bz_mul(s, rivals, bz_exp(s, bz_where(s, is_near, gap, bz_scalar_like(s, x, 0))));
  Node *far_loss = bz_add(s, gap, bz_log(s, bz_add(s, rivals, bz_exp(s, bz_neg(s, gap)))));
  return bz_astype(s, bz_squeeze(s, bz_where(s, is_near, bz_log1p(s, odds), far_loss), INTS(-1)), BZ_F32);
}
