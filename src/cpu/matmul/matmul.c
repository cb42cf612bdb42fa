/* The matmul core, for every kind of product. It describes the operands, turns the batch into a list of products, and
 * shares those among threads. The driver computes each one. */
#include "cpu/matmul/matmul.h"

#include "cpu/matmul/driver.h"
#include "cpu/move/copy.h"
#include "threads/pool.h"

#include <stdlib.h>

enum { MOST_STORED = 3 }; /* The arrays of one product's weights: see bz_stored_count. */
enum { LONGEST_PREPARED = 256 };

typedef struct {
  const Invocation *run;
  GeneralMatmul how;
  int stored_count;
  Tensor x, stored[MOST_PRODUCTS][MOST_STORED], indices[2], segments; /* The indices are into x and the weights. */
  Output outputs[MOST_PRODUCTS];                                      /* With the first matrix of each factor. */
  Ints result_shape;                                                  /* The batch axes of the outputs. */

  /* The batch is a list of `count` items, each with the next matrices of x and of the first product's weights. */
  Ints shape;
  int64_t count, x_strides[BZ_MAX_RANK], w_strides[MOST_STORED][BZ_MAX_RANK]; /* In items. */
  /* If the rows are sorted by the matrix that they meet, the items are the weights' matrices. Matrix m meets the rows
   * listed from starts[m] up to starts[m + 1]. */
  int64_t *starts, *x_offsets, *output_rows;

  Buffer *held[MOST_PRODUCTS * (MOST_STORED + 1) + 1];
  int held_count;
} Batch;

static Ints batch_of(Ints shape) { return bz_sublist(shape, 0, shape.n - 2); }
static int64_t extent(Tensor t, int back) { return t.shape.v[t.shape.n - back]; }
static int64_t stride(Tensor t, int back) { return t.strides[t.shape.n - back] * bz_itemsize(t.dtype); }

/* Memory that lasts until the core ends, or null. */
static void *hold(Batch *b, int64_t bytes) {
  Buffer *buffer = b->held[b->held_count++] = bz_scratch_new((size_t)bytes);
  return buffer ? buffer->data : NULL;
}

/* ---- Describing a product ---- */

static Matrix matrix_of(Tensor t) {
  return (Matrix){t.data, extent(t, 2), extent(t, 1), stride(t, 2), stride(t, 1), .dtype = t.dtype};
}

/* Plain weights are described with the axis whose items lie closer together as their columns. */
static Product describe(Tensor x, const Tensor *stored, GeneralMatmul how, int64_t columns) {
  Product p = {extent(x, 2), columns, extent(x, 1), matrix_of(x), matrix_of(stored[0]), .transposed = how.transposed};
  if (how.format.coding != CODING_PLAIN) {
    p.w.format = how.format;
    p.w.columns = p.transposed ? p.depth : p.columns;
    p.w.dtype = stored[1].dtype;
    p.w.scales = stored[1].data;
    p.w.biases = bz_stored_count(how.format) > 2 ? stored[2].data : NULL;
    p.may_round = bz_rounds_activations();
    return p;
  }
  p.native = x.dtype == p.w.dtype && x.dtype == bz_sum_dtype(&p);
  if (p.w.columns == 1 || (p.w.rows > 1 && llabs(p.w.row_stride) < llabs(p.w.column_stride))) {
    p.w = bz_transposed(&p.w);
    p.transposed = !p.transposed;
  }
  return p;
}

/* Codes, scales and biases are read as dense matrices, so any others are copied. False without memory. */
static bool make_dense(Batch *b, Tensor *t) {
  if (bz_is_dense(bz_sublist(t->shape, t->shape.n - 2, t->shape.n), t->strides + t->shape.n - 2)) return true;
  int64_t *strides = hold(b, (int64_t)sizeof(int64_t[BZ_MAX_RANK]) + bz_product(t->shape) * bz_itemsize(t->dtype));
  if (!strides) return false;
  Copy copy;
  bz_prepare_copy(&copy, t->shape, bz_itemsize(t->dtype), NULL, t->strides);
  bz_copy_all(&copy, (char *)(strides + BZ_MAX_RANK), t->data);
  bz_dense_strides(t->shape, strides);
  *t = (Tensor){(char *)(strides + BZ_MAX_RANK), t->dtype, t->shape, strides};
  return true;
}

static bool read_operands(Batch *b, const Invocation *run) {
  const Core *core = run->core;
  b->run = run;
  b->held_count = 0;
  b->starts = NULL;
  b->how = core->routine == ROUTINE_GENERAL_MATMUL ? ATTR(GeneralMatmul, core) : (GeneralMatmul){0};
  b->stored_count = bz_stored_count(b->how.format);
  b->x = bz_argument(run, 0);
  b->result_shape = batch_of(core->outputs->shape);
  b->segments = core->routine == ROUTINE_SEGMENTED_MATMUL ? bz_argument(run, 2) : (Tensor){0};
  for (int k = 0; b->how.gathered && k < 2; k++) b->indices[k] = bz_argument(run, 1 + b->stored_count + k);
  for (int i = 0; i < core->output_count; i++) {
    for (int k = 0; k < b->stored_count; k++) {
      b->stored[i][k] = bz_argument(run, 1 + i * b->stored_count + k);
      if (b->stored_count > 1 && !make_dense(b, &b->stored[i][k])) return false;
    }
    Tensor y = bz_tensor(run->slots, &core->outputs[i]);
    b->outputs[i] = (Output){describe(b->x, b->stored[i], b->how, extent(y, 1)), y.data, y.dtype, bz_must_store(run, i),
                             .group = 1};
    b->outputs[i].p.native &= !bz_has_prologue(run);
  }
  return true;
}

/* ---- The batch ---- */

static void broadcast_batch(int64_t *strides, Tensor t, int rank) {
  bz_broadcast_strides(batch_of(t.shape), t.strides, rank, strides);
}

static void set_shape(Batch *b, Ints shape) {
  b->shape = shape;
  for (int k = 0; k < b->stored_count; k++) broadcast_batch(b->w_strides[k], b->stored[0][k], shape.n);
}

static void set_rows(Batch *b, int64_t rows, int64_t row_stride) {
  for (Output *o = b->outputs; o < b->outputs + b->run->core->output_count; o++) {
    o->p.rows = o->p.x.rows = rows;
    o->p.x.row_stride = row_stride;
  }
}

static bool repeats_weights(const Batch *b, int axis) {
  for (int k = 0; k < b->stored_count; k++)
    if (b->w_strides[k][axis] != 0) return false;
  return true;
}

/* Batch axes along which the weights stay the same, and the rows of x go on evenly, are more rows of one product. */
static void merge_batch_into_rows(Batch *b) {
  const Matrix *x = &b->outputs->p.x;
  for (; b->shape.n > 0; b->shape.n--) {
    int axis = b->shape.n - 1, count = b->shape.v[axis];
    if (count == 1) continue;
    int64_t step = b->x_strides[axis] * bz_itemsize(x->dtype);
    if (!repeats_weights(b, axis) || (x->rows > 1 && step != x->rows * x->row_stride)) return;
    set_rows(b, x->rows * count, x->rows > 1 ? x->row_stride : step);
  }
}

static int64_t matrix_count(const Batch *b, int side) {
  return bz_product(batch_of((side ? b->stored[0][0] : b->x).shape));
}

/* Which matrix of x (side 0) or of the weights (side 1) makes matrix `item` of the result. An index that is out of
 * range comes back as it is. */
static int64_t source_of(const Batch *b, int side, int64_t item) {
  Ints own = b->how.gathered ? b->indices[side].shape : batch_of((side ? b->stored[0][0] : b->x).shape);
  int64_t dense[BZ_MAX_RANK], strides[BZ_MAX_RANK];
  bz_dense_strides(own, dense);
  bz_broadcast_strides(own, b->how.gathered ? b->indices[side].strides : dense, b->result_shape.n, strides);
  int64_t offset = bz_offset_of(b->result_shape, strides, item);
  if (!b->how.gathered) return offset;
  Dtype dtype = b->indices[side].dtype;
  int64_t index = bz_read_int(b->indices[side].data + offset * bz_itemsize(dtype), dtype);
  return index < 0 && dtype != BZ_U64 && index >= -matrix_count(b, side) ? index + matrix_count(b, side) : index;
}

static Error *check_indices(const Batch *b) {
  for (int64_t i = 0, items = bz_product(b->result_shape); i < 2 * items; i++) {
    int64_t index = source_of(b, (int)(i % 2), i / 2), count = matrix_count(b, (int)(i % 2));
    if (index < 0 || index >= count)
      return bz_error_of(ERROR_INDEX, "gather_mm", "index %lld is out of range for a batch of %lld matrices",
                         (long long)index, (long long)count);
  }
  return NULL;
}

/* A counting sort of the rows by the matrix that each meets, so that every matrix is decoded once, however its uses are
 * broadcast or gathered. False without memory. */
static bool sort_rows(Batch *b) {
  int64_t items = bz_product(b->result_shape), rows = extent(b->x, 2), matrices = matrix_count(b, 1);
  if (!(b->starts = hold(b, 8 * (matrices + 2 + 2 * items * rows)))) return false;
  int64_t *next = (int64_t *)memset(b->starts, 0, (size_t)(matrices + 2) * 8) + 1;
  b->x_offsets = b->starts + matrices + 2;
  b->output_rows = b->x_offsets + items * rows;
  for (int64_t i = 0; i < items; i++) next[source_of(b, 1, i) + 1] += rows;
  for (int64_t m = 0; m < matrices; m++) next[m + 1] += next[m];
  for (int64_t i = 0; i < items; i++) {
    int64_t offset = bz_offset_of(batch_of(b->x.shape), b->x.strides, source_of(b, 0, i)) * bz_itemsize(b->x.dtype);
    for (int64_t row = 0, *at = &next[source_of(b, 1, i)]; row < rows; row++, ++*at) {
      b->x_offsets[*at] = offset + row * stride(b->x, 2);
      b->output_rows[*at] = i * rows + row;
    }
  }
  for (int i = 0; i < b->run->core->output_count; i++) b->outputs[i].p.native = false;
  set_shape(b, batch_of(b->stored[0][0].shape));
  set_rows(b, bz_ceil_div(items, MIN(items, matrices)) * rows, 0); /* On average, for estimating the work. */
  return true;
}

/* False without memory. */
static bool list_items(Batch *b, bool is_zero) {
  if (is_zero) { /* All the rows are one product without depth. */
    set_shape(b, NO_INTS);
    set_rows(b, bz_product(b->result_shape) * extent(b->x, 2), 0);
    for (int i = 0; i < b->run->core->output_count; i++) b->outputs[i].p.depth = 0;
  } else if (!b->how.gathered) {
    set_shape(b, b->result_shape);
    broadcast_batch(b->x_strides, b->x, b->shape.n);
    if (!b->segments.data) merge_batch_into_rows(b);
  }
  bool sorts = !is_zero && (b->how.gathered || (!b->outputs->p.native && bz_product(b->shape) > matrix_count(b, 1)));
  if (sorts && !sort_rows(b)) return false;
  b->count = bz_product(b->shape);
  return true;
}

/* ---- Running the items ---- */

/* Some of the products, which share one job for each item. */
typedef struct {
  const Batch *batch;
  int first, count;
  int threads_each;
  int64_t per_task, bytes_each;
  bool defers_epilogues; /* Until the end of a task, since the items are small. */
  char *memory;
} Items;

/* Whether the items differ in shape, so that each needs planning. */
static bool is_ragged(const Batch *b) { return b->starts || b->segments.data; }

static void describe_job(Matmul *m, const Items *items) {
  const Batch *b = items->batch;
  m->run = b->run;
  m->kernels = bz_matmul_kernels(b->run->isa);
  m->count = items->count;
  m->first_row = 0;
  m->output_rows = NULL;
  for (int k = 0; k < m->count; k++) {
    m->outputs[k] = b->outputs[items->first + k];
    if (items->defers_epilogues) m->outputs[k].epilogue = NULL;
  }
}

/* Points a job at the factors of an item, whichever way round it has them. */
static void move_to_item(Matmul *m, const Batch *b, int64_t item) {
  m->first_row = item * b->outputs->p.rows;
  int64_t x_offset = b->starts ? 0 : bz_offset_of(b->shape, b->x_strides, item) * bz_itemsize(b->x.dtype);
  for (Output *o = m->outputs; b->x.data && o < m->outputs + m->count; o++)
    (o->p.swapped ? &o->p.w : &o->p.x)->data = b->x.data + x_offset;
  if (b->run->core->output_count > 1) return;
  Matrix *w = m->outputs->p.swapped ? &m->outputs->p.x : &m->outputs->p.w;
  const char **arrays[] = {&w->data, &w->scales, &w->biases};
  for (int k = 0; k < b->stored_count; k++)
    *arrays[k] =
        b->stored[0][k].data + bz_offset_of(b->shape, b->w_strides[k], item) * bz_itemsize(b->stored[0][k].dtype);
}

/* Describes one item of a ragged batch. False if it has no rows. */
static bool describe_item(Matmul *m, const Items *items, int64_t item) {
  const Batch *b = items->batch;
  if (b->starts && b->starts[item] == b->starts[item + 1]) return false;
  describe_job(m, items);
  move_to_item(m, b, item);
  if (b->starts) {
    m->output_rows = b->output_rows + b->starts[item];
    for (Output *o = m->outputs; o < m->outputs + m->count; o++) {
      o->p.rows = b->starts[item + 1] - b->starts[item];
      o->p.x_offsets = b->x_offsets + b->starts[item];
    }
    return true;
  }
  Product *p = &m->outputs->p;
  const int64_t *pair = (const int64_t *)b->segments.data + item * b->segments.strides[0];
  int64_t end = MAX(MIN(pair[b->segments.strides[1]], p->depth), 0), start = MIN(MAX(pair[0], 0), end);
  p->depth = end - start;
  p->x.data += start * p->x.column_stride;
  p->w.data += start * bz_depth_stride(p);
  return true;
}

/* For an epilogue whose outputs are all in memory. */
static void run_epilogue_on_rows(const Batch *b, const Epilogue *e, int64_t row, int64_t rows) {
  Cursor sums[MOST_PRODUCTS];
  const Output *o = &b->outputs[e->first];
  int64_t columns = o->p.columns;
  for (int k = 0; k < e->count; k++, o++)
    sums[k] = (Cursor){o->y + row * columns * bz_itemsize(o->dtype), columns * bz_itemsize(o->dtype)};
  bz_run_epilogue(b->run, e, (Tile){row, rows, 0, columns}, sums);
}

static void run_items(void *context, int64_t task, int worker) {
  const Items *items = context;
  const Batch *b = items->batch;
  int64_t first = task * items->per_task, end = MIN(first + items->per_task, b->count), rows = b->outputs->p.rows;
  Matmul m;
  for (int64_t item = first; item < end; item++) {
    if (is_ragged(b) && !describe_item(&m, items, item)) continue;
    if (!is_ragged(b) && item == first) describe_job(&m, items);
    if (is_ragged(b) || item == first) bz_plan_matmul(&m, items->threads_each);
    if (!is_ragged(b)) move_to_item(&m, b, item);
    bz_drive_matmul(&m, items->memory ? items->memory + worker * items->bytes_each : NULL);
  }
  for (const Output *o = b->outputs + items->first;
       items->defers_epilogues && o < b->outputs + items->first + items->count; o++)
    if (o->epilogue) run_epilogue_on_rows(b, o->epilogue, first * rows, (end - first) * rows);
}

/* For one item. Reading an item of a factor from memory counts as several multiply-adds. */
static double work_of(const Batch *b, const Output *outputs, int count) {
  enum { READING = 4, SETTING_UP = 1000 };
  double work = 0;
  for (const Output *o = outputs; o < outputs + count; o++)
    work += (double)(o->p.rows + READING) * (double)(o->p.columns + READING) * (double)o->p.depth;
  if (b->segments.data) work /= (double)b->count;
  return work * (outputs->p.native ? 0.75 : 1.5) + SETTING_UP;
}

/* An epilogue that runs after the driver needs its outputs in memory. False if there is none. */
static bool store_outputs(Batch *b, int first, int count) {
  for (Output *o = b->outputs + first; o < b->outputs + first + count; o++) {
    o->must_store = true;
    if (!o->y &&
        !(o->y = hold(b, bz_product(b->result_shape) * extent(b->x, 2) * o->p.columns * bz_itemsize(o->dtype))))
      return false;
  }
  return true;
}

/* Threads take whole items if those are small or many, and otherwise share each. False without memory. */
static bool run_products(Batch *b, int first, int count) {
  int64_t used = b->starts ? MIN(b->count, bz_product(b->result_shape)) : b->count, many = is_ragged(b) ? 8 : 4;
  double work = work_of(b, b->outputs + first, count) + bz_fused_work(b->run) / (double)used;
  Items items = {b, first, count, bz_threads_for(work), .per_task = (int64_t)(THREAD_WORK / 2 / work) + 1};
  if (used >= many * items.threads_each) items.threads_each = 1;
  int workers = items.threads_each > 1 ? 1 : (int)MIN(bz_threads_for(work * (double)used), b->count);
  items.defers_epilogues = !is_ragged(b) && b->count > 1 && items.per_task > 1;
  if (items.defers_epilogues && !store_outputs(b, first, count)) return false;
  Matmul m;
  if (!is_ragged(b)) describe_job(&m, &items);
  for (int64_t item = 0; item < (is_ragged(b) ? b->count : 1); item++) {
    if (is_ragged(b) && !describe_item(&m, &items, item)) continue;
    int64_t bytes = bz_plan_matmul(&m, items.threads_each);
    items.bytes_each = MAX(items.bytes_each, bytes);
  }
  Buffer *memory = items.bytes_each ? bz_scratch_new((size_t)(workers * items.bytes_each)) : NULL;
  if (items.bytes_each && !memory) return false;
  items.memory = memory ? memory->data : NULL;
  if (b->count == 1)
    bz_drive_matmul(&m, items.memory);
  else
    bz_parallel_for(workers, bz_ceil_div(b->count, items.per_task), run_items, &items);
  bz_unref(memory);
  return true;
}

/* Consecutive products run as one job if they can. An epilogue whose products cannot runs after them all. */
static bool run_batch(Batch *b) {
  const Step *step = b->run->step;
  const MatmulKernels *kernels = bz_matmul_kernels(b->run->isa);
  int count = b->run->core->output_count;
  unsigned starts_job = 1 | 1u << count;
  for (int k = 1; k < count; k++) {
    const Product *p = &b->outputs[k].p, *last = &b->outputs[k - 1].p;
    starts_job |= (unsigned)(!p->columns || !last->columns || !bz_can_share_job(kernels, *last, *p)) << k;
  }
  unsigned late = 0;
  for (int i = 0; i < step->epilogue_count; i++) {
    const Epilogue *e = &step->epilogues[i];
    Output *o = &b->outputs[e->first];
    if (!e->loop || !o->p.columns) continue;
    if (starts_job >> (e->first + 1) & ((1u << (e->count - 1)) - 1)) {
      late |= 1u << i;
      if (!store_outputs(b, e->first, e->count)) return false;
    } else {
      o->group = e->count;
      o->epilogue = e;
    }
  }
  for (int first = 0, end; first < count; first = end) {
    end = first + 1 + __builtin_ctz(starts_job >> (first + 1));
    if (b->outputs[first].p.columns && !run_products(b, first, end - first)) return false;
  }
  for (int i = 0; i < step->epilogue_count; i++)
    if (late >> i & 1) run_epilogue_on_rows(b, &step->epilogues[i], 0, bz_product(b->result_shape) * extent(b->x, 2));
  return true;
}

/* After a bad index the outputs are zeros. */
Error *bz_run_matmul(const Invocation *run) {
  Batch b;
  bool has_memory = read_operands(&b, run);
  Error *error = b.how.gathered ? check_indices(&b) : NULL;
  has_memory = has_memory && list_items(&b, error || extent(b.x, 1) == 0) && run_batch(&b);
  for (int i = 0; i < b.held_count; i++) bz_unref(b.held[i]);
  return error || has_memory ? error : bz_no_memory("matmul");
}

static Tensor shape_of(const Place *place) { return (Tensor){NULL, place->dtype, place->shape, place->strides}; }

PreparedGemv bz_prepare_gemv(const Step *step, Isa isa) {
  const Core *core = step->core;
  const Place *in = core->inputs;
  if (core->routine != ROUTINE_MATMUL || core->output_count > 1 || core->outputs->shape.n != 2 || step->kernel ||
      (step->epilogue_count && step->epilogues->loop))
    return (PreparedGemv){0};
  Product p = describe(shape_of(in), (Tensor[]){shape_of(in + 1)}, (GeneralMatmul){0}, core->outputs->shape.v[1]);
  if (!p.native || MIN(p.depth, p.columns) == 0 || MAX(p.depth, MAX(p.rows, p.columns)) > LONGEST_PREPARED)
    return (PreparedGemv){0};
  const Microkernel *kernel = bz_choose_kernel(bz_matmul_kernels(isa), &p);
  if (p.rows != 1 || kernel->method->packing != PACKS_X || !bz_has_adjacent_items(&p.x)) return (PreparedGemv){0};
  return (PreparedGemv){kernel->gemv[p.x.dtype == BZ_F64],
                        {p.depth, p.columns, bz_depth_stride(&p), bz_column_stride(&p), false},
                        &in[p.swapped],
                        &in[!p.swapped]};
}
