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

static Real NAMED(dot)(int64_t depth, const Real *a, const Real *b) {
  Vector sums[4] = {{0}};
  int64_t k = 0;
  for (; k + 4 * LANES <= depth; k += 4 * LANES)
#pragma GCC unroll 4
    for (int u = 0; u < 4; u++) sums[u] = MULTIPLY_ADD(AT(a + k + u * LANES), AT(b + k + u * LANES), sums[u]);
  for (; k + LANES <= depth; k += LANES) sums[0] = MULTIPLY_ADD(AT(a + k), AT(b + k), sums[0]);
  Vector lanes = (sums[0] + sums[1]) + (sums[2] + sums[3]);
  Real total = 0;
  for (int i = 0; i < LANES; i++) total += lanes[i];
  for (; k < depth; k++) total += a[k] * b[k];
  return total;
}

static void NAMED(dots)(int64_t depth, const void *a, const void *b, int64_t b_step, void *c, int64_t count) {
  enum { BLOCK = 4096 }; /* A long sum is made in blocks, which keeps it accurate. */
  for (int64_t j = 0; j < count; j++) {
    Real total = 0;
    for (int64_t k = 0; k < depth; k += BLOCK)
      total += NAMED(dot)(MIN(depth - k, BLOCK), (const Real *)a + k, (const Real *)b + j * b_step + k);
    ((Real *)c)[j] = total;
  }
}

static void NAMED(add_rows)(int64_t depth, const void *factors, const void *rows, int64_t b_step, void *out,
                            int64_t count) {
  const Real *a = factors, *b = rows;
  Real *c = out;
  int64_t j = 0;
  for (; j + LANES <= count; j += LANES) {
    Vector sum = {0};
    for (int64_t k = 0; k < depth; k++) sum = MULTIPLY_ADD(SPLAT(a[k]), AT(b + k * b_step + j), sum);
    AT(c + j) += sum;
  }
  for (; j < count; j++) {
    Real sum = 0;
    for (int64_t k = 0; k < depth; k++) sum += a[k] * b[k * b_step + j];
    c[j] += sum;
  }
}

const GemmKernels KERNELS = {2 * LANES, NAMED(tile), NAMED(dots), NAMED(add_rows)};

#undef Real
#undef NAMED
#undef KERNELS
#undef MULTIPLY_ADD
#undef Vector
#undef LANES
#undef AT
#undef SPLAT
