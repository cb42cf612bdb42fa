/* The entry points of mlx_array: making, inspecting and reading arrays. An array's box holds a reference to a Node. */
#include "capi/call.h"
#include "eval/eval.h"

/* ---- Making and freeing ---- */

mlx_array mlx_array_new(void) { return (mlx_array){NULL}; }

int mlx_array_free(mlx_array arr) {
  Node *x = bz_optional_arg(arr);
  if (arr.ctx) bz_give_block(arr.ctx, sizeof x);
  bz_release(x);
  return 0;
}

int mlx_array_set(mlx_array *arr, const mlx_array src) {
  Scope s = bz_scope(__func__);
  return bz_leave(&s, arr, bz_arg(&s, src));
}

/* The shape of a host's buffer, which may be null only if it has no elements. */
static Ints host_shape(Scope *s, const void *data, const int *extents, int rank) {
  if (rank < 0) bz_fail(s, "the number of axes cannot be negative, got %d", rank);
  Ints shape = bz_arg_ints(s, extents, (size_t)rank);
  if (bz_check_shape(s, shape) && bz_product(shape) > 0) bz_require(s, data, "data");
  return shape;
}

static int set_data(const char *name, mlx_array *res, const void *data, const int *shape, int rank, mlx_dtype dtype) {
  Scope s = bz_scope(name);
  return bz_leave(&s, res, bz_from_data(&s, bz_arg_dtype(&s, dtype), host_shape(&s, data, shape, rank), data));
}

static mlx_array new_data(const char *name, const void *data, const int *shape, int rank, mlx_dtype dtype) {
  mlx_array res = {NULL};
  set_data(name, &res, data, shape, rank, dtype);
  return res;
}

int mlx_array_set_data(mlx_array *arr, const void *data, const int *shape, int dim, mlx_dtype dtype) {
  return set_data(__func__, arr, data, shape, dim, dtype);
}

mlx_array mlx_array_new_data(const void *data, const int *shape, int dim, mlx_dtype dtype) {
  return new_data(__func__, data, shape, dim, dtype);
}

#define SCALAR(make, set, type, dtype)                                          \
  mlx_array make(type val) { return new_data(__func__, &val, NULL, 0, dtype); } \
  int set(mlx_array *arr, type val) { return set_data(__func__, arr, &val, NULL, 0, dtype); }

SCALAR(mlx_array_new_bool, mlx_array_set_bool, bool, MLX_BOOL)
SCALAR(mlx_array_new_int, mlx_array_set_int, int, MLX_INT32)
SCALAR(mlx_array_new_float, mlx_array_set_float, float, MLX_FLOAT32)
SCALAR(mlx_array_new_float32, mlx_array_set_float32, float, MLX_FLOAT32)
SCALAR(mlx_array_new_double, mlx_array_set_double, double, MLX_FLOAT64)
SCALAR(mlx_array_new_float64, mlx_array_set_float64, double, MLX_FLOAT64)

mlx_array mlx_array_new_complex(float real_val, float imag_val) {
  return new_data(__func__, (float[]){real_val, imag_val}, NULL, 0, MLX_COMPLEX64);
}

int mlx_array_set_complex(mlx_array *arr, float real_val, float imag_val) {
  return set_data(__func__, arr, (float[]){real_val, imag_val}, NULL, 0, MLX_COMPLEX64);
}

static mlx_array adopt(const char *name, void *data, const int *shape, int rank, mlx_dtype dtype, void *payload,
                       void (*dtor)(void *)) {
  Scope s = bz_scope(name);
  /* The box comes first: nothing may fail after the memory has changed hands. */
  Node **box = bz_take_block(sizeof *box);
  if (!box) bz_out_of_memory(&s);
  Node *x = bz_from_managed(&s, bz_arg_dtype(&s, dtype), host_shape(&s, data, shape, rank), data, dtor, payload);
  if (!box || bz_failed(&s)) {
    free(box);
    box = NULL;
  } else {
    *box = bz_retain(x);
  }
  bz_finish(&s);
  return (mlx_array){box};
}

mlx_array mlx_array_new_data_managed(void *data, const int *shape, int dim, mlx_dtype dtype, void (*dtor)(void *)) {
  return adopt(__func__, data, shape, dim, dtype, data, dtor);
}

mlx_array mlx_array_new_data_managed_payload(void *data, const int *shape, int dim, mlx_dtype dtype, void *payload,
                                             void (*dtor)(void *)) {
  return adopt(__func__, data, shape, dim, dtype, payload, dtor);
}

/* ---- Type and shape ---- */

size_t mlx_dtype_size(mlx_dtype dtype) {
  Scope s = bz_scope(__func__);
  Dtype type = bz_arg_dtype(&s, dtype);
  return bz_finish(&s) ? 0 : (size_t)bz_itemsize(type);
}

/* Both give null after reporting an error. `measure` is for callers that reveal the extents, and so pins them. */
static const Node *inspect(const char *name, mlx_array arr) {
  Scope s = bz_scope(name);
  Node *x = bz_arg(&s, arr);
  return bz_finish(&s) ? NULL : x;
}

static const Node *measure(const char *name, mlx_array arr) {
  Scope s = bz_scope(name);
  Node *x = bz_arg(&s, arr);
  bz_shape(&s, x);
  return bz_finish(&s) ? NULL : x;
}

mlx_dtype mlx_array_dtype(const mlx_array arr) {
  const Node *x = inspect(__func__, arr);
  return x ? (mlx_dtype)x->dtype : MLX_BOOL;
}

size_t mlx_array_itemsize(const mlx_array arr) {
  const Node *x = inspect(__func__, arr);
  return x ? (size_t)bz_itemsize(x->dtype) : 0;
}

size_t mlx_array_ndim(const mlx_array arr) {
  const Node *x = inspect(__func__, arr);
  return x ? (size_t)x->rank : 0;
}

int mlx_array_dim(const mlx_array arr, int dim) {
  Scope s = bz_scope(__func__);
  int extent = bz_dim(&s, bz_arg(&s, arr), dim);
  return bz_finish(&s) ? 0 : extent;
}

size_t mlx_array_size(const mlx_array arr) {
  const Node *x = measure(__func__, arr);
  return x ? (size_t)x->size : 0;
}

size_t mlx_array_nbytes(const mlx_array arr) {
  const Node *x = measure(__func__, arr);
  return x ? bz_byte_count(x) : 0;
}

const int *mlx_array_shape(const mlx_array arr) {
  const Node *x = measure(__func__, arr);
  return x ? x->extents : NULL;
}

/* ---- Layout. The host always sees dense row-major data. ---- */

const size_t *mlx_array_strides(const mlx_array arr) {
  const Node *x = measure(__func__, arr);
  return x ? x->dense_strides : NULL;
}

int _mlx_array_is_contiguous(bool *res, const mlx_array arr) {
  Scope s = bz_scope(__func__);
  bz_arg(&s, arr);
  return LEAVE_VALUE(&s, res, true);
}

int _mlx_array_is_row_contiguous(bool *res, const mlx_array arr) {
  Scope s = bz_scope(__func__);
  bz_arg(&s, arr);
  return LEAVE_VALUE(&s, res, true);
}

/* Row-major data is column-major too when at most one axis has more than one element. */
int _mlx_array_is_col_contiguous(bool *res, const mlx_array arr) {
  Scope s = bz_scope(__func__);
  Shape shape = bz_shape(&s, bz_arg(&s, arr));
  int long_axes = 0;
  for (int axis = 0; axis < shape.rank; axis++) long_axes += shape.dim[axis] > 1;
  return LEAVE_VALUE(&s, res, long_axes <= 1 || bz_product(bz_ints(&shape)) == 0);
}

/* ---- Values ---- */

int mlx_array_eval(mlx_array arr) {
  Scope s = bz_scope("eval");
  bz_eval_until(&s, NODES(bz_arg(&s, arr)), NEVER_STOP);
  return bz_finish(&s);
}

int _mlx_array_wait(const mlx_array arr) { return mlx_array_eval(arr); }

int _mlx_array_is_available(bool *res, const mlx_array arr) {
  Scope s = bz_scope(__func__);
  return LEAVE_VALUE(&s, res, bz_is_ready(bz_arg(&s, arr)));
}

static int read_item(const char *name, void *res, Dtype dtype, mlx_array arr) {
  Scope s = bz_scope(name);
  Node *x = bz_arg(&s, arr);
  if (bz_size(&s, x) != 1) bz_fail(&s, "needs an array of one element, got shape %s", bz_shape_text(&s, x));
  const void *item = bz_require(&s, res, "result") ? bz_dense_data(&s, x) : NULL;
  if (!item) return bz_finish(&s);
  /* As in MLX, a dtype of the same width gets the raw bits, unless they might not be a valid bool. */
  if (bz_itemsize(dtype) == bz_itemsize(x->dtype) && dtype != BZ_BOOL)
    memcpy(res, item, (size_t)bz_itemsize(dtype));
  else
    bz_convert(res, dtype, item, x->dtype);
  return bz_finish(&s);
}

static const void *read_data(const char *name, mlx_array arr) {
  Scope s = bz_scope(name);
  const void *data = bz_dense_data(&s, bz_arg(&s, arr));
  return bz_finish(&s) ? NULL : data;
}

#define ACCESSORS(item, data, type, dtype)                                                  \
  int item(type *res, const mlx_array arr) { return read_item(__func__, res, dtype, arr); } \
  const type *data(const mlx_array arr) { return read_data(__func__, arr); }

ACCESSORS(mlx_array_item_bool, mlx_array_data_bool, bool, BZ_BOOL)
ACCESSORS(mlx_array_item_uint8, mlx_array_data_uint8, uint8_t, BZ_U8)
ACCESSORS(mlx_array_item_uint16, mlx_array_data_uint16, uint16_t, BZ_U16)
ACCESSORS(mlx_array_item_uint32, mlx_array_data_uint32, uint32_t, BZ_U32)
ACCESSORS(mlx_array_item_uint64, mlx_array_data_uint64, uint64_t, BZ_U64)
ACCESSORS(mlx_array_item_int8, mlx_array_data_int8, int8_t, BZ_I8)
ACCESSORS(mlx_array_item_int16, mlx_array_data_int16, int16_t, BZ_I16)
ACCESSORS(mlx_array_item_int32, mlx_array_data_int32, int32_t, BZ_I32)
ACCESSORS(mlx_array_item_int64, mlx_array_data_int64, int64_t, BZ_I64)
ACCESSORS(mlx_array_item_float16, mlx_array_data_float16, float16_t, BZ_F16)
ACCESSORS(mlx_array_item_bfloat16, mlx_array_data_bfloat16, bfloat16_t, BZ_BF16)
ACCESSORS(mlx_array_item_float32, mlx_array_data_float32, float, BZ_F32)
ACCESSORS(mlx_array_item_float64, mlx_array_data_float64, double, BZ_F64)
ACCESSORS(mlx_array_item_complex64, mlx_array_data_complex64, mlx_complex64_t, BZ_C64)
