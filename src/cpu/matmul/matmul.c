/* The matmul core, for every kind of product. It describes the operands, turns the batch into a list of items, and
 * shares those among threads. The driver computes each item. */
#include "cpu/matmul/matmul.h"

#include "cpu/matmul/driver.h"
#include "cpu/move/copy.h"
#include "threads/pool.h"

#include <stdlib.h>

enum { MOST_STORED = 3 /* The arrays of one product's weights. */ };

typedef struct {
  const Invocation *run;
  GeneralMatmul how;
  int count, stored_count;
  Tensor x, stored[MOST_PRODUCTS][MOST_STORED], segments;
  Output outputs[MOST_PRODUCTS];           /* With the first matrix of each factor. */
  int job_size[MOST_PRODUCTS];             /* So many outputs, from this one on, are one job of the driver's. */
  const Epilogue *deferred[MOST_PRODUCTS]; /* That runs after each task, on outputs from this one on. Or null. */

  /* Each index of `shape` is an item, with its own matrices of x and of the first product's weights. */
  Ints shape;
  int64_t items, per_task, x_strides[BZ_MAX_RANK], w_strides[MOST_STORED][BZ_MAX_RANK];
  int threads_each;
  Stack stack;
  /* If the rows are sorted, item i is a matrix of weights, which meets the rows listed from starts[i] to starts[i + 1].
   */
  int64_t *starts, *x_offsets, *output_rows;

  Buffer *held[MOST_PRODUCTS * (MOST_STORED + 1) + 1];
  int held_count;
} Batch;

static Ints batch_of(Ints shape) { return bz_sublist(shape, 0, shape.n - 2); }
static int64_t extent(Tensor t, int back) { return t.shape.v[t.shape.n - back]; }
static int64_t stride(Tensor t, int back) { return t.strides[t.shape.n - back] * bz_itemsize(t.dtype); }
static Ints result_batch(const Batch *b) { return batch_of(b->run->core->outputs->shape); }
static int64_t result_rows(const Batch *b) { return bz_product(result_batch(b)) * extent(b->x, 2); }

/* Memory that lasts until the core ends. If there is none, this gives null and the core fails. */
static void *hold(Batch *b, int64_t bytes) {
  Buffer *buffer = b->held[b->held_count++] = bz_scratch_new((size_t)bytes);
  if (!buffer) *b->run->out_of_memory = true;
  return buffer ? buffer->data : NULL;
}

/* ---- Describing the products ---- */

static Matrix matrix_of(Tensor t) {
  return (Matrix){t.data, extent(t, 2), extent(t, 1), stride(t, 2), stride(t, 1), .dtype = t.dtype};
}

/* Plain weights are described with the axis whose items lie closer together as their columns. */
static void describe(Product *p, Tensor x, const Tensor *stored, GeneralMatmul how, int64_t columns, Isa isa) {
  *p = (Product){extent(x, 2),
                 columns,
                 extent(x, 1),
                 matrix_of(x),
                 matrix_of(stored[0]),
                 how.transposed,
                 .kernels = bz_matmul_kernels(isa)};
  if (how.format.coding != CODING_PLAIN) {
    p->w.format = how.format;
    p->w.columns = p->transposed ? p->depth : p->columns;
    p->w.dtype = stored[1].dtype;
    p->w.scales = stored[1].data;
    p->w.biases = bz_stored_count(how.format) > 2 ? stored[2].data : NULL;
    p->may_round = bz_rounds_activations();
    return;
  }
  p->native = x.dtype == p->w.dtype && x.dtype == bz_sum_dtype(p);
  if (p->w.columns == 1 || (p->w.rows > 1 && llabs(p->w.row_stride) < llabs(p->w.column_stride))) {
    p->w = bz_transposed(&p->w);
    p->transposed = !p->transposed;
  }
}

/* Codes, scales and biases are read as dense matrices, so any others are copied. */
static void make_dense(Batch *b, Tensor *t) {
  if (bz_is_dense(bz_sublist(t->shape, t->shape.n - 2, t->shape.n), t->strides + t->shape.n - 2)) return;
  int64_t *strides = hold(b, (int64_t)sizeof(int64_t[BZ_MAX_RANK]) + bz_product(t->shape) * bz_itemsize(t->dtype));
  if (!strides) return;
  Copy copy;
  bz_prepare_copy(&copy, t->shape, bz_itemsize(t->dtype), NULL, t->strides);
  bz_copy_all(&copy, (char *)(strides + BZ_MAX_RANK), t->data);
  bz_dense_strides(t->shape, strides);
  *t = (Tensor){(char *)(strides + BZ_MAX_RANK), t->dtype, t->shape, strides};
}

static void read_operands(Batch *b, const Invocation *run) {
  const Core *core = run->core;
  b->run = run;
  b->how = core->routine == ROUTINE_GENERAL_MATMUL ? ATTR(GeneralMatmul, core) : (GeneralMatmul){0};
  b->count = core->output_count;
  b->stored_count = bz_stored_count(b->how.format);
  b->x = bz_argument(run, 0);
  b->segments = core->routine == ROUTINE_SEGMENTED_MATMUL ? bz_argument(run, 2) : (Tensor){0};
  b->starts = NULL;
  b->shape = NO_INTS;
  b->held_count = 0;
  if (b->count < 1) __builtin_unreachable(); /* For the static analyzer. */
  for (int i = 0; i < b->count; i++) {
    for (int k = 0; k < b->stored_count; k++) {
      b->stored[i][k] = bz_argument(run, 1 + i * b->stored_count + k);
      if (b->stored_count > 1) make_dense(b, &b->stored[i][k]);
    }
    Tensor y = bz_tensor(run->slots, &core->outputs[i]);
    b->outputs[i] = (Output){.y = y.data, .dtype = y.dtype, .must_store = bz_must_store(run, i), .group_size = 1};
    describe(&b->outputs[i].p, b->x, b->stored[i], b->how, extent(y, 1), run->isa);
    b->outputs[i].p.native &= !bz_has_prologue(run);
    b->deferred[i] = NULL;
  }
}

/* ---- Listing the items ---- */

static void set_shape(Batch *b, Ints shape) {
  b->shape = shape;
  for (int k = 0; k < b->stored_count; k++)
    bz_broadcast_strides(batch_of(b->stored[0][k].shape), b->stored[0][k].strides, shape.n, b->w_strides[k]);
}

static void set_rows(Batch *b, int64_t rows, int64_t row_stride) {
  for (Output *o = b->outputs; o < b->outputs + b->count; o++) {
    o->p.rows = o->p.x.rows = rows;
    o->p.x.row_stride = row_stride;
  }
}

/* Batch axes along which the weights stay the same, and the rows of x go on evenly, are more rows of one product. */
static void merge_batch_into_rows(Batch *b) {
  const Matrix *x = &b->outputs->p.x;
  for (; b->shape.n > 0; b->shape.n--) {
    int axis = b->shape.n - 1, count = b->shape.v[axis];
    int64_t step = b->x_strides[axis] * bz_itemsize(x->dtype);
    bool merges = x->rows == 1 || step == x->rows * x->row_stride;
    for (int k = 0; k < b->stored_count; k++) merges &= b->w_strides[k][axis] == 0;
    if (count > 1 && !merges) return;
    if (count > 1) set_rows(b, x->rows * count, x->rows > 1 ? x->row_stride : step);
  }
}

static Ints own_batch(const Batch *b, int side) { return batch_of((side ? b->stored[0][0] : b->x).shape); }

/* Makes a batch of small products a single item. A product must have the same bits whatever others join it. So if only
 * some of those are small, each of their items is a stack of one. */
static void stack_items(Batch *b) {
  Stack *s = &b->stack;
  int64_t items = bz_product(b->shape), rows = b->outputs->p.rows;
  bool all = items > 1;
  for (Output *o = b->outputs; items > 1 && o < b->outputs + b->count; o++) {
    if (bz_can_stack(&o->p) && (o->p.native || bz_product(own_batch(b, 1)) > 1)) o->p.stack = s;
    all &= o->p.stack != NULL;
  }
  Ints shape = all ? b->shape : NO_INTS;
  for (int axis = 0; axis < shape.n; axis++) {
    s->x_strides[axis] = b->x_strides[axis] * bz_itemsize(b->x.dtype);
    s->w_strides[axis] = b->w_strides[0][axis] * bz_itemsize(b->outputs->p.w.dtype);
  }
  s->rank = bz_merge_axes(shape, s->extents, (int64_t *[]){s->x_strides, s->w_strides}, 2).rank;
  s->rows_each = rows;
  if (!all) return;
  set_rows(b, items * rows, b->outputs->p.x.row_stride);
  b->shape = NO_INTS;
}

/* Which matrix of x (side 0) or of the weights (side 1) makes a matrix of the result. An index that is out of range
 * comes back as it is. */
static int64_t source_of(const Batch *b, int side, int64_t matrix) {
  int64_t dense[BZ_MAX_RANK], strides[BZ_MAX_RANK], count = bz_product(own_batch(b, side));
  Tensor indices = {.shape = own_batch(b, side), .strides = dense};
  if (b->how.gathered) indices = bz_argument(b->run, 1 + b->stored_count + side);
  bz_dense_strides(indices.shape, dense);
  bz_broadcast_strides(indices.shape, indices.strides, result_batch(b).n, strides);
  int64_t offset = bz_offset_of(result_batch(b), strides, matrix);
  if (!b->how.gathered) return offset;
  int64_t index = bz_read_int(indices.data + offset * bz_itemsize(indices.dtype), indices.dtype);
  return index < 0 && indices.dtype != BZ_U64 && index >= -count ? index + count : index;
}

static Error *check_indices(const Batch *b) {
  for (int64_t i = 0, matrices = bz_product(result_batch(b)); i < 2 * matrices; i++) {
    int64_t index = source_of(b, (int)(i % 2), i / 2), count = bz_product(own_batch(b, (int)(i % 2)));
    if (index < 0 || index >= count)
      return bz_error_of(ERROR_INDEX, "gather_mm", "index %lld is out of range for a batch of %lld matrices",
                         (long long)index, (long long)count);
  }
  return NULL;
}

/* A counting sort of the rows by the matrix that each meets, so that every matrix is decoded once, however its uses
 * are broadcast or gathered. */
static void sort_rows(Batch *b) {
  int64_t uses = bz_product(result_batch(b)), rows = extent(b->x, 2), matrices = bz_product(own_batch(b, 1));
  if (!(b->starts = hold(b, 8 * (matrices + 2 + 2 * uses * rows)))) return;
  int64_t *next = (int64_t *)memset(b->starts, 0, (size_t)(matrices + 2) * 8) + 1;
  b->x_offsets = b->starts + matrices + 2;
  b->output_rows = b->x_offsets + uses * rows;
  for (int64_t i = 0; i < uses; i++) next[source_of(b, 1, i) + 1] += rows;
  for (int64_t m = 0; m < matrices; m++) next[m + 1] += next[m];
  for (int64_t i = 0; i < uses; i++) {
    int64_t offset = bz_offset_of(own_batch(b, 0), b->x.strides, source_of(b, 0, i)) * bz_itemsize(b->x.dtype);
    for (int64_t row = 0, *at = &next[source_of(b, 1, i)]; row < rows; row++, ++*at) {
      b->x_offsets[*at] = offset + row * stride(b->x, 2);
      b->output_rows[*at] = i * rows + row;
    }
  }
  for (Output *o = b->outputs; o < b->outputs + b->count; o++)
    o->p.native = false, o->p.stack = NULL, o->p.x_offsets = b->x_offsets;
  set_shape(b, own_batch(b, 1));
  set_rows(b, bz_ceil_div(uses, MIN(uses, matrices)) * rows, 0); /* The average, for estimating the work. */
}

/* If the result `is_zero`, all its rows are one product without depth. */
static void list_items(Batch *b, bool is_zero) {
  if (is_zero) {
    set_rows(b, result_rows(b), 0);
    for (int i = 0; i < b->count; i++) b->outputs[i].p.depth = 0;
  } else if (b->how.gathered) {
    sort_rows(b);
  } else {
    set_shape(b, result_batch(b));
    bz_broadcast_strides(own_batch(b, 0), b->x.strides, b->shape.n, b->x_strides);
    if (!b->segments.data) merge_batch_into_rows(b), stack_items(b);
    if (!b->outputs->p.native && bz_product(b->shape) > bz_product(own_batch(b, 1))) sort_rows(b);
  }
}

/* ---- Running the items ---- */

static bool is_ragged(const Batch *b) { return b->starts || b->segments.data; }

/* Plans the job that starts with output `first`, for the shape of an item. False if there is nothing to run. */
static bool plan_item(Matmul *m, const Batch *b, int first, int64_t item) {
  if (b->starts && b->starts[item] == b->starts[item + 1]) return false;
  m->count = b->job_size[first];
  m->output_rows = b->starts ? b->output_rows + b->starts[item] : NULL;
  for (int k = 0; k < m->count; k++) {
    m->outputs[k] = b->outputs[first + k];
    Product *p = &m->outputs[k].p;
    if (b->starts) {
      p->rows = b->starts[item + 1] - b->starts[item];
      p->x_offsets = b->x_offsets + b->starts[item];
    } else if (b->segments.data) { /* The item is a range of the depth, clamped to it. */
      const int64_t *pair = (const int64_t *)b->segments.data + item * b->segments.strides[0];
      int64_t end = MAX(MIN(pair[b->segments.strides[1]], p->depth), 0), start = MIN(MAX(pair[0], 0), end);
      p->depth = end - start;
      p->x.data += start * p->x.column_stride;
      p->w.data += start * bz_depth_stride(p);
    }
  }
  if (bz_plan_matmul(m)) return true;
  *b->run->out_of_memory = true;
  return false;
}

/* Points the job at an item's factors, whichever way round it has them. Only a lone product's weights have a batch. */
static void move_to_item(Matmul *m, const Batch *b, int64_t item) {
  m->first_row = item * b->outputs->p.rows;
  if (b->items == 1 || b->segments.data) return;
  for (Output *o = m->outputs; !b->starts && o < m->outputs + m->count; o++)
    (o->p.swapped ? &o->p.w : &o->p.x)->data =
        b->x.data + bz_offset_of(b->shape, b->x_strides, item) * bz_itemsize(b->x.dtype);
  Matrix *w = m->outputs->p.swapped ? &m->outputs->p.x : &m->outputs->p.w;
  const char **arrays[] = {&w->data, &w->scales, &w->biases};
  for (int k = 0; b->count == 1 && k < MIN(b->stored_count, MOST_STORED); k++)
    *arrays[k] =
        b->stored[0][k].data + bz_offset_of(b->shape, b->w_strides[k], item) * bz_itemsize(b->stored[0][k].dtype);
}

static void run_deferred(const Batch *b, const Epilogue *e, int64_t row, int64_t rows) {
  const Output *o = &b->outputs[e->first];
  int64_t row_bytes = o->p.columns * bz_itemsize(o->dtype);
  Cursor sums[MOST_PRODUCTS];
  for (int k = 0; k < e->count; k++) sums[k] = (Cursor){o[k].y + row * row_bytes, row_bytes};
  bz_run_epilogue(b->run, e, (Tile){row, rows, 0, o->p.columns}, sums);
}

static void run_items(void *context, Claims *claims, int worker) {
  const Batch *b = context;
  Matmul m;
  m.run = b->run;
  m.threads = b->threads_each;
  m.shared = m.own.buffer = NULL;
  for (int64_t task; (task = bz_claim(claims)) >= 0;) {
    int64_t first = task * b->per_task, end = MIN(first + b->per_task, b->items), rows = b->outputs->p.rows;
    for (int k = 0; k < b->count; k += b->job_size[k])
      for (int64_t item = first, planned = false; item < end && b->outputs[k].p.columns; item++) {
        if ((!planned || is_ragged(b)) && !(planned = plan_item(&m, b, k, item))) continue;
        move_to_item(&m, b, item);
        bz_drive_matmul(&m);
      }
    for (int k = 0; k < b->count; k++)
      if (b->deferred[k]) run_deferred(b, b->deferred[k], first * rows, (end - first) * rows);
  }
  bz_unref(m.shared);
  bz_unref(m.own.buffer);
}

/* The driver runs an epilogue, unless that needs the outputs of several jobs, or the items are too small to repay a
 * call each. Then the outputs are stored, and the epilogue runs on the items of a whole task. */
static void form_jobs(Batch *b) {
  for (int k = b->count - 1; k >= 0; k--) {
    const Output *o = &b->outputs[k];
    bool joins = k + 1 < b->count && o[0].p.columns && o[1].p.columns && bz_can_share_job(o[0].p, o[1].p);
    b->job_size[k] = joins ? 1 + b->job_size[k + 1] : 1;
  }
  for (int i = 0; i < b->run->step->epilogue_count; i++) {
    const Epilogue *e = &b->run->step->epilogues[i];
    Output *o = &b->outputs[e->first];
    if (!e->loop || !o->p.columns) continue;
    if (e->count <= b->job_size[e->first] && (is_ragged(b) || MIN(b->items, b->per_task) == 1)) {
      o->epilogue = e;
      for (int k = 0; k < e->count; k++) o[k].group_size = k ? 0 : e->count, o[k].p.has_epilogue = true;
      continue;
    }
    b->deferred[e->first] = e;
    for (int k = 0; k < e->count; k++) {
      o[k].must_store = true;
      if (!o[k].y) o[k].y = hold(b, result_rows(b) * o->p.columns * bz_itemsize(o->dtype));
    }
  }
}

static double work_of(const Product *p) {
  enum { MOVING = 4 /* An item of a factor or of the result, in multiply-adds. */ };
  double rows = (double)p->rows, columns = (double)p->columns, depth = (double)p->depth;
  double matrices = p->stack ? rows / (double)p->stack->rows_each : 1;
  return ((rows + MOVING * matrices) * (columns + MOVING) * depth + MOVING * rows * columns) * (p->native ? 0.75 : 1.5);
}

/* Threads take whole items if those are small or many, and otherwise share each. Gives how many take items. */
static int divide_batch(Batch *b) {
  enum { SETTING_UP = 1000 };
  b->items = bz_product(b->shape);
  double used = (double)(b->starts ? MIN(b->items, bz_product(result_batch(b))) : b->items), work = 0;
  for (const Output *o = b->outputs; o < b->outputs + b->count; o++) work += work_of(&o->p);
  work = (b->segments.data ? work / used : work) + bz_fused_work(b->run) / used + SETTING_UP;
  b->per_task = (int64_t)(THREAD_WORK / 2 / work) + 1;
  b->threads_each = bz_threads_for(work);
  if (used >= (is_ragged(b) ? 8 : 4) * b->threads_each) b->threads_each = 1;
  return b->threads_each > 1 ? 1 : bz_threads_for(work * used);
}

/* After a bad index the outputs are zeros. */
Error *bz_run_matmul(const Invocation *run) {
  PreparedGemv small = bz_prepare_gemv(run->step, run->isa); /* It takes less time than planning would. */
  if (small.multiply) {
    small.multiply(&small.shape, bz_tensor(run->slots, small.vector).data, bz_tensor(run->slots, small.matrix).data,
                   bz_output(run).data);
    return NULL;
  }
  Batch b;
  read_operands(&b, run);
  Error *error = b.how.gathered ? check_indices(&b) : NULL;
  list_items(&b, error || extent(b.x, 1) == 0);
  int workers = divide_batch(&b);
  form_jobs(&b);
  if (!*run->out_of_memory) bz_parallel_shares(workers, bz_ceil_div(b.items, b.per_task), run_items, &b);
  for (int i = 0; i < b.held_count; i++) bz_unref(b.held[i]);
  return error;
}

static Tensor shape_of(const Place *place) { return (Tensor){NULL, place->dtype, place->shape, place->strides}; }

PreparedGemv bz_prepare_gemv(const Step *step, Isa isa) {
  const Core *core = step->core;
  const Place *in = core->inputs;
  Ints shape = core->outputs->shape;
  if (core->routine != ROUTINE_MATMUL || core->output_count > 1 || shape.n != 2 || MIN(shape.v[0], shape.v[1]) != 1 ||
      step->kernel || (step->epilogue_count && step->epilogues->loop))
    return (PreparedGemv){0};
  Product p;
  describe(&p, shape_of(in), (Tensor[]){shape_of(in + 1)}, (GeneralMatmul){0}, shape.v[1], isa);
  bz_choose_kernel(&p);
  PreparedGemv prepared = {.vector = &in[p.swapped], .matrix = &in[!p.swapped]};
  prepared.multiply = bz_as_one_gemv(&p, &prepared.shape);
  return prepared;
}
