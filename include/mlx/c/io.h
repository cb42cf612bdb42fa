/* Loading and saving npy, safetensors and GGUF files. docs/files.md lists what each format supports.
 *
 * Saving evaluates the arrays, appends the format's extension if the name lacks it, and replaces the file atomically.
 * Loading uses the name as given. From npy and safetensors it reads the header at once and each array's data when that
 * is evaluated, so the file or reader stays open until then. A reader is read from its current position. */
#ifndef MLX_IO_H
#define MLX_IO_H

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

/* ---- npy ---- */

int mlx_load(mlx_array *res, const char *file, const mlx_stream s);
int mlx_load_reader(mlx_array *res, mlx_io_reader in_stream, const mlx_stream s);
int mlx_save(const char *file, const mlx_array a);
int mlx_save_writer(mlx_io_writer out_stream, const mlx_array a);

/* ---- safetensors: the tensors, then the metadata ---- */

int mlx_load_safetensors(mlx_map_string_to_array *res_0, mlx_map_string_to_string *res_1, const char *file,
                         const mlx_stream s);
int mlx_load_safetensors_reader(mlx_map_string_to_array *res_0, mlx_map_string_to_string *res_1,
                                mlx_io_reader in_stream, const mlx_stream s);
int mlx_save_safetensors(const char *file, const mlx_map_string_to_array param,
                         const mlx_map_string_to_string metadata);
int mlx_save_safetensors_writer(mlx_io_writer in_stream, const mlx_map_string_to_array param,
                                const mlx_map_string_to_string metadata);

/* ---- GGUF, which is read at once ---- */

int mlx_load_gguf(mlx_io_gguf *gguf, const char *file, const mlx_stream s);
int mlx_save_gguf(const char *file, mlx_io_gguf gguf);

#ifdef __cplusplus
}
#endif

#endif
