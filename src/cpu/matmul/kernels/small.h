/* The microkernel for small matrices. It takes many products in one call, and avoids partial stores: a last tile
 * overlaps the one before it, and a narrow row is stored as a whole vector, whose excess the next rows overwrite. */
#pragma once

#include "cpu/matmul/kernels.h"
#include "cpu/simd/simd.h"

enum { SHALLOW = 8, SMALL_VECTORS = 3, SMALL_SUMS = 12 /* The vectors of a tile. */ };

/* A whole vector may be stored at any address below this one. */
TEMPLATE const char *end_of_whole_stores(const SmallGemm *g, int64_t bytes) {
  int64_t all = g->c_stride == bytes ? g->count * g->rows * bytes : 0;
  return g->c + MAX(all - VECTOR_BYTES + 1, 0);
}

TEMPLATE void store_row(char *c, Reals sums, int64_t bytes, const char *end_of_whole, int64_t size) {
  if (__builtin_expect(c < end_of_whole, true))
    store_reals(c, sums, VECTOR_BYTES, false, size);
  else
    store_reals(c, sums, bytes, false, size);
}

TEMPLATE void shallow_row(const SmallGemm *g, const char *a, const Floats *b, const char *end_of_whole, int depth,
                          int64_t size) {
  Reals sums = zero_reals(size);
  UNROLLED for (int k = 0; k < depth; k++) sums =
      multiply_add_reals(splat_real(a + k * g->a_depth_stride, size), b[k], sums, size);
  store_row(g->c, sums, g->columns * size, end_of_whole, size);
}

/* If `rows` is not 0 it is the number of rows, whose loop is then unrolled. */
TEMPLATE void shallow_products_of(SmallGemm g, int rows, int depth, int64_t size) {
  const char *end_of_whole = end_of_whole_stores(&g, g.columns * size);
  for (; g.count > 0; g.count--, g.a += g.a_step, g.b += g.b_step) {
    Floats b[SHALLOW];
    UNROLLED for (int k = 0; k < depth; k++) b[k] = load_first(g.b + k * g.b_stride, g.columns * size);
    const char *a = g.a;
    UNROLLED for (int i = 0; i < rows; i++, a += g.a_row_stride, g.c += g.c_stride)
        shallow_row(&g, a, b, end_of_whole, depth, size);
    for (int64_t left = rows ? 0 : g.rows; left > 0; left--, a += g.a_row_stride, g.c += g.c_stride)
      shallow_row(&g, a, b, end_of_whole, depth, size);
  }
}

/* For rows that fit one vector, and a depth so small that all of b stays in registers. */
TEMPLATE void shallow_products(const SmallGemm *g, int depth, int64_t size) {
  if (depth <= 4 && g->rows == depth)
    shallow_products_of(*g, depth, depth, size);
  else
    shallow_products_of(*g, 0, depth, size);
}

/* A tile that is `bytes` wide. Its last vector overlaps the one before it, or is masked if it is alone. */
TEMPLATE void small_tile(const SmallGemm *g, const char *a, const char *b, char *c, int64_t bytes,
                         const char *end_of_whole, int rows, int vectors, int64_t size) {
#define AT(v) ((v) > 0 && (v) == vectors - 1 ? bytes - VECTOR_BYTES : (v)*VECTOR_BYTES)
  Reals sums[MICRO_ROWS][SMALL_VECTORS];
  Floats row[SMALL_VECTORS];
  UNROLLED for (int i = 0; i < rows; i++) UNROLLED for (int v = 0; v < vectors; v++) sums[i][v] = zero_reals(size);
  for (int64_t left = g->depth; left > 0; left--, a += g->a_depth_stride, b += g->b_stride) {
    UNROLLED for (int v = 0; v < vectors; v++) row[v] = vectors == 1 ? load_first(b, bytes) : load(b + AT(v));
    UNROLLED for (int i = 0; i < rows; i++) {
      Floats factor = splat_real(a + i * g->a_row_stride, size);
      UNROLLED for (int v = 0; v < vectors; v++) sums[i][v] = multiply_add_reals(factor, row[v], sums[i][v], size);
    }
  }
  UNROLLED for (int i = 0; i < rows; i++, c += g->c_stride) {
    if (vectors == 1) store_row(c, sums[i][0], bytes, end_of_whole, size);
    UNROLLED for (int v = 0; v < vectors; v++) if (vectors > 1)
        store_reals(c + AT(v), sums[i][v], VECTOR_BYTES, false, size);
  }
#undef AT
}

TEMPLATE void tiled_products(SmallGemm g, int rows, int vectors, int64_t size) {
  int64_t bytes = g.columns * size, width = MIN(bytes, vectors * VECTOR_BYTES);
  const char *end_of_whole = end_of_whole_stores(&g, bytes);
  for (; g.count > 0; g.count--, g.a += g.a_step, g.b += g.b_step, g.c += g.rows * g.c_stride)
    for (int64_t next_row = 0; next_row < g.rows; next_row += rows) {
      int64_t row = MIN(next_row, g.rows - rows);
      for (int64_t next = 0; next < (vectors == 1 ? 1 : bytes); next += width) {
        int64_t at = MIN(next, bytes - width);
        small_tile(&g, g.a + row * g.a_row_stride, g.b + at, g.c + row * g.c_stride + at, width, end_of_whole, rows,
                   vectors, size);
      }
    }
}

/* Each case is a function of its own, so that it has all the registers to itself. */
/* clang-format off */
#define EACH_SHALLOW(X) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8)
#define EACH_TILE(X)                              \
  X(1, 1) X(2, 1) X(3, 1) X(4, 1) X(5, 1) X(6, 1) \
  X(1, 2) X(2, 2) X(3, 2) X(4, 2) X(5, 2) X(6, 2) \
  X(1, 3) X(2, 3) X(3, 3) X(4, 3)
/* clang-format on */

#define SHALLOW_KERNELS(depth)                                                             \
  static void shallow_##depth##_f32(const SmallGemm *g) { shallow_products(g, depth, 4); } \
  static void shallow_##depth##_f64(const SmallGemm *g) { shallow_products(g, depth, 8); }
#define TILED_KERNELS(rows, vectors)                                                                          \
  static void tiled_##rows##_by_##vectors##_f32(const SmallGemm *g) { tiled_products(*g, rows, vectors, 4); } \
  static void tiled_##rows##_by_##vectors##_f64(const SmallGemm *g) { tiled_products(*g, rows, vectors, 8); }
EACH_SHALLOW(SHALLOW_KERNELS)
EACH_TILE(TILED_KERNELS)

#define SHALLOW_ROW(depth) [depth] = {shallow_##depth##_f32, shallow_##depth##_f64},
#define TILED_ROW(rows, vectors) \
  [rows][vectors] = {tiled_##rows##_by_##vectors##_f32, tiled_##rows##_by_##vectors##_f64},
static SmallGemmFn *const shallow_kernels[][2] = {EACH_SHALLOW(SHALLOW_ROW)};
static SmallGemmFn *const tiled_kernels[][SMALL_VECTORS + 1][2] = {EACH_TILE(TILED_ROW)};

/* The tiles are as even as they can be, so that they overlap little. */
TEMPLATE void small_gemm_as(const SmallGemm *g, int64_t size) {
  int64_t across = bz_ceil_div(g->columns * size, VECTOR_BYTES);
  int64_t vectors = MIN(across, across % 2 == 0 && across % 3 ? 2 : SMALL_VECTORS);
  if (across == 1 && g->depth <= SHALLOW) {
    shallow_kernels[g->depth][size == 8](g);
    return;
  }
  int64_t down = bz_ceil_div(g->rows, MIN(SMALL_SUMS / vectors, MICRO_ROWS));
  tiled_kernels[bz_ceil_div(g->rows, down)][vectors][size == 8](g);
}

/* What fits one AVX2 vector is faster with AVX2. */
#define SMALL_GEMM(name, size)                              \
  static void name(const SmallGemm *g) {                    \
    if (LANES > 8 && g->columns * size <= VECTOR_BYTES / 2) \
      bz_matmul_avx2.small_gemm[size == 8](g);              \
    else                                                    \
      small_gemm_as(g, size);                               \
  }

SMALL_GEMM(small_gemm_f32, 4)
SMALL_GEMM(small_gemm_f64, 8)
