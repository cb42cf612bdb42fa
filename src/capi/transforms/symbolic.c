/* Placeholders, and the functions that hosts build from them. */
#include "braze/symbolic.h"

#include "capi/handles/closure.h"
#include "graph/open_extents.h"
#include "transforms/compile/symbolic.h"

_Static_assert((int)BRAZE_OPEN == (int)OPEN_EXTENT, "shapes are passed on as they are");

int braze_placeholder(mlx_array *res, const int *shape, size_t shape_num, mlx_dtype dtype) {
  Scope s = bz_scope("placeholder");
  return bz_leave(&s, res, bz_symbol(&s, bz_arg_dtype(&s, dtype), bz_arg_ints(&s, shape, shape_num)));
}

int braze_array_extents(int *shape, const mlx_array arr) {
  Scope s = bz_scope(__func__);
  Node *x = bz_arg(&s, arr);
  if (x->flags & NODE_SHAPELESS) bz_shape(&s, x);
  Shape known = bz_known_extents(x);
  if (x->rank && bz_require(&s, shape, "shape")) memcpy(shape, known.dim, (size_t)x->rank * sizeof(int));
  return bz_finish(&s);
}

int braze_gradients(mlx_vector_array *res, const mlx_vector_array outputs, const mlx_vector_array placeholders,
                    const mlx_vector_array cotangents) {
  Scope s = bz_scope("gradients");
  Nodes weights = cotangents.ctx ? bz_copy_list(&s, cotangents) : NO_NODES;
  return bz_leave_list(&s, res,
                       bz_symbolic_gradients(&s, bz_copy_list(&s, outputs), bz_copy_list(&s, placeholders),
                                             cotangents.ctx ? &weights : NULL));
}

int braze_closure_new_graph(mlx_closure *res, const mlx_vector_array placeholders, const mlx_vector_array outputs) {
  Scope s = bz_scope(__func__);
  return bz_leave_object(&s, res, bz_symbolic_function(&s, bz_arg_list(&s, placeholders), bz_arg_list(&s, outputs)));
}
