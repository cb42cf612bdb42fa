/* What the two methods of attention share. Each takes the keys a block at a time, and stores only that block's scores.
 */
#pragma once

#include "cpu/matmul/kernels.h"
#include "cpu/routines.h"
#include "prims/masking.h"

/* ---- The softmax kernels ---- */

enum { FEW_QUERIES = 8 };

/* Scores with a row for each of a few queries. A row has room for whole vectors. */
typedef struct {
  float *data;
  int64_t rows, count, step;
  float peaks[FEW_QUERIES], totals[FEW_QUERIES];
} Scores;

/* Scores with a row for each key and a lane for each query, and each query's running softmax. */
typedef struct {
  float *scores, *sums; /* `sums` has a row for each feature of the values. */
  float *peaks, *totals;
  int64_t keys, features, width;
} ScoreStrip;

typedef struct {
  bool (*has_junk)(const float *x, int64_t count); /* See prims/masking.h. */
  /* Applies a mask to whole vectors of scores. Its terms are added, or else those that are 0 hide their scores. */
  void (*apply_mask)(float *scores, const float *terms, int64_t count, bool adds);
  /* Turns scores into exp(score - peak), and fills in the totals and peaks. A peak is finite unless a score is +inf. */
  void (*exponentiate)(Scores *scores);
  /* The same down each lane. It raises the peaks as needed, and scales what was summed so far to match. */
  void (*exponentiate_strip)(const ScoreStrip *strip);
} SoftmaxKernels;

extern const SoftmaxKernels bz_softmax_portable, bz_softmax_avx2, bz_softmax_avx512, bz_softmax_neon;

/* ---- The problem ---- */

/* A head here is a head of keys and values in one member of the batch. Its queries are numbered by position, and then
 * by which of the `group` query heads that share it they belong to. */
typedef struct {
  const MatmulKernels *kernels;
  const SoftmaxKernels *softmax;
  Attention how;
  Tensor q, k, v, mask, sinks, out;
  int64_t mask_strides[4];
  int64_t heads, group, queries, keys, features, value_features;
} Problem;

typedef struct {
  int64_t member, head, position;
} Query;

static inline bool bz_adds_mask(const Problem *a) { return a->how.has_mask && a->mask.dtype != BZ_BOOL; }

Query bz_query(const Problem *a, int64_t head, int64_t number);
/* The keys or the values of a head. */
Matrix bz_head_rows(const Problem *a, Tensor t, int64_t head);
/* Writes the query as floats, times the scale. */
void bz_read_query(float *to, const Problem *a, Query q);
/* Minus infinity if there are no sinks. */
float bz_sink_of(const Problem *a, Query q);
/* How many keys a causal mask leaves the query, which may be negative. Without one, all the keys. */
int64_t bz_visible_keys(const Problem *a, Query q);
/* How many keys need a score. A query that a causal mask leaves no key averages over all of them. */
int64_t bz_keys_for(const Problem *a, Query q);
/* Whether no mask hides the key from the query. */
bool bz_sees(const Problem *a, Query q, int64_t key);
/* Whether a mask may hide any of the first `keys` from this query or a later one. */
bool bz_may_hide(const Problem *a, Query q, int64_t keys);
void bz_remove_junk(float *x, int64_t count);
/* The terms of a mask array for `count` keys from `first` on, as `apply_mask` takes them. */
void bz_read_mask(float *terms, const Problem *a, Query q, int64_t first, int64_t count);
/* Divides `sums` by `total`, in place, and stores them as the query's result. */
void bz_write_result(const Problem *a, Query q, float *sums, float total);

/* Both give false when memory runs out. */
bool bz_attend_few(const Problem *a, int threads);
bool bz_attend_many(const Problem *a, int threads);
