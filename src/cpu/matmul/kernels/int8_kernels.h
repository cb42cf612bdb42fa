/* The kernels for integer activations (see int8.h) that AVX2 and AVX-512 share. */
#pragma once

#include "cpu/matmul/kernels/dots.h"
#include "cpu/matmul/kernels/int8.h"

/* Each instruction set defines this, with the instructions that it has for multiplying bytes. */
TEMPLATE void step_int8(Floats *totals, DotPosition at, DotConfig m);

/* AVX2 adds products of bytes in pairs that saturate at 16 bits, so it takes 8-bit codes in two parts. */
enum { WIDEST_CODE = LANES == 8 ? 4 : 8, STRIP_LANES = STRIP_VECTORS * LANES };

/* With few rows, 8-bit codes are bound by memory, and would gain nothing from narrower activations. */
static bool suits_narrow_x(const Product *p) {
  Format f = p->w.format;
  return p->depth % NARROW_RUN == 0 &&
         (f.bits == 4 || (f.coding == CODING_AFFINE && f.bits == 8 && p->rows > GEMV_ROWS));
}

static bool suits_int8(const Product *p) { return p->may_round && suits_narrow_x(p); }
static bool suits_int22(const Product *p) { return p->w.biases && p->x.dtype != BZ_F32 && suits_narrow_x(p); }

/* ---- Dot products ---- */

static void pack_int8(float *to, float *x, const Matrix *w) { bz_pack_int8_for_dots(to, x, w, 1, LANES / 8); }
static void pack_int22(float *to, float *x, const Matrix *w) { bz_pack_int8_for_dots(to, x, w, 3, LANES / 8); }

#define INT8_DOTS(name, encoding, words, limbs) DOTS_BY(name, encoding, words, limbs, step_int8, AT_ONCE)

INT8_DOTS(int22_by_32, AS_AFFINE4, 4, 3)
INT8_DOTS(int22_by_64, AS_AFFINE4, 8, 3)
INT8_DOTS(int22_by_128, AS_AFFINE4, 16, 3)
INT8_DOTS(int8_by_32, AS_AFFINE4, 4, 1)
INT8_DOTS(int8_by_64, AS_AFFINE4, 8, 1)
INT8_DOTS(int8_by_128, AS_AFFINE4, 16, 1)
INT8_DOTS(int8_fp4_by_16, AS_FP4, 2, 1)
INT8_DOTS(int8_fp4_by_32, AS_FP4, 4, 1)

static void int22_dots(float *out, const Matrix *w, Patch patch, const float *vectors, int64_t count, float *scratch) {
  static BlockDotsFn *const kernels[] = {[1] = int22_by_32, [2] = int22_by_64, [4] = int22_by_128};
  dots_by(kernels[w->format.group / 32], AT_ONCE, out, w, patch, vectors, count, scratch);
}

static void int8_dots(float *out, const Matrix *w, Patch patch, const float *vectors, int64_t count, float *scratch) {
  static BlockDotsFn *const kernels[][5] = {{int8_fp4_by_16, int8_fp4_by_32},
                                            {[1] = int8_by_32, [2] = int8_by_64, [4] = int8_by_128}};
  dots_by(kernels[w->biases != NULL][w->format.group / 32], AT_ONCE, out, w, patch, vectors, count, scratch);
}

/* ---- Unpacking for GEMM ---- */

/* Fills in the scales and any biases of row i, and gives its stored codes. Rows beyond the patch repeat its last. */
TEMPLATE const char *unpack_groups(Unpacked *to, int64_t i, const Matrix *w, Patch patch) {
  int64_t row = patch.row + MIN(i, patch.rows - 1);
  int64_t later = (((row + 8) * w->columns + patch.column) >> bz_group_shift(w)) * bz_itemsize(w->dtype);
  if (i + ROWS_AHEAD < patch.rows) prefetch_row(w, row + ROWS_AHEAD, patch);
  __builtin_prefetch(w->scales + later);
  if (w->biases) __builtin_prefetch(w->biases + later);
  return widen_groups(to->scales[i], to->biases[i], w, (Patch){row, 1, patch.column, patch.columns});
}

/* A byte for each 4-bit code, in order. */
TEMPLATE Words load_nibbles(const char *from) {
  Words pairs = bytes_to_halves(load_halves(from));
  return (pairs | pairs << 4) & 0x0f0f0f0f;
}

static void unpack_row(uint8_t *to, const char *from, const Matrix *w, int64_t columns, int part) {
  for (int64_t k = 0; k < columns; k += (int64_t)sizeof(Words)) {
    Words codes = w->format.bits == 8 ? load_words(from + k) : load_nibbles(from + k / 2);
    if (w->format.bits > WIDEST_CODE) codes = codes >> 4 * part & 0x0f0f0f0f;
    store((float *)(to + k), (Floats)(w->biases ? codes : raised_e2m1(codes)));
  }
}

/* The second part of a wide code counts 16 times, and E2M1 codes are doubled and offset. The scales and biases undo
 * that. */
static void unpack_int8(Unpacked *to, const Matrix *w, Patch patch, int part) {
  int64_t count = patch.columns / w->format.group;
  for (int64_t i = 0; i < bz_round_up(patch.rows, MICRO_ROWS); i++) {
    unpack_row(to->codes[i], unpack_groups(to, i, w, patch), w, patch.columns, part);
    for (int64_t g = 0; g < count && (part || !w->biases); g++) {
      to->scales[i][g] *= w->biases ? 16.0f : 0.5f;
      to->biases[i][g] = w->biases ? 0 : -FP4_OFFSET * to->scales[i][g];
    }
  }
}
