#include "base/threefry.h"

const unsigned bz_threefry_rotations[2][4] = {{13, 15, 26, 6}, {17, 29, 16, 24}};

void bz_threefry_block(const uint32_t key[2], uint32_t x[2]) {
  const uint32_t schedule[3] = {key[0], key[1], key[0] ^ key[1] ^ THREEFRY_PARITY};
  for (unsigned group = 0; group <= THREEFRY_GROUPS; group++) {
    x[0] += schedule[group % 3];
    x[1] += schedule[(group + 1) % 3] + group;
    for (int round = 0; group < THREEFRY_GROUPS && round < 4; round++) {
      unsigned rotation = bz_threefry_rotations[group % 2][round];
      x[0] += x[1];
      x[1] = (x[1] << rotation | x[1] >> (32 - rotation)) ^ x[0];
    }
  }
}
