/* Slices, takes, gathers and scatters. */
#include "capi/handles/vector.h"
#include "ops/ops.h"

/* ---- Slices ---- */

int mlx_slice(mlx_array *res, const mlx_array a, const int *start, size_t start_num, const int *stop, size_t stop_num,
              const int *strides, size_t strides_num, const mlx_stream stream) {
  Scope s = bz_enter("slice", stream);
  Bounds bounds = {bz_arg_ints(&s, start, start_num), bz_arg_ints(&s, stop, stop_num),
                   bz_arg_ints(&s, strides, strides_num)};
  return bz_leave(&s, res, bz_slice(&s, bz_arg(&s, a), bounds));
}

int mlx_slice_update(mlx_array *res, const mlx_array src, const mlx_array update, const int *start, size_t start_num,
                     const int *stop, size_t stop_num, const int *strides, size_t strides_num,
                     const mlx_stream stream) {
  Scope s = bz_enter("slice_update", stream);
  Bounds bounds = {bz_arg_ints(&s, start, start_num), bz_arg_ints(&s, stop, stop_num),
                   bz_arg_ints(&s, strides, strides_num)};
  return bz_leave(&s, res, bz_slice_update(&s, bz_arg(&s, src), bz_arg(&s, update), bounds));
}

#define SLICE_COMBINE(name, combine)                                                                            \
  int name(mlx_array *res, const mlx_array src, const mlx_array update, const int *start, size_t start_num,     \
           const int *stop, size_t stop_num, const int *strides, size_t strides_num, const mlx_stream stream) { \
    Scope s = bz_enter(OP_NAME(name), stream);                                                                  \
    Bounds bounds = {bz_arg_ints(&s, start, start_num), bz_arg_ints(&s, stop, stop_num),                        \
                     bz_arg_ints(&s, strides, strides_num)};                                                    \
    return bz_leave(&s, res, bz_slice_combine(&s, combine, bz_arg(&s, src), bz_arg(&s, update), bounds));       \
  }

SLICE_COMBINE(mlx_slice_update_add, COMBINE_SUM)
SLICE_COMBINE(mlx_slice_update_prod, COMBINE_PROD)
SLICE_COMBINE(mlx_slice_update_max, COMBINE_MAX)
SLICE_COMBINE(mlx_slice_update_min, COMBINE_MIN)

int mlx_slice_dynamic(mlx_array *res, const mlx_array a, const mlx_array start, const int *axes, size_t axes_num,
                      const int *slice_size, size_t slice_size_num, const mlx_stream stream) {
  Scope s = bz_enter("slice_dynamic", stream);
  Ints extents = bz_arg_ints(&s, slice_size, slice_size_num);
  Node *out = bz_dynamic_slice(&s, bz_arg(&s, a), bz_arg(&s, start), bz_arg_ints(&s, axes, axes_num), extents);
  return bz_leave(&s, res, out);
}

int mlx_slice_update_dynamic(mlx_array *res, const mlx_array src, const mlx_array update, const mlx_array start,
                             const int *axes, size_t axes_num, const mlx_stream stream) {
  Scope s = bz_enter("slice_update_dynamic", stream);
  Node *out = bz_dynamic_slice_update(&s, bz_arg(&s, src), bz_arg(&s, update), bz_arg(&s, start),
                                      bz_arg_ints(&s, axes, axes_num));
  return bz_leave(&s, res, out);
}

int mlx_as_strided(mlx_array *res, const mlx_array a, const int *shape, size_t shape_num, const int64_t *strides,
                   size_t strides_num, size_t offset, const mlx_stream stream) {
  Scope s = bz_enter("as_strided", stream);
  Ints extents = bz_arg_ints(&s, shape, shape_num);
  if (bz_arg_count(&s, strides, strides_num) != extents.n)
    bz_fail(&s, "needs a stride for each axis of shape %s, got %zu", bz_ints_text(&s, extents), strides_num);
  return bz_leave(&s, res, bz_as_strided(&s, bz_arg(&s, a), extents, strides, offset));
}

/* ---- Reading at indices ---- */

int mlx_take(mlx_array *res, const mlx_array a, const mlx_array indices, const mlx_stream stream) {
  Scope s = bz_enter("take", stream);
  return bz_leave(&s, res, bz_take(&s, bz_ravel(&s, bz_arg(&s, a)), bz_arg(&s, indices), 0));
}

int mlx_take_axis(mlx_array *res, const mlx_array a, const mlx_array indices, int axis, const mlx_stream stream) {
  Scope s = bz_enter("take", stream);
  return bz_leave(&s, res, bz_take(&s, bz_arg(&s, a), bz_arg(&s, indices), axis));
}

int mlx_take_along_axis(mlx_array *res, const mlx_array a, const mlx_array indices, int axis, const mlx_stream stream) {
  Scope s = bz_enter("take_along_axis", stream);
  return bz_leave(&s, res, bz_take_along_axis(&s, bz_arg(&s, a), bz_arg(&s, indices), axis));
}

/* Refuses negative sizes, which have a special meaning inside the engine. */
static Ints arg_block(Scope *s, const int *sizes, size_t count) {
  Ints block = bz_arg_ints(s, sizes, count);
  bz_check_shape(s, block);
  return block;
}

int mlx_gather(mlx_array *res, const mlx_array a, const mlx_vector_array indices, const int *axes, size_t axes_num,
               const int *slice_sizes, size_t slice_sizes_num, const mlx_stream stream) {
  Scope s = bz_enter("gather", stream);
  Ints block = arg_block(&s, slice_sizes, slice_sizes_num);
  Node *out = bz_gather(&s, bz_arg(&s, a), bz_arg_list(&s, indices), bz_arg_ints(&s, axes, axes_num), block);
  return bz_leave(&s, res, out);
}

int mlx_gather_single(mlx_array *res, const mlx_array a, const mlx_array indices, int axis, const int *slice_sizes,
                      size_t slice_sizes_num, const mlx_stream stream) {
  Scope s = bz_enter("gather", stream);
  Ints block = arg_block(&s, slice_sizes, slice_sizes_num);
  return bz_leave(&s, res, bz_gather(&s, bz_arg(&s, a), NODES(bz_arg(&s, indices)), INTS(axis), block));
}

/* ---- Writing at indices ---- */

int mlx_put_along_axis(mlx_array *res, const mlx_array a, const mlx_array indices, const mlx_array values, int axis,
                       const mlx_stream stream) {
  Scope s = bz_enter("put_along_axis", stream);
  Node *out = bz_scatter_along_axis(&s, COMBINE_REPLACE, bz_arg(&s, a), bz_arg(&s, indices), bz_arg(&s, values), axis);
  return bz_leave(&s, res, out);
}

int mlx_scatter_add_axis(mlx_array *res, const mlx_array a, const mlx_array indices, const mlx_array values, int axis,
                         const mlx_stream stream) {
  Scope s = bz_enter("scatter_add_axis", stream);
  Node *out = bz_scatter_along_axis(&s, COMBINE_SUM, bz_arg(&s, a), bz_arg(&s, indices), bz_arg(&s, values), axis);
  return bz_leave(&s, res, out);
}

int mlx_masked_scatter(mlx_array *res, const mlx_array a, const mlx_array mask, const mlx_array src,
                       const mlx_stream stream) {
  Scope s = bz_enter("masked_scatter", stream);
  return bz_leave(&s, res, bz_masked_scatter(&s, bz_arg(&s, a), bz_arg(&s, mask), bz_arg(&s, src)));
}

static int scatter(Scope *s, Combine combine, mlx_array *res, mlx_array a, Nodes indices, Ints axes,
                   mlx_array updates) {
  return bz_leave(s, res, bz_scatter_combine(s, combine, bz_arg(s, a), indices, axes, bz_arg(s, updates)));
}

#define SCATTER(name, single, combine)                                                                       \
  int name(mlx_array *res, const mlx_array a, const mlx_vector_array indices, const mlx_array updates,       \
           const int *axes, size_t axes_num, const mlx_stream stream) {                                      \
    Scope s = bz_enter(OP_NAME(name), stream);                                                               \
    return scatter(&s, combine, res, a, bz_arg_list(&s, indices), bz_arg_ints(&s, axes, axes_num), updates); \
  }                                                                                                          \
  int single(mlx_array *res, const mlx_array a, const mlx_array indices, const mlx_array updates, int axis,  \
             const mlx_stream stream) {                                                                      \
    Scope s = bz_enter(OP_NAME(name), stream);                                                               \
    return scatter(&s, combine, res, a, NODES(bz_arg(&s, indices)), INTS(axis), updates);                    \
  }

SCATTER(mlx_scatter, mlx_scatter_single, COMBINE_REPLACE)
SCATTER(mlx_scatter_add, mlx_scatter_add_single, COMBINE_SUM)
SCATTER(mlx_scatter_prod, mlx_scatter_prod_single, COMBINE_PROD)
SCATTER(mlx_scatter_max, mlx_scatter_max_single, COMBINE_MAX)
SCATTER(mlx_scatter_min, mlx_scatter_min_single, COMBINE_MIN)
