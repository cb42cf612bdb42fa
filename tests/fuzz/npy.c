/* An npy file that loads must evaluate, and a reader must give the same array. */
#include "target.h"

enum { VERSION_AT = 6, LENGTH_AT = 8 };

static void try_file(Blob file) {
  mlx_array from_path = {0}, from_reader = {0};
  mlx_io_reader reader = as_reader(file);
  bool loads = accepted(mlx_load(&from_path, as_file(file), test_stream));
  if (loads) read_through(OWN(from_path));
  if (accepted(mlx_load_reader(&from_reader, reader, test_stream))) read_through(OWN(from_reader));
  if (loads && reader.ctx) expect_identical(from_path, from_reader);
  mlx_io_reader_free(reader);
}

void try_input(Blob input) {
  try_file(input);
  const char *brace = memchr(input.data, '}', input.size), *limit = input.data + input.size;
  const char *newline = brace ? memchr(brace, '\n', (size_t)(limit - brace)) : NULL;
  if (newline && input.size > LENGTH_AT)
    try_file(with_header_to(input, LENGTH_AT, input.data[VERSION_AT] == 1 ? 2 : 4, newline + 1));
}
