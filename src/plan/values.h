/* What the files of the planner's first pass share. Each function gives the number of the value that it adds. */
#pragma once

#include "plan/planner.h"

/* Where the values that are being added come from. */
typedef struct {
  Planner *p;
  int entry; /* On the tape. */
  bool unfused;
} Provenance;

/* Adds a value that is dense, and its own base. Pointers to earlier values become invalid. */
int bz_add_value(const Provenance *at, ValueKind kind, Op op);
/* A view that starts at the first element of `of`. */
int bz_add_view_of(const Provenance *at, int of, Ints shape, const int64_t *strides);
int bz_add_reduction(const Provenance *at, Op op);
/* A reduction over one run of axes, as element ops. NOWHERE if it does not suit that. */
int bz_add_unrolled(const Provenance *at, Op op, AxisRun run);
/* The result of a core, from loops. NOWHERE if the core is better. */
int bz_add_as_loops(const Provenance *at, Op op);

/* A new list: `first`, and then `rest`. */
static inline Ints bz_list_of(Arena *arena, int first, Ints rest) {
  int *list = ARENA_NEW(arena, int, rest.n + 1);
  for (int i = 0; i <= rest.n; i++) list[i] = i ? rest.v[i - 1] : first;
  return (Ints){list, rest.n + 1};
}

/* Each makes a value one of the plan's results. `index` is its place among a body's or a tuple's, or else -1. */
void bz_want_in_body(const Provenance *at, int index, int value, bool is_own_state);
void bz_want_on_tape(const Provenance *at, int index, int value);
