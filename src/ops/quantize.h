/* Quantization, and the products that read quantized or gathered matrices. */
#pragma once

#include "prims/model.h"

/* MLX 0.32 changed how the float modes choose their codes, though not what the codes mean. */
typedef enum { ROUNDING_0_31, ROUNDING_0_32 } Rounding;

/* `global_scale` may be null. These pin the last axis. */
Weights bz_quantize(Scope *s, Node *w, Format format, Node *global_scale, Rounding rounding);
/* A null `dtype` is that of affine scales, and otherwise bfloat16. */
Node *bz_dequantize(Scope *s, const Weights *w, Node *global_scale, const Dtype *dtype);

/* Between floats and the uint8 codes of E4M3, whose highest magnitude stands for NaN. */
Node *bz_to_fp8(Scope *s, Node *x);
Node *bz_from_fp8(Scope *s, Node *codes);

/* Either index array may be null, which stands for every matrix in turn, and pins. */
Node *bz_gather_mm(Scope *s, Node *a, Node *b, Node *a_indices, Node *b_indices);
Node *bz_quantized_matmul(Scope *s, Node *x, Weights w, bool transposed, Node *x_indices, Node *w_indices);
/* Without scales, the weights are plain and are rounded to the format, as x is. Rounding passes derivatives on. */
Node *bz_qqmm(Scope *s, Node *x, Weights w, Node *x_scale, Node *w_scale, Rounding rounding);
