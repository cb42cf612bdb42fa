/* Attention for a few queries, as when a model writes one token. The keys and values are read in place. Heads alone
 * would be too few to share among threads, so each is cut into segments, whose softmaxes are merged afterwards. */
#include "base/pool.h"
#include "cpu/attention.h"

#include <math.h>

enum { SEGMENT = 128, SUM_ROWS = 32 };

/* One query's softmax over one segment. */
typedef struct {
  float peak, total;
  float sums[];
} Part;

typedef struct {
  const Attending *a;
  int64_t segments, length, part_floats, scratch_each;
  float *parts, *scratch;
} Work;

static Part *part_at(const Work *work, int64_t head, int64_t segment, int64_t query) {
  return (Part *)(work->parts + ((head * work->segments + segment) * work->a->queries + query) * work->part_floats);
}

static void prefetch_values(const Rows *v, Patch keys) {
  for (int64_t row = keys.row; v->step == 1 && row < keys.row + keys.rows; row++)
    bz_prefetch_bytes(v->data + row * v->row_bytes, v->length * bz_itemsize(v->dtype));
}

/* The values arrive meanwhile. */
static void score(float scores[][SEGMENT], const Attending *a, int64_t head, Patch keys, float *scratch) {
  Rows k = bz_head_rows(a, a->k, head), v = bz_head_rows(a, a->v, head);
  bz_prefetch_rows(&k, keys.row);
  float *queries = scratch, out[FEW_QUERIES * DOT_STEP];
  scratch += a->queries * bz_arranged_length(a->features);
  for (int64_t i = 0; i < a->queries; i++) {
    bz_read_query(scratch, a, bz_query(a, head, i));
    a->kernels->arrange(queries + i * bz_arranged_length(a->features), scratch, &k);
  }
  for (int64_t done = 0; done < keys.rows; done += DOT_ROWS) {
    Patch some = {keys.row + done, MIN(keys.rows - done, DOT_ROWS), 0, a->features};
    prefetch_values(&v, some);
    a->kernels->dots(out, &k, some, queries, a->queries, scratch);
    for (int64_t i = 0; i < a->queries; i++) memcpy(&scores[i][done], out + i * DOT_STEP, DOT_ROWS * sizeof(float));
  }
}

static void run_segment(void *context, int64_t task, int worker) {
  const Work *work = context;
  const Attending *a = work->a;
  int64_t head = task / work->segments, segment = task % work->segments;
  int64_t first = segment * work->length, count = MIN(a->keys - first, work->length);
  float scores[FEW_QUERIES][SEGMENT], *scratch = work->scratch + worker * work->scratch_each;
  Rows v = bz_head_rows(a, a->v, head);
  score(scores, a, head, (Patch){.row = first, .rows = count}, scratch);
  for (int64_t i = 0; i < a->queries; i++) {
    Part *part = part_at(work, head, segment, i);
    Query q = bz_query(a, head, i);
    bz_mask_scores(scores[i], 1, a, q, first, count);
    part->total = a->kernels->exponentiate(scores[i], count, &part->peak);
    memset(part->sums, 0, (size_t)v.length * sizeof(float));
    for (int64_t done = 0, seen = MIN(bz_values_for(a, q) - first, count); done < seen; done += SUM_ROWS)
      a->kernels->add_rows(part->sums, &v, (Patch){first + done, MIN(seen - done, SUM_ROWS), 0, v.length},
                           &scores[i][done], scratch);
  }
}

static void add_scaled(float *restrict to, const float *from, float weight, int64_t count) {
  for (int64_t i = 0; i < count; i++) to[i] += weight * from[i];
}

static void merge(const Work *work, int64_t head, int64_t query) {
  const Attending *a = work->a;
  Query q = bz_query(a, head, query);
  float sink = bz_sink_of(a, q), peak = sink,
        *sums = memset(work->scratch, 0, (size_t)a->value_features * sizeof(float));
  for (int64_t segment = 0; segment < work->segments; segment++)
    peak = MAX(peak, part_at(work, head, segment, query)->peak);
  float total = expf(sink - peak);
  for (int64_t segment = 0; segment < work->segments; segment++) {
    const Part *part = part_at(work, head, segment, query);
    float weight = expf(part->peak - peak);
    total += weight * part->total;
    add_scaled(sums, part->sums, weight, a->value_features);
  }
  bz_write_result(a, q, sums, total);
}

bool bz_attend_few(const Attending *a, int threads) {
  int64_t segments = bz_ceil_div(a->keys, SEGMENT), length = bz_round_up(bz_ceil_div(a->keys, segments), 4);
  Work work = {a, segments, length, bz_round_up(2 + a->value_features, 16),
               .scratch_each = a->queries * bz_arranged_length(a->features) + bz_dots_scratch(a->features) +
                               SUM_ROWS * a->value_features};
  int64_t tasks = a->heads * work.segments, all_parts = tasks * a->queries * work.part_floats;
  Buffer *memory = bz_scratch_new((size_t)(all_parts + threads * work.scratch_each) * sizeof(float));
  if (!memory) return false;
  work.parts = (float *)memory->data;
  work.scratch = work.parts + all_parts;
  bz_parallel_for(threads, tasks, run_segment, &work);
  bz_prefetch_bytes(work.parts, MIN(all_parts * 4, 4 * PREFETCH_BYTES));
  for (int64_t i = 0; i < a->heads * a->queries; i++) merge(&work, i / a->queries, i % a->queries);
  bz_unref(memory);
  return true;
}
