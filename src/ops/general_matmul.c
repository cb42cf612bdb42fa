/* Products with quantized or gathered matrices. */
#include "ops/ops.h"
#include "ops/quantize.h"

#include <limits.h>

static Shape batch_of(Scope *s, Node *x) {
  Shape batch = {0};
  for (int axis = 0; axis < x->rank - 2; axis++) bz_shape_append(s, &batch, bz_dim(s, x, axis));
  return batch;
}

/* The indices as given, or else the number of each matrix of `x`. */
static Node *indices_or_all(Scope *s, Node *indices, Node *x) {
  if (indices) return indices;
  Shape batch = batch_of(s, x);
  int64_t count = bz_product(bz_ints(&batch));
  if (count > INT_MAX) return bz_fail(s, "shape %s has too many matrices", bz_shape_text(s, x));
  return bz_reshape(s, bz_sequence(s, BZ_I32, 0, 1, (int)count), bz_ints(&batch));
}

static Node *chosen(Scope *s, Node *x, Node *indices) {
  return indices ? bz_take(s, bz_flatten(s, bz_expand_dims(s, x, INTS(0)), 0, -3), indices, 0) : x;
}

/* x times the weights. A vector on the left is one row. float64 and complex numbers have no routine, so their matrices
 * are dequantized and gathered first. */
static Node *multiply(Scope *s, Node *x, const Weights *w, bool transposed, Node *x_indices, Node *w_indices) {
  if (x->rank == 0) return bz_fail(s, "cannot multiply a scalar as a matrix");
  Node *rows = x->rank == 1 ? bz_expand_dims(s, x, INTS(0)) : x, *product;
  if (x->dtype == BZ_F64 || x->dtype == BZ_C64) {
    Node *values = w->format.coding == CODING_PLAIN ? w->stored[0] : bz_dequantize(s, w, NULL, &x->dtype);
    product = bz_matmul(s, chosen(s, rows, x_indices),
                        chosen(s, transposed ? bz_swapaxes(s, values, -1, -2) : values, w_indices));
  } else if (x_indices || w_indices) {
    product = bz_general_matmul(s, rows, w, transposed,
                                NODES(indices_or_all(s, x_indices, rows), indices_or_all(s, w_indices, w->stored[0])));
  } else {
    product = bz_general_matmul(s, rows, w, transposed, NO_NODES);
  }
  return x->rank == 1 ? bz_squeeze(s, product, INTS(-2)) : product;
}

Node *bz_gather_mm(Scope *s, Node *a, Node *b, Node *a_indices, Node *b_indices) {
  if (!a_indices && !b_indices) return bz_matmul(s, a, b);
  Dtype dtype = bz_promote(a->dtype, b->dtype);
  if (!bz_is_inexact(dtype))
    return bz_fail(s, "needs floats, got %s and %s", bz_dtype_name(a->dtype), bz_dtype_name(b->dtype));
  Weights w = {.stored = {bz_astype(s, b->rank == 1 ? bz_expand_dims(s, b, INTS(1)) : b, dtype)}};
  if (!bz_check_weights(s, &w)) return bz_poison();
  Node *product = multiply(s, bz_astype(s, a, dtype), &w, false, a_indices, b_indices);
  return b->rank == 1 ? bz_squeeze(s, product, INTS(-1)) : product;
}

/* The global scale of each matrix that `indices` chooses, or of all, shaped to multiply that matrix's product with
 * `x`. */
static Node *global_factors(Scope *s, Node *x, const Weights *w, Node *global_scale, Node *indices) {
  Node *factors = bz_global_factors(s, w->format, global_scale);
  if (bz_size(s, factors) == 1) return bz_reshape(s, factors, NO_INTS);
  Shape given = bz_shape(s, factors), batch = batch_of(s, w->stored[0]);
  if (!bz_ints_equal(bz_ints(&given), bz_ints(&batch)))
    return bz_fail(s, "needs one global scale, or one for each matrix in shape %s, got shape %s",
                   bz_ints_text(s, bz_ints(&batch)), bz_shape_text(s, factors));
  if (indices) factors = bz_take(s, bz_ravel(s, factors), indices, 0);
  return bz_expand_dims(s, factors, x->rank == 1 ? INTS(-1) : INTS(-2, -1));
}

Node *bz_quantized_matmul(Scope *s, Node *x, Weights w, Node *global_scale, bool transposed, Node *x_indices,
                          Node *w_indices) {
  if (!bz_check_weights(s, &w)) return bz_poison();
  Dtype dtype = x->dtype;
  if (w.format.coding == CODING_AFFINE) {
    Dtype common = bz_promote(w.stored[1]->dtype, w.stored[2]->dtype);
    dtype = bz_promote(dtype, common);
    for (int k = 1; k < 3; k++) w.stored[k] = bz_astype(s, w.stored[k], dtype == BZ_F64 ? dtype : common);
  }
  if (!bz_is_float(dtype)) return bz_fail(s, "needs real floats, got %s", bz_dtype_name(dtype));
  if (!global_scale) return multiply(s, bz_astype(s, x, dtype), &w, transposed, x_indices, w_indices);
  /* Before the global scale is applied, the product may be far too large for a half type. */
  Node *product = multiply(s, bz_astype(s, x, bz_wide(dtype)), &w, transposed, x_indices, w_indices);
  return bz_astype(s, bz_mul(s, product, global_factors(s, x, &w, global_scale, w_indices)), dtype);
}

static Node *round_to(Scope *s, Node *x, Format format, Node *global_scale) {
  /* In a half type the quotients would be rounded before the global scale is applied, and so get other codes. */
  Node *wide = global_scale && bz_is_float(x->dtype) ? bz_astype(s, x, bz_promote(x->dtype, BZ_F32)) : x;
  Weights codes = bz_quantize(s, bz_atleast_2d(s, wide), format, global_scale);
  Node *rounded = bz_reshape_like(s, bz_dequantize(s, &codes, global_scale, &x->dtype), x);
  return bz_add(s, bz_stop_gradient(s, rounded), bz_sub(s, x, bz_stop_gradient(s, x)));
}

Node *bz_qqmm(Scope *s, Node *x, Weights w, Node *x_scale, Node *w_scale, Node *x_indices, Node *w_indices) {
  if (w.format.coding == CODING_AFFINE) return bz_fail(s, "needs a float mode, got affine");
  if (!w.stored[1] && w.stored[0]->dtype == BZ_U32) return bz_fail(s, "quantized weights need their scales");
  x = round_to(s, x, w.format, x_scale);
  /* MLX rounds the values under a global scale to x's dtype. For a gathered product that would decode every matrix. */
  if (w.stored[1] && (!w_scale || w_indices)) return bz_quantized_matmul(s, x, w, w_scale, true, x_indices, w_indices);
  Node *values = w.stored[1] ? bz_dequantize(s, &w, w_scale, &x->dtype) : round_to(s, w.stored[0], w.format, w_scale);
  return bz_astype(s, bz_gather_mm(s, x, bz_swapaxes(s, values, -1, -2), x_indices, w_indices), x->dtype);
}
