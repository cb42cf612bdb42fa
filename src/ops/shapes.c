/* Adding, dropping, joining, splitting and repeating axes. */
#include "ops/ops.h"

#include <limits.h>

/* ---- Axes ---- */

Node *bz_reverse_axes(Scope *s, Node *x) {
  Shape order = {.rank = x->rank};
  for (int axis = 0; axis < order.rank; axis++) order.dim[axis] = order.rank - 1 - axis;
  return bz_transpose(s, x, bz_ints(&order));
}

Node *bz_move_axes(Scope *s, Node *x, Ints axes, bool to_front) {
  uint32_t moved = bz_axes(s, axes, x->rank);
  Shape order = {0};
  for (int axis = 0; axis < x->rank; axis++)
    if (!bz_has_axis(moved, axis)) bz_shape_append(s, &order, axis);
  for (int i = 0; i < axes.n && !bz_failed(s); i++) bz_shape_insert(s, &order, to_front ? i : order.rank, axes.v[i]);
  return bz_transpose(s, x, bz_ints(&order));
}

Node *bz_with_rank(Scope *s, Node *x, int rank) {
  if (rank == x->rank || !bz_check_rank(s, rank)) return x;
  Shape leading = bz_all_axes(MAX(rank - x->rank, x->rank - rank));
  return rank > x->rank ? bz_expand_dims(s, x, bz_ints(&leading)) : bz_squeeze(s, x, bz_ints(&leading));
}

Node *bz_atleast_1d(Scope *s, Node *x) { return bz_with_rank(s, x, MAX(x->rank, 1)); }
Node *bz_atleast_2d(Scope *s, Node *x) { return bz_with_rank(s, x, MAX(x->rank, 2)); }
Node *bz_atleast_3d(Scope *s, Node *x) { return x->rank >= 3 ? x : bz_expand_dims(s, bz_atleast_2d(s, x), INTS(2)); }

Node *bz_squeeze_all(Scope *s, Node *x) {
  Shape shape = bz_shape(s, x), units = {0};
  for (int axis = 0; axis < shape.rank; axis++)
    if (shape.dim[axis] == 1) bz_shape_append(s, &units, axis);
  return bz_squeeze(s, x, bz_ints(&units));
}

/* Resolves a -1 from the axis's own extent. The whole array's size would not do, since it may be 0. */
static Shape factors_of(Scope *s, int extent, Ints wanted) {
  if (!bz_check_rank(s, wanted.n)) return (Shape){0};
  Shape factors = bz_shape_from(wanted);
  int *unknown = NULL;
  for (int i = 0; i < factors.rank && !unknown; i++)
    if (factors.dim[i] == -1) unknown = &factors.dim[i];
  if (unknown) *unknown = 1;
  int64_t known = bz_check_shape(s, bz_ints(&factors)) ? bz_product(bz_ints(&factors)) : 1;
  if (wanted.n == 0 || (unknown ? known == 0 || extent % known != 0 : known != extent))
    bz_fail(s, "cannot split an axis of extent %d into shape %s", extent, bz_ints_text(s, wanted));
  else if (unknown)
    *unknown = (int)(extent / known);
  return factors;
}

/* Reshapes to an array whose values are never read, so that the other axes are not pinned. */
static Node *unflatten_open(Scope *s, Node *x, int axis, Shape factors) {
  Shape added = bz_axis_range(axis + 1, axis + factors.rank);
  Node *like = bz_expand_dims(s, x, bz_ints(&added));
  if (bz_failed(s)) return like;
  Shape extents = {.rank = like->rank};
  for (int i = 0; i < like->rank; i++)
    extents.dim[i] = i >= axis && i < axis + factors.rank ? factors.dim[i - axis] : SAME_EXTENT;
  return bz_reshape_like(s, x, bz_broadcast_around(s, bz_scalar(s, BZ_BOOL, 0), like, bz_ints(&extents)));
}

Node *bz_unflatten(Scope *s, Node *x, int axis, Ints shape) {
  axis = bz_axis(s, axis, x->rank);
  Shape factors = factors_of(s, bz_dim(s, x, axis), shape);
  if (bz_may_resize(x)) return unflatten_open(s, x, axis, factors);
  Shape out = bz_shape(s, x);
  out.dim[axis] = factors.dim[0];
  for (int i = 1; i < factors.rank && !bz_failed(s); i++) bz_shape_insert(s, &out, axis + i, factors.dim[i]);
  return bz_reshape(s, x, bz_ints(&out));
}

Node *bz_flip_axes(Scope *s, Node *x, Ints axes) {
  uint32_t flipped = 0;
  for (int i = 0; i < axes.n; i++) flipped |= 1u << bz_axis(s, axes.v[i], x->rank);
  for (int axis = 0; axis < x->rank; axis++)
    if (bz_has_axis(flipped, axis)) x = bz_flip(s, x, axis);
  return x;
}

/* ---- Broadcasting ---- */

Node *bz_broadcast_onto(Scope *s, Node *x, Node *like) {
  if (x->rank == 0) return bz_broadcast_like(s, x, like);
  /* Where extents may change, the reshape fails any call in which `x` is larger than `like`. */
  if (x->rank <= like->rank && (bz_may_resize(x) || bz_may_resize(like)))
    return bz_reshape_like(s, bz_broadcast_like(s, x, like), like);
  Shape shape = bz_shape(s, like);
  return bz_broadcast_to(s, x, bz_ints(&shape));
}

Node *bz_broadcast_around(Scope *s, Node *x, Node *like, Ints extents) {
  if (bz_failed(s)) return bz_poison();
  bool adapts = bz_may_resize(like);
  Shape shape = bz_shape_from(extents), replaced = {0};
  for (int axis = 0; axis < shape.rank; axis++)
    if (shape.dim[axis] == SAME_EXTENT)
      shape.dim[axis] = adapts ? 1 : bz_dim(s, like, axis);
    else
      bz_shape_append(s, &replaced, axis);
  x = bz_broadcast_to(s, x, bz_ints(&shape));
  return adapts ? bz_broadcast_like(s, x, bz_sum(s, like, bz_ints(&replaced), KEEP_DIMS)) : x;
}

Nodes bz_broadcast_arrays(Scope *s, Nodes arrays) {
  Nodes out = bz_nodes(s, arrays.n);
  if (out.n == 0) return out;
  Node *common = arrays.v[0];
  for (int i = 1; i < out.n; i++) common = bz_broadcast_like(s, common, arrays.v[i]);
  for (int i = 0; i < out.n; i++) out.v[i] = bz_broadcast_like(s, arrays.v[i], common);
  return out;
}

/* ---- Joining and splitting ---- */

Node *bz_stack(Scope *s, Nodes parts, int axis) {
  Nodes layers = bz_nodes(s, parts.n);
  for (int i = 0; i < layers.n; i++) layers.v[i] = bz_expand_dims(s, parts.v[i], INTS(axis));
  return bz_concatenate(s, layers, axis);
}

Nodes bz_unstack(Scope *s, Node *x, int axis) {
  Nodes layers = bz_nodes(s, bz_dim(s, x, axis));
  for (int i = 0; i < layers.n; i++) layers.v[i] = bz_squeeze(s, bz_slice_axis(s, x, axis, i, i + 1), INTS(axis));
  return layers;
}

Node *bz_concatenate_flat(Scope *s, Nodes parts) {
  Nodes flat = bz_nodes(s, parts.n);
  for (int i = 0; i < flat.n; i++) flat.v[i] = bz_ravel(s, parts.v[i]);
  return bz_concatenate(s, flat, 0);
}

Nodes bz_split(Scope *s, Node *x, int count, int axis) {
  int extent = bz_dim(s, x, axis);
  if (count <= 0 || extent % count != 0) bz_fail(s, "cannot split an extent of %d into %d equal parts", extent, count);
  Nodes parts = bz_nodes(s, count);
  for (int i = 0; i < parts.n; i++)
    parts.v[i] = bz_slice_axis(s, x, axis, extent / count * i, extent / count * (i + 1));
  return parts;
}

Nodes bz_split_at(Scope *s, Node *x, Ints cuts, int axis) {
  int extent = bz_dim(s, x, axis);
  if (cuts.n == INT_MAX) bz_fail(s, "%d cuts make too many parts", cuts.n);
  Nodes parts = bz_failed(s) ? NO_NODES : bz_nodes(s, cuts.n + 1);
  for (int i = 0; i < parts.n; i++)
    parts.v[i] = bz_slice_axis(s, x, axis, i > 0 ? cuts.v[i - 1] : 0, i < cuts.n ? cuts.v[i] : extent);
  return parts;
}

/* ---- Rolling ---- */

Node *bz_roll_axis(Scope *s, Node *x, Ints shifts, int axis) {
  int extent = bz_dim(s, x, axis);
  int64_t shift = 0;
  for (int i = 0; i < shifts.n; i++) shift += shifts.v[i];
  if (extent == 0 || shift % extent == 0) return x;
  int cut = (int)((extent - shift % extent) % extent);
  return bz_concatenate(s, NODES(bz_slice_axis(s, x, axis, cut, extent), bz_slice_axis(s, x, axis, 0, cut)), axis);
}

Node *bz_roll(Scope *s, Node *x, Ints shifts, Ints axes) {
  if (axes.n == 1 && shifts.n) return bz_roll_axis(s, x, shifts, axes.v[0]);
  if (axes.n && shifts.n != axes.n)
    return bz_fail(s, "needs a shift for each of the axes %s, got %s", bz_ints_text(s, axes), bz_ints_text(s, shifts));
  for (int i = 0; i < axes.n; i++) x = bz_roll_axis(s, x, INTS(shifts.v[i]), axes.v[i]);
  return x;
}

/* ---- Repeating: a broadcast along new axes, which a reshape then merges into their neighbours ---- */

static int repeated_extent(Scope *s, int extent, int repeats) {
  int product = 0;
  if (repeats < 0)
    bz_fail(s, "the number of repeats cannot be negative, got %d", repeats);
  else if (__builtin_mul_overflow(extent, repeats, &product))
    bz_fail(s, "an extent of %d is too long to repeat %d times", extent, repeats);
  return product;
}

Node *bz_repeat(Scope *s, Node *x, int repeats, int axis) {
  axis = bz_axis(s, axis, x->rank);
  if (bz_failed(s)) return bz_poison();
  repeated_extent(s, bz_may_resize(x) ? 1 : bz_dim(s, x, axis), repeats);
  x = bz_expand_dims(s, x, INTS(axis + 1));
  Shape copies = {.rank = x->rank};
  for (int i = 0; i < x->rank; i++) copies.dim[i] = i == axis + 1 ? repeats : 1;
  Node *spread = bz_broadcast_like(s, x, bz_broadcast_to(s, bz_scalar(s, BZ_BOOL, 0), bz_ints(&copies)));
  return bz_flatten(s, spread, axis, axis + 1);
}

Node *bz_tile(Scope *s, Node *x, Ints repeats) {
  x = bz_with_rank(s, x, MAX(x->rank, repeats.n));
  Shape out = bz_shape(s, x), new_axes = {0}, spread = {0};
  for (int axis = 0; axis < out.rank && !bz_failed(s); axis++) {
    int place = axis - (out.rank - repeats.n);
    int count = place < 0 ? 1 : repeats.v[place];
    if (count != 1) {
      bz_shape_append(s, &new_axes, spread.rank);
      bz_shape_append(s, &spread, count);
    }
    bz_shape_append(s, &spread, out.dim[axis]);
    out.dim[axis] = repeated_extent(s, out.dim[axis], count);
  }
  return bz_reshape(s, bz_broadcast_to(s, bz_expand_dims(s, x, bz_ints(&new_axes)), bz_ints(&spread)), bz_ints(&out));
}
