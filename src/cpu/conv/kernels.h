/* The convolution kernels, written once. A file includes this for each precision, with the definitions that
 * gemm_kernels.h asks for. An instruction set with masks also defines LOAD_FIRST and STORE_FIRST, which move fewer
 * lanes than a vector has, and touch no memory beyond them. */
#include "cpu/simd/template.h"

#define LANES ((int64_t)(VECTOR_BYTES / sizeof(Real)))
#define WIDTH (TILE_VECTORS * LANES)
#define Vector NAMED(Lanes)
#define AT(pointer) (*(Vector *)(pointer))
typedef Real Vector __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(Real))));

/* Stores the first `count` lanes. */
TEMPLATE void NAMED(store)(Real *to, Vector sum, int64_t count, bool adds) {
  if (__builtin_expect(count >= LANES, true)) {
    AT(to) = adds ? AT(to) + sum : sum;
    return;
  }
#ifdef STORE_FIRST
  if (count > 0) STORE_FIRST(to, adds ? (Vector)LOAD_FIRST(to, count) + sum : sum, count);
#else
  Real lanes[LANES];
  AT(lanes) = sum;
  for (int64_t j = 0; j < MIN(count, LANES - 1); j++) to[j] = adds ? to[j] + lanes[j] : lanes[j];
#endif
}

/* Up to 6 rows of sums, in registers. Rows past the end repeat the last, and are not stored. A `plain`
 * tile has all its rows and columns and does not add, which spares a shallow one much of its time. */
TEMPLATE void NAMED(tile)(const Contraction *t, int64_t first, int rows, int vectors, bool lanewise, bool plain) {
  const Real *a[6], *b = t->b;
  Vector sums[6][TILE_VECTORS];
#pragma GCC unroll 6
  for (int i = 0; i < rows; i++) {
    int64_t row = plain ? first + i : MIN(first + i, t->rows.count - 1);
    a[i] = (const Real *)t->a + t->rows.at[row];
    __asm__("" : "+r"(a[i])); /* Keeps the sum in a register: the compiler would redo it in the loop. */
    __builtin_prefetch((Real *)t->c + t->c_rows[row], 1);
#pragma GCC unroll 4
    for (int v = 0; v < TILE_VECTORS; v++) sums[i][v] = (Vector){0};
  }
#pragma GCC unroll 2
  for (int64_t k = 0; k < t->depths.count; k++, b += WIDTH) {
    int64_t at = t->depths.at[k];
#pragma GCC unroll 6
    for (int i = 0; i < rows; i++)
#pragma GCC unroll 4
      for (int v = 0; v < vectors; v++) {
        Vector factor = lanewise ? AT(a[i] + at + v * LANES) : a[i][at] - (Vector){0};
        sums[i][v] = MULTIPLY_ADD(factor, AT(b + v * LANES), sums[i][v]);
      }
  }
#pragma GCC unroll 6
  for (int i = 0; i < rows; i++) {
    if (!plain && first + i >= t->rows.count) return;
    Real *c = (Real *)t->c + t->c_rows[first + i];
#pragma GCC unroll 4
    for (int v = 0; v < vectors; v++) {
      bool whole = plain || v < vectors / 2;
      NAMED(store)(c + v * LANES, sums[i][v], whole ? LANES : t->columns - v * LANES, !plain && t->adds);
    }
  }
}

TEMPLATE void NAMED(tiles)(Contraction t, int vectors, bool lanewise) {
  int64_t row = 0;
  if (lanewise && vectors == TILE_VECTORS && t.columns == WIDTH && !t.adds)
    for (; row + 6 <= t.rows.count; row += 6) NAMED(tile)(&t, row, 6, TILE_VECTORS, true, true);
  for (; row + 3 < t.rows.count; row += 6) NAMED(tile)(&t, row, 6, vectors, lanewise, false);
  if (row < t.rows.count) NAMED(tile)(&t, row, 3, vectors, lanewise, false);
}

static void NAMED(contract)(const Contraction *t) {
  if (TILE_VECTORS > 2 && t->columns > 2 * LANES) {
    t->lanewise ? NAMED(tiles)(*t, TILE_VECTORS, true) : NAMED(tiles)(*t, TILE_VECTORS, false);
    return;
  }
  if (t->columns > LANES)
    t->lanewise ? NAMED(tiles)(*t, 2, true) : NAMED(tiles)(*t, 2, false);
  else
    t->lanewise ? NAMED(tiles)(*t, 1, true) : NAMED(tiles)(*t, 1, false);
}

static void NAMED(pack)(void *packed, Strip from) {
  Real *to = packed;
  const Real *data = (const Real *)from.data;
  if (from.column_step == 1 && from.columns == WIDTH) {
    for (int64_t k = 0; k < from.rows.count; k++, to += WIDTH) {
      __builtin_prefetch(data + from.rows.at[k] + WIDTH, 0, 2); /* The next strip. */
#pragma GCC unroll 4
      for (int v = 0; v < TILE_VECTORS; v++) AT(to + v * LANES) = AT(data + from.rows.at[k] + v * LANES);
    }
    return;
  }
#ifdef LOAD_FIRST
  if (from.column_step == 1) {
    for (int64_t k = 0; k < from.rows.count; k++, to += WIDTH)
#pragma GCC unroll 4
      for (int64_t j = 0; j < WIDTH; j += LANES) {
        const Real *run = data + from.rows.at[k] + j;
        AT(to + j) = j + LANES <= from.columns ? AT(run) : (Vector)LOAD_FIRST(run, MAX(from.columns - j, 0));
      }
    return;
  }
#endif
  if (from.columns < WIDTH) memset(to, 0, (size_t)(from.rows.count * WIDTH) * sizeof(Real));
  for (int64_t j = 0; j < from.columns; j++)
#pragma GCC unroll 4
    for (int64_t k = 0; k < from.rows.count; k++) to[k * WIDTH + j] = data[from.rows.at[k] + j * from.column_step];
}

static void NAMED(unpack_sum)(Strip to, void *packed, int64_t count, int64_t step) {
  Real *sum = packed, *data = (Real *)to.data;
  int64_t to_next = to.columns > WIDTH / 2 ? WIDTH / 2 : WIDTH; /* Skips halves of rows that hold no column. */
  for (int64_t term = 1; term < count; term++)
    for (int64_t i = 0; i < to.rows.count * WIDTH; i += to_next)
      for (int64_t j = i; j < i + WIDTH / 2; j += LANES) AT(sum + j) += AT(sum + term * step + j);
  for (int64_t j = 0; j < to.columns; j++)
#pragma GCC unroll 4
    for (int64_t k = 0; k < to.rows.count; k++) data[to.rows.at[k] + j * to.column_step] = sum[k * WIDTH + j];
}

static void NAMED(copy)(void *target, int64_t to_step, Pixels from) {
  Real *to = target;
  const Real *data = (const Real *)from.data;
  if (from.adjacent == from.step && from.adjacent == to_step) {
    memcpy(to, data, (size_t)(from.count * to_step) * sizeof(Real));
    return;
  }
  for (int64_t i = 0; i < from.count; i++, to += to_step) {
    const Real *pixel = data + i * from.step;
    int64_t j = 0;
    for (; j + LANES <= from.adjacent; j += LANES) AT(to + j) = AT(pixel + j);
#ifdef LOAD_FIRST
    if (j < from.adjacent) STORE_FIRST(to + j, LOAD_FIRST(pixel + j, from.adjacent - j), from.adjacent - j);
    j = from.adjacent;
#endif
#pragma GCC unroll 4
    for (; j < from.items.count; j++) to[j] = pixel[from.items.at[j]];
  }
}

const ConvKernels KERNELS = {WIDTH, NAMED(contract), NAMED(pack), NAMED(unpack_sum), NAMED(copy)};

#undef AT
#undef Vector
#undef WIDTH
#undef LANES
#undef MULTIPLY_ADD
#undef KERNELS
#undef NAMED
#undef Real
