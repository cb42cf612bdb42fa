/* What the files of the planner's first pass share. Each function gives the number of the value that it adds. */
#pragma once

#include "plan/planner.h"

typedef struct {
  Planner *p;
  int entry;
  bool alone;
} Lister;

/* It is dense, and its own base. Pointers to earlier values do not survive this. */
int bz_add_value(const Lister *l, ValueKind kind, Op op);
int bz_add_reduction(const Lister *l, Op op);

static inline Ints bz_list_of(Arena *arena, int first, Ints rest) {
  int *list = ARENA_NEW(arena, int, rest.n + 1);
  for (int i = 0; i <= rest.n; i++) list[i] = i ? rest.v[i - 1] : first;
  return (Ints){list, rest.n + 1};
}

/* Each makes a value one of the plan's results. `index` is its place among a body's or a tuple's, or else -1. */
void bz_want_in_body(const Lister *l, int index, int value, bool is_own_state);
void bz_want_on_tape(const Lister *l, int index, int value);
