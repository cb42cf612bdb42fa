/* Byte shuffles for AVX2 and AVX-512. */
#include "cpu/move/shuffle.h"

#ifdef SIMD_AVX2
#include "cpu/move/shuffle_kernel.h"

#include <immintrin.h>

TEMPLATE LaneBytes pick_bytes(LaneBytes window, LaneBytes places) {
  return (LaneBytes)_mm_shuffle_epi8((__m128i)window, (__m128i)places);
}

void bz_shuffle_avx2(const ShuffleLane *lane, const BoxAxis *two, char *to, const char *from) {
  shuffle_lane(lane, two, to, from);
}
#endif
