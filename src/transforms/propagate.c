#include "transforms/propagate.h"

#include "prims/prims.h"

Propagated bz_propagated(Scope *s, const Tape *tape) {
  Propagated propagated = {bz_nodes(s, tape->n).v, bz_alloc(s, (size_t)tape->n * sizeof(Nodes))};
  for (int i = 0; i < tape->n && !bz_failed(s); i++)
    if (tape->v[i].op.prim->tuple) propagated.tuples[i] = bz_nodes(s, ATTR(int, &tape->v[i].op));
  return propagated;
}

Nodes bz_matched(Scope *s, Nodes given, Nodes model, const char *given_name, const char *model_name) {
  if (given.n != model.n) bz_fail(s, "got %d %ss for %d %ss", given.n, given_name, model.n, model_name);
  Nodes matched = bz_nodes(s, given.n);
  for (int i = 0; i < matched.n; i++) {
    if (!bz_ints_equal(bz_extents(given.v[i]), bz_extents(model.v[i])))
      bz_fail(s, "%s %d has shape %s, but its %s has shape %s", given_name, i, bz_shape_text(s, given.v[i]), model_name,
              bz_shape_text(s, model.v[i]));
    matched.v[i] = bz_same_shape(s, bz_astype(s, given.v[i], model.v[i]->dtype), model.v[i]);
  }
  return bz_failed(s) ? NO_NODES : matched;
}

static Nodes decompose(Scope *s, Function *self, Nodes inputs) {
  const Op *op = ((const Decomposition *)self)->op;
  return bz_join(s, NODES(op->prim->decompose(s, op, inputs)), NO_NODES);
}

Decomposition bz_decomposition(const Op *op) { return (Decomposition){{.call = decompose}, op}; }

const bool *bz_present(Scope *s, Nodes list) {
  bool *present = bz_alloc(s, (size_t)list.n);
  for (int i = 0; present && i < list.n; i++) present[i] = list.v[i] != NULL;
  return present;
}

Nodes bz_marked(Scope *s, Nodes list, const bool *marks, int first, int end) {
  Nodes chosen = bz_nodes(s, end - first);
  chosen.n = 0;
  for (int i = first; i < MIN(end, list.n) && chosen.v; i++)
    if (marks[i]) chosen.v[chosen.n++] = list.v[i];
  return chosen;
}

Nodes bz_fill_marked(Nodes list, const bool *marks, int first, int end, Nodes items) {
  int used = 0;
  for (int i = first; i < MIN(end, list.n) && used < items.n; i++)
    if (marks[i]) list.v[i] = items.v[used++];
  return bz_nodes_after(items, used);
}
