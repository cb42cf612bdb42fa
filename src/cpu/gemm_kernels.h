/* The GEMM kernels, written once. A file includes this for each precision, after defining Real, VECTOR_BYTES,
 * TILE_VECTORS (across a tile), MULTIPLY_ADD(a, b, c) on vectors, the name KERNELS, and NAMED(name), which makes a name
 * its own. */

typedef Real NAMED(Vector) __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(Real))));
#define Vector NAMED(Vector)
#define LANES ((int64_t)(VECTOR_BYTES / sizeof(Real)))
#define AT(pointer) (*(Vector *)(pointer))
#define SPLAT(x) ((x) - (Vector){0}) /* Subtracting zero changes nothing, not even the sign of a zero. */

/* The sums, a row of b and a factor must fit the registers: 12 + 2 + 1 of AVX2's 16, or 24 + 4 + 1 of NEON's 32. */
static void NAMED(tile)(int64_t depth, Panel panel, const void *packed, void *out, int64_t c_step, bool adds) {
  const Real *a = panel.data, *b = packed;
  Real *c = out;
  Vector sums[TILE_ROWS][TILE_VECTORS], row[TILE_VECTORS];
  UNROLLED for (int i = 0; i < TILE_ROWS; i++) {
    UNROLLED for (int v = 0; v < TILE_VECTORS; v++) sums[i][v] = (Vector){0};
    __builtin_prefetch(c + i * c_step, 1);
    __builtin_prefetch(c + i * c_step + TILE_VECTORS * LANES - 1, 1);
  }
#pragma GCC unroll 2
  for (int64_t k = 0; k < depth; k++) {
    UNROLLED for (int v = 0; v < TILE_VECTORS; v++) row[v] = AT(b + k * TILE_VECTORS * LANES + v * LANES);
    UNROLLED for (int i = 0; i < TILE_ROWS; i++) {
      Vector factor = SPLAT(a[k * panel.depth_step + i * panel.row_step]);
      UNROLLED for (int v = 0; v < TILE_VECTORS; v++) sums[i][v] = MULTIPLY_ADD(factor, row[v], sums[i][v]);
    }
  }
  UNROLLED for (int i = 0; i < TILE_ROWS; i++) UNROLLED for (int v = 0; v < TILE_VECTORS; v++) {
    Real *to = c + i * c_step + v * LANES;
    AT(to) = adds ? AT(to) + sums[i][v] : sums[i][v];
  }
}

#include "cpu/gemv_kernels.h"

const GemmKernels KERNELS = {TILE_VECTORS * LANES, NAMED(tile), NAMED(dots), NAMED(add_rows)};

#undef Real
#undef NAMED
#undef KERNELS
#undef MULTIPLY_ADD
#undef Vector
#undef LANES
#undef AT
#undef SPLAT
