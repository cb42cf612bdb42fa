/* Transposing four items of four bytes at a time, in the vectors that every processor has. */
#pragma once

#include "cpu/template.h"

#include <stdint.h>
#include <string.h>

typedef uint32_t Quad __attribute__((vector_size(16)));

TEMPLATE Quad zip_low(Quad a, Quad b) { return (Quad){a[0], b[0], a[1], b[1]}; }
TEMPLATE Quad zip_high(Quad a, Quad b) { return (Quad){a[2], b[2], a[3], b[3]}; }

/* The steps count bytes. */
TEMPLATE void bz_transpose_quads(void *to, int64_t to_step, const void *from, int64_t from_step) {
  Quad in[4];
  UNROLLED for (int i = 0; i < 4; i++) memcpy(&in[i], (const char *)from + i * from_step, sizeof(Quad));
  Quad low[] = {zip_low(in[0], in[2]), zip_low(in[1], in[3])},
       high[] = {zip_high(in[0], in[2]), zip_high(in[1], in[3])};
  Quad out[] = {zip_low(low[0], low[1]), zip_high(low[0], low[1]), zip_low(high[0], high[1]),
                zip_high(high[0], high[1])};
  UNROLLED for (int i = 0; i < 4; i++) memcpy((char *)to + i * to_step, &out[i], sizeof(Quad));
}
