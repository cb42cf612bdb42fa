/* The kernels that multiply a few vectors by stored rows, which they read in place.
 *
 * A chunk of a row is eight 32-bit words, and a word may hold several items. Putting those in order would cost more
 * than multiplying them. So the vector is rearranged instead, once: item j of every word comes out with one mask, and
 * whatever power of two that leaves on it has been divided out of the vector. */
#pragma once

#include "cpu/decode_kernels.h"

typedef enum { AS_DECODED, AS_FLOAT32, AS_FLOAT16, AS_BFLOAT16, AS_AFFINE4, AS_AFFINE8, AS_FP4 } Reading;

enum { AT_ONCE = 4, PREFETCH_BYTES = 2048 };

TEMPLATE int items_per_word(Reading r) {
  return r == AS_AFFINE4 || r == AS_FP4 ? 8 : r == AS_AFFINE8 ? 4 : r == AS_BFLOAT16 ? 2 : 1;
}
TEMPLATE bool has_biases(Reading r) { return r == AS_AFFINE4 || r == AS_AFFINE8; }
TEMPLATE int chunk_bytes(Reading r) { return r == AS_FLOAT16 ? 16 : 32; }

static Reading reading_of(const Rows *w) {
  Format f = w->format;
  Reading r = AS_DECODED;
  if (f.coding == CODING_PLAIN && w->step == 1)
    r = w->dtype == BZ_BF16 ? AS_BFLOAT16 : w->dtype == BZ_F16 ? AS_FLOAT16 : AS_FLOAT32;
  if (f.coding != CODING_PLAIN && f.bits == 4) r = f.coding == CODING_AFFINE ? AS_AFFINE4 : AS_FP4;
  if (f.coding == CODING_AFFINE && f.bits == 8) r = AS_AFFINE8;
  return w->length % (LANES * (int64_t)items_per_word(r)) ? AS_DECODED : r;
}

/* ---- Items, and the vector that meets them ---- */

/* Item j of each word of a chunk, times `factor_of` it. */
TEMPLATE Floats items_of(const char *chunk, int j, Reading r) {
  static const int8_t doubled_e2m1[] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};
  if (r == AS_FLOAT32 || r == AS_FLOAT16) return load_as(chunk, r == AS_FLOAT16 ? BZ_F16 : BZ_F32);
  Words w = load_words(chunk);
  if (r == AS_BFLOAT16) return (Floats)(j ? w & 0xffff0000 : w << 16);
  if (r == AS_FP4) return to_floats(byte_on_top(look_up_bytes(w >> j % 2 * 4 & 0x0f0f0f0f, doubled_e2m1), j / 2));
  int bits = 32 / items_per_word(r);
  return to_floats(j == items_per_word(r) - 1 ? w >> (32 - bits) : w & ((1u << bits) - 1) << j * bits);
}

TEMPLATE float factor_of(int j, Reading r) {
  if (r == AS_FP4) return 0x1p25f;
  return has_biases(r) && j < items_per_word(r) - 1 ? (float)(1 << j * (32 / items_per_word(r))) : 1;
}

/* With biases, each chunk is followed by what they multiply: the sum for each word. */
TEMPLATE void arrange_as(float *to, const float *from, int64_t length, Reading r) {
  int64_t n = items_per_word(r);
  for (const float *end = from + length; from < end; from += LANES * n) {
    Floats sums = {0};
    UNROLLED for (int j = 0; j < n; j++, to += LANES) {
      const float *x = from + j;
      Floats items = {x[0], x[n], x[2 * n], x[3 * n], x[4 * n], x[5 * n], x[6 * n], x[7 * n]};
      sums += items;
      store(to, items * (1 / factor_of(j, r)));
    }
    if (has_biases(r)) store(to, sums);
    if (has_biases(r)) to += LANES;
  }
}

static void arrange(float *to, const float *from, const Rows *w) {
  switch (reading_of(w)) {
  case AS_BFLOAT16: arrange_as(to, from, w->length, AS_BFLOAT16); break;
  case AS_AFFINE4: arrange_as(to, from, w->length, AS_AFFINE4); break;
  case AS_AFFINE8: arrange_as(to, from, w->length, AS_AFFINE8); break;
  case AS_FP4: arrange_as(to, from, w->length, AS_FP4); break;
  default: memcpy(to, from, (size_t)w->length * sizeof(float));
  }
}

/* ---- Dot products ---- */

typedef struct {
  const char *data;
  const float *scales, *biases;
  int64_t rows, row_bytes, length;
  int group_shift;
} Block;

/* AT_ONCE rows from `first` on, of which those past the block repeat its last. A group spans `words` words, or at
 * least that many if it is LANES. */
TEMPLATE void dot_rows(float *out, const Block *b, int64_t first, const float *x, Reading r, int words) {
  const char *rows[AT_ONCE], *ahead = b->data + (first + AT_ONCE) * b->row_bytes + PREFETCH_BYTES;
  int64_t groups[AT_ONCE], n = items_per_word(r);
  Floats totals[AT_ONCE] = {{0}};
  UNROLLED for (int i = 0; i < AT_ONCE; i++) {
    rows[i] = b->data + MIN(first + i, b->rows - 1) * b->row_bytes;
    groups[i] = MIN(first + i, b->rows - 1) * (b->length >> b->group_shift);
  }
  for (int64_t k = 0, at = 0; k < b->length; k += LANES * n, at += chunk_bytes(r), x += LANES * (n + has_biases(r))) {
    __builtin_prefetch(ahead + at * AT_ONCE);
    __builtin_prefetch(ahead + at * AT_ONCE + CACHE_LINE);
    Floats sums[AT_ONCE];
    UNROLLED for (int j = 0; j < n; j++) {
      UNROLLED for (int i = 0; i < AT_ONCE; i++) {
        Floats items = items_of(rows[i] + at, j, r), vector = load(x + (ptrdiff_t)j * LANES);
        sums[i] = j == 0 && r >= AS_AFFINE4 ? items * vector : multiply_add(items, vector, j ? sums[i] : totals[i]);
      }
    }
    UNROLLED for (int i = 0; i < AT_ONCE; i++) {
      int64_t group = groups[i] + (k >> b->group_shift);
      totals[i] = r >= AS_AFFINE4 ? multiply_add(sums[i], load_repeated(b->scales + group, words), totals[i]) : sums[i];
      if (has_biases(r))
        totals[i] = multiply_add(load(x + n * LANES), load_repeated(b->biases + group, words), totals[i]);
    }
  }
  store_sums(out + first, totals);
}

TEMPLATE void dots_as(float *out, const Block *b, const float *vectors, int64_t count, Reading r, int words) {
  for (int64_t first = 0; first < b->rows; first += AT_ONCE)
    for (int64_t v = 0; v < count; v++)
      dot_rows(out + v * DOT_ROWS, b, first, vectors + v * bz_arranged_length(b->length), r, words);
}

/* For any other rows: they are decoded a few at a time. */
static void dots_of_decoded(float *out, const Rows *w, Patch patch, const float *vectors, int64_t count,
                            float *scratch) {
  int64_t whole = w->length - w->length % LANES;
  for (int64_t first = 0; first < patch.rows; first += AT_ONCE) {
    Block b = {(char *)scratch, .rows = MIN(patch.rows - first, AT_ONCE), .row_bytes = w->length * 4, .length = whole};
    decode(scratch, w->length, w, (Patch){patch.row + first, b.rows, 0, w->length});
    for (int64_t v = 0; v < count; v++) {
      const float *x = vectors + v * bz_arranged_length(w->length);
      float *sums = out + v * DOT_ROWS + first;
      dot_rows(sums, &b, 0, x, AS_FLOAT32, LANES);
      for (int64_t i = 0; i < b.rows; i++)
        for (int64_t k = whole; k < w->length; k++) sums[i] += scratch[i * w->length + k] * x[k];
    }
  }
}

static void widen_groups(Block *b, const Rows *w, Patch patch, float *scratch) {
  b->group_shift = __builtin_ctz((unsigned)w->format.group);
  int64_t groups = w->length >> b->group_shift, first = patch.row * groups, count = patch.rows * groups;
  int64_t size = w->biases ? size_of(w->dtype) : 1;
  for (int64_t at = (first + count) * size; at < (first + 2 * count) * size; at += CACHE_LINE) {
    __builtin_prefetch(w->scales + at);
    if (w->biases) __builtin_prefetch(w->biases + at);
  }
  widen_scales(scratch, w, first, count);
  widen_biases(scratch + count, w, first, count);
  b->scales = scratch;
  b->biases = scratch + count;
}

static void dots(float *out, const Rows *w, Patch patch, const float *vectors, int64_t count, float *scratch) {
  Block b = {w->data + patch.row * w->row_bytes, .rows = patch.rows, .row_bytes = w->row_bytes, .length = w->length};
  Reading r = reading_of(w);
  int group = w->format.group;
  if (r >= AS_AFFINE4) widen_groups(&b, w, patch, scratch);
  switch (r) {
  case AS_FLOAT32: dots_as(out, &b, vectors, count, AS_FLOAT32, LANES); break;
  case AS_FLOAT16: dots_as(out, &b, vectors, count, AS_FLOAT16, LANES); break;
  case AS_BFLOAT16: dots_as(out, &b, vectors, count, AS_BFLOAT16, LANES); break;
  case AS_AFFINE8: dots_as(out, &b, vectors, count, AS_AFFINE8, LANES); break;
  case AS_AFFINE4:
    group == 32 ? dots_as(out, &b, vectors, count, AS_AFFINE4, 4) : dots_as(out, &b, vectors, count, AS_AFFINE4, LANES);
    break;
  case AS_FP4:
    group == 32 ? dots_as(out, &b, vectors, count, AS_FP4, 4) : dots_as(out, &b, vectors, count, AS_FP4, 2);
    break;
  default: dots_of_decoded(out, w, patch, vectors, count, scratch);
  }
}

/* ---- Sums of rows ---- */

TEMPLATE void add_columns(float *out, const char *from, const Rows *w, int64_t rows, const float *factors, Dtype dtype,
                          int vectors) {
  Floats sums[8] = {{0}};
  for (int64_t k = 0; k < rows; k++, from += w->row_bytes)
    UNROLLED for (int64_t v = 0; v < vectors; v++) sums[v] =
        multiply_add(load_as(from + v * LANES * size_of(dtype), dtype), splat(factors[k]), sums[v]);
  UNROLLED for (int64_t v = 0; v < vectors; v++) store(out + v * LANES, load(out + v * LANES) + sums[v]);
}

TEMPLATE void add_rows_as(float *out, const Rows *w, Patch patch, const float *factors, Dtype dtype) {
  const char *from = w->data + patch.row * w->row_bytes + patch.column * size_of(dtype);
  int64_t j = 0, wide = 8 * (int64_t)LANES;
  for (; j + wide <= patch.columns; j += wide)
    add_columns(out + j, from + j * size_of(dtype), w, patch.rows, factors, dtype, 8);
  for (; j + LANES <= patch.columns; j += LANES)
    add_columns(out + j, from + j * size_of(dtype), w, patch.rows, factors, dtype, 1);
  for (; j < patch.columns; j++) {
    float sum = 0;
    for (int64_t k = 0; k < patch.rows; k++)
      sum += item_as(from + k * w->row_bytes + j * size_of(dtype), dtype) * factors[k];
    out[j] += sum;
  }
}

static void add_rows(float *out, const Rows *w, Patch patch, const float *factors, float *scratch) {
  Rows decoded = bz_plain_rows(scratch, BZ_F32, patch.columns, patch.columns, 1);
  if (w->format.coding != CODING_PLAIN || w->step != 1) {
    decode(scratch, patch.columns, w, patch);
    w = &decoded;
    patch.row = patch.column = 0;
  }
  if (w->dtype == BZ_BF16)
    add_rows_as(out, w, patch, factors, BZ_BF16);
  else if (w->dtype == BZ_F16)
    add_rows_as(out, w, patch, factors, BZ_F16);
  else
    add_rows_as(out, w, patch, factors, BZ_F32);
}
