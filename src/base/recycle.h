/* Per-thread free lists of small heap blocks. Graphs are made and freed hundreds of nodes at a time, which is far more
 * than malloc's own thread cache holds. */
#pragma once

#include "base/common.h"

/* As malloc and free, except that freeing needs the block's size. Any thread may give a block back, or pass it to
 * free. */
void *bz_take_block(size_t size);
void bz_give_block(void *block, size_t size);
