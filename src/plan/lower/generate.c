/* Arrays that a loop computes from its position alone: iota, and random bits. */
#include "plan/lower/values.h"

int bz_lower_iota(const Provenance *at, Op op) {
  int position = bz_add_position(at, op.dtype, op.shape, 0, (const int64_t[]){1});
  return bz_add_element(at, &bz_prim_same, op.dtype, op.shape, INTS(position));
}

/* One of the two words of each key, repeated along the axes of `shape` that follow the batch of keys. */
static int add_key_word(const Provenance *at, int keys, Ints shape, int word) {
  const Value *v = bz_value(at->p, keys);
  int batch = v->op.shape.n - 1;
  int64_t strides[BZ_MAX_RANK] = {0}, offset = word * v->layout.strides[batch];
  memcpy(strides, v->layout.strides, (size_t)batch * sizeof *strides);
  int id = bz_add_view_of(at, keys, bz_distinct_shape(at->p->arena, shape, strides), strides);
  bz_value(at->p, id)->layout.offset += offset;
  return id;
}

static int add_words(const Provenance *at, Op op, int batch, int64_t count) {
  int keys = op.inputs.v[0];
  Ints drawn = bz_sublist(op.shape, batch, op.shape.n);
  int64_t strides[BZ_MAX_RANK];
  bz_dense_strides(drawn, strides);
  int first = add_key_word(at, keys, op.shape, 0), second = add_key_word(at, keys, op.shape, 1);
  Dtype numbers = count <= UINT32_MAX ? BZ_U32 : BZ_U64;
  int number = bz_add_position(at, numbers, drawn, 0, strides);
  return bz_add_element(at, op.prim, BZ_U32, op.shape, INTS(first, second, number, bz_add_number(at, numbers, count)));
}

/* Narrower items are the first bytes of each key's words. Those lie along one axis, or two if they are too many. */
int bz_lower_random_bits(const Provenance *at, Op op) {
  int batch = bz_value(at->p, op.inputs.v[0])->op.shape.n - 1, per_word = 4 / bz_itemsize(op.dtype), rank = batch;
  Ints drawn = bz_sublist(op.shape, batch, op.shape.n);
  int64_t count = bz_ceil_div(bz_product(drawn), per_word), rows = MAX(bz_ceil_div(count, INT_MAX), 1);
  if (per_word == 1) return add_words(at, op, batch, count);
  int *extents = ARENA_NEW(at->p->arena, int, batch + 3);
  memcpy(extents, op.shape.v, (size_t)batch * sizeof *extents);
  if (rows > 1) extents[rank++] = (int)rows;
  extents[rank++] = (int)bz_ceil_div(count, rows);
  extents[rank] = per_word;
  int words = add_words(at, (Op){op.prim, .shape = {extents, rank}, op.inputs}, batch, count);
  int items = bz_add_bytes_of(at, words, op.dtype, (Ints){extents, rank + 1});
  int64_t strides[BZ_MAX_RANK];
  memcpy(strides, bz_value(at->p, items)->layout.strides, (size_t)batch * sizeof *strides);
  bz_dense_strides(drawn, strides + batch);
  return bz_add_view_of(at, items, op.shape, strides);
}
