/* Attention for many queries, with a running softmax (Milakov and Gimelshein, 2018). Queries lie along the lanes of
 * GEMM's tiles. So the softmax never adds across lanes, and its weights come out packed for the second product. */
#include "base/pool.h"
#include "cpu/attention.h"

#include <float.h>
#include <math.h>

enum { BLOCK_KEYS = 16 * TILE_ROWS, BLOCK_QUERIES = 96 };

/* A task's memory. Strip by strip, `queries` and `sums` have a row for each feature. */
typedef struct {
  const Attending *a;
  int64_t head, first, count, width, sum_rows;
  float *queries, *sums, *keys, *values, *scores, *peaks, *totals;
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
  return used;
}

static Query query_of(const Block *b, int64_t i) { return bz_query(b->a, b->head, b->first + MIN(i, b->count - 1)); }

/* The lanes past the last query repeat it. */
static void start(const Block *b) {
  const Attending *a = b->a;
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
  memset(b->sums, 0, (size_t)(BLOCK_QUERIES * b->sum_rows) * sizeof(float));
}

/* How many of these keys the causal mask surely hides from no query of the strip. */
static int64_t shared_keys(const Block *b, int64_t strip, int64_t first_key, int64_t keys) {
  const Attending *a = b->a;
  if (a->how.causal && a->q.shape.v[2] > a->keys) return 0;
  return MIN(MAX(bz_keys_for(a, query_of(b, strip)) - first_key, 0), keys);
}

static bool all_finite(const float *x, int64_t count) {
  int finite = 1;
  for (int64_t i = 0; i < count; i++) finite &= fabsf(x[i]) <= FLT_MAX;
  return finite;
}

/* Adds values `from` to `to` of the block, each only for the queries that see it. */
static void add_by_query(const Block *b, int64_t strip, int64_t first_key, int64_t from, int64_t to) {
  int64_t features = b->a->value_features;
  for (int64_t lane = 0; lane < b->width; lane++) {
    float *sums = b->sums + strip * b->sum_rows + lane;
    for (int64_t k = from; k < MIN(bz_values_for(b->a, query_of(b, strip + lane)) - first_key, to); k++)
      for (int64_t i = 0; i < features; i++)
        sums[i * b->width] += b->scores[k * b->width + lane] * b->values[k * features + i];
  }
}

static void attend_strip(const Block *b, int64_t strip, int64_t first_key, int64_t keys) {
  const Attending *a = b->a;
  float *sums = b->sums + strip * b->sum_rows;
  for (int64_t k = 0; k < keys; k += TILE_ROWS)
    a->gemm->tile(a->features, &(Panel){b->keys + k * a->features, a->features, 1}, b->queries + strip * a->features,
                  b->scores + k * b->width, b->width, false);
  int64_t shared = shared_keys(b, strip, first_key, keys);
  for (int64_t i = 0; (a->how.has_mask || shared < keys) && i < b->width; i++)
    bz_mask_scores(b->scores + i, b->width, a, query_of(b, strip + i), first_key, keys);
  a->kernels->exponentiate_strip(
      &(Strip){b->scores, sums, b->peaks + strip, b->totals + strip, keys, a->value_features, b->width});
  int64_t tiled =
      all_finite(b->values + shared * a->value_features, (keys - shared) * a->value_features) ? keys : shared;
  for (int64_t i = 0; tiled && i < a->value_features; i += TILE_ROWS)
    a->gemm->tile(tiled, &(Panel){b->values + i, 1, a->value_features}, b->scores, sums + i * b->width, b->width, true);
  if (tiled < keys) add_by_query(b, strip, first_key, tiled, keys);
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
