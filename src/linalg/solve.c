/* Linear systems and inverses. */
#include "linalg/parts.h"

/* ---- The primitive. Its inputs are A, B and, unless A is triangular, A's factors for the derivative rules. ---- */

static bool is_triangular(LapackProblem problem) { return problem.method == METHOD_SOLVE_TRIANGULAR; }

static void solve_shape(Scope *s, Nodes in, const void *attr, Shape *out) {
  if (!bz_check_matrices(s, in.v[0], ((const LapackProblem *)attr)->method)) return;
  Ints a = bz_extents(in.v[0]), b = bz_extents(in.v[1]);
  if (b.n < 2 || b.v[b.n - 2] != a.v[a.n - 1]) {
    bz_fail(s, "cannot solve %s for %s: the numbers of rows differ", bz_ints_text(s, a), bz_ints_text(s, b));
    return;
  }
  *out = bz_shape_from(bz_sublist(b, 0, b.n - 2));
  if (!bz_broadcast_with(out, bz_sublist(a, 0, a.n - 2)))
    bz_fail(s, "cannot solve %s for %s: the batch axes do not broadcast", bz_ints_text(s, a), bz_ints_text(s, b));
  bz_shape_append(s, out, b.v[b.n - 2]);
  bz_shape_append(s, out, b.v[b.n - 1]);
}

static const Prim prim_solve;

/* Solves the system that `in` describes, with `b` as its right side. A batch of right sides for one matrix becomes a
 * single system. */
static Node *solve_for(Scope *s, Nodes in, Node *b, LapackProblem problem) {
  Nodes inputs = bz_join(s, NODES(in.v[0], b), bz_nodes_after(in, 2));
  if (bz_failed(s)) return bz_poison();
  if (in.v[0]->rank > 2 || b->rank <= 2 || bz_dim(s, b, -2) != bz_dim(s, in.v[0], -1) || bz_size(s, b) > INT32_MAX)
    return bz_node(s, &prim_solve, b->dtype, inputs, BYTES_OF(problem));
  Node *rows_first = bz_moveaxis(s, b, -2, 0);
  inputs.v[1] = bz_flatten(s, rows_first, 1, -1);
  Node *x = bz_node(s, &prim_solve, b->dtype, inputs, BYTES_OF(problem));
  return bz_moveaxis(s, bz_reshape_like(s, x, rows_first), 0, -2);
}

static Node *part_read(Scope *s, Node *a, LapackProblem problem) {
  return is_triangular(problem) ? bz_triangle(s, a, problem.upper) : a;
}

static Node *solve_jvp(Scope *s, const Site *at, Node *const *tangents) {
  LapackProblem problem = ATTR(LapackProblem, at->out);
  Node *right = tangents[1];
  if (tangents[0]) {
    Node *da = part_read(s, tangents[0], problem);
    right = bz_add_or_keep(s, right, bz_neg(s, bz_matmul(s, problem.adjoint ? bz_adjoint(s, da) : da, at->out)));
  }
  return right ? solve_for(s, at->in, right, problem) : NULL;
}

/* Both cotangents come from one solve with the adjoint. */
static void solve_vjp(Scope *s, const Site *at, Node *cotangent, Nodes cotangents) {
  LapackProblem problem = ATTR(LapackProblem, at->out), transposed = {problem.method, problem.upper, !problem.adjoint};
  Node *back = solve_for(s, at->in, cotangent, transposed);
  if (at->varies[1]) cotangents.v[1] = bz_sum_like(s, back, at->in.v[1]);
  if (!at->varies[0]) return;
  Node *outer = bz_matmul(s, problem.adjoint ? at->out : back, bz_adjoint(s, problem.adjoint ? back : at->out));
  cotangents.v[0] = part_read(s, bz_neg(s, bz_sum_like(s, outer, at->in.v[0])), problem);
}

static Error *run_solve(const HostCall *call) { return bz_call_lapack(call, ATTR(LapackProblem, call)); }

static Node *solve_vmap(Scope *s, const Site *at, Node *const *batched) {
  Nodes inputs = bz_aligned_inputs(s, at, batched);
  return inputs.n ? solve_for(s, inputs, inputs.v[1], ATTR(LapackProblem, at->out)) : bz_poison();
}

static const Prim prim_solve = {.name = "solve",
                                .lowering = LOWER_ROUTINE,
                                .routine = ROUTINE_ON_HOST,
                                .call_host = run_solve,
                                .shape = solve_shape,
                                .jvp = solve_jvp,
                                .vjp_all = solve_vjp,
                                .vmap = solve_vmap};

/* ---- Systems ---- */

static Node *solve_by(Scope *s, Node *a, Node *b, LapackProblem problem) {
  Dtype dtype = bz_promote(a->dtype, b->dtype);
  a = bz_astype(s, a, dtype);
  if (b->rank == 0) return bz_fail(s, "the right side cannot be a scalar");
  if (!bz_check_matrices(s, a, problem.method)) return bz_poison();
  Node *right = bz_astype(s, b->rank == 1 ? bz_as_column(s, b) : b, dtype);
  Nodes lu = is_triangular(problem) ? NO_NODES : bz_factorize(s, a, METHOD_LU, false);
  Node *x = solve_for(s, lu.n ? NODES(a, right, lu.v[0], bz_as_row(s, lu.v[1])) : NODES(a, right), right, problem);
  return b->rank == 1 ? bz_squeeze(s, x, INTS(-1)) : x;
}

/* The factors are not stored, since LAPACK would trust the row swaps. */
static Node *solve_form(Scope *s, Form *f) {
  LapackProblem problem = SAVED(LapackProblem, f);
  problem.method = bz_form_choice(s, f, problem.method, INTS(METHOD_SOLVE, METHOD_SOLVE_TRIANGULAR));
  problem.upper = bz_form_flag(s, f, problem.upper);
  problem.adjoint = bz_form_flag(s, f, problem.adjoint);
  return solve_by(s, f->in.v[0], f->in.v[1], problem);
}
REGISTER(prim_solve, solve_form, 2);

Node *bz_solve(Scope *s, Node *a, Node *b) { return solve_by(s, a, b, (LapackProblem){.method = METHOD_SOLVE}); }

Node *bz_solve_triangular(Scope *s, Node *a, Node *b, bool upper) {
  return solve_by(s, a, b, (LapackProblem){METHOD_SOLVE_TRIANGULAR, upper, false});
}

Node *bz_solve_from_right(Scope *s, Node *b, Node *a, bool upper) {
  return bz_adjoint(s, solve_by(s, a, bz_adjoint(s, b), (LapackProblem){METHOD_SOLVE_TRIANGULAR, upper, true}));
}

/* ---- Inverses ---- */

static void inv_jvp(Scope *s, Primals at, Node *da, Node **tangents) {
  tangents[0] = bz_neg(s, bz_product_of(s, at.results[0], da, at.results[0]));
}
JVP_RULE(inv, NODES(bz_inv(s, a)));

Node *bz_inv(Scope *s, Node *a) {
  return bz_only(bz_with_jvp(s, &inv_rule, a, bz_factorize(s, a, METHOD_INV, false), false));
}

static void tri_inv_jvp(Scope *s, Primals at, Node *da, Node **tangents) {
  inv_jvp(s, at, bz_triangle(s, da, at.upper), tangents);
}
JVP_RULE(tri_inv, NODES(bz_tri_inv(s, a, upper)));

static Node *triangular_inverse(Scope *s, Node *a, LapackMethod method, bool upper) {
  return bz_only(bz_with_jvp(s, &tri_inv_rule, a, bz_factorize(s, a, method, upper), upper));
}

Node *bz_tri_inv(Scope *s, Node *a, bool upper) { return triangular_inverse(s, a, METHOD_TRI_INV, upper); }

Node *bz_cholesky_inv(Scope *s, Node *factor, bool upper) {
  Node *x = triangular_inverse(s, factor, METHOD_CHOLESKY_INV, upper);
  return upper ? bz_matmul(s, x, bz_adjoint(s, x)) : bz_matmul(s, bz_adjoint(s, x), x);
}
