/* The primitive that factors matrices. It has a result for each factor. */
#include "cpu/linalg/library.h"
#include "linalg/parts.h"

#include <limits.h>

/* Loading LAPACK here reports a missing library at once. It also keeps dlopen out of evals: a fork waits for evals
 * while it holds a lock that the library's start-up needs. */
bool bz_check_matrices(Scope *s, const Node *a, LapackMethod method) {
  const int *last = a->extents + MAX(a->rank - 2, 0);
  if (a->dtype != BZ_F32 && a->dtype != BZ_F64 && a->dtype != BZ_C64)
    bz_fail(s, "needs float32, float64 or complex64, got %s", bz_dtype_name(a->dtype));
  else if (a->rank < 2)
    bz_fail(s, "needs at least 2 axes, got shape %s", bz_shape_text(s, a));
  else if (bz_needs_square(method) && last[0] != last[1])
    bz_fail(s, "needs square matrices, got shape %s", bz_shape_text(s, a));
  else if ((int64_t)last[0] * last[1] > INT_MAX)
    bz_fail(s, "matrices of shape %s are too large for LAPACK's 32-bit integers", bz_shape_text(s, a));
  Error *missing =
      !bz_failed(s) && bz_needs_lapack(method, a->dtype, last[0], last[1]) ? bz_load_lapack(s->name) : NULL;
  if (missing) bz_fail_with(s, missing);
  return !bz_failed(s);
}

typedef struct {
  int result_count; /* First, as for every tuple. */
  LapackProblem problem;
} Factorization;

static ArrayType factor_type(const void *attr, Dtype dtype, Ints shape, int index) {
  LapackMethod method = ((const Factorization *)attr)->problem.method;
  LapackResults results = bz_lapack_results(method, dtype, shape.v[shape.n - 2], shape.v[shape.n - 1]);
  ArrayType type = {results.v[index].dtype, bz_shape_from(bz_sublist(shape, 0, shape.n - 2))};
  for (int i = 0; i < results.v[index].rank; i++) type.shape.dim[type.shape.rank++] = results.v[index].extents[i];
  return type;
}

static Error *run_factorization(const HostCall *call) {
  return bz_call_lapack(call, ATTR(Factorization, call).problem);
}

static Nodes factorize_again(Scope *s, const Op *op, Nodes in) {
  LapackProblem problem = ATTR(Factorization, op).problem;
  return bz_factorize(s, in.v[0], problem.method, problem.upper);
}

static void factorize_vmap(Scope *s, const Site *at, Nodes batched, Nodes results) {
  Nodes factors = factorize_again(s, &(Op){.attr = at->out->attr}, batched);
  for (int i = 0; i < factors.n; i++) results.v[i] = factors.v[i];
}

static const TupleRules factorize_rules = {.vmap = factorize_vmap, .rebuild = factorize_again};

static const Prim prim_factorize = {.name = "factorize",
                                    .lowering = LOWER_ROUTINE,
                                    .routine = ROUTINE_ON_HOST,
                                    .call_host = run_factorization,
                                    .result_type = factor_type,
                                    .tuple = &factorize_rules};
REGISTER(prim_factorize, .no_derivative = true, .unsaved = "it is part of an op that is stored whole");

Nodes bz_factorize(Scope *s, Node *a, LapackMethod method, bool upper) {
  if (!bz_check_matrices(s, a, method)) return NO_NODES;
  bz_size(s, a); /* Pins every extent. */
  Factorization attr = {bz_lapack_results(method, a->dtype, 0, 0).count, {method, upper, false}};
  return bz_tuple(s, &prim_factorize, NODES(a), BYTES_OF(attr));
}
