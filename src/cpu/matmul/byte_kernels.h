/* Products of codes and digits, written once. A file includes this after dot_kernels.h, and after defining the Step
 * step_in_bytes; load_nibbles(from), which gives each 4-bit code a byte, in order; and WIDEST_CODES, as in CodeKernels.
 */
#pragma once

/* ---- Dot products ---- */

static void arrange_digits(float *to, float *from, const Rows *w) { bz_arrange_digits(to, from, w, LANES / 8); }

#define BYTE_DOTS(name, reading, words, digits) DOTS_BY(name, reading, words, digits, step_in_bytes, AT_ONCE)

BYTE_DOTS(wide_by_32, AS_AFFINE4, 4, THREE_BYTES)
BYTE_DOTS(wide_by_64, AS_AFFINE4, 8, THREE_BYTES)
BYTE_DOTS(wide_by_128, AS_AFFINE4, 16, THREE_BYTES)
BYTE_DOTS(narrow_by_32, AS_AFFINE4, 4, ONE_BYTE)
BYTE_DOTS(narrow_by_64, AS_AFFINE4, 8, ONE_BYTE)
BYTE_DOTS(narrow_by_128, AS_AFFINE4, 16, ONE_BYTE)
BYTE_DOTS(narrow_fp4_by_16, AS_FP4, 2, ONE_BYTE)
BYTE_DOTS(narrow_fp4_by_32, AS_FP4, 4, ONE_BYTE)

static void byte_dots(float *out, const Rows *w, Patch patch, const float *vectors, int64_t count, float *scratch) {
  static Dots *const kernels[][5] = {{[1] = wide_by_32, [2] = wide_by_64, [4] = wide_by_128},
                                     {[1] = narrow_by_32, [2] = narrow_by_64, [4] = narrow_by_128},
                                     {narrow_fp4_by_16, narrow_fp4_by_32}};
  dots_by(kernels[w->digits == THREE_BYTES ? 0
                  : w->biases              ? 1
                                           : 2][w->format.group / 32],
          AT_ONCE, out, w, patch, vectors, count, scratch);
}

/* ---- Many vectors, of one byte an item ---- */

static void unpack_row(uint8_t *to, const char *from, const Rows *w, int64_t columns, int part) {
  for (int64_t k = 0; k < columns; k += (int64_t)sizeof(Words)) {
    Words codes = w->format.bits == 8 ? load_words(from + k) : load_nibbles(from + k / 2);
    if (w->format.bits > WIDEST_CODES) codes = codes >> 4 * part & 0x0f0f0f0f;
    store((float *)(to + k), (Floats)(w->biases ? codes : raised_e2m1(codes)));
  }
}

static void unpack(Unpacked *to, const Rows *w, Patch patch, int part) {
  int64_t count = patch.columns / w->format.group;
  for (int64_t i = 0; i < bz_round_up(patch.rows, TILE_ROWS); i++) {
    unpack_row(to->codes[i], unpack_groups(to, i, w, patch), w, patch.columns, part);
    for (int64_t g = 0; g < count && (part || !w->biases); g++) {
      to->scales[i][g] *= w->biases ? 16.0f : 0.5f;
      to->biases[i][g] = w->biases ? 0 : -FP4_OFFSET * to->scales[i][g];
    }
  }
}
