/* Reductions. The primitive merges axes in a dtype of at least 32 bits; the builder does the rest. */
#include "prims/rules.h"

static Shape axes_of(Reduction r) { return bz_axis_list(r.axes); }

static void reduce_shape(Scope *s, Nodes in, const void *attr, Shape *out) {
  const Reduction *r = attr;
  *out = bz_shape_from(bz_extents(in.v[0]));
  for (int axis = 0; axis < out->rank; axis++) {
    if (!bz_has_axis(r->axes, axis)) continue;
    if (out->dim[axis] == 0 && (r->combine == COMBINE_MAX || r->combine == COMBINE_MIN))
      bz_fail(s, "axis %d of shape %s has no elements to choose from", axis, bz_shape_text(s, in.v[0]));
    out->dim[axis] = 1;
  }
}

/* For each element, the product of the others. There is no division, so zeros need no care. */
static Node *product_of_others(Scope *s, Node *x, Reduction r) {
  int first = __builtin_ctz(r.axes);
  Node *flat = bz_flatten(s, x, first, first + __builtin_popcount(r.axes) - 1);
  Node *before = bz_scan(s, COMBINE_PROD, flat, first, false, false);
  Node *after = bz_scan(s, COMBINE_PROD, flat, first, true, false);
  return bz_reshape_like(s, bz_mul(s, before, after), x);
}

/* The result's derivative by each element, or null if they are all 1. */
static Node *slopes(Scope *s, const Site *at) {
  Reduction r = ATTR(Reduction, at->out);
  if (r.combine == COMBINE_SUM) return NULL;
  if (r.combine == COMBINE_PROD) return product_of_others(s, at->in.v[0], r);
  /* Tied elements share alike. */
  Shape axes = axes_of(r);
  Node *chosen = bz_astype(s, bz_equal(s, at->in.v[0], at->out), at->out->dtype);
  Node *share = bz_reciprocal(s, bz_reduce(s, COMBINE_SUM, chosen, bz_ints(&axes), KEEP_DIMS));
  return bz_astype(s, bz_mul(s, chosen, share), chosen->dtype);
}

static Node *reduce_jvp(Scope *s, const Site *at, Node *const *tangents) {
  Shape axes = axes_of(ATTR(Reduction, at->out));
  Node *slope = slopes(s, at);
  return bz_reduce(s, COMBINE_SUM, slope ? bz_mul(s, tangents[0], slope) : tangents[0], bz_ints(&axes), KEEP_DIMS);
}

static Node *reduce_vjp(Scope *s, const Site *at, Node *cotangent, int arg) {
  Node *slope = slopes(s, at);
  return slope ? bz_mul(s, cotangent, slope) : bz_broadcast_like(s, cotangent, at->in.v[0]);
}

static Node *reduce_vmap(Scope *s, const Site *at, Node *const *batched) {
  Reduction r = ATTR(Reduction, at->out);
  r.axes <<= 1;
  return bz_node(s, at->out->prim, at->out->dtype, NODES(batched[0]), BYTES_OF(r));
}

static const Prim prim_reduce = {.name = "reduce",
                                 .lowering = LOWER_REDUCE,
                                 .shape = reduce_shape,
                                 .jvp = reduce_jvp,
                                 .vjp = reduce_vjp,
                                 .vmap = reduce_vmap};

/* The derivative of a product needs adjacent axes, so it takes a run of them at a time. */
static Node *reduce_axes(Scope *s, Combine combine, Node *x, uint32_t axes) {
  while (axes) {
    uint32_t first_run = axes & ~(axes + (axes & -axes));
    Reduction r = {combine, combine == COMBINE_PROD ? first_run : axes};
    x = bz_node(s, &prim_reduce, x->dtype, NODES(x), BYTES_OF(r));
    axes &= ~r.axes;
  }
  return x;
}

Node *bz_reduce(Scope *s, Combine combine, Node *x, Ints axes, bool keepdims) {
  uint32_t set = bz_axes(s, axes, x->rank);
  if (x->dtype == BZ_C64) return bz_fail(s, "this reduction is not defined for complex64");
  if (!set) return x;
  /* Counted in float32, a sum of bools cannot wrap round to false. */
  bool any = x->dtype == BZ_BOOL && combine == COMBINE_SUM;
  Node *wide = bz_astype(s, x, any ? BZ_F32 : bz_wide(x->dtype));
  Node *reduced = bz_astype(s, reduce_axes(s, combine, wide, set), x->dtype);
  return keepdims ? reduced : bz_squeeze(s, reduced, axes);
}

static Node *reduce_form(Scope *s, Form *f) {
  Reduction r = SAVED(Reduction, f);
  r.combine = bz_form_choice(s, f, r.combine, INTS(COMBINE_SUM, COMBINE_PROD, COMBINE_MAX, COMBINE_MIN));
  Shape axes = bz_form_list(s, f, axes_of(r));
  return bz_reduce(s, r.combine, f->in.v[0], bz_ints(&axes), KEEP_DIMS);
}
REGISTER(prim_reduce, reduce_form, 1);

/* ---- The position of the greatest or least ---- */

static void arg_reduce_shape(Scope *s, Nodes in, const void *attr, Shape *out) {
  const Along *along = attr;
  reduce_shape(s, in, &(Reduction){along->combine, 1u << along->axis}, out);
}

static const Prim prim_arg_reduce = {.name = "arg_reduce",
                                     .lowering = LOWER_ROUTINE,
                                     .routine = ROUTINE_ARG_REDUCE,
                                     .shape = arg_reduce_shape,
                                     .vmap = bz_vmap_along};

Node *bz_arg_reduce(Scope *s, Combine combine, Node *x, int axis, bool keepdims) {
  Along along = {.combine = combine, .axis = bz_axis(s, axis, x->rank)};
  Node *places = bz_node(s, &prim_arg_reduce, BZ_U32, NODES(bz_astype(s, x, bz_wide(x->dtype))), BYTES_OF(along));
  return keepdims ? places : bz_squeeze(s, places, INTS(along.axis));
}

/* A file may also hold a variant that passes over a NaN unless it comes first. For that variant each NaN is replaced by
 * its line's first element, and then loses the tie with it. */
static Node *arg_reduce_form(Scope *s, Form *f) {
  enum { PASSES_NAN = 256 };
  Along saved = SAVED(Along, f);
  Ints choices = INTS(COMBINE_MAX + PASSES_NAN, COMBINE_MIN + PASSES_NAN, COMBINE_MAX, COMBINE_MIN);
  int choice = bz_form_choice(s, f, saved.combine, choices), axis = bz_form_int(s, f, saved.axis);
  Node *x = f->in.v[0];
  if (choice >= PASSES_NAN && bz_is_inexact(x->dtype))
    x = bz_where(s, bz_isnan(s, x), bz_take(s, x, bz_sequence(s, BZ_I32, 0, 1, 1), axis), x);
  return bz_arg_reduce(s, choice % PASSES_NAN, x, axis, KEEP_DIMS);
}
REGISTER(prim_arg_reduce, arg_reduce_form, 1, .no_derivative = true);
