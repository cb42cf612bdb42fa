/* Runs the JSON library YAJL with its memory in an arena. YAJL does not check for a failed allocation, so it must run
 * inside bz_arena_try, which unwinds instead. */
#pragma once

#include "base/arena.h"

#include <yajl/yajl_gen.h>

yajl_alloc_funcs bz_yajl_allocator(Arena *arena);

/* The compact JSON that `generate` makes, in the arena. Its data is null if memory ran out. */
Bytes bz_generate_json(Arena *arena, void (*generate)(yajl_gen json, const void *context), const void *context);

static inline void bz_json_string(yajl_gen json, const char *string) {
  yajl_gen_string(json, (const unsigned char *)string, strlen(string));
}
