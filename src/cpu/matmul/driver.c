#include "cpu/matmul/driver.h"

#include "threads/pool.h"

#include <string.h>

enum {
  DEEP = 64,
  /* A thread that needs no more memory takes it from its stack, which is sure to be in its own cache. */
  STACK_BYTES = 40 << 10,
  /* One thread reads so many weights in the time that another takes to start on them. */
  SPARED_BYTES = 28 << 10,
};

/* ---- Choosing a kernel ---- */

static const Microkernel *look_up(const MatmulKernels *kernels, const Product *p) {
  const Microkernel *k = kernels->table;
  while (!k->method->accepts(p) || (k->accepts && !k->accepts(p))) k++;
  return k;
}

static bool packs_weights(const Microkernel *k) { return k->method->packing == PACKS_W && k->method->pack; }

static Product swapped(const Product *p) {
  return (Product){
      p->columns,         p->rows,        p->depth,       p->transposed ? p->w : bz_transposed(&p->w), p->x,
      .transposed = true, .native = true, .swapped = true};
}

/* Swapping pays if it spares the larger factor from being packed, or from being transposed as it is packed. The result
 * then has to be transposed back, which only a deep product repays, unless it is a single column. */
const Microkernel *bz_choose_kernel(const MatmulKernels *kernels, Product *p) {
  const Microkernel *own = look_up(kernels, p);
  if (!p->native || p->depth == 0 || (p->columns > 1 && (p->depth < DEEP || !packs_weights(own)))) return own;
  Product other = swapped(p);
  const Microkernel *kernel = look_up(kernels, &other);
  double transposed_items = 1.5 * (double)p->rows * (double)(p->depth + p->columns);
  bool pays = p->columns < p->rows ? p->columns == 1 || !packs_weights(kernel)
                                   : p->columns > 1 && bz_depth_stride(p) == bz_itemsize(p->w.dtype) &&
                                         transposed_items < (double)p->depth * (double)p->columns;
  if (!pays) return own;
  *p = other;
  return kernel;
}

bool bz_can_share_job(const MatmulKernels *kernels, Product a, Product b) {
  const Microkernel *kernel = bz_choose_kernel(kernels, &a);
  if (kernel != bz_choose_kernel(kernels, &b) || a.swapped != b.swapped || a.w.dtype != b.w.dtype ||
      a.x.column_stride != b.x.column_stride || bz_has_adjacent_items(&a.w) != bz_has_adjacent_items(&b.w))
    return false;
  if (!a.native) return true; /* The decoding methods sum in an order that depends only on x. */
  Blocking first = kernel->method->block(&a, kernels, kernel, 1),
           second = kernel->method->block(&b, kernels, kernel, 1);
  return first.layer == second.layer && (!first.splits || MIN(first.span, a.depth) == MIN(second.span, a.depth));
}

/* ---- Memory ---- */

static int64_t sum_size(const Matmul *m) { return bz_itemsize(bz_sum_dtype(&m->outputs->p)); }
static int64_t span_count(const Matmul *m) { return MAX(bz_ceil_div(m->outputs->p.depth, m->blocking.span), 1); }
static bool shares_panel(const Matmul *m) { return m->kernel->method->packing == PACKS_X_SHARED; }
static bool is_transposed(const Matmul *m) { return m->kernel->method->transposes != m->outputs->p.swapped; }
static int64_t output_columns(const Output *o) { return o->p.swapped ? o->p.rows : o->p.columns; }

/* Whether the panel holds the factor that all the products have in common. Otherwise each has a panel of its own. */
static bool has_common_panel(const Matmul *m) {
  return (m->kernel->method->packing != PACKS_W) != m->outputs->p.swapped;
}

/* Whether the sums can be made where the output lies. */
static bool sums_in_place(const Matmul *m, const Output *o) {
  return o->y && !m->blocking.sums_stride && o->dtype == bz_sum_dtype(&o->p) && !m->output_rows &&
         (!o->p.swapped || o->p.rows == 1);
}

static char *output_at(const Output *o, int64_t row, int64_t column) {
  return o->y + (row * output_columns(o) + column) * bz_itemsize(o->dtype);
}

/* Sums that outlive a task need memory for the whole product: one copy for spans that run in turn, or else one each. */
static int64_t accumulator_bytes(const Matmul *m, const Output *o) {
  if (o->p.depth <= m->blocking.span || (!m->blocking.splits && sums_in_place(m, o))) return 0;
  return bz_round_up((m->blocking.splits ? span_count(m) : 1) * o->p.rows * o->p.columns * sum_size(m), CACHE_LINE);
}

static int64_t take(int64_t *used, int64_t bytes) {
  int64_t start = *used;
  *used += bz_round_up(bytes, CACHE_LINE);
  return start;
}

int64_t bz_plan_matmul(Matmul *m, int threads) {
  const Product *largest = &m->outputs->p;
  for (Output *o = m->outputs; o < m->outputs + m->count; o++) {
    m->kernel = bz_choose_kernel(m->kernels, &o->p);
    if (o->p.rows * o->p.columns > largest->rows * largest->columns) largest = &o->p;
  }
  const Blocking *b = &m->blocking;
  m->blocking = m->kernel->method->block(largest, m->kernels, m->kernel, threads);
  m->threads = threads;
  int64_t group = 0, used = 0;
  bool needs_sums = false;
  m->shared_bytes = 0;
  for (const Output *o = m->outputs; o < m->outputs + m->count; o++) {
    group = MAX(group, o->group);
    needs_sums |= !sums_in_place(m, o);
    m->shared_bytes += accumulator_bytes(m, o);
  }
  int64_t stride = b->sums_stride ? b->sums_stride : b->columns * sum_size(m);
  m->layout.sums_bytes =
      needs_sums ? bz_round_up((m->kernel->method->transposes ? b->columns : b->rows) * stride, CACHE_LINE) : 0;
  m->layout.panel_bytes = bz_round_up(b->panel_bytes, CACHE_LINE);
  take(&used, b->prescales ? b->rows * 4 : 0);
  m->layout.panels = take(&used, m->layout.panel_bytes * (has_common_panel(m) ? 1 : group));
  if (shares_panel(m)) m->shared_bytes += used, used = 0;
  int64_t packed_rows = shares_panel(m) ? b->strip : b->rows;
  m->layout.x_rows =
      take(&used, bz_has_prologue(m->run) ? packed_rows * largest->depth * bz_itemsize(largest->x.dtype) : 0);
  m->layout.buffer = take(&used, MAX(b->buffer_bytes, is_transposed(m) ? m->layout.sums_bytes : 0));
  m->layout.sums = take(&used, group * m->layout.sums_bytes);
  m->layout.bytes = used;
  return m->shared_bytes + (used > STACK_BYTES ? threads * used : 0);
}

/* ---- Finishing a tile ---- */

/* Hands on the rows of a tile in runs that are consecutive in the outputs. */
static void run_epilogue(const Matmul *m, const Output *o, Tile tile, Cursor *sums) {
  const int64_t *rows = m->output_rows;
  for (int64_t row = tile.row, end = row + tile.rows; row < end; row += tile.rows) {
    for (tile.rows = rows ? 1 : end - row; row + tile.rows < end && rows[row + tile.rows] == rows[row] + tile.rows;)
      tile.rows++;
    tile.row = rows ? rows[row] : m->first_row + row;
    bz_run_epilogue(m->run, o->epilogue, tile, sums);
    for (int k = 0; k < o->group; k++) sums[k].data += tile.rows * sums[k].row_stride;
  }
}

static bool needs_check(const Matmul *m) { return m->blocking.prescales || bz_is_quantized(&m->outputs->p.w); }

/* Turns transposed sums the right way: into the output if nothing else is left to do, and otherwise into `spare`. */
static Cursor transpose_sums(const Matmul *m, const Output *o, Tile tile, Cursor sums, char *spare) {
  Dtype dtype = bz_sum_dtype(&o->p);
  if (tile.columns == 1) return (Cursor){sums.data, sum_size(m)};
  bool direct = o->must_store && o->dtype == dtype && !m->output_rows && !needs_check(m);
  int64_t width = direct ? output_columns(o) : tile.columns;
  Cursor to = {direct ? output_at(o, m->first_row + tile.row, tile.column) : spare, width * sum_size(m)};
  bz_transpose_into(to.data, width,
                    (Matrix){sums.data, tile.columns, tile.rows, sums.row_stride, sum_size(m), .dtype = dtype});
  return to;
}

/* Undoes the prescaling, and mends the sums that it or the quantized kernels may have spoilt. */
static void check_sums(const Matmul *m, const Task *t, char *x_row) {
  float factor = m->blocking.prescales ? 1 / PRESCALE : 1;
  int64_t runs = t->sums.row_stride == 4 * t->tile.columns ? 1 : t->tile.rows;
  bool finite = true;
  for (int64_t i = 0; i < runs; i++)
    finite &= m->kernels->rescale((float *)(t->sums.data + i * t->sums.row_stride),
                                  (runs == 1 ? t->tile.rows : 1) * t->tile.columns, factor);
  bz_refine(t, finite, m->run, bz_has_prologue(m->run) ? x_row : NULL);
}

/* Leaves the sums in the output's dtype: in the output if that must be stored, and where they are for an epilogue. */
static void store_sums(const Matmul *m, const Output *o, Tile tile, Cursor sums, bool has_epilogue) {
  for (int64_t row = tile.row; row < tile.row + tile.rows; row++, sums.data += sums.row_stride) {
    char *to = o->must_store ? output_at(o, m->output_rows ? m->output_rows[row] : m->first_row + row, tile.column)
                             : sums.data;
    char *converted = sums.data;
    if (o->dtype != bz_sum_dtype(&o->p))
      m->kernels->encode(converted = has_epilogue ? sums.data : to, o->dtype, (float *)sums.data, tile.columns);
    else if (to == sums.data)
      return;
    if (to != converted) memcpy(to, converted, (size_t)(tile.columns * bz_itemsize(o->dtype)));
  }
}

static Tile output_tile(const Product *p, Tile t) {
  return p->swapped ? (Tile){t.column, t.columns, t.row, t.rows} : t;
}

/* The sums of each output are transposed into the memory before them, which is by then free. */
static void finish_tile(const Matmul *m, const Output *o, Task *t, Cursor *sums, char *own) {
  Tile tile = output_tile(&o->p, t->tile);
  for (int k = 0; k < o->group; k++) {
    char *spare = k == 0 ? t->buffer : own + m->layout.sums + (k - 1) * m->layout.sums_bytes;
    if (is_transposed(m)) sums[k] = transpose_sums(m, o + k, tile, sums[k], spare);
    t->p = &o[k].p;
    t->sums = sums[k];
    if (needs_check(m)) check_sums(m, t, own + m->layout.x_rows);
    store_sums(m, o + k, tile, sums[k], o->epilogue);
  }
  if (o->epilogue) run_epilogue(m, o, tile, sums);
}

/* ---- Running tasks ---- */

static Task new_task(const Matmul *m, char *own) {
  char *packed = shares_panel(m) ? m->memory : own;
  return (Task){&m->outputs->p,
                m->kernels,
                m->kernel,
                &m->blocking,
                .end = m->outputs->p.depth,
                .panel = packed + m->layout.panels,
                .buffer = own + m->layout.buffer,
                .outliers = (float *)packed};
}

static char *thread_memory(const Matmul *m, int worker, char *stack) {
  return m->layout.bytes > STACK_BYTES ? m->memory + m->shared_bytes + worker * m->layout.bytes : stack;
}

static void pack(const Matmul *m, Task *t, char *own) {
  if (bz_has_prologue(m->run)) {
    bz_run_prologue(m->run, t->tile.row, t->tile.rows, own + m->layout.x_rows);
    t->x_rows = own + m->layout.x_rows;
  }
  m->kernel->method->pack(t);
}

static void pack_shared_strip(void *context, int64_t strip, int worker) {
  const Matmul *m = context;
  _Alignas(CACHE_LINE) char stack[STACK_BYTES];
  char *own = thread_memory(m, worker, stack);
  Task t = new_task(m, own);
  int64_t row = strip * m->blocking.strip;
  t.tile = (Tile){m->round.first_row + row, MIN(m->round.rows - row, m->blocking.strip), 0, 0};
  t.panel += row * (m->blocking.panel_bytes / m->blocking.rows);
  t.outliers += row;
  pack(m, &t, own);
}

/* The tasks of one group of outputs in this round. They are numbered by span, then by column, and then by row, so that
 * consecutive tasks use the same panel. */
typedef struct {
  const Output *outputs;
  int64_t first, end, row_tiles, column_tiles;
} Group;

static Group group_at(const Matmul *m, const Output *o, int64_t first) {
  const Blocking *b = &m->blocking;
  Group g = {o, first, .row_tiles = shares_panel(m) || o->p.rows <= b->rows ? 1 : bz_ceil_div(o->p.rows, b->rows),
             .column_tiles = bz_ceil_div(o->p.columns, b->columns)};
  g.end = first + g.row_tiles * g.column_tiles * (m->round.end - m->round.start > b->span ? span_count(m) : 1);
  return g;
}

/* Finds the task's group, tile and span. Gives a number that identifies the panel that it needs. */
static int64_t locate(const Matmul *m, int64_t task, Group *g, Task *t) {
  const Blocking *b = &m->blocking;
  if (task < g->first) *g = group_at(m, m->outputs, 0);
  while (task >= g->end) *g = group_at(m, g->outputs + g->outputs->group, g->end);
  int64_t column = task - g->first, row = 0, span = 0;
  if (g->row_tiles > 1) row = column % g->row_tiles, column /= g->row_tiles;
  if (column >= g->column_tiles) span = column / g->column_tiles, column %= g->column_tiles;
  const Product *p = &g->outputs->p;
  t->tile = (Tile){m->round.first_row + row * b->rows, b->rows, column * b->columns, b->columns};
  t->tile.rows = MIN(b->rows, p->rows - t->tile.row);
  t->tile.columns = MIN(b->columns, p->columns - t->tile.column);
  t->start = m->round.start + span * b->span;
  t->end = MIN(t->start + b->span, m->round.end);
  int64_t panel = m->kernel->method->packing == PACKS_W ? column : span;
  return panel * MOST_PRODUCTS + (has_common_panel(m) ? 0 : g->outputs - m->outputs);
}

static Cursor sums_for(const Matmul *m, const Output *o, const Task *t, char *scratch) {
  const Blocking *b = &m->blocking;
  int64_t size = sum_size(m), row = t->tile.row;
  if (!o->accumulator) return (Cursor){scratch, b->sums_stride ? b->sums_stride : t->tile.columns * size};
  if (b->splits && t->start < t->end && t->start > 0) row += t->start / b->span * o->p.rows;
  return (Cursor){o->accumulator + (row * o->p.columns + t->tile.column) * size, o->p.columns * size};
}

/* Widens the tile by the tasks after it that this thread has claimed already. Gives their number. */
static int64_t join_tiles(Task *t, const Group *g, int64_t task, Claims *claims) {
  int64_t width = t->blocking->columns, joined = bz_claim_following(claims, MIN(g->end - task, MOST_DOTS / width) - 1);
  t->tile.columns = MIN((1 + joined) * width, g->outputs->p.columns - t->tile.column);
  return joined;
}

/* The first weights arrive while x is packed, and the output's cache lines while the weights are multiplied. */
static void start_stream(const Matmul *m, const Output *o, const Task *t, bool follows) {
  for (int k = 0; !follows && k < o->group; k++) bz_prefetch_rows(&o[k].p.w, t->tile.column);
  if (o->must_store && !m->output_rows)
    bz_prefetch_for_writing(output_at(o, m->first_row, t->tile.column), t->tile.columns * bz_itemsize(o->dtype));
}

static void run_tasks(void *context, Claims *claims, int worker) {
  const Matmul *m = context;
  if (worker) bz_prefetch_bytes(m, (const char *)(m->outputs + m->count) - (const char *)m);
  const Method *method = m->kernel->method;
  const Product *first = &m->outputs->p;
  _Alignas(CACHE_LINE) char stack[STACK_BYTES];
  char *own = thread_memory(m, worker, stack);
  Task t = new_task(m, own);
  char *panels = t.panel;
  Group g = group_at(m, m->outputs, 0);
  if (method->streams) {
    if (first->x.data)
      bz_prefetch_bytes(first->x.data, MIN(first->depth * bz_itemsize(first->x.dtype), PREFETCH_BYTES / 2));
    bz_claim_in_batches(claims, SPARED_BYTES / (m->blocking.columns * MAX(first->w.row_stride, CACHE_LINE)));
  }
  for (int64_t task = bz_claim(claims), packed = -1, next = -1; task >= 0;) {
    int64_t panel = locate(m, task, &g, &t);
    const Output *o = g.outputs;
    if (method->streams) {
      bool follows = task == next && task != g.first;
      next = task + 1 + join_tiles(&t, &g, task, claims);
      start_stream(m, o, &t, follows);
    }
    bool packs = panel != packed && m->blocking.panel_bytes && !shares_panel(m) && t.start < t.end;
    packed = panel;
    Cursor sums[MOST_PRODUCTS];
    for (int k = 0; k < o->group; k++) {
      t.p = &o[k].p;
      t.panel = panels + (has_common_panel(m) ? 0 : k * m->layout.panel_bytes);
      t.sums = sums[k] = sums_for(m, o + k, &t, own + m->layout.sums + k * m->layout.sums_bytes);
      if (packs && (k == 0 || !has_common_panel(m))) pack(m, &t, own);
      for (int64_t at = t.start, zero = m->blocking.splits ? at : 0; at < t.end || at == 0; at += m->blocking.layer)
        method->multiply(&t, at, MIN(t.end - at, m->blocking.layer), at > zero);
    }
    task = bz_claim(claims); /* A claim waits for earlier stores, and the output may be in another core's cache. */
    bool is_partial = m->blocking.splits && m->round.end - m->round.start > m->blocking.span;
    if (t.end == first->depth && !is_partial) finish_tile(m, o, &t, sums, own);
  }
}

/* One parallel job, over the depth from `start` to `end`. If that is empty, it only finishes the tiles. */
static void run_round(Matmul *m, int64_t start, int64_t end) {
  m->round.start = start;
  m->round.end = end;
  int64_t tasks = 0;
  for (const Output *o = m->outputs; o < m->outputs + m->count; o += o->group) tasks = group_at(m, o, tasks).end;
  bz_parallel_shares(m->threads, tasks, run_tasks, m);
}

/* Adds the sums of all the spans to those of the first, pairwise. */
static void add_spans(const Matmul *m, const Output *o) {
  int64_t size = sum_size(m), items = o->p.rows * o->p.columns;
  const void *one = size == 8 ? (const void *)&(double){1} : &(float){1};
  for (int64_t left = span_count(m), kept; left > 1; left = kept) {
    kept = bz_ceil_div(left, 2);
    m->kernels->axpy[size == 8](&(Gemv){1, (left - kept) * items, .adds = true}, one,
                                o->accumulator + kept * items * size, o->accumulator);
  }
}

void bz_drive_matmul(Matmul *m, char *memory) {
  const Blocking *b = &m->blocking;
  const Product *p = &m->outputs->p;
  m->memory = memory;
  m->round.first_row = 0;
  for (Output *o = m->outputs; o < m->outputs + m->count; o++) {
    int64_t bytes = accumulator_bytes(m, o);
    o->accumulator = bytes ? memory : sums_in_place(m, o) ? output_at(o, m->first_row, 0) : NULL;
    if (bytes) memory += bytes;
  }
  if (shares_panel(m)) {
    for (; m->round.first_row < p->rows; m->round.first_row += b->rows) {
      m->round.rows = MIN(p->rows - m->round.first_row, b->rows);
      bz_parallel_for(m->threads, bz_ceil_div(m->round.rows, b->strip), pack_shared_strip, m);
      run_round(m, 0, p->depth);
    }
  } else if (p->depth <= b->span) {
    run_round(m, 0, p->depth);
  } else if (b->splits) {
    run_round(m, 0, p->depth);
    for (int k = 0; k < m->count; k++) add_spans(m, &m->outputs[k]);
    run_round(m, p->depth, p->depth);
  } else {
    for (int64_t k = 0; k < p->depth; k += b->span) run_round(m, k, MIN(k + b->span, p->depth));
  }
}
