#include "prims/rules.h"

void bz_shape_of_input(Scope *s, Nodes in, const void *attr, Shape *out) { *out = bz_shape_from(bz_extents(in.v[0])); }

Node *bz_jvp_linear(Scope *s, const Site *at, Node *const *tangents) {
  if (!tangents[0]) return NULL;
  Nodes inputs = bz_join(s, NODES(tangents[0]), bz_nodes_after(at->in, 1));
  return bz_reapply(s, at, inputs);
}

Node *bz_jvp_all_linear(Scope *s, const Site *at, Node *const *tangents) {
  Nodes inputs = bz_nodes(s, at->in.n);
  for (int i = 0; i < inputs.n; i++) inputs.v[i] = tangents[i] ? tangents[i] : bz_zeros_like(s, at->in.v[i]);
  return bz_reapply(s, at, inputs);
}

int bz_batch_size(Scope *s, const Site *at, Node *const *batched) {
  int arg = 0;
  while (!batched[arg]) arg++;
  return bz_dim(s, batched[arg], 0);
}

Node *bz_repeat_for_batch(Scope *s, Node *x, int size) {
  Shape shape = bz_shape(s, x);
  bz_shape_insert(s, &shape, 0, size);
  return bz_broadcast_to(s, x, bz_ints(&shape));
}

Node *bz_batched_input(Scope *s, const Site *at, Node *const *batched, int arg) {
  return batched[arg] ? batched[arg] : bz_repeat_for_batch(s, at->in.v[arg], bz_batch_size(s, at, batched));
}

Node *bz_align_batch(Scope *s, Node *batched, int rank) {
  Shape added = bz_axis_range(1, rank + 2 - batched->rank);
  return bz_expand_dims(s, batched, bz_ints(&added));
}

Nodes bz_aligned_inputs(Scope *s, const Site *at, Node *const *batched) {
  Nodes inputs = bz_nodes(s, at->in.n);
  for (int i = 0; i < inputs.n; i++)
    inputs.v[i] = batched[i] ? bz_align_batch(s, batched[i], at->out->rank) : at->in.v[i];
  return inputs;
}

Node *bz_vmap_aligned(Scope *s, const Site *at, Node *const *batched) {
  return bz_reapply(s, at, bz_aligned_inputs(s, at, batched));
}

Node *bz_vmap_leading(Scope *s, const Site *at, Node *const *batched) { return bz_reapply(s, at, NODES(batched[0])); }

Node *bz_vmap_along(Scope *s, const Site *at, Node *const *batched) {
  Along along = ATTR(Along, at->out);
  along.axis += 1;
  Nodes inputs = bz_nodes(s, at->in.n);
  for (int i = 0; i < inputs.n; i++) inputs.v[i] = bz_batched_input(s, at, batched, i);
  return bz_node(s, at->out->prim, at->out->dtype, inputs, BYTES_OF(along));
}
