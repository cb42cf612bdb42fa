/* Attention for many queries, with a running softmax (Milakov and Gimelshein, 2018). Queries lie along the lanes of
 * GEMM's tiles. So the softmax never adds across lanes, and its weights come out packed for the second product. */
#include "cpu/attention/attention.h"
#include "threads/pool.h"

#include <float.h>
#include <math.h>

enum { BLOCK_KEYS = 16 * TILE_ROWS, BLOCK_QUERIES = 96 };

/* A task's memory. Strip by strip, `queries` and `sums` have a row for each feature. */
typedef struct {
  const Attending *a;
  int64_t head, first, count, width, sum_rows;
  float *queries, *sums, *keys, *values, *scores, *peaks, *totals;
  float *mask_rows, *terms, *value; /* The terms are laid out as the scores are. */
  Query places[BLOCK_QUERIES];
  int junk_count, junk_keys[BLOCK_KEYS];
} Block;

typedef struct {
  const Attending *a;
  int64_t blocks, floats_each;
  float *memory;
} Work;

static float *take(float *memory, int64_t *used, int64_t count) {
  *used += bz_round_up(count, 16);
  return memory ? memory + *used - bz_round_up(count, 16) : NULL;
}

/* Gives the number of floats that it takes. The last tile of values runs on past their end. */
static int64_t lay_out(Block *b, const Attending *a, float *memory) {
  int64_t used = 0;
  *b = (Block){a, .width = a->gemm->tile_columns, .sum_rows = bz_round_up(a->value_features, TILE_ROWS)};
  b->queries = take(memory, &used, BLOCK_QUERIES * a->features);
  b->sums = take(memory, &used, BLOCK_QUERIES * b->sum_rows);
  b->keys = take(memory, &used, BLOCK_KEYS * a->features);
  b->values = take(memory, &used, BLOCK_KEYS * a->value_features + TILE_ROWS);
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
  const Attending *a = b->a;
  for (int64_t i = 0; i < b->count; i++) b->places[i] = bz_query(a, b->head, b->first + i);
  for (int64_t strip = 0; strip < b->count; strip += b->width) {
    for (int64_t i = 0; i < b->width; i++) {
      Query q = query_of(b, strip + i);
      bz_read_query(b->keys + i * a->features, a, q);
      float sink = bz_sink_of(a, q);
      b->peaks[strip + i] = MAX(-FLT_MAX, sink);
      b->totals[strip + i] = sink > -INFINITY;
    }
    bz_pack((char *)(b->queries + strip * a->features), (int)b->width, (Matrix){(char *)b->keys, a->features, 1},
            BZ_F32, b->width, a->features);
  }
  memset(b->sums, 0, (size_t)(bz_round_up(b->count, b->width) * b->sum_rows) * sizeof(float));
}

/* ---- Masks ---- */

static void mask_by_array(const Block *b, int64_t strip, int64_t first_key, int64_t keys) {
  const Attending *a = b->a;
  for (int64_t lane = 0; lane < b->width; lane++)
    bz_read_mask(b->mask_rows + lane * BLOCK_KEYS, a, query_of(b, strip + lane), first_key, keys);
  bz_pack((char *)b->terms, (int)b->width, (Matrix){(char *)b->mask_rows, BLOCK_KEYS, 1}, BZ_F32, b->width, keys);
  a->kernels->apply_mask(b->scores, b->terms, keys * b->width, bz_adds_mask(a));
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
  const Attending *a = b->a;
  int64_t features = a->value_features;
  b->junk_count = 0;
  if (!bz_may_hide(a, query_of(b, 0), first_key + keys) || !a->kernels->has_junk(b->values, keys * features)) return;
  for (int k = 0; k < keys; k++) {
    if (!a->kernels->has_junk(b->values + k * features, features)) continue;
    bz_remove_junk(b->values + k * features, features);
    b->junk_keys[b->junk_count++] = k;
  }
}

/* Adds what was removed from the value of key `k` of the block, for the queries that see it. */
static void add_junk(const Block *b, int64_t strip, int64_t first_key, int64_t k) {
  const Attending *a = b->a;
  Rows values = bz_head_rows(a, a->v, b->head);
  for (int64_t lane = 0; lane < b->width; lane++) {
    if (!bz_sees(a, query_of(b, strip + lane), first_key + k)) continue;
    a->kernels->decode(b->value, 0, &values, (Patch){first_key + k, 1, 0, values.length});
    float *sums = b->sums + strip * b->sum_rows + lane, weight = b->scores[k * b->width + lane];
    for (int64_t i = 0; i < values.length; i++)
      if (bz_is_junk(b->value[i])) sums[i * b->width] += weight * b->value[i];
  }
}

/* ---- A block ---- */

static void attend_strip(const Block *b, int64_t strip, int64_t first_key, int64_t keys) {
  const Attending *a = b->a;
  float *sums = b->sums + strip * b->sum_rows;
  for (int64_t k = 0; k < keys; k += TILE_ROWS)
    a->gemm->tile(a->features, &(Panel){b->keys + k * a->features, a->features, 1}, b->queries + strip * a->features,
                  b->scores + k * b->width, b->width, false);
  if (bz_may_hide(a, query_of(b, strip), first_key + keys))
    (a->how.has_mask ? mask_by_array : mask_causally)(b, strip, first_key, keys);
  a->kernels->exponentiate_strip(
      &(Strip){b->scores, sums, b->peaks + strip, b->totals + strip, keys, a->value_features, b->width});
  for (int64_t i = 0; i < a->value_features; i += TILE_ROWS)
    a->gemm->tile(keys, &(Panel){b->values + i, 1, a->value_features}, b->scores, sums + i * b->width, b->width, true);
  for (int i = 0; i < b->junk_count && b->junk_keys[i] < keys; i++) add_junk(b, strip, first_key, b->junk_keys[i]);
}

static void finish(const Block *b) {
  const Attending *a = b->a;
  for (int64_t strip = 0; strip < b->count; strip += b->width) {
    bz_pack((char *)b->values, (int)a->value_features, (Matrix){(char *)(b->sums + strip * b->sum_rows), b->width, 1},
            BZ_F32, a->value_features, b->width);
    for (int64_t i = strip; i < MIN(strip + b->width, b->count); i++)
      bz_write_result(a, query_of(b, i), b->values + (i - strip) * a->value_features, b->totals[i]);
  }
}

/* Under a causal mask the last queries have the most to do, so they go first. */
static void run_block(void *context, int64_t task, int worker) {
  const Work *work = context;
  const Attending *a = work->a;
  Block b;
  lay_out(&b, a, work->memory + worker * work->floats_each);
  b.head = task / work->blocks;
  b.first = (work->blocks - 1 - task % work->blocks) * BLOCK_QUERIES;
  b.count = MIN(a->queries - b.first, BLOCK_QUERIES);
  start(&b);
  Rows k = bz_head_rows(a, a->k, b.head), v = bz_head_rows(a, a->v, b.head);
  for (int64_t first = 0, end = bz_keys_for(a, query_of(&b, b.count)); first < end; first += BLOCK_KEYS) {
    int64_t count = MIN(end - first, BLOCK_KEYS);
    a->kernels->decode(b.keys, k.length, &k, (Patch){first, count, 0, k.length});
    a->kernels->decode(b.values, v.length, &v, (Patch){first, count, 0, v.length});
    set_junk_aside(&b, first, count);
    for (int64_t strip = 0; strip < b.count; strip += b.width) {
      int64_t keys = MIN(bz_keys_for(a, query_of(&b, strip + b.width - 1)) - first, count);
      if (keys > 0) attend_strip(&b, strip, first, keys);
    }
  }
  finish(&b);
}

bool bz_attend_many(const Attending *a, int threads) {
  Block sample;
  Work work = {a, bz_ceil_div(a->queries, BLOCK_QUERIES), lay_out(&sample, a, NULL), NULL};
  size_t bytes = (size_t)(threads * work.floats_each) * sizeof(float);
  Buffer *memory = bz_scratch_new(bytes);
  if (!memory) return false;
  work.memory =
      memset(memory->data, 0, bytes); /* Partial tiles read past what was decoded, and stray bits may be slow. */
  bz_parallel_for(threads, a->heads * work.blocks, run_block, &work);
  bz_unref(memory);
  return true;
}
