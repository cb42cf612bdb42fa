/* Compiles a loop and its gradient without a callback: what some deposits grow to, and how that depends on the rate.
 * Errors go to the default handler, which prints them and exits. */
#include <braze/control.h>
#include <braze/symbolic.h>
#include <mlx/c/mlx.h>

#include <stdio.h>

/* From (balance, deposit) to the next balance. It uses `rate`, a placeholder of the function around it. */
static mlx_closure one_year(mlx_array rate, mlx_stream s) {
  mlx_array balance = {0}, deposit = {0}, next = {0};
  braze_placeholder(&balance, NULL, 0, MLX_FLOAT32);
  braze_placeholder(&deposit, NULL, 0, MLX_FLOAT32);
  mlx_multiply(&next, balance, rate, s);
  mlx_add(&next, next, balance, s);
  mlx_add(&next, next, deposit, s);

  mlx_vector_array inputs = mlx_vector_array_new_data((mlx_array[]){balance, deposit}, 2);
  mlx_vector_array outputs = mlx_vector_array_new_value(next);
  mlx_closure step = {0};
  braze_closure_new_graph(&step, inputs, outputs);
  mlx_vector_array_free(inputs);
  mlx_vector_array_free(outputs);
  mlx_array_free(balance);
  mlx_array_free(deposit);
  mlx_array_free(next);
  return step;
}

/* From (deposits, rate) to the last balance and its gradient in the rate, for any number of deposits. */
static mlx_closure savings(mlx_stream s) {
  mlx_array deposits = {0}, rate = {0}, zero = mlx_array_new_float(0), slope = {0};
  braze_placeholder(&deposits, (int[]){BRAZE_OPEN}, 1, MLX_FLOAT32);
  braze_placeholder(&rate, NULL, 0, MLX_FLOAT32);
  mlx_vector_array start = mlx_vector_array_new_value(zero), xs = mlx_vector_array_new_value(deposits);
  mlx_vector_array varied = mlx_vector_array_new_value(rate), outputs = {0}, stacked = {0}, gradients = {0};
  mlx_vector_array inputs = mlx_vector_array_new_data((mlx_array[]){deposits, rate}, 2);

  mlx_closure step = one_year(rate, s), f = {0};
  braze_scan(&outputs, &stacked, step, start, xs, (mlx_optional_int){0}, false, s);
  braze_gradients(&gradients, outputs, varied, (mlx_vector_array){0});
  mlx_vector_array_get(&slope, gradients, 0);
  mlx_vector_array_append_value(outputs, slope);
  braze_closure_new_graph(&f, inputs, outputs);
  mlx_compile(&f, f, false);

  mlx_vector_array lists[] = {start, xs, varied, outputs, stacked, gradients, inputs};
  mlx_array arrays[] = {deposits, rate, zero, slope};
  for (size_t i = 0; i < sizeof lists / sizeof *lists; i++) mlx_vector_array_free(lists[i]);
  for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++) mlx_array_free(arrays[i]);
  mlx_closure_free(step);
  return f;
}

static float item(mlx_vector_array list, size_t place) {
  mlx_array x = {0};
  float value = 0;
  mlx_vector_array_get(&x, list, place);
  mlx_array_item_float32(&value, x);
  mlx_array_free(x);
  return value;
}

int main(void) {
  static const float deposits[] = {100, 100, 50, 200};
  mlx_stream s = mlx_default_cpu_stream_new();
  mlx_closure f = savings(s);
  for (int years = 1; years <= 4; years++) {
    mlx_array given[] = {mlx_array_new_data(deposits, &years, 1, MLX_FLOAT32), mlx_array_new_float(0.1f)};
    mlx_vector_array inputs = mlx_vector_array_new_data(given, 2), results = {0};
    mlx_closure_apply(&results, f, inputs);
    printf("year %d: balance %.2f, gradient in the rate %.2f\n", years, item(results, 0), item(results, 1));
    mlx_vector_array_free(inputs);
    mlx_vector_array_free(results);
    mlx_array_free(given[0]);
    mlx_array_free(given[1]);
  }
  mlx_closure_free(f);
  mlx_stream_free(s);
  return 0;
}
