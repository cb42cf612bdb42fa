/* What MLX has and braze lacks: Metal, whose settings are stored but unused, and kernels given as source text. */
#include "base/lock.h"
#include "capi/call.h"
#include "mlx/c/fast_kernels.h"

int mlx_metal_is_available(bool *res) {
  Scope s = bz_scope(__func__);
  return LEAVE_VALUE(&s, res, false);
}

int mlx_metal_start_capture(const char *path) {
  Scope s = bz_scope(__func__);
  bz_require(&s, path, "path");
  return bz_finish(&s);
}

int mlx_metal_stop_capture(void) { return 0; }

static char *metallib_path; /* Guarded by LOCK_HOST. */

int mlx_metal_get_metallib_path(mlx_string *res) {
  Scope s = bz_scope(__func__);
  bz_lock(LOCK_HOST);
  char *path = strdup(metallib_path ? metallib_path : "");
  bz_unlock(LOCK_HOST);
  bz_store_text(&s, res, path);
  return bz_finish(&s);
}

int mlx_metal_set_metallib_path(const char *path) {
  Scope s = bz_scope(__func__);
  if (!bz_require(&s, path, "path")) return bz_finish(&s);
  char *copy = *path ? strdup(path) : NULL;
  if (*path && !copy) {
    bz_out_of_memory(&s);
    return bz_finish(&s);
  }
  bz_lock(LOCK_HOST);
  char *old = metallib_path;
  metallib_path = copy;
  bz_unlock(LOCK_HOST);
  free(old);
  return bz_finish(&s);
}

/* ---- Kernels in Metal or CUDA source. Hosts try one, and fall back if it fails. ---- */

/* No kernel will ever read a configuration, so all of them share one box, which holds nothing. */
static char configuration;

static int accept_setting(const char *function, void *ctx) {
  Scope s = bz_scope(function);
  bz_box(&s, ctx, "kernel configuration");
  return bz_finish(&s);
}

static int refuse(const char *op, const char *language) {
  return bz_report(bz_error(op, "No %s back-end: braze writes its own kernels, and cannot run a kernel written in %s",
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
