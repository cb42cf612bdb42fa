/* Quantization, and the products that read quantized or gathered matrices. */
#pragma once

#include "prims/model.h"

/* `global_scale` may be null. These pin the last axis. */
Weights bz_quantize(Scope *s, Node *w, Format format, Node *global_scale);
/* A null `dtype` is that of affine scales or of the global scale, and otherwise bfloat16. */
Node *bz_dequantize(Scope *s, const Weights *w, Node *global_scale, const Dtype *dtype);

/* What the values of nvfp4 codes are multiplied by, for each of the global scales. */
Node *bz_global_factors(Scope *s, Format format, Node *global_scales);

/* Between floats and the uint8 codes of E4M3, whose highest magnitude stands for NaN. */
Node *bz_to_fp8(Scope *s, Node *x);
Node *bz_from_fp8(Scope *s, Node *codes);

/* Either index array may be null, which stands for every matrix in turn, and pins. */
Node *bz_gather_mm(Scope *s, Node *a, Node *b, Node *a_indices, Node *b_indices);
/* `global_scale` may be null. Otherwise it holds one value, or one for each matrix. */
Node *bz_quantized_matmul(Scope *s, Node *x, Weights w, Node *global_scale, bool transposed, Node *x_indices,
                          Node *w_indices);
/* As mlx_qqmm. x is rounded to the format, as are weights that have no scales. Derivatives pass straight through the
 * rounding. */
Node *bz_qqmm(Scope *s, Node *x, Weights w, Node *x_scale, Node *w_scale, Node *x_indices, Node *w_indices);
