/* CRC-32, from zlib. */
#pragma once

#include "base/common.h"

#include <zlib.h>

/* Continues `crc`, which is 0 at first, over more bytes. zlib would start again if given a null pointer. */
static inline uint32_t bz_crc32(uint32_t crc, Bytes bytes) {
  return bytes.size ? (uint32_t)crc32_z(crc, bytes.data, bytes.size) : crc;
}
