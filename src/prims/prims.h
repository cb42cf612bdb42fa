/* The builders of the primitives. Each checks its arguments, takes negative axes, and follows MLX's promotion.
 *
 * A builder "pins" an extent when it reads it under a shapeless trace, so that a call with another extent traces again.
 * Unless a comment says that a builder pins, it adapts to new extents. */
#pragma once

#include "graph/build.h"
#include "kernel/combine.h"

/* ---- Element ops, which broadcast ---- */

typedef struct Element Element;

Node *bz_element(Scope *s, const Element *op, Nodes inputs);

/* clang-format off */
#define BZ_UNARY_ELEMENTS(X) \
  X(abs) X(neg) X(sign) X(square) X(floor) X(ceil) X(rint) X(sqrt) X(rsqrt) X(exp) X(expm1) X(log) X(log2) X(log10) \
  X(log1p) X(sigmoid) X(erf) X(erfinv) X(sin) X(cos) X(tan) X(arcsin) X(arccos) X(arctan) X(sinh) X(cosh) X(tanh) \
  X(arcsinh) X(arccosh) X(arctanh) X(erfc) X(lgamma) X(logical_not) X(bitwise_invert) \
  X(sigmoid_slope) X(erf_slope)

/* `quotient` and `fmod` truncate, as C does; `floor_quotient` and `remainder` round down. `polygamma` takes its order
 * first. The slopes and `mul_no_nan` serve derivative rules, and `finite_or` serves means: see slopes.c. */
#define BZ_BINARY_ELEMENTS(X) \
  X(add) X(sub) X(mul) X(div) X(quotient) X(fmod) X(remainder) X(power) X(maximum) X(minimum) X(logaddexp) \
  X(arctan2) X(hypot) X(copysign) X(equal) X(not_equal) X(less) X(less_equal) X(logical_and) X(logical_or) \
  X(bitwise_and) X(bitwise_or) X(bitwise_xor) X(left_shift) X(right_shift) X(polygamma) \
  X(floor_quotient) X(hypot_slope) X(mul_no_nan) X(finite_or)
/* clang-format on */

#define DECLARE_UNARY(name)               \
  extern const Element bz_element_##name; \
  static inline Node *bz_##name(Scope *s, Node *x) { return bz_element(s, &bz_element_##name, NODES(x)); }
#define DECLARE_BINARY(name)              \
  extern const Element bz_element_##name; \
  static inline Node *bz_##name(Scope *s, Node *a, Node *b) { return bz_element(s, &bz_element_##name, NODES(a, b)); }
BZ_UNARY_ELEMENTS(DECLARE_UNARY)
BZ_BINARY_ELEMENTS(DECLARE_BINARY)
#undef DECLARE_UNARY
#undef DECLARE_BINARY

static inline Node *bz_greater(Scope *s, Node *a, Node *b) { return bz_less(s, b, a); }
static inline Node *bz_greater_equal(Scope *s, Node *a, Node *b) { return bz_less_equal(s, b, a); }
static inline Node *bz_plus(Scope *s, Node *x, double value) { return bz_add(s, x, bz_scalar_like(s, x, value)); }
static inline Node *bz_times(Scope *s, Node *x, double value) { return bz_mul(s, x, bz_scalar_like(s, x, value)); }
static inline Node *bz_is_zero(Scope *s, Node *x) { return bz_equal(s, x, bz_scalar_like(s, x, 0)); }
static inline Node *bz_digamma(Scope *s, Node *x) { return bz_polygamma(s, bz_scalar_like(s, x, 0), x); }

Node *bz_where(Scope *s, Node *condition, Node *a, Node *b);
static inline Node *bz_replaced_where(Scope *s, Node *mask, double value, Node *x) {
  return bz_where(s, mask, bz_scalar_like(s, x, value), x);
}
static inline Node *bz_zero_unless(Scope *s, Node *condition, Node *x) {
  return bz_where(s, condition, x, bz_scalar_like(s, x, 0));
}
Node *bz_astype(Scope *s, Node *x, Dtype dtype);
extern const Prim bz_prim_where, bz_prim_astype;
static inline Node *bz_to_float(Scope *s, Node *x) { return bz_astype(s, x, bz_inexact_of(x->dtype)); }
static inline Node *bz_to_wide_float(Scope *s, Node *x) { return bz_astype(s, x, bz_wide(bz_inexact_of(x->dtype))); }

/* Of a real array, bz_real gives the array and bz_imag gives zeros. */
Node *bz_real(Scope *s, Node *x);
Node *bz_imag(Scope *s, Node *x);
Node *bz_complex(Scope *s, Node *real, Node *imag);

/* ---- Views ---- */

Node *bz_reshape(Scope *s, Node *x, Ints shape);          /* One extent may be -1. */
Node *bz_flatten(Scope *s, Node *x, int first, int last); /* Both inclusive, and clamped, as in MLX. */
Node *bz_expand_dims(Scope *s, Node *x, Ints axes);
Node *bz_squeeze(Scope *s, Node *x, Ints axes);
Node *bz_transpose(Scope *s, Node *x, Ints order);
Node *bz_moveaxis(Scope *s, Node *x, int from, int to);
Node *bz_swapaxes(Scope *s, Node *x, int a, int b);
Node *bz_broadcast_to(Scope *s, Node *x, Ints shape);
Node *bz_contiguous(Scope *s, Node *x);
Node *bz_bitcast(Scope *s, Node *x, Dtype dtype); /* mlx_view */
Node *bz_copy(Scope *s, Node *x);
/* Unlike bz_copy, this gets memory of its own. A traced array has no memory to share, and is given back as it is. */
Node *bz_duplicate(Scope *s, Node *x);
Node *bz_stop_gradient(Scope *s, Node *x);
extern const Prim bz_prim_stop_gradient;
Node *bz_depends(Scope *s, Node *x, Nodes earlier);
/* Gives `p`, and tells derivatives that it always sums to 1 over the axes. They use that where an element is close to
 * 1. */
Node *bz_probabilities(Scope *s, Node *p, Ints axes);
/* Gives `value`, a reduction of `x` that keeps its axes, with `slopes` as its derivative by each element of `x`. */
Node *bz_with_slopes(Scope *s, Node *value, Node *x, Node *slopes);

/* ---- Ops that take their extents from another array, whose values they never read ---- */

Node *bz_broadcast_like(Scope *s, Node *x, Node *like); /* To the common shape of the two. */
Node *bz_sum_like(Scope *s, Node *x, Node *like);       /* Undoes a broadcast from the shape of `like`. */
Node *bz_reshape_like(Scope *s, Node *x, Node *like);
/* Gives `x`, which must have the shape of `like`. A shapeless trace is not reused for extents at which the two
 * differ. */
Node *bz_same_shape(Scope *s, Node *x, Node *like);
Node *bz_zeros_like(Scope *s, Node *like);
/* The product of the extents on `axes`, or its reciprocal, as a scalar. */
Node *bz_number_of_elements(Scope *s, Node *like, Ints axes, bool inverted, Dtype dtype);
/* The int32 positions along `axis`, with the rank of `like` and extent 1 on every other axis. */
Node *bz_iota_like(Scope *s, Node *like, int axis);

/* ---- Slices. These pin, except concatenate. ---- */

/* A bound for every axis, with Python's meaning. */
typedef struct {
  Ints start, stop, step;
} Bounds;

Node *bz_slice(Scope *s, Node *x, Bounds bounds);
Node *bz_slice_axis(Scope *s, Node *x, int axis, int start, int stop); /* Pins that axis alone. */
Node *bz_flip(Scope *s, Node *x, int axis);
/* A view of the flattened array, whose elements may overlap. Strides and the offset count elements. */
Node *bz_as_strided(Scope *s, Node *x, Ints shape, const int64_t *strides, size_t offset);
/* Casts the update to x's dtype, drops its extra leading axes of extent 1, and broadcasts it to the slice. */
Node *bz_slice_update(Scope *s, Node *x, Node *update, Bounds bounds);
Node *bz_concatenate(Scope *s, Nodes parts, int axis);

/* ---- Indexing, as mlx_gather and mlx_scatter. An index out of range fails at evaluation. ---- */

enum { WHOLE_AXIS = -1 }; /* As a block size: the axis's extent, whatever it is. */

Node *bz_gather(Scope *s, Node *x, Nodes indices, Ints axes, Ints block);
/* `updates` has the indices' rank plus x's; its leading axes broadcast with the indices. */
Node *bz_scatter(Scope *s, Combine combine, Node *x, Nodes indices, Ints axes, Node *updates);
/* A scatter that adds, in any dtype. */
Node *bz_scatter_sum(Scope *s, Node *x, Nodes indices, Ints axes, Node *updates);

/* ---- Along axes ---- */

#define KEEP_DIMS true
#define DROP_DIMS false

/* These keep the dtype, and take every dtype but complex64. Half types accumulate in float32. */
Node *bz_reduce(Scope *s, Combine combine, Node *x, Ints axes, bool keepdims);
Node *bz_scan(Scope *s, Combine combine, Node *x, int axis, bool reverse, bool inclusive);
/* uint32 positions, for every dtype. `combine` is COMBINE_MAX or COMBINE_MIN. The first NaN wins. */
Node *bz_arg_reduce(Scope *s, Combine combine, Node *x, int axis, bool keepdims);

/* ---- Order: ascending and stable, with NaN last. Positions are uint32. ---- */

Node *bz_sort(Scope *s, Node *x, int axis);
Node *bz_argsort(Scope *s, Node *x, int axis);
/* Element `kth` goes where a sort would put it, and each of the others to the same side of it. */
Node *bz_partition(Scope *s, Node *x, int kth, int axis);
Node *bz_argpartition(Scope *s, Node *x, int kth, int axis);
Node *bz_searchsorted(Scope *s, Node *sorted, Node *values, bool after_equals);

/* ---- Others ---- */

/* Both have rank 2 or more and a real float dtype; batch axes broadcast. */
Node *bz_batched_matmul(Scope *s, Node *a, Node *b);
/* mlx_segmented_mm. Pins segments that have more than two axes. */
Node *bz_segmented_matmul(Scope *s, Node *a, Node *b, Node *segments);
/* Along the last axis, which it pins. A null scale makes it orthonormal. */
Node *bz_hadamard(Scope *s, Node *x, const float *scale);
/* `count` values from `start`, `step` apart. Any dtype but bool and complex64. */
Node *bz_sequence(Scope *s, Dtype dtype, double start, double step, int count);
/* From uint32 keys of shape (..., 2), Threefry words as an array of shape (..., shape). `dtype` is uint8, 16 or 32. */
Node *bz_threefry(Scope *s, Node *keys, Dtype dtype, Ints shape);
