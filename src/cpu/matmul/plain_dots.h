/* Dot products with rows of plain items. Several vectors share the widening of each item. */
#pragma once

#include "cpu/matmul/readings.h"

enum { VECTORS_AT_ONCE = LANES == 8 ? 3 : 4 }; /* Their sums must fit the registers, of which AVX2 has 16. */

TEMPLATE void dot_tile(float *out, const Block *b, const float *x, Reading r, int count) {
  Floats totals[VECTORS_AT_ONCE][AT_ONCE];
  UNROLLED for (int v = 0; v < count; v++) UNROLLED for (int i = 0; i < AT_ONCE; i++) totals[v][i] = splat(0);
  int64_t room = bz_arranged_length(b->length);
  const char *chunk = b->data, *ahead = chunk + (b->w->ahead ? b->w->ahead : AT_ONCE * b->row_bytes + PREFETCH_BYTES);
  for (const float *end = x + b->length; x < end; chunk += chunk_bytes(r)) {
    UNROLLED for (int line = 0; line < AT_ONCE * chunk_bytes(r); line += CACHE_LINE) __builtin_prefetch(ahead + line);
    ahead += (ptrdiff_t)AT_ONCE * chunk_bytes(r);
    UNROLLED for (int j = 0; j < items_per_word(r); j++, x += LANES) UNROLLED for (int i = 0; i < AT_ONCE; i++) {
      Floats items = items_of(chunk + i * b->row_bytes, j, r);
      UNROLLED for (int v = 0; v < count; v++) totals[v][i] = multiply_add(items, load(x + v * room), totals[v][i]);
    }
  }
  UNROLLED for (ptrdiff_t v = 0; v < count; v++) store_sums(out + v * DOT_STEP, totals[v]);
}

TEMPLATE void plain_dots_as(float *out, Block b, const float *vectors, int64_t count, Reading r) {
  int64_t room = bz_arranged_length(b.length);
  for (const float *end = out + b.turns * AT_ONCE; out < end; out += AT_ONCE, b.data += AT_ONCE * b.row_bytes) {
    int64_t v = 0;
    for (; v + VECTORS_AT_ONCE <= count; v += VECTORS_AT_ONCE)
      dot_tile(out + v * DOT_STEP, &b, vectors + v * room, r, VECTORS_AT_ONCE);
    if (VECTORS_AT_ONCE > 3 && count - v == 3) dot_tile(out + v * DOT_STEP, &b, vectors + v * room, r, 3);
    if (count - v == 2) dot_tile(out + v * DOT_STEP, &b, vectors + v * room, r, 2);
    if (count - v == 1) dot_tile(out + v * DOT_STEP, &b, vectors + v * room, r, 1);
  }
}

#define PLAIN_DOTS(name, reading)                                                     \
  static void name(float *out, const Block *b, const float *vectors, int64_t count) { \
    plain_dots_as(out, *b, vectors, count, reading);                                  \
  }

PLAIN_DOTS(float32_dots, AS_FLOAT32)
PLAIN_DOTS(float16_dots, AS_FLOAT16)
PLAIN_DOTS(bfloat16_dots, AS_BFLOAT16)
