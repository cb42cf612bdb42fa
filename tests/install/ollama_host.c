/* Usage: ollama_host LIBRARY
 * Finds every function with dlsym, as ollama does, and prints what the two that ollama patches give. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>

#include "mlx/c/mlx.h"

typedef int GatherQmm(mlx_array *res, mlx_array x, mlx_array w, mlx_array scales, mlx_array biases,
                      mlx_array lhs_indices, mlx_array rhs_indices, bool transpose, mlx_optional_int group_size,
                      mlx_optional_int bits, const char *mode, mlx_array global_scale, bool sorted_indices,
                      mlx_stream s);
typedef int GatedDeltaUpdate(mlx_vector_array *res, mlx_array queries, mlx_array keys, mlx_array values,
                             mlx_array gates, mlx_array beta, mlx_array initial_state, mlx_array mask, mlx_stream s);

static void *library;
static const mlx_array absent;

#define FOUND(name) ((__typeof__(name) *)dlsym(library, #name))

/* An array whose extents are all 1, but for the last. */
static mlx_array row(const void *items, int rank, int width, mlx_dtype dtype) {
  int shape[] = {1, 1, 1, width};
  return FOUND(mlx_array_new_data)(items, shape + 4 - rank, rank, dtype);
}

static mlx_array single(float value, int rank) { return row(&value, rank, 1, MLX_FLOAT32); }

static void print(mlx_array x) {
  float value = 0;
  FOUND(mlx_array_item_float32)(&value, x);
  printf("%g ", value);
}

/* The product of (3, 0, ...) and a row of sixteen nvfp4 twos, whose block has the scale 1. */
static void multiply(mlx_array global_scale, mlx_stream stream) {
  mlx_array x = row((float[16]){3}, 3, 16, MLX_FLOAT32),
            w = row((uint32_t[]){0x44444444, 0x44444444}, 3, 2, MLX_UINT32);
  mlx_array scales = row((uint8_t[]){0x38}, 3, 1, MLX_UINT8), expert = row((uint32_t[]){0}, 1, 1, MLX_UINT32);
  mlx_array product = absent;
  GatherQmm *gather_qmm = dlsym(library, "mlx_gather_qmm");
  gather_qmm(&product, x, w, scales, absent, absent, expert, true, (mlx_optional_int){16, true},
             (mlx_optional_int){4, true}, "nvfp4", global_scale, true, stream);
  print(product);
}

static void update(mlx_array state, mlx_array mask, mlx_stream stream) {
  mlx_vector_array results = {0};
  GatedDeltaUpdate *gated_delta_update = dlsym(library, "mlx_fast_gated_delta_update");
  gated_delta_update(&results, single(3, 4), single(1, 4), single(20, 4), single(0.5f, 3), single(0.25f, 3), state,
                     mask, stream);
  for (size_t i = 0; i < 2; i++) {
    mlx_array result = absent;
    FOUND(mlx_vector_array_get)(&result, results, i);
    print(result);
  }
}

int main(int argc, char **argv) {
  library = dlopen(argv[1], RTLD_NOW);
  if (!library) {
    puts(dlerror());
    return 1;
  }
  mlx_stream stream = FOUND(mlx_default_gpu_stream_new)();
  multiply(absent, stream);
  multiply(single(448 * 6 * 10, 1), stream); /* It is divided by the largest product of a block's scale and an item. */
  update(absent, absent, stream);
  update(single(16, 4), absent, stream);
  update(single(16, 4), row((bool[]){false}, 2, 1, MLX_BOOL), stream);
  return 0;
}
