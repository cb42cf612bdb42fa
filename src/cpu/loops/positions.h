/* Tiles of positions, for a loop whose code cannot count them itself. */
#pragma once

#include "cpu/move/copy.h"

/* Describes the positions as the source of a copy. Its strides count 1 for each item, whatever the itemsize. */
void bz_prepare_counting(Copy *copy, Ints shape, int itemsize, const int64_t *strides);
/* Writes the positions of elements `begin` to `end` densely. Element 0 has the position `start`. */
void bz_count_range(const Copy *copy, char *tile, int64_t start, int64_t begin, int64_t end);
