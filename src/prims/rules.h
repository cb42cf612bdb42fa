/* Rules and helpers that several families of primitives share. */
#pragma once

#include "graph/prim.h"
#include "graph/registry.h"
#include "graph/routine.h"
#include "ops/ops.h"

void bz_shape_of_input(Scope *s, Nodes in, const void *attr, Shape *out);

/* The same primitive and attribute on other inputs. */
static inline Node *bz_reapply(Scope *s, const Site *at, Nodes inputs) {
  return bz_node(s, at->out->prim, at->out->dtype, inputs, at->out->attr);
}

/* For a primitive that is linear in its first input, and has no derivative in the others. */
Node *bz_jvp_linear(Scope *s, const Site *at, Node *const *tangents);
/* For a primitive that is linear in all its inputs together. */
Node *bz_jvp_all_linear(Scope *s, const Site *at, Node *const *tangents);

/* A sum in which null stands for zero. */
static inline Node *bz_add_or_keep(Scope *s, Node *total, Node *term) {
  return total && term ? bz_add(s, total, term) : total ? total : term;
}

int bz_batch_size(Scope *s, const Site *at, Node *const *batched);
Node *bz_repeat_for_batch(Scope *s, Node *x, int size);
/* Input `arg` with the batch on axis 0, repeated along it if it is not mapped. */
Node *bz_batched_input(Scope *s, const Site *at, Node *const *batched, int arg);
/* Adds axes of extent 1 after the batch axis, until `rank` axes follow it. */
Node *bz_align_batch(Scope *s, Node *batched, int rank);
/* The batched inputs of a primitive that broadcasts its inputs against each other, aligned for that broadcast. */
Nodes bz_aligned_inputs(Scope *s, const Site *at, Node *const *batched);
/* For a primitive that broadcasts its inputs against each other. */
Node *bz_vmap_aligned(Scope *s, const Site *at, Node *const *batched);
/* For a primitive of one input, whose leading axes are a batch already. */
Node *bz_vmap_leading(Scope *s, const Site *at, Node *const *batched);
/* For a primitive whose attribute is an Along. */
Node *bz_vmap_along(Scope *s, const Site *at, Node *const *batched);

/* The part of `whole` that came from parts.v[index] when they were concatenated. */
Node *bz_part_like(Scope *s, Node *whole, Nodes parts, int index, int axis);

static inline Bytes bz_bytes_of_ints(Ints list) { return (Bytes){list.v, (size_t)list.n * sizeof(int)}; }
/* A Shape as an attribute, without its unused entries. */
static inline Bytes bz_bytes_of_shape(const Shape *shape) {
  return (Bytes){shape, offsetof(Shape, dim) + (size_t)shape->rank * sizeof(int)};
}
