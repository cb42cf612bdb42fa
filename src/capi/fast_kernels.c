/* Metal and CUDA source kernels, which cannot run here. Hosts try one and fall back on the status. */
#include "mlx/c/fast_kernels.h"

#include "capi/call.h"

/* No kernel will ever read a configuration, so all of them share one slot, which holds nothing. */
static char configuration;

static int accept_setting(const char *function, void *ctx) {
  Scope s = bz_scope(function);
  bz_slot(&s, ctx, "kernel configuration");
  return bz_finish(&s);
}

static int refuse(const char *op, const char *language) {
  return bz_report(bz_error(op, "No %s back-end: braze computes on the CPU, and cannot run a kernel written in %s",
                            language, language));
}

#define SETTING(Kernel, name, ...) \
  int Kernel##_config_##name(Kernel##_config cls, __VA_ARGS__) { return accept_setting(__func__, cls.ctx); }

#define SOURCE_KERNEL(Kernel, op, language, last_option)                                                           \
  Kernel##_config Kernel##_config_new(void) { return (Kernel##_config){&configuration}; }                          \
  void Kernel##_config_free(Kernel##_config cls) {}                                                                \
  SETTING(Kernel, add_output_arg, const int *shape, size_t size, mlx_dtype dtype)                                  \
  SETTING(Kernel, set_grid, int grid1, int grid2, int grid3)                                                       \
  SETTING(Kernel, set_thread_group, int thread1, int thread2, int thread3)                                         \
  SETTING(Kernel, set_init_value, float value)                                                                     \
  SETTING(Kernel, set_verbose, bool verbose)                                                                       \
  SETTING(Kernel, add_template_arg_dtype, const char *name, mlx_dtype dtype)                                       \
  SETTING(Kernel, add_template_arg_int, const char *name, int value)                                               \
  SETTING(Kernel, add_template_arg_bool, const char *name, bool value)                                             \
  Kernel Kernel##_new(const char *name, const mlx_vector_string input_names, const mlx_vector_string output_names, \
                      const char *source, const char *header, bool ensure_row_contiguous, last_option) {           \
    refuse(op, language);                                                                                          \
    return (Kernel){NULL};                                                                                         \
  }                                                                                                                \
  void Kernel##_free(Kernel cls) {}                                                                                \
  int Kernel##_apply(mlx_vector_array *outputs, Kernel cls, const mlx_vector_array inputs,                         \
                     const Kernel##_config config, const mlx_stream stream) {                                      \
    return refuse(op, language);                                                                                   \
  }

SOURCE_KERNEL(mlx_fast_metal_kernel, "metal_kernel", "Metal", bool atomic_outputs)
SOURCE_KERNEL(mlx_fast_cuda_kernel, "cuda_kernel", "CUDA", int shared_memory)
