/* Padding: with a constant, or with the array's own elements. */
#include "ops/ops.h"

#include <limits.h>
#include <string.h>

/* ---- Where a position beyond the ends of an axis reads from ---- */

typedef Node *SourceIndex(Scope *s, Node *position, int64_t extent);

static Node *number(Scope *s, int64_t value) { return bz_int_scalar(s, BZ_I64, value); }

static Node *edge(Scope *s, Node *position, int64_t extent) {
  return bz_clip(s, position, number(s, 0), number(s, extent - 1));
}

static Node *wrap(Scope *s, Node *position, int64_t extent) { return bz_remainder(s, position, number(s, extent)); }

/* 0 1 2 1 0 1 2 */
static Node *reflect(Scope *s, Node *position, int64_t extent) {
  int64_t period = MAX(2 * extent - 2, 1);
  Node *phase = wrap(s, position, period);
  return bz_minimum(s, phase, bz_sub(s, number(s, period), phase));
}

/* 0 1 2 2 1 0 0 */
static Node *symmetric(Scope *s, Node *position, int64_t extent) {
  Node *phase = wrap(s, position, 2 * extent);
  return bz_minimum(s, phase, bz_sub(s, number(s, 2 * extent - 1), phase));
}

static SourceIndex *source_named(Scope *s, const char *mode) {
  static const struct {
    const char *name;
    SourceIndex *source;
  } modes[] = {{"edge", edge}, {"wrap", wrap}, {"reflect", reflect}, {"symmetric", symmetric}};
  for (size_t i = 0; i < COUNT(modes); i++)
    if (strcmp(mode, modes[i].name) == 0) return modes[i].source;
  bz_fail(s, "unknown mode \"%s\": use constant, edge, reflect, symmetric or wrap", mode);
  return NULL;
}

/* ---- Padding ---- */

/* The widths for every axis of an array. */
typedef struct {
  Shape before, after;
} Margins;

static Margins margins_of(Scope *s, Node *x, Ints axes, Ints before, Ints after) {
  Margins margins = {.before.rank = x->rank, .after.rank = x->rank};
  if (before.n != axes.n || after.n != axes.n)
    bz_fail(s, "needs two widths for each of the axes %s, got %s and %s", bz_ints_text(s, axes),
            bz_ints_text(s, before), bz_ints_text(s, after));
  bz_axes(s, axes, x->rank);
  for (int i = 0; i < axes.n && !bz_failed(s); i++) {
    int axis = bz_axis(s, axes.v[i], x->rank);
    if (before.v[i] < 0 || after.v[i] < 0)
      bz_fail(s, "widths cannot be negative, got %d and %d for axis %d", before.v[i], after.v[i], axis);
    if ((before.v[i] || after.v[i]) && (int64_t)bz_dim(s, x, axis) + before.v[i] + after.v[i] > INT_MAX)
      bz_fail(s, "widths of %d and %d make axis %d too long", before.v[i], after.v[i], axis);
    margins.before.dim[axis] = before.v[i];
    margins.after.dim[axis] = after.v[i];
  }
  return margins;
}

static Node *margin(Scope *s, Node *fill, Node *x, int axis, int width) {
  Shape extents = {.rank = x->rank};
  for (int i = 0; i < x->rank; i++) extents.dim[i] = i == axis ? width : SAME_EXTENT;
  return bz_broadcast_around(s, fill, x, bz_ints(&extents));
}

/* The last axis goes first, so that the margins of the others are whole rows. */
static Node *pad_with_constant(Scope *s, Node *x, const Margins *margins, Node *fill) {
  if (bz_size(s, fill) != 1) return bz_fail(s, "the fill must be one value, got shape %s", bz_shape_text(s, fill));
  fill = bz_astype(s, bz_with_rank(s, fill, 0), x->dtype);
  for (int axis = x->rank - 1; axis >= 0; axis--) {
    int before = margins->before.dim[axis], after = margins->after.dim[axis];
    if (!before && !after) continue;
    Node *low = margin(s, fill, x, axis, before);
    x = bz_concatenate(s, NODES(low, x, margin(s, fill, x, axis, after)), axis);
  }
  return x;
}

static Node *pad_axis(Scope *s, Node *x, int axis, int before, int after, SourceIndex *source) {
  if (before == 0 && after == 0) return x;
  int extent = bz_dim(s, x, axis);
  if (extent == 0) return bz_fail(s, "cannot extend the empty axis %d of shape %s", axis, bz_shape_text(s, x));
  Node *low = bz_take(s, x, source(s, bz_sequence(s, BZ_I64, -before, 1, before), extent), axis);
  Node *high = bz_take(s, x, source(s, bz_sequence(s, BZ_I64, extent, 1, after), extent), axis);
  return bz_concatenate(s, NODES(low, x, high), axis);
}

Node *bz_pad(Scope *s, Node *x, Ints axes, Ints before, Ints after, Node *fill, const char *mode) {
  Margins margins = margins_of(s, x, axes, before, after);
  if (bz_failed(s)) return bz_poison();
  if (strcmp(mode, "constant") == 0) return pad_with_constant(s, x, &margins, fill);
  SourceIndex *source = source_named(s, mode);
  for (int axis = 0; axis < x->rank && source; axis++)
    x = pad_axis(s, x, axis, margins.before.dim[axis], margins.after.dim[axis], source);
  return x;
}

Node *bz_pad_evenly(Scope *s, Node *x, int width, Node *fill, const char *mode) {
  Shape axes = bz_all_axes(x->rank), widths = axes;
  for (int axis = 0; axis < widths.rank; axis++) widths.dim[axis] = width;
  return bz_pad(s, x, bz_ints(&axes), bz_ints(&widths), bz_ints(&widths), fill, mode);
}
