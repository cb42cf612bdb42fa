/* Chooses a scan's kernel, and shares its work among threads. */
#include "cpu/scan/scan.h"

#include "cpu/move/copy.h"
#include "cpu/routines.h"
#include "cpu/scan/totals.h"
#include "cpu/simd/isa.h"
#include "threads/pool.h"

/* Work is counted as for bz_threads_for. */
enum { WORK_PER_ITEM = 16, WORK_PER_LOG_SUM = 300, TASK_WORK = 2 * THREAD_WORK, FEWEST_COLUMNS = 64 };

typedef struct {
  ScanBlock whole;
  int64_t itemsize;
  ScanKind kind;
  const ScanTable *table;
  const ScanKernels *kernels; /* Null for logaddexp. */
} Scan;

static Scan describe(Isa isa, Along along, Dtype dtype, ScanBlock whole) {
  const ScanTable *table = BY_ISA(isa, &bz_scans_portable, &bz_scans_avx2, &bz_scans_avx512, &bz_scans_portable);
  Scan scan = {whole, bz_itemsize(dtype), SUM_F32, table, NULL};
  scan.whole.reverse = along.reverse;
  scan.whole.inclusive = along.inclusive;
  if (along.combine == COMBINE_LOGADDEXP) return scan;
  ScanKind first = along.combine == COMBINE_SUM ? SUM_F32 : along.combine == COMBINE_PROD ? PROD_F32 : MAX_F32;
  scan.kind = (ScanKind)(first + (bz_is_float(dtype) ? 0 : 2) + (scan.itemsize == 8));
  scan.kernels = &table->kinds[scan.kind];
  uint64_t signs = scan.itemsize == 8 ? 0x8000000000000000 : 0x8000000080000000;
  if (along.combine == COMBINE_MIN) scan.whole.flipped = bz_is_float(dtype) ? signs : UINT64_MAX;
  if (bz_is_unsigned(dtype)) scan.whole.flipped ^= signs;
  return scan;
}

static void scan_block(const Scan *scan, const ScanBlock *block) {
  if (!scan->kernels)
    scan->table->log_sums(block, scan->itemsize);
  else if (block->inner == 1 && block->length < SHORT_SCAN)
    bz_scan_short_rows(scan->kind, block);
  else if (block->inner == 1)
    scan->kernels->rows(block, identity_total(scan->kind));
  else
    scan->kernels->columns(block);
}

void bz_scan_rows(Isa isa, Along along, Dtype dtype, char *to, const char *from, int64_t rows, int64_t length) {
  Scan scan = describe(isa, along, dtype,
                       (ScanBlock){.to = to, .from = from, .outer = rows, .length = length, .inner = 1, .columns = 1});
  scan_block(&scan, &scan.whole);
}

static ScanBlock block_from(const Scan *scan, int64_t first_item) {
  ScanBlock block = scan->whole;
  block.to += first_item * scan->itemsize;
  block.from += first_item * scan->itemsize;
  return block;
}

/* ---- Whole lines for each thread ---- */

typedef struct {
  const Scan *scan;
  int64_t outer_each, columns_each, strips;
} Blocks;

static void block_task(void *context, int64_t task, int worker) {
  const Blocks *work = context;
  const ScanBlock *whole = &work->scan->whole;
  int64_t outer = task / work->strips * work->outer_each, column = task % work->strips * work->columns_each;
  ScanBlock block = block_from(work->scan, outer * whole->length * whole->inner + column);
  block.outer = MIN(work->outer_each, whole->outer - outer);
  block.columns = MIN(work->columns_each, whole->inner - column);
  scan_block(work->scan, &block);
}

static void scan_in_blocks(const Scan *scan, int64_t work_per_item, int threads) {
  const ScanBlock *whole = &scan->whole;
  int64_t wanted = bz_ceil_div(threads, whole->outer); /* Strips of columns, for every thread to have one. */
  int64_t strips = bz_round_up(bz_ceil_div(whole->inner, MOST_COLUMNS), wanted);
  Blocks work = {scan, .columns_each = bz_round_up(bz_ceil_div(whole->inner, strips), FEWEST_COLUMNS)};
  work.strips = bz_ceil_div(whole->inner, work.columns_each);
  work.outer_each = bz_ceil_div(TASK_WORK, whole->length * MIN(work.columns_each, whole->inner) * work_per_item);
  int64_t tasks = bz_ceil_div(whole->outer, work.outer_each) * work.strips;
  bz_parallel_for((int)MIN(threads, tasks), tasks, block_task, &work);
}

/* ---- Several threads for one row ----
 * The row is a lead and then one part for each thread. First one thread scans the lead, while the others find the
 * totals of all parts but the last. Then each thread scans a part. */

typedef struct {
  const Scan *scan;
  int64_t row, lead, part; /* The last two count segments. */
  Total *totals;           /* Of each segment, and later of everything up to its end. */
} SharedRow;

static ScanBlock segments_of(const SharedRow *r, int64_t first, int64_t count) {
  int64_t length = r->scan->whole.length, begin = first * SEGMENT, end = MIN(begin + count * SEGMENT, length);
  ScanBlock block = block_from(r->scan, r->row * length + (r->scan->whole.reverse ? length - end : begin));
  block.outer = 1;
  block.length = end - begin;
  return block;
}

static void total_task(void *context, int64_t task, int worker) {
  const SharedRow *r = context;
  if (task == 0) {
    ScanBlock lead = segments_of(r, 0, r->lead);
    r->totals[r->lead - 1] = r->scan->kernels->rows(&lead, identity_total(r->scan->kind));
    return;
  }
  for (int64_t k = r->lead + (task - 1) * r->part; k < r->lead + task * r->part; k++) {
    ScanBlock segment = segments_of(r, k, 1);
    r->totals[k] = r->scan->kernels->total(&segment);
  }
}

static void part_task(void *context, int64_t task, int worker) {
  const SharedRow *r = context;
  int64_t first = r->lead + task * r->part;
  ScanBlock part = segments_of(r, first, r->part);
  r->scan->kernels->rows(&part, r->totals[first - 1]);
}

static Error *scan_shared_rows(const Scan *scan, int threads) {
  int64_t segments = bz_ceil_div(scan->whole.length, SEGMENT);
  Buffer *scratch = bz_scratch_new((size_t)segments * sizeof(Total));
  if (!scratch) return bz_no_memory("eval");
  /* Finding totals takes about half as long as scanning. */
  SharedRow r = {scan, .part = 2 * (segments - 1) / (2 * threads + 1), .totals = (Total *)scratch->data};
  r.lead = segments - threads * r.part;
  for (; r.row < scan->whole.outer; r.row++) {
    bz_parallel_for(threads, threads, total_task, &r);
    for (int64_t k = r.lead; k < segments - r.part; k++)
      r.totals[k] = combine_totals(scan->kind, r.totals[k - 1], r.totals[k]);
    bz_parallel_for(threads, threads, part_task, &r);
  }
  bz_unref(scratch);
  return NULL;
}

/* A segment's product of floats could overflow where the running product does not. */
static int threads_for_a_row(const Scan *scan) {
  if (!scan->kernels || scan->kind == PROD_F32 || scan->kind == PROD_F64 || scan->whole.inner > 1) return 1;
  return (int)MIN(bz_threads_for((double)scan->whole.length * WORK_PER_ITEM / 2), scan->whole.length / SEGMENT / 2);
}

Error *bz_run_scan(const Invocation *run) {
  Tensor in = bz_argument(run, 0), out = bz_output(run);
  Along along = ATTR(Along, run->core);
  ScanBlock whole = {.to = out.data, .from = in.data, .outer = 1, .length = in.shape.v[along.axis], .inner = 1};
  for (int axis = 0; axis < in.shape.n; axis++)
    if (axis != along.axis) *(axis < along.axis ? &whole.outer : &whole.inner) *= in.shape.v[axis];
  if (!bz_is_dense(in.shape, in.strides)) {
    Copy copy;
    bz_prepare_copy(&copy, in.shape, bz_itemsize(in.dtype), NULL, in.strides);
    bz_copy_all(&copy, out.data, in.data);
    whole.from = out.data;
  }
  Scan scan = describe(run->isa, along, in.dtype, whole);
  int row_threads = threads_for_a_row(&scan);
  if (row_threads >= 2 * whole.outer) return scan_shared_rows(&scan, row_threads);
  int64_t work_per_item = scan.kernels ? WORK_PER_ITEM : WORK_PER_LOG_SUM;
  scan_in_blocks(&scan, work_per_item, bz_threads_for((double)bz_product(in.shape) * (double)work_per_item));
  return NULL;
}
