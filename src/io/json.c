/* Jansson's lexer overlooks a failed allocation: it drops a character, and may then abort or run off its buffer. So
 * while a thread parses here, Jansson's memory comes from an arena, which unwinds in place of failing. Its allocator
 * belongs to the whole process, so every other request is passed on. */
#include "io/json.h"

static _Thread_local Arena *arena;
static json_malloc_t usual_malloc;
static json_free_t usual_free;

static void *take(size_t size) { return arena ? bz_arena_take(arena, size) : usual_malloc(size); }

static void give(void *memory) {
  if (!arena) usual_free(memory);
}

__attribute__((constructor)) static void set_up(void) {
  json_get_alloc_funcs(&usual_malloc, &usual_free);
  json_set_alloc_funcs(take, give);
}

typedef struct {
  Bytes text;
  json_error_t *error;
  json_t *tree;
} Parse;

static void parse(void *context) {
  Parse *p = context;
  p->tree = json_loadb(p->text.data, p->text.size, JSON_REJECT_DUPLICATES, p->error);
}

json_t *bz_parse_json(Scope *s, Bytes text, json_error_t *error) {
  Parse p = {text, error, NULL};
  arena = &s->arena;
  bool complete = bz_arena_try(arena, NULL, parse, &p);
  arena = NULL;
  if (!complete) bz_out_of_memory(s);
  return p.tree;
}

/* This frees something only if a host has since given Jansson an allocator of its own. */
void bz_release_json(Scope *s, json_t *tree) {
  arena = &s->arena;
  json_decref(tree);
  arena = NULL;
}
