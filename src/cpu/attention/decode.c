/* Attention for a few queries, as when a model writes one token. The keys and values are read in place. Heads alone
 * would be too few to share among threads, so each is cut into segments. The thread that finishes a head's last segment
 * merges them all (flash decoding). */
#include "cpu/attention/attention.h"
#include "threads/pool.h"

#include <float.h>

enum { SEGMENT = 128, SUM_ROWS = 64 };

/* A part is one query's partial result for one segment: the weighted sums of the values, and then these two floats. */
enum { PEAK, TOTAL, PART_EXTRA };

typedef struct {
  _Alignas(CACHE_LINE) _Atomic int64_t segments;
} Pending;

typedef struct {
  const Problem *a;
  int64_t segments, length, part_floats, scratch_each;
  Pending *pending; /* For each head. */
  float *parts, *scratch;
} DecodeJob;

/* What a thread keeps while it stays with one head. */
typedef struct {
  int64_t number;
  Matrix k, v;
  const char *next_keys; /* Those of the head after it. */
  Query queries[FEW_QUERIES];
  float *parts, *scores, *packed, *scratch;
} Head;

static float *part_at(const DecodeJob *job, const Head *h, int64_t segment, int64_t query) {
  return h->parts + (segment * job->a->queries + query) * job->part_floats;
}

static void enter_head(Head *h, const DecodeJob *job, int64_t number) {
  const Problem *a = job->a;
  h->number = number;
  h->k = bz_head_rows(a, a->k, number);
  h->v = bz_head_rows(a, a->v, number);
  h->next_keys = bz_head_rows(a, a->k, MIN(number + 1, a->heads - 1)).data;
  h->parts = job->parts + number * job->segments * a->queries * job->part_floats;
}

static void pack_queries(Head *h, const Problem *a) {
  for (int64_t i = 0; i < a->queries; i++) {
    h->queries[i] = bz_query(a, h->number, i);
    bz_read_query(h->scratch + i * a->features, a, h->queries[i]);
  }
  for (int64_t i = 0; i < a->queries; i++)
    a->kernels->pack_row(h->packed + i * bz_packed_length(a->features), h->scratch + i * a->features, &h->k);
}

/* ---- A segment ---- */

/* Adds the values of the segment that starts at key `first`, each times its weight, to the queries' parts. */
static void add_values(const Problem *a, const Head *h, RowSums sums, int64_t first, int64_t count) {
  for (int64_t done = 0; done < count; done += SUM_ROWS, sums.factors += SUM_ROWS)
    a->kernels->add_rows(&sums, &h->v, (Patch){first + done, MIN(count - done, SUM_ROWS), 0, h->v.columns}, h->scratch);
}

/* The same, a query at a time, with copies of the values from which its hidden junk is removed. */
static void add_values_without_junk(const Problem *a, const Head *h, RowSums sums, int64_t first, int64_t count) {
  int64_t features = a->value_features;
  Matrix copy = bz_float_matrix(h->scratch, SUM_ROWS, features, features);
  for (int64_t i = 0; i < sums.count; i++)
    for (int64_t done = 0; done < count; done += SUM_ROWS) {
      int64_t rows = MIN(count - done, SUM_ROWS);
      a->kernels->decode(h->scratch, features, &h->v, (Patch){first + done, rows, 0, features});
      for (int64_t k = 0; k < rows; k++)
        if (!bz_sees(a, h->queries[i], first + done + k)) bz_remove_junk(h->scratch + k * features, features);
      RowSums one = {sums.out + i * sums.out_step, sums.factors + i * sums.factors_step + done, .count = 1};
      a->kernels->add_rows(&one, &copy, (Patch){0, rows, 0, features}, NULL);
    }
}

static intptr_t address_of(const Matrix *rows, int64_t row) { return (intptr_t)(rows->data + row * rows->row_stride); }

/* The values arrive while the keys are read, and the next segment's keys while the values are. */
static void aim_prefetches(Head *h, int64_t first, int64_t end, int64_t keys) {
  h->k.prefetch_offset = address_of(&h->v, first) - address_of(&h->k, first);
  h->v.prefetch_offset = (end < keys ? address_of(&h->k, end) : (intptr_t)h->next_keys) - address_of(&h->v, first);
}

static void mask_scores(float *scores, const Problem *a, Query q, int64_t first, int64_t count) {
  for (int64_t i = MAX(bz_visible_keys(a, q) - first, 0); i < count; i++) scores[i] = -FLT_MAX;
  if (!a->how.has_mask) return;
  _Alignas(CACHE_LINE) float terms[SEGMENT] = {0};
  bz_read_mask(terms, a, q, first, count);
  a->softmax->apply_mask(scores, terms, count, bz_adds_mask(a));
}

static void score_segment(Scores *scores, const Problem *a, const Head *h, int64_t first) {
  Patch keys = {first, scores->count, 0, a->features};
  a->kernels->dots(scores->data, &h->k, keys, h->packed, a->queries, h->scratch);
  for (int64_t i = 0; i < a->queries; i++)
    mask_scores(scores->data + i * scores->step, a, h->queries[i], first, scores->count);
  a->softmax->exponentiate(scores);
}

/* A hidden value that is not finite spoils the sums even at a weight of 0. They are then made again without it. */
static void run_segment(const DecodeJob *job, Head *h, int64_t segment) {
  const Problem *a = job->a;
  int64_t first = segment * job->length, count = MIN(a->keys - first, job->length);
  Scores scores = {h->scores, a->queries, count, .step = DOT_STEP};
  RowSums sums = {part_at(job, h, segment, 0), h->scores, a->queries, job->part_floats, DOT_STEP};
  int64_t floats = sums.count * sums.out_step;
  aim_prefetches(h, first, first + count, a->keys);
  memset(sums.out, 0, (size_t)floats * sizeof(float));
  score_segment(&scores, a, h, first);
  add_values(a, h, sums, first, count);
  if (bz_may_hide(a, h->queries[0], first + count) && a->softmax->has_junk(sums.out, floats)) {
    memset(sums.out, 0, (size_t)floats * sizeof(float));
    add_values_without_junk(a, h, sums, first, count);
  }
  for (int64_t i = 0; i < a->queries; i++) {
    float *extra = part_at(job, h, segment, i) + a->value_features;
    extra[PEAK] = scores.peaks[i];
    extra[TOTAL] = scores.totals[i];
  }
}

/* ---- Merging ---- */

static int64_t weight_floats(int64_t segments) { return bz_round_up(segments + 1, 16); }

/* The last weight is the sink's. */
static void write_merged(const DecodeJob *job, const Head *h, int64_t query, const float *weights, float *sums) {
  const Problem *a = job->a;
  float total = weights[job->segments];
  for (int64_t i = 0; i < job->segments; i++)
    total += weights[i] * part_at(job, h, i, query)[a->value_features + TOTAL];
  Matrix parts =
      bz_float_matrix(part_at(job, h, 0, query), job->segments, a->value_features, a->queries * job->part_floats);
  memset(sums, 0, (size_t)parts.columns * sizeof(float));
  a->kernels->add_rows(&(RowSums){sums, weights, .count = 1}, &parts, (Patch){0, job->segments, 0, parts.columns},
                       NULL);
  bz_write_result(a, h->queries[query], sums, total);
}

/* The parts' peaks and the sink are the scores of one more softmax, whose values are the parts. */
static void merge(const DecodeJob *job, const Head *h) {
  const Problem *a = job->a;
  Scores s = {h->scratch, a->queries, job->segments + 1, .step = weight_floats(job->segments)};
  for (int64_t query = 0; query < s.rows; query++) {
    float *row = s.data + query * s.step;
    for (int64_t i = 0; i < job->segments; i++) row[i] = part_at(job, h, i, query)[a->value_features + PEAK];
    row[job->segments] = bz_sink_of(a, h->queries[query]);
  }
  a->softmax->exponentiate(&s);
  for (int64_t query = 0; query < s.rows; query++)
    write_merged(job, h, query, s.data + query * s.step, s.data + s.rows * s.step);
}

static void leave_head(const DecodeJob *job, const Head *h, int64_t segments_done) {
  _Atomic int64_t *pending = &job->pending[h->number].segments;
  if (segments_done == job->segments || atomic_fetch_sub(pending, segments_done) == segments_done) merge(job, h);
}

/* ---- Sharing out the segments ---- */

static int64_t score_floats(const Problem *a) {
  return bz_round_up((a->queries - 1) * DOT_STEP + SEGMENT + DOT_SLACK, 16);
}

/* A thread's segments are mostly consecutive. Its first keys arrive while its queries are packed. */
static void run_segments(void *context, Claims *claims, int worker) {
  const DecodeJob *job = context;
  const Problem *a = job->a;
  bz_prefetch_bytes(a, sizeof *a);
  Head h = {.scores = job->scratch + worker * job->scratch_each};
  h.packed = h.scores + score_floats(a);
  h.scratch = h.packed + a->queries * bz_packed_length(a->features);
  bz_claim_in_batches(claims, 0, 0);
  for (int64_t task = bz_claim(claims), last = -1; task >= 0;) {
    enter_head(&h, job, task / job->segments);
    int64_t start = h.number * job->segments, done = 0;
    for (; task >= start && task < start + job->segments; last = task, task = bz_claim(claims), done++) {
      if (last < 0 || task != last + 1) bz_prefetch_rows(&h.k, (task - start) * job->length);
      if (done == 0) pack_queries(&h, a);
      run_segment(job, &h, task - start);
    }
    leave_head(job, &h, done);
  }
}

/* For the scores and the packed queries, and then for whichever stage needs most. */
static int64_t scratch_floats(const Problem *a, int64_t segments) {
  int64_t for_keys = MAX(a->queries * a->features, bz_dots_scratch(a->features));
  int64_t for_values =
      a->v.strides[3] == 1 && !bz_may_hide(a, bz_query(a, 0, 0), a->keys) ? 0 : SUM_ROWS * a->value_features;
  int64_t for_merging = a->queries * weight_floats(segments) + a->value_features;
  return score_floats(a) + a->queries * bz_packed_length(a->features) +
         bz_round_up(MAX(MAX(for_keys, for_values), for_merging), 16);
}

bool bz_attend_few(const Problem *a, int threads) {
  int64_t segments = bz_ceil_div(a->keys, SEGMENT), length = bz_round_up(bz_ceil_div(a->keys, segments), 4);
  DecodeJob job = {a, segments, length, bz_round_up(a->value_features + PART_EXTRA, 16),
                   .scratch_each = scratch_floats(a, segments)};
  int64_t tasks = a->heads * segments, all_parts = tasks * a->queries * job.part_floats;
  Buffer *memory = bz_scratch_new((size_t)a->heads * sizeof(Pending) +
                                  (size_t)(all_parts + threads * job.scratch_each) * sizeof(float));
  if (!memory) return false;
  job.pending = (Pending *)memory->data;
  job.parts = (float *)(job.pending + a->heads);
  job.scratch = job.parts + all_parts;
  for (int64_t head = 0; head < a->heads; head++) atomic_init(&job.pending[head].segments, segments);
  bz_parallel_shares(threads, tasks, run_segments, &job);
  bz_unref(memory);
  return true;
}
