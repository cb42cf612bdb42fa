/* A scope owns every node made in it, and keeps the first error.
 *
 * After a failure each builder returns a poison node, a float32 scalar that is safe to read, and each list builder
 * returns an empty list. So code that builds graphs has nothing to check or release, unless it indexes a node or a list
 * by a rank or a length that it read from a different one. */
#pragma once

#include "base/arena.h"
#include "graph/node.h"

enum { SCOPE_INLINE_NODES = 8 };

struct Scope {
  const char *name; /* The op that errors name. */
  Error *error;
  Arena arena;
  bool on_gpu; /* Copied to new nodes. A transform takes it from the graph that it works on. */
  int owned_count, overflow_capacity;
  Node *owned[SCOPE_INLINE_NODES];
  Node **overflow;
};

static inline Scope bz_scope(const char *name) { return (Scope){.name = name}; }
/* Releases what the scope owns, and hands over its error, if any. */
Error *bz_scope_close(Scope *s);
static inline bool bz_failed(const Scope *s) { return s->error != NULL; }

/* These record an error, unless there is one already, and return the poison node. */
__attribute__((cold)) Node *bz_fail_at(Scope *s, ErrorKind kind, const char *file, int line, const char *format, ...)
    BZ_PRINTF(5, 6);
#define bz_fail_as(s, kind, ...) bz_fail_at(s, kind, __FILE__, __LINE__, __VA_ARGS__)
#define bz_fail(s, ...) bz_fail_as(s, ERROR_ARGUMENT, __VA_ARGS__)
Node *bz_fail_with(Scope *s, Error *error); /* Takes over the reference. */
Node *bz_out_of_memory(Scope *s);
Node *bz_poison(void);

/* Takes over a reference to `x`. Null stands for a failed allocation. */
Node *bz_own(Scope *s, Node *x);
static inline Node *bz_keep(Scope *s, Node *x) { return bz_own(s, bz_retain(x)); }

/* Zeroed memory that lasts as long as the scope. Null, with the scope failed, when there is none. */
void *bz_alloc(Scope *s, size_t size);
/* A zeroed struct from the heap that starts with an Object, with one reference. Null if the scope has failed. */
void *bz_new_object(Scope *s, size_t size, void (*destroy)(Object *));
/* A list of `count` nulls, or an empty one if the scope has failed. */
static inline Nodes bz_nodes(Scope *s, int count) {
  Node **list = bz_failed(s) ? NULL : bz_alloc(s, (size_t)count * sizeof(Node *));
  return list ? (Nodes){list, count} : NO_NODES;
}
Nodes bz_join(Scope *s, Nodes a, Nodes b);

/* For messages: "(2,3)". */
const char *bz_ints_text(Scope *s, Ints list);
const char *bz_shape_text(Scope *s, const Node *x); /* An open extent is a question mark. */
