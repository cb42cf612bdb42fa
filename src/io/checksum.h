/* CRC-32, as zlib, gzip and PNG compute it. */
#pragma once

#include "base/common.h"

/* Continues `crc`, which is 0 at first, over more bytes. */
uint32_t bz_crc32(uint32_t crc, Bytes bytes);
