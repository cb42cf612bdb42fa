#include "graph/unsized.h"

#include "graph/prim.h"

/* Large enough for windows and the like, and with many divisors, so that reshapes can split them. */
enum { FIRST_STAND_IN = 240, SECOND_STAND_IN = 720 };

Shape bz_known_extents(const Node *x) {
  Shape shape = bz_shape_from(bz_extents(x));
  for (int axis = 0; axis < x->rank; axis++)
    if (bz_is_open(x, axis)) shape.dim[axis] = OPEN_EXTENT;
  return shape;
}

Shape bz_stand_in(Ints shape, bool second) {
  Shape sized = bz_shape_from(shape);
  for (int axis = 0; axis < sized.rank; axis++)
    if (sized.dim[axis] == OPEN_EXTENT) sized.dim[axis] = second ? SECOND_STAND_IN : FIRST_STAND_IN;
  return sized;
}

Node *bz_with_twin(Scope *s, Node *fresh, Ints extents) {
  if (bz_failed(s) || bz_ints_equal(extents, bz_extents(fresh))) return fresh;
  Node *twin = bz_shaped_node(s, &bz_prim_placeholder, fresh->dtype, extents, NO_NODES, NO_BYTES, NULL);
  if (bz_failed(s)) return twin;
  fresh->twin = bz_retain(twin);
  fresh->flags |= NODE_UNSIZED;
  return fresh;
}

Node *bz_infer_twin(Scope *s, Node *fresh) {
  Nodes twins = bz_nodes(s, fresh->inputs.n);
  if (bz_failed(s)) return bz_poison();
  for (int i = 0; i < twins.n; i++)
    twins.v[i] = fresh->inputs.v[i]->twin ? fresh->inputs.v[i]->twin : fresh->inputs.v[i];
  Scope trial = bz_scope(s->name); /* Its message would name the stand-in. */
  Shape shape = {0};
  fresh->prim->shape(&trial, twins, fresh->attr.data, &shape);
  bool suits = !bz_failed(&trial) && shape.rank == fresh->rank;
  bz_unref(bz_scope_close(&trial));
  return suits ? bz_with_twin(s, fresh, bz_ints(&shape))
               : bz_fail(s, "the shapes suit only some values of an open extent");
}
