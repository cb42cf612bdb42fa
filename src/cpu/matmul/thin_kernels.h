/* The kernels for products with a few rows. gemm_kernels.h includes this, once for each precision. A file may define
 * SUM_FOUR(to, four), which stores the sum of each of four vectors. */

typedef __typeof__((Vector){0} < 0) NAMED(Mask);

TEMPLATE void NAMED(sum_four)(Real *to, const Vector *four) {
#ifdef SUM_FOUR
  SUM_FOUR(to, four);
#else
  UNROLLED for (int i = 0; i < 4; i++) {
    to[i] = four[i][0];
    UNROLLED for (int lane = 1; lane < LANES; lane++) to[i] += four[i][lane];
  }
#endif
}

/* Of four rows, and a depth of at least one vector. The last vector overlaps the one before, and is masked. */
TEMPLATE void NAMED(four_dots)(int64_t depth, const Real *a, const Real *b, int64_t b_step, Real *out) {
  Vector even[4] = {{0}}, odd[4] = {{0}}, lanes = {0};
  int64_t k = 0;
  for (; k + 2 * LANES <= depth; k += 2 * LANES) UNROLLED for (int i = 0; i < 4; i++) {
      even[i] = MULTIPLY_ADD(AT(a + k), AT(b + i * b_step + k), even[i]);
      odd[i] = MULTIPLY_ADD(AT(a + k + LANES), AT(b + i * b_step + k + LANES), odd[i]);
    }
  UNROLLED for (int lane = 0; lane < LANES; lane++) lanes[lane] = (Real)lane;
  for (; k < depth; k += LANES) {
    int64_t at = MIN(k, depth - LANES);
    NAMED(Mask) fresh = lanes >= (Real)(k - at);
    Vector factor = (Vector)((NAMED(Mask))AT(a + at) & fresh);
    UNROLLED for (int i = 0; i < 4; i++) even[i] =
        MULTIPLY_ADD(factor, (Vector)((NAMED(Mask))AT(b + i * b_step + at) & fresh), even[i]);
  }
  UNROLLED for (int i = 0; i < 4; i++) even[i] += odd[i];
  NAMED(sum_four)(out, even);
}

/* A long sum is made in blocks, which keeps it accurate. The last takes in a remainder of less than a vector. */
static void NAMED(long_dots)(int64_t depth, const Real *a, const Real *b, int64_t b_step, Real *out) {
  out[0] = out[1] = out[2] = out[3] = 0;
  for (int64_t k = 0, block; k < depth; k += block) {
    Real part[4];
    block = depth - k < DOT_BLOCK + LANES ? depth - k : DOT_BLOCK;
    NAMED(four_dots)(block, a + k, b + k, b_step, part);
    for (int i = 0; i < 4; i++) out[i] += part[i];
  }
}

static void NAMED(dots)(int64_t depth, const void *factors, const void *rows, int64_t b_step, void *out,
                        int64_t count) {
  const Real *a = factors, *b = rows;
  Real *c = out, four[4];
  int64_t j = 0;
  for (; depth >= LANES && depth <= DOT_BLOCK && j + 4 <= count; j += 4)
    NAMED(four_dots)(depth, a, b + j * b_step, b_step, c + j);
  for (; depth >= LANES && j + 4 <= count; j += 4) NAMED(long_dots)(depth, a, b + j * b_step, b_step, c + j);
  for (; j < count; j++) {
    four[0] = 0;
    if (depth >= LANES) NAMED(long_dots)(depth, a, b + j * b_step, 0, four);
    for (int64_t k = 0; depth < LANES && k < depth; k++) four[0] += a[k] * b[j * b_step + k];
    c[j] = four[0];
  }
}

/* `vectors` wide, the last at column `last`, which may overlap the one before. Narrow sums are made in several parts,
 * to keep as many in flight as wide ones do. */
TEMPLATE void NAMED(add_columns)(int64_t depth, const Real *a, const Real *b, int64_t b_step, Real *c, int64_t last,
                                 bool adds, int vectors) {
  int parts = vectors <= 2 ? 4 : vectors <= 4 ? 2 : 1;
  Vector sums[8] = {{0}};
#define COLUMN(v) ((v) == vectors - 1 ? last : (v)*LANES)
  for (; depth >= parts; depth -= parts)
    UNROLLED for (int part = 0; part < parts; part++, a++, b += b_step) UNROLLED for (int v = 0; v < vectors; v++)
        sums[part * vectors + v] = MULTIPLY_ADD(SPLAT(*a), AT(b + COLUMN(v)), sums[part * vectors + v]);
  for (; depth > 0; depth--, a++, b += b_step)
    UNROLLED for (int v = 0; v < vectors; v++) sums[v] = MULTIPLY_ADD(SPLAT(*a), AT(b + COLUMN(v)), sums[v]);
  UNROLLED for (int v = 0; v < vectors; v++) {
    if (parts == 4) sums[v] += sums[2 * vectors + v], sums[vectors + v] += sums[3 * vectors + v];
    if (parts > 1) sums[v] += sums[vectors + v];
    if (adds) sums[v] += AT(c + COLUMN(v));
  }
  UNROLLED for (int v = 0; v < vectors; v++) AT(c + COLUMN(v)) = sums[v];
#undef COLUMN
}

/* Less than a vector wide. Whole ones are read from the rows that have enough of the matrix after them. */
static void NAMED(add_short_rows)(int64_t depth, const Real *a, const Real *b, int64_t b_step, Real *c, int64_t count,
                                  bool adds) {
  int64_t whole = b_step == count && depth > LANES ? depth - bz_ceil_div(LANES - count, count) : 0;
  Real sums[LANES];
  NAMED(add_columns)(whole, a, b, b_step, sums, 0, false, 1);
  for (int64_t j = 0; j < count; j++) {
    Real sum = sums[j];
    for (int64_t k = whole; k < depth; k++) sum += a[k] * b[k * b_step + j];
    c[j] = adds ? c[j] + sum : sum;
  }
}

static void NAMED(add_rows)(int64_t depth, const void *a, const void *rows, int64_t b_step, void *out, int64_t count,
                            bool adds) {
  const Real *b = rows;
  Real *c = out;
  if (count < LANES) {
    NAMED(add_short_rows)(depth, a, b, b_step, c, count, adds);
    return;
  }
  for (int64_t width; count > 0; count -= width, b += width, c += width) {
    width = count <= 8 * LANES ? count : count < 9 * LANES ? 4 * LANES : 8 * LANES;
#define WIDTH(vectors) \
  case vectors: NAMED(add_columns)(depth, a, b, b_step, c, width - LANES, adds, vectors); break
    switch (bz_ceil_div(width, LANES)) {
      WIDTH(1);
      WIDTH(2);
      WIDTH(3);
      WIDTH(4);
      WIDTH(5);
      WIDTH(6);
      WIDTH(7);
      WIDTH(8);
    default: break;
    }
#undef WIDTH
  }
}

TEMPLATE void NAMED(multiply_rows)(int rows, int vectors, int64_t depth, const Panel *a, const void *b, int64_t b_step,
                                   void *c, int64_t c_step, bool adds) {
#define ROWS(count) \
  case count: NAMED(multiply_tile)(count, vectors, depth, *a, b, b_step, c, c_step, adds, true); break
  switch (rows) {
    ROWS(1);
    ROWS(2);
    ROWS(3);
    ROWS(4);
    ROWS(5);
    ROWS(TILE_ROWS);
  default: break;
  }
#undef ROWS
}

static void NAMED(tile_in_place)(int rows, int64_t depth, const Panel *a, const void *b, int64_t b_step, void *c,
                                 int64_t c_step, bool adds) {
  NAMED(multiply_rows)(rows, TILE_VECTORS, depth, a, b, b_step, c, c_step, adds);
}

#undef SUM_FOUR
