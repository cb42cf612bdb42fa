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

/* A primitive's decomposition, as a function of its inputs. It lasts as long as `op`. */
typedef struct {
  Function function;
  const Op *op;
} Decomposition;

Decomposition bz_decomposition(const Op *op);

/* `given`, cast to the dtypes of `model`. Fails the scope unless they agree in number and shapes. */
Nodes bz_matched(Scope *s, Nodes given, Nodes model, const char *given_name, const char *model_name);
