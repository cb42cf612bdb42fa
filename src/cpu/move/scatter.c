/* The scatter routine. Updates to one place must not race, and their order must not depend on the threads. So the work
 * is shared in one of two ways:
 *
 * - Many small updates to a small array are cut into parts, whose number depends only on the problem. Each part is
 *   combined into a table of its own, and the tables are then combined in order.
 * - Large blocks that cannot overlap each have an owner. Every thread reads all the indices, and applies only the
 *   updates to its own blocks. */
#include "cpu/jit/lanes.h"
#include "cpu/move/indices.h"
#include "threads/pool.h"

enum {
  PREFETCHED_BYTES = 1024,
  LARGE_BLOCK_BYTES = 256,
  MOST_TABLES = 16,
  LEAST_UPDATES_PER_TABLE = 16384,
  LEAST_UPDATES_PER_ENTRY = 8, /* Of each table, to repay clearing and combining it. */
};

/* Combines items that are `step` bytes apart into those at the offsets. */
typedef void CombineFn(Combine how, char *table, const int64_t *offsets, const char *items, int64_t step,
                       int64_t count);

typedef struct {
  Indexer x;
  Combine how;
  LaneFn *fold; /* Null if an update replaces the old value. */
  CombineFn *combine_items;
  int owners, tables; /* One of these is 1. */
  int64_t entries, table_bytes;
  char *more_tables; /* The first table is the array itself. */
} Scatter;

/* ---- Combining ---- */

#define EACH_ITEM(T, combined)                               \
  for (int64_t i = 0; i < count; i++, items += step) {       \
    T a = *(T *)(table + offsets[i]), b = *(const T *)items; \
    *(T *)(table + offsets[i]) = (combined);                 \
  }

/* Signed integers add and multiply as `Wrapping`. The extremes are those of the IR: a NaN wins. */
#define COMBINE_ITEMS(name, T, Wrapping)                                                                               \
  static void name(Combine how, char *table, const int64_t *offsets, const char *items, int64_t step, int64_t count) { \
    if (how == COMBINE_SUM) EACH_ITEM(Wrapping, a + b)                                                                 \
    if (how == COMBINE_PROD) EACH_ITEM(Wrapping, a *b)                                                                 \
    if (how == COMBINE_MAX) EACH_ITEM(T, a != a || a > b ? a : b)                                                      \
    if (how == COMBINE_MIN) EACH_ITEM(T, a != a || a < b ? a : b)                                                      \
  }

COMBINE_ITEMS(combine_i32, int32_t, uint32_t)
COMBINE_ITEMS(combine_u32, uint32_t, uint32_t)
COMBINE_ITEMS(combine_f32, float, float)
COMBINE_ITEMS(combine_i64, int64_t, uint64_t)
COMBINE_ITEMS(combine_u64, uint64_t, uint64_t)
COMBINE_ITEMS(combine_f64, double, double)

static CombineFn *const item_combiners[LANE_COUNT] = {
    [LANE_I32] = combine_i32, [LANE_U32] = combine_u32, [LANE_F32] = combine_f32,
    [LANE_I64] = combine_i64, [LANE_U64] = combine_u64, [LANE_F64] = combine_f64};

static void combine_strided_block(const Copy *copy, LaneFn *fold, char *to, const char *from) {
  Grid grid = {copy->rank, copy->extents};
  int64_t to_step = copy->to_strides[grid.rank - 1], from_step = copy->from_strides[grid.rank - 1];
  int64_t width = copy->extents[grid.rank - 1], run = to_step == copy->itemsize && from_step == to_step ? width : 1;
  for (int64_t begin = 0; begin < copy->size; begin += width) {
    Piece row;
    bz_next_piece(grid, begin, begin + width, &row);
    char *target = to + bz_piece_offset(grid, &row, copy->to_strides);
    const char *source = from + bz_piece_offset(grid, &row, copy->from_strides);
    for (int64_t c = 0; c < width; c += run)
      fold(target + c * to_step, target + c * to_step, source + c * from_step, NULL, run);
  }
}

/* Applies updates that are `step` bytes apart. */
static void apply(const Scatter *s, char *table, const int64_t *offsets, const char *updates, int64_t step,
                  int64_t count) {
  const Copy *block = &s->x.block_copy;
  bool contiguous = bz_contiguous_block(&s->x);
  if (!s->fold)
    bz_scatter_blocks(&s->x, updates, step, offsets, count);
  else if (block->size == 1)
    s->combine_items(s->how, table, offsets, updates, step, count);
  else
    for (int64_t i = 0; i < count; i++, updates += step) {
      if (contiguous)
        s->fold(table + offsets[i], table + offsets[i], updates, NULL, block->size);
      else
        combine_strided_block(block, s->fold, table + offsets[i], updates);
    }
}

/* ---- With tables ---- */

static int count_tables(const Scatter *s) {
  const Copy *block = &s->x.block_copy;
  if (!s->fold || block->size * block->itemsize >= LARGE_BLOCK_BYTES) return 1;
  double updates = (double)s->x.position_count * (double)block->size;
  double most = updates / (double)MAX(LEAST_UPDATES_PER_TABLE, LEAST_UPDATES_PER_ENTRY * s->entries);
  int count = 1;
  while (count < MOST_TABLES && 2 * count <= most) count *= 2;
  return count;
}

/* A float sum starts from -0, the one value that changes no entry. */
static void clear_table(const Scatter *s, char *table) {
  Dtype dtype = s->x.array.dtype;
  uint64_t identity = bz_identity(s->how, dtype);
  if (s->how == COMBINE_SUM && bz_is_float(dtype)) bz_write_double(&identity, dtype, -0.0);
  int64_t size = bz_itemsize(dtype), entries = s->entries;
  for (int64_t i = 0; size == 4 && i < entries; i++) ((uint32_t *)table)[i] = (uint32_t)identity;
  for (int64_t i = 0; size == 8 && i < entries; i++) ((uint64_t *)table)[i] = identity;
}

static void scatter_part(void *context, int64_t part, int worker) {
  Scatter *s = context;
  Indexer *x = &s->x;
  char *table = part ? s->more_tables + (part - 1) * s->table_bytes : x->array.data;
  if (part) clear_table(s, table);
  const PerPosition *updates = &x->operands[x->index_count];
  int64_t each = bz_ceil_div(x->position_count, s->tables), end = MIN((part + 1) * each, x->position_count);
  IndexBatch batch;
  for (int64_t first = part * each; first < end; first += batch.count) {
    bz_read_indices(x, first, end, &batch);
    for (int64_t row = 0; row < batch.piece.rows; row++)
      apply(s, table, batch.offsets + row * batch.piece.columns, bz_batch_row(x, updates, &batch.piece, row),
            updates->strides[x->grid.rank - 1], batch.piece.columns);
  }
}

static bool scatter_by_tables(Scatter *s, int threads) {
  char *array = s->x.array.data;
  s->table_bytes = bz_round_up(s->entries * s->x.block_copy.itemsize, 2 * (int64_t)CACHE_LINE);
  Buffer *memory = NULL;
  if (s->tables > 1 && !(memory = bz_scratch_new((size_t)((s->tables - 1) * s->table_bytes)))) return false;
  s->more_tables = memory ? memory->data : NULL;
  bz_parallel_for(threads, s->tables, scatter_part, s);
  for (int i = 0; i + 1 < s->tables; i++) s->fold(array, array, s->more_tables + i * s->table_bytes, NULL, s->entries);
  bz_unref(memory);
  return true;
}

/* ---- With owners ---- */

static int count_owners(const Scatter *s, int threads) {
  const Indexer *x = &s->x;
  for (int k = 0; k < x->index_count; k++)
    if (x->block.v[x->operands[k].axis] > 1) return 1; /* Different blocks may overlap. */
  return (int)MAX(MIN(x->block_copy.size * x->block_copy.itemsize / CACHE_LINE, threads), 1);
}

static int64_t owner_of(const Scatter *s, int64_t offset) {
  return (int64_t)(((uint64_t)offset * 0x9E3779B97F4A7C15u >> 32) * (uint64_t)s->owners >> 32);
}

static void scatter_owned(void *context, int64_t owner, int worker) {
  Scatter *s = context;
  Indexer *x = &s->x;
  const PerPosition *updates = &x->operands[x->index_count];
  int64_t prefetched = MIN(x->block_copy.size * x->block_copy.itemsize, PREFETCHED_BYTES);
  IndexBatch batch;
  const char *own[INDEX_BATCH];
  for (int64_t first = 0; first < x->position_count; first += batch.count) {
    bz_read_indices(x, first, x->position_count, &batch);
    int64_t count = 0, *offset = batch.offsets;
    for (int64_t row = 0; row < batch.piece.rows; row++) {
      const char *update = bz_batch_row(x, updates, &batch.piece, row);
      for (int64_t i = 0; i < batch.piece.columns; i++, offset++) {
        own[count] = update + i * updates->strides[x->grid.rank - 1];
        batch.offsets[count] = *offset;
        count += owner_of(s, *offset) == owner;
      }
    }
    for (int64_t i = 0; i < count; i++) {
      if (i + 2 < count) bz_prefetch_for_writing(x->array.data + batch.offsets[i + 2], prefetched);
      apply(s, x->array.data, &batch.offsets[i], own[i], 0, 1);
    }
  }
}

Error *bz_run_scatter(const Invocation *run) {
  bz_start_from_input(run);
  Scatter s;
  Indexer *x = &s.x;
  Tensor updates = bz_argument(run, run->core->input_count - 1);
  bz_begin_indexing(x, run, bz_output(run), updates);
  if (x->position_count == 0 || bz_product(x->block) == 0) return NULL;
  bz_prepare_copy(&x->block_copy, x->block, bz_itemsize(x->array.dtype), x->array.strides,
                  updates.strides + (updates.shape.n - x->block.n));
  s.how = ATTR(Combine, run->core);
  s.fold = s.how == COMBINE_REPLACE ? NULL : bz_lane_op(bz_fold_of(s.how), bz_lane_of(x->array.dtype));
  s.combine_items = item_combiners[bz_lane_of(x->array.dtype)];
  s.entries = bz_product(x->array.shape);
  s.tables = count_tables(&s);
  int64_t block_bytes = x->block_copy.size * x->block_copy.itemsize;
  int threads = bz_threads_for((double)x->position_count * ((double)block_bytes * WORK_PER_BYTE / 2 + WORK_PER_INDEX));
  s.owners = s.tables > 1 ? 1 : count_owners(&s, threads);
  if (s.owners > 1 || block_bytes >= LARGE_BLOCK_BYTES)
    bz_parallel_for(s.owners, s.owners, scatter_owned, &s);
  else if (!scatter_by_tables(&s, threads))
    return bz_no_memory("scatter");
  return bz_report_bad_index(x, "scatter");
}
