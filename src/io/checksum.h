/* CRC-32, from zlib. */
#pragma once

#include "base/common.h"

#include <zlib.h>

/* Extends `crc`, which starts as 0, over more bytes. An empty range is skipped, since zlib would restart if given a
 * null pointer. */
static inline uint32_t bz_crc32(uint32_t crc, Bytes bytes) {
  return bytes.size ? (uint32_t)crc32_z(crc, bytes.data, bytes.size) : crc;
}
