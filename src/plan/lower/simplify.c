/* Replaces cores by loops or by cheaper cores, where the extents or the strides make that better. The planner does
 * this, and not the builders of ops, because a traced function does not know those until it is planned. */
#include "plan/lower/values.h"

/* ---- A matmul with an inner extent of 1. Mapping a gradient over examples makes many of those. ---- */

/* A sum starts from 0, so it is never -0. */
static V sum_of_one_product(Args x) { return v_fma(x.a, x.b, v_const(x.a, 0)); }
static const Prim outer_product = {.name = "mul", .lowering = LOWER_ELEMENT, .body = sum_of_one_product, .cost = 1};

static int add_outer_product(const Provenance *at, Op op) {
  const Op *left = &bz_value(at->p, op.inputs.v[0])->op;
  if (left->shape.v[left->shape.n - 1] != 1 || left->dtype != op.dtype) return NOWHERE;
  op.prim = &outer_product;
  return bz_add_value(at, VALUE_ELEMENT, op);
}

/* ---- A tall matrix of a half type times a few columns. The core converts all of its first factor before it starts,
 * but reads its second in place if the first has few rows. So the transposed product is several times faster. ---- */

enum { FEW_COLUMNS = 8, TALL = 64 };

static int add_swapped_axes(const Provenance *at, int of) {
  const Value *v = bz_value(at->p, of);
  int rank = v->op.shape.n, *extents = ARENA_NEW(at->p->arena, int, rank);
  int64_t strides[BZ_MAX_RANK];
  for (int axis = 0; axis < rank; axis++) {
    int from = axis < rank - 2 ? axis : 2 * rank - 3 - axis;
    extents[axis] = v->op.shape.v[from];
    strides[axis] = v->layout.strides[from];
  }
  return bz_add_view_of(at, of, (Ints){extents, rank}, strides);
}

static int add_transposed_product(const Provenance *at, Op op) {
  const Op *left = &bz_value(at->p, op.inputs.v[0])->op;
  int rank = op.shape.n, rows = op.shape.v[rank - 2], columns = op.shape.v[rank - 1];
  if (left->dtype == op.dtype || columns > FEW_COLUMNS || MIN(rows, left->shape.v[left->shape.n - 1]) < TALL ||
      !bz_product(op.shape) || at->p->request->gpu)
    return NOWHERE;
  int *extents = bz_arena_copy(at->p->arena, op.shape.v, (size_t)rank * sizeof(int));
  extents[rank - 2] = columns;
  extents[rank - 1] = rows;
  int first = add_swapped_axes(at, op.inputs.v[1]), second = add_swapped_axes(at, op.inputs.v[0]);
  Op swapped = {op.prim, op.attr, op.dtype, {extents, rank}, .inputs = bz_list_of(at->p->arena, first, INTS(second))};
  int product = add_swapped_axes(at, bz_add_value(at, VALUE_CORE, swapped));
  return bz_add_element(at, &bz_prim_same, op.dtype, op.shape, INTS(product));
}

static int add_product(const Provenance *at, Op op) {
  int id = add_outer_product(at, op);
  return id == NOWHERE ? add_transposed_product(at, op) : id;
}

/* ---- argmax and argmin: the least position at which an element is the extreme, or a NaN ---- */

enum { LEAST_SIZE = 256 /* Elements that repay several loops. */, LONG_LINE = 4 * ROW_SEGMENT };

/* Of an element, the extreme of its line, and its position. */
static V position_if_extreme(Args x) {
  V found = v_equal(x.a, x.b);
  if (v_is_float(x.a)) found = v_or(found, v_not(v_equal(x.a, x.a)));
  return v_select(found, x.c, v_int(x.c, UINT32_MAX));
}

static const Prim candidates = {.name = "argmax", .lowering = LOWER_ELEMENT, .body = position_if_extreme, .cost = 4};

static int add_extreme(const Provenance *at, Along along, int x) {
  Op op = bz_value(at->p, x)->op;
  Ints shape = bz_with_extent(at->p->arena, op.shape, along.axis, 1);
  Reduction r = {along.combine, 1u << along.axis};
  return bz_add_reduction(
      at, (Op){&candidates, BYTES_OF(r), op.dtype, shape, .inputs = bz_list_of(at->p->arena, x, NO_INTS)});
}

static int add_two_passes(const Provenance *at, Along along, int x) {
  Ints shape = bz_value(at->p, x)->op.shape;
  int64_t strides[BZ_MAX_RANK] = {0};
  strides[along.axis] = 1;
  int places = bz_add_position(at, BZ_U32, shape, 0, strides);
  int found = bz_add_element(at, &candidates, BZ_U32, shape, INTS(x, add_extreme(at, along, x), places));
  return add_extreme(at, (Along){.combine = COMBINE_MIN, .axis = along.axis}, found);
}

/* A long row is read only once, for the extreme of each of its segments. Then the first segment that has the row's
 * extreme is searched. The last segment is taken as a whole one that ends with the row: what it shares with the one
 * before cannot be the extreme. */
static int add_segment_search(const Provenance *at, Along along, int x) {
  Arena *arena = at->p->arena;
  const Value in = *bz_value(at->p, x);
  Ints shape = in.op.shape, rows = bz_sublist(shape, 0, along.axis);
  int length = shape.v[along.axis], count = (int)bz_ceil_div(length, ROW_SEGMENT);
  AxisRun run = {along.combine, along.axis, 1, .fold = 1, .segment = ROW_SEGMENT};
  Op extremes = {&candidates, bz_copy_of_bytes(arena, BYTES_OF(run)), in.op.dtype, bz_list_of(arena, count, rows),
                 .inputs = bz_list_of(arena, x, NO_INTS)};
  int best = add_two_passes(at, (Along){.combine = along.combine}, bz_add_value(at, VALUE_REDUCE, extremes));

  Ints each = bz_with_extent(arena, shape, along.axis, 1);
  int start = bz_add_dense_view(at, best, each);
  start = bz_add_combined(at, COMBINE_PROD, each, start, bz_add_number(at, BZ_U32, ROW_SEGMENT));
  start = bz_add_combined(at, COMBINE_MIN, each, start, bz_add_number(at, BZ_U32, length - ROW_SEGMENT));
  int segment = bz_add_dynamic_slice(at, x, along.axis, start, ROW_SEGMENT);
  return bz_add_combined(at, COMBINE_SUM, each, start, add_two_passes(at, along, segment));
}

/* The core is for a GPU, and for what is too small to repay several loops. */
static int add_arg_reduction(const Provenance *at, Op op) {
  Along along = ATTR(Along, &op);
  int x = op.inputs.v[0];
  const Value *in = bz_value(at->p, x);
  if (at->p->request->gpu || in->op.dtype == BZ_C64 || in->size < LEAST_SIZE) return NOWHERE;
  bool is_long_row = in->op.shape.v[along.axis] > LONG_LINE && in->layout.strides[along.axis] == 1 &&
                     bz_product(bz_sublist(op.shape, along.axis, op.shape.n)) == 1;
  return (is_long_row ? add_segment_search : add_two_passes)(at, along, x);
}

/* ---- A scan of rows that fit in a block can share a kernel with the loops before and after it ---- */

static int add_row_scan(const Provenance *at, Op op) {
  const Value *in = bz_value(at->p, op.inputs.v[0]);
  int axis = ATTR(Along, &op).axis;
  bool suits = op.shape.v[axis] <= LARGEST_UNIT && bz_product(bz_sublist(op.shape, axis + 1, op.shape.n)) == 1 &&
               bz_is_dense(op.shape, in->layout.strides) && !at->p->request->gpu;
  return suits ? bz_add_value(at, VALUE_SCAN, op) : NOWHERE;
}

int bz_add_simplified(const Provenance *at, Op op) {
  switch (op.prim->routine) {
  case ROUTINE_MATMUL: return add_product(at, op);
  case ROUTINE_ARG_REDUCE: return add_arg_reduction(at, op);
  case ROUTINE_SCATTER: return bz_lower_scatter(at, op);
  case ROUTINE_SCAN: return add_row_scan(at, op);
  default: return NOWHERE;
  }
}
