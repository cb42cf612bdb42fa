/* Which steps of a dispatch have to wait for which. */
#pragma once

#include "cuda/offload.h"

/* For each step, the fewest earlier ones that put it after all that it must follow. Inside bz_arena_try. */
const Ints *bz_find_order(Arena *arena, const Dispatch *dispatch);
