/* Quantized weights, their products, and 8-bit floats. */
#include "ops.h"

#define FORMAT(mode) "group_size: int | None = None, bits: int | None = None, mode: str = '" mode "', "
#define FORMAT_AT(place) optional_int(a[place]), optional_int(a[(place) + 1]), a[(place) + 2].text

OP("quantize(w: array, /, " FORMAT("affine") "*, global_scale: array | None = None, " STREAM ") -> list[array]",
   "Pack each group of the last axis into a few bits an element.\n\n"
   "Gives the packed words, the scales and, in the mode 'affine', the biases. The other modes are 'mxfp4', 'mxfp8' and "
   "'nvfp4', the only one that takes a global scale.") {
  return give_list(c, CALL_VECTOR(braze_quantize, a[0].array, FORMAT_AT(1), a[4].array));
}

OP("dequantize(w: array, /, scales: array, biases: array | None = None, " FORMAT(
       "affine") "global_scale: array | None = None, dtype: Dtype | None = None, " TO_ARRAY,
   "The values that the results of quantize stand for.") {
  mlx_optional_dtype dtype = a[6].object ? some_dtype(dtype_or(a[7], MLX_FLOAT32)) : optional_dtype(a[7]);
  return give(c, CALL(mlx_dequantize, a[0].array, a[1].array, a[2].array, FORMAT_AT(3), a[6].array, dtype));
}

ROW("quantized_matmul(x: array, w: array, /, scales: array, biases: array | None = None, transpose: bool = "
    "True, " FORMAT("affine") TO_ARRAY,
    "x @ w.T, or without `transpose` x @ w, for a quantized `w`.", mlx_quantized_matmul, a[0].array, a[1].array,
    a[2].array, a[3].array, a[4].flag, FORMAT_AT(5))

OP("gather_qmm(x: array, w: array, /, scales: array, biases: array | None = None, lhs_indices: array | None = None, "
   "rhs_indices: array | None = None, transpose: bool = True, " FORMAT(
       "affine") "global_scale: array | None = None, *, sorted_indices: bool = False, " STREAM ") -> array",
   "As gather_mm, for a quantized `w`.") {
  if (a[10].object) { /* The fused product knows no global scale. */
    mlx_array w = CALL(mlx_dequantize, a[1].array, a[2].array, a[3].array, FORMAT_AT(7), a[10].array,
                       some_dtype(dtype_of(a[0].array)));
    return give(c, CALL(mlx_gather_mm, a[0].array, a[6].flag ? CALL(mlx_swapaxes, w, -1, -2) : w, a[4].array,
                        a[5].array, a[11].flag));
  }
  return give(c, CALL(mlx_gather_qmm, a[0].array, a[1].array, a[2].array, a[3].array, a[4].array, a[5].array, a[6].flag,
                      FORMAT_AT(7), a[11].flag));
}

ROW("qqmm(x: array, w: array, scales: array | None = None, " FORMAT(
        "nvfp4") "global_scale_x: array | None = None, global_scale_w: array | None = None, " TO_ARRAY,
    "x @ w.T with both sides quantized. `w` is quantized here unless it comes with its scales.", braze_qqmm, a[0].array,
    a[1].array, a[2].array, FORMAT_AT(3), a[6].array, a[7].array)

ROW("to_fp8(x: array, " TO_ARRAY, "The nearest E4M3 floats, as uint8.", mlx_to_fp8, a[0].array)
ROW("from_fp8(x: array, dtype: Dtype = bfloat16, " TO_ARRAY, "The values of E4M3 floats that are held as uint8.",
    mlx_from_fp8, a[0].array, a[1].dtype)
