#include "base/arena.h"

#include <stdlib.h>
#include <string.h>

typedef struct ArenaBlock {
  struct ArenaBlock *previous;
  _Alignas(16) char memory[];
} ArenaBlock;

/* The first block is small enough for malloc's per-thread cache. */
enum { FIRST_BLOCK = 1000, LARGEST_STEP = 16 << 20 };

_Noreturn void bz_arena_fail(Arena *arena) { longjmp(*arena->on_failure, 1); }

static bool attempt(jmp_buf *failure, void (*work)(void *), void *context) {
  if (setjmp(*failure)) return false;
  work(context);
  return true;
}

bool bz_arena_try(Arena *arena, Arena *second, void (*work)(void *context), void *context) {
  jmp_buf failure;
  arena->on_failure = &failure;
  if (second) second->on_failure = &failure;
  bool complete = attempt(&failure, work, context);
  arena->on_failure = NULL;
  if (second) second->on_failure = NULL;
  return complete;
}

static bool add_block(Arena *arena, size_t size) {
  size_t step = MIN(MAX(arena->bytes, (size_t)FIRST_BLOCK), (size_t)LARGEST_STEP);
  size_t room = MAX(size, step);
  ArenaBlock *block = malloc(sizeof *block + room);
  if (!block) return false;
  block->previous = arena->blocks;
  arena->blocks = block;
  arena->next = block->memory;
  arena->end = block->memory + room;
  arena->bytes += room;
  return true;
}

static void *take(Arena *arena, size_t size) {
  size = (size + 15) & ~(size_t)15;
  if ((!arena->next || size > (size_t)(arena->end - arena->next)) && !add_block(arena, size)) {
    if (arena->on_failure) bz_arena_fail(arena);
    return NULL;
  }
  arena->next += size;
  return arena->next - size;
}

void *bz_arena_alloc(Arena *arena, size_t size) {
  void *memory = take(arena, size);
  return memory ? memset(memory, 0, size) : NULL;
}

void *bz_arena_copy(Arena *arena, const void *data, size_t size) {
  void *memory = take(arena, size);
  return memory && size ? memcpy(memory, data, size) : memory;
}

void *bz_arena_grow(Arena *arena, void *items, int count, int *room, size_t item_size) {
  if (count == *room) {
    *room = MAX(8, count * 2);
    void *larger = take(arena, (size_t)*room * item_size);
    items = count ? memcpy(larger, items, (size_t)count * item_size) : larger;
  }
  memset((char *)items + (size_t)count * item_size, 0, item_size);
  return items;
}

void bz_arena_free(Arena *arena) {
  for (ArenaBlock *block = arena->blocks, *previous; block; block = previous) {
    previous = block->previous;
    free(block);
  }
  *arena = (Arena){0};
}
