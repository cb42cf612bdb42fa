/* Closures: functions on arrays, held as values for the transforms to take and give.
 *
 * A callback borrows its arguments. Its results arrive as empty handles: it fills them with a `_set` function or as
 * the result of another call, or overwrites them with new handles, and the library then owns them. It returns 0, and
 * anything else fails the call that ran it. It may call the library freely.
 *
 * `payload` and `dtor` may be null. `dtor` runs once, when the last holder goes: the closure, its copies, and
 * whatever a transform made from it. If a constructor fails, `dtor` does not run and the payload stays the caller's.
 * `_new` gives an empty handle, to receive a result. */
#ifndef MLX_CLOSURE_H
#define MLX_CLOSURE_H

#include "mlx/c/array.h"
#include "mlx/c/map.h"
#include "mlx/c/optional.h"
#include "mlx/c/stream.h"
#include "mlx/c/vector.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Arrays to arrays. A unary closure takes exactly one. ---- */

typedef struct mlx_closure_ {
  void *ctx;
} mlx_closure;

mlx_closure mlx_closure_new(void);
mlx_closure mlx_closure_new_func(int (*fun)(mlx_vector_array *res, const mlx_vector_array input));
mlx_closure mlx_closure_new_func_payload(int (*fun)(mlx_vector_array *res, const mlx_vector_array input, void *payload),
                                         void *payload, void (*dtor)(void *payload));
mlx_closure mlx_closure_new_unary(int (*fun)(mlx_array *res, const mlx_array input));
int mlx_closure_set(mlx_closure *cls, const mlx_closure src);
int mlx_closure_apply(mlx_vector_array *res, mlx_closure cls, const mlx_vector_array input);
int mlx_closure_free(mlx_closure cls);

/* ---- With named arguments too ---- */

typedef struct mlx_closure_kwargs_ {
  void *ctx;
} mlx_closure_kwargs;

mlx_closure_kwargs mlx_closure_kwargs_new(void);
mlx_closure_kwargs mlx_closure_kwargs_new_func(int (*fun)(mlx_vector_array *res, const mlx_vector_array input,
                                                          const mlx_map_string_to_array kwargs));
mlx_closure_kwargs mlx_closure_kwargs_new_func_payload(int (*fun)(mlx_vector_array *res, const mlx_vector_array input,
                                                                  const mlx_map_string_to_array kwargs, void *payload),
                                                       void *payload, void (*dtor)(void *payload));
int mlx_closure_kwargs_set(mlx_closure_kwargs *cls, const mlx_closure_kwargs src);
int mlx_closure_kwargs_apply(mlx_vector_array *res, mlx_closure_kwargs cls, const mlx_vector_array input,
                             const mlx_map_string_to_array kwargs);
int mlx_closure_kwargs_free(mlx_closure_kwargs cls);

/* ---- Arrays to values and gradients ---- */

typedef struct mlx_closure_value_and_grad_ {
  void *ctx;
} mlx_closure_value_and_grad;

mlx_closure_value_and_grad mlx_closure_value_and_grad_new(void);
mlx_closure_value_and_grad mlx_closure_value_and_grad_new_func(int (*fun)(mlx_vector_array *values,
                                                                          mlx_vector_array *gradients,
                                                                          const mlx_vector_array input));
mlx_closure_value_and_grad mlx_closure_value_and_grad_new_func_payload(
    int (*fun)(mlx_vector_array *values, mlx_vector_array *gradients, const mlx_vector_array input, void *payload),
    void *payload, void (*dtor)(void *payload));
int mlx_closure_value_and_grad_set(mlx_closure_value_and_grad *cls, const mlx_closure_value_and_grad src);
int mlx_closure_value_and_grad_apply(mlx_vector_array *values, mlx_vector_array *gradients,
                                     mlx_closure_value_and_grad cls, const mlx_vector_array input);
int mlx_closure_value_and_grad_free(mlx_closure_value_and_grad cls);

/* ---- A custom vjp, which gives a gradient for each primal ---- */

typedef struct mlx_closure_custom_ {
  void *ctx;
} mlx_closure_custom;

mlx_closure_custom mlx_closure_custom_new(void);
mlx_closure_custom mlx_closure_custom_new_func(int (*fun)(mlx_vector_array *res, const mlx_vector_array primals,
                                                          const mlx_vector_array cotangents,
                                                          const mlx_vector_array outputs));
mlx_closure_custom mlx_closure_custom_new_func_payload(int (*fun)(mlx_vector_array *res, const mlx_vector_array primals,
                                                                  const mlx_vector_array cotangents,
                                                                  const mlx_vector_array outputs, void *payload),
                                                       void *payload, void (*dtor)(void *payload));
int mlx_closure_custom_set(mlx_closure_custom *cls, const mlx_closure_custom src);
int mlx_closure_custom_apply(mlx_vector_array *res, mlx_closure_custom cls, const mlx_vector_array primals,
                             const mlx_vector_array cotangents, const mlx_vector_array outputs);
int mlx_closure_custom_free(mlx_closure_custom cls);

/* ---- A custom jvp, which receives tangents only for the primals in `argnums`, and gives one for each output ---- */

typedef struct mlx_closure_custom_jvp_ {
  void *ctx;
} mlx_closure_custom_jvp;

mlx_closure_custom_jvp mlx_closure_custom_jvp_new(void);
mlx_closure_custom_jvp mlx_closure_custom_jvp_new_func(int (*fun)(mlx_vector_array *res, const mlx_vector_array primals,
                                                                  const mlx_vector_array tangents, const int *argnums,
                                                                  size_t argnums_num));
mlx_closure_custom_jvp mlx_closure_custom_jvp_new_func_payload(
    int (*fun)(mlx_vector_array *res, const mlx_vector_array primals, const mlx_vector_array tangents,
               const int *argnums, size_t argnums_num, void *payload),
    void *payload, void (*dtor)(void *payload));
int mlx_closure_custom_jvp_set(mlx_closure_custom_jvp *cls, const mlx_closure_custom_jvp src);
int mlx_closure_custom_jvp_apply(mlx_vector_array *res, mlx_closure_custom_jvp cls, const mlx_vector_array primals,
                                 const mlx_vector_array tangents, const int *argnums, size_t argnums_num);
int mlx_closure_custom_jvp_free(mlx_closure_custom_jvp cls);

/* ---- A custom vmap. Axes say where the batch lies in each array, or are -1 where there is none. ---- */

typedef struct mlx_closure_custom_vmap_ {
  void *ctx;
} mlx_closure_custom_vmap;

mlx_closure_custom_vmap mlx_closure_custom_vmap_new(void);
mlx_closure_custom_vmap mlx_closure_custom_vmap_new_func(int (*fun)(mlx_vector_array *res, mlx_vector_int *res_axes,
                                                                    const mlx_vector_array input, const int *axes,
                                                                    size_t axes_num));
mlx_closure_custom_vmap mlx_closure_custom_vmap_new_func_payload(
    int (*fun)(mlx_vector_array *res, mlx_vector_int *res_axes, const mlx_vector_array input, const int *axes,
               size_t axes_num, void *payload),
    void *payload, void (*dtor)(void *payload));
int mlx_closure_custom_vmap_set(mlx_closure_custom_vmap *cls, const mlx_closure_custom_vmap src);
int mlx_closure_custom_vmap_apply(mlx_vector_array *res, mlx_vector_int *res_axes, mlx_closure_custom_vmap cls,
                                  const mlx_vector_array input, const int *axes, size_t axes_num);
int mlx_closure_custom_vmap_free(mlx_closure_custom_vmap cls);

#ifdef __cplusplus
}
#endif

#endif
