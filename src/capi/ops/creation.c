/* Arrays made from a description. */
#include "capi/handles/vector.h"
#include "capi/ops/wrappers.h"
#include "ops/ops.h"

int mlx_zeros(mlx_array *res, const int *shape, size_t shape_num, mlx_dtype dtype, const mlx_stream stream) {
  Scope s = bz_enter("zeros", stream);
  Dtype type = bz_arg_dtype(&s, dtype);
  return bz_leave(&s, res, bz_full(&s, bz_arg_ints(&s, shape, shape_num), bz_scalar(&s, type, 0), type));
}

int mlx_ones(mlx_array *res, const int *shape, size_t shape_num, mlx_dtype dtype, const mlx_stream stream) {
  Scope s = bz_enter("ones", stream);
  Dtype type = bz_arg_dtype(&s, dtype);
  return bz_leave(&s, res, bz_full(&s, bz_arg_ints(&s, shape, shape_num), bz_scalar(&s, type, 1), type));
}

int mlx_full(mlx_array *res, const int *shape, size_t shape_num, const mlx_array vals, mlx_dtype dtype,
             const mlx_stream stream) {
  Scope s = bz_enter("full", stream);
  return bz_leave(&s, res, bz_full(&s, bz_arg_ints(&s, shape, shape_num), bz_arg(&s, vals), bz_arg_dtype(&s, dtype)));
}

UNARY(mlx_zeros_like, bz_zeros_like)
UNARY(mlx_ones_like, bz_ones_like)

int mlx_zeros_like_dtype(mlx_array *res, const mlx_array a, mlx_dtype dtype, const mlx_stream stream) {
  Scope s = bz_enter("zeros_like", stream);
  Dtype type = bz_arg_dtype(&s, dtype);
  return bz_leave(&s, res, bz_full_like(&s, bz_arg(&s, a), bz_scalar(&s, type, 0), type));
}

int mlx_ones_like_dtype(mlx_array *res, const mlx_array a, mlx_dtype dtype, const mlx_stream stream) {
  Scope s = bz_enter("ones_like", stream);
  Dtype type = bz_arg_dtype(&s, dtype);
  return bz_leave(&s, res, bz_full_like(&s, bz_arg(&s, a), bz_scalar(&s, type, 1), type));
}

int mlx_full_like(mlx_array *res, const mlx_array a, const mlx_array vals, mlx_dtype dtype, const mlx_stream stream) {
  Scope s = bz_enter("full_like", stream);
  return bz_leave(&s, res, bz_full_like(&s, bz_arg(&s, a), bz_arg(&s, vals), bz_arg_dtype(&s, dtype)));
}

int mlx_arange(mlx_array *res, double start, double stop, double step, mlx_dtype dtype, const mlx_stream stream) {
  Scope s = bz_enter("arange", stream);
  return bz_leave(&s, res, bz_arange(&s, start, stop, step, bz_arg_dtype(&s, dtype)));
}

int mlx_linspace_endpoint(mlx_array *res, double start, double stop, int num, bool endpoint, mlx_dtype dtype,
                          const mlx_stream stream) {
  Scope s = bz_enter("linspace", stream);
  return bz_leave(&s, res, bz_linspace(&s, start, stop, num, endpoint, bz_arg_dtype(&s, dtype)));
}

int mlx_linspace(mlx_array *res, double start, double stop, int num, mlx_dtype dtype, const mlx_stream stream) {
  return mlx_linspace_endpoint(res, start, stop, num, true, dtype, stream);
}

#define WINDOW(name, taper)                                  \
  int name(mlx_array *res, int M, const mlx_stream stream) { \
    Scope s = bz_enter(OP_NAME(name), stream);               \
    return bz_leave(&s, res, bz_window(&s, taper, M));       \
  }

WINDOW(mlx_bartlett, WINDOW_BARTLETT)
WINDOW(mlx_blackman, WINDOW_BLACKMAN)
WINDOW(mlx_hamming, WINDOW_HAMMING)
WINDOW(mlx_hanning, WINDOW_HANNING)

int mlx_meshgrid(mlx_vector_array *res, const mlx_vector_array arrays, bool sparse, const char *indexing,
                 const mlx_stream stream) {
  Scope s = bz_enter("meshgrid", stream);
  const char *text = bz_require(&s, indexing, "indexing");
  return bz_leave_list(&s, res, bz_meshgrid(&s, bz_arg_list(&s, arrays), sparse, text ? text : ""));
}

int mlx_eye(mlx_array *res, int n, int m, int k, mlx_dtype dtype, const mlx_stream stream) {
  Scope s = bz_enter("eye", stream);
  return bz_leave(&s, res, bz_eye(&s, n, m, k, bz_arg_dtype(&s, dtype)));
}

int mlx_identity(mlx_array *res, int n, mlx_dtype dtype, const mlx_stream stream) {
  Scope s = bz_enter("identity", stream);
  return bz_leave(&s, res, bz_eye(&s, n, n, 0, bz_arg_dtype(&s, dtype)));
}

int mlx_tri(mlx_array *res, int n, int m, int k, mlx_dtype dtype, const mlx_stream stream) {
  Scope s = bz_enter("tri", stream);
  return bz_leave(&s, res, bz_tri(&s, n, m, k, bz_arg_dtype(&s, dtype)));
}

int mlx_tril(mlx_array *res, const mlx_array x, int k, const mlx_stream stream) {
  Scope s = bz_enter("tril", stream);
  return bz_leave(&s, res, bz_tril(&s, bz_arg(&s, x), k));
}

int mlx_triu(mlx_array *res, const mlx_array x, int k, const mlx_stream stream) {
  Scope s = bz_enter("triu", stream);
  return bz_leave(&s, res, bz_triu(&s, bz_arg(&s, x), k));
}

int mlx_number_of_elements(mlx_array *res, const mlx_array a, const int *axes, size_t axes_num, bool inverted,
                           mlx_dtype dtype, const mlx_stream stream) {
  Scope s = bz_enter("number_of_elements", stream);
  Node *out =
      bz_number_of_elements(&s, bz_arg(&s, a), bz_arg_ints(&s, axes, axes_num), inverted, bz_arg_dtype(&s, dtype));
  return bz_leave(&s, res, out);
}
