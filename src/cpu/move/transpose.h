/* Kernels that transpose small squares. Steps count bytes. */
#pragma once

#include "cpu/simd/isa.h"
#include "cpu/simd/template.h"

#include <stdint.h>
#include <string.h>

/* The 128-bit vectors that every processor has. */
typedef uint8_t Lane8 __attribute__((vector_size(16)));
typedef uint16_t Lane16 __attribute__((vector_size(16)));
typedef uint32_t Quad __attribute__((vector_size(16)));
typedef uint64_t Lane64 __attribute__((vector_size(16)));

#ifdef __clang__
#define PICK(Type, a, b, ...) (Quad) __builtin_shufflevector((Type)(a), (Type)(b), __VA_ARGS__)
#else
#define PICK(Type, a, b, ...) (Quad) __builtin_shuffle((Type)(a), (Type)(b), (Type){__VA_ARGS__})
#endif

/* These two interleave the items of the lower or the upper halves of two vectors. */
TEMPLATE Quad zip_low(Quad a, Quad b, int size) {
  if (size == 1) return PICK(Lane8, a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
  if (size == 2) return PICK(Lane16, a, b, 0, 8, 1, 9, 2, 10, 3, 11);
  return size == 4 ? PICK(Quad, a, b, 0, 4, 1, 5) : PICK(Lane64, a, b, 0, 2);
}

TEMPLATE Quad zip_high(Quad a, Quad b, int size) {
  if (size == 1) return PICK(Lane8, a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
  if (size == 2) return PICK(Lane16, a, b, 4, 12, 5, 13, 6, 14, 7, 15);
  return size == 4 ? PICK(Quad, a, b, 2, 6, 3, 7) : PICK(Lane64, a, b, 1, 3);
}
#undef PICK

/* Transposes a square whose rows are one vector each. Each round moves one bit of an item's row into its column, and
 * one the other way. */
TEMPLATE void bz_transpose_lanes(void *to, int64_t to_step, const void *from, int64_t from_step, int size) {
  int side = (int)sizeof(Quad) / size;
  Quad v[sizeof(Quad)];
#pragma GCC unroll 16
  for (int i = 0; i < side; i++) memcpy(&v[i], (const char *)from + i * from_step, sizeof(Quad));
  UNROLLED for (int apart = side / 2; apart > 0; apart /= 2) UNROLLED for (int pair = 0; pair < side / 2; pair++) {
    int i = pair / apart * 2 * apart + pair % apart;
    Quad low = zip_low(v[i], v[i + apart], size);
    v[i + apart] = zip_high(v[i], v[i + apart], size);
    v[i] = low;
  }
#pragma GCC unroll 16
  for (int i = 0; i < side; i++) memcpy((char *)to + i * to_step, &v[i], sizeof(Quad));
}

TEMPLATE void bz_transpose_quads(void *to, int64_t to_step, const void *from, int64_t from_step) {
  bz_transpose_lanes(to, to_step, from, from_step, 4);
}

enum { SQUARE = 16 };

/* Transposes `count` squares of SQUARE 4-byte items a side, which lie one below another in the source. */
typedef void SquaresFn(char *to, int64_t to_step, const char *from, int64_t from_step, int64_t count);
SquaresFn bz_transpose_squares_avx512;

/* Null unless the current instruction set has something faster than bz_transpose_quads. */
static inline SquaresFn *bz_squares_kernel(void) {
  return BY_ISA(bz_isa(), (SquaresFn *)NULL, NULL, bz_transpose_squares_avx512, NULL);
}
