/* Quantization, and the products that read quantized or gathered matrices. */
#include "ops/quantize.h"

#include "braze/layers.h"
#include "capi/handles/vector.h"

static Format arg_format(Scope *s, mlx_optional_int group_size, mlx_optional_int bits, const char *mode) {
  Coding coding = CODING_AFFINE;
  while (mode && coding < CODING_COUNT && strcmp(mode, bz_coding_name(coding)) != 0) coding++;
  if (bz_require(s, mode, "mode") && coding == CODING_COUNT)
    bz_fail(s, "the mode is affine, mxfp4, mxfp8 or nvfp4, got '%s'", mode);
  Format usual = bz_usual_format(bz_failed(s) ? CODING_AFFINE : coding);
  return (Format){usual.coding, bits.has_value ? bits.value : usual.bits,
                  group_size.has_value ? group_size.value : usual.group};
}

static Weights arg_weights(Scope *s, Format format, mlx_array w, mlx_array scales, mlx_array biases) {
  Weights weights = {format, {bz_arg(s, w), bz_arg(s, scales), bz_optional_arg(biases)}};
  for (int k = 0; k < 3 && weights.stored[k]; k++) bz_prefetch_node(weights.stored[k]);
  return weights;
}

int mlx_quantize(mlx_vector_array *res, const mlx_array w, mlx_optional_int group_size, mlx_optional_int bits,
                 const char *mode, const mlx_array global_scale, const mlx_stream stream) {
  Scope s = bz_enter("quantize", stream);
  Weights made = bz_quantize(&s, bz_arg(&s, w), arg_format(&s, group_size, bits, mode), bz_optional_arg(global_scale));
  return bz_leave_list(&s, res, (Nodes){made.stored, bz_failed(&s) ? 0 : bz_stored_count(made.format)});
}

int mlx_dequantize(mlx_array *res, const mlx_array w, const mlx_array scales, const mlx_array biases,
                   mlx_optional_int group_size, mlx_optional_int bits, const char *mode, const mlx_array global_scale,
                   mlx_optional_dtype dtype, const mlx_stream stream) {
  Scope s = bz_enter("dequantize", stream);
  Weights weights = arg_weights(&s, arg_format(&s, group_size, bits, mode), w, scales, biases);
  Dtype wanted = dtype.has_value ? bz_arg_dtype(&s, dtype.value) : BZ_F32;
  return bz_leave(&s, res,
                  bz_dequantize(&s, &weights, bz_optional_arg(global_scale), dtype.has_value ? &wanted : NULL));
}

int mlx_quantized_matmul(mlx_array *res, const mlx_array x, const mlx_array w, const mlx_array scales,
                         const mlx_array biases, bool transpose, mlx_optional_int group_size, mlx_optional_int bits,
                         const char *mode, const mlx_stream stream) {
  Scope s = bz_enter("quantized_matmul", stream);
  Weights weights = arg_weights(&s, arg_format(&s, group_size, bits, mode), w, scales, biases);
  return bz_leave(&s, res, bz_quantized_matmul(&s, bz_arg(&s, x), weights, NULL, transpose, NULL, NULL));
}

int braze_gather_qmm(mlx_array *res, const mlx_array x, const mlx_array w, const mlx_array scales,
                     const mlx_array biases, const mlx_array lhs_indices, const mlx_array rhs_indices, bool transpose,
                     mlx_optional_int group_size, mlx_optional_int bits, const char *mode, const mlx_array global_scale,
                     bool sorted_indices, const mlx_stream stream) {
  Scope s = bz_enter("gather_qmm", stream);
  Weights weights = arg_weights(&s, arg_format(&s, group_size, bits, mode), w, scales, biases);
  return bz_leave(&s, res,
                  bz_quantized_matmul(&s, bz_arg(&s, x), weights, bz_optional_arg(global_scale), transpose,
                                      bz_optional_arg(lhs_indices), bz_optional_arg(rhs_indices)));
}

int mlx_gather_qmm(mlx_array *res, const mlx_array x, const mlx_array w, const mlx_array scales, const mlx_array biases,
                   const mlx_array lhs_indices, const mlx_array rhs_indices, bool transpose,
                   mlx_optional_int group_size, mlx_optional_int bits, const char *mode, bool sorted_indices,
                   const mlx_stream stream) {
  return braze_gather_qmm(res, x, w, scales, biases, lhs_indices, rhs_indices, transpose, group_size, bits, mode,
                          (mlx_array){0}, sorted_indices, stream);
}

int mlx_gather_mm(mlx_array *res, const mlx_array a, const mlx_array b, const mlx_array lhs_indices,
                  const mlx_array rhs_indices, bool sorted_indices, const mlx_stream stream) {
  Scope s = bz_enter("gather_mm", stream);
  return bz_leave(
      &s, res,
      bz_gather_mm(&s, bz_arg(&s, a), bz_arg(&s, b), bz_optional_arg(lhs_indices), bz_optional_arg(rhs_indices)));
}

int mlx_qqmm(mlx_array *res, const mlx_array x, const mlx_array w, const mlx_array w_scales,
             mlx_optional_int group_size, mlx_optional_int bits, const char *mode, const mlx_array global_scale_x,
             const mlx_array global_scale_w, const mlx_stream stream) {
  Scope s = bz_enter("qqmm", stream);
  Weights weights = {arg_format(&s, group_size, bits, mode), {bz_arg(&s, w), bz_optional_arg(w_scales), NULL}};
  return bz_leave(&s, res,
                  bz_qqmm(&s, bz_arg(&s, x), weights, bz_optional_arg(global_scale_x), bz_optional_arg(global_scale_w),
                          NULL, NULL));
}

int mlx_gather_qqmm(mlx_array *res, const mlx_array x, const mlx_array w, const mlx_array scales_w,
                    const mlx_array lhs_indices, const mlx_array rhs_indices, mlx_optional_int group_size,
                    mlx_optional_int bits, const char *mode, const mlx_array global_scale_x,
                    const mlx_array global_scale_w, bool sorted_indices, const mlx_stream stream) {
  Scope s = bz_enter("gather_qqmm", stream);
  Weights weights = {arg_format(&s, group_size, bits, mode), {bz_arg(&s, w), bz_optional_arg(scales_w), NULL}};
  return bz_leave(&s, res,
                  bz_qqmm(&s, bz_arg(&s, x), weights, bz_optional_arg(global_scale_x), bz_optional_arg(global_scale_w),
                          bz_optional_arg(lhs_indices), bz_optional_arg(rhs_indices)));
}

int mlx_to_fp8(mlx_array *res, const mlx_array x, const mlx_stream stream) {
  Scope s = bz_enter("to_fp8", stream);
  Node *values = bz_arg(&s, x);
  if (!bz_is_float(values->dtype)) bz_fail(&s, "needs real floats, got %s", bz_dtype_name(values->dtype));
  return bz_leave(&s, res, bz_to_fp8(&s, values));
}

int mlx_from_fp8(mlx_array *res, const mlx_array x, mlx_dtype dtype, const mlx_stream stream) {
  Scope s = bz_enter("from_fp8", stream);
  Node *codes = bz_arg(&s, x);
  Dtype wanted = bz_arg_dtype(&s, dtype);
  if (codes->dtype != BZ_U8 || !bz_is_float(wanted))
    bz_fail(&s, "turns uint8 into real floats, got %s and %s", bz_dtype_name(codes->dtype), bz_dtype_name(wanted));
  return bz_leave(&s, res, bz_astype(&s, bz_from_fp8(&s, codes), wanted));
}
