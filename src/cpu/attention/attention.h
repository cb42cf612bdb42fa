/* What the two methods of attention share. Each works through the keys a block at a time, and keeps no score longer. */
#pragma once

#include "cpu/matmul/gemm.h"
#include "cpu/matmul/rows.h"
#include "cpu/routines.h"
#include "prims/masking.h"

/* A head here is a head of keys and values in one member of the batch. Its queries are numbered by position, and then
 * by which of the `group` query heads that share it they belong to. */
typedef struct {
  const RowKernels *kernels;
  const GemmKernels *gemm;
  Attention how;
  Tensor q, k, v, mask, sinks, out;
  int64_t mask_strides[4];
  int64_t heads, group, queries, keys, features, value_features;
} Attending;

typedef struct {
  int64_t member, head, position;
} Query;

static inline bool bz_adds_mask(const Attending *a) { return a->how.has_mask && a->mask.dtype != BZ_BOOL; }

Query bz_query(const Attending *a, int64_t head, int64_t number);
/* The keys or the values of a head. */
Rows bz_head_rows(const Attending *a, Tensor t, int64_t head);
/* Widened and scaled. */
void bz_read_query(float *to, const Attending *a, Query q);
/* Minus infinity if there are no sinks. */
float bz_sink_of(const Attending *a, Query q);
/* How many keys any causal mask leaves the query, which may be less than none. */
int64_t bz_visible_keys(const Attending *a, Query q);
/* How many keys need a score. A query that the causal mask leaves none averages over them all. */
int64_t bz_keys_for(const Attending *a, Query q);
/* Whether no mask hides the key from the query. */
bool bz_sees(const Attending *a, Query q, int64_t key);
/* Whether a mask may hide any of the first `keys` from this query or a later one. */
bool bz_may_hide(const Attending *a, Query q, int64_t keys);
void bz_remove_junk(float *x, int64_t count);
/* The terms of a mask array for `count` keys from `first` on, as `apply_mask` takes them. */
void bz_read_mask(float *terms, const Attending *a, Query q, int64_t first, int64_t count);
/* Divides `sums` by `total`, in place, and stores them as the query's result. */
void bz_write_result(const Attending *a, Query q, float *sums, float total);

/* Both give false when memory runs out. */
bool bz_attend_few(const Attending *a, int threads);
bool bz_attend_many(const Attending *a, int threads);
