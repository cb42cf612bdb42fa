#include "io/checksum.h"

#include <pthread.h>

enum { STRIDE = 16 };

/* Entry [k][byte] is the remainder of that byte followed by k zeros, so the bytes of a stride are independent. */
static uint32_t remainders[STRIDE][256];

static void fill_remainders(void) {
  for (uint32_t byte = 0; byte < 256; byte++) {
    uint32_t crc = byte;
    for (int k = 0; k < STRIDE; k++) {
      for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
      remainders[k][byte] = crc;
    }
  }
}

uint32_t bz_crc32(uint32_t crc, Bytes bytes) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, fill_remainders);
  const uint8_t *at = bytes.data;
  size_t left = bytes.size;
  for (crc = ~crc; left >= STRIDE; left -= STRIDE, at += STRIDE) {
    uint32_t next = 0;
#pragma GCC unroll 16
    for (int i = STRIDE - 1; i >= 0; i--)
      next ^= remainders[STRIDE - 1 - i][(at[i] ^ (i < 4 ? crc >> 8 * i : 0)) & 0xff];
    crc = next;
  }
  for (; left; left--) crc = crc >> 8 ^ remainders[0][(*at++ ^ crc) & 0xff];
  return ~crc;
}
