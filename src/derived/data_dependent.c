#include "derived/data_dependent.h"

#include "eval/eval.h"
#include "ops/ops.h"

/* The positions at which the flattened mask is set. */
static Node *set_positions(Scope *s, Node *mask) {
  if (mask->flags & NODE_ABSTRACT)
    return bz_fail(s, "the result's shape depends on values, which are unknown under compile, vmap and export");
  Node *flat = bz_ravel(s, mask);
  const uint8_t *set = bz_dense_data(s, flat);
  if (bz_failed(s)) return bz_poison();
  int count = 0, size = bz_dim(s, flat, 0);
  for (int i = 0; i < size; i++) count += set[i] != 0;
  Node *positions = bz_new_array(s, BZ_U32, INTS(count));
  if (bz_failed(s)) return positions;
  uint32_t *out = (uint32_t *)positions->data;
  for (int i = 0, found = 0; found < count; i++) { /* Always writing avoids an unpredictable branch. */
    out[found] = (uint32_t)i;
    found += set[i] != 0;
  }
  return positions;
}

Nodes bz_nonzero(Scope *s, Node *x) {
  if (x->rank == 0) bz_fail(s, "needs at least one axis, got a scalar");
  Node *rest = set_positions(s, bz_astype(s, x, BZ_BOOL));
  Nodes positions = bz_nodes(s, x->rank);
  for (int axis = positions.n - 1; axis > 0; axis--) {
    Node *extent = bz_int_scalar(s, BZ_U32, bz_dim(s, x, axis));
    positions.v[axis] = bz_fmod(s, rest, extent);
    rest = bz_quotient(s, rest, extent);
  }
  if (positions.n) positions.v[0] = rest;
  return positions;
}

Node *bz_masked_select(Scope *s, Node *x, Node *mask) {
  if (!bz_check_mask(s, x, mask)) return bz_poison();
  Node *items = mask->rank ? bz_flatten(s, x, 0, mask->rank - 1) : bz_expand_dims(s, x, INTS(0));
  return bz_take(s, items, set_positions(s, mask), 0);
}

/* Whether each element of a sorted vector differs from the one before. All NaNs count as one value. */
static Node *starts_of_runs(Scope *s, Node *sorted) {
  Node *before = bz_roll(s, sorted, INTS(1), INTS(0));
  Node *differs = bz_logical_and(s, bz_not_equal(s, sorted, before), bz_logical_not(s, bz_isnan(s, before)));
  return bz_logical_or(s, differs, bz_equal(s, bz_iota_like(s, sorted, 0), bz_int_scalar(s, BZ_I32, 0)));
}

/* Only the values are sorted now. The slower argsort runs if a result that needs it is evaluated. */
Nodes bz_unique(Scope *s, Node *x) {
  Node *flat = bz_ravel(s, x), *order = bz_argsort(s, flat, 0), *sorted = bz_sort(s, flat, 0);
  Node *is_start = starts_of_runs(s, sorted), *starts = set_positions(s, is_start);
  Node *runs_begun = bz_scan(s, COMBINE_SUM, bz_astype(s, is_start, BZ_U32), 0, false, true);
  Node *runs = bz_sub(s, runs_begun, bz_int_scalar(s, BZ_U32, 1));
  Node *inverse = bz_scatter_along_axis(s, COMBINE_REPLACE, bz_zeros_like(s, runs), order, runs, 0);
  Node *size = bz_atleast_1d(s, bz_int_scalar(s, BZ_U32, bz_size(s, flat)));
  Node *ends = bz_slice_axis(s, bz_concatenate(s, NODES(starts, size), 0), 0, 1, INT32_MAX);
  return bz_join(s, NODES(bz_take(s, sorted, starts, 0), bz_take(s, order, starts, 0)),
                 NODES(bz_reshape_like(s, inverse, x), bz_astype(s, bz_sub(s, ends, starts), BZ_I32)));
}
