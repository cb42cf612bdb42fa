/* Bump allocation, freed all at once. */
#pragma once

#include "base/common.h"

#include <setjmp.h>

/* Zero-initialised is empty. Allocation gives null on failure, except inside bz_arena_try. */
typedef struct {
  char *next, *end;
  struct ArenaBlock *blocks;
  size_t bytes; /* Taken from the heap so far. */
  jmp_buf *on_failure;
} Arena;

/* An arena that uses up `memory`, which is aligned to 16 bytes, before it turns to the heap. */
static inline Arena bz_arena_in(char *memory, size_t size) { return (Arena){.next = memory, .end = memory + size}; }
void bz_arena_free(Arena *arena);

/* Zeroed, and aligned to 16 bytes. */
void *bz_arena_alloc(Arena *arena, size_t size);
void *bz_arena_copy(Arena *arena, const void *data, size_t size);
#define ARENA_NEW(arena, type, count) ((type *)bz_arena_alloc(arena, sizeof(type) * (size_t)(count)))

/* Runs `work`, in which a failed allocation from the arena unwinds to here and gives false. The work must own nothing
 * that its caller cannot find and free afterwards. `second` is another arena to treat alike, or null. */
bool bz_arena_try(Arena *arena, Arena *second, void (*work)(void *context), void *context);
/* Unwinds as a failed allocation does. */
_Noreturn void bz_arena_fail(Arena *arena);

/* A growing list for use inside bz_arena_try. PUSH gives a pointer to a new zeroed item. */
#define LIST(type) \
  struct {         \
    type *v;       \
    int n, room;   \
  }
#define PUSH(arena, list) \
  ((list).v = bz_arena_grow(arena, (list).v, (list).n, &(list).room, sizeof *(list).v), &(list).v[(list).n++])
void *bz_arena_grow(Arena *arena, void *items, int count, int *room, size_t item_size);
