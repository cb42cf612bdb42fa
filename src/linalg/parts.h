/* What the ops of linear algebra share: calling LAPACK, attaching derivatives, and notation. */
#pragma once

#include "cpu/linalg/lapack.h"
#include "linalg/linalg.h"
#include "prims/rules.h"

/* ---- Calling LAPACK ---- */

/* Checks the dtype and the shape, and that LAPACK can be loaded if it is needed. */
bool bz_check_matrices(Scope *s, const Node *a, LapackMethod method);
/* The method's results, which have no derivative. Empty after a failure. */
Nodes bz_factorize(Scope *s, Node *a, LapackMethod method, bool upper);
/* X, where X T = B and T is a triangle of `a`. */
Node *bz_solve_from_right(Scope *s, Node *b, Node *a, bool upper);

/* ---- Derivatives ---- */

/* What a jvp rule is given: an op's input and its results. All can be differentiated again. */
typedef struct {
  Node *a;
  Node *const *results;
  bool upper;
  Node *jointly;           /* A true scalar if several results have a cotangent, or else null. */
  Node *const *cotangents; /* Null unless the rule is being transposed. */
} Primals;

/* The jvp of an op of one input. bz_vjp transposes it, so it serves for both modes. */
typedef struct {
  Prim prim;
  /* Linear in `da`. Leaves null a tangent that is zero. */
  void (*jvp)(Scope *s, Primals at, Node *da, Node **tangents);
} JvpRule;

extern const TupleRules bz_jvp_tuple_rules;

/* The attribute of the tuple that carries a JvpRule. */
typedef struct {
  int count; /* First, as LOWER_FORWARD asks. */
  int upper;
} Forwarding;

/* Defines op_rule from op_jvp, and registers it. An exported function stores the op whole, and the expression `rebuilt`
 * gives its results again, from `a` and `upper`. */
#define JVP_RULE(op, rebuilt)                                                                                          \
  static const JvpRule op##_rule = {{.name = #op, .lowering = LOWER_FORWARD, .tuple = &bz_jvp_tuple_rules}, op##_jvp}; \
  static Node *op##_form(Scope *s, Form *f) {                                                                          \
    Node *a = f->in.v[0];                                                                                              \
    __attribute__((unused)) bool upper = bz_form_flag(s, f, SAVED(Forwarding, f).upper);                               \
    f->results = bz_listed(s, rebuilt);                                                                                \
    return NULL;                                                                                                       \
  }                                                                                                                    \
  REGISTER_AS(op, &op##_rule.prim, op##_form, 1)

/* Gives `results`, which have no derivative yet, with `rule` as their derivative in `a`. Each result has its own
 * cotangent, so an unused one costs nothing, and need not be differentiable. */
Nodes bz_with_jvp(Scope *s, const JvpRule *rule, Node *a, Nodes results, bool upper);

/* Why a derivative does not exist. */
typedef enum { REPEATED_EIGENVALUE, REPEATED_SINGULAR_VALUE, SPARE_SINGULAR_VECTORS, SINGULAR_MATRIX } Obstacle;

/* Marks the entries of a tangent that do not exist.
 *
 * In forward mode they become NaN, since the caller may yet slice them away. In reverse mode, a cotangent that is not
 * zero at such an entry is an error of evaluation. Where the optional mask `strict` is set, a zero cotangent is an
 * error too: in a product of results, such as V diag(w) V' at w = 0, that zero times an infinite slope is part of the
 * gradient. */
Node *bz_undefined_where(Scope *s, Node *mask, Node *tangent, Obstacle obstacle, Node *strict);
/* tangent / gap, undefined where the gap is 0. The result is 0 where the optional mask `skipped` is set. */
Node *bz_over_gap(Scope *s, Node *tangent, Node *gap, Node *skipped, Obstacle obstacle, Node *strict);

/* A mask for `strict`: the entries of a result whose cotangent may be nonzero at a nearby input, even if it is 0 here.
 * If several results are used, that is all of them. The mask broadcasts against the result, and is null for none. */
Node *bz_needed(Scope *s, Primals at, int result);
/* The same, reduced with `any` along an axis, which is kept. */
Node *bz_needed_along(Scope *s, Primals at, int result, int axis);

/* ---- Phases, as rows with an entry for each vector ---- */

bool bz_has_phases(Scope *s, Node *a); /* Whether the matrices are complex, and not empty. */
/* The factor that makes each vector's largest entry real and positive. */
Node *bz_phase_fix(Scope *s, Node *vectors);
/* The multiple of each vector to take from its tangent, so that its largest entry stays real. */
Node *bz_phase_drift(Scope *s, Node *vectors, Node *change);

/* ---- Notation ---- */

static inline Node *bz_only(Nodes results) { return results.n ? results.v[0] : bz_poison(); }
/* A copy of the list that lasts as long as the scope. */
static inline Nodes bz_listed(Scope *s, Nodes list) { return bz_join(s, list, NO_NODES); }

static inline Node *bz_adjoint(Scope *s, Node *x) { return bz_conjugate(s, bz_swapaxes(s, x, -1, -2)); }
static inline Node *bz_as_row(Scope *s, Node *x) { return bz_expand_dims(s, x, INTS(-2)); }
static inline Node *bz_as_column(Scope *s, Node *x) { return bz_expand_dims(s, x, INTS(-1)); }
static inline Node *bz_halved(Scope *s, Node *x) { return bz_times(s, x, 0.5); }
static inline Node *bz_first_rows(Scope *s, Node *x, int count) { return bz_slice_axis(s, x, -2, 0, count); }
static inline Node *bz_first_columns(Scope *s, Node *x, int count) { return bz_slice_axis(s, x, -1, 0, count); }

static inline Node *bz_product_of(Scope *s, Node *a, Node *b, Node *c) { return bz_matmul(s, bz_matmul(s, a, b), c); }

static inline Node *bz_triangle(Scope *s, Node *x, bool upper) { return upper ? bz_triu(s, x, 0) : bz_tril(s, x, 0); }

static inline Node *bz_on_diagonal(Scope *s, Node *x) {
  return bz_equal(s, bz_iota_like(s, x, -1), bz_iota_like(s, x, -2));
}

static inline Node *bz_main_diagonal(Scope *s, Node *x) { return bz_diagonal(s, x, 0, -2, -1); }

/* An identity stands in for each singular matrix, so that a cotangent of 0 there does not become NaN. */
static inline Node *bz_regular(Scope *s, Node *singular, Node *x) {
  return bz_where(s, singular, bz_on_diagonal(s, x), x);
}

/* The triangle, with its diagonal halved. Adding its adjoint gives a Hermitian matrix back. */
static inline Node *bz_half_triangle(Scope *s, Node *x, bool upper) {
  return bz_where(s, bz_on_diagonal(s, x), bz_halved(s, x), bz_triangle(s, x, upper));
}

static inline Node *bz_plus_adjoint(Scope *s, Node *x) { return bz_add(s, x, bz_adjoint(s, x)); }

/* The Hermitian matrix that one triangle stands for. */
static inline Node *bz_hermitian(Scope *s, Node *x, bool upper) {
  return bz_plus_adjoint(s, bz_half_triangle(s, x, upper));
}

/* For each column, the sum of the products of its entries in `a` and `b`. */
static inline Node *bz_column_dots(Scope *s, Node *a, Node *b) {
  return bz_sum(s, bz_mul(s, bz_conjugate(s, a), b), INTS(-2), DROP_DIMS);
}
