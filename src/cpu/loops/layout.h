/* What the files that prepare a loop for the CPU share. */
#pragma once

#include "cpu/loops/loops.h"

/* Whether the loop is a series of copies, each a load and then its store. */
bool bz_only_copies(const Loop *loop);
/* Sets the operand's `copy`, between its array and a tile with these strides, in items, or a dense one for null. */
void bz_plan_packing(Operand *operand, Ints shape, const int64_t *tile_strides, Arena *arena);

/* Sets `interchanged` in the loops that gain from it. This comes before any loop is laid out. */
void bz_choose_interchanges(Kernel *kernel);
void bz_lay_out_interchanged(const Kernel *kernel, Loop *loop, Arena *arena);
