/* The convolution kernels. Each is written once, for items of `size` bytes. */
#pragma once

#include "cpu/conv/conv.h"
#include "cpu/simd/pairs.h"
#include "cpu/simd/shuffles.h"

#define STRIP_BYTES (STRIP_VECTORS * VECTOR_BYTES)

typedef Reals MultiplyAddFn(Floats a, Floats b, Reals c, int64_t size);

/* The constants of a tile. A `whole` tile has all its rows and columns and does not add, which spares a shallow one
 * much of its time. */
typedef struct {
  int64_t size;
  int vectors;
  bool lanewise, whole;
  MultiplyAddFn *multiply_add;
} TileConfig;

/* Up to 6 rows of sums, in registers. Rows past the end repeat the last, and are not stored. */
TEMPLATE void contract_tile(const Contraction *t, int64_t first, int rows, TileConfig m) {
  const char *a[6], *b = t->b;
  Reals sums[6][STRIP_VECTORS];
  UNROLLED for (int i = 0; i < rows; i++) {
    int64_t row = m.whole ? first + i : MIN(first + i, t->rows.count - 1);
    a[i] = (const char *)t->a + t->rows.at[row] * m.size;
    __asm__("" : "+r"(a[i])); /* Keeps the address in a register, or the compiler computes it again in the loop. */
    __builtin_prefetch((char *)t->c + t->c_rows[row] * m.size, 1);
    UNROLLED for (int v = 0; v < STRIP_VECTORS; v++) sums[i][v] = zero_reals(m.size);
  }
#pragma GCC unroll 2
  for (int64_t k = 0; k < t->depths.count; k++, b += STRIP_BYTES) {
    int64_t at = t->depths.at[k];
    UNROLLED for (int i = 0; i < rows; i++) UNROLLED for (int v = 0; v < m.vectors; v++) {
      Floats factor = m.lanewise ? load(a[i] + at * m.size + v * VECTOR_BYTES) : splat_real(a[i] + at * m.size, m.size);
      sums[i][v] = m.multiply_add(factor, load(b + v * VECTOR_BYTES), sums[i][v], m.size);
    }
  }
  UNROLLED for (int i = 0; i < rows; i++) {
    if (!m.whole && first + i >= t->rows.count) return;
    char *c = (char *)t->c + t->c_rows[first + i] * m.size;
    UNROLLED for (int v = 0; v < m.vectors; v++) {
      int64_t bytes = m.whole || v < m.vectors / 2 ? VECTOR_BYTES : t->columns * m.size - v * VECTOR_BYTES;
      if (v < 3 || bytes > 0) store_reals(c + v * VECTOR_BYTES, sums[i][v], bytes, !m.whole && t->adds, m.size);
    }
  }
}

TEMPLATE void contract_rows(Contraction t, int vectors, TileConfig m) {
  int64_t row = 0;
  m.vectors = vectors;
  m.whole = true;
  if (m.lanewise && vectors == STRIP_VECTORS && t.columns * m.size == STRIP_BYTES && !t.adds)
    for (; row + 6 <= t.rows.count; row += 6) contract_tile(&t, row, 6, m);
  m.whole = false;
  for (; row + 3 < t.rows.count; row += 6) contract_tile(&t, row, 6, m);
  if (row < t.rows.count) contract_tile(&t, row, 3, m);
}

TEMPLATE void contract_columns(const Contraction *t, TileConfig m) {
  if (STRIP_VECTORS > 2 && t->columns * m.size > 2 * VECTOR_BYTES)
    contract_rows(*t, STRIP_VECTORS, m);
  else if (t->columns * m.size > VECTOR_BYTES)
    contract_rows(*t, 2, m);
  else
    contract_rows(*t, 1, m);
}

TEMPLATE void contract_as(const Contraction *t, int64_t size) {
  if (t->lanewise)
    contract_columns(t, (TileConfig){size, .lanewise = true, .multiply_add = multiply_add_reals});
  else
    contract_columns(t, (TileConfig){size, .multiply_add = multiply_add_reals});
}

/* Items of 2 bytes are bfloat16, and become floats as they are packed or copied. */
TEMPLATE Floats load_items(const char *from, int64_t size) { return size == 2 ? load_bfloat16(from) : load(from); }

TEMPLATE void move_item(char *to, const char *from, int64_t size) {
  if (size == 2)
    *(uint32_t *)to = (uint32_t)((const uint16_t *)from)[0] << 16;
  else
    memcpy(to, from, (size_t)size);
}

/* Reads no more than `count` items. The other lanes are 0. */
TEMPLATE Floats load_first_items(const char *from, int64_t count, int64_t size) {
  if (size > 2) return load_first(from, count * size);
  Floats narrow_items = load_first(from, (HAS_MASKS ? count : count / 2 * 2) * size);
  if (!HAS_MASKS && count % 2) memcpy((char *)&narrow_items + (count - 1) * size, from + (count - 1) * size, 2);
  return load_bfloat16(&narrow_items);
}

/* Moves a square of floats, which starts at row `k` and column `j`, to or from its packed place. */
TEMPLATE void transpose_square(char *packed, const Strip *s, int64_t k, int64_t j, bool packs, int64_t size) {
  char *row = s->data + s->rows.at[k] * size;
  packed += k * STRIP_BYTES + j * 4;
  Floats v[LANES];
#pragma GCC unroll 16
  for (int i = 0; i < LANES; i++)
    v[i] = !packs               ? load(packed + i * STRIP_BYTES)
           : j + i < s->columns ? load_items(row + s->column_at[j + i] * size, size)
                                : splat(0);
  transpose(v);
#pragma GCC unroll 16
  for (int i = 0; i < LANES; i++)
    if (packs || j + i < s->columns) store(packs ? packed + i * STRIP_BYTES : row + s->column_at[j + i] * size, v[i]);
}

/* For a strip in any layout. The last square of a run of rows overlaps the one before it. */
TEMPLATE void move_items(char *packed, const Strip *s, bool packs, int64_t size) {
  if (size <= 4 && s->row_run >= LANES) {
    for (int64_t j = 0; j < s->columns; j += LANES)
      for (int64_t run = 0; run < s->rows.count; run += s->row_run)
        for (int64_t k = 0; k < s->row_run; k += LANES)
          transpose_square(packed, s, run + MIN(k, s->row_run - LANES), j, packs, size);
    return;
  }
  const int64_t *rows = s->rows.at, count = s->rows.count;
  for (int64_t j = 0; j < s->columns; j++, packed += MAX(size, 4)) {
    char *column = s->data + s->column_at[j] * size;
#pragma GCC unroll 4
    for (int64_t k = 0; k < count; k++) {
      char *item = column + rows[k] * size, *place = packed + k * STRIP_BYTES;
      move_item(packs ? place : item, packs ? item : place, size);
    }
  }
}

TEMPLATE void pack_as(char *to, const Strip *from, int64_t size) {
  const char *data = from->data + from->column_at[0] * size;
  Offsets rows = from->rows;
  int64_t lanes = VECTOR_BYTES / MAX(size, 4), columns = from->columns;
  if (from->has_adjacent_columns && columns == STRIP_VECTORS * lanes) {
    for (int64_t k = 0; k < rows.count; k++, to += STRIP_BYTES) {
      const char *row = data + rows.at[k] * size;
      __builtin_prefetch(row + STRIP_BYTES, 0, 2); /* A later strip. */
      UNROLLED for (int64_t v = 0; v < STRIP_VECTORS; v++)
          store(to + v * VECTOR_BYTES, load_items(row + v * lanes * size, size));
    }
  } else if (LANES > 4 && from->has_adjacent_columns) {
    for (int64_t k = 0; k < rows.count; k++, to += STRIP_BYTES) UNROLLED for (int64_t v = 0; v < STRIP_VECTORS; v++) {
        int64_t count = MIN(MAX(columns - v * lanes, 0), lanes);
        store(to + v * VECTOR_BYTES, load_first_items(data + (rows.at[k] + v * lanes) * size, count, size));
      }
  } else {
    if (columns < STRIP_VECTORS * lanes) memset(to, 0, (size_t)(rows.count * STRIP_BYTES));
    move_items(to, from, true, size);
  }
}

TEMPLATE void unpack_sum_as(const Strip *to, char *sum, int64_t count, int64_t step, int64_t size) {
  int64_t half = STRIP_BYTES / 2,
          next = to->columns * size > half ? half : STRIP_BYTES; /* Skips halves with no column. */
  for (int64_t term = 1, end = to->rows.count * STRIP_BYTES; term < count; term++)
    for (int64_t i = 0; i < end; i += next)
      for (int64_t at = i; at < i + half; at += VECTOR_BYTES)
        store_reals(sum + at, to_reals(load(sum + term * step * size + at), size), VECTOR_BYTES, true, size);
  move_items(sum, to, false, size);
}

/* An item's terms lie a row up and a hop along from each other. Only the last may be beyond the end of its row. */
TEMPLATE void overlap_add_as(OverlapAdd o, int64_t size) {
  int64_t next = (o.hop - o.row_step) * size, lanes = VECTOR_BYTES / size, in_last = o.length - o.halo * o.hop;
  const char *row = o.from + o.halo * o.row_step * size;
  for (int64_t start = 0; start < o.end; start += o.hop, row += o.row_step * size) {
    int64_t i = MAX(o.begin - start, 0), end = MIN(o.end - start, o.hop);
    for (; i + lanes <= end; i += lanes) {
      const char *term = row + i * size;
      int64_t bytes = MIN(MAX(in_last - i, 0), lanes) * size;
      Reals sum = to_reals(load_first(term + o.halo * next, bytes), size);
      for (int64_t j = 0; j < o.halo; j++) sum = add_reals(sum, to_reals(load(term + j * next), size), size);
      store_reals(o.line + (start + i) * size, sum, VECTOR_BYTES, false, size);
    }
    for (; i < end; i++) {
      const char *term = row + i * size;
      double wide = 0;
      float narrow_sum = 0;
      for (int64_t left = o.halo + (i < in_last); left > 0; left--, term += next)
        size == 8 ? (wide += *(const double *)term) : (narrow_sum += *(const float *)term);
      memcpy(o.line + (start + i) * size, size == 8 ? (void *)&wide : &narrow_sum, (size_t)size);
    }
  }
}

/* Copies one vector of each pixel's items by a permutation, which serves where several lanes read each channel. False
 * if the items are too far apart, or the instruction set has no such permutation. */
TEMPLATE bool copy_permuted(char *to, int64_t to_step, const Pixels *from, int64_t first, int64_t size) {
#if defined(SIMD_AVX2) || defined(SIMD_AVX512)
  const int64_t *at = from->items.at + first;
  Signed places = {0};
  for (int i = 1; i < LANES; i++) {
    if (at[i] < at[i - 1] || at[i] - at[0] >= LANES) return false;
    places[i] = (int32_t)(at[i] - at[0]);
  }
  const char *pixel = from->data + at[0] * size;
  for (int64_t left = from->count, count = at[LANES - 1] - at[0] + 1, step = from->step * size; left > 0;
       left--, pixel += step, to += 4 * to_step)
#ifdef SIMD_AVX2
    store(to + 4 * first, _mm256_permutevar8x32_ps(load_first_items(pixel, count, size), (__m256i)places));
#else
    store(to + 4 * first, _mm512_permutexvar_ps((__m512i)places, load_first_items(pixel, count, size)));
#endif
  return true;
#else
  return false;
#endif
}

TEMPLATE void copy_as(char *to, int64_t to_step, Pixels from, int64_t size) {
  int64_t wide = MAX(size, 4), lanes = VECTOR_BYTES / wide;
  if (from.adjacent == from.step && from.adjacent == to_step) {
    from.items.count = from.adjacent *= from.count;
    from.count = 1;
  }
  while (size <= 4 && from.items.count > from.adjacent && from.items.count % LANES == 0 &&
         copy_permuted(to, to_step, &from, from.items.count - LANES, size))
    from.items.count -= LANES;
  if (from.items.count == 0) return;
  for (int64_t i = 0; i < from.count; i++, to += to_step * wide) {
    const char *pixel = from.data + i * from.step * size;
    int64_t j = 0;
    for (; j + lanes <= from.adjacent; j += lanes) store(to + j * wide, load_items(pixel + j * size, size));
    if (HAS_MASKS && j < from.adjacent)
      store_first(to + j * wide, load_first_items(pixel + j * size, from.adjacent - j, size),
                  (from.adjacent - j) * wide);
    for (; !HAS_MASKS && j < from.adjacent; j++) move_item(to + j * wide, pixel + j * size, size);
#pragma GCC unroll 4
    for (j = from.adjacent; j < from.items.count; j++) move_item(to + j * wide, pixel + from.items.at[j] * size, size);
  }
}

static inline void contract_f32(const Contraction *t) { contract_as(t, 4); }
static inline void contract_f64(const Contraction *t) { contract_as(t, 8); }
static inline void pack_f32(void *to, const Strip *from) {
  from->is_bfloat16 ? pack_as(to, from, 2) : pack_as(to, from, 4);
}
static inline void pack_f64(void *to, const Strip *from) { pack_as(to, from, 8); }
static inline void unpack_sum_f32(const Strip *to, void *from, int64_t count, int64_t step) {
  unpack_sum_as(to, from, count, step, 4);
}
static inline void unpack_sum_f64(const Strip *to, void *from, int64_t count, int64_t step) {
  unpack_sum_as(to, from, count, step, 8);
}
static inline void copy_f32(void *to, int64_t to_step, Pixels from) {
  from.is_bfloat16 ? copy_as(to, to_step, from, 2) : copy_as(to, to_step, from, 4);
}
static inline void copy_f64(void *to, int64_t to_step, Pixels from) { copy_as(to, to_step, from, 8); }
static inline void overlap_add_f32(const OverlapAdd *o) { overlap_add_as(*o, 4); }
static inline void overlap_add_f64(const OverlapAdd *o) { overlap_add_as(*o, 8); }

#define KERNELS_OF(size, type, contract) \
  { STRIP_BYTES / size, VECTOR_BYTES / size, contract, pack_##type, unpack_sum_##type, copy_##type, overlap_add_##type }
#define CONV_KERNELS \
  { KERNELS_OF(4, f32, contract_f32), KERNELS_OF(8, f64, contract_f64) }
