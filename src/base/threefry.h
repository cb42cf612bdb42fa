/* The Threefry-2x32 block cipher of Salmon and others, with 20 rounds. Random bits are encrypted counters. */
#pragma once

#include "base/common.h"

/* The key is added before each group of four rounds, and after the last. */
enum { THREEFRY_GROUPS = 5, THREEFRY_PARITY = 0x1BD11BDA };
extern const unsigned bz_threefry_rotations[2][4];

/* Encrypts `x` in place. */
void bz_threefry_block(const uint32_t key[2], uint32_t x[2]);
