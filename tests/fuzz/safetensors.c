/* The tensors of a safetensors file that loads must evaluate, and a reader must give the same ones. */
#include "target.h"

static void try_file(Blob file) {
  mlx_map_string_to_array from_path = {0}, from_reader = {0};
  mlx_map_string_to_string metadata = OWN(mlx_map_string_to_string_new());
  mlx_io_reader reader = as_reader(file);
  if (accepted(mlx_load_safetensors_reader(&from_reader, &metadata, reader, test_stream)))
    read_tensors(OWN(from_reader), (mlx_map_string_to_array){0});
  if (accepted(mlx_load_safetensors(&from_path, &metadata, as_file(file), test_stream))) {
    CHECK(from_reader.ctx || !reader.ctx);
    read_tensors(OWN(from_path), from_reader);
  }
  mlx_io_reader_free(reader);
}

void try_input(Blob input) {
  try_file(input);
  const char *brace = memrchr(input.data, '}', input.size);
  if (brace) try_file(with_header_to(input, 0, sizeof(uint64_t), brace + 1));
}
