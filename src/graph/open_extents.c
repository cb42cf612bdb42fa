#include "graph/open_extents.h"

#include "graph/build.h"
#include "graph/prim.h"

#include <string.h>

/* The sample values are large enough for windows and the like, and have many divisors, so that reshapes can split
 * them. */
enum { FIRST_SAMPLE = 240, SECOND_SAMPLE = 720 };

Shape bz_known_extents(const Node *x) {
  Shape shape = bz_shape_from(bz_extents(x));
  for (int axis = 0; axis < x->rank; axis++)
    if (bz_is_open(x, axis)) shape.dim[axis] = OPEN_EXTENT;
  return shape;
}

Shape bz_sample_shape(Ints shape, bool second) {
  Shape sized = bz_shape_from(shape);
  for (int axis = 0; axis < sized.rank; axis++)
    if (sized.dim[axis] == OPEN_EXTENT) sized.dim[axis] = second ? SECOND_SAMPLE : FIRST_SAMPLE;
  return sized;
}

Node *bz_with_second_shape(Scope *s, Node *fresh, Ints extents) {
  if (bz_failed(s) || bz_ints_equal(extents, bz_extents(fresh))) return fresh;
  Node *second_shape = bz_shaped_node(s, &bz_prim_placeholder, fresh->dtype, extents, NO_NODES, NO_BYTES, NULL);
  if (bz_failed(s)) return second_shape;
  fresh->second_shape = bz_retain(second_shape);
  fresh->flags |= NODE_OPEN_EXTENT;
  return fresh;
}

static Node *refuse_shapes(Scope *s, const Prim *prim, Nodes inputs) {
  const char *shapes[3];
  for (int i = 0; i < 3; i++) shapes[i] = i < inputs.n ? bz_shape_text(s, inputs.v[i]) : "";
  return bz_fail(s, "%s cannot take %s%s%s%s%s%s for every value of an open extent", prim->name, shapes[0],
                 inputs.n > 1 ? ", " : "", shapes[1], inputs.n > 2 ? ", " : "", shapes[2], inputs.n > 3 ? ", ..." : "");
}

/* The rule runs again with the two sample values swapped. If the message stays the same, it mentions neither, and is
 * kept. */
Node *bz_hide_sample_extents(Scope *s, const Prim *prim, Nodes inputs, Bytes attr) {
  bool any_open = false;
  for (int i = 0; i < inputs.n; i++) any_open |= inputs.v[i]->second_shape != NULL;
  if (!any_open) return bz_poison();
  Scope trial = bz_scope(s->name);
  Nodes swapped = bz_nodes(&trial, inputs.n);
  for (int i = 0; i < swapped.n; i++) {
    const Node *x = inputs.v[i];
    Node *other =
        bz_shaped_node(&trial, &bz_prim_placeholder, x->dtype, bz_second_extents(x), NO_NODES, NO_BYTES, NULL);
    swapped.v[i] = bz_with_second_shape(&trial, other, bz_extents(x));
  }
  if (!bz_failed(&trial)) prim->shape(&trial, swapped, attr.data, &(Shape){0});
  Error *again = bz_scope_close(&trial);
  bool same = again && strcmp(again->text, s->error->text) == 0;
  bz_unref(again);
  if (same) return bz_poison();
  bz_unref(s->error);
  s->error = NULL;
  return refuse_shapes(s, prim, inputs);
}

Node *bz_infer_second_shape(Scope *s, Node *fresh) {
  Nodes second_inputs = bz_nodes(s, fresh->inputs.n);
  if (bz_failed(s)) return bz_poison();
  for (int i = 0; i < second_inputs.n; i++)
    second_inputs.v[i] = fresh->inputs.v[i]->second_shape ? fresh->inputs.v[i]->second_shape : fresh->inputs.v[i];
  Scope trial = bz_scope(s->name); /* An error in this scope would mention the sample value. */
  Shape shape = {0};
  fresh->prim->shape(&trial, second_inputs, fresh->attr.data, &shape);
  bool suits = bz_check_shape(&trial, bz_ints(&shape)) && shape.rank == fresh->rank;
  bz_unref(bz_scope_close(&trial));
  return suits ? bz_with_second_shape(s, fresh, bz_ints(&shape)) : refuse_shapes(s, fresh->prim, fresh->inputs);
}
