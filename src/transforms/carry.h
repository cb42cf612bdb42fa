/* What the transforms share: the arrays that they carry along a tape, and checks on lists of arrays. */
#pragma once

#include "graph/tape.h"
#include "transforms/transforms.h"

/* A tangent, a cotangent or a batched array for each entry, or for each result of a tuple. Null means none. */
typedef struct {
  Node **nodes;
  Nodes *tuples;
} Carried;

Carried bz_carried(Scope *s, const Tape *tape);

/* Where a result's array is kept, among its tuple's. */
static inline Node **bz_carried_result(const Carried *carried, const Op *result) {
  return &carried->tuples[result->inputs.v[0]].v[ATTR(int, result)];
}

static inline bool bz_has_any(Nodes list) {
  for (int i = 0; i < list.n; i++)
    if (list.v[i]) return true;
  return false;
}

/* What a long sum of cotangents is kept in: in a half type it would soon stop growing. */
static inline Dtype bz_summing_dtype(Dtype dtype) { return bz_is_float(dtype) ? bz_wide(dtype) : dtype; }

/* Which items of a list are not null. */
const bool *bz_present(Scope *s, Nodes list);
/* The items from `first` to `end` that are marked. */
Nodes bz_marked(Scope *s, Nodes list, const bool *marks, int first, int end);
/* The reverse: fills those places of `list` from the start of `items`, and gives the items that are left. */
Nodes bz_fill_marked(Nodes list, const bool *marks, int first, int end, Nodes items);

/* A primitive's decomposition, as a function of its inputs. It lasts as long as `op`. */
typedef struct {
  Function function;
  const Op *op;
} Decomposition;

Decomposition bz_decomposition(const Op *op);

/* `given`, cast to the dtypes of `model`. Fails the scope unless they agree in number and shapes. */
Nodes bz_matched(Scope *s, Nodes given, Nodes model, const char *given_name, const char *model_name);
