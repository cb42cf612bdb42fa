/* The host's own readers and writers, and the contents of a GGUF file. */
#ifndef MLX_IO_TYPES_H
#define MLX_IO_TYPES_H

#include <stdbool.h>

#include "mlx/c/string.h"
#include "mlx/c/vector.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Readers and writers ---- */

/* Each callback is given the descriptor first. Reads and writes return how many bytes they moved, and any other count
 * than `n` is a failure. So is a negative result from `seek`, or a false one from `good`. A reader needs `tell`,
 * `seek`, `read` and `read_at_offset`, and a writer needs `write`. The others may be null. */
typedef struct mlx_io_vtable_ {
  bool (*is_open)(void *);
  bool (*good)(void *);
  size_t (*tell)(void *);
  int (*seek)(void *, int64_t offset, int whence); /* SEEK_SET, SEEK_CUR or SEEK_END. */
  size_t (*read)(void *, char *data, size_t n);
  /* Runs when a loaded array is evaluated, on whichever threads evaluate. `offset` counts from the very start. */
  size_t (*read_at_offset)(void *, char *data, size_t n, size_t offset);
  size_t (*write)(void *, const char *data, size_t n);
  const char *(*label)(void *); /* For `_tostring` and for errors. */
  void (*free)(void *);         /* Runs once, when the handle and every array that has yet to be read are gone. */
} mlx_io_vtable;

typedef struct mlx_io_reader_ {
  void *ctx;
} mlx_io_reader;

typedef struct mlx_io_writer_ {
  void *ctx;
} mlx_io_writer;

mlx_io_reader mlx_io_reader_new(void *desc, mlx_io_vtable vtable);
int mlx_io_reader_descriptor(void **desc_, mlx_io_reader io);
int mlx_io_reader_tostring(mlx_string *str_, mlx_io_reader io);
int mlx_io_reader_free(mlx_io_reader io);

mlx_io_writer mlx_io_writer_new(void *desc, mlx_io_vtable vtable);
int mlx_io_writer_descriptor(void **desc_, mlx_io_writer io);
int mlx_io_writer_tostring(mlx_string *str_, mlx_io_writer io);
int mlx_io_writer_free(mlx_io_writer io);

/* ---- GGUF: named tensors, and metadata that is an array, a string or a list of strings ----
 *
 * `_new` gives a live object with no entries. `_set_*` keeps the value that a key has already. A lookup returns 2 for
 * a missing key, and `_get_metadata_*` returns 3 for a key that holds another kind of value. Neither is an error. */

typedef struct mlx_io_gguf_ {
  void *ctx;
} mlx_io_gguf;

mlx_io_gguf mlx_io_gguf_new(void);
int mlx_io_gguf_free(mlx_io_gguf io);

/* The names of the tensors. */
int mlx_io_gguf_get_keys(mlx_vector_string *keys, mlx_io_gguf io);
int mlx_io_gguf_get_array(mlx_array *arr, mlx_io_gguf io, const char *key);
int mlx_io_gguf_get_metadata_array(mlx_array *arr, mlx_io_gguf io, const char *key);
int mlx_io_gguf_get_metadata_string(mlx_string *str, mlx_io_gguf io, const char *key);
int mlx_io_gguf_get_metadata_vector_string(mlx_vector_string *vstr, mlx_io_gguf io, const char *key);

/* These set the flag for a missing key too. */
int mlx_io_gguf_has_metadata_array(bool *flag, mlx_io_gguf io, const char *key);
int mlx_io_gguf_has_metadata_string(bool *flag, mlx_io_gguf io, const char *key);
int mlx_io_gguf_has_metadata_vector_string(bool *flag, mlx_io_gguf io, const char *key);

int mlx_io_gguf_set_array(mlx_io_gguf io, const char *key, const mlx_array arr);
int mlx_io_gguf_set_metadata_array(mlx_io_gguf io, const char *key, const mlx_array marr);
int mlx_io_gguf_set_metadata_string(mlx_io_gguf io, const char *key, const char *mstr);
int mlx_io_gguf_set_metadata_vector_string(mlx_io_gguf io, const char *key, const mlx_vector_string mvstr);

#ifdef __cplusplus
}
#endif

#endif
