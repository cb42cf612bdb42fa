/* The primitive that factors matrices, and the unpacking of its results. */
#include "cpu/lapack/library.h"
#include "linalg/parts.h"

#include <limits.h>

/* Loading here reports a missing library at once. It also keeps dlopen out of evals, which a fork waits for while it
 * holds a lock that the library's start-up needs. */
bool bz_check_matrices(Scope *s, const Node *a, Method method) {
  const int *last = a->extents + MAX(a->rank - 2, 0);
  if (a->dtype != BZ_F32 && a->dtype != BZ_F64 && a->dtype != BZ_C64)
    bz_fail(s, "needs float32, float64 or complex64, got %s", bz_dtype_name(a->dtype));
  else if (a->rank < 2)
    bz_fail(s, "needs at least 2 axes, got shape %s", bz_shape_text(s, a));
  else if (bz_needs_square(method) && last[0] != last[1])
    bz_fail(s, "needs square matrices, got shape %s", bz_shape_text(s, a));
  else if ((int64_t)last[0] * last[1] > INT_MAX)
    bz_fail(s, "matrices of shape %s are too large for LAPACK's 32-bit integers", bz_shape_text(s, a));
  Error *missing = bz_failed(s) ? NULL : bz_load_lapack(s->name);
  if (missing) bz_fail_with(s, missing);
  return !bz_failed(s);
}

static Results results_for(const Node *a, Method method) {
  return bz_lapack_results(method, a->dtype, a->extents[a->rank - 2], a->extents[a->rank - 1]);
}

static Shape shape_of(Scope *s, const Node *a, const struct Result *result) {
  Shape shape = bz_shape_from(bz_sublist(bz_extents(a), 0, a->rank - 2));
  for (int i = 0; i < result->rank; i++) bz_shape_append(s, &shape, result->extents[i]);
  return shape;
}

static void factorize_shape(Scope *s, Nodes in, const void *attr, Shape *out) {
  Method method = ((const Problem *)attr)->method;
  if (!bz_check_matrices(s, in.v[0], method)) return;
  Results results = results_for(in.v[0], method);
  if (results.count > 1 && results.words > INT_MAX)
    bz_fail(s, "the factors of matrices of shape %s are too large: over 8 GB each", bz_shape_text(s, in.v[0]));
  struct Result packed = {.rank = 1, .extents = {(int)MIN(results.words, INT_MAX)}};
  *out = shape_of(s, in.v[0], results.count > 1 ? &packed : &results.v[0]);
}

static const Prim prim_factorize = {.name = "factorize",
                                    .lowering = LOWER_ROUTINE,
                                    .routine = ROUTINE_ON_HOST,
                                    .call_host = bz_call_lapack,
                                    .shape = factorize_shape,
                                    .vmap = bz_vmap_leading};
REGISTER(prim_factorize, .no_derivative = true, .unsaved = "it is part of an op that is stored whole");

static Node *unpack(Scope *s, Node *packed, const Node *a, const struct Result *result) {
  Node *words = bz_slice_axis(s, packed, -1, (int)result->first_word, (int)(result->first_word + result->words));
  Shape shape = shape_of(s, a, result);
  return bz_reshape(s, bz_bitcast(s, words, result->dtype), bz_ints(&shape));
}

Nodes bz_factorize(Scope *s, Node *a, Method method, bool upper) {
  if (!bz_check_matrices(s, a, method)) return NO_NODES;
  bz_size(s, a); /* Pins. */
  Results results = results_for(a, method);
  Problem problem = {method, upper, false};
  Node *out = bz_node(s, &prim_factorize, results.count > 1 ? BZ_U32 : results.v[0].dtype, NODES(a), BYTES_OF(problem));
  Nodes list = bz_nodes(s, results.count);
  for (int i = 0; i < list.n; i++) list.v[i] = list.n > 1 ? unpack(s, out, a, &results.v[i]) : out;
  return bz_failed(s) ? NO_NODES : list;
}
