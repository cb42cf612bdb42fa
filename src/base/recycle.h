/* Small blocks of memory, recycled within each thread. Graphs are made and freed hundreds of nodes at a time, which
 * is far more than malloc keeps at hand. */
#pragma once

#include "base/common.h"

/* As malloc and free, but the size is given again. Any thread may give a block back, or pass it to free. */
void *bz_take_block(size_t size);
void bz_give_block(void *block, size_t size);
