/* The GEMM and GEMV microkernels for float32 and float64. Each is written once, for items of `size` bytes. */
#pragma once

#include "cpu/matmul/kernels.h"
#include "cpu/simd/simd.h"

/* ---- GEMM ---- */

typedef Reals MultiplyAddFn(Floats a, Floats b, Reals c, int64_t size);

/* The constants of a microkernel. */
typedef struct {
  int64_t size;
  MultiplyAddFn *multiply_add;
  int rows, vectors;
  bool prefetches; /* The columns of b that later strips will read. */
  bool masks;      /* The last vector of each row of b. */
} GemmConfig;

/* The last vector has `last_bytes` of columns. */
TEMPLATE void gemm_tile(const Gemm *g, const char *a, const char *b, char *c, int64_t last_bytes, GemmConfig m) {
  int64_t row_stride = g->a_row_stride, depth_stride = g->a_depth_stride, b_stride = g->b_stride,
          c_stride = g->c_stride;
  Reals sums[MICRO_ROWS][STRIP_VECTORS];
  Floats row[STRIP_VECTORS];
  UNROLLED for (int i = 0; i < m.rows; i++) {
    UNROLLED for (int v = 0; v < m.vectors; v++) sums[i][v] = zero_reals(m.size);
    if (m.prefetches) continue;
    UNROLLED for (int at = 0; at < m.vectors * VECTOR_BYTES; at += CACHE_LINE)
        __builtin_prefetch(c + i * c_stride + at, 1);
    __builtin_prefetch(c + i * c_stride + m.vectors * VECTOR_BYTES - 1, 1);
  }
#pragma GCC unroll 2
  for (int64_t left = g->depth; left > 0; left--, a += depth_stride, b += b_stride) {
    for (int at = 0; m.prefetches && at < m.vectors * VECTOR_BYTES; at += CACHE_LINE)
      __builtin_prefetch(b + at + (ptrdiff_t)4 * CACHE_LINE, 0, 2);
    UNROLLED for (int v = 0; v < m.vectors; v++) row[v] =
        m.masks && v == m.vectors - 1 ? load_first(b + v * VECTOR_BYTES, last_bytes) : load(b + v * VECTOR_BYTES);
    UNROLLED for (int i = 0; i < m.rows; i++) {
      Floats factor = splat_real(a + i * row_stride, m.size);
      UNROLLED for (int v = 0; v < m.vectors; v++) sums[i][v] = m.multiply_add(factor, row[v], sums[i][v], m.size);
    }
  }
  bool adds = g->adds;
  UNROLLED for (int i = 0; i < m.rows; i++, c += c_stride) UNROLLED for (int v = 0; v < m.vectors; v++)
      store_reals(c + v * VECTOR_BYTES, sums[i][v], v == m.vectors - 1 ? last_bytes : VECTOR_BYTES, adds, m.size);
}

/* All the rows, for the columns that start `at` bytes into the strip. */
TEMPLATE void gemm_rows(const Gemm *g, int64_t at, int64_t last_bytes, GemmConfig m) {
  const char *a = g->a, *b = g->b + at;
  char *c = g->c + at;
  int64_t left = g->rows, next = g->a_strip_stride ? g->a_strip_stride : MICRO_ROWS * g->a_row_stride;
  m.rows = MICRO_ROWS;
  for (; !m.masks && !g->b_in_place && left >= MICRO_ROWS; left -= MICRO_ROWS, a += next, c += MICRO_ROWS * g->c_stride)
    gemm_tile(g, a, b, c, last_bytes, m);
  m.prefetches = true;
  for (; left >= MICRO_ROWS; left -= MICRO_ROWS, a += next, c += MICRO_ROWS * g->c_stride)
    gemm_tile(g, a, b, c, last_bytes, m);
  UNROLLED for (int rows = 1; rows < MICRO_ROWS; rows++) {
    m.rows = rows;
    if (left == rows) gemm_tile(g, a, b, c, last_bytes, m);
  }
}

TEMPLATE void gemm_as(const Gemm *g, int64_t size, MultiplyAddFn *multiply) {
  for (int64_t at = 0, left = g->columns * size; left > 0; at += 2 * VECTOR_BYTES, left -= 2 * VECTOR_BYTES) {
    if (STRIP_VECTORS > 2 && left == STRIP_VECTORS * VECTOR_BYTES) {
      gemm_rows(g, at, VECTOR_BYTES, (GemmConfig){size, multiply, .vectors = STRIP_VECTORS});
      return;
    }
    bool masks = g->b_in_place && left < 2 * VECTOR_BYTES && left != VECTOR_BYTES;
    if (left > VECTOR_BYTES && !masks)
      gemm_rows(g, at, left - VECTOR_BYTES, (GemmConfig){size, multiply, .vectors = 2});
    else if (left > VECTOR_BYTES)
      gemm_rows(g, at, left - VECTOR_BYTES, (GemmConfig){size, multiply, .vectors = 2, .masks = true});
    else if (!masks)
      gemm_rows(g, at, left, (GemmConfig){size, multiply, .vectors = 1});
    else
      gemm_rows(g, at, left, (GemmConfig){size, multiply, .vectors = 1, .masks = true});
  }
}

/* ---- GEMV by dot products, for weights whose depth is contiguous ---- */

enum { DOT_BLOCK_BYTES = 8192 }; /* A longer sum is made in blocks, which keeps it accurate. */

/* Adds to `sums` the products of `bytes` of x and of up to four columns. */
TEMPLATE void add_dots(Reals sums[4], const char *x, const char *w, int64_t stride, int64_t bytes, int count,
                       int64_t size) {
  Reals odd[4] = {zero_reals(size), zero_reals(size), zero_reals(size), zero_reals(size)};
  for (; bytes >= 2 * VECTOR_BYTES; bytes -= 2 * VECTOR_BYTES, x += 2 * VECTOR_BYTES, w += 2 * VECTOR_BYTES)
    UNROLLED for (int i = 0; i < count; i++) {
      sums[i] = multiply_add_reals(load(x), load(w + i * stride), sums[i], size);
      odd[i] = multiply_add_reals(load(x + VECTOR_BYTES), load(w + i * stride + VECTOR_BYTES), odd[i], size);
    }
  if (bytes >= VECTOR_BYTES) {
    UNROLLED for (int i = 0; i < count; i++) sums[i] = multiply_add_reals(load(x), load(w + i * stride), sums[i], size);
    bytes -= VECTOR_BYTES, x += VECTOR_BYTES, w += VECTOR_BYTES;
  }
  if (bytes)
    UNROLLED for (int i = 0; i < count; i++) odd[i] =
        multiply_add_reals(load_first(x, bytes), load_first(w + i * stride, bytes), odd[i], size);
  UNROLLED for (int i = 0; i < count; i++) sums[i] = add_reals(sums[i], odd[i], size);
}

TEMPLATE void store_dots(void *y, const char *x, const char *w, int64_t stride, int64_t bytes, bool is_long, int count,
                         int64_t size) {
  Reals totals[4] = {zero_reals(size), zero_reals(size), zero_reals(size), zero_reals(size)};
  if (!is_long) add_dots(totals, x, w, stride, bytes, count, size);
  for (int64_t at = 0; is_long && at < bytes; at += DOT_BLOCK_BYTES) {
    Reals block[4] = {zero_reals(size), zero_reals(size), zero_reals(size), zero_reals(size)};
    add_dots(block, x + at, w + at, stride, MIN(bytes - at, DOT_BLOCK_BYTES), count, size);
    UNROLLED for (int i = 0; i < count; i++) totals[i] = add_reals(totals[i], block[i], size);
  }
  double four[4];
  void *to = count == 4 ? y : four;
  if (size == 8)
    store_double_sums(to, (Doubles[]){totals[0].doubles, totals[1].doubles, totals[2].doubles, totals[3].doubles});
  else
    store_sums(to, (Floats[]){totals[0].floats, totals[1].floats, totals[2].floats, totals[3].floats});
  if (count < 4) memcpy(y, four, (size_t)(count * size));
}

/* It never adds to y. */
TEMPLATE void dot_gemv_as(Gemv g, const char *x, const char *w, char *y, int64_t size) {
  int64_t bytes = g.depth * size;
  for (; bytes <= DOT_BLOCK_BYTES && g.columns >= 4; g.columns -= 4, w += 4 * g.column_stride, y += 4 * size)
    store_dots(y, x, w, g.column_stride, bytes, false, 4, size);
  for (; g.columns >= 4; g.columns -= 4, w += 4 * g.column_stride, y += 4 * size)
    store_dots(y, x, w, g.column_stride, bytes, true, 4, size);
  UNROLLED for (int count = 1; count < 4; count++) if (g.columns == count)
      store_dots(y, x, w, g.column_stride, bytes, true, count, size);
}

/* ---- GEMV by axpy, for weights whose rows are contiguous ---- */

/* Sums `bytes` of each row, in so many vectors. The last overlaps the one before it, or is masked if it is alone.
 * Narrow sums are made in several parts, to keep as many multiply-adds in flight as wide ones do. */
TEMPLATE void axpy_columns(Gemv g, const char *x, const char *w, char *y, int64_t bytes, int vectors, bool masks,
                           int64_t size) {
  int parts = vectors <= 2 ? 4 : vectors <= 4 ? 2 : 1;
  Reals sums[8];
  UNROLLED for (int v = 0; v < 8; v++) sums[v] = zero_reals(size);
#define AT(v) (masks ? 0 : (v) == vectors - 1 ? bytes - VECTOR_BYTES : (v)*VECTOR_BYTES)
#define LOAD(from) (masks ? load_first(from, bytes) : load(from))
  for (; g.depth >= parts; g.depth -= parts)
    UNROLLED for (int part = 0; part < parts; part++, x += size, w += g.depth_stride)
        UNROLLED for (int v = 0; v < vectors; v++) sums[part * vectors + v] =
            multiply_add_reals(splat_real(x, size), LOAD(w + AT(v)), sums[part * vectors + v], size);
  for (; g.depth > 0; g.depth--, x += size, w += g.depth_stride)
    UNROLLED for (int v = 0; v < vectors; v++) sums[v] =
        multiply_add_reals(splat_real(x, size), LOAD(w + AT(v)), sums[v], size);
  UNROLLED for (int v = 0; v < vectors; v++) {
    UNROLLED for (int half = parts / 2; half > 0; half /= 2) UNROLLED for (int part = 0; part < half; part++)
        sums[part * vectors + v] = add_reals(sums[part * vectors + v], sums[(part + half) * vectors + v], size);
    if (g.adds) sums[v] = add_reals(sums[v], to_reals(LOAD(y + AT(v)), size), size);
  }
  UNROLLED for (int v = 0; v < vectors; v++) store_reals(y + AT(v), sums[v], masks ? bytes : VECTOR_BYTES, false, size);
#undef AT
#undef LOAD
}

TEMPLATE void axpy_gemv_as(Gemv g, const char *x, const char *w, char *y, int64_t size) {
  int64_t left = g.columns * size;
  for (; left >= 9 * VECTOR_BYTES; left -= 8 * VECTOR_BYTES, w += 8 * VECTOR_BYTES, y += 8 * VECTOR_BYTES)
    axpy_columns(g, x, w, y, 8 * VECTOR_BYTES, 8, false, size);
  for (int64_t bytes; left > 0; left -= bytes, w += bytes, y += bytes) {
    bytes = left <= 8 * VECTOR_BYTES ? left : 4 * VECTOR_BYTES;
    uint64_t needed = bytes < VECTOR_BYTES ? 0 : (uint64_t)(bytes - 1) / VECTOR_BYTES + 1;
    if (needed == 0) axpy_columns(g, x, w, y, bytes, 1, true, size);
    UNROLLED for (unsigned n = 1; n <= 8; n++) if (needed == n) axpy_columns(g, x, w, y, bytes, (int)n, false, size);
  }
}

/* ---- GEMV with fewer than 8 items on each side, in any layout ----
 * A recurrence's next step waits for the result. So the matrix is gathered while x is awaited, and up to four columns
 * go out in one store, which a load of them all can be forwarded from. */

#define TINY_COLUMNS(Real)                                                                         \
  do {                                                                                             \
    typedef Real Four __attribute__((vector_size(4 * sizeof(Real))));                              \
    Four sums = {0};                                                                               \
    for (int64_t k = 0; k < g->depth; k++, w += g->depth_stride) {                                 \
      Real row[4] = {0};                                                                           \
      UNROLLED for (int j = 0; j < count; j++) row[j] = *(const Real *)(w + j * g->column_stride); \
      sums += ((const Real *)x)[k] * (Four){row[0], row[1], row[2], row[3]};                       \
    }                                                                                              \
    memcpy(y, &sums, (size_t)count * sizeof(Real));                                                \
  } while (0)

TEMPLATE void tiny_columns(const Gemv *g, const char *x, const char *w, char *y, int count, int64_t size) {
  if (size == 8)
    TINY_COLUMNS(double);
  else
    TINY_COLUMNS(float);
}

TEMPLATE void tiny_gemv_as(Gemv g, const char *x, const char *w, char *y, int64_t size) {
  for (; g.columns >= 4; g.columns -= 4, w += 4 * g.column_stride, y += 4 * size) tiny_columns(&g, x, w, y, 4, size);
  UNROLLED for (int count = 1; count < 4; count++) if (g.columns == count) tiny_columns(&g, x, w, y, count, size);
}

static void gemm_f32(const Gemm *g) { gemm_as(g, 4, multiply_add_reals); }
static void gemm_f64(const Gemm *g) { gemm_as(g, 8, multiply_add_reals); }
static void tiny_gemv_f32(const Gemv *g, const char *x, const char *w, char *y) { tiny_gemv_as(*g, x, w, y, 4); }
static void tiny_gemv_f64(const Gemv *g, const char *x, const char *w, char *y) { tiny_gemv_as(*g, x, w, y, 8); }

/* What fills no more than one AVX-512 vector is faster with AVX2. */
#define GEMV(name, kernel, in_avx2, extent, size)                          \
  static void name(const Gemv *g, const char *x, const char *w, char *y) { \
    if (LANES > 8 && g->extent * size <= VECTOR_BYTES)                     \
      bz_matmul_avx2.in_avx2[size == 8](g, x, w, y);                       \
    else                                                                   \
      kernel(*g, x, w, y, size);                                           \
  }

GEMV(dot_gemv_f32, dot_gemv_as, dot, depth, 4)
GEMV(dot_gemv_f64, dot_gemv_as, dot, depth, 8)
GEMV(axpy_gemv_f32, axpy_gemv_as, axpy, columns, 4)
GEMV(axpy_gemv_f64, axpy_gemv_as, axpy, columns, 8)
