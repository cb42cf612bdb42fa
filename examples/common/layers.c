#include "layers.h"

#include <math.h>

mlx_array gelu(Scope *s, mlx_array x) {
  mlx_array gate = shift(s, unary(s, mlx_erf, scale(s, x, sqrtf(0.5f))), 1);
  return multiply(s, scale(s, x, 0.5f), gate);
}

mlx_array softmax(Scope *s, mlx_array x) {
  /* The peak only keeps exp in range. It cancels out, so it needs no gradient. */
  mlx_array peak = unary(s, mlx_stop_gradient, per_row(s, mlx_max_axis, x));
  mlx_array weights = unary(s, mlx_exp, subtract(s, x, peak));
  return divide(s, weights, per_row(s, mlx_sum_axis, weights));
}

mlx_array layer_norm(Scope *s, mlx_array x, mlx_array gain, mlx_array bias) {
  mlx_array centred = subtract(s, x, per_row(s, mlx_mean_axis, x));
  mlx_array variance = per_row(s, mlx_mean_axis, unary(s, mlx_square, centred));
  mlx_array normal = multiply(s, centred, unary(s, mlx_rsqrt, shift(s, variance, 1e-5f)));
  return add(s, multiply(s, normal, gain), bias);
}
