/* Scaled dot-product attention. Its decomposition gives its derivatives and its batching, and serves float64. */
#include "prims/model.h"
#include "prims/rules.h"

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

static const Prim prim_attention = {.name = "attention",
                                    .lowering = LOWER_ROUTINE,
                                    .routine = ROUTINE_ATTENTION,
                                    .dynamic_extents = true,
                                    .shape = attention_shape,
                                    .decompose = bz_decompose_attention};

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
  return dtype == BZ_F64 && !bz_failed(s) ? bz_decompose_attention(s, &(Op){.attr = BYTES_OF(how), .dtype = dtype}, in)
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
