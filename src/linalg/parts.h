/* What the ops of this folder are written with. */
#pragma once

#include "cpu/lapack/lapack.h"
#include "linalg/linalg.h"
#include "prims/rules.h"

/* ---- Calling LAPACK ---- */

/* Checks the dtype and the shape, and that LAPACK can be loaded. */
bool bz_check_matrices(Scope *s, const Node *a, Method method);
/* The method's results, which have no derivative. Empty after a failure. */
Nodes bz_factorize(Scope *s, Node *a, Method method, bool upper);
/* X, where X T = B and T is a triangle of `a`. */
Node *bz_solve_from_right(Scope *s, Node *b, Node *a, bool upper);

/* ---- Derivatives ---- */

/* An op's input and its results. All can be differentiated again. */
typedef struct {
  Node *a;
  Node *const *results;
  bool upper;
  Node *jointly;           /* True if several results have a cotangent, and otherwise null. */
  Node *const *cotangents; /* Null unless the rule is being transposed. */
} Point;

/* The derivative of an op of one input. Its transpose is found by bz_vjp, so it serves for both modes. */
typedef struct {
  Prim prim;
  /* Linear in `da`. Leaves null a tangent that is zero. */
  void (*push)(Scope *s, Point at, Node *da, Node **tangents);
} Slope;

extern const TupleRules bz_slope_rules;

/* The attribute of a slope's tuple. */
typedef struct {
  int count; /* First, as LOWER_FORWARD asks. */
  int upper;
} Forwarding;

/* An exported function stores the op whole. `rebuilt` gives its results again, from `a` and `upper`. */
#define SLOPE(op, rebuilt)                                                                                         \
  static const Slope op##_slope = {{.name = #op, .lowering = LOWER_FORWARD, .tuple = &bz_slope_rules}, op##_push}; \
  static Node *op##_form(Scope *s, Form *f) {                                                                      \
    Node *a = f->in.v[0];                                                                                          \
    __attribute__((unused)) bool upper = bz_form_flag(s, f, SAVED(Forwarding, f).upper);                           \
    f->results = bz_listed(s, rebuilt);                                                                            \
    return NULL;                                                                                                   \
  }                                                                                                                \
  REGISTER_AS(op, &op##_slope.prim, op##_form, 1)

/* The same results, which have no derivative yet, with `slope` as their derivative in `a`. Each has its own cotangent,
 * so an unused one costs nothing, and need not be differentiable. */
Nodes bz_with_slope(Scope *s, const Slope *slope, Node *a, Nodes results, bool upper);

typedef enum { REPEATED_EIGENVALUE, REPEATED_SINGULAR_VALUE, SPARE_SINGULAR_VECTORS, SINGULAR_MATRIX } Obstacle;

/* Marks the entries of a tangent that do not exist. They become NaN, since the caller may yet slice them away.
 * In reverse, a cotangent that is not zero there is an error of evaluation. Where `strict`, which may be null, so is
 * one that is zero: in a product of results, such as V diag(w) V' at w = 0, that zero times an infinite slope is part
 * of the gradient. */
Node *bz_undefined_where(Scope *s, Node *mask, Node *tangent, Obstacle obstacle, Node *strict);
/* tangent / gap, undefined where the gap is 0. Where `skipped`, which may be null, it is 0. */
Node *bz_over_gap(Scope *s, Node *tangent, Node *gap, Node *skipped, Obstacle obstacle, Node *strict);

/* The entries of a result that must have a derivative even if their cotangent is 0, since it may not be 0 at an input
 * nearby. That is all of them if several results are used. It broadcasts against the result, and is null for none. */
Node *bz_needed(Scope *s, Point at, int result);
/* The same for whole lines along the axis, which is kept. */
Node *bz_needed_along(Scope *s, Point at, int result, int axis);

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
static inline Node *bz_halved(Scope *s, Node *x) { return bz_mul(s, x, bz_scalar_like(s, x, 0.5)); }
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

/* The triangle with half the diagonal: what gives a Hermitian matrix back when added to its own adjoint. */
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
