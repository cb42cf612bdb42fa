#include "base/yajl.h"

/* YAJL's realloc needs the old size of a block, which an arena does not record. */
typedef struct {
  size_t size;
  _Alignas(16) char memory[];
} Sized;

static void *take(void *arena, size_t size) {
  Sized *block = bz_arena_take(arena, sizeof *block + size);
  block->size = size;
  return block->memory;
}

static void *grow(void *arena, void *old, size_t size) {
  void *memory = take(arena, size);
  return old ? memcpy(memory, old, MIN(size, ((Sized *)old - 1)->size)) : memory;
}

static void free_nothing(void *arena, void *memory) {}

yajl_alloc_funcs bz_yajl_allocator(Arena *arena) { return (yajl_alloc_funcs){take, grow, free_nothing, arena}; }

typedef struct {
  yajl_alloc_funcs allocator;
  void (*generate)(yajl_gen json, const void *context);
  const void *context;
  const unsigned char *text;
  size_t size;
} Generation;

static void run(void *generation) {
  Generation *g = generation;
  yajl_gen json = yajl_gen_alloc(&g->allocator);
  g->generate(json, g->context);
  yajl_gen_get_buf(json, &g->text, &g->size);
}

Bytes bz_generate_json(Arena *arena, void (*generate)(yajl_gen json, const void *context), const void *context) {
  Generation g = {bz_yajl_allocator(arena), generate, context, NULL, 0};
  bz_arena_try(arena, NULL, run, &g);
  return (Bytes){g.text, g.size};
}
