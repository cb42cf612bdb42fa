#include "ops/zero_factors.h"

#include "ops/ops.h"

Zeros bz_zeros_among(Scope *s, Node *factors) {
  Node *is_zero = bz_is_zero(s, factors), *zeros = bz_zero_unless(s, is_zero, factors);
  return (Zeros){bz_astype(s, is_zero, BZ_I32), zeros, bz_mul(s, zeros, zeros)};
}

static Node *totals(Scope *s, Node *terms, Node *like, Nodes indices, Ints axes) {
  return bz_scatter_combine(s, COMBINE_SUM, bz_broadcast_like(s, bz_scalar_like(s, terms, 0), like), indices, axes,
                            terms);
}

Zeros bz_scatter_zeros(Scope *s, Zeros zeros, Node *like, Nodes indices, Ints axes) {
  return (Zeros){totals(s, zeros.count, like, indices, axes), totals(s, zeros.sum, like, indices, axes),
                 totals(s, zeros.squares, like, indices, axes)};
}

static Node *count_is(Scope *s, Zeros zeros, int count) {
  return bz_equal(s, zeros.count, bz_int_scalar(s, BZ_I32, count));
}

/* The product of three or more zeros: 0, as are its first two derivatives. The third is made NaN, where that of a
 * constant 0 would be silently wrong. */
static Node *product_of_many(Scope *s, Zeros zeros) {
  Node *base = bz_add(s, bz_real(s, zeros.sum), bz_imag(s, zeros.sum));
  base = bz_where(s, bz_less(s, bz_int_scalar(s, BZ_I32, 2), zeros.count), base, bz_scalar_like(s, base, 1));
  return bz_mul(s, bz_power(s, base, bz_scalar_like(s, base, 2.5)), bz_scalar_like(s, base, 0));
}

/* Newton's identities give the product of one or two factors from their power sums. */
Node *bz_times_zeros(Scope *s, Node *x, Zeros zeros) {
  Node *of_two = bz_mul(s, bz_sub(s, bz_mul(s, zeros.sum, zeros.sum), zeros.squares), bz_scalar_like(s, x, 0.5));
  Node *product = bz_where(s, count_is(s, zeros, 2), of_two, product_of_many(s, zeros));
  product = bz_where(s, count_is(s, zeros, 1), zeros.sum, product);
  return bz_where(s, count_is(s, zeros, 0), x, bz_mul(s, x, product));
}
