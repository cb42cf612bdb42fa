/* Ops that rearrange elements without computing new ones. */
#include "capi/handles/vector.h"
#include "capi/ops/wrappers.h"
#include "ops/ops.h"

/* ---- The same values ---- */

UNARY(mlx_copy, bz_copy)
UNARY(mlx_stop_gradient, bz_stop_gradient)

/* Row-major data satisfies either choice. */
int mlx_contiguous(mlx_array *res, const mlx_array a, bool allow_col_major, const mlx_stream stream) {
  Scope s = bz_enter("contiguous", stream);
  return bz_leave(&s, res, bz_contiguous(&s, bz_arg(&s, a)));
}

int mlx_view(mlx_array *res, const mlx_array a, mlx_dtype dtype, const mlx_stream stream) {
  Scope s = bz_enter("view", stream);
  return bz_leave(&s, res, bz_bitcast(&s, bz_arg(&s, a), bz_arg_dtype(&s, dtype)));
}

int mlx_depends(mlx_vector_array *res, const mlx_vector_array inputs, const mlx_vector_array dependencies) {
  Scope s = bz_scope("depends");
  Nodes arrays = bz_arg_list(&s, inputs), earlier = bz_arg_list(&s, dependencies);
  Nodes out = bz_nodes(&s, arrays.n);
  for (int i = 0; i < out.n; i++) out.v[i] = bz_depends(&s, arrays.v[i], earlier);
  return bz_leave_list(&s, res, out);
}

/* ---- Axes ---- */

int mlx_reshape(mlx_array *res, const mlx_array a, const int *shape, size_t shape_num, const mlx_stream stream) {
  Scope s = bz_enter("reshape", stream);
  return bz_leave(&s, res, bz_reshape(&s, bz_arg(&s, a), bz_arg_ints(&s, shape, shape_num)));
}

int mlx_flatten(mlx_array *res, const mlx_array a, int start_axis, int end_axis, const mlx_stream stream) {
  Scope s = bz_enter("flatten", stream);
  return bz_leave(&s, res, bz_flatten(&s, bz_arg(&s, a), start_axis, end_axis));
}

int mlx_unflatten(mlx_array *res, const mlx_array a, int axis, const int *shape, size_t shape_num,
                  const mlx_stream stream) {
  Scope s = bz_enter("unflatten", stream);
  return bz_leave(&s, res, bz_unflatten(&s, bz_arg(&s, a), axis, bz_arg_ints(&s, shape, shape_num)));
}

int mlx_expand_dims(mlx_array *res, const mlx_array a, int axis, const mlx_stream stream) {
  Scope s = bz_enter("expand_dims", stream);
  return bz_leave(&s, res, bz_expand_dims(&s, bz_arg(&s, a), INTS(axis)));
}

int mlx_expand_dims_axes(mlx_array *res, const mlx_array a, const int *axes, size_t axes_num, const mlx_stream stream) {
  Scope s = bz_enter("expand_dims", stream);
  return bz_leave(&s, res, bz_expand_dims(&s, bz_arg(&s, a), bz_arg_ints(&s, axes, axes_num)));
}

UNARY(mlx_squeeze, bz_squeeze_all)

int mlx_squeeze_axis(mlx_array *res, const mlx_array a, int axis, const mlx_stream stream) {
  Scope s = bz_enter("squeeze", stream);
  return bz_leave(&s, res, bz_squeeze(&s, bz_arg(&s, a), INTS(axis)));
}

int mlx_squeeze_axes(mlx_array *res, const mlx_array a, const int *axes, size_t axes_num, const mlx_stream stream) {
  Scope s = bz_enter("squeeze", stream);
  return bz_leave(&s, res, bz_squeeze(&s, bz_arg(&s, a), bz_arg_ints(&s, axes, axes_num)));
}

UNARY(mlx_atleast_1d, bz_atleast_1d)
UNARY(mlx_atleast_2d, bz_atleast_2d)
UNARY(mlx_atleast_3d, bz_atleast_3d)
UNARY(mlx_transpose, bz_reverse_axes)

int mlx_transpose_axes(mlx_array *res, const mlx_array a, const int *axes, size_t axes_num, const mlx_stream stream) {
  Scope s = bz_enter("transpose", stream);
  return bz_leave(&s, res, bz_transpose(&s, bz_arg(&s, a), bz_arg_ints(&s, axes, axes_num)));
}

int mlx_flip(mlx_array *res, const mlx_array a, const mlx_stream stream) {
  Scope s = bz_enter("flip", stream);
  Node *x = bz_arg(&s, a);
  Shape axes = bz_all_axes(x->rank);
  return bz_leave(&s, res, bz_flip_axes(&s, x, bz_ints(&axes)));
}

int mlx_flip_axis(mlx_array *res, const mlx_array a, int axis, const mlx_stream stream) {
  Scope s = bz_enter("flip", stream);
  return bz_leave(&s, res, bz_flip(&s, bz_arg(&s, a), axis));
}

int mlx_flip_axes(mlx_array *res, const mlx_array a, const int *axes, size_t axes_num, const mlx_stream stream) {
  Scope s = bz_enter("flip", stream);
  return bz_leave(&s, res, bz_flip_axes(&s, bz_arg(&s, a), bz_arg_ints(&s, axes, axes_num)));
}

int mlx_moveaxis(mlx_array *res, const mlx_array a, int source, int destination, const mlx_stream stream) {
  Scope s = bz_enter("moveaxis", stream);
  return bz_leave(&s, res, bz_moveaxis(&s, bz_arg(&s, a), source, destination));
}

int mlx_swapaxes(mlx_array *res, const mlx_array a, int axis1, int axis2, const mlx_stream stream) {
  Scope s = bz_enter("swapaxes", stream);
  return bz_leave(&s, res, bz_swapaxes(&s, bz_arg(&s, a), axis1, axis2));
}

/* ---- Broadcasting, repeating and padding ---- */

int mlx_broadcast_to(mlx_array *res, const mlx_array a, const int *shape, size_t shape_num, const mlx_stream stream) {
  Scope s = bz_enter("broadcast_to", stream);
  return bz_leave(&s, res, bz_broadcast_to(&s, bz_arg(&s, a), bz_arg_ints(&s, shape, shape_num)));
}

int mlx_broadcast_arrays(mlx_vector_array *res, const mlx_vector_array inputs, const mlx_stream stream) {
  Scope s = bz_enter("broadcast_arrays", stream);
  return bz_leave_list(&s, res, bz_broadcast_arrays(&s, bz_arg_list(&s, inputs)));
}

int mlx_repeat(mlx_array *res, const mlx_array a, int repeats, const mlx_stream stream) {
  Scope s = bz_enter("repeat", stream);
  return bz_leave(&s, res, bz_repeat(&s, bz_ravel(&s, bz_arg(&s, a)), repeats, 0));
}

int mlx_repeat_axis(mlx_array *res, const mlx_array a, int repeats, int axis, const mlx_stream stream) {
  Scope s = bz_enter("repeat", stream);
  return bz_leave(&s, res, bz_repeat(&s, bz_arg(&s, a), repeats, axis));
}

int mlx_tile(mlx_array *res, const mlx_array a, const int *reps, size_t reps_num, const mlx_stream stream) {
  Scope s = bz_enter("tile", stream);
  return bz_leave(&s, res, bz_tile(&s, bz_arg(&s, a), bz_arg_ints(&s, reps, reps_num)));
}

int mlx_pad(mlx_array *res, const mlx_array a, const int *axes, size_t axes_num, const int *low_pad_size,
            size_t low_pad_size_num, const int *high_pad_size, size_t high_pad_size_num, const mlx_array pad_value,
            const char *mode, const mlx_stream stream) {
  Scope s = bz_enter("pad", stream);
  Ints before = bz_arg_ints(&s, low_pad_size, low_pad_size_num);
  Ints after = bz_arg_ints(&s, high_pad_size, high_pad_size_num);
  Node *out = bz_pad(&s, bz_arg(&s, a), bz_arg_ints(&s, axes, axes_num), before, after, bz_arg(&s, pad_value),
                     bz_require(&s, mode, "mode"));
  return bz_leave(&s, res, out);
}

int mlx_pad_symmetric(mlx_array *res, const mlx_array a, int pad_width, const mlx_array pad_value, const char *mode,
                      const mlx_stream stream) {
  Scope s = bz_enter("pad", stream);
  Node *out = bz_pad_evenly(&s, bz_arg(&s, a), pad_width, bz_arg(&s, pad_value), bz_require(&s, mode, "mode"));
  return bz_leave(&s, res, out);
}

/* ---- Joining and splitting ---- */

int mlx_concatenate(mlx_array *res, const mlx_vector_array arrays, const mlx_stream stream) {
  Scope s = bz_enter("concatenate", stream);
  return bz_leave(&s, res, bz_concatenate_flat(&s, bz_arg_list(&s, arrays)));
}

int mlx_concatenate_axis(mlx_array *res, const mlx_vector_array arrays, int axis, const mlx_stream stream) {
  Scope s = bz_enter("concatenate", stream);
  return bz_leave(&s, res, bz_concatenate(&s, bz_arg_list(&s, arrays), axis));
}

int mlx_stack(mlx_array *res, const mlx_vector_array arrays, const mlx_stream stream) {
  Scope s = bz_enter("stack", stream);
  return bz_leave(&s, res, bz_stack(&s, bz_arg_list(&s, arrays), 0));
}

int mlx_stack_axis(mlx_array *res, const mlx_vector_array arrays, int axis, const mlx_stream stream) {
  Scope s = bz_enter("stack", stream);
  return bz_leave(&s, res, bz_stack(&s, bz_arg_list(&s, arrays), axis));
}

int mlx_unstack_axis(mlx_vector_array *res, const mlx_array a, int axis, const mlx_stream stream) {
  Scope s = bz_enter("unstack", stream);
  return bz_leave_list(&s, res, bz_unstack(&s, bz_arg(&s, a), axis));
}

int mlx_unstack(mlx_vector_array *res, const mlx_array a, const mlx_stream stream) {
  return mlx_unstack_axis(res, a, 0, stream);
}

int mlx_split(mlx_vector_array *res, const mlx_array a, int num_splits, int axis, const mlx_stream stream) {
  Scope s = bz_enter("split", stream);
  return bz_leave_list(&s, res, bz_split(&s, bz_arg(&s, a), num_splits, axis));
}

int mlx_split_sections(mlx_vector_array *res, const mlx_array a, const int *indices, size_t indices_num, int axis,
                       const mlx_stream stream) {
  Scope s = bz_enter("split", stream);
  return bz_leave_list(&s, res, bz_split_at(&s, bz_arg(&s, a), bz_arg_ints(&s, indices, indices_num), axis));
}

/* ---- Rolling ---- */

int mlx_roll(mlx_array *res, const mlx_array a, const int *shift, size_t shift_num, const mlx_stream stream) {
  Scope s = bz_enter("roll", stream);
  Node *x = bz_arg(&s, a), *flat = bz_ravel(&s, x),
       *rolled = bz_roll_axis(&s, flat, bz_arg_ints(&s, shift, shift_num), 0);
  return bz_leave(&s, res, rolled == flat ? x : bz_reshape_like(&s, rolled, x)); /* Never a view of `x`. */
}

int mlx_roll_axis(mlx_array *res, const mlx_array a, const int *shift, size_t shift_num, int axis,
                  const mlx_stream stream) {
  Scope s = bz_enter("roll", stream);
  return bz_leave(&s, res, bz_roll_axis(&s, bz_arg(&s, a), bz_arg_ints(&s, shift, shift_num), axis));
}

int mlx_roll_axes(mlx_array *res, const mlx_array a, const int *shift, size_t shift_num, const int *axes,
                  size_t axes_num, const mlx_stream stream) {
  Scope s = bz_enter("roll", stream);
  Ints shifts = bz_arg_ints(&s, shift, shift_num);
  return bz_leave(&s, res, bz_roll(&s, bz_arg(&s, a), shifts, bz_arg_ints(&s, axes, axes_num)));
}
