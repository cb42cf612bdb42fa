/* Reading and writing at computed positions, all by way of gather and scatter. */
#include "ops/ops.h"
#include "ops/zero_factors.h"

#include <inttypes.h>
#include <math.h>

static Shape filled(int rank, int value) {
  Shape list = {.rank = rank};
  for (int i = 0; i < rank; i++) list.dim[i] = value;
  return list;
}

/* The last `count` axes of an array of any rank. */
static Shape last_axes(int count) {
  Shape axes = {.rank = count};
  for (int i = 0; i < count; i++) axes.dim[i] = i - count;
  return axes;
}

/* ---- Along one axis ---- */

Node *bz_take(Scope *s, Node *x, Node *indices, int axis) {
  axis = bz_axis(s, axis, x->rank);
  Shape block = filled(x->rank, WHOLE_AXIS);
  block.dim[axis] = 1;
  Node *blocks = bz_gather(s, x, NODES(indices), INTS(axis), bz_ints(&block));
  Node *taken = bz_squeeze(s, blocks, INTS(indices->rank + axis));
  if (bz_failed(s) || axis == 0 || indices->rank == 0) return taken;
  /* The gather puts the indices' axes first, but they belong where `axis` was. */
  Shape order = bz_all_axes(taken->rank);
  for (int i = 0; i < axis + indices->rank; i++) order.dim[i] = i < axis ? indices->rank + i : i - axis;
  return bz_contiguous(s, bz_transpose(s, taken, bz_ints(&order)));
}

/* An index for every axis of `x`: the given one on `axis`, and each element's own position on the others. */
static Nodes coordinates(Scope *s, Node *x, Node *indices, int axis) {
  axis = bz_axis(s, axis, x->rank);
  if (indices->rank != x->rank)
    bz_fail(s, "indices of shape %s need as many axes as the array of shape %s", bz_shape_text(s, indices),
            bz_shape_text(s, x));
  Nodes all = bz_nodes(s, x->rank);
  for (int i = 0; i < all.n; i++) all.v[i] = i == axis ? indices : bz_iota_like(s, x, i);
  return all;
}

Node *bz_take_along_axis(Scope *s, Node *x, Node *indices, int axis) {
  Shape axes = bz_all_axes(x->rank), block = filled(x->rank, 1), block_axes = last_axes(x->rank);
  Node *blocks = bz_gather(s, x, coordinates(s, x, indices, axis), bz_ints(&axes), bz_ints(&block));
  return bz_squeeze(s, blocks, bz_ints(&block_axes));
}

Node *bz_scatter_along_axis(Scope *s, Combine combine, Node *x, Node *indices, Node *values, int axis) {
  values = bz_with_rank(s, values, x->rank);
  /* `x` broadcasts too, on the other axes. The reduction only lends its shape, and is never computed. */
  if (indices->rank == x->rank) {
    indices = bz_broadcast_like(s, indices, values);
    x = bz_broadcast_like(s, x, bz_any(s, indices, INTS(axis), KEEP_DIMS));
  }
  Nodes positions = coordinates(s, x, indices, axis);
  Shape axes = bz_all_axes(x->rank), block_axes = last_axes(x->rank);
  return bz_scatter_combine(s, combine, x, positions, bz_ints(&axes), bz_expand_dims(s, values, bz_ints(&block_axes)));
}

/* ---- Scatters of complex numbers ---- */

/* Where a scatter writes. */
typedef struct {
  Nodes indices;
  Ints axes;
} Places;

static Node *scatter_at(Scope *s, Combine combine, Node *x, Places places, Node *updates) {
  return bz_scatter(s, combine, x, places.indices, places.axes, updates);
}

static Node *complex_scatter_add(Scope *s, Node *z, Places places, Node *updates) {
  return bz_complex(s, scatter_at(s, COMBINE_SUM, bz_real(s, z), places, bz_real(s, updates)),
                    scatter_at(s, COMBINE_SUM, bz_imag(s, z), places, bz_imag(s, updates)));
}

/* Flushes to 0 a sine or cosine that is as small as the angle's rounding error, but keeps its derivative. */
static Node *without_noise(Scope *s, Node *x) {
  Node *tiny = bz_less(s, bz_abs(s, x), bz_scalar_like(s, x, 0x1p-44));
  return bz_sub(s, x, bz_stop_gradient(s, bz_zero_unless(s, tiny, x)));
}

/* Moduli multiply and angles add. In float64 the detour through polar form costs no accuracy. */
static Node *complex_scatter_prod(Scope *s, Node *z, Places places, Node *updates) {
  Zeros zeros = bz_scatter_zeros(s, bz_zeros_among(s, updates), z, places.indices, places.axes);
  updates = bz_replaced_where(s, bz_is_zero(s, updates), 1, updates);
  Node *re = bz_astype(s, bz_real(s, updates), BZ_F64), *im = bz_astype(s, bz_imag(s, updates), BZ_F64);
  Node *ones = bz_broadcast_like(s, bz_scalar(s, BZ_F64, 1), z);
  Node *modulus = scatter_at(s, COMBINE_PROD, ones, places, bz_hypot(s, re, im));
  Node *angle = scatter_at(s, COMBINE_SUM, bz_zeros_like(s, ones), places, bz_arctan2(s, im, re));
  Node *cosine = without_noise(s, bz_cos(s, angle)), *sine = without_noise(s, bz_sin(s, angle));
  return bz_times_zeros(s, bz_mul(s, z, bz_complex(s, bz_mul(s, modulus, cosine), bz_mul(s, modulus, sine))), zeros);
}

/* The real parts decide. Among the values whose real part is the extreme, the imaginary parts break the tie. */
static Node *complex_scatter_extreme(Scope *s, Combine combine, Node *z, Places places, Node *updates) {
  Node *best = scatter_at(s, combine, bz_real(s, z), places, bz_real(s, updates));
  if (bz_failed(s)) return best;
  Shape shape = bz_shape(s, updates);
  Ints block = bz_sublist(bz_ints(&shape), shape.rank - z->rank, shape.rank);
  Node *best_there = bz_gather(s, best, places.indices, places.axes, block);
  Node *loser = bz_scalar(s, BZ_F32, combine == COMBINE_MAX ? -INFINITY : INFINITY);
  Node *own = bz_where(s, bz_equal(s, bz_real(s, z), best), bz_imag(s, z), loser);
  Node *offered = bz_where(s, bz_equal(s, bz_real(s, updates), best_there), bz_imag(s, updates), loser);
  return bz_complex(s, best, scatter_at(s, combine, own, places, offered));
}

Node *bz_scatter_combine(Scope *s, Combine combine, Node *x, Nodes indices, Ints axes, Node *updates) {
  Places places = {indices, axes};
  if (x->dtype != BZ_C64 || combine == COMBINE_REPLACE) return scatter_at(s, combine, x, places, updates);
  updates = bz_astype(s, updates, BZ_C64);
  switch (combine) {
  case COMBINE_SUM: return complex_scatter_add(s, x, places, updates);
  case COMBINE_PROD: return complex_scatter_prod(s, x, places, updates);
  default: return complex_scatter_extreme(s, combine, x, places, updates);
  }
}

/* ---- Slices ---- */

Node *bz_slice_combine(Scope *s, Combine combine, Node *x, Node *update, Bounds bounds) {
  Node *old = bz_slice(s, x, bounds);
  update = bz_broadcast_onto(s, bz_with_rank(s, bz_astype(s, update, x->dtype), x->rank), old);
  return bz_slice_update(s, x, bz_combine(s, combine, old, update), bounds);
}

static Nodes scalar_starts(Scope *s, Node *start, Ints axes) {
  if (start->rank > 1 || bz_size(s, start) != axes.n)
    bz_fail(s, "needs one start for each of the axes %s, got shape %s", bz_ints_text(s, axes), bz_shape_text(s, start));
  Nodes starts = bz_nodes(s, axes.n);
  for (int i = 0; i < starts.n; i++)
    starts.v[i] = start->rank == 0 ? start : bz_squeeze(s, bz_slice_axis(s, start, 0, i, i + 1), INTS(0));
  return starts;
}

Node *bz_dynamic_slice(Scope *s, Node *x, Node *start, Ints axes, Ints extents) {
  bz_check_shape(s, extents); /* A negative extent would mean the whole axis to the gather. */
  return bz_gather(s, x, scalar_starts(s, start, axes), axes, extents);
}

/* The update covers the whole of each leading axis that it lacks. */
Node *bz_dynamic_slice_update(Scope *s, Node *x, Node *update, Node *start, Ints axes) {
  int lacking = x->rank - update->rank;
  update = bz_with_rank(s, update, x->rank);
  Shape block = bz_shape(s, update);
  for (int axis = 0; axis < lacking; axis++) block.dim[axis] = bz_dim(s, x, axis);
  update = bz_broadcast_to(s, update, bz_ints(&block));
  return bz_scatter(s, COMBINE_REPLACE, x, scalar_starts(s, start, axes), axes, update);
}
