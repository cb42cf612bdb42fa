/* Ops that rest on the order of the elements. */
#include "ops/ops.h"

/* The gradient of the take sends each cotangent back to where its element came from. */
Node *bz_sort(Scope *s, Node *x, int axis) { return bz_take_along_axis(s, x, bz_argsort(s, x, axis), axis); }

Node *bz_arg_reduce_all(Scope *s, Combine combine, Node *x, bool keepdims) {
  Node *position = bz_arg_reduce(s, combine, bz_ravel(s, x), 0, DROP_DIMS);
  return keepdims ? bz_with_rank(s, position, x->rank) : position;
}
