/* The GEMM kernels, written once. A file includes this for each precision, after defining Real, VECTOR_BYTES,
 * TILE_VECTORS (across a tile), MULTIPLY_ADD(a, b, c) on vectors, the name KERNELS, and NAMED(name), which makes a name
 * its own. For narrow results too, it defines HALF_WIDTH: the kernels whose vectors are half as long. */

typedef Real NAMED(Vector) __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(Real))));
#define Vector NAMED(Vector)
#define LANES ((int64_t)(VECTOR_BYTES / sizeof(Real)))
#define AT(pointer) (*(Vector *)(pointer))
#define SPLAT(x) ((x) - (Vector){0}) /* Subtracting zero changes nothing, not even the sign of a zero. */

/* The sums, a row of b and a factor must fit the registers: 12 + 2 + 1 of AVX2's 16, or 24 + 4 + 1 of NEON's 32. */
TEMPLATE void NAMED(multiply_tile)(int rows, int vectors, int64_t depth, Panel panel, const Real *b, int64_t b_step,
                                   Real *c, int64_t c_step, bool adds, bool in_place) {
  const Real *a = panel.data;
  Vector sums[TILE_ROWS][TILE_VECTORS], row[TILE_VECTORS];
  UNROLLED for (int i = 0; i < rows; i++) {
    UNROLLED for (int v = 0; v < vectors; v++) sums[i][v] = (Vector){0};
    if (in_place) continue;
    UNROLLED for (int j = 0; j < vectors * LANES; j += CACHE_LINE / sizeof(Real))
        __builtin_prefetch(c + i * c_step + j, 1);
    __builtin_prefetch(c + i * c_step + vectors * LANES - 1, 1);
  }
#pragma GCC unroll 2
  for (int64_t k = 0; k < depth; k++) {
    for (int at = 0; in_place && at < vectors * VECTOR_BYTES; at += CACHE_LINE) /* For later tiles. */
      __builtin_prefetch((const char *)(b + k * b_step) + at + (ptrdiff_t)4 * CACHE_LINE, 0, 2);
    UNROLLED for (int v = 0; v < vectors; v++) row[v] = AT(b + k * b_step + v * LANES);
    UNROLLED for (int i = 0; i < rows; i++) {
      Vector factor = SPLAT(a[k * panel.depth_step + i * panel.row_step]);
      UNROLLED for (int v = 0; v < vectors; v++) sums[i][v] = MULTIPLY_ADD(factor, row[v], sums[i][v]);
    }
  }
  UNROLLED for (int i = 0; i < rows; i++) UNROLLED for (int v = 0; v < vectors; v++) {
    Real *to = c + i * c_step + v * LANES;
    AT(to) = adds ? AT(to) + sums[i][v] : sums[i][v];
  }
}

static void NAMED(tile)(int64_t depth, const Panel *a, const void *packed, void *c, int64_t c_step, bool adds) {
  NAMED(multiply_tile)(TILE_ROWS, TILE_VECTORS, depth, *a, packed, TILE_VECTORS * LANES, c, c_step, adds, false);
}

#include "cpu/matmul/thin_kernels.h"

#ifdef HALF_WIDTH
static void NAMED(narrow_tile)(int64_t depth, const Panel *a, const void *packed, void *c, int64_t c_step, bool adds) {
  NAMED(multiply_tile)(TILE_ROWS, 1, depth, *a, packed, LANES, c, c_step, adds, false);
}

static void NAMED(narrow_tile_in_place)(int rows, int64_t depth, const Panel *a, const void *b, int64_t b_step, void *c,
                                        int64_t c_step, bool adds) {
  NAMED(multiply_rows)(rows, 1, depth, a, b, b_step, c, c_step, adds);
}

static void NAMED(narrow_dots)(int64_t depth, const void *a, const void *b, int64_t b_step, void *c, int64_t count) {
  HALF_WIDTH.dots(depth, a, b, b_step, c, count);
}

static void NAMED(narrow_add_rows)(int64_t depth, const void *a, const void *b, int64_t b_step, void *c, int64_t count,
                                   bool adds) {
  HALF_WIDTH.add_rows(depth, a, b, b_step, c, count, adds);
}

static const GemmKernels NAMED(narrow) = {
    LANES, NAMED(narrow_tile), NAMED(narrow_tile_in_place), NAMED(narrow_dots), NAMED(narrow_add_rows), NULL};
#define NARROWER &NAMED(narrow)
#else
#define NARROWER NULL
#endif

const GemmKernels KERNELS = {TILE_VECTORS * LANES, NAMED(tile),     NAMED(tile_in_place),
                             NAMED(dots),          NAMED(add_rows), NARROWER};

#undef HALF_WIDTH
#undef Real
#undef NAMED
#undef KERNELS
#undef NARROWER
#undef MULTIPLY_ADD
#undef Vector
#undef LANES
#undef AT
#undef SPLAT
