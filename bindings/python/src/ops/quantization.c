/* Quantized weights, their products, and 8-bit floats. */
#include "braze/layers.h"
#include "ops.h"

#define FORMAT(mode) "group_size: int | None = None, bits: int | None = None, mode: str = '" mode "', "
#define FORMAT_AT(place) optional_int(a[place]), optional_int(a[(place) + 1]), a[(place) + 2].text

OP("quantize(w: array, /, " FORMAT("affine") "*, global_scale: array | None = None, " STREAM ") -> list[array]",
   "Pack each group of the last axis into a few bits an element.\n\n"
   "Gives the packed words, the scales and, in the mode 'affine', the biases. The other modes are 'mxfp4', 'mxfp8' and "
   "'nvfp4', the only one that takes a global scale.") {
  return give_list(c, CALL_VECTOR(mlx_quantize, a[0].array, FORMAT_AT(1), a[4].array));
}

ROW("dequantize(w: array, /, scales: array, biases: array | None = None, " FORMAT(
        "affine") "global_scale: array | None = None, dtype: Dtype | None = None, " TO_ARRAY,
    "The values that the results of quantize stand for.", mlx_dequantize, a[0].array, a[1].array, a[2].array,
    FORMAT_AT(3), a[6].array, optional_dtype(a[7]))

ROW("quantized_matmul(x: array, w: array, /, scales: array, biases: array | None = None, transpose: bool = "
    "True, " FORMAT("affine") TO_ARRAY,
    "x @ w.T, or without `transpose` x @ w, for a quantized `w`.", mlx_quantized_matmul, a[0].array, a[1].array,
    a[2].array, a[3].array, a[4].flag, FORMAT_AT(5))

ROW("gather_qmm(x: array, w: array, /, scales: array, biases: array | None = None, lhs_indices: array | None = None, "
    "rhs_indices: array | None = None, transpose: bool = True, " FORMAT(
        "affine") "global_scale: array | None = None, *, sorted_indices: bool = False, " STREAM ") -> array",
    "As gather_mm, for a quantized `w`. The global scale holds one value for each matrix, or one for all.",
    braze_gather_qmm, a[0].array, a[1].array, a[2].array, a[3].array, a[4].array, a[5].array, a[6].flag, FORMAT_AT(7),
    a[10].array, a[11].flag)

ROW("qqmm(x: array, w: array, scales: array | None = None, " FORMAT(
        "nvfp4") "global_scale_x: array | None = None, global_scale_w: array | None = None, " TO_ARRAY,
    "x @ w.T with both sides quantized. `w` is quantized here unless it comes with its scales.", mlx_qqmm, a[0].array,
    a[1].array, a[2].array, FORMAT_AT(3), a[6].array, a[7].array)

ROW("gather_qqmm(x: array, w: array, /, scales: array | None = None, lhs_indices: array | None = None, "
    "rhs_indices: array | None = None, " FORMAT(
        "nvfp4") "global_scale_x: array | None = None, "
                 "global_scale_w: array | None = None, *, sorted_indices: bool = False, " STREAM ") -> array",
    "As qqmm, for the matrices that the indices choose, as in gather_mm.", mlx_gather_qqmm, a[0].array, a[1].array,
    a[2].array, a[3].array, a[4].array, FORMAT_AT(5), a[8].array, a[9].array, a[10].flag)

ROW("to_fp8(x: array, " TO_ARRAY, "The nearest E4M3 floats, as uint8.", mlx_to_fp8, a[0].array)
ROW("from_fp8(x: array, dtype: Dtype = bfloat16, " TO_ARRAY, "The values of E4M3 floats that are held as uint8.",
    mlx_from_fp8, a[0].array, a[1].dtype)
