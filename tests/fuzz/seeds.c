/* Preloaded into braze-tests, this keeps whatever the tests give to a parser, in the folder that SEEDS names. */
#include "braze/io.h"
#include "mlx/c/mlx.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { LARGEST_SEED = 40 << 10 };

#define ORIGINAL(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))

/* Named by its FNV-1a hash, so that none is kept twice. */
static void keep(const char *data, size_t size) {
  uint64_t hash = 0xcbf29ce484222325;
  for (size_t i = 0; i < size; i++) hash = (hash ^ (uint8_t)data[i]) * 0x100000001b3;
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/seed-%016" PRIx64, getenv("SEEDS"), hash);
  FILE *file = fopen(path, "wb");
  if (!file || fwrite(data, 1, size, file) != size || fclose(file)) abort();
}

static void keep_file(const char *path) {
  struct stat status;
  if (!path || stat(path, &status) || !S_ISREG(status.st_mode) || status.st_size > LARGEST_SEED) return;
  FILE *file = fopen(path, "rb");
  if (!file) return;
  char data[LARGEST_SEED];
  keep(data, fread(data, 1, sizeof data, file));
  fclose(file);
}

int mlx_load(mlx_array *res, const char *file, const mlx_stream s) {
  keep_file(file);
  return ORIGINAL(mlx_load)(res, file, s);
}

int braze_load_npz(mlx_map_string_to_array *res, const char *file, const mlx_stream s) {
  keep_file(file);
  return ORIGINAL(braze_load_npz)(res, file, s);
}

int mlx_load_safetensors(mlx_map_string_to_array *res_0, mlx_map_string_to_string *res_1, const char *file,
                         const mlx_stream s) {
  keep_file(file);
  return ORIGINAL(mlx_load_safetensors)(res_0, res_1, file, s);
}

int mlx_load_gguf(mlx_io_gguf *gguf, const char *file, const mlx_stream s) {
  keep_file(file);
  return ORIGINAL(mlx_load_gguf)(gguf, file, s);
}

/* Only good files, since some tests damage each byte in turn. */
mlx_imported_function mlx_imported_function_new(const char *file) {
  mlx_imported_function f = ORIGINAL(mlx_imported_function_new)(file);
  if (f.ctx) keep_file(file);
  return f;
}

int mlx_einsum(mlx_array *res, const char *subscripts, const mlx_vector_array operands, const mlx_stream s) {
  if (subscripts) keep(subscripts, strlen(subscripts) + 1);
  return ORIGINAL(mlx_einsum)(res, subscripts, operands, s);
}
