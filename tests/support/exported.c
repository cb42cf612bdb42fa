#include "exported.h"

static int apply_imported(mlx_vector_array *res, const mlx_vector_array inputs, void *ctx) {
  return mlx_imported_function_apply(res, (mlx_imported_function){ctx}, inputs);
}

static void free_imported(void *ctx) { mlx_imported_function_free((mlx_imported_function){ctx}); }

mlx_closure imported(const char *path) {
  void *function = mlx_imported_function_new(path).ctx;
  mlx_closure f = mlx_closure_new_func_payload(apply_imported, function, free_imported);
  if (!f.ctx) free_imported(function);
  return OWN(f);
}

mlx_closure round_trip(mlx_closure f, Arrays arguments, bool is_shapeless) {
  const char *path = scratch("round_trip.mlxfn");
  remove(path); /* Replacing a file waits for the disk. */
  OK(mlx_export_function(path, f, vector_of(arguments), is_shapeless));
  return imported(path);
}

bool imports(const char *path) {
  mlx_imported_function f = mlx_imported_function_new(path);
  mlx_imported_function_free(f);
  return f.ctx != NULL;
}

Blob sealed(Blob contents) {
  uint32_t crc = UINT32_MAX;
  for (size_t i = 0; i < contents.size; i++) {
    crc ^= (uint8_t)contents.data[i];
    for (int bit = 0; bit < 8; bit++) crc = crc & 1 ? crc >> 1 ^ 0xedb88320 : crc >> 1;
  }
  crc = ~crc;
  return blob_join(contents, (Blob){(char *)&crc, sizeof crc});
}

Blob exported_bytes(mlx_closure f, Arrays in) {
  const char *path = scratch("exported.mlxfn");
  OK(mlx_export_function(path, f, vector_of(in), true));
  Blob file = file_contents(path);
  return (Blob){file.data, file.size - sizeof(uint32_t)};
}

void try_wrong_bytes(mlx_closure f, Arrays in, void (*use)(mlx_closure f, Arrays in)) {
  Blob file = exported_bytes(f, in);
  size_t refused = 0;
  for (size_t i = 0; i < file.size; i++) {
    if (!file.data[i] && i % 4) continue;
    size_t mark = pool_mark();
    file.data[i] ^= 1;
    expect_errors();
    use(imported(put_file("wrong", sealed(file))), in);
    refused += stop_expecting_errors() > 0;
    file.data[i] ^= 1;
    pool_release(mark);
    remove(scratch("wrong")); /* Overwriting a file waits for the disk. */
  }
  CHECK_RANGE(refused, file.size / 4, file.size);
}
