/* Batching. The function is traced on placeholders that lack the mapped axis; then each node that depends on one is
 * built again by its rule, with the batch on axis 0. */
#include "graph/trace.h"
#include "prims/rules.h"
#include "transforms/propagate.h"
#include "transforms/transforms.h"

/* Checks the axes against the inputs, and gives the length of the batch. */
static int batch_size(Scope *s, Nodes inputs, Ints axes) {
  if (axes.n != inputs.n) bz_fail(s, "got %d input axes for %d inputs", axes.n, inputs.n);
  int size = -1;
  for (int i = 0; i < axes.n && !bz_failed(s); i++) {
    if (axes.v[i] == NOT_MAPPED) continue;
    int length = bz_dim(s, inputs.v[i], axes.v[i]);
    if (size >= 0 && length != size) bz_fail(s, "the mapped axes have different lengths: %d and %d", size, length);
    size = length;
  }
  if (size < 0) bz_fail(s, "at least one input must be mapped, got the axes %s", bz_ints_text(s, axes));
  return size;
}

static Shape member_shape(Scope *s, Node *x, int axis) {
  Shape shape = bz_shape(s, x);
  for (int i = bz_axis(s, axis, x->rank); i + 1 < shape.rank; i++) shape.dim[i] = shape.dim[i + 1];
  shape.rank = MAX(shape.rank - 1, 0);
  return shape;
}

Traced bz_vmap_trace(Scope *s, Function *f, Nodes inputs, Ints in_axes) {
  batch_size(s, inputs, in_axes);
  Trace *trace = bz_trace_begin(s);
  Nodes members = bz_nodes(s, inputs.n);
  for (int i = 0; i < members.n; i++) {
    members.v[i] = inputs.v[i];
    if (in_axes.v[i] == NOT_MAPPED) continue;
    Shape shape = member_shape(s, inputs.v[i], in_axes.v[i]);
    members.v[i] = bz_placeholder(s, trace, inputs.v[i]->dtype, bz_ints(&shape), NODE_MAPPED);
  }
  Nodes outputs = bz_call(s, f, members);
  bz_trace_end(trace);
  return bz_failed(s) ? (Traced){NO_NODES, NO_NODES} : (Traced){members, outputs};
}

/* Checks that each mapped input suits its placeholder, and gives the id of their trace. */
static uint64_t trace_of(Scope *s, Nodes inputs, Nodes members, Ints axes) {
  if (members.n != inputs.n) bz_fail(s, "got %d traced inputs for %d inputs", members.n, inputs.n);
  uint64_t id = UINT64_MAX;
  for (int i = 0; i < inputs.n && !bz_failed(s); i++) {
    if (axes.v[i] == NOT_MAPPED) continue;
    const Node *member = members.v[i];
    Shape shape = member_shape(s, inputs.v[i], axes.v[i]);
    if (member->prim != &bz_prim_placeholder) bz_fail(s, "traced input %d is not a placeholder from a vmap trace", i);
    if (member->dtype != inputs.v[i]->dtype || !bz_ints_equal(bz_ints(&shape), bz_extents(member)))
      bz_fail(s, "input %d is %s %s, but was traced as %s %s", i, bz_dtype_name(inputs.v[i]->dtype),
              bz_ints_text(s, bz_ints(&shape)), bz_dtype_name(member->dtype), bz_shape_text(s, member));
    id = MIN(id, member->newest_trace);
  }
  return id;
}

static Node *checked(Scope *s, const Prim *prim, Node *batched, const Node *member, int size) {
  if (!batched || (batched->dtype == member->dtype && batched->rank > 0 && batched->extents[0] == size &&
                   bz_ints_equal(bz_sublist(bz_extents(batched), 1, batched->rank), bz_extents(member))))
    return batched;
  return bz_fail(s, "the vmap of %s gave %s %s for a batch of %d of %s %s", prim->name, bz_dtype_name(batched->dtype),
                 bz_shape_text(s, batched), size, bz_dtype_name(member->dtype), bz_shape_text(s, member));
}

static Node *vmap_of_decomposition(Scope *s, const Op *op, const Site *at, Nodes batched) {
  int *axes = bz_alloc(s, (size_t)batched.n * sizeof(int));
  Nodes inputs = bz_nodes(s, batched.n);
  if (!axes || !inputs.v) return NULL;
  for (int k = 0; k < inputs.n; k++) {
    inputs.v[k] = batched.v[k] ? batched.v[k] : at->in.v[k];
    axes[k] = batched.v[k] ? 0 : NOT_MAPPED;
  }
  Decomposition parts = bz_decomposition(op);
  Ints in_axes = {axes, inputs.n};
  Traced traced = bz_vmap_trace(s, &parts.function, inputs, in_axes);
  Nodes found = traced.outputs.n == 1 ? bz_vmap_replace(s, inputs, traced, in_axes, INTS(0)) : NO_NODES;
  return found.n ? found.v[0] : NULL;
}

static void batch_entry(Scope *s, const Tape *tape, Propagated *propagated, int i, int size) {
  const Op *op = &tape->v[i].op;
  if (op->prim->lowering == LOWER_RESULT) {
    const Op *tuple = &tape->v[op->inputs.v[0]].op;
    if (tuple->prim->tuple)
      propagated->nodes[i] = checked(s, tuple->prim, *bz_propagated_result(propagated, op), tape->v[i].node, size);
    return;
  }
  Site at = bz_site(s, tape, i);
  Nodes batched = bz_inputs_in(s, tape, i, propagated->nodes);
  if (bz_failed(s) || !bz_has_any(batched)) return;
  if (op->prim->tuple)
    op->prim->tuple->vmap(s, &at, batched, propagated->tuples[i]);
  else
    propagated->nodes[i] = checked(
        s, op->prim, op->prim->vmap ? op->prim->vmap(s, &at, batched.v) : vmap_of_decomposition(s, op, &at, batched),
        at.out, size);
}

static Node *place_batch(Scope *s, Node *member, Node *batched, int axis, int size) {
  if (axis == NOT_MAPPED) {
    if (batched)
      bz_fail(s, "an output of shape %s depends on a mapped input, so it needs an axis", bz_shape_text(s, member));
    return member;
  }
  return bz_moveaxis(s, batched ? batched : bz_repeat_for_batch(s, member, size), 0, axis);
}

Nodes bz_vmap_replace(Scope *s, Nodes inputs, Traced traced, Ints in_axes, Ints out_axes) {
  int size = batch_size(s, inputs, in_axes);
  if (out_axes.n != traced.outputs.n) bz_fail(s, "got %d output axes for %d outputs", out_axes.n, traced.outputs.n);
  Walk walk = {.trace = trace_of(s, inputs, traced.inputs, in_axes)};
  Tape tape = bz_tape(s, bz_join(s, traced.inputs, traced.outputs), walk);
  Propagated propagated = bz_propagated(s, &tape);
  for (int i = 0; i < inputs.n && !bz_failed(s); i++)
    if (in_axes.v[i] != NOT_MAPPED) propagated.nodes[tape.outputs.v[i]] = bz_moveaxis(s, inputs.v[i], in_axes.v[i], 0);
  for (int i = 0; i < tape.n && !bz_failed(s); i++) batch_entry(s, &tape, &propagated, i, size);
  Nodes outputs = bz_nodes(s, traced.outputs.n);
  for (int i = 0; i < outputs.n && i < out_axes.n; i++)
    outputs.v[i] =
        place_batch(s, traced.outputs.v[i], propagated.nodes[tape.outputs.v[inputs.n + i]], out_axes.v[i], size);
  return bz_failed(s) ? NO_NODES : outputs;
}
