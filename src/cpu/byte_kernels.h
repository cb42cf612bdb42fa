/* Products of 4-bit codes in AVX2's integer units, which multiply 32 bytes where the float units multiply 8 floats.
 *
 * Each group of a vector becomes integers times a unit of its own. With Digits of three bytes they have 22 bits, and
 * the unit is a power of two. So a half type loses nothing but what lies below the rounding of a float32 sum. */
#pragma once

#include "cpu/dot_kernels.h"

#include <float.h>
#include <math.h>

/* An integer of three bytes is first + 128 second - 32768 third: the products' 16-bit factors go no further. */
enum { CHUNK = 64, CHUNK_BYTES = 32, WIDE_BITS = 22, IS_SHORT = 6 * LANES };

TEMPLATE __m256i load_bytes(const void *from) { return _mm256_loadu_si256(from); }
TEMPLATE Signed signed_low_bits(Signed x, int bits) { return (Signed)((Words)x << (32 - bits)) >> (32 - bits); }

/* E2M1, doubled and then raised until none is negative. */
TEMPLATE __m256i raised_e2m1(__m256i codes) {
  static const int8_t raised[] = {12, 13, 14, 15, 16, 18, 20, 24, 12, 11, 10, 9, 8, 6, 4, 0};
  return (__m256i)look_up_bytes((Words)codes, raised);
}

/* ---- Vectors ---- */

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
  return (__m256i)(digits == ONE_BYTE ? x : digit == 0 ? first : digit == 1 ? second : (second - rest) >> 8);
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

/* Each chunk keeps its place. For each digit it has the bytes that meet the low codes, and then those for the high.
 * A flag follows, if the first of three digits is 0 throughout. Items of 8 bits often need no more than the others. */
TEMPLATE void arrange_digits(float *to, const float *integers, int64_t length, Digits digits) {
  for (const float *end = integers + length; integers < end; integers += CHUNK, to += CHUNK)
    UNROLLED for (int digit = 0; digit < (int)digits; digit++) {
      __m256i a = evens_then_odds(pack_digits(integers, digit, digits));
      __m256i b = evens_then_odds(pack_digits(integers + CHUNK / 2, digit, digits));
      store(to + (ptrdiff_t)digit * 2 * LANES, (Floats)_mm256_permute2x128_si256(a, b, 0x20));
      store(to + (ptrdiff_t)digit * 2 * LANES + LANES, (Floats)_mm256_permute2x128_si256(a, b, 0x31));
      if (digit == 0 && digits == THREE_BYTES) *(char *)(to + IS_SHORT) = (char)_mm256_testz_si256(a | b, a | b);
    }
}

static void arrange_bytes(float *to, float *from, const Rows *w) {
  int64_t groups = w->length / w->format.group;
  round_groups(from, to + units_at(w->length), to + w->length, w);
  store(to + units_at(w->length) + groups, (Floats){0});
  store(to + w->length + groups, (Floats){0});
  if (w->digits == ONE_BYTE)
    arrange_digits(to, from, w->length, ONE_BYTE);
  else
    arrange_digits(to, from, w->length, THREE_BYTES);
}

/* ---- Dot products ---- */

TEMPLATE Floats multiply_chunk(const char *chunk, const float *x, int first_digit, Method m) {
  Words codes = load_words(chunk), total = {0};
  __m256i low = (__m256i)(codes & 0x0f0f0f0f), high = (__m256i)(codes >> 4 & 0x0f0f0f0f);
  if (m.reading == AS_FP4) low = raised_e2m1(low), high = raised_e2m1(high);
  UNROLLED for (ptrdiff_t digit = first_digit; digit < (int)m.digits; digit++) {
    __m256i pairs = _mm256_add_epi16(_mm256_maddubs_epi16(low, load_bytes(x + digit * 2 * LANES)),
                                     _mm256_maddubs_epi16(high, load_bytes(x + digit * 2 * LANES + LANES)));
    total += (Words)_mm256_madd_epi16(pairs, _mm256_set1_epi16((int16_t[]){1, 128, INT16_MIN}[digit]));
  }
  return to_floats(total);
}

TEMPLATE void add_chunks(Floats *totals, const char *chunk, const char *scales, int64_t row_bytes, const float *x,
                         int first_digit, Method m) {
  UNROLLED for (int i = 0; i < AT_ONCE; i++) {
    totals[i] =
        add_scaled(totals[i], multiply_chunk(chunk + i * row_bytes, x, first_digit, m), scales + i * row_bytes, m);
    __asm__ volatile("" : "+x"(totals[i]) : : "memory"); /* Or the compiler keeps all of x in registers, and spills. */
  }
}

TEMPLATE void step_in_bytes(Floats *totals, const char *chunk, const char *scales, int64_t row_bytes, const float *x,
                            Method m) {
  UNROLLED for (int c = 0; c < chunks_per_step(m); c++, chunk += CHUNK_BYTES, x += CHUNK) {
    if (m.digits == THREE_BYTES && *(const char *)(x + IS_SHORT))
      add_chunks(totals, chunk, scales, row_bytes, x, 1, m);
    else
      add_chunks(totals, chunk, scales, row_bytes, x, 0, m);
  }
}

#define BYTE_DOTS(name, reading, words, digits)                                        \
  static void name(float *out, const Block *b, const float *vectors, int64_t count) {  \
    dots_as(out, *b, vectors, count, (Method){reading, words, digits, step_in_bytes}); \
  }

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
          out, w, patch, vectors, count, scratch);
}

/* ---- Many vectors, of one byte an item ---- */

static void round_to_bytes(float *record, float *from, const Rows *w) {
  int64_t words = w->length / 4, groups = w->length / w->format.group;
  round_groups(from, record + words, record + words + groups, w);
  for (int64_t i = 0; i < words; i += LANES) store(record + i, (Floats)pack_digits(from + 4 * i, 0, ONE_BYTE));
}

static void unpack_row(uint8_t *to, const char *from, const Rows *w, int64_t columns, int part) {
  for (int64_t k = 0; k < columns; k += CHUNK_BYTES) {
    Words codes;
    if (w->format.bits == 8) {
      codes = load_words(from + k) >> 4 * part & 0x0f0f0f0f;
    } else {
      Words pairs = (Words)_mm256_cvtepu8_epi16(_mm_loadu_si128((const __m128i *)(from + k / 2)));
      codes = (pairs | pairs << 4) & 0x0f0f0f0f;
    }
    _mm256_storeu_si256((__m256i *)(to + k), w->biases ? (__m256i)codes : raised_e2m1((__m256i)codes));
  }
}

static void unpack(Unpacked *to, const Rows *w, Patch patch, int part) {
  int64_t groups = w->length / w->format.group, count = patch.columns / w->format.group;
  for (int64_t i = 0; i < bz_round_up(patch.rows, TILE_ROWS); i++) {
    int64_t row = patch.row + MIN(i, patch.rows - 1), first = row * groups + patch.column / w->format.group;
    if (i + 4 < patch.rows) prefetch_row(w, row + 4, patch);
    unpack_row(to->codes[i], w->data + row * w->row_bytes + patch.column * w->format.bits / 8, w, patch.columns, part);
    widen_scales(to->scales[i], w, first, count);
    widen_biases(to->biases[i], w, first, count);
    for (int64_t g = 0; g < count && (part || !w->biases); g++) {
      to->scales[i][g] *= w->biases ? 16.0f : 0.5f;
      to->biases[i][g] = w->biases ? 0 : -FP4_OFFSET * to->scales[i][g];
    }
  }
}

/* Sums stay in 16 bits for `steps` steps of four columns, which is as long as they are sure to fit. */
TEMPLATE void multiply_tile_as(const ByteTile *t, int steps) {
  const float *x = t->codes;
  for (int64_t k = 0; k < t->depth; k += 4 * (int64_t)steps) {
    __m256i sums[TILE_ROWS][2];
    UNROLLED for (ptrdiff_t step = 0; step < steps; step++, x += BYTE_STRIP) {
      __m256i left = load_bytes(x), right = load_bytes(x + LANES);
      UNROLLED for (int i = 0; i < TILE_ROWS; i++) {
        __m256i codes = (__m256i)_mm256_broadcast_ss((const float *)&t->weights->codes[t->row + i][k + 4 * step]);
        __m256i a = _mm256_maddubs_epi16(codes, left);
        sums[i][0] = step ? _mm256_add_epi16(sums[i][0], a) : a;
        __m256i b = _mm256_maddubs_epi16(codes, right);
        sums[i][1] = step ? _mm256_add_epi16(sums[i][1], b) : b;
        __asm__("" : "+x"(sums[i][0]), "+x"(sums[i][1])); /* Or the compiler reorders the sums, and spills them. */
      }
    }
    int64_t group = k >> t->group_shift;
    UNROLLED for (int i = 0; i < TILE_ROWS; i++) UNROLLED for (ptrdiff_t half = 0; half < 2; half++) {
      float *out = t->sums + i * t->sums_step + half * LANES;
      Floats total = to_floats((Words)_mm256_madd_epi16(sums[i][half], _mm256_set1_epi16(1)));
      store(out, multiply_add(total * load(t->units + group * BYTE_STRIP + half * LANES),
                              splat(t->weights->scales[t->row + i][group]), load(out)));
    }
  }
}

static void multiply_tile(ByteTile t, const Rows *w) {
  if (w->biases)
    multiply_tile_as(&t, 8);
  else
    multiply_tile_as(&t, 4);
}
