/* Primitives that return their first input, and tell derivatives a fact about it that keeps them from cancelling. */
#include "prims/rules.h"

/* ---- probabilities: the attribute is the set of axes ----
 * The slope of a probability near 1 is the difference of two numbers near 1. It is also minus the sum of the others'
 * slopes, which does not cancel. Lines without a majority keep their derivatives as they are. */

/* The threshold is well above a half, so that rounding cannot give one line two majorities. */
static Node *is_majority(Scope *s, Node *p) { return bz_greater(s, p, bz_scalar_like(s, p, 0.75)); }

static Node *line_totals(Scope *s, const Site *at, Node *x) {
  Shape axes = bz_axis_list(ATTR(uint32_t, at->out));
  return bz_reduce(s, COMBINE_SUM, x, bz_ints(&axes), KEEP_DIMS);
}

static Node *probabilities_jvp(Scope *s, const Site *at, Node *const *tangents) {
  Node *majority = is_majority(s, at->in.v[0]);
  Node *others = line_totals(s, at, bz_replaced_where(s, majority, 0, tangents[0]));
  return bz_where(s, majority, bz_neg(s, others), tangents[0]);
}

static Node *probabilities_vjp(Scope *s, const Site *at, Node *cotangent, int arg) {
  return bz_sub(s, cotangent, line_totals(s, at, bz_zero_unless(s, is_majority(s, at->in.v[0]), cotangent)));
}

static Node *probabilities_vmap(Scope *s, const Site *at, Node *const *batched) {
  uint32_t axes = ATTR(uint32_t, at->out) << 1;
  return bz_node(s, at->out->prim, at->out->dtype, NODES(batched[0]), BYTES_OF(axes));
}

static const Prim prim_probabilities = {.name = "probabilities",
                                        .lowering = LOWER_IDENTITY,
                                        .shape = bz_shape_of_input,
                                        .jvp = probabilities_jvp,
                                        .vjp = probabilities_vjp,
                                        .vmap = probabilities_vmap};

Node *bz_probabilities(Scope *s, Node *p, Ints axes) {
  uint32_t set = bz_axes(s, axes, p->rank);
  return bz_is_float(p->dtype) ? bz_node(s, &prim_probabilities, p->dtype, NODES(p), BYTES_OF(set)) : p;
}

static Node *probabilities_form(Scope *s, Form *f) {
  Shape axes = bz_form_list(s, f, bz_axis_list(SAVED(uint32_t, f)));
  return bz_probabilities(s, f->in.v[0], bz_ints(&axes));
}
REGISTER(prim_probabilities, probabilities_form, 1);

/* ---- with_slopes: the slopes are an input, so higher derivatives come from differentiating them ---- */

enum { VALUE, OPERAND, SLOPES };

static void with_slopes_shape(Scope *s, Nodes in, const void *attr, Shape *out) {
  const Node *value = in.v[VALUE], *x = in.v[OPERAND], *slopes = in.v[SLOPES];
  bool fits = value->rank == x->rank && bz_ints_equal(bz_extents(x), bz_extents(slopes));
  for (int axis = 0; fits && axis < x->rank; axis++)
    fits = value->extents[axis] == 1 || value->extents[axis] == x->extents[axis];
  if (!fits || value->dtype != x->dtype || slopes->dtype != x->dtype)
    bz_fail(s, "needs a reduction, its operand and its slopes in one dtype, got shapes %s, %s and %s",
            bz_shape_text(s, value), bz_shape_text(s, x), bz_shape_text(s, slopes));
  bz_shape_of_input(s, in, attr, out);
}

static Node *with_slopes_jvp(Scope *s, const Site *at, Node *const *tangents) {
  return tangents[OPERAND] ? bz_sum_like(s, bz_mul(s, tangents[OPERAND], at->in.v[SLOPES]), at->out) : NULL;
}

static Node *with_slopes_vjp(Scope *s, const Site *at, Node *cotangent, int arg) {
  return arg == OPERAND ? bz_mul(s, cotangent, at->in.v[SLOPES]) : NULL;
}

static Node *with_slopes_vmap(Scope *s, const Site *at, Node *const *batched) {
  return bz_with_slopes(s, bz_batched_input(s, at, batched, VALUE), bz_batched_input(s, at, batched, OPERAND),
                        bz_batched_input(s, at, batched, SLOPES));
}

static const Prim prim_with_slopes = {.name = "with_slopes",
                                      .lowering = LOWER_IDENTITY,
                                      .shape = with_slopes_shape,
                                      .jvp = with_slopes_jvp,
                                      .vjp = with_slopes_vjp,
                                      .vmap = with_slopes_vmap};
REGISTER_PLAIN(prim_with_slopes, bz_with_slopes(s, x[VALUE], x[OPERAND], x[SLOPES]), 3);

Node *bz_with_slopes(Scope *s, Node *value, Node *x, Node *slopes) {
  return bz_node(s, &prim_with_slopes, value->dtype, NODES(value, x, slopes), NO_BYTES);
}
