/* The arrays of an npz archive that loads must be readable, and a reader must give the same ones. */
#include "braze/io.h"
#include "target.h"

void try_input(Blob input) {
  mlx_map_string_to_array from_path = {0}, from_reader = {0};
  mlx_io_reader reader = as_reader(input);
  if (accepted(braze_load_npz_reader(&from_reader, reader, test_stream))) OWN(from_reader);
  if (accepted(braze_load_npz(&from_path, as_file(input), test_stream))) {
    CHECK(from_reader.ctx || !reader.ctx);
    read_tensors(OWN(from_path), from_reader);
  }
  mlx_io_reader_free(reader);
}
