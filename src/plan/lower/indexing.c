/* Gathers and scatters, as loops. Index arrays select blocks of an array. Where each element of each block lies is the
 * sum of a position, which is linear in the loop's indices, and an offset, which the loop computes from the arrays. */
#include "plan/lower/values.h"
#include "prims/element/element.h"

#include <stdlib.h>

/* Both cost too much to be repeated in each loop that reads them, unless they are scalars. */
const Prim bz_prim_checked_index = {.name = "index", .lowering = LOWER_ELEMENT, .cost = 6};
const Prim bz_prim_item_at = {.name = "gather", .lowering = LOWER_ELEMENT, .cost = 12};

typedef struct {
  const Provenance *at;
  Ints shape;  /* The indices' shape, and then a block's. */
  int leading; /* How many axes the indices have. */
  Dtype dtype; /* Of the position and the offset. */
  int64_t start, strides[BZ_MAX_RANK];
  int offset;       /* A value, or NOWHERE if the planner knows all the indices. */
  int64_t reach;    /* See Lookup. */
  int loaded_count; /* How many index arrays the offset comes from, */
  int loaded_axis;  /* and the axis of the last. */
} IndexMap;

/* ---- Indices that the planner knows ---- */

/* first + step * i, where i is an element's offset under the layout of `layout_of`. That is a position or a
 * constant, so it has no dynamic offset. */
typedef struct {
  int64_t first, step;
  const Value *layout_of;
} Progression;

static int64_t item_of(const Node *x, int64_t i) { return bz_read_int(x->data + i * bz_itemsize(x->dtype), x->dtype); }

/* Compiling folds an iota into a constant, so constants are read to see whether they are a progression. */
static bool find_progression(const Planner *p, const Value *v, Progression *found) {
  if (v->op.prim == &bz_prim_same && bz_is_position(p, bz_input(p, v, 0))) {
    *found = (Progression){0, 1, bz_input(p, v, 0)};
    return true;
  }
  const Node *x = bz_value(p, v->base)->known;
  if (!x || !bz_is_dense(bz_extents(x), x->strides)) return false;
  int64_t first = item_of(x, 0), second = item_of(x, x->size > 1);
  if ((uint64_t)first > INT_MAX || (uint64_t)second > INT_MAX || x->size > INT_MAX) return false;
  *found = (Progression){first, second - first, v};
  for (int64_t i = 2; i < x->size; i++)
    if (item_of(x, i) != first + found->step * i) return false;
  return true;
}

/* Makes the indices part of the position, if they are linear and all from 0 to `last`. */
static bool add_known_indices(IndexMap *m, int id, int64_t last, int64_t stride) {
  const Value *indices = bz_value(m->at->p, id);
  Progression q;
  if (!find_progression(m->at->p, indices, &q)) return false;
  int64_t steps[BZ_MAX_RANK], first = q.first + q.step * q.layout_of->layout.offset, low = first, high = first;
  bz_broadcast_strides(q.layout_of->op.shape, q.layout_of->layout.strides, m->leading, steps);
  for (int i = 0; i < m->leading; i++) {
    steps[i] *= q.step;
    *(steps[i] < 0 ? &low : &high) += steps[i] * (m->shape.v[i] - 1);
  }
  if (low < 0 || high > last) return false;
  m->start += first * stride;
  for (int i = 0; i < m->leading; i++) m->strides[i] += steps[i] * stride;
  return true;
}

/* ---- The index map ---- */

static void add_loaded_indices(IndexMap *m, int id, IndexCheck check, int64_t stride) {
  const Provenance *at = m->at;
  Arena *arena = at->p->arena;
  Ints shape = bz_value(at->p, id)->op.shape;
  Dtype bounds = bz_itemsize(check.dtype) == 8 ? BZ_I64 : BZ_I32;
  int inputs[4] = {id}, count = 1;
  inputs[count++] = bz_add_number(at, bounds, check.extent);
  inputs[count++] = bz_add_number(at, bounds, check.extent - check.block);
  if (stride != 1) inputs[count++] = bz_add_number(at, m->dtype, stride);
  int offset = bz_add_element(at, &bz_prim_checked_index, m->dtype, shape, (Ints){inputs, count});
  bz_value(at->p, offset)->op.attr = bz_copy_of_bytes(arena, BYTES_OF(check));
  m->reach = stride < 0 || m->reach < 0 ? -1 : m->reach + (check.extent - check.block) * stride;
  m->loaded_axis = check.axis;
  if (m->loaded_count++) {
    Shape both = bz_shape_from(shape);
    bz_broadcast_with(&both, bz_value(at->p, m->offset)->op.shape);
    offset = bz_add_combined(at, COMBINE_SUM, bz_copy_of_list(arena, bz_ints(&both)), m->offset, offset);
  }
  m->offset = offset;
}

/* `m` has its provenance, shape and dtype. The array that `op` indexes has these strides. */
static void map_indices(IndexMap *m, const Op *op, const int64_t *strides) {
  const Indexing *indexing = op->attr.data;
  Ints array = bz_value(m->at->p, op->inputs.v[0])->op.shape;
  m->leading = m->shape.n - array.n;
  m->offset = NOWHERE;
  for (int axis = 0; axis < array.n; axis++) {
    int block = m->shape.v[m->leading + axis];
    m->strides[m->leading + axis] = block > 1 ? strides[axis] : 0;
    if (indexing->axis[axis].index < 0) continue;
    int id = op->inputs.v[1 + indexing->axis[axis].index];
    int64_t stride = array.v[axis] > 1 ? strides[axis] : 1;
    IndexCheck check = {op->prim->name, m->at->entry, bz_value(m->at->p, id)->op.dtype, axis, block, array.v[axis]};
    if (!add_known_indices(m, id, array.v[axis] - block, stride)) add_loaded_indices(m, id, check, stride);
  }
}

/* The narrowest dtype that holds every offset in an array. */
static Dtype offset_dtype(Ints shape, const int64_t *strides) {
  int64_t span = 0;
  for (int axis = 0; axis < shape.n; axis++) span += llabs(strides[axis]) * (shape.v[axis] - 1);
  return span <= INT32_MAX ? BZ_I32 : BZ_I64;
}

/* The position over the map's first `rank` axes. */
static int add_position(const IndexMap *m, int rank) {
  return bz_add_position(m->at, m->dtype, bz_sublist(m->shape, 0, rank), m->start, m->strides);
}

/* The offset, repeated over each block. */
static int add_block_offset(const IndexMap *m) {
  if (m->offset == NOWHERE) return bz_add_number(m->at, m->dtype, 0);
  const Value *offset = bz_value(m->at->p, m->offset);
  if (offset->size == 1 || m->leading == m->shape.n) return m->offset;
  int64_t strides[BZ_MAX_RANK] = {0};
  bz_broadcast_strides(offset->op.shape, offset->layout.strides, m->leading, strides);
  return bz_add_view_of(m->at, m->offset, bz_distinct_shape(m->at->p->arena, m->shape, strides), strides);
}

/* ---- Gather ---- */

static int add_lookup(const IndexMap *m, int array, int offset) {
  Planner *p = m->at->p;
  int position = add_position(m, m->shape.n);
  int id = bz_add_element(m->at, &bz_prim_item_at, bz_value(p, array)->op.dtype, m->shape, INTS(offset, position));
  Lookup lookup = {array, m->reach};
  bz_value(p, id)->op.attr = bz_copy_of_bytes(p->arena, BYTES_OF(lookup));
  return id;
}

int bz_lower_gather(const Provenance *at, Op op) {
  int array = op.inputs.v[0];
  const Value x = *bz_value(at->p, array);
  if (!bz_product(op.shape)) return bz_add_element(at, &bz_prim_same, op.dtype, op.shape, INTS(array));
  IndexMap m = {at, op.shape, .dtype = offset_dtype(x.op.shape, x.layout.strides)};
  map_indices(&m, &op, x.layout.strides);
  if (m.offset == NOWHERE) {
    int view = bz_add_view_of(at, array, op.shape, m.strides);
    bz_value(at->p, view)->layout.offset += m.start;
    return bz_add_element(at, &bz_prim_same, op.dtype, op.shape, INTS(view));
  }
  return add_lookup(&m, array, add_block_offset(&m));
}

int bz_add_dynamic_slice(const Provenance *at, int array, int axis, int starts, int length) {
  const Value x = *bz_value(at->p, array);
  IndexMap m = {at, bz_with_extent(at->p->arena, x.op.shape, axis, length),
                .dtype = offset_dtype(x.op.shape, x.layout.strides), .reach = x.op.shape.v[axis] - length};
  memcpy(m.strides, x.layout.strides, (size_t)x.op.shape.n * sizeof *m.strides);
  return add_lookup(&m, array,
                    bz_add_element(at, &bz_prim_astype, m.dtype, bz_value(at->p, starts)->op.shape, INTS(starts)));
}

/* ---- A scatter with one update for each line of the array, as in the gradient of a cross-entropy ---- */

/* A line runs along the one indexed axis. Finds the array's axis along which each of the indices' axes runs, and is
 * false unless they reach every line once. */
static bool match_lines(const IndexMap *m, Ints array, const int64_t *strides, int *axes) {
  if (m->loaded_count != 1 || m->start || bz_product(bz_sublist(m->shape, m->leading, m->shape.n)) != 1 ||
      bz_product(m->shape) * array.v[m->loaded_axis] != bz_product(array))
    return false;
  uint32_t taken = 1u << m->loaded_axis;
  for (int i = 0; i < m->leading; i++) {
    if (m->shape.v[i] == 1) continue;
    int axis = 0;
    while (axis < array.n && (array.v[axis] != m->shape.v[i] || strides[axis] != m->strides[i])) axis++;
    if (axis == array.n || taken >> axis & 1) return false;
    taken |= 1u << (axes[i] = axis);
  }
  return true;
}

/* A value with an item for each line, laid along the array's axes. It broadcasts to the map's first `rank` axes. */
static int add_per_line(const IndexMap *m, int id, int rank, Ints array, const int *axes) {
  const Value *v = bz_value(m->at->p, id);
  int64_t own[BZ_MAX_RANK], strides[BZ_MAX_RANK] = {0};
  bz_broadcast_strides(v->op.shape, v->layout.strides, rank, own);
  for (int i = 0; i < m->leading; i++)
    if (m->shape.v[i] > 1) strides[axes[i]] = own[i];
  return bz_add_view_of(m->at, id, bz_distinct_shape(m->at->p->arena, array, strides), strides);
}

/* Comparing every position with the offset is an element op, so the array need never be stored. That is no gain if it
 * is in memory already, and a chain of such scatters would each pass over it. */
static int add_as_selection(const IndexMap *m, Op op, const int64_t *strides) {
  const Provenance *at = m->at;
  int x = op.inputs.v[0], axes[BZ_MAX_RANK];
  const Value *v = bz_value(at->p, x);
  bool is_lazy = v->kind == VALUE_ELEMENT ? v->op.prim != &bz_prim_where : bz_base(at->p, x)->size == 1;
  if (!is_lazy || !match_lines(m, op.shape, strides, axes)) return NOWHERE;
  int64_t along[BZ_MAX_RANK] = {0};
  along[m->loaded_axis] = strides[m->loaded_axis];
  int position = bz_add_position(at, m->dtype, op.shape, 0, along);
  int offset = add_per_line(m, m->offset, m->leading, op.shape, axes);
  int update = add_per_line(m, op.inputs.v[op.inputs.n - 1], m->shape.n, op.shape, axes);
  int is_hit = bz_add_element(at, &bz_element_equal.prim, BZ_BOOL, op.shape, INTS(position, offset));
  int updated = bz_add_combined(at, ATTR(Combine, &op), op.shape, x, update);
  return bz_add_element(at, &bz_prim_where, op.dtype, op.shape, INTS(is_hit, updated, x));
}

/* ---- Many updates to a small array. They are cut into segments, and a loop combines each segment into a table of its
 * own. The number of tables depends only on the problem, and they are combined in order. ---- */

enum {
  FEW_INDICES = 16,
  MOST_IN_ONE_TABLE = 16384, /* Updates. One table means one thread, for whatever shares the kernel too. */
  MOST_TABLES = 16,
  UPDATES_PER_ENTRY = 4, /* Of each table, to repay clearing and combining it. */
  TABLE_ALIGNMENT = 32,  /* Items, so that two threads never write to one cache line. */
};

/* 0 if the core is better. */
static int count_tables(int64_t updates, int64_t entries) {
  if (updates <= MOST_IN_ONE_TABLE) return updates >= entries;
  int64_t most = updates / MAX(MOST_IN_ONE_TABLE / 2, UPDATES_PER_ENTRY * entries);
  int count = 1;
  while (count < MOST_TABLES && 2 * (int64_t)count <= most) count *= 2;
  return count > 1 ? count : 0;
}

static int add_with_tables(const IndexMap *m, Op op, const int64_t *strides) {
  const Provenance *at = m->at;
  Arena *arena = at->p->arena;
  Combine combine = ATTR(Combine, &op);
  int64_t updates = bz_product(m->shape), blocks = bz_product(bz_sublist(m->shape, 0, m->leading));
  int64_t table_size = bz_round_up(bz_product(op.shape), TABLE_ALIGNMENT);
  int count = count_tables(updates, bz_product(op.shape));
  if (!count || combine == COMBINE_REPLACE || blocks <= FEW_INDICES || table_size > INT_MAX || at->p->request->gpu)
    return NOWHERE;
  AxisRun run = {combine, 0, m->leading, .fold = 1, .segment = bz_ceil_div(blocks, count)};
  /* A sum over the same elements can then share the kernel. */
  if (count > 1 && updates == blocks) run.segment = bz_round_up(run.segment, ROW_SEGMENT);
  count = (int)bz_ceil_div(blocks, run.segment);
  int offset = add_block_offset(m), position = add_position(m, m->shape.n);
  Op scatter = {op.prim, bz_copy_of_bytes(arena, BYTES_OF(run)), op.dtype,
                bz_list_of(arena, count, INTS((int)table_size)),
                .inputs = bz_list_of(arena, offset, INTS(position, op.inputs.v[op.inputs.n - 1]))};
  int tables = bz_add_value(at, VALUE_SCATTER, scatter), total = op.inputs.v[0];
  for (int i = 0; i < count; i++) {
    int table = bz_add_view_of(at, tables, op.shape, strides);
    bz_value(at->p, table)->layout.offset = i * table_size;
    total = bz_add_combined(at, combine, op.shape, total, table);
  }
  return total;
}

/* ---- Scatter ---- */

static int add_core(const IndexMap *m, Op op) {
  const Provenance *at = m->at;
  Ints blocks = bz_sublist(m->shape, 0, m->leading);
  int position = add_position(m, m->leading);
  int offsets = m->offset == NOWHERE ? position : bz_add_combined(at, COMBINE_SUM, blocks, m->offset, position);
  offsets = bz_add_element(at, &bz_prim_astype, BZ_I64, blocks, INTS(offsets));
  op.inputs = bz_list_of(at->p->arena, op.inputs.v[0], INTS(offsets, op.inputs.v[op.inputs.n - 1]));
  return bz_add_value(at, VALUE_CORE, op);
}

/* The indices' shape, broadcast with that of the updates, and then a block's. */
static Ints shape_of_updates(const Planner *p, const Op *op) {
  Shape all = bz_shape_from(bz_value(p, op->inputs.v[op->inputs.n - 1])->op.shape), blocks = all;
  blocks.rank -= op->shape.n;
  for (int k = 1; k + 1 < op->inputs.n; k++) bz_broadcast_with(&blocks, bz_value(p, op->inputs.v[k])->op.shape);
  memcpy(all.dim, blocks.dim, (size_t)blocks.rank * sizeof(int));
  return bz_copy_of_list(p->arena, bz_ints(&all));
}

int bz_lower_scatter(const Provenance *at, Op op) {
  int64_t strides[BZ_MAX_RANK];
  bz_dense_strides(op.shape, strides);
  IndexMap m = {at, shape_of_updates(at->p, &op), .dtype = offset_dtype(op.shape, strides)};
  if (!bz_product(m.shape)) return bz_add_element(at, &bz_prim_same, op.dtype, op.shape, INTS(op.inputs.v[0]));
  map_indices(&m, &op, strides);
  int id = add_as_selection(&m, op, strides);
  if (id == NOWHERE) id = add_with_tables(&m, op, strides);
  return id == NOWHERE ? add_core(&m, op) : id;
}
