/* Scaled dot-product attention. Its decomposition gives its derivatives and its batching, and serves float64. */
#include "prims/model.h"
#include "prims/rules.h"

#include <float.h>

static void check_mask(Scope *s, const Node *mask, Shape scores) {
  Shape both = scores;
  if (!bz_broadcast_with(&both, bz_extents(mask)) || !bz_ints_equal(bz_ints(&both), bz_ints(&scores)))
    bz_fail(s, "a mask of shape %s does not broadcast to the scores' shape %s", bz_shape_text(s, mask),
            bz_ints_text(s, bz_ints(&scores)));
}

static void attention_shape(Scope *s, Nodes in, const void *attr, Shape *out) {
  const Attention *how = attr;
  const int *q = in.v[0]->extents, *k = in.v[1]->extents, *v = in.v[2]->extents;
  const char *fault = NULL;
  if (in.v[0]->rank != 4 || in.v[1]->rank != 4 || in.v[2]->rank != 4)
    fault = "each needs 4 axes";
  else if (q[0] != k[0] || q[0] != v[0])
    fault = "their batches differ";
  else if (k[1] != v[1] || k[2] != v[2])
    fault = "keys and values need the same heads and length";
  else if (k[1] == 0 || q[1] % k[1])
    fault = "the query heads are no multiple of the key heads";
  else if (q[3] != k[3])
    fault = "queries and keys need the same last axis";
  if (fault) {
    bz_fail(s, "got queries %s, keys %s and values %s: %s", bz_shape_text(s, in.v[0]), bz_shape_text(s, in.v[1]),
            bz_shape_text(s, in.v[2]), fault);
    return;
  }
  if (how->has_mask) check_mask(s, in.v[3], (Shape){4, {q[0], q[1], q[2], k[2]}});
  if (how->has_sinks && !bz_ints_equal(bz_extents(in.v[in.n - 1]), INTS(q[1])))
    bz_fail(s, "needs a sink for each of %d heads, got shape %s", q[1], bz_shape_text(s, in.v[in.n - 1]));
  *out = (Shape){4, {q[0], q[1], q[2], v[3]}};
}

/* Multiplies each group of query heads by the head of `shared` that it has in common. */
static Node *by_groups(Scope *s, Node *x, Node *shared) {
  int heads = bz_dim(s, shared, 1), group = bz_dim(s, x, 1) / MAX(heads, 1);
  if (group == 1) return bz_batched_matmul(s, x, shared);
  Node *grouped = bz_unflatten(s, x, 1, INTS(heads, group));
  return bz_flatten(s, bz_batched_matmul(s, grouped, bz_expand_dims(s, shared, INTS(2))), 1, 2);
}

/* The last query sees every key. */
static Node *causal_mask(Scope *s, Node *scores) {
  Node *queries = bz_sub(s, bz_iota_like(s, scores, 2), bz_number_of_elements(s, scores, INTS(2), false, BZ_I32));
  Node *keys = bz_sub(s, bz_iota_like(s, scores, 3), bz_number_of_elements(s, scores, INTS(3), false, BZ_I32));
  return bz_less_equal(s, keys, queries);
}

static Node *weights_of(Scope *s, Node *scores, Node *sinks) {
  if (!sinks) return bz_softmax(s, scores, INTS(-1));
  sinks = bz_expand_dims(s, bz_astype(s, sinks, scores->dtype), INTS(1, 2));
  Node *peak = bz_stop_gradient(s, bz_maximum(s, bz_max(s, scores, INTS(-1), KEEP_DIMS), sinks));
  Node *weights = bz_exp(s, bz_sub(s, scores, peak));
  return bz_div(s, weights, bz_add(s, bz_sum(s, weights, INTS(-1), KEEP_DIMS), bz_exp(s, bz_sub(s, sinks, peak))));
}

static Node *attention_parts(Scope *s, const Op *op, Nodes in) {
  Attention how = ATTR(Attention, op);
  Dtype wide = bz_wide(op->dtype);
  Node *q = bz_mul(s, bz_astype(s, in.v[0], wide), bz_scalar(s, wide, how.scale));
  Node *scores = by_groups(s, q, bz_swapaxes(s, bz_astype(s, in.v[1], wide), 2, 3));
  Node *mask = how.causal ? causal_mask(s, scores) : how.has_mask ? in.v[3] : NULL;
  if (mask && mask->dtype == BZ_BOOL)
    scores = bz_where(s, mask, scores, bz_scalar(s, wide, wide == BZ_F64 ? -DBL_MAX : -FLT_MAX));
  else if (mask)
    scores = bz_add(s, scores, mask);
  /* With no keys there is no softmax. A trace that had some rejects none, so only this case needs pinning. */
  bool empty = in.v[1]->extents[2] == 0 && bz_dim(s, in.v[1], 2) == 0;
  Node *weights = empty ? scores : weights_of(s, scores, how.has_sinks ? in.v[in.n - 1] : NULL);
  return bz_astype(s, by_groups(s, weights, bz_astype(s, in.v[2], wide)), op->dtype);
}

static const Prim prim_attention = {.name = "attention",
                                    .lowering = LOWER_ROUTINE,
                                    .routine = ROUTINE_ATTENTION,
                                    .elastic = true,
                                    .shape = attention_shape,
                                    .decompose = attention_parts};

static void check_promotes(Scope *s, const char *what, const Node *x, Dtype dtype) {
  if (x && bz_promote(x->dtype, dtype) != dtype)
    bz_fail(s, "the %s must promote to %s, got %s", what, bz_dtype_name(dtype), bz_dtype_name(x->dtype));
}

static Dtype common_type(const Node *q, const Node *k, const Node *v) {
  return bz_promote(bz_promote(q->dtype, k->dtype), v->dtype);
}

/* The sinks may have any dtype. */
static Node *attend(Scope *s, Node *q, Node *k, Node *v, float scale, bool causal, Node *mask, Node *sinks) {
  Dtype dtype = common_type(q, k, v);
  if (!bz_is_float(dtype)) return bz_fail(s, "needs real floats, got %s", bz_dtype_name(dtype));
  if (causal && mask) return bz_fail(s, "a causal mask cannot be combined with a mask array");
  check_promotes(s, "mask", mask, dtype);
  Attention how = {scale, causal, mask != NULL, sinks != NULL};
  Node *list[5] = {bz_astype(s, q, dtype), bz_astype(s, k, dtype), bz_astype(s, v, dtype)};
  Nodes in = {list, 3};
  if (mask) list[in.n++] = mask->dtype == BZ_BOOL ? mask : bz_astype(s, mask, dtype);
  if (sinks) list[in.n++] = bz_astype(s, sinks, bz_wide(dtype));
  Node *fused = bz_node(s, &prim_attention, dtype, in, BYTES_OF(how));
  return dtype == BZ_F64 && !bz_failed(s) ? attention_parts(s, &(Op){.attr = BYTES_OF(how), .dtype = dtype}, in)
                                          : fused;
}

Node *bz_attention(Scope *s, Node *q, Node *k, Node *v, float scale, bool causal, Node *mask, Node *sinks) {
  if (bz_is_float(common_type(q, k, v))) check_promotes(s, "sinks", sinks, common_type(q, k, v));
  return attend(s, q, k, v, scale, causal, mask, sinks);
}

static Node *attention_form(Scope *s, Form *f) {
  Attention how = SAVED(Attention, f);
  float scale = (float)bz_form_real(s, f, how.scale);
  bool causal = bz_form_flag(s, f, how.causal), masks = bz_form_flag(s, f, how.has_mask),
       sinks = bz_form_flag(s, f, how.has_sinks);
  if (!bz_form_needs(s, f->in.n == 3 + masks + sinks, "an input for each of its mask and sinks")) return bz_poison();
  Node *const *x = f->in.v;
  return attend(s, x[0], x[1], x[2], scale, causal, masks ? x[3] : NULL, sinks ? x[3 + masks] : NULL);
}
REGISTER(prim_attention, attention_form, 3, .or_more = true);
