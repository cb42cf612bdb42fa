#include "cpu/matmul/driver.h"

#include "threads/pool.h"

enum {
  DEEP = 64,
  SPARED_BYTES = 28 << 10,   /* One thread reads so many weights in the time that another takes to start on them. */
  CLAIMED_BYTES = 192 << 10, /* Memory stops streaming at each claim, so a thread claims up to so many weights. */
};

/* ---- Choosing a kernel ---- */

static void look_up(Product *p) {
  p->kernel = p->kernels->table;
  while (!p->kernel->method->accepts(p) || (p->kernel->accepts && !p->kernel->accepts(p))) p->kernel++;
}

static bool packs_weights(const Product *p) { return p->kernel->method == &bz_packed_gemm; }

/* Swapping pays if it spares the larger factor from being packed, or from being transposed as it is packed. The result
 * then has to be transposed back, which only a deep product repays, unless it is a single column. */
void bz_choose_kernel(Product *p) {
  look_up(p);
  if (p->stack || !p->native || p->rows == 1 || p->depth == 0 ||
      (p->columns > 1 && (p->depth < DEEP || !packs_weights(p))))
    return;
  Product other = {p->columns,           p->rows, p->depth, p->transposed ? p->w : bz_transposed(&p->w), p->x,
                   .kernels = p->kernels};
  other.transposed = other.native = other.swapped = true;
  look_up(&other);
  bool transposes_less =
      bz_depth_stride(p) == bz_itemsize(p->w.dtype) &&
      1.5 * (double)p->rows * (double)(p->depth + p->columns) < (double)p->depth * (double)p->columns;
  if (p->columns < p->rows ? p->columns == 1 || !packs_weights(&other) : transposes_less) *p = other;
}

bool bz_can_share_job(Product a, Product b) {
  bz_choose_kernel(&a);
  bz_choose_kernel(&b);
  if (a.kernel != b.kernel || a.swapped != b.swapped || a.stack != b.stack || a.w.dtype != b.w.dtype ||
      a.x.column_stride != b.x.column_stride || bz_has_adjacent_items(&a.w) != bz_has_adjacent_items(&b.w))
    return false;
  if (!a.native) return true; /* The decoding methods sum in an order that depends only on x. */
  Blocking first = a.kernel->method->block(&a, 1), second = a.kernel->method->block(&b, 1);
  return first.layer == second.layer && (!first.splits || MIN(first.span, a.depth) == MIN(second.span, a.depth));
}

/* ---- Planning ---- */

static bool shares_panel(const Matmul *m) { return m->method->packing == PACKS_X_SHARED; }

/* Whether the panel holds the factor that all the products have in common. Otherwise each has a panel of its own. */
static bool has_common_panel(const Matmul *m) { return (m->method->packing != PACKS_W) != m->outputs->p.swapped; }

static bool can_sum_in_output(const Matmul *m, const Output *o) {
  return o->y && o->dtype == bz_sum_dtype(&o->p) && !m->blocking.sums_stride && !m->output_rows &&
         (!o->p.swapped || o->p.rows == 1);
}

static int64_t parts_of(int64_t total, int64_t each) { return total <= each ? 1 : bz_ceil_div(total, each); }

static int64_t take(int64_t *used, int64_t bytes) {
  int64_t start = *used;
  *used += (bytes + CACHE_LINE - 1) & -CACHE_LINE;
  return start;
}

/* Shared memory has a shared panel, or else any accumulators. A panel comes after its outliers. */
static bool reserve_memory(Matmul *m, int64_t shared_bytes, int64_t group_size, bool keeps_sums) {
  const Blocking *b = &m->blocking;
  const Product *p = &m->outputs->p;
  int64_t stride = b->sums_stride ? b->sums_stride : b->columns * bz_sum_size(m), used = 0;
  m->sums_bytes = m->panel_bytes = 0;
  take(&m->sums_bytes, keeps_sums ? (m->method->transposes ? b->columns : b->rows) * stride : 0);
  take(&m->panel_bytes, b->panel_bytes);
  take(&used, b->prescales ? 4 * b->rows : 0);
  m->panels_at = take(&used, m->panel_bytes * (has_common_panel(m) ? 1 : group_size));
  if (shares_panel(m)) shared_bytes += used, used = 0;
  int64_t prologue_rows = !bz_has_prologue(m->run) ? 0 : shares_panel(m) ? b->strip : b->rows;
  m->x_rows_at = take(&used, prologue_rows * p->depth * bz_itemsize(p->x.dtype));
  m->buffer_at = take(&used, MAX(b->buffer_bytes, bz_has_transposed_sums(m) ? m->sums_bytes : 0));
  m->sums_at = take(&used, group_size * m->sums_bytes);
  return bz_reserve_scratch(&m->shared, shared_bytes) && bz_reserve_workspaces(&m->own, m->threads, used);
}

bool bz_plan_matmul(Matmul *m) {
  const Blocking *b = &m->blocking;
  const Product *largest = &m->outputs->p;
  for (Output *o = m->outputs; o < m->outputs + m->count; o++) {
    bz_choose_kernel(&o->p);
    if (o->p.rows * o->p.columns > largest->rows * largest->columns) largest = &o->p;
  }
  m->method = largest->kernel->method;
  m->blocking = m->method->block(largest, m->threads);
  m->spans = parts_of(largest->depth, b->span);
  m->tasks = 0;
  bool keeps_sums = false;
  int64_t shared_bytes = 0, group_size = 0;
  for (Output *o = m->outputs; o < m->outputs + m->count; o++) {
    /* Sums that outlive a task need memory for the whole product: a copy for each span, if those run side by side. */
    int64_t copies = m->spans == 1 ? 0 : b->splits ? m->spans : !can_sum_in_output(m, o);
    o->accumulator_bytes = 0;
    take(&o->accumulator_bytes, copies * o->p.rows * o->p.columns * bz_sum_size(m));
    shared_bytes += o->accumulator_bytes;
    o->first_task = m->tasks;
    o->row_tiles = shares_panel(m) ? 1 : parts_of(o->p.rows, b->rows);
    if (o->group_size) m->tasks += o->row_tiles * parts_of(o->p.columns, b->columns);
    group_size = MAX(group_size, o->group_size);
    keeps_sums |= !can_sum_in_output(m, o);
  }
  return reserve_memory(m, shared_bytes, group_size, keeps_sums);
}

/* ---- Tasks ---- */

static Task new_task(const Matmul *m, char *own) {
  char *packed = shares_panel(m) ? m->shared->data : own;
  return (Task){&m->outputs->p,     &m->blocking,    packed + m->panels_at,
                own + m->buffer_at, (float *)packed, .end = m->end};
}

static void run_prologue(const Matmul *m, Task *t, char *own) {
  if (bz_has_prologue(m->run)) bz_run_prologue(m->run, t->tile.row, t->tile.rows, t->x_rows = own + m->x_rows_at);
}

static void pack_shared_strip(void *context, int64_t strip, int worker) {
  const Matmul *m = context;
  char *own = WORKSPACE(&m->own, worker);
  Task t = new_task(m, own);
  int64_t row = strip * m->blocking.strip;
  t.tile = (Tile){.row = m->row + row, .rows = MIN(t.p->rows - m->row - row, m->blocking.strip)};
  t.panel += row * (m->blocking.panel_bytes / m->blocking.rows);
  t.outliers += row;
  run_prologue(m, &t, own);
  m->method->pack(&t);
}

/* Finds a task's tile and span, and gives its group. Tasks are numbered by span, then by group, then by column and then
 * by row, so that consecutive ones use the same panel. `panel` gets a number that identifies it. */
static const Output *locate(const Matmul *m, int64_t task, Task *t, int64_t *panel) {
  const Blocking *b = &m->blocking;
  const Output *o = m->outputs;
  int64_t span = task < m->tasks ? 0 : task / m->tasks, column = task - span * m->tasks, row = m->row;
  while (o + o->group_size < m->outputs + m->count && o[o->group_size].first_task <= column) o += o->group_size;
  column -= o->first_task;
  if (o->row_tiles > 1) row = column % o->row_tiles * b->rows, column /= o->row_tiles;
  t->tile = (Tile){row, MIN(b->rows, o->p.rows - row), column * b->columns,
                   MIN(b->columns, o->p.columns - column * b->columns)};
  t->start = m->start + span * b->span;
  t->end = MIN(t->start + b->span, m->end);
  *panel = m->method->packing != PACKS_W ? span : o->p.stack ? row : column;
  *panel = *panel * MOST_PRODUCTS + (has_common_panel(m) ? 0 : o - m->outputs);
  return o;
}

static Cursor sums_for(const Matmul *m, const Output *o, const Task *t, char *scratch) {
  const Blocking *b = &m->blocking;
  int64_t size = bz_sum_size(m), row = t->tile.row;
  if (!o->accumulator) return (Cursor){scratch, b->sums_stride ? b->sums_stride : t->tile.columns * size};
  if (b->splits && t->start > m->start) row += t->start / b->span * o->p.rows;
  return (Cursor){o->accumulator + (row * o->p.columns + t->tile.column) * size, o->p.columns * size};
}

/* With narrower vectors the arithmetic takes so much longer than the loads that prefetching costs more than it saves.
 */
static bool start_prefetcher(TilePrefetcher *prefetcher, const Matmul *m, const Output *group, const Task *t) {
  if (!group->epilogue || !m->method->prefetches || t->p->kernels->vector_bytes < CACHE_LINE) return false;
  Tile tile = bz_output_tile(t);
  tile.row += m->first_row;
  return bz_start_prefetcher(prefetcher, m->run, group->epilogue, tile);
}

/* Computes a tile of output k of a group, to the right of `earlier` columns of sums. Gives where those start. */
static Cursor multiply(const Matmul *m, const Output *group, int k, Task *t, int64_t earlier, bool packs, char *own) {
  const Blocking *b = &m->blocking;
  Cursor sums = sums_for(m, group + k, t, own + m->sums_at + k * m->sums_bytes);
  t->sums = (Cursor){sums.data + earlier * bz_sum_size(m), sums.row_stride};
  t->p = &group[k].p;
  if (!has_common_panel(m)) t->panel = own + m->panels_at + k * m->panel_bytes;
  if (k == 0 && (packs || m->method->packing == PACKS_W) && t->start < t->end) run_prologue(m, t, own);
  if (packs && (k == 0 || !has_common_panel(m))) m->method->pack(t);
  TilePrefetcher prefetcher;
  for (int64_t at = t->start; at < t->end || at == 0; at += b->layer) { /* Once even without depth. */
    bool is_last = k + 1 == group->group_size && at + b->layer >= t->p->depth;
    t->prefetcher = is_last && start_prefetcher(&prefetcher, m, group, t) ? &prefetcher : NULL;
    m->method->multiply(t, at, MIN(t->end - at, b->layer), at > (b->splits ? t->start : 0));
  }
  t->prefetcher = NULL;
  return sums;
}

/* For a method that streams: runs a task and those that follow it as one wide tile, since memory would be idle while
 * each was finished. Gives the next task. */
static int64_t stream_tiles(const Matmul *m, const Output *o, Task *t, Cursor *sums, Claims *claims, int64_t task,
                            bool packs, char *own) {
  int64_t first = t->tile.column, end = MIN(first + MOST_DOTS, o->p.columns), width = m->blocking.columns;
  for (int64_t next = task; task == next && t->tile.column < end; task = bz_claim(claims), packs = false) {
    int64_t tasks = 1 + bz_claim_following(claims, parts_of(end - t->tile.column, width) - 1);
    t->tile.columns = MIN(tasks * width, end - t->tile.column);
    if (o->must_store)
      bz_prefetch_for_writing(bz_output_at(m, o, 0, t->tile.column), t->tile.columns * bz_itemsize(o->dtype));
    for (int k = 0; k < o->group_size; k++) sums[k] = multiply(m, o, k, t, t->tile.column - first, packs, own);
    t->tile.column += t->tile.columns;
    next = task + tasks;
  }
  t->tile.columns = t->tile.column - first;
  t->tile.column = first;
  return task;
}

/* The next task is claimed before a tile is finished, since a claim waits for earlier stores to reach the cache. */
static void run_tasks(void *context, Claims *claims, int worker) {
  const Matmul *m = context;
  if (worker) bz_prefetch_bytes(m, (const char *)(m->outputs + m->count) - (const char *)m);
  const Blocking *b = &m->blocking;
  const Product *p = &m->outputs->p;
  char *own = WORKSPACE(&m->own, worker);
  Task t = new_task(m, own);
  if (m->method->streams) {
    if (p->x.data) bz_prefetch_bytes(p->x.data, MIN(p->depth * bz_itemsize(p->x.dtype), PREFETCH_BYTES / 2));
    int64_t task_bytes = b->columns * MAX(p->w.row_stride, CACHE_LINE);
    bz_claim_in_batches(claims, CLAIMED_BYTES / task_bytes, SPARED_BYTES / task_bytes);
  }
  for (int64_t task = bz_claim(claims), packed = -1, panel; task >= 0; packed = panel) {
    const Output *o = locate(m, task, &t, &panel);
    bool packs = panel != packed && b->panel_bytes && !shares_panel(m) && t.start < t.end;
    Cursor sums[MOST_PRODUCTS];
    if (m->method->streams) {
      for (int k = 0; k < o->group_size; k++) bz_prefetch_rows(&o[k].p.w, t.tile.column);
      task = stream_tiles(m, o, &t, sums, claims, task, packs, own);
    } else {
      for (int k = 0; k < o->group_size; k++) sums[k] = multiply(m, o, k, &t, 0, packs, own);
      task = bz_claim(claims);
    }
    if (m->end == p->depth && m->end - m->start <= b->span) bz_finish_tile(m, o, &t, sums, own);
  }
}

/* One parallel job, over the depth from `start` to `end`. If that is empty, it only finishes the tiles. */
static void run_job(Matmul *m, int64_t start, int64_t end) {
  m->start = start;
  m->end = end;
  if (shares_panel(m))
    bz_parallel_for(m->threads, parts_of(MIN(m->outputs->p.rows - m->row, m->blocking.rows), m->blocking.strip),
                    pack_shared_strip, m);
  bz_parallel_shares(m->threads, m->tasks * parts_of(end - start, m->blocking.span), run_tasks, m);
}

/* Adds the sums of all the spans to those of the first, pairwise. */
static void add_spans(const Matmul *m, const Output *o) {
  int64_t size = bz_sum_size(m), items = o->p.rows * o->p.columns;
  const void *one = size == 8 ? (const void *)&(double){1} : &(float){1};
  for (int64_t left = m->spans, kept = (left + 1) / 2; left > 1; left = kept, kept = (left + 1) / 2)
    o->p.kernels->axpy[size == 8](&(Gemv){1, (left - kept) * items, .adds = true}, one,
                                  o->accumulator + kept * items * size, o->accumulator);
}

void bz_drive_matmul(Matmul *m) {
  const Blocking *b = &m->blocking;
  int64_t depth = m->outputs->p.depth, used = 0;
  for (Output *o = m->outputs; o < m->outputs + m->count; o++)
    o->accumulator = o->accumulator_bytes      ? m->shared->data + take(&used, o->accumulator_bytes)
                     : can_sum_in_output(m, o) ? bz_output_at(m, o, 0, 0)
                                               : NULL;
  m->row = 0;
  if (m->spans == 1) {
    do run_job(m, 0, depth);
    while (shares_panel(m) && (m->row += b->rows) < m->outputs->p.rows);
  } else if (b->splits) {
    run_job(m, 0, depth);
    for (int k = 0; k < m->count; k++) add_spans(m, &m->outputs[k]);
    run_job(m, depth, depth);
  } else {
    for (int64_t k = 0; k < depth; k += b->span) run_job(m, k, MIN(k + b->span, depth));
  }
}
