/* Byte shuffles for NEON. */
#include "cpu/move/shuffle.h"

#ifdef SIMD_NEON
#include "cpu/move/shuffle_kernel.h"

#include <arm_neon.h>

TEMPLATE LaneBytes pick_bytes(LaneBytes window, LaneBytes places) {
  return (LaneBytes)vqtbl1q_u8((uint8x16_t)window, (uint8x16_t)places);
}

void bz_shuffle_neon(const ShuffleLane *lane, const BoxAxis *two, char *to, const char *from) {
  shuffle_lane(lane, two, to, from);
}
#endif
