/* Joining arrays along an axis. */
#include "prims/rules.h"

#include <limits.h>

static bool agree_except(const Node *a, const Node *b, int axis) {
  bool agree = a->rank == b->rank;
  for (int i = 0; agree && i < a->rank; i++) agree = i == axis || a->extents[i] == b->extents[i];
  return agree;
}

static void concatenate_shape(Scope *s, Nodes in, const void *attr, Shape *out) {
  int axis = *(const int *)attr;
  int64_t length = 0;
  if (axis >= in.v[0]->rank) {
    bz_fail(s, "shape %s has no axis %d", bz_shape_text(s, in.v[0]), axis);
    return;
  }
  for (int i = 0; i < in.n && !bz_failed(s); i++) {
    if (agree_except(in.v[0], in.v[i], axis))
      length += in.v[i]->extents[axis];
    else
      bz_fail(s, "shapes %s and %s cannot be joined along axis %d", bz_shape_text(s, in.v[0]),
              bz_shape_text(s, in.v[i]), axis);
  }
  if (length > INT_MAX) bz_fail(s, "axis %d would be too long: %lld", axis, (long long)length);
  *out = bz_shape_from(bz_extents(in.v[0]));
  out->dim[axis] = (int)length;
}

static Node *concatenate_vjp(Scope *s, const Site *at, Node *cotangent, int arg) {
  return bz_part_like(s, cotangent, at->in, arg, ATTR(int, at->out));
}

static Node *concatenate_vmap(Scope *s, const Site *at, Node *const *batched) {
  Nodes parts = bz_nodes(s, at->in.n);
  for (int i = 0; i < parts.n; i++) parts.v[i] = bz_batched_input(s, at, batched, i);
  return bz_concatenate(s, parts, ATTR(int, at->out) + 1);
}

static const Prim prim_concatenate = {.name = "concatenate",
                                      .lowering = LOWER_CONCATENATE,
                                      .shape = concatenate_shape,
                                      .jvp = bz_jvp_all_linear,
                                      .vjp = concatenate_vjp,
                                      .vmap = concatenate_vmap};

/* Each part's cotangent is found by counting the parts before it, so very many are joined a group at a time. */
static Node *join_in_groups(Scope *s, Nodes parts, int axis, Dtype dtype) {
  enum { GROUP = 512 };
  while (parts.n > 2 * GROUP) {
    int count = 0;
    for (int i = 0; i < parts.n; i += GROUP)
      parts.v[count++] = bz_node(s, &prim_concatenate, dtype, bz_nodes_at(parts, i, GROUP), BYTES_OF(axis));
    parts.n = count;
  }
  return bz_node(s, &prim_concatenate, dtype, parts, BYTES_OF(axis));
}

Node *bz_concatenate(Scope *s, Nodes parts, int axis) {
  if (parts.n == 0) return bz_fail(s, "needs at least one array, got 0");
  if (parts.n == 1) return parts.v[0]; /* Whatever the axis, as in MLX. */
  axis = bz_axis(s, axis, parts.v[0]->rank);
  Dtype dtype = parts.v[0]->dtype;
  for (int i = 1; i < parts.n; i++) dtype = bz_promote(dtype, parts.v[i]->dtype);
  Nodes cast = bz_nodes(s, parts.n);
  for (int i = 0; i < cast.n; i++) cast.v[i] = bz_astype(s, parts.v[i], dtype);
  return join_in_groups(s, cast, axis, dtype);
}

static Node *concatenate_form(Scope *s, Form *f) { return bz_concatenate(s, f->in, bz_form_int(s, f, SAVED(int, f))); }
REGISTER(prim_concatenate, concatenate_form, 1, .or_more = true);
