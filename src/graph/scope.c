#include "graph/scope.h"

#include "graph/open_extents.h"
#include "graph/prim.h"

#include <stdio.h>
#include <stdlib.h>

static const int poison_extents[BZ_MAX_RANK];
static const size_t poison_dense_strides[BZ_MAX_RANK];
static int64_t poison_strides[BZ_MAX_RANK];
static float poison_data[4];

/* The first reference is never dropped, so the poison node is never freed. */
static Node poison = {.refs = 1,
                      .dtype = BZ_F32,
                      .extents = poison_extents,
                      .size = 1,
                      .dense_strides = poison_dense_strides,
                      .prim = &bz_prim_data,
                      .state = NODE_READY,
                      .data = (char *)poison_data,
                      .strides = poison_strides};

Node *bz_poison(void) { return &poison; }

Error *bz_scope_close(Scope *s) {
  for (int i = 0; i < s->owned_count; i++)
    bz_release(i < SCOPE_INLINE_NODES ? s->owned[i] : s->overflow[i - SCOPE_INLINE_NODES]);
  if (s->arena.blocks) bz_arena_free(&s->arena);
  return s->error;
}

Node *bz_fail_with(Scope *s, Error *error) {
  if (s->error)
    bz_unref(error);
  else
    s->error = error;
  return &poison;
}

Node *bz_fail_at(Scope *s, ErrorKind kind, const char *file, int line, const char *format, ...) {
  if (s->error) return &poison;
  va_list arguments;
  va_start(arguments, format);
  s->error = bz_error_from(kind, file, line, s->name, format, arguments);
  va_end(arguments);
  return &poison;
}

Node *bz_out_of_memory(Scope *s) { return bz_fail_as(s, ERROR_MEMORY, "out of memory"); }

static Node **next_place(Scope *s) {
  int place = s->owned_count - SCOPE_INLINE_NODES;
  if (place < 0) return &s->owned[s->owned_count];
  if (place == s->overflow_capacity) {
    int capacity = MAX(64, place * 2);
    Node **larger = bz_arena_take(&s->arena, (size_t)capacity * sizeof(Node *));
    if (!larger) return NULL;
    s->overflow = place ? memcpy(larger, s->overflow, (size_t)place * sizeof(Node *)) : larger;
    s->overflow_capacity = capacity;
  }
  return &s->overflow[place];
}

Node *bz_own(Scope *s, Node *x) {
  Node **place = x ? next_place(s) : NULL;
  if (!place) {
    bz_release(x);
    return bz_out_of_memory(s);
  }
  s->owned_count++;
  return *place = x;
}

void *bz_alloc(Scope *s, size_t size) {
  void *memory = bz_arena_alloc(&s->arena, size);
  if (!memory) bz_out_of_memory(s);
  return memory;
}

void *bz_new_object(Scope *s, size_t size, void (*destroy)(Object *)) {
  Object *object = bz_failed(s) ? NULL : calloc(1, size);
  if (object)
    bz_object_init(object, destroy);
  else
    bz_out_of_memory(s);
  return object;
}

Nodes bz_join(Scope *s, Nodes a, Nodes b) {
  Nodes both = bz_nodes(s, a.n + b.n);
  for (int i = 0; i < both.n; i++) both.v[i] = i < a.n ? a.v[i] : b.v[i - a.n];
  return both;
}

static const char *list_text(Scope *s, Ints list, const Node *owner) {
  int shown = MIN(list.n, BZ_MAX_RANK);
  size_t capacity = (size_t)shown * sizeof ",-2147483648" + sizeof "(,...)", at = 1;
  char *text = bz_alloc(s, capacity);
  if (!text) return "";
  text[0] = '(';
  for (int i = 0; i < shown; i++)
    at += (size_t)snprintf(text + at, capacity - at, owner && bz_is_open(owner, i) ? "%s?" : "%s%d", i ? "," : "",
                           list.v[i]);
  snprintf(text + at, capacity - at, "%s)", shown < list.n ? ",..." : "");
  return text;
}

const char *bz_ints_text(Scope *s, Ints list) { return list_text(s, list, NULL); }
const char *bz_shape_text(Scope *s, const Node *x) { return list_text(s, bz_extents(x), x); }
