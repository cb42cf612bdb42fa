/* Quantized weights, their products, and 8-bit floats. */
#include "braze/layers.h"
#include "ops.h"

#define FORMAT(mode) "group_size: int | None = None, bits: int | None = None, mode: str = '" mode "', "
#define FORMAT_AT(place) optional_int(a[place]), optional_int(a[(place) + 1]), a[(place) + 2].text

OP("quantize(w: array, /, " FORMAT("affine") "*, global_scale: array | None = None, " STREAM ") -> list[array]",
   "Quantize `w` to `bits` bits for each element, in groups of `group_size` along the last axis.\n\n"
   "Returns the packed codes, the scales and, in the mode 'affine', the biases. The other modes are 'mxfp4', "
   "'mxfp8' and 'nvfp4'. Only 'nvfp4' takes a `global_scale`.") {
  return give_list(c, CALL_VECTOR(mlx_quantize, a[0].array, FORMAT_AT(1), a[4].array));
}

ROW("dequantize(w: array, /, scales: array, biases: array | None = None, " FORMAT(
        "affine") "global_scale: array | None = None, dtype: Dtype | None = None, " TO_ARRAY,
    "Decode the results of `quantize`. Pass the same `group_size`, `bits` and `mode` as you passed to it.",
    mlx_dequantize, a[0].array, a[1].array, a[2].array, FORMAT_AT(3), a[6].array, optional_dtype(a[7]))

ROW("quantized_matmul(x: array, w: array, /, scales: array, biases: array | None = None, transpose: bool = "
    "True, " FORMAT("affine") TO_ARRAY,
    "x @ w.T for a quantized `w`, or x @ w if `transpose` is False. `w`, `scales` and `biases` are the results of "
    "`quantize`.",
    mlx_quantized_matmul, a[0].array, a[1].array, a[2].array, a[3].array, a[4].flag, FORMAT_AT(5))

ROW("gather_qmm(x: array, w: array, /, scales: array, biases: array | None = None, lhs_indices: array | None = None, "
    "rhs_indices: array | None = None, transpose: bool = True, " FORMAT(
        "affine") "global_scale: array | None = None, *, sorted_indices: bool = False, " STREAM ") -> array",
    "Like `gather_mm`, for a quantized `w` as in `quantized_matmul`. `global_scale` has one value for each matrix, "
    "or one for all.",
    braze_gather_qmm, a[0].array, a[1].array, a[2].array, a[3].array, a[4].array, a[5].array, a[6].flag, FORMAT_AT(7),
    a[10].array, a[11].flag)

ROW("qqmm(x: array, w: array, scales: array | None = None, " FORMAT(
        "nvfp4") "global_scale_x: array | None = None, global_scale_w: array | None = None, " TO_ARRAY,
    "x @ w.T, with both operands quantized. If `scales` is given, `w` is already quantized. Otherwise it is "
    "quantized here, as `x` always is.",
    mlx_qqmm, a[0].array, a[1].array, a[2].array, FORMAT_AT(3), a[6].array, a[7].array)

ROW("gather_qqmm(x: array, w: array, /, scales: array | None = None, lhs_indices: array | None = None, "
    "rhs_indices: array | None = None, " FORMAT(
        "nvfp4") "global_scale_x: array | None = None, "
                 "global_scale_w: array | None = None, *, sorted_indices: bool = False, " STREAM ") -> array",
    "Like `qqmm`, for the matrices that the indices select, as in `gather_mm`.", mlx_gather_qqmm, a[0].array,
    a[1].array, a[2].array, a[3].array, a[4].array, FORMAT_AT(5), a[8].array, a[9].array, a[10].flag)

ROW("to_fp8(x: array, " TO_ARRAY,
    "Round to the nearest 8-bit E4M3 floats, stored as uint8. Values beyond 448 in magnitude are clipped.", mlx_to_fp8,
    a[0].array)
ROW("from_fp8(x: array, dtype: Dtype = bfloat16, " TO_ARRAY, "Decode 8-bit E4M3 floats, stored as uint8, to `dtype`.",
    mlx_from_fp8, a[0].array, a[1].dtype)
