/* Arenas: bump allocation, with everything freed at once. */
#pragma once

#include "base/common.h"

#include <setjmp.h>
#include <string.h>

/* Under a sanitizer each allocation is a heap block of its own, so that overruns show and tests can fail any one. */
#ifdef BRAZE_SANITIZED
enum { ARENA_SHARES_BLOCKS = false };
#else
enum { ARENA_SHARES_BLOCKS = true };
#endif

/* A zero-initialised arena is empty. A failed allocation returns null, except inside bz_arena_try. */
typedef struct {
  char *next, *end;
  struct ArenaBlock *blocks;
  size_t bytes; /* Taken from the heap so far. */
  jmp_buf *on_failure;
} Arena;

/* An arena that uses up `memory`, which is aligned to 16 bytes, before it turns to the heap. */
static inline Arena bz_arena_in(char *memory, size_t size) { return (Arena){.next = memory, .end = memory + size}; }
void bz_arena_free(Arena *arena);

static inline size_t bz_arena_rounded(size_t size) { return size ? (size + 15) & ~(size_t)15 : 16; }

static inline bool bz_arena_fits(const Arena *arena, size_t size) {
  return ARENA_SHARES_BLOCKS && bz_arena_rounded(size) <= (uintptr_t)arena->end - (uintptr_t)arena->next;
}

static inline void *bz_arena_bump(Arena *arena, size_t size) {
  arena->next += bz_arena_rounded(size);
  return arena->next - bz_arena_rounded(size);
}

/* The slow paths of the functions below. Null `data` means zeros. */
void *bz_arena_take_new_block(Arena *arena, size_t size);
void *bz_arena_fill_new_block(Arena *arena, const void *data, size_t size);

/* Aligned to 16 bytes, and not zeroed. */
static inline void *bz_arena_take(Arena *arena, size_t size) {
  return bz_arena_fits(arena, size) ? bz_arena_bump(arena, size) : bz_arena_take_new_block(arena, size);
}

/* Zeroed. Most requests are tiny, and clearing those whole is cheaper than a call. */
static inline void *bz_arena_alloc(Arena *arena, size_t size) {
  if (!bz_arena_fits(arena, size)) return bz_arena_fill_new_block(arena, NULL, size);
  void *memory = bz_arena_bump(arena, size);
  return size <= 16 ? memset(memory, 0, 16) : memset(memory, 0, size);
}

static inline void *bz_arena_copy(Arena *arena, const void *data, size_t size) {
  if (!bz_arena_fits(arena, size)) return bz_arena_fill_new_block(arena, data, size);
  return size ? memcpy(bz_arena_bump(arena, size), data, size) : arena->next;
}

static inline Ints bz_copy_of_list(Arena *arena, Ints list) {
  return (Ints){bz_arena_copy(arena, list.v, (size_t)list.n * sizeof(int)), list.n};
}

static inline Bytes bz_copy_of_bytes(Arena *arena, Bytes bytes) {
  return (Bytes){bz_arena_copy(arena, bytes.data, bytes.size), bytes.size};
}

#define ARENA_NEW(arena, type, count) ((type *)bz_arena_alloc(arena, sizeof(type) * (size_t)(count)))

/* Runs `work`, and returns false if an allocation from the arena failed, which unwinds by longjmp. So `work` must own
 * nothing that the caller cannot find and free afterwards. `second` is another arena to treat alike, or null. */
bool bz_arena_try(Arena *arena, Arena *second, void (*work)(void *context), void *context);
/* Unwinds to bz_arena_try, as a failed allocation does. */
_Noreturn void bz_arena_fail(Arena *arena);

/* A growing list for use inside bz_arena_try. PUSH gives a pointer to a new item, for the caller to fill. */
#define LIST(type)   \
  struct {           \
    type *v;         \
    int n, capacity; \
  }
#define PUSH(arena, list)                                                                                              \
  ((list).n == (list).capacity ? (void)((list).v = bz_arena_grow(arena, (list).v, &(list).capacity, sizeof *(list).v)) \
                               : (void)0,                                                                              \
   &(list).v[(list).n++])
/* Allocates space for `count` items in a list that is still empty. */
#define RESERVE(arena, list, count) \
  ((list).capacity = (count), (list).v = bz_arena_take(arena, (size_t)(list).capacity * sizeof *(list).v))
void *bz_arena_grow(Arena *arena, void *items, int *capacity, size_t item_size);
