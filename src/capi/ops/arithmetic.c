/* Element ops, comparisons and matrix products. */
#include "capi/handles/vector.h"
#include "capi/ops/wrappers.h"
#include "ops/ops.h"

/* ---- Ops with arrays for their only arguments ---- */

UNARY(mlx_abs, bz_abs)
UNARY(mlx_positive, bz_copy)
UNARY(mlx_negative, bz_neg)
UNARY(mlx_sign, bz_sign)
UNARY(mlx_square, bz_square)
UNARY(mlx_reciprocal, bz_reciprocal)
UNARY(mlx_sqrt, bz_sqrt)
UNARY(mlx_rsqrt, bz_rsqrt)
UNARY(mlx_floor, bz_floor)
UNARY(mlx_ceil, bz_ceil)
UNARY(mlx_trunc, bz_trunc)

UNARY(mlx_exp, bz_exp)
UNARY(mlx_expm1, bz_expm1)
UNARY(mlx_log, bz_log)
UNARY(mlx_log2, bz_log2)
UNARY(mlx_log10, bz_log10)
UNARY(mlx_log1p, bz_log1p)
UNARY(mlx_sigmoid, bz_sigmoid)
UNARY(mlx_erf, bz_erf)
UNARY(mlx_erfinv, bz_erfinv)

UNARY(mlx_sin, bz_sin)
UNARY(mlx_cos, bz_cos)
UNARY(mlx_tan, bz_tan)
UNARY(mlx_arcsin, bz_arcsin)
UNARY(mlx_arccos, bz_arccos)
UNARY(mlx_arctan, bz_arctan)
UNARY(mlx_sinh, bz_sinh)
UNARY(mlx_cosh, bz_cosh)
UNARY(mlx_tanh, bz_tanh)
UNARY(mlx_arcsinh, bz_arcsinh)
UNARY(mlx_arccosh, bz_arccosh)
UNARY(mlx_arctanh, bz_arctanh)
UNARY(mlx_degrees, bz_degrees)
UNARY(mlx_radians, bz_radians)

UNARY(mlx_real, bz_real)
UNARY(mlx_imag, bz_imag)
UNARY(mlx_conjugate, bz_conjugate)

UNARY(mlx_isnan, bz_isnan)
UNARY(mlx_isinf, bz_isinf)
UNARY(mlx_isposinf, bz_isposinf)
UNARY(mlx_isneginf, bz_isneginf)
UNARY(mlx_isfinite, bz_isfinite)
UNARY(mlx_logical_not, bz_logical_not)
UNARY(mlx_bitwise_invert, bz_bitwise_invert)

BINARY(mlx_add, bz_add)
BINARY(mlx_subtract, bz_sub)
BINARY(mlx_multiply, bz_mul)
BINARY(mlx_divide, bz_div)
BINARY(mlx_floor_divide, bz_floor_divide)
BINARY(mlx_remainder, bz_remainder)
BINARY(mlx_power, bz_power)
BINARY(mlx_maximum, bz_maximum)
BINARY(mlx_minimum, bz_minimum)
BINARY(mlx_logaddexp, bz_logaddexp)
BINARY(mlx_arctan2, bz_arctan2)

BINARY(mlx_equal, bz_equal)
BINARY(mlx_not_equal, bz_not_equal)
BINARY(mlx_less, bz_less)
BINARY(mlx_less_equal, bz_less_equal)
BINARY(mlx_greater, bz_greater)
BINARY(mlx_greater_equal, bz_greater_equal)

BINARY(mlx_logical_and, bz_logical_and)
BINARY(mlx_logical_or, bz_logical_or)
BINARY(mlx_logical_xor, bz_logical_xor)
BINARY(mlx_bitwise_and, bz_bitwise_and)
BINARY(mlx_bitwise_or, bz_bitwise_or)
BINARY(mlx_bitwise_xor, bz_bitwise_xor)
BINARY(mlx_left_shift, bz_left_shift)
BINARY(mlx_right_shift, bz_right_shift)

/* ---- The others ---- */

int mlx_astype(mlx_array *res, const mlx_array a, mlx_dtype dtype, const mlx_stream stream) {
  Scope s = bz_enter("astype", stream);
  return bz_leave(&s, res, bz_astype(&s, bz_arg(&s, a), bz_arg_dtype(&s, dtype)));
}

int mlx_where(mlx_array *res, const mlx_array condition, const mlx_array x, const mlx_array y,
              const mlx_stream stream) {
  Scope s = bz_enter("where", stream);
  return bz_leave(&s, res, bz_where(&s, bz_arg(&s, condition), bz_arg(&s, x), bz_arg(&s, y)));
}

int mlx_clip(mlx_array *res, const mlx_array a, const mlx_array a_min, const mlx_array a_max, const mlx_stream stream) {
  Scope s = bz_enter("clip", stream);
  return bz_leave(&s, res, bz_clip(&s, bz_arg(&s, a), bz_optional_arg(a_min), bz_optional_arg(a_max)));
}

int mlx_round(mlx_array *res, const mlx_array a, int decimals, const mlx_stream stream) {
  Scope s = bz_enter("round", stream);
  return bz_leave(&s, res, bz_round(&s, bz_arg(&s, a), decimals));
}

int mlx_divmod(mlx_vector_array *res, const mlx_array a, const mlx_array b, const mlx_stream stream) {
  Scope s = bz_enter("divmod", stream);
  return bz_leave_list(&s, res, bz_divmod(&s, bz_arg(&s, a), bz_arg(&s, b)));
}

int mlx_nan_to_num(mlx_array *res, const mlx_array a, float nan, mlx_optional_float posinf, mlx_optional_float neginf,
                   const mlx_stream stream) {
  Scope s = bz_enter("nan_to_num", stream);
  const float *high = posinf.has_value ? &posinf.value : NULL, *low = neginf.has_value ? &neginf.value : NULL;
  return bz_leave(&s, res, bz_nan_to_num(&s, bz_arg(&s, a), nan, high, low));
}

int mlx_isclose(mlx_array *res, const mlx_array a, const mlx_array b, double rtol, double atol, bool equal_nan,
                const mlx_stream stream) {
  Scope s = bz_enter("isclose", stream);
  return bz_leave(&s, res, bz_isclose(&s, bz_arg(&s, a), bz_arg(&s, b), rtol, atol, equal_nan));
}

int mlx_allclose(mlx_array *res, const mlx_array a, const mlx_array b, double rtol, double atol, bool equal_nan,
                 const mlx_stream stream) {
  Scope s = bz_enter("allclose", stream);
  return bz_leave(&s, res, bz_allclose(&s, bz_arg(&s, a), bz_arg(&s, b), rtol, atol, equal_nan));
}

int mlx_array_equal(mlx_array *res, const mlx_array a, const mlx_array b, bool equal_nan, const mlx_stream stream) {
  Scope s = bz_enter("array_equal", stream);
  return bz_leave(&s, res, bz_array_equal(&s, bz_arg(&s, a), bz_arg(&s, b), equal_nan));
}

/* ---- Matrix products ---- */

BINARY(mlx_matmul, bz_matmul)
BINARY(mlx_inner, bz_inner)
BINARY(mlx_outer, bz_outer)
BINARY(mlx_kron, bz_kron)

int mlx_addmm(mlx_array *res, const mlx_array c, const mlx_array a, const mlx_array b, float alpha, float beta,
              const mlx_stream stream) {
  Scope s = bz_enter("addmm", stream);
  return bz_leave(&s, res, bz_addmm(&s, bz_arg(&s, c), bz_arg(&s, a), bz_arg(&s, b), alpha, beta));
}
