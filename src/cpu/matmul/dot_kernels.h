/* The kernels that multiply a few vectors by stored rows, which they read in place. */
#pragma once

#include "cpu/matmul/code_dots.h"
#include "cpu/matmul/plain_dots.h"

/* By reading, and by the group size over 32. */
static Dots *const all_dots[][5] = {
    [AS_FLOAT32] = {float32_dots},
    [AS_FLOAT16] = {float16_dots},
    [AS_BFLOAT16] = {bfloat16_dots},
    [AS_AFFINE4] = {[1] = affine4_by_32, [2] = affine4_by_64, [4] = affine4_by_128},
    [AS_AFFINE8] = {[1] = affine8_by_32, [2] = affine8_by_64, [4] = affine8_by_128},
    [AS_FP4] = {fp4_by_16, fp4_by_32},
};

/* Without biases, the scales stand in for them. */
static Block block_at(const Rows *w, int64_t row, int64_t turns) {
  Block b = {w, w->data + row * w->row_bytes, .turns = turns, .length = w->length, .row_bytes = w->row_bytes};
  if (w->format.coding == CODING_PLAIN) return b;
  b.groups = w->length >> __builtin_ctz((unsigned)w->format.group);
  b.scale_bytes = bz_scale_bytes(w);
  b.scales = w->scales + row * b.scale_bytes;
  b.biases = (w->biases ? w->biases : w->scales) + row * b.scale_bytes;
  return b;
}

static const char *padded_copy(float *to, const char *from, int64_t bytes) {
  memset((char *)to + bytes, 0, sizeof(Floats));
  return memcpy(to, from, (size_t)bytes);
}

/* Rows that do not fill a turn each fill one with themselves. The last of a matrix need copies of their scales. */
TEMPLATE void dots_by(Dots *kernel, int at_once, float *out, const Rows *w, Patch patch, const float *vectors,
                      int64_t count, float *scratch) {
  Block b = block_at(w, patch.row, patch.rows / at_once);
  while (b.groups && b.turns && (w->count - patch.row - b.turns * at_once) * b.groups < LANES) b.turns--;
  kernel(out, &b, vectors, count);
  for (int64_t row = b.turns * at_once, taken; row < patch.rows; row += taken) {
    taken = patch.rows - row < at_once ? 1 : at_once;
    b = block_at(w, patch.row + row, 1);
    if (b.groups) {
      b.scales = padded_copy(scratch, b.scales, taken * b.scale_bytes);
      b.biases = padded_copy(scratch + 2 * w->length, b.biases, taken * b.scale_bytes);
    }
    if (taken == 1) b.row_bytes = b.scale_bytes = 0;
    kernel(out + row, &b, vectors, count);
  }
}

/* For any other rows: they are decoded a few at a time. */
static void dots_of_decoded(float *out, const Rows *w, Patch patch, const float *vectors, int64_t count,
                            float *scratch) {
  int64_t whole = w->length - w->length % LANES;
  Rows decoded = bz_plain_rows(scratch, BZ_F32, whole, w->length, 1);
  for (int64_t first = 0; first < patch.rows; first += AT_ONCE) {
    int64_t rows = MIN(patch.rows - first, AT_ONCE);
    decode(scratch, w->length, w, (Patch){patch.row + first, rows, 0, w->length});
    for (int64_t v = 0; v < count; v++) {
      const float *x = vectors + v * bz_arranged_length(w->length);
      float *sums = out + v * DOT_STEP + first;
      dots_by(float32_dots, AT_ONCE, sums, &decoded, (Patch){.rows = rows}, x, 1, scratch);
      for (int64_t i = 0; i < rows; i++)
        for (int64_t k = whole; k < w->length; k++) sums[i] += scratch[i * w->length + k] * x[k];
    }
  }
}

static void dots(float *out, const Rows *w, Patch patch, const float *vectors, int64_t count, float *scratch) {
  Reading r = reading_of(w);
  if (r == AS_DECODED)
    dots_of_decoded(out, w, patch, vectors, count, scratch);
  else
    dots_by(all_dots[r][w->format.group / 32], AT_ONCE, out, w, patch, vectors, count, scratch);
}
