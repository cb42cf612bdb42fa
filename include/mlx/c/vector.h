/* Growing lists of arrays, of such lists, of integers, of strings and of streams.
 *
 * `_new` gives a live vector with no items, and `_append` needs a live one. A vector holds its own reference to each
 * array and its own copy of anything else. `_get` fails on an index out of range. One thread at a time may change a
 * vector. */
#ifndef MLX_VECTOR_H
#define MLX_VECTOR_H

#include "mlx/c/array.h"
#include "mlx/c/string.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Arrays ---- */

typedef struct mlx_vector_array_ {
  void *ctx;
} mlx_vector_array;

mlx_vector_array mlx_vector_array_new(void);
mlx_vector_array mlx_vector_array_new_data(const mlx_array *data, size_t size);
mlx_vector_array mlx_vector_array_new_value(const mlx_array val);
int mlx_vector_array_set(mlx_vector_array *vec, const mlx_vector_array src);
int mlx_vector_array_set_data(mlx_vector_array *vec, const mlx_array *data, size_t size);
int mlx_vector_array_set_value(mlx_vector_array *vec, const mlx_array val);
int mlx_vector_array_append_data(mlx_vector_array vec, const mlx_array *data, size_t size);
int mlx_vector_array_append_value(mlx_vector_array vec, const mlx_array val);
size_t mlx_vector_array_size(mlx_vector_array vec);
int mlx_vector_array_get(mlx_array *res, const mlx_vector_array vec, size_t idx);
int mlx_vector_array_free(mlx_vector_array vec);

/* ---- Vectors of arrays ---- */

typedef struct mlx_vector_vector_array_ {
  void *ctx;
} mlx_vector_vector_array;

mlx_vector_vector_array mlx_vector_vector_array_new(void);
mlx_vector_vector_array mlx_vector_vector_array_new_data(const mlx_vector_array *data, size_t size);
mlx_vector_vector_array mlx_vector_vector_array_new_value(const mlx_vector_array val);
int mlx_vector_vector_array_set(mlx_vector_vector_array *vec, const mlx_vector_vector_array src);
int mlx_vector_vector_array_set_data(mlx_vector_vector_array *vec, const mlx_vector_array *data, size_t size);
int mlx_vector_vector_array_set_value(mlx_vector_vector_array *vec, const mlx_vector_array val);
int mlx_vector_vector_array_append_data(mlx_vector_vector_array vec, const mlx_vector_array *data, size_t size);
int mlx_vector_vector_array_append_value(mlx_vector_vector_array vec, const mlx_vector_array val);
size_t mlx_vector_vector_array_size(mlx_vector_vector_array vec);
int mlx_vector_vector_array_get(mlx_vector_array *res, const mlx_vector_vector_array vec, size_t idx);
int mlx_vector_vector_array_free(mlx_vector_vector_array vec);

/* ---- Integers ---- */

typedef struct mlx_vector_int_ {
  void *ctx;
} mlx_vector_int;

mlx_vector_int mlx_vector_int_new(void);
mlx_vector_int mlx_vector_int_new_data(int *data, size_t size);
mlx_vector_int mlx_vector_int_new_value(int val);
int mlx_vector_int_set(mlx_vector_int *vec, const mlx_vector_int src);
int mlx_vector_int_set_data(mlx_vector_int *vec, int *data, size_t size);
int mlx_vector_int_set_value(mlx_vector_int *vec, int val);
int mlx_vector_int_append_data(mlx_vector_int vec, int *data, size_t size);
int mlx_vector_int_append_value(mlx_vector_int vec, int val);
size_t mlx_vector_int_size(mlx_vector_int vec);
int mlx_vector_int_get(int *res, const mlx_vector_int vec, size_t idx);
int mlx_vector_int_free(mlx_vector_int vec);

/* ---- Strings. `_get` lends the text, until the vector is set or freed. ---- */

typedef struct mlx_vector_string_ {
  void *ctx;
} mlx_vector_string;

mlx_vector_string mlx_vector_string_new(void);
mlx_vector_string mlx_vector_string_new_data(const char **data, size_t size);
mlx_vector_string mlx_vector_string_new_value(const char *val);
int mlx_vector_string_set(mlx_vector_string *vec, const mlx_vector_string src);
int mlx_vector_string_set_data(mlx_vector_string *vec, const char **data, size_t size);
int mlx_vector_string_set_value(mlx_vector_string *vec, const char *val);
int mlx_vector_string_append_data(mlx_vector_string vec, const char **data, size_t size);
int mlx_vector_string_append_value(mlx_vector_string vec, const char *val);
size_t mlx_vector_string_size(mlx_vector_string vec);
int mlx_vector_string_get(char **res, const mlx_vector_string vec, size_t idx);
int mlx_vector_string_free(mlx_vector_string vec);

/* ---- Streams, whose own functions are in mlx/c/stream.h ---- */

typedef struct mlx_stream_ {
  void *ctx;
} mlx_stream;

typedef struct mlx_vector_stream_ {
  void *ctx;
} mlx_vector_stream;

mlx_vector_stream mlx_vector_stream_new(void);
mlx_vector_stream mlx_vector_stream_new_data(const mlx_stream *data, size_t size);
mlx_vector_stream mlx_vector_stream_new_value(const mlx_stream val);
int mlx_vector_stream_set(mlx_vector_stream *vec, const mlx_vector_stream src);
int mlx_vector_stream_set_data(mlx_vector_stream *vec, const mlx_stream *data, size_t size);
int mlx_vector_stream_set_value(mlx_vector_stream *vec, const mlx_stream val);
int mlx_vector_stream_append_data(mlx_vector_stream vec, const mlx_stream *data, size_t size);
int mlx_vector_stream_append_value(mlx_vector_stream vec, const mlx_stream val);
size_t mlx_vector_stream_size(mlx_vector_stream vec);
int mlx_vector_stream_get(mlx_stream *res, const mlx_vector_stream vec, size_t idx);
int mlx_vector_stream_free(mlx_vector_stream vec);

#ifdef __cplusplus
}
#endif

#endif
