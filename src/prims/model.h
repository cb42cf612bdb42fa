/* The primitives behind quantization and attention. */
#pragma once

#include "graph/prim.h"
#include "prims/prims.h"

/* ---- Codes ---- */

/* Between uint8 codes and uint32 words, along the last axis. */
Node *bz_pack_codes(Scope *s, Node *codes, int bits);
Node *bz_unpack_codes(Scope *s, Node *words, int bits);

/* Between float32 and the uint8 codes of small floats. E8M0 is a power of two. */
Node *bz_to_e4m3(Scope *s, Node *x);
Node *bz_from_e4m3(Scope *s, Node *codes);
Node *bz_to_e2m1(Scope *s, Node *x); /* Only exported files of earlier releases use this rounding. */
Node *bz_to_even_e2m1(Scope *s, Node *x);
Node *bz_from_e2m1(Scope *s, Node *codes);
Node *bz_from_e8m0(Scope *s, Node *codes);

/* ---- Products ---- */

/* A batch of matrices: the items or the codes, then any scales, then any biases. */
typedef struct {
  Format format;
  Node *stored[3];
} Weights;

/* Fails the scope unless the format is one that exists, and the arrays suit it and each other. */
bool bz_check_weights(Scope *s, const Weights *w);
bool bz_check_format(Scope *s, Format format);

/* x times the weights or their transpose, in x's dtype, which is float32 or a half type. Both have rank 2 or more. With
 * `indices`, one array for each, the batches are chosen as in mlx_gather_mm. Without, they broadcast. */
Node *bz_general_matmul(Scope *s, Node *x, const Weights *w, bool transposed, Nodes indices);

/* ---- Attention ---- */

/* As mlx_fast_scaled_dot_product_attention. The mask and the sinks may be null. */
Node *bz_attention(Scope *s, Node *q, Node *k, Node *v, float scale, bool causal, Node *mask, Node *sinks);
/* Attention from other ops. The inputs are those of ROUTINE_ATTENTION. */
Node *bz_decompose_attention(Scope *s, const Op *op, Nodes in);
