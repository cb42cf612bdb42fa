/* Attention for a few queries, as when a model writes one token. The keys and values are read in place. Heads alone
 * would be too few to share among threads, so each is cut into segments, whose softmaxes are merged afterwards. */
#include "base/pool.h"
#include "cpu/attention.h"

#include <math.h>

enum { SEGMENT = DOT_ROWS, SUM_ROWS = 32 };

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

static void arrange_queries(float *queries, const Attending *a, int64_t head, const Rows *k, float *scratch) {
  for (int64_t i = 0; i < a->queries; i++) {
    bz_read_query(scratch, a, bz_query(a, head, i));
    a->kernels->in_floats.arrange(queries + i * bz_arranged_length(a->features), scratch, k);
  }
}

/* Adds values `from` to `to` of the segment that starts at `first`. */
static void add_values(const Attending *a, RowSums sums, const Rows *v, int64_t first, int64_t from, int64_t to,
                       float *scratch) {
  for (sums.factors += from; from < to; from += SUM_ROWS, sums.factors += SUM_ROWS)
    a->kernels->add_rows(&sums, v, (Patch){first + from, MIN(to - from, SUM_ROWS), 0, v->length}, scratch);
}

typedef struct {
  int64_t head, number, first, count;
  Rows k, v;
} Segment;

static Segment segment_of(const Work *work, int64_t task) {
  const Attending *a = work->a;
  int64_t head = task / work->segments, number = task % work->segments, first = number * work->length;
  return (Segment){head,
                   number,
                   first,
                   MIN(a->keys - first, work->length),
                   bz_head_rows(a, a->k, head),
                   bz_head_rows(a, a->v, head)};
}

static intptr_t address_of(const Rows *rows, int64_t row) { return (intptr_t)(rows->data + row * rows->row_bytes); }

/* The values arrive while the keys are read, and the next segment's keys while the values are. */
static void run_segment(const Work *work, const Segment *s, const Segment *next, const float *queries, float *scratch) {
  const Attending *a = work->a;
  int64_t head = s->head, segment = s->number, first = s->first, count = s->count, seen[FEW_QUERIES], shared = count;
  float scores[FEW_QUERIES][DOT_STEP];
  Rows k = s->k, v = s->v;
  k.ahead = address_of(&v, first) - address_of(&k, first);
  v.ahead = address_of(&next->k, next->first) - address_of(&v, first);
  a->kernels->in_floats.dots(scores[0], &k, (Patch){first, count, 0, a->features}, queries, a->queries, scratch);
  for (int64_t i = 0; i < a->queries; i++) {
    Part *part = part_at(work, head, segment, i);
    Query q = bz_query(a, head, i);
    bz_mask_scores(scores[i], 1, a, q, first, count);
    part->total = a->kernels->exponentiate(scores[i], count, &part->peak);
    memset(part->sums, 0, (size_t)v.length * sizeof(float));
    seen[i] = MIN(MAX(bz_values_for(a, q) - first, 0), count);
    shared = MIN(shared, seen[i]);
  }
  RowSums all = {part_at(work, head, segment, 0)->sums, scores[0], a->queries, work->part_floats, DOT_STEP};
  add_values(a, all, &v, first, 0, shared, scratch);
  for (int64_t i = 0; i < a->queries; i++)
    add_values(a, (RowSums){part_at(work, head, segment, i)->sums, scores[i], .count = 1}, &v, first, shared, seen[i],
               scratch);
}

static void note_start(const Work *work, const Segment *s, int worker) {
  Stream stream = bz_stream_of(&s->k, s->first, work->a->keys - s->first);
  stream.parts[1] = bz_stream_of(&s->v, s->first, work->a->keys - s->first).parts[0];
  bz_note_stream(work->a->k.data, worker, &stream);
}

/* A thread's segments are mostly consecutive. Its first keys arrive while its queries are arranged. */
static void run_segments(void *context, Claims *claims, int worker) {
  const Work *work = context;
  const Attending *a = work->a;
  bz_prefetch_bytes(a, sizeof *a);
  float *queries = work->scratch + worker * work->scratch_each,
        *scratch = queries + a->queries * bz_arranged_length(a->features);
  bz_claim_in_batches(claims, 0);
  for (int64_t task, last = -1, head = -1; (task = bz_claim(claims)) >= 0; last = task) {
    Segment s = segment_of(work, task), next = segment_of(work, MIN(task + 1, a->heads * work->segments - 1));
    if (last < 0) note_start(work, &s, worker);
    if (last < 0 || task != last + 1) bz_prefetch_rows(&s.k, s.first);
    if (s.head != head) arrange_queries(queries, a, head = s.head, &s.k, scratch);
    run_segment(work, &s, &next, queries, scratch);
  }
}

/* Most gaps are 0, or that of no sink. */
static float weight_of(float gap) { return gap == 0 ? 1 : gap == -INFINITY ? 0 : expf(gap); }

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
  float total = weight_of(sink - peak);
  for (int64_t segment = 0; segment < work->segments; segment++) {
    const Part *part = part_at(work, head, segment, query);
    float weight = weight_of(part->peak - peak);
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
  bz_parallel_shares(threads, tasks, run_segments, &work);
  bz_prefetch_bytes(work.parts, MIN(all_parts * 4, 2 * PREFETCH_BYTES));
  bz_read_ahead(PREFETCH_BYTES);
  for (int64_t head = 0; head < a->heads; head++)
    for (int64_t i = 0; i < a->queries; i++) merge(&work, head, i);
  bz_unref(memory);
  return true;
}
