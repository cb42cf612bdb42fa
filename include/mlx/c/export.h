/* Saving a traced function to a file, and calling it from there. The format is braze's own, not MLX's. */
#ifndef MLX_EXPORT_H
#define MLX_EXPORT_H

#include <stdio.h>

#include "mlx/c/array.h"
#include "mlx/c/closure.h"
#include "mlx/c/distributed_group.h"
#include "mlx/c/io_types.h"
#include "mlx/c/map.h"
#include "mlx/c/stream.h"
#include "mlx/c/string.h"
#include "mlx/c/vector.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Exporting ---- */

/* Traces `fun` as compile does, and replaces the file atomically. Only the shapes and dtypes of the arguments count.
 * Arrays that `fun` captures are stored, and draws from the global random key are made afresh at each call.
 *
 * With `shapeless`, the trace serves other shapes of the same ranks. A call that differs in an extent that the trace
 * assumed is an error. */
int mlx_export_function(const char *file, const mlx_closure fun, const mlx_vector_array args, bool shapeless);
int mlx_export_function_kwargs(const char *file, const mlx_closure_kwargs fun, const mlx_vector_array args,
                               const mlx_map_string_to_array kwargs, bool shapeless);

/* Puts several signatures in one file, which stores each captured array once. */
typedef struct mlx_function_exporter_ {
  void *ctx;
} mlx_function_exporter;

/* Empty on failure. Nothing is written until the first signature is added. */
mlx_function_exporter mlx_function_exporter_new(const char *file, const mlx_closure fun, bool shapeless);
int mlx_function_exporter_free(mlx_function_exporter xfunc);

/* Each adds a signature, and leaves the file complete. Arguments that an earlier one accepts are an error.
 * An mlx_closure never sees `kwargs`, though they are part of the signature: see braze/export.h. */
int mlx_function_exporter_apply(const mlx_function_exporter xfunc, const mlx_vector_array args);
int mlx_function_exporter_apply_kwargs(const mlx_function_exporter xfunc, const mlx_vector_array args,
                                       const mlx_map_string_to_array kwargs);

/* ---- Importing ---- */

typedef struct mlx_imported_function_ {
  void *ctx;
} mlx_imported_function;

/* Reads and validates the whole file. Empty on failure. */
mlx_imported_function mlx_imported_function_new(const char *file);
int mlx_imported_function_free(mlx_imported_function xfunc);

/* Each runs the first signature that matches, compiled. They work under every transform, and on any thread. */
int mlx_imported_function_apply(mlx_vector_array *res, const mlx_imported_function xfunc, const mlx_vector_array args);
int mlx_imported_function_apply_kwargs(mlx_vector_array *res, const mlx_imported_function xfunc,
                                       const mlx_vector_array args, const mlx_map_string_to_array kwargs);

#ifdef __cplusplus
}
#endif

#endif
