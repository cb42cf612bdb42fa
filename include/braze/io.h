/* What mlx/c/io.h lacks: npz archives, and strings that may hold a zero byte. See docs/files.md. */
#ifndef BRAZE_IO_H
#define BRAZE_IO_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "mlx/c/io.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- npz ---- */

/* Reads every array at once. A reader's archive runs to its end. */
int braze_load_npz(mlx_map_string_to_array *res, const char *file, const mlx_stream s);
int braze_load_npz_reader(mlx_map_string_to_array *res, mlx_io_reader in_stream, const mlx_stream s);

/* The path gets the extension .npz if it lacks it. After a failure errno holds the system's reason, or 0 if there was
 * none. A writer need not be able to seek. */
int braze_save_npz(const char *file, const mlx_map_string_to_array arrays, bool compressed);
int braze_save_npz_writer(mlx_io_writer out_stream, const mlx_map_string_to_array arrays, bool compressed);

/* ---- Counted strings. An mlx_string holds any bytes, and mlx_string_data gives them all, followed by a zero. ---- */

int braze_string_set_bytes(mlx_string *res, const uint8_t *data, size_t size);
int braze_string_size(size_t *res, const mlx_string str);

/* As their namesakes in mlx/c, with an mlx_string in place of each C string that may need to hold a zero. */
int braze_vector_string_get(mlx_string *res, const mlx_vector_string vec, size_t idx);
int braze_vector_string_append(mlx_vector_string vec, const mlx_string value);
int braze_map_string_to_array_insert(mlx_map_string_to_array map, const mlx_string key, const mlx_array value);
int braze_map_string_to_string_insert(mlx_map_string_to_string map, const mlx_string key, const mlx_string value);
int braze_gguf_set_metadata_string(mlx_io_gguf io, const char *key, const mlx_string value);

/* Copies of a map's keys and of its values, in the order of insertion. */
int braze_map_string_to_array_items(mlx_vector_string *keys, mlx_vector_array *values,
                                    const mlx_map_string_to_array map);
int braze_map_string_to_string_items(mlx_vector_string *keys, mlx_vector_string *values,
                                     const mlx_map_string_to_string map);

#ifdef __cplusplus
}
#endif

#endif
