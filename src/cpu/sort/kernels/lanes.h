/* Vectors of keys of KEY_BITS bits, and the few operations on them that differ between instruction sets. */
#pragma once

#include "cpu/simd/simd.h"
#include "cpu/sort/kernels.h"

#if KEY_BITS == 32
typedef int32_t SignedKey;
typedef uint32_t UnsignedKey;
#else
typedef int64_t SignedKey;
typedef uint64_t UnsignedKey;
#endif
typedef SignedKey Keys __attribute__((vector_size(VECTOR_BYTES)));
typedef UnsignedKey UnsignedKeys __attribute__((vector_size(VECTOR_BYTES)));

enum { KEY_BYTES = KEY_BITS / 8, KEY_WORDS = KEY_BITS / 32, KEY_LANES = LANES / KEY_WORDS };

#define GREATEST_KEY ((SignedKey)((UnsignedKey)-1 >> 1))
#define LEAST_KEY (-GREATEST_KEY - 1)
#define KEY_NUMBERS (KEY_WORDS == 1 ? (Keys)LANE_NUMBERS : (Keys)((UnsignedKeys)LANE_NUMBERS >> (KEY_BITS / 2 + 1)))
#define LOG2(power) __builtin_ctz(power)
/* Given a count, clang unrolls a loop before inlining has made its bounds constant. */
#ifdef BRAZE_NO_UNROLLING
#define FULLY_UNROLLED
#elif defined __clang__
#define FULLY_UNROLLED _Pragma("clang loop unroll(full)")
#else
#define FULLY_UNROLLED _Pragma("GCC unroll 16")
#endif

TEMPLATE Keys splat_key(int64_t key) { return (Keys){0} + (SignedKey)key; }
TEMPLATE Keys load_keys(const char *from, int64_t i) { return (Keys)load_words(from + i * KEY_BYTES); }
TEMPLATE void store_keys(char *to, int64_t i, Keys x) { memcpy(to + i * KEY_BYTES, &x, sizeof x); }

/* These two move the keys from `i` on, but none from `end` on. */
TEMPLATE Keys load_until(const char *from, int64_t i, int64_t end) {
  if (__builtin_expect(end - i >= KEY_LANES, true)) return load_keys(from, i);
  return (Keys)load_first(from + i * KEY_BYTES, (end - i) * KEY_BYTES);
}

TEMPLATE void store_until(char *to, int64_t i, int64_t end, Keys x) {
  if (__builtin_expect(end - i >= KEY_LANES, true))
    store_keys(to, i, x);
  else
    store_first(to + i * KEY_BYTES, (Floats)x, (end - i) * KEY_BYTES);
}

TEMPLATE Keys first_keys(int64_t count) { return (Keys)first_lanes(count * KEY_WORDS); }
TEMPLATE Keys choose_keys(Keys mask, Keys a, Keys b) { return (mask & a) | (~mask & b); }

/* The places are constants, which count through the words of `a` and on through those of `b`. */
TEMPLATE Keys shuffled(Keys a, Keys b, Words places) {
#ifdef __clang__
#define WORD(i) (places[i] < LANES ? (Words)a : (Words)b)[places[i] % LANES]
  return (Keys)(Words){EACH_LANE(WORD)};
#undef WORD
#else
  return (Keys)__builtin_shuffle((Words)a, (Words)b, places);
#endif
}

/* Lane i gets the key of lane i ^ bits. */
TEMPLATE Keys partners(Keys x, int bits) { return shuffled(x, x, LANE_NUMBERS ^ (uint32_t)(bits * KEY_WORDS)); }

/* Puts the lesser key of each lane in `a`, and the greater in `b`. */
TEMPLATE void order(Keys *a, Keys *b) {
  Keys x = *a, y = *b;
#if defined(SIMD_AVX512) && KEY_BITS == 64
  *a = (Keys)_mm512_min_epi64((__m512i)x, (__m512i)y), *b = (Keys)_mm512_max_epi64((__m512i)x, (__m512i)y);
#elif defined(SIMD_AVX512)
  *a = (Keys)_mm512_min_epi32((__m512i)x, (__m512i)y), *b = (Keys)_mm512_max_epi32((__m512i)x, (__m512i)y);
#elif defined(SIMD_AVX2) && KEY_BITS == 32
  *a = (Keys)_mm256_min_epi32((__m256i)x, (__m256i)y), *b = (Keys)_mm256_max_epi32((__m256i)x, (__m256i)y);
#elif defined(SIMD_NEON) && KEY_BITS == 32
  *a = vminq_s32(x, y), *b = vmaxq_s32(x, y);
#else
  Keys change = (x ^ y) & (x > y);
  *a = x ^ change, *b = y ^ change;
#endif
}

TEMPLATE Keys lesser(Keys a, Keys b) { return order(&a, &b), a; }
TEMPLATE Keys greater(Keys a, Keys b) { return order(&a, &b), b; }

/* ---- Sets of lanes ---- */

/* A bit for each lane. */
typedef uint32_t LaneSet;
enum { ALL_LANES = (1 << KEY_LANES) - 1 };

/* The lanes from `i` up to `end`, of a vector that starts at `i`. */
TEMPLATE LaneSet lanes_until(int64_t i, int64_t end) {
  return end - i >= KEY_LANES ? ALL_LANES : (1u << (end - i)) - 1;
}

TEMPLATE LaneSet lanes_below(Keys a, Keys b) {
#if defined(SIMD_AVX512)
  return KEY_BITS == 32 ? _mm512_cmplt_epi32_mask((__m512i)a, (__m512i)b)
                        : _mm512_cmplt_epi64_mask((__m512i)a, (__m512i)b);
#elif defined(SIMD_AVX2)
  return (LaneSet)(KEY_BITS == 32 ? _mm256_movemask_ps((__m256)(a < b)) : _mm256_movemask_pd((__m256d)(a < b)));
#elif defined(SIMD_NEON)
  return vaddvq_u32((Words)(a < b) & (KEY_BITS == 32 ? (Words){1, 2, 4, 8} : (Words){1, 0, 2, 0}));
#else
  LaneSet set = 0;
  UNROLLED for (int i = 0; i < KEY_LANES; i++) set |= (LaneSet)(a[i] < b[i]) << i;
  return set;
#endif
}

TEMPLATE LaneSet lanes_of(Keys mask) { return lanes_below(mask, (Keys){0}); }

/* With four lanes, a table in a constant is quicker: not every such processor has a scalar instruction. */
TEMPLATE int64_t lane_count(LaneSet set) {
  return LANES > 4 ? __builtin_popcount(set) : (int64_t)(0x4332322132212110 >> 4 * set & 7);
}

#ifdef SIMD_AVX512
/* Moves the set's keys to the first lanes, in order. The other lanes are undefined. Merging into `x` avoids a false
 * dependency that the zeroing form has on AMD's processors. */
TEMPLATE Keys compress(Keys x, LaneSet set) {
  return (Keys)(KEY_BITS == 32 ? _mm512_mask_compress_epi32((__m512i)x, (__mmask16)set, (__m512i)x)
                               : _mm512_mask_compress_epi64((__m512i)x, (__mmask8)set, (__m512i)x));
}
#else
/* For each set, the words that `compress` takes, four bits each. */
#define COUNT_OF(set) __builtin_popcount((set)&ALL_LANES)
#define PLACE(set, i) \
  ((set) >> (i)&1 ? COUNT_OF((set) & ((1 << (i)) - 1)) : COUNT_OF(set) + COUNT_OF(~(set) & ((1 << (i)) - 1)))
#define WORD_AT(set, i) \
  ((i) < LANES ? (uint32_t)(i) << 4 * (PLACE(set, (i) / KEY_WORDS) * KEY_WORDS + (i) % KEY_WORDS) % 32 : 0)
#define ENTRY(set)                                                                                             \
  (WORD_AT(set, 1) | WORD_AT(set, 2) | WORD_AT(set, 3) | WORD_AT(set, 4) | WORD_AT(set, 5) | WORD_AT(set, 6) | \
   WORD_AT(set, 7))
#define ENTRIES_4(set) ENTRY(set), ENTRY((set) + 1), ENTRY((set) + 2), ENTRY((set) + 3)
#define ENTRIES_16(set) ENTRIES_4(set), ENTRIES_4((set) + 4), ENTRIES_4((set) + 8), ENTRIES_4((set) + 12)
#define ENTRIES_64(set) ENTRIES_16(set), ENTRIES_16((set) + 16), ENTRIES_16((set) + 32), ENTRIES_16((set) + 48)
#if defined(SIMD_AVX2) && KEY_BITS == 32
static const uint32_t compressions[] = {ENTRIES_64(0), ENTRIES_64(64), ENTRIES_64(128), ENTRIES_64(192)};
#else
static const uint32_t compressions[] = {ENTRIES_16(0)};
#endif

/* Moves the set's keys to the first lanes, in order, and the other keys to the last. */
TEMPLATE Keys compress(Keys x, LaneSet set) {
  Words places = ((Words){0} + compressions[set]) >> 4 * LANE_NUMBERS;
#if defined(SIMD_AVX2)
  return (Keys)_mm256_permutevar8x32_epi32((__m256i)x, (__m256i)places);
#elif defined(SIMD_NEON)
  return (Keys)vqtbl1q_u8((uint8x16_t)x, (uint8x16_t)(places % 4 * 0x04040404 + 0x03020100));
#else
#define WORD(i) ((Words)x)[places[i] % 4]
  return (Keys)(Words){EACH_LANE(WORD)};
#undef WORD
#endif
}
#endif

/* Stores the set's keys from `low` on, and the others up to `high`. It may overwrite a whole vector at each place. */
TEMPLATE void store_apart(char *to, int64_t low, int64_t high, Keys x, LaneSet set) {
  Keys moved = compress(x, set);
  store_keys(to, low, moved);
#ifdef SIMD_AVX512
  int64_t others = KEY_LANES - lane_count(set);
  _mm512_mask_storeu_epi32(to + (high - others) * KEY_BYTES, (__mmask16)((1u << others * KEY_WORDS) - 1),
                           (__m512i)compress(x, ~set));
#else
  store_keys(to, high - KEY_LANES, moved);
#endif
}
