#include "base/arena.h"

#include "base/recycle.h"

#include <string.h>

typedef struct ArenaBlock {
  struct ArenaBlock *previous;
  size_t size;
  _Alignas(16) char memory[];
} ArenaBlock;

/* An arena's first blocks are small enough for the per-thread free lists of base/recycle.h. */
enum { SMALL_BLOCK = 1024 - sizeof(ArenaBlock), SMALL_ARENA = 8192, LARGEST_STEP = 16 << 20 };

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

void *bz_arena_take_new_block(Arena *arena, size_t size) {
  size = bz_arena_rounded(size);
  size_t step = arena->bytes < SMALL_ARENA ? SMALL_BLOCK : MIN(arena->bytes, (size_t)LARGEST_STEP);
  size_t capacity = ARENA_SHARES_BLOCKS ? MAX(size, step) : size;
  ArenaBlock *block = bz_take_block(sizeof *block + capacity);
  if (!block && arena->on_failure) bz_arena_fail(arena);
  if (!block) return NULL;
  block->previous = arena->blocks;
  block->size = sizeof *block + capacity;
  arena->blocks = block;
  arena->next = block->memory + size;
  arena->end = block->memory + capacity;
  arena->bytes += capacity;
  return block->memory;
}

void *bz_arena_fill_new_block(Arena *arena, const void *data, size_t size) {
  void *memory = bz_arena_take_new_block(arena, size);
  if (!memory) return NULL;
  return data ? memcpy(memory, data, size) : memset(memory, 0, size);
}

void *bz_arena_grow(Arena *arena, void *items, int *capacity, size_t item_size) {
  size_t old_size = (size_t)*capacity * item_size;
  *capacity = MAX(8, *capacity * 2);
  void *larger = bz_arena_take(arena, (size_t)*capacity * item_size);
  return old_size ? memcpy(larger, items, old_size) : larger;
}

void bz_arena_free(Arena *arena) {
  for (ArenaBlock *block = arena->blocks, *previous; block; block = previous) {
    previous = block->previous;
    bz_give_block(block, block->size);
  }
  *arena = (Arena){0};
}
