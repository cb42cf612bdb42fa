/* Every tensor and item of metadata of a GGUF file that loads must be readable. */
#include "target.h"

static void read_tensor(mlx_io_gguf io, const char *key) {
  read_through(GET(mlx_array, mlx_io_gguf_get_array, io, key));
}

static void read_metadata(mlx_io_gguf io, const char *key) {
  mlx_array numbers = {0};
  mlx_string text = {0};
  mlx_vector_string texts = {0};
  int kinds = (mlx_io_gguf_get_metadata_array(&numbers, io, key) == 0) +
              (mlx_io_gguf_get_metadata_string(&text, io, key) == 0) +
              (mlx_io_gguf_get_metadata_vector_string(&texts, io, key) == 0);
  CHECK_EQUAL(kinds, 1);
  if (numbers.ctx) read_through(OWN(numbers));
  OWN(text);
  OWN(texts);
}

static void for_each_key(mlx_io_gguf io, mlx_vector_string keys, void (*read)(mlx_io_gguf, const char *)) {
  for (size_t i = 0; i < mlx_vector_string_size(keys); i++) {
    char *key = "";
    CHECK(accepted(mlx_vector_string_get(&key, keys, i)));
    read(io, key);
  }
}

void try_input(Blob input) {
  mlx_io_gguf io = {0};
  if (!accepted(mlx_load_gguf(&io, as_file(input), test_stream))) return;
  for_each_key(io, GET(mlx_vector_string, mlx_io_gguf_get_keys, io), read_tensor);
  for_each_key(io, GET(mlx_vector_string, braze_gguf_get_metadata_keys, io), read_metadata);
  CHECK(accepted(mlx_io_gguf_free(io)));
}
