/* Derivatives that do not exist. Only the values show that, so the error comes at evaluation. */
#include "linalg/parts.h"

#include <math.h>

static const char *const explanations[] = {
    [REPEATED_EIGENVALUE] = "an eigenvector has no derivative where its eigenvalue is repeated",
    [REPEATED_SINGULAR_VALUE] = "a singular vector has no derivative where its value is repeated, or is 0",
    [SPARE_SINGULAR_VECTORS] =
        ("two or more singular vectors without a singular value have no derivative: use only the "
         "first min(rows, columns) of them"),
    [SINGULAR_MATRIX] = ("lu, qr, slogdet and multivariate_normal have no derivative at a matrix that lacks full rank, "
                         "and that of det stops at the second if two ranks are lacking"),
};

/* ---- refuse: fails if its bool scalar is true, and otherwise gives false. The attribute is the Obstacle. ---- */

static void refuse_shape(Scope *s, Nodes in, const void *attr, Shape *out) {
  if (in.v[0]->rank != 0 || in.v[0]->dtype != BZ_BOOL || *(const unsigned *)attr >= COUNT(explanations))
    bz_fail(s, "needs one bool and a known obstacle, got %s %s", bz_dtype_name(in.v[0]->dtype),
            bz_shape_text(s, in.v[0]));
}

static Error *run_refusal(const HostCall *work) {
  *work->out->data = false;
  return *work->in[0].data ? bz_error_of(ERROR_ARGUMENT, "vjp", "%s", explanations[ATTR(Obstacle, work)]) : NULL;
}

static Node *any_of(Scope *s, Node *x) { return bz_any(s, bz_ravel(s, x), INTS(0), DROP_DIMS); }

static Node *refuse_vmap(Scope *s, const Site *at, Node *const *batched) {
  return bz_repeat_for_batch(s, bz_reapply(s, at, NODES(any_of(s, batched[0]))), bz_batch_size(s, at, batched));
}

static const Prim prim_refuse = {.name = "refuse",
                                 .lowering = LOWER_ROUTINE,
                                 .routine = ROUTINE_ON_HOST,
                                 .call_host = run_refusal,
                                 .shape = refuse_shape,
                                 .vmap = refuse_vmap};
REGISTER(prim_refuse, .no_derivative = true, .unsaved = "it is part of an op that is stored whole");

/* ---- A tuple of the mask, the tangent, and the one result that it forwards ---- */

typedef struct {
  int count; /* First, as LOWER_FORWARD asks. */
  Obstacle obstacle;
  int reverse;
} Marking;

static const Prim prim_undefined;

static Node *masked(Scope *s, Node *mask, Node *t, Marking marking) {
  if (!marking.reverse) return bz_replaced_where(s, mask, NAN, t);
  Node *reached = any_of(s, bz_logical_and(s, mask, bz_logical_not(s, bz_is_zero(s, t))));
  return bz_replaced_where(s, bz_node(s, &prim_refuse, BZ_BOOL, NODES(reached), BYTES_OF(marking.obstacle)), NAN, t);
}

static Node *mark(Scope *s, Node *mask, Node *t, Marking marking) {
  Nodes inputs = NODES(bz_broadcast_onto(s, mask, t), t, masked(s, mask, bz_stop_gradient(s, t), marking));
  Nodes results = bz_forward(s, &prim_undefined, inputs, BYTES_OF(marking), NULL);
  return results.n ? results.v[0] : bz_poison();
}

static void undefined_jvp(Scope *s, const Site *at, Nodes tangents, Nodes results) {
  if (tangents.v[1]) results.v[0] = mark(s, at->in.v[0], tangents.v[1], ATTR(Marking, at->out));
}

static void undefined_vjp(Scope *s, const Site *at, Nodes result_cotangents, Nodes cotangents) {
  Marking marking = ATTR(Marking, at->out);
  marking.reverse = !marking.reverse;
  cotangents.v[1] = mark(s, at->in.v[0], result_cotangents.v[0], marking);
}

static void undefined_vmap(Scope *s, const Site *at, Nodes batched, Nodes results) {
  Node *mask = bz_batched_input(s, at, batched.v, 0);
  results.v[0] = mark(s, mask, bz_batched_input(s, at, batched.v, 1), ATTR(Marking, at->out));
}

static const TupleRules undefined_rules = {undefined_jvp, undefined_vjp, .vmap = undefined_vmap};
static const Prim prim_undefined = {.name = "undefined", .lowering = LOWER_FORWARD, .tuple = &undefined_rules};

static Node *undefined_form(Scope *s, Form *f) {
  Marking marking = SAVED(Marking, f);
  marking.count = 1;
  marking.obstacle =
      bz_form_choice(s, f, marking.obstacle,
                     INTS(REPEATED_EIGENVALUE, REPEATED_SINGULAR_VALUE, SPARE_SINGULAR_VECTORS, SINGULAR_MATRIX));
  marking.reverse = bz_form_flag(s, f, marking.reverse);
  Node *mask = f->in.v[0], *t = f->in.v[1];
  bz_form_needs(s, mask->dtype == BZ_BOOL && bz_is_inexact(t->dtype), "a mask of bools and a tangent of floats");
  return mark(s, bz_same_shape(s, mask, t), t, marking);
}
REGISTER(prim_undefined, undefined_form, 2);

Node *bz_undefined_where(Scope *s, Node *mask, Node *tangent, Obstacle obstacle, Node *strict) {
  Node *marked = mark(s, mask, tangent, (Marking){1, obstacle, false});
  if (!strict) return marked;
  /* Multiplying by NaN makes even a zero cotangent nonzero. */
  return bz_mul(s, marked, bz_replaced_where(s, bz_logical_and(s, mask, strict), NAN, bz_scalar_like(s, tangent, 1)));
}

Node *bz_over_gap(Scope *s, Node *tangent, Node *gap, Node *skipped, Obstacle obstacle, Node *strict) {
  if (skipped) gap = bz_replaced_where(s, skipped, 1, gap);
  Node *closed = bz_is_zero(s, gap);
  Node *ratio =
      bz_undefined_where(s, closed, bz_div(s, tangent, bz_replaced_where(s, closed, 1, gap)), obstacle, strict);
  return skipped ? bz_replaced_where(s, skipped, 0, ratio) : ratio;
}
