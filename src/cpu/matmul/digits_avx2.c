/* Turns vectors into digits. AVX-512's kernels use this too. */
#include "cpu/matmul/digits.h"

#ifdef __x86_64__
#define SIMD_AVX2
#include "cpu/simd/simd.h"

#include <float.h>
#include <math.h>

enum { WIDE_BITS = 22 };

TEMPLATE Signed signed_low_bits(Signed x, int bits) { return (Signed)((Words)x << (32 - bits)) >> (32 - bits); }

/* NaN if an item is not finite. */
static float unit_of(const float *group, int count, Digits digits) {
  __m256i peaks = {0};
  for (int i = 0; i < count; i += LANES) peaks = _mm256_max_epu32(peaks, (__m256i)(load_words(group + i) & 0x7fffffff));
  peaks = _mm256_max_epu32(peaks, _mm256_permute2x128_si256(peaks, peaks, 1));
  peaks = _mm256_max_epu32(peaks, _mm256_shuffle_epi32(peaks, 0x4e));
  Floats peak = (Floats)_mm256_max_epu32(peaks, _mm256_shuffle_epi32(peaks, 0xb1));
  if (!(peak[0] <= FLT_MAX)) return NAN;
  if (digits == ONE_BYTE) return MAX(peak[0] / 127, FLT_MIN);
  /* The margin keeps the third byte below 128. */
  Floats power = (Floats)((Words)(peak * (1.02f / (1 << (WIDE_BITS - 1)))) & 0x7f800000);
  return MAX(power[0], FLT_MIN);
}

/* Rounds each group to multiples of its unit, in place, and leaves those integers. Their sums are scaled. */
static void round_groups(float *x, float *units, float *sums, const Rows *w) {
  int group = w->format.group;
  for (const float *end = x + w->length; x < end; units++, sums++) {
    Floats inverse = splat(1 / (*units = unit_of(x, group, w->digits)));
    Words total = {0};
    for (int i = 0; i < group; i += LANES, x += LANES) {
      Words whole = (Words)_mm256_cvtps_epi32(load(x) * inverse);
      store(x, (Floats)whole);
      total += whole;
    }
    *sums = *units *
            (float)(int32_t)(total[0] + total[1] + total[2] + total[3] + total[4] + total[5] + total[6] + total[7]);
  }
}

TEMPLATE __m256i digit_of(const float *integers, int digit, Digits digits) {
  Signed x = (Signed)load_words(integers), first = signed_low_bits(x, 7), rest = (x - first) >> 7;
  Signed second = signed_low_bits(rest, 8);
  return (__m256i)(digits == ONE_BYTE ? x : digit == 0 ? first : digit == 1 ? second : (rest - second) >> 8);
}

/* One digit of 32 integers, in order. */
TEMPLATE __m256i pack_digits(const float *x, int digit, Digits digits) {
  __m256i low = _mm256_packs_epi32(digit_of(x, digit, digits), digit_of(x + 8, digit, digits));
  __m256i high = _mm256_packs_epi32(digit_of(x + 16, digit, digits), digit_of(x + 24, digit, digits));
  return _mm256_permutevar8x32_epi32(_mm256_packs_epi16(low, high), (__m256i)(Words){0, 4, 1, 5, 2, 6, 3, 7});
}

TEMPLATE __m256i evens_then_odds(__m256i bytes) {
  static const int8_t order[] = {0, 2, 4, 6, 8, 10, 12, 14, 1, 3, 5, 7, 9, 11, 13, 15};
  return _mm256_permute4x64_epi64(
      _mm256_shuffle_epi8(bytes, _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)order))), 0xd8);
}

TEMPLATE void arrange_chunk(float *to, const float *integers, ptrdiff_t runs, Digits digits) {
  for (const float *end = integers + runs * DIGIT_RUN; integers < end; integers += DIGIT_RUN, to += LANES)
    UNROLLED for (int digit = 0; digit < (int)digits; digit++) {
      __m256i a = evens_then_odds(pack_digits(integers, digit, digits));
      __m256i b = evens_then_odds(pack_digits(integers + DIGIT_RUN / 2, digit, digits));
      store(to + runs * LANES * digit * 2, (Floats)_mm256_permute2x128_si256(a, b, 0x20));
      store(to + runs * LANES * (digit * 2 + 1), (Floats)_mm256_permute2x128_si256(a, b, 0x31));
      if (runs == 1 && digit == 0 && digits == THREE_BYTES)
        *(char *)(to + IS_SHORT) = (char)_mm256_testz_si256(a | b, a | b);
    }
}

void bz_arrange_digits(float *to, float *from, const Rows *w, int runs) {
  int64_t groups = w->length / w->format.group;
  round_groups(from, to + bz_units_at(w->length), to + w->length, w);
  memset(to + bz_units_at(w->length) + groups, 0, CACHE_LINE); /* The widest vector that `dots` may read there. */
  memset(to + w->length + groups, 0, CACHE_LINE);
  for (int64_t at = 0; at < w->length; at += (int64_t)runs * DIGIT_RUN) {
    int64_t own_runs = MIN(runs, (w->length - at) / DIGIT_RUN);
    if (w->digits == ONE_BYTE)
      arrange_chunk(to + at, from + at, own_runs, ONE_BYTE);
    else
      arrange_chunk(to + at, from + at, own_runs, THREE_BYTES);
  }
}

void bz_round_to_bytes(float *record, float *from, const Rows *w) {
  int64_t words = w->length / 4, groups = w->length / w->format.group;
  round_groups(from, record + words, record + words + groups, w);
  for (int64_t i = 0; i < words; i += LANES) store(record + i, (Floats)pack_digits(from + 4 * i, 0, ONE_BYTE));
}
#endif
