/* What the transforms share to propagate tangents, cotangents or batches along a tape. */
#pragma once

#include "graph/tape.h"
#include "transforms/transforms.h"

/* A tangent, a cotangent or a batched array for each entry, or for each result of a tuple. Null means none. */
typedef struct {
  Node **nodes;
  Nodes *tuples;
} Propagated;

Propagated bz_propagated(Scope *s, const Tape *tape);

/* Where the array for one result of a tuple is kept. */
static inline Node **bz_propagated_result(const Propagated *propagated, const Op *result) {
  return &propagated->tuples[result->inputs.v[0]].v[ATTR(int, result)];
}

static inline bool bz_has_any(Nodes list) {
  for (int i = 0; i < list.n; i++)
    if (list.v[i]) return true;
  return false;
}

/* The dtype in which to keep a long sum of cotangents. In a half type the sum would soon stop growing. */
static inline Dtype bz_summing_dtype(Dtype dtype) { return bz_is_float(dtype) ? bz_wide(dtype) : dtype; }

/* Which items of a list are not null. */
const bool *bz_present(Scope *s, Nodes list);
/* The items from `first` to `end` that are marked. */
Nodes bz_marked(Scope *s, Nodes list, const bool *marks, int first, int end);
/* The reverse of bz_marked: fills the marked places of `list` from the start of `items`, and gives the rest of
 * `items`. */
Nodes bz_fill_marked(Nodes list, const bool *marks, int first, int end, Nodes items);

/* A primitive's decomposition, as a function of its inputs. It borrows `op`. */
typedef struct {
  Function function;
  const Op *op;
} Decomposition;

Decomposition bz_decomposition(const Op *op);

/* `given`, cast to the dtypes of `model`. Fails the scope unless they agree in number and shapes. */
Nodes bz_matched(Scope *s, Nodes given, Nodes model, const char *given_name, const char *model_name);
