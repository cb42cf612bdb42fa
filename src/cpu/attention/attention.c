/* The attention routine: its operands, its masks, and the choice of method. */
#include "cpu/attention/attention.h"

#include "threads/pool.h"

#include <float.h>
#include <math.h>

enum { WORK_PER_MULTIPLY = 3 }; /* With its share of the widening and the softmax. */

Query bz_query(const Problem *a, int64_t head, int64_t number) {
  int64_t own_heads = a->k.shape.v[1];
  return (Query){head / own_heads, head % own_heads * a->group + number % a->group, number / a->group};
}

static char *row_of(Tensor t, const int64_t *strides, Query q) {
  return t.data + (q.member * strides[0] + q.head * strides[1] + q.position * strides[2]) * bz_itemsize(t.dtype);
}

/* So many rows of an array's last two axes, from the query's own. */
static Matrix rows_from(Tensor t, const int64_t *strides, Query q, int64_t rows, int64_t columns) {
  int64_t size = bz_itemsize(t.dtype);
  return (Matrix){row_of(t, strides, q), rows, columns, strides[2] * size, strides[3] * size, .dtype = t.dtype};
}

Matrix bz_head_rows(const Problem *a, Tensor t, int64_t head) {
  Query first = {head / t.shape.v[1], head % t.shape.v[1], 0};
  return rows_from(t, t.strides, first, t.shape.v[2], t.shape.v[3]);
}

void bz_read_query(float *to, const Problem *a, Query q) {
  Matrix row = rows_from(a->q, a->q.strides, q, 1, a->features);
  a->kernels->decode(to, 0, &row, (Patch){0, 1, 0, a->features});
  a->kernels->rescale(to, a->features, a->how.scale);
}

float bz_sink_of(const Problem *a, Query q) {
  return a->how.has_sinks ? ((const float *)a->sinks.data)[q.head * a->sinks.strides[0]] : -INFINITY;
}

int64_t bz_visible_keys(const Problem *a, Query q) {
  return a->how.causal ? q.position + 1 + a->keys - a->q.shape.v[2] : a->keys;
}

int64_t bz_keys_for(const Problem *a, Query q) { return a->q.shape.v[2] > a->keys ? a->keys : bz_visible_keys(a, q); }

void bz_read_mask(float *restrict terms, const Problem *a, Query q, int64_t first, int64_t count) {
  Matrix mask = rows_from(a->mask, a->mask_strides, q, 1, a->keys);
  const uint8_t *flags = (const uint8_t *)mask.data + first * mask.column_stride;
  if (bz_adds_mask(a))
    a->kernels->decode(terms, 0, &mask, (Patch){0, 1, first, count});
  else if (mask.column_stride == 1) /* This loop is vectorised. */
    for (int64_t i = 0; i < count; i++) terms[i] = flags[i];
  else
    for (int64_t i = 0; i < count; i++) terms[i] = flags[i * mask.column_stride];
}

bool bz_sees(const Problem *a, Query q, int64_t key) {
  if (!a->how.has_mask) return key < bz_visible_keys(a, q) || bz_visible_keys(a, q) <= 0;
  float term;
  bz_read_mask(&term, a, q, key, 1);
  return bz_adds_mask(a) ? !(term <= BZ_HIDING_TERM) : term != 0;
}

bool bz_may_hide(const Problem *a, Query q, int64_t keys) { return a->how.has_mask || bz_visible_keys(a, q) < keys; }

void bz_remove_junk(float *x, int64_t count) {
  for (int64_t i = 0; i < count; i++) x[i] = bz_is_junk(x[i]) ? 0 : x[i];
}

void bz_write_result(const Problem *a, Query q, float *sums, float total) {
  a->kernels->rescale(sums, a->value_features, 1 / total);
  a->kernels->encode(row_of(a->out, a->out.strides, q), a->out.dtype, sums, a->value_features);
}

static Problem describe(const Invocation *run) {
  Problem a = {bz_matmul_kernels(run->isa),
               BY_ISA(run->isa, &bz_softmax_portable, &bz_softmax_avx2, &bz_softmax_avx512, &bz_softmax_neon),
               ATTR(Attention, run->core),
               bz_argument(run, 0),
               bz_argument(run, 1),
               bz_argument(run, 2),
               .out = bz_output(run)};
  if (a.how.has_mask) a.mask = bz_argument(run, 3);
  if (a.how.has_sinks) a.sinks = bz_argument(run, 3 + a.how.has_mask);
  bz_broadcast_strides(a.mask.shape, a.mask.strides, 4, a.mask_strides);
  a.heads = (int64_t)a.k.shape.v[0] * a.k.shape.v[1];
  a.group = a.q.shape.v[1] / a.k.shape.v[1];
  a.queries = a.group * a.q.shape.v[2];
  a.keys = a.k.shape.v[2];
  a.features = a.k.shape.v[3];
  a.value_features = a.v.shape.v[3];
  return a;
}

Error *bz_run_attention(const Invocation *run) {
  Problem a = describe(run);
  if (a.keys == 0) {
    memset(a.out.data, 0, (size_t)(bz_product(a.out.shape) * bz_itemsize(a.out.dtype)));
    return NULL;
  }
  double work = (double)(a.heads * (a.queries + 1)) * (double)a.keys * (double)(a.features + a.value_features);
  int threads = bz_threads_for(work * WORK_PER_MULTIPLY);
  return (a.queries <= FEW_QUERIES ? bz_attend_few : bz_attend_many)(&a, threads) ? NULL : bz_no_memory("attention");
}
