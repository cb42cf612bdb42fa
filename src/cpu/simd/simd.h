/* Vectors for kernels that are written once and compiled for each instruction set. */
#pragma once

#if defined(SIMD_AVX512)
#include "cpu/simd/avx512.h"
#elif defined(SIMD_AVX2)
#include "cpu/simd/avx2.h"
#elif defined(SIMD_NEON)
#include "cpu/simd/neon.h"
#else
#include "cpu/simd/portable.h"
#endif

/* The vectors across the tile of sums that a GEMM or convolution microkernel keeps in registers. With 6 rows, the sums,
 * a row of the second factor and an item of the first take 12 + 2 + 1 of AVX2's 16 registers, or 24 + 4 + 1 of
 * NEON's 32. */
enum { STRIP_VECTORS = LANES == 4 && REGISTERS == 32 ? 4 : 2 };

/* ---- Partial vectors ----
 * These two move the first `bytes` of a vector, from 0 to all, and touch no memory beyond them. The other lanes load as
 * 0. `bytes` is a multiple of 4, unless HAS_MASKS. */

#ifdef SIMD_AVX512
enum { HAS_MASKS = true }; /* A partial vector costs no more than a whole one. */

TEMPLATE __mmask64 first_bytes(int64_t bytes) { return bytes < 64 ? ((uint64_t)1 << bytes) - 1 : UINT64_MAX; }
TEMPLATE Floats load_first(const void *from, int64_t bytes) {
  return (Floats)_mm512_maskz_loadu_epi8(first_bytes(bytes), from);
}
TEMPLATE void store_first(void *to, Floats x, int64_t bytes) {
  _mm512_mask_storeu_epi8(to, first_bytes(bytes), (__m512i)x);
}
#else
enum { HAS_MASKS = false };

TEMPLATE Floats load_first(const void *from, int64_t bytes) {
#ifdef SIMD_AVX2
  return _mm256_maskload_ps(from, (__m256i)first_lanes(bytes / 4));
#else
#define ITEM(i) 4 * (int64_t)(i) < bytes ? ((const float *)from)[i] : 0
  return (Floats){EACH_LANE(ITEM)};
#undef ITEM
#endif
}

/* In pieces of each power of two. AVX2's masked store is far slower on AMD's processors. */
TEMPLATE void store_first(void *to, Floats x, int64_t bytes) {
  UNROLLED for (int64_t piece = VECTOR_BYTES; piece >= 4; piece /= 2) {
    int64_t at = bytes & (VECTOR_BYTES - 1) & -2 * piece;
    if (bytes & piece) memcpy((char *)to + at, (char *)&x + at, (size_t)piece);
  }
}
#endif

/* ---- Either precision ----
 * A kernel for both float32 and float64 takes the item's `size` as a constant. It loads factors of either kind as
 * Floats. Sums have their true type, or GCC would keep each in two registers throughout a loop. */

typedef struct {
  Floats floats;
  Doubles doubles;
} Reals;

TEMPLATE Reals to_reals(Floats x, int64_t size) {
  return size == 8 ? (Reals){.doubles = (Doubles)x} : (Reals){.floats = x};
}
TEMPLATE Reals zero_reals(int64_t size) { return to_reals(splat(0), size); }

TEMPLATE Floats splat_real(const char *from, int64_t size) {
  return size == 8 ? (Floats)(*(const double *)from - (Doubles){0}) : splat(*(const float *)from);
}

TEMPLATE Reals add_reals(Reals a, Reals b, int64_t size) {
  return size == 8 ? (Reals){.doubles = a.doubles + b.doubles} : (Reals){.floats = a.floats + b.floats};
}

TEMPLATE Reals multiply_add_reals(Floats a, Floats b, Reals c, int64_t size) {
  if (size == 8) return (Reals){.doubles = multiply_add_doubles((Doubles)a, (Doubles)b, c.doubles)};
  return (Reals){.floats = multiply_add(a, b, c.floats)};
}

/* Stores the first `bytes` of x, which may be more than it has, or adds them to what is there. */
TEMPLATE void store_reals(char *to, Reals x, int64_t bytes, bool adds, int64_t size) {
  if (__builtin_expect(bytes >= VECTOR_BYTES, true)) {
    if (adds) x = add_reals(to_reals(load(to), size), x, size);
    store(to, size == 8 ? (Floats)x.doubles : x.floats);
  } else {
    if (adds) x = add_reals(to_reals(load_first(to, bytes), size), x, size);
    store_first(to, size == 8 ? (Floats)x.doubles : x.floats, bytes);
  }
}

/* ---- Floats ---- */

TEMPLATE float largest_lane(Floats x) {
#define PARTNER(i) x[(i) ^ gap]
  UNROLLED for (int gap = LANES / 2; gap > 0; gap /= 2) x = larger(x, (Floats){EACH_LANE(PARTNER)});
#undef PARTNER
  return x[0];
}

/* A vector of items of float32, float16 or bfloat16. */
TEMPLATE Floats load_as(const char *from, Dtype dtype) {
  if (dtype == BZ_F32) return (Floats)load_words(from);
  if (dtype == BZ_BF16) return load_bfloat16(from);
  return from_float16(load_halves(from));
}

TEMPLATE Halves to_bfloat16(Floats x) {
  Words bits = (Words)x, rounded = bits + 0x7fff + (bits >> 16 & 1);
  return narrow(choose((Signed)(bits & 0x7fffffff) > 0x7f800000, bits | 0x400000, rounded) >> 16);
}

TEMPLATE void store_as(char *to, Floats x, Dtype dtype) {
  Halves h = dtype == BZ_F16 ? to_float16(x) : to_bfloat16(x);
  memcpy(to, dtype == BZ_F32 ? (void *)&x : &h, dtype == BZ_F32 ? sizeof x : sizeof h);
}
