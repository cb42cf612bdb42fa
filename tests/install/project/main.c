/* A host that uses each part of the library that a link could lose. Usage: host SCRATCH_FILE */
#include <mlx/c/mlx.h>

/* These are names within the library too. */
int bz_registry = 1, bz_load_lapack = 2;

static int invert_and_square(mlx_array *result, const mlx_array x) {
  mlx_stream cpu = mlx_default_cpu_stream_new();
  int status = mlx_linalg_inv(result, x, cpu) || mlx_matmul(result, *result, *result, cpu);
  mlx_stream_free(cpu);
  return status;
}

/* Export and import look each primitive up in the registry. Any failure ends the program, in the default handler. */
int main(int argc, char **argv) {
  if (argc != 2) return 2;
  mlx_array x = mlx_array_new_data((float[]){1, 2, 0, 1}, (int[]){2, 2}, 2, MLX_FLOAT32);
  mlx_vector_array arrays = mlx_vector_array_new_value(x);
  mlx_closure function = mlx_closure_new_unary(invert_and_square);
  mlx_export_function(argv[1], function, arrays, false);
  mlx_imported_function imported = mlx_imported_function_new(argv[1]);
  mlx_imported_function_apply(&arrays, imported, arrays);
  mlx_vector_array_get(&x, arrays, 0);
  const float *y = mlx_array_data_float32(x);
  printf("%d %d %d %d\n", (int)y[0], (int)y[1], (int)y[2], (int)y[3]);
  mlx_imported_function_free(imported);
  mlx_closure_free(function);
  mlx_vector_array_free(arrays);
  return mlx_array_free(x);
}
