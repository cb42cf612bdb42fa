/* The Threefry-2x32 generator of Salmon et al. (2011), with 20 rounds. */
#pragma once

#include "base/common.h"

/* A stream of `count` words comes from ceil(count / 2) blocks: block i gives word i and word i + ceil(count / 2).
 * Writes the words that blocks `first` to `end` give, to their places in `words`. */
void bz_threefry_words(const uint32_t key[2], int64_t count, int64_t first, int64_t end, uint32_t *words);
