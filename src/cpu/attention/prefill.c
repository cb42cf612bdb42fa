/* Attention for many queries, with a running softmax (Milakov and Gimelshein, 2018). Queries lie along the lanes of
 * GEMM's tiles. So the softmax never adds across lanes, and its weights come out packed for the second product. */
#include "cpu/attention/attention.h"
#include "cpu/loops/workspace.h"
#include "threads/pool.h"

#include <float.h>
#include <math.h>

enum { BLOCK_KEYS = 16 * MICRO_ROWS, BLOCK_QUERIES = 96 };

/* A task's memory. ScoreStrip by strip, `queries` and `sums` have a row for each feature. */
typedef struct {
  const Problem *a;
  int64_t head, first, count, width;
  float *queries, *sums, *keys, *values, *scores, *peaks, *totals;
  float *mask_rows, *terms, *value; /* The terms are laid out as the scores are. */
  Query places[BLOCK_QUERIES];
  int junk_count, junk_keys[BLOCK_KEYS];
} Block;

typedef struct {
  const Problem *a;
  int64_t blocks;
  Workspaces own;
} PrefillJob;

static float *take(float *memory, int64_t *used, int64_t count) {
  *used += bz_round_up(count, 16);
  return memory ? memory + *used - bz_round_up(count, 16) : NULL;
}

/* Divides `memory`, which may be null, among the block's arrays. Gives the number of floats that they take. */
static int64_t lay_out(Block *b, const Problem *a, float *memory) {
  int64_t used = 0;
  *b = (Block){a, .width = bz_strip_width(a->kernels, a->queries, 4)};
  b->queries = take(memory, &used, BLOCK_QUERIES * a->features);
  b->sums = take(memory, &used, BLOCK_QUERIES * a->value_features);
  b->keys = take(memory, &used, BLOCK_KEYS * a->features);
  b->values = take(memory, &used, BLOCK_KEYS * a->value_features);
  b->scores = take(memory, &used, BLOCK_KEYS * b->width);
  b->peaks = take(memory, &used, BLOCK_QUERIES);
  b->totals = take(memory, &used, BLOCK_QUERIES);
  b->mask_rows = take(memory, &used, a->how.has_mask * BLOCK_KEYS * b->width);
  b->terms = take(memory, &used, a->how.has_mask * BLOCK_KEYS * b->width);
  b->value = take(memory, &used, a->value_features);
  return used;
}

/* The lanes past the last query repeat it. */
static Query query_of(const Block *b, int64_t i) { return b->places[MIN(i, b->count - 1)]; }

static void start(Block *b) {
  const Problem *a = b->a;
  for (int64_t i = 0; i < b->count; i++) b->places[i] = bz_query(a, b->head, b->first + i);
  for (int64_t strip = 0; strip < b->count; strip += b->width) {
    for (int64_t i = 0; i < b->width; i++) {
      Query q = query_of(b, strip + i);
      bz_read_query(b->keys + i * a->features, a, q);
      float sink = bz_sink_of(a, q);
      b->peaks[strip + i] = MAX(-FLT_MAX, sink);
      b->totals[strip + i] = sink > -INFINITY;
    }
    bz_pack_strips(b->queries + strip * a->features, b->width,
                   bz_float_matrix(b->keys, b->width, a->features, a->features));
  }
  memset(b->sums, 0, (size_t)(bz_round_up(b->count, b->width) * a->value_features) * sizeof(float));
}

/* ---- Masks ---- */

static void mask_by_array(const Block *b, int64_t strip, int64_t first_key, int64_t keys) {
  const Problem *a = b->a;
  for (int64_t lane = 0; lane < b->width; lane++)
    bz_read_mask(b->mask_rows + lane * BLOCK_KEYS, a, query_of(b, strip + lane), first_key, keys);
  bz_pack_strips(b->terms, b->width, bz_float_matrix(b->mask_rows, b->width, keys, BLOCK_KEYS));
  a->softmax->apply_mask(b->scores, b->terms, keys * b->width, bz_adds_mask(a));
}

/* The queries of a strip are in order, so those from which a key is hidden come first. */
static void mask_causally(const Block *b, int64_t strip, int64_t first_key, int64_t keys) {
  for (int64_t k = 0, hidden = 0; k < keys; k++) {
    while (hidden < b->width && bz_visible_keys(b->a, query_of(b, strip + hidden)) <= first_key + k) hidden++;
    for (int64_t lane = 0; lane < hidden; lane++) b->scores[k * b->width + lane] = -FLT_MAX;
  }
}

/* Removes the junk from a block of values, so that whole tiles can be multiplied, and lists the keys that had any. */
static void set_junk_aside(Block *b, int64_t first_key, int64_t keys) {
  const Problem *a = b->a;
  int64_t features = a->value_features;
  b->junk_count = 0;
  if (!bz_may_hide(a, query_of(b, 0), first_key + keys) || !a->softmax->has_junk(b->values, keys * features)) return;
  for (int k = 0; k < keys; k++) {
    if (!a->softmax->has_junk(b->values + k * features, features)) continue;
    bz_remove_junk(b->values + k * features, features);
    b->junk_keys[b->junk_count++] = k;
  }
}

/* Adds what was removed from the value of key `k` of the block, for the queries that see it. */
static void add_junk(const Block *b, int64_t strip, int64_t first_key, int64_t k) {
  const Problem *a = b->a;
  Matrix values = bz_head_rows(a, a->v, b->head);
  for (int64_t lane = 0; lane < b->width; lane++) {
    if (!bz_sees(a, query_of(b, strip + lane), first_key + k)) continue;
    a->kernels->decode(b->value, 0, &values, (Patch){first_key + k, 1, 0, values.columns});
    float *sums = b->sums + strip * a->value_features + lane, weight = b->scores[k * b->width + lane];
    for (int64_t i = 0; i < values.columns; i++)
      if (bz_is_junk(b->value[i])) sums[i * b->width] += weight * b->value[i];
  }
}

/* ---- A block ---- */

/* `to` and `strip` have a lane for each query. */
static void multiply(const Block *b, float *to, Matrix left, const float *strip, bool adds) {
  b->a->kernels->gemm(&(Gemm){left.rows, b->width, left.columns, left.data, (const char *)strip, (char *)to,
                              left.row_stride, left.column_stride, 4 * b->width, 4 * b->width, .adds = adds});
}

static void attend_strip(const Block *b, int64_t strip, int64_t first_key, int64_t keys) {
  const Problem *a = b->a;
  float *sums = b->sums + strip * a->value_features;
  multiply(b, b->scores, bz_float_matrix(b->keys, keys, a->features, a->features), b->queries + strip * a->features,
           false);
  if (bz_may_hide(a, query_of(b, strip), first_key + keys))
    (a->how.has_mask ? mask_by_array : mask_causally)(b, strip, first_key, keys);
  a->softmax->exponentiate_strip(
      &(ScoreStrip){b->scores, sums, b->peaks + strip, b->totals + strip, keys, a->value_features, b->width});
  Matrix values = bz_float_matrix(b->values, keys, a->value_features, a->value_features);
  multiply(b, sums, bz_transposed(&values), b->scores, true);
  for (int i = 0; i < b->junk_count && b->junk_keys[i] < keys; i++) add_junk(b, strip, first_key, b->junk_keys[i]);
}

static void finish(const Block *b) {
  const Problem *a = b->a;
  for (int64_t strip = 0; strip < b->count; strip += b->width) {
    bz_transpose_into(b->values, a->value_features,
                      bz_float_matrix(b->sums + strip * a->value_features, a->value_features, b->width, b->width));
    for (int64_t i = strip; i < MIN(strip + b->width, b->count); i++)
      bz_write_result(a, query_of(b, i), b->values + (i - strip) * a->value_features, b->totals[i]);
  }
}

/* Under a causal mask the last queries have the most to do, so they go first. */
static void run_block(void *context, int64_t task, int worker) {
  const PrefillJob *job = context;
  const Problem *a = job->a;
  char *memory = WORKSPACE(&job->own, worker);
  Block b;
  lay_out(&b, a, (float *)memory);
  b.head = task / job->blocks;
  b.first = (job->blocks - 1 - task % job->blocks) * BLOCK_QUERIES;
  b.count = MIN(a->queries - b.first, BLOCK_QUERIES);
  start(&b);
  Matrix k = bz_head_rows(a, a->k, b.head), v = bz_head_rows(a, a->v, b.head);
  for (int64_t first = 0, end = bz_keys_for(a, query_of(&b, b.count)); first < end; first += BLOCK_KEYS) {
    int64_t count = MIN(end - first, BLOCK_KEYS);
    a->kernels->decode(b.keys, k.columns, &k, (Patch){first, count, 0, k.columns});
    a->kernels->decode(b.values, v.columns, &v, (Patch){first, count, 0, v.columns});
    set_junk_aside(&b, first, count);
    for (int64_t strip = 0; strip < b.count; strip += b.width) {
      int64_t keys = MIN(bz_keys_for(a, query_of(&b, strip + b.width - 1)) - first, count);
      if (keys > 0) attend_strip(&b, strip, first, keys);
    }
  }
  finish(&b);
}

bool bz_attend_many(const Problem *a, int threads) {
  Block sample;
  PrefillJob job = {a, .blocks = bz_ceil_div(a->queries, BLOCK_QUERIES)};
  if (!bz_reserve_workspaces(&job.own, threads, 4 * lay_out(&sample, a, NULL))) return false;
  bz_parallel_for(threads, a->heads * job.blocks, run_block, &job);
  bz_unref(job.own.buffer);
  return true;
}
