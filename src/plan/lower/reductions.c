/* Turns a reduction over any axes into values that each reduce one run of adjacent axes, of a bounded length. */
#include "plan/lower/values.h"

#include <stdlib.h>

/* Longer reductions are split in segments, whose results are reduced in turn. That keeps sums accurate, and gives
 * threads work whose order does not depend on their number. */
enum { LONGEST_ROW = 16384, LONGEST_COLUMN = 256, COLUMN_SEGMENT = 128 };
/* Equal terms all round the same way, so a sum's error can grow by an ulp for every few terms that are added in
 * sequence. A sum of more than 2^24 terms is bound by memory anyway, so it can afford sequences of only 16 at every
 * level. */
enum { HUGE_SUM = 1 << 24, SHORT_ROW_SEGMENT = 256, SHORT_COLUMN_SEGMENT = 16 };
enum { NARROW = 32, FOLDED_WIDTH = 64, WORTH_REORDERING = 1024 };

static Ints shape_of(const Provenance *at, int id) { return bz_value(at->p, id)->op.shape; }

/* How many indices of the reduced axes to merge at a time. */
static int64_t segment_for(int64_t length, int64_t inner, bool is_huge_sum) {
  int64_t longest = inner == 1 ? LONGEST_ROW : LONGEST_COLUMN, segment = inner == 1 ? ROW_SEGMENT : COLUMN_SEGMENT;
  if (is_huge_sum) longest = segment = inner == 1 ? SHORT_ROW_SEGMENT : SHORT_COLUMN_SEGMENT;
  return length <= longest ? MAX(length, 1) : MAX(segment, bz_ceil_div(length, INT_MAX / FOLDED_WIDTH));
}

/* How many rows to take as one. In a long, narrow matrix each row's addition would wait for that of the row before. So
 * several rows are joined into one of whole vectors, and each has partial results of its own. */
static int fold_for(int64_t outer, int64_t length, int64_t inner) {
  if (outer != 1 || inner < 2 || inner >= NARROW || length <= LONGEST_COLUMN) return 1;
  return (int)bz_round_up(FOLDED_WIDTH / inner, 8);
}

static int add_copy(const Provenance *at, Op op) { return bz_add_bytes_of(at, op.inputs.v[0], op.dtype, op.shape); }

/* A reduction of one element is its input. A leaf is copied all the same, since the host may go on to change its
 * memory. */
static int add_trivial(const Provenance *at, Op op) {
  return bz_value(at->p, bz_value(at->p, op.inputs.v[0])->base)->kind == VALUE_LEAF ? add_copy(at, op) : op.inputs.v[0];
}

static int add_run(const Provenance *at, Op op, AxisRun run, bool is_huge_sum) {
  for (;;) {
    Ints from = shape_of(at, op.inputs.v[0]);
    int64_t length = bz_product(bz_sublist(from, run.first, run.first + run.count));
    int64_t inner = bz_product(bz_sublist(from, run.first + run.count, from.n));
    if (length == 1) return add_trivial(at, op);
    int unrolled = bz_add_unrolled(at, op, run);
    if (unrolled != NOWHERE) return unrolled;
    run.fold = fold_for(bz_product(bz_sublist(from, 0, run.first)), length, inner);
    run.segment = segment_for(length, inner, is_huge_sum);
    int64_t parts = MAX(bz_ceil_div(bz_ceil_div(length, run.fold), run.segment), 1) * run.fold;
    Op part = op;
    if (parts > 1) part.shape = bz_list_of(at->p->arena, (int)parts, op.shape);
    part.attr = bz_copy_of_bytes(at->p->arena, BYTES_OF(run));
    int id = bz_add_value(at, VALUE_REDUCE, part);
    if (parts == 1) return id;
    op.inputs = bz_list_of(at->p->arena, id, NO_INTS);
    run = (AxisRun){.combine = run.combine, .first = 0, .count = 1};
  }
}

/* The longest run of adjacent reduced axes. It is reduced first, which leaves the least work for the other runs. */
static AxisRun longest_run(Ints shape, Reduction r) {
  AxisRun best = {.combine = r.combine};
  int64_t longest = -1;
  for (int first = 0, end; first < shape.n; first = end + 1) {
    for (end = first; end < shape.n && bz_has_axis(r.axes, end);) end++;
    int64_t length = bz_product(bz_sublist(shape, first, end));
    if (end == first || length <= longest) continue;
    longest = length;
    best.first = first;
    best.count = end - first;
  }
  return best;
}

static int add_runs(const Provenance *at, Op op, Reduction r) {
  int64_t terms = bz_value(at->p, op.inputs.v[0])->size / MAX(bz_product(op.shape), 1);
  bool is_huge_sum = terms > HUGE_SUM && r.combine == COMBINE_SUM && op.dtype == BZ_F32;
  for (int id = op.inputs.v[0];; op.inputs = bz_list_of(at->p->arena, id, NO_INTS)) {
    Ints from = shape_of(at, id);
    AxisRun run = longest_run(from, r);
    int *left = bz_arena_copy(at->p->arena, from.v, (size_t)from.n * sizeof(int));
    for (int axis = run.first; axis < run.first + run.count; axis++) {
      left[axis] = 1;
      r.axes &= ~(1u << axis);
    }
    op.shape = (Ints){left, from.n};
    id = add_run(at, op, run, is_huge_sum);
    if (!r.axes) return id;
  }
}

/* ---- A transposed array is reduced in memory order ---- */

/* Sorts the axes from the longest stride to the shortest. False if reordering would gain nothing. */
static bool find_memory_order(const Value *v, Shape *order) {
  const int64_t *strides = v->layout.strides;
  int last = v->op.shape.n - 1;
  while (last > 0 && v->op.shape.v[last] == 1) last--;
  if (v->size < WORTH_REORDERING || llabs(strides[last]) <= 1) return false;
  order->rank = v->op.shape.n;
  for (int axis = 0, place; axis < order->rank; axis++) {
    for (place = axis; place > 0; place--) {
      int before = order->dim[place - 1];
      if (v->op.shape.v[before] == 1 || (v->op.shape.v[axis] > 1 && llabs(strides[before]) >= llabs(strides[axis])))
        break;
      order->dim[place] = before;
    }
    order->dim[place] = axis;
  }
  return strides[order->dim[order->rank - 1]] == 1;
}

static int add_transpose(const Provenance *at, int of, const Shape *order) {
  const Value *in = bz_value(at->p, of);
  int *extents = ARENA_NEW(at->p->arena, int, order->rank);
  int64_t strides[BZ_MAX_RANK];
  for (int i = 0; i < order->rank; i++) {
    extents[i] = in->op.shape.v[order->dim[i]];
    strides[i] = in->layout.strides[order->dim[i]];
  }
  return bz_add_view_of(at, of, (Ints){extents, order->rank}, strides);
}

int bz_add_reduction(const Provenance *at, Op op) {
  Reduction r = ATTR(Reduction, &op), turned = {r.combine, 0};
  Shape order = {0}, back;
  if (!find_memory_order(bz_value(at->p, op.inputs.v[0]), &order)) return add_runs(at, op, r);
  back.rank = order.rank;
  for (int i = 0; i < order.rank; i++) {
    back.dim[order.dim[i]] = i;
    turned.axes |= (uint32_t)bz_has_axis(r.axes, order.dim[i]) << i;
  }
  op.inputs = bz_list_of(at->p->arena, add_transpose(at, op.inputs.v[0], &order), NO_INTS);
  int id = add_transpose(at, add_runs(at, op, turned), &back);
  if (bz_is_dense(op.shape, bz_value(at->p, id)->layout.strides)) return id;
  op.inputs = bz_list_of(at->p->arena, id, NO_INTS);
  return add_copy(at, op);
}
