/* Packs activations as integers. AVX-512's kernels use this too. */
#include "cpu/matmul/kernels/int8.h"

#ifdef SIMD_AVX2
#include "cpu/simd/simd.h"

#include <float.h>
#include <math.h>

enum { WIDE_BITS = 22 };

TEMPLATE Signed signed_low_bits(Signed x, int bits) { return (Signed)((Words)x << (32 - bits)) >> (32 - bits); }

/* The group's scale, which is NaN if an item is not finite. */
static float scale_of(const float *group, int count, int limbs) {
  __m256i peaks = {0};
  for (int i = 0; i < count; i += LANES) peaks = _mm256_max_epu32(peaks, (__m256i)(load_words(group + i) & 0x7fffffff));
  peaks = _mm256_max_epu32(peaks, _mm256_permute2x128_si256(peaks, peaks, 1));
  peaks = _mm256_max_epu32(peaks, _mm256_shuffle_epi32(peaks, 0x4e));
  Floats peak = (Floats)_mm256_max_epu32(peaks, _mm256_shuffle_epi32(peaks, 0xb1));
  if (!(peak[0] <= FLT_MAX)) return NAN;
  if (limbs == 1) return MAX(peak[0] / 127, FLT_MIN);
  /* The margin keeps the third byte below 128. */
  Floats power = (Floats)((Words)(peak * (1.02f / (1 << (WIDE_BITS - 1)))) & 0x7f800000);
  return MAX(power[0], FLT_MIN);
}

/* Replaces each item by the nearest integer multiple of its group's scale. A group's sum includes the scale. */
static void round_groups(float *x, float *x_scales, float *sums, const Matrix *w, int limbs) {
  int group = w->format.group;
  for (const float *end = x + w->columns; x < end; x_scales++, sums++) {
    Floats inverse = splat(1 / (*x_scales = scale_of(x, group, limbs)));
    Words total = {0};
    for (int i = 0; i < group; i += LANES, x += LANES) {
      Words whole = (Words)_mm256_cvtps_epi32(load(x) * inverse);
      store(x, (Floats)whole);
      total += whole;
    }
    *sums = *x_scales *
            (float)(int32_t)(total[0] + total[1] + total[2] + total[3] + total[4] + total[5] + total[6] + total[7]);
  }
}

TEMPLATE __m256i limb_of(const float *integers, int limb, int limbs) {
  Signed x = (Signed)load_words(integers), first = signed_low_bits(x, 7), rest = (x - first) >> 7;
  Signed second = signed_low_bits(rest, 8);
  return (__m256i)(limbs == 1 ? x : limb == 0 ? first : limb == 1 ? second : (rest - second) >> 8);
}

/* One limb of 32 integers, in order. */
TEMPLATE __m256i pack_limbs(const float *x, int limb, int limbs) {
  __m256i low = _mm256_packs_epi32(limb_of(x, limb, limbs), limb_of(x + 8, limb, limbs));
  __m256i high = _mm256_packs_epi32(limb_of(x + 16, limb, limbs), limb_of(x + 24, limb, limbs));
  return _mm256_permutevar8x32_epi32(_mm256_packs_epi16(low, high), (__m256i)(Words){0, 4, 1, 5, 2, 6, 3, 7});
}

TEMPLATE __m256i evens_then_odds(__m256i bytes) {
  static const int8_t order[] = {0, 2, 4, 6, 8, 10, 12, 14, 1, 3, 5, 7, 9, 11, 13, 15};
  return _mm256_permute4x64_epi64(
      _mm256_shuffle_epi8(bytes, _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)order))), 0xd8);
}

TEMPLATE void pack_chunk(float *to, const float *integers, ptrdiff_t runs, int limbs) {
  for (const float *end = integers + runs * NARROW_RUN; integers < end; integers += NARROW_RUN, to += LANES)
    UNROLLED for (int limb = 0; limb < limbs; limb++) {
      __m256i a = evens_then_odds(pack_limbs(integers, limb, limbs));
      __m256i b = evens_then_odds(pack_limbs(integers + NARROW_RUN / 2, limb, limbs));
      store(to + runs * LANES * limb * 2, (Floats)_mm256_permute2x128_si256(a, b, 0x20));
      store(to + runs * LANES * (limb * 2 + 1), (Floats)_mm256_permute2x128_si256(a, b, 0x31));
      if (runs == 1 && limb == 0 && limbs == 3) *(char *)(to + IS_SHORT) = (char)_mm256_testz_si256(a | b, a | b);
    }
}

void bz_pack_int8_for_dots(float *to, float *from, const Matrix *w, int limbs, int runs) {
  int64_t groups = w->columns / w->format.group;
  round_groups(from, to + bz_x_scales_at(w->columns), to + w->columns, w, limbs);
  memset(to + bz_x_scales_at(w->columns) + groups, 0, CACHE_LINE); /* The widest vector that `dots` may read there. */
  memset(to + w->columns + groups, 0, CACHE_LINE);
  for (int64_t at = 0; at < w->columns; at += (int64_t)runs * NARROW_RUN) {
    int64_t own_runs = MIN(runs, (w->columns - at) / NARROW_RUN);
    if (limbs == 1)
      pack_chunk(to + at, from + at, own_runs, 1);
    else
      pack_chunk(to + at, from + at, own_runs, 3);
  }
}

void bz_pack_int8_for_gemm(float *to, float *from, const Matrix *w) {
  int64_t words = w->columns / 4, groups = w->columns / w->format.group;
  round_groups(from, to + words, to + words + groups, w, 1);
  for (int64_t i = 0; i < words; i += LANES) store(to + i, (Floats)pack_limbs(from + 4 * i, 0, 1));
}
#endif
