/* Which steps of a dispatch have to wait for which. */
#pragma once

#include "cuda/offload.h"

/* For each step, the earlier steps that it must wait for, leaving out those that the others imply. Call inside
 * bz_arena_try. */
const Ints *bz_find_order(Arena *arena, const Dispatch *dispatch);
