#include "base/threefry.h"

/* This many blocks are encrypted together, in loops that the compiler vectorises. */
enum { BATCH = 16 };

static void mix(uint32_t *restrict x0, uint32_t *restrict x1, int rotation) {
  for (int i = 0; i < BATCH; i++) {
    x0[i] += x1[i];
    x1[i] = (x1[i] << rotation | x1[i] >> (32 - rotation)) ^ x0[i];
  }
}

static void inject(uint32_t *restrict x0, uint32_t *restrict x1, const uint32_t schedule[3], unsigned round) {
  uint32_t k0 = schedule[round % 3], k1 = schedule[(round + 1) % 3] + round;
  for (int i = 0; i < BATCH; i++) {
    x0[i] += k0;
    x1[i] += k1;
  }
}

static void encrypt(const uint32_t key[2], uint32_t *restrict x0, uint32_t *restrict x1) {
  static const int rotations[2][4] = {{13, 15, 26, 6}, {17, 29, 16, 24}};
  const uint32_t schedule[3] = {key[0], key[1], key[0] ^ key[1] ^ 0x1BD11BDA};
  for (unsigned round = 0; round < 5; round++) {
    inject(x0, x1, schedule, round);
    for (int i = 0; i < 4; i++) mix(x0, x1, rotations[round % 2][i]);
  }
  inject(x0, x1, schedule, 5);
}

void bz_threefry_words(const uint32_t key[2], int64_t count, int64_t first, int64_t end, uint32_t *words) {
  int64_t half = bz_ceil_div(count, 2);
  for (int64_t block = first; block < end; block += BATCH) {
    uint32_t x0[BATCH], x1[BATCH];
    for (int i = 0; i < BATCH; i++) {
      x0[i] = (uint32_t)(block + i);
      x1[i] = block + i + half < count ? (uint32_t)(block + i + half) : 0;
    }
    encrypt(key, x0, x1);
    for (int i = 0; i < BATCH && block + i < end; i++) {
      words[block + i] = x0[i];
      if (block + i + half < count) words[block + i + half] = x1[i];
    }
  }
}
