/* Matrix products of vectors, matrices and batches of them, real or complex. */
#include "ops/ops.h"

static Node *complex_matmul(Scope *s, Node *a, Node *b) {
  Node *a_re = bz_real(s, a), *a_im = bz_imag(s, a), *b_re = bz_real(s, b), *b_im = bz_imag(s, b);
  return bz_complex(s, bz_sub(s, bz_batched_matmul(s, a_re, b_re), bz_batched_matmul(s, a_im, b_im)),
                    bz_add(s, bz_batched_matmul(s, a_re, b_im), bz_batched_matmul(s, a_im, b_re)));
}

/* A vector acts as a row on the left and as a column on the right, and that axis is dropped from the result. */
static Node *matmul_in(Scope *s, Dtype dtype, Node *a, Node *b) {
  if (a->rank == 0 || b->rank == 0)
    return bz_fail(s, "cannot take a scalar, got shapes %s and %s", bz_shape_text(s, a), bz_shape_text(s, b));
  if (!bz_is_inexact(dtype))
    return bz_fail(s, "needs a floating-point operand, got %s and %s", bz_dtype_name(a->dtype),
                   bz_dtype_name(b->dtype));
  Node *left = bz_astype(s, bz_atleast_2d(s, a), dtype);
  Node *right = bz_astype(s, b->rank == 1 ? bz_expand_dims(s, b, INTS(1)) : b, dtype);
  Node *out = dtype == BZ_C64 ? complex_matmul(s, left, right) : bz_batched_matmul(s, left, right);
  if (a->rank == 1) out = bz_squeeze(s, out, INTS(-2));
  return b->rank == 1 ? bz_squeeze(s, out, INTS(-1)) : out;
}

Node *bz_matmul(Scope *s, Node *a, Node *b) { return matmul_in(s, bz_promote(a->dtype, b->dtype), a, b); }

static Node *scaled(Scope *s, Node *x, float factor) { return factor == 1 ? x : bz_times(s, x, factor); }

Node *bz_addmm(Scope *s, Node *c, Node *a, Node *b, float alpha, float beta) {
  Dtype dtype = bz_promote(bz_promote(a->dtype, b->dtype), c->dtype);
  Node *product = scaled(s, matmul_in(s, dtype, a, b), alpha);
  Node *addend = bz_broadcast_onto(s, scaled(s, bz_astype(s, c, dtype), beta), product);
  /* As in BLAS, a beta of 0 ignores c, even where that is NaN. */
  return beta == 0 ? product : bz_add(s, product, addend);
}
