/* Arrays: making them, describing them and reading their values. */
#ifndef MLX_ARRAY_H
#define MLX_ARRAY_H

#include <complex.h>
#include <float.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

#include "mlx/c/half.h"
#include "mlx/c/string.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A reference to an immutable array. Its shape and dtype are known at once, and its values once it is evaluated. */
typedef struct mlx_array_ {
  void *ctx;
} mlx_array;

/* For an optional argument that is left out. */
static mlx_array mlx_array_empty __attribute__((unused));

typedef enum mlx_dtype_ {
  MLX_BOOL = 0,
  MLX_UINT8 = 1,
  MLX_UINT16 = 2,
  MLX_UINT32 = 3,
  MLX_UINT64 = 4,
  MLX_INT8 = 5,
  MLX_INT16 = 6,
  MLX_INT32 = 7,
  MLX_INT64 = 8,
  MLX_FLOAT16 = 9,
  MLX_FLOAT32 = 10,
  MLX_FLOAT64 = 11,
  MLX_BFLOAT16 = 12,
  MLX_COMPLEX64 = 13,
} mlx_dtype;

typedef float _Complex mlx_complex64_t;

/* In bytes. */
size_t mlx_dtype_size(mlx_dtype dtype);

/* ---- Handles ---- */

/* Empty, to receive a result. */
mlx_array mlx_array_new(void);

/* Shares the array, without copying its elements. */
int mlx_array_set(mlx_array *arr, const mlx_array src);
int mlx_array_free(mlx_array arr);

/* ---- Scalars ---- */

/* Arrays with no axes. An int is int32, a float is float32 and a double is float64. */
mlx_array mlx_array_new_bool(bool val);
mlx_array mlx_array_new_int(int val);
mlx_array mlx_array_new_float(float val);
mlx_array mlx_array_new_float32(float val);
mlx_array mlx_array_new_double(double val);
mlx_array mlx_array_new_float64(double val);
mlx_array mlx_array_new_complex(float real_val, float imag_val);

int mlx_array_set_bool(mlx_array *arr, bool val);
int mlx_array_set_int(mlx_array *arr, int val);
int mlx_array_set_float(mlx_array *arr, float val);
int mlx_array_set_float32(mlx_array *arr, float val);
int mlx_array_set_double(mlx_array *arr, double val);
int mlx_array_set_float64(mlx_array *arr, double val);
int mlx_array_set_complex(mlx_array *arr, float real_val, float imag_val);

/* ---- From memory, in row-major order. `dim` is the number of axes. ---- */

/* Both copy the elements. */
mlx_array mlx_array_new_data(const void *data, const int *shape, int dim, mlx_dtype dtype);
int mlx_array_set_data(mlx_array *arr, const void *data, const int *shape, int dim, mlx_dtype dtype);

/* Unlike MLX on a CPU, both adopt the memory without a copy, if it is aligned for the dtype. braze never writes to
 * it, and the caller must not either until `dtor` runs, after its last reader. `dtor` may be null. If the call
 * fails, `dtor` does not run and the memory stays the caller's. */
mlx_array mlx_array_new_data_managed(void *data, const int *shape, int dim, mlx_dtype dtype, void (*dtor)(void *data));
mlx_array mlx_array_new_data_managed_payload(void *data, const int *shape, int dim, mlx_dtype dtype, void *payload,
                                             void (*dtor)(void *payload));

/* ---- Type and shape ---- */

mlx_dtype mlx_array_dtype(const mlx_array arr);
size_t mlx_array_itemsize(const mlx_array arr);
size_t mlx_array_ndim(const mlx_array arr);

/* A negative axis counts from the end. In a shapeless compiled function this pins the extent: a later call that
 * differs there is traced again. */
int mlx_array_dim(const mlx_array arr, int dim);

/* These pin every extent. The pointers last as long as the array. */
size_t mlx_array_size(const mlx_array arr);
size_t mlx_array_nbytes(const mlx_array arr);
const int *mlx_array_shape(const mlx_array arr);

/* In elements. Unlike MLX's, the strides and flags always describe dense row-major data, as the accessors below give
 * it. */
const size_t *mlx_array_strides(const mlx_array arr);
int _mlx_array_is_contiguous(bool *res, const mlx_array arr);
int _mlx_array_is_row_contiguous(bool *res, const mlx_array arr);
int _mlx_array_is_col_contiguous(bool *res, const mlx_array arr);

/* ---- Values. Reading evaluates, which fails for an array that compile or vmap is tracing. ---- */

/* Both compute the array, or wait for whoever is computing it. */
int mlx_array_eval(mlx_array arr);
int _mlx_array_wait(const mlx_array arr);

/* Whether it has been computed. Starts nothing. */
int _mlx_array_is_available(bool *res, const mlx_array arr);

/* Text such as "array([1, 2], dtype=int32)". An axis longer than 6 shows only its ends. */
int mlx_array_tostring(mlx_string *str, const mlx_array arr);

/* The element of an array that has exactly one. A type of the same width as the dtype receives its bits, as in MLX.
 * A type of another width, or bool, receives the converted value. */
int mlx_array_item_bool(bool *res, const mlx_array arr);
int mlx_array_item_uint8(uint8_t *res, const mlx_array arr);
int mlx_array_item_uint16(uint16_t *res, const mlx_array arr);
int mlx_array_item_uint32(uint32_t *res, const mlx_array arr);
int mlx_array_item_uint64(uint64_t *res, const mlx_array arr);
int mlx_array_item_int8(int8_t *res, const mlx_array arr);
int mlx_array_item_int16(int16_t *res, const mlx_array arr);
int mlx_array_item_int32(int32_t *res, const mlx_array arr);
int mlx_array_item_int64(int64_t *res, const mlx_array arr);
int mlx_array_item_float32(float *res, const mlx_array arr);
int mlx_array_item_float64(double *res, const mlx_array arr);
int mlx_array_item_complex64(mlx_complex64_t *res, const mlx_array arr);
int mlx_array_item_float16(float16_t *res, const mlx_array arr);
int mlx_array_item_bfloat16(bfloat16_t *res, const mlx_array arr);

/* The elements, dense and row-major, for as long as the array lives. The dtype is not checked. */
const bool *mlx_array_data_bool(const mlx_array arr);
const uint8_t *mlx_array_data_uint8(const mlx_array arr);
const uint16_t *mlx_array_data_uint16(const mlx_array arr);
const uint32_t *mlx_array_data_uint32(const mlx_array arr);
const uint64_t *mlx_array_data_uint64(const mlx_array arr);
const int8_t *mlx_array_data_int8(const mlx_array arr);
const int16_t *mlx_array_data_int16(const mlx_array arr);
const int32_t *mlx_array_data_int32(const mlx_array arr);
const int64_t *mlx_array_data_int64(const mlx_array arr);
const float *mlx_array_data_float32(const mlx_array arr);
const double *mlx_array_data_float64(const mlx_array arr);
const mlx_complex64_t *mlx_array_data_complex64(const mlx_array arr);
const float16_t *mlx_array_data_float16(const mlx_array arr);
const bfloat16_t *mlx_array_data_bfloat16(const mlx_array arr);

#ifdef __cplusplus
}
#endif

#endif
