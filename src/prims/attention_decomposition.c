/* Attention as two products and a softmax: the decomposition that gives its derivatives.
 *
 * A product cannot leave out what a mask hides (see masking.h), and nor can its derivatives. So under a mask, NaNs and
 * infinities in the operands are replaced with 0, and then put back in the results that really depend on them. */
#include <float.h>

#include "prims/masking.h"
#include "prims/model.h"
#include "prims/rules.h"

enum { MEMBER, HEAD, POSITION, FEATURE };

/* In float32 or float64. The queries are scaled. */
typedef struct {
  Node *q, *k, *v;
} Operands;

static double largest_of(const Node *x) { return x->dtype == BZ_F64 ? DBL_MAX : FLT_MAX; }

/* Multiplies each group of query heads by the one head of `shared` that the group uses. */
static Node *by_groups(Scope *s, Node *x, Node *shared) {
  int heads = bz_dim(s, shared, HEAD), group = bz_dim(s, x, HEAD) / MAX(heads, 1);
  if (group == 1) return bz_batched_matmul(s, x, shared);
  Node *grouped = bz_unflatten(s, x, HEAD, INTS(heads, group));
  return bz_flatten(s, bz_batched_matmul(s, grouped, bz_expand_dims(s, shared, INTS(2))), 1, 2);
}

static Node *for_each_query_head(Scope *s, Node *shared, Node *q) {
  int group = bz_dim(s, q, HEAD) / MAX(bz_dim(s, shared, HEAD), 1);
  return group == 1 ? shared : bz_repeat(s, shared, group, HEAD);
}

/* ---- Masks ---- */

/* Positions along an axis, counted from its end. The last query sees every key, so a causal mask counts both that
 * way. */
static Node *from_end(Scope *s, Node *x, int axis) {
  return bz_sub(s, bz_iota_like(s, x, axis), bz_number_of_elements(s, x, INTS(axis), false, BZ_I32));
}

static Node *causal_mask(Scope *s, Node *scores) {
  return bz_less_equal(s, from_end(s, scores, FEATURE), from_end(s, scores, POSITION));
}

static Node *is_visible(Scope *s, Node *mask) {
  if (mask->dtype == BZ_BOOL) return mask;
  return bz_logical_not(s, bz_less_equal(s, mask, bz_scalar_like(s, mask, BZ_HIDING_TERM)));
}

/* Where a weight depends on its score. Elsewhere the weight is 0, or the mask has replaced every score of its row. */
static Node *has_varying_weight(Scope *s, Node *mask) {
  return is_visible(s, mask->dtype == BZ_BOOL ? mask : bz_sub(s, mask, bz_max(s, mask, INTS(-1), KEEP_DIMS)));
}

static Node *masked(Scope *s, Node *scores, Node *mask) {
  if (mask->dtype == BZ_BOOL) return bz_where(s, mask, scores, bz_scalar_like(s, scores, -largest_of(scores)));
  Node *is_sound = bz_less_equal(s, bz_abs(s, scores), bz_scalar_like(s, scores, BZ_JUNK_ABOVE));
  return bz_add(s, bz_zero_unless(s, bz_logical_or(s, is_visible(s, mask), is_sound), scores), mask);
}

/* ---- The formula ---- */

static Node *scores_of(Scope *s, Operands x) { return by_groups(s, x.q, bz_swapaxes(s, x.k, POSITION, FEATURE)); }

static Node *weights_of(Scope *s, Node *scores, Node *sinks) {
  if (!sinks) return bz_softmax(s, scores, INTS(-1));
  sinks = bz_expand_dims(s, bz_astype(s, sinks, scores->dtype), INTS(1, 2));
  Node *peak = bz_stop_gradient(s, bz_maximum(s, bz_max(s, scores, INTS(-1), KEEP_DIMS), sinks));
  Node *weights = bz_exp(s, bz_sub(s, scores, peak));
  return bz_div(s, weights, bz_add(s, bz_sum(s, weights, INTS(-1), KEEP_DIMS), bz_exp(s, bz_sub(s, sinks, peak))));
}

/* ---- Items that are not finite ---- */

static Node *finite_part(Scope *s, Node *x) { return bz_zero_unless(s, bz_isfinite(s, x), x); }

static Node *has_bad_item(Scope *s, Node *rows) {
  return bz_isnan(s, bz_sum(s, bz_sub(s, rows, rows), INTS(FEATURE), KEEP_DIMS));
}

/* Whether each query sees any of the marked keys. A query that a causal mask leaves with no key averages over them
 * all. */
static Node *sees_any(Scope *s, Node *marked, Node *q, Node *mask) {
  if (mask) {
    Node *along_rows = bz_swapaxes(s, for_each_query_head(s, marked, q), POSITION, FEATURE);
    return bz_any(s, bz_logical_and(s, along_rows, is_visible(s, mask)), INTS(FEATURE), KEEP_DIMS);
  }
  Node *first = bz_min(s, bz_zero_unless(s, marked, from_end(s, marked, POSITION)), INTS(POSITION), KEEP_DIMS);
  Node *last_seen = from_end(s, q, POSITION), *keys = bz_number_of_elements(s, marked, INTS(POSITION), false, BZ_I32);
  last_seen = bz_where(s, bz_less(s, last_seen, bz_neg(s, keys)), bz_scalar(s, BZ_I32, -1), last_seen);
  return bz_less_equal(s, for_each_query_head(s, first, q), last_seen);
}

/* The queries that are not finite. A query that a mask of bools leaves with no key is not read, so does not count. */
static Node *find_bad_queries(Scope *s, Node *q, Node *mask) {
  if (!mask || mask->dtype != BZ_BOOL) return has_bad_item(s, q);
  return bz_logical_and(s, has_bad_item(s, q), bz_any(s, mask, INTS(-1), KEEP_DIMS));
}

/* Gives the value of `result`, with the derivative of `finite`. In the spoilt rows that derivative is made so steep
 * that any cotangent but 0 overflows. A NaN then shows in the gradient of a loss that reads such a row, and not in that
 * of a loss that does not. A slope of NaN would spoil both. */
static Node *with_derivative(Scope *s, Node *result, Node *finite, Node *is_spoilt) {
  Node *gain = bz_where(s, is_spoilt, bz_scalar_like(s, finite, largest_of(finite)), bz_scalar_like(s, finite, 1));
  Node *zero = bz_sub(s, finite, bz_stop_gradient(s, finite));
  for (int i = 0; i < 3; i++) zero = bz_mul(s, zero, gain);
  return bz_add(s, bz_stop_gradient(s, result), zero);
}

/* Adds the NaNs and infinities that were left out of `finite`. A query that sees any of them gets all those of its
 * head. */
static Node *restored(Scope *s, Node *finite, Operands x, Node *clean_values, Node *mask) {
  Node *nan = bz_scalar_like(s, finite, NAN), *bad_keys = has_bad_item(s, x.k);
  Node *sees_bad = sees_any(s, bz_logical_or(s, bad_keys, has_bad_item(s, x.v)), x.q, mask);
  Node *bad_queries = find_bad_queries(s, x.q, mask);
  Node *of_values = bz_sum(s, bz_sub(s, x.v, clean_values), INTS(POSITION), KEEP_DIMS);
  Node *of_head = bz_where(s, bz_any(s, bad_keys, INTS(POSITION), KEEP_DIMS), nan, of_values);
  Node *rest = bz_where(s, bad_queries, nan, bz_zero_unless(s, sees_bad, for_each_query_head(s, of_head, x.q)));
  return with_derivative(s, bz_add(s, finite, rest), finite, bz_logical_or(s, sees_bad, bad_queries));
}

/* A null `array` stands for a causal mask. */
static Node *attend_under_mask(Scope *s, Operands x, Node *array, Node *sinks) {
  Operands clean = {finite_part(s, x.q), finite_part(s, x.k), finite_part(s, x.v)};
  Node *scores = scores_of(s, clean), *mask = array ? array : causal_mask(s, scores);
  Node *weights = weights_of(s, masked(s, scores, mask), sinks);
  /* A huge hidden value may overflow the cotangent of its weight. */
  weights = bz_where(s, has_varying_weight(s, mask), weights, bz_stop_gradient(s, weights));
  return restored(s, by_groups(s, weights, clean.v), x, clean.v, array);
}

Node *bz_decompose_attention(Scope *s, const Op *op, Nodes in) {
  Attention how = ATTR(Attention, op);
  Dtype wide = bz_wide(op->dtype);
  Operands x = {bz_mul(s, bz_astype(s, in.v[0], wide), bz_scalar(s, wide, how.scale)), bz_astype(s, in.v[1], wide),
                bz_astype(s, in.v[2], wide)};
  Node *mask = how.has_mask ? bz_atleast_1d(s, in.v[3]) : NULL, *sinks = how.has_sinks ? in.v[in.n - 1] : NULL;
  /* With no keys there is no softmax. Only this case is pinned, since a trace with keys fails on none and is made
   * again. */
  if (in.v[1]->extents[POSITION] == 0 && bz_dim(s, in.v[1], POSITION) == 0)
    return bz_astype(s, by_groups(s, scores_of(s, x), x.v), op->dtype);
  if (mask || how.causal) return bz_astype(s, attend_under_mask(s, x, mask, sinks), op->dtype);
  return bz_astype(s, by_groups(s, weights_of(s, scores_of(s, x), sinks), x.v), op->dtype);
}
