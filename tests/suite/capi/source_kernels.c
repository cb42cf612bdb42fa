/* Metal and CUDA source kernels are refused by status, at once, on the path that a host with a fallback takes. */
#include "mlx/c/fast_kernels.h"
#include "support/arrays.h"

#define CHECK_REFUSED(Kernel, words)                                                          \
  Kernel##_config config = Kernel##_config_new();                                             \
  OK(Kernel##_config_add_output_arg(config, INTS(2), MLX_FLOAT32));                           \
  OK(Kernel##_config_set_grid(config, 2, 1, 1));                                              \
  OK(Kernel##_config_set_thread_group(config, 2, 1, 1));                                      \
  OK(Kernel##_config_set_init_value(config, 0));                                              \
  OK(Kernel##_config_set_verbose(config, true));                                              \
  OK(Kernel##_config_add_template_arg_dtype(config, "T", MLX_FLOAT32));                       \
  OK(Kernel##_config_add_template_arg_int(config, "N", 2));                                   \
  OK(Kernel##_config_add_template_arg_bool(config, "B", true));                               \
  FAILS("non-empty", Kernel##_config_set_verbose((Kernel##_config){0}, true));                \
  mlx_vector_string names = OWN(mlx_vector_string_new_value("x"));                            \
  Kernel kernel;                                                                              \
  FAILS_WITH(words, !(kernel = Kernel##_new("copy", names, names, "", "", true, 0)).ctx);     \
  mlx_vector_array outputs = OWN(mlx_vector_array_new());                                     \
  FAILS(words, Kernel##_apply(&outputs, kernel, VECTOR(F32("[1, 2]")), config, test_stream)); \
  CHECK_EQUAL(mlx_vector_array_size(outputs), 0);                                             \
  Kernel##_free(kernel);                                                                      \
  Kernel##_config_free(config)

TEST(metal_is_refused) { CHECK_REFUSED(mlx_fast_metal_kernel, "metal_kernel|No Metal back-end"); }
TEST(cuda_is_refused) { CHECK_REFUSED(mlx_fast_cuda_kernel, "cuda_kernel|No CUDA back-end"); }

TEST(captures_succeed) {
  OK(mlx_metal_start_capture("unused.gputrace"));
  OK(mlx_metal_stop_capture());
  FAILS("path", mlx_metal_start_capture(NULL));
}
