/* The GEMM kernels, written once. A file includes this for each precision, after defining Real, VECTOR_BYTES,
 * MULTIPLY_ADD(a, b, c) on vectors, the name KERNELS, and NAMED(name), which makes a name its own. */

typedef Real NAMED(Vector) __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(Real))));
#define Vector NAMED(Vector)
#define LANES ((int64_t)(VECTOR_BYTES / sizeof(Real)))
#define AT(pointer) (*(Vector *)(pointer))
#define SPLAT(x) ((x) - (Vector){0}) /* Subtracting zero changes nothing, not even the sign of a zero. */

/* Twelve sums, two rows of b and a broadcast fill the sixteen registers of AVX2. */
static void NAMED(tile)(int64_t depth, Panel panel, const void *packed, void *out, int64_t c_step, bool adds) {
  const Real *a = panel.data, *b = packed;
  Real *c = out;
  Vector sums[TILE_ROWS][2];
#pragma GCC unroll 6
  for (int i = 0; i < TILE_ROWS; i++) {
    sums[i][0] = sums[i][1] = (Vector){0};
    __builtin_prefetch(c + i * c_step, 1);
    __builtin_prefetch(c + i * c_step + 2 * LANES - 1, 1);
  }
#pragma GCC unroll 2
  for (int64_t k = 0; k < depth; k++) {
    Vector left = AT(b + k * 2 * LANES), right = AT(b + k * 2 * LANES + LANES);
#pragma GCC unroll 6
    for (int i = 0; i < TILE_ROWS; i++) {
      Vector factor = SPLAT(a[k * panel.depth_step + i * panel.row_step]);
      sums[i][0] = MULTIPLY_ADD(factor, left, sums[i][0]);
      sums[i][1] = MULTIPLY_ADD(factor, right, sums[i][1]);
    }
  }
#pragma GCC unroll 6
  for (int i = 0; i < TILE_ROWS; i++) {
    Real *row = c + i * c_step;
    AT(row) = adds ? AT(row) + sums[i][0] : sums[i][0];
    AT(row + LANES) = adds ? AT(row + LANES) + sums[i][1] : sums[i][1];
  }
}

#include "cpu/gemv_kernels.h"

const GemmKernels KERNELS = {2 * LANES, NAMED(tile), NAMED(dots), NAMED(add_rows)};

#undef Real
#undef NAMED
#undef KERNELS
#undef MULTIPLY_ADD
#undef Vector
#undef LANES
#undef AT
#undef SPLAT
