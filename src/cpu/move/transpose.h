/* Kernels that transpose small tiles of 4-byte items. Steps count bytes. */
#pragma once

#include "cpu/simd/isa.h"
#include "cpu/simd/template.h"

#include <stdint.h>
#include <string.h>

typedef uint32_t Quad __attribute__((vector_size(16)));

TEMPLATE Quad zip_low(Quad a, Quad b) { return (Quad){a[0], b[0], a[1], b[1]}; }
TEMPLATE Quad zip_high(Quad a, Quad b) { return (Quad){a[2], b[2], a[3], b[3]}; }

/* Transposes a 4 by 4 tile, in the 128-bit vectors that every processor has. */
TEMPLATE void bz_transpose_quads(void *to, int64_t to_step, const void *from, int64_t from_step) {
  Quad in[4];
  UNROLLED for (int i = 0; i < 4; i++) memcpy(&in[i], (const char *)from + i * from_step, sizeof(Quad));
  Quad low[] = {zip_low(in[0], in[2]), zip_low(in[1], in[3])},
       high[] = {zip_high(in[0], in[2]), zip_high(in[1], in[3])};
  Quad out[] = {zip_low(low[0], low[1]), zip_high(low[0], low[1]), zip_low(high[0], high[1]),
                zip_high(high[0], high[1])};
  UNROLLED for (int i = 0; i < 4; i++) memcpy((char *)to + i * to_step, &out[i], sizeof(Quad));
}

enum { SQUARE = 16 };

/* Transposes `count` tiles of SQUARE by SQUARE, which lie one below another in the source. */
typedef void SquaresFn(char *to, int64_t to_step, const char *from, int64_t from_step, int64_t count);
SquaresFn bz_transpose_squares_avx512;

/* Null unless the current instruction set has something faster than bz_transpose_quads. */
static inline SquaresFn *bz_squares_kernel(void) {
  return BY_ISA(bz_isa(), (SquaresFn *)NULL, NULL, bz_transpose_squares_avx512, NULL);
}
