/* The Hadamard transform. The primitive takes lengths that are powers of two, and the builder adds an odd factor. */
#include "prims/rules.h"

#include <math.h>

/* Sylvester's matrix is symmetric, so the primitive is its own transpose. */
static Node *hadamard_vjp(Scope *s, const Site *at, Node *cotangent, int arg) {
  return bz_reapply(s, at, NODES(cotangent));
}

static const Prim prim_hadamard = {.name = "hadamard",
                                   .lowering = LOWER_ROUTINE,
                                   .routine = ROUTINE_HADAMARD,
                                   .shape = bz_shape_of_input,
                                   .jvp = bz_jvp_linear,
                                   .vjp = hadamard_vjp,
                                   .vmap = bz_vmap_along};

static Node *sylvester(Scope *s, Node *x) {
  Along along = {.axis = x->rank - 1};
  return bz_node(s, &prim_hadamard, x->dtype, NODES(x), BYTES_OF(along));
}

static Node *hadamard_form(Scope *s, Form *f) {
  Node *x = f->in.v[0];
  bz_form_needs(s, x->dtype == BZ_F32 || x->dtype == BZ_F64, "float32 or float64");
  bz_form_needs(s, __builtin_popcount((unsigned)bz_dim(s, x, -1)) == 1, "a length that is a power of two");
  return sylvester(s, x);
}
REGISTER(prim_hadamard, hadamard_form, 1);

/* Of the many Hadamard matrices of these orders, the ones that give MLX's results. Bit j of a row is set for -1. */
static const uint32_t order_12[] = {0x002, 0xaab, 0x3c8, 0x96e, 0xf20, 0x5ba, 0xc8c, 0x6e6, 0x23c, 0xb96, 0x8f0, 0xe5a};
static const uint32_t order_20[] = {0x933de, 0x2e3bd, 0x5477b, 0xa0ef7, 0x499ef, 0x637c1, 0xc6ba2,
                                    0x8d764, 0x1aee8, 0x359f0, 0x0fa53, 0x174a7, 0x26d4e, 0x45e9c,
                                    0x83d39, 0xf7a6d, 0xef4fa, 0xdedd5, 0xbdf8b, 0x7bf36};
static const uint32_t order_28[] = {0xcd69e7e, 0x9ad7c7d, 0x37ab8fb, 0x6d571f7, 0xd8ae3ef, 0xb3587df, 0x66b4f3f,
                                    0xb467f43, 0x6acbe87, 0xd593d8e, 0xab27b9c, 0x564f7b8, 0xac9aff0, 0x5b31fe1,
                                    0x87fb325, 0x0ff66ca, 0x1decd95, 0x39ddb2a, 0x71bf654, 0xe17eca9, 0xc2fd9d2,
                                    0xfcf1299, 0xfbe2532, 0xf7c4ae4, 0xef8d549, 0xdf1ea13, 0xbe3d4a6, 0x7e7a94c};

static Node *small_matrix(Scope *s, int order, Dtype dtype) {
  const uint32_t *rows = order == 12 ? order_12 : order == 20 ? order_20 : order_28;
  int8_t signs[COUNT(order_28) * COUNT(order_28)];
  for (int i = 0; i < order * order; i++) signs[i] = rows[i / order] >> i % order & 1 ? -1 : 1;
  return bz_astype(s, bz_from_data(s, BZ_I8, INTS(order, order), signs), dtype);
}

/* The matrix is the Kronecker product of a small one and Sylvester's. */
static Node *unscaled(Scope *s, Node *x, int order) {
  if (order == 1) return sylvester(s, x);
  Node *matrix = small_matrix(s, order, x->dtype);
  if (bz_dim(s, x, -1) == order) return bz_matmul(s, x, bz_reverse_axes(s, matrix));
  return bz_flatten(s, bz_matmul(s, matrix, sylvester(s, bz_unflatten(s, x, -1, INTS(order, -1)))), -2, -1);
}

Node *bz_hadamard(Scope *s, Node *x, const float *scale) {
  if (x->dtype == BZ_C64)
    return bz_complex(s, bz_hadamard(s, bz_real(s, x), scale), bz_hadamard(s, bz_imag(s, x), scale));
  int length = x->rank ? bz_dim(s, x, -1) : 1, odd = length ? length >> __builtin_ctz((unsigned)length) : 0;
  if (odd != 1 && (odd == 0 || odd > 7 || length % 4 != 0))
    return bz_fail(s, "the length must be 1, 12, 20 or 28 times a power of two, got %d", length);
  Dtype dtype = bz_inexact_of(x->dtype);
  Node *sums = bz_astype(s, x, bz_wide(dtype));
  if (length > 1) sums = unscaled(s, sums, odd == 1 ? 1 : 4 * odd);
  return bz_astype(s, bz_times(s, sums, scale ? *scale : 1 / sqrt(length)), dtype);
}
