/* The compositions of primitives, which take their derivatives and their batching from their parts.
 *
 * An op "pins" an extent when it reads it under a shapeless trace, so that a call with another extent traces again.
 * Unless a comment says that an op pins, it adapts to new extents. */
#pragma once

#include "prims/prims.h"

/* ---- Creation ---- */

Node *bz_full(Scope *s, Ints shape, Node *fill, Dtype dtype);
Node *bz_full_like(Scope *s, Node *like, Node *fill, Dtype dtype);
Node *bz_ones_like(Scope *s, Node *like);
Node *bz_arange(Scope *s, double start, double stop, double step, Dtype dtype);
Node *bz_linspace(Scope *s, double start, double stop, int count, bool endpoint, Dtype dtype);
typedef enum { WINDOW_BARTLETT, WINDOW_BLACKMAN, WINDOW_HAMMING, WINDOW_HANNING } Taper;
Node *bz_window(Scope *s, Taper taper, int count);
/* `indexing` is "ij", or "xy", which swaps the first two axes. */
Nodes bz_meshgrid(Scope *s, Nodes coordinates, bool sparse, const char *indexing);
/* Diagonal `k` lies that many columns to the right of the main one. */
Node *bz_eye(Scope *s, int rows, int columns, int k, Dtype dtype);
Node *bz_tri(Scope *s, int rows, int columns, int k, Dtype dtype);
Node *bz_tril(Scope *s, Node *x, int k);
Node *bz_triu(Scope *s, Node *x, int k);

/* ---- Diagonals, which pin the two axes of the matrix ---- */

/* The two axes are replaced by one, at the end. */
Node *bz_diagonal(Scope *s, Node *x, int k, int row_axis, int column_axis);
Node *bz_diagonal_sum(Scope *s, Node *x, int k, int row_axis, int column_axis, Dtype dtype); /* mlx_trace_axes */
/* A matrix's diagonal, or the matrix that has a vector for it. */
Node *bz_diag(Scope *s, Node *x, int k);

/* ---- Arithmetic and comparison ---- */

/* The element op that merges two values as `combine` does. */
Node *bz_combine(Scope *s, Combine combine, Node *a, Node *b);

Node *bz_reciprocal(Scope *s, Node *x);
Node *bz_conjugate(Scope *s, Node *x);
Node *bz_degrees(Scope *s, Node *x);
Node *bz_radians(Scope *s, Node *x);
Node *bz_floor_divide(Scope *s, Node *a, Node *b);
Nodes bz_divmod(Scope *s, Node *a, Node *b);
Node *bz_trunc(Scope *s, Node *x);
Node *bz_round(Scope *s, Node *x, int decimals);
Node *bz_clip(Scope *s, Node *x, Node *low, Node *high); /* One bound may be null. */

Node *bz_logical_xor(Scope *s, Node *a, Node *b);

Node *bz_isnan(Scope *s, Node *x);
Node *bz_isinf(Scope *s, Node *x);
Node *bz_isposinf(Scope *s, Node *x);
Node *bz_isneginf(Scope *s, Node *x);
Node *bz_isfinite(Scope *s, Node *x);
/* A null replacement for an infinity stands for the finite value of largest magnitude. */
Node *bz_nan_to_num(Scope *s, Node *x, float nan, const float *posinf, const float *neginf);

Node *bz_isclose(Scope *s, Node *a, Node *b, double rtol, double atol, bool equal_nan);
Node *bz_allclose(Scope *s, Node *a, Node *b, double rtol, double atol, bool equal_nan);
Node *bz_array_equal(Scope *s, Node *a, Node *b, bool equal_nan); /* Pins. */

/* ---- Reductions and scans, for every dtype, with MLX's result types ---- */

/* A complex product pins the axes that it runs along, as does every complex scan but the sum. */
Node *bz_sum(Scope *s, Node *x, Ints axes, bool keepdims);
Node *bz_prod(Scope *s, Node *x, Ints axes, bool keepdims);
Node *bz_max(Scope *s, Node *x, Ints axes, bool keepdims);
Node *bz_min(Scope *s, Node *x, Ints axes, bool keepdims);
Node *bz_all(Scope *s, Node *x, Ints axes, bool keepdims);
Node *bz_any(Scope *s, Node *x, Ints axes, bool keepdims);
Node *bz_count_nonzero(Scope *s, Node *x, Ints axes, bool keepdims);
Node *bz_mean(Scope *s, Node *x, Ints axes, bool keepdims);
/* The mean of float32 or float64, with no guard: it is infinite where the sum overflows. */
Node *bz_plain_mean(Scope *s, Node *x, Ints axes, bool keepdims);
Node *bz_var(Scope *s, Node *x, Ints axes, bool keepdims, int ddof);
Node *bz_std(Scope *s, Node *x, Ints axes, bool keepdims, int ddof);
Node *bz_euclidean_norm(Scope *s, Node *x, Ints axes, bool keepdims);
/* A divisor that brings numbers of this `size` to where sums of their `power`th powers neither overflow nor underflow.
 * It is 1 for ordinary sizes, and derivatives treat it as a constant. */
Node *bz_excess(Scope *s, Node *size, double power);
Node *bz_logsumexp(Scope *s, Node *x, Ints axes, bool keepdims);
Node *bz_softmax(Scope *s, Node *x, Ints axes);
Node *bz_accumulate(Scope *s, Combine combine, Node *x, int axis, bool reverse, bool inclusive);
Node *bz_diff(Scope *s, Node *x, int order, int axis); /* Pins that axis. */

/* ---- Order ---- */

/* The position of the largest or smallest element, counted in row-major order. */
Node *bz_arg_reduce_all(Scope *s, Combine combine, Node *x, bool keepdims);
/* These pin the axes that they run along. */
Node *bz_topk(Scope *s, Node *x, int k, int axis);
Node *bz_median(Scope *s, Node *x, Ints axes, bool keepdims);
/* braze_unique_sized, which pins. `fill` may be null. */
Nodes bz_unique_sized(Scope *s, Node *x, int size, Node *fill);

/* ---- Shapes ---- */

static inline Node *bz_ravel(Scope *s, Node *x) { return bz_flatten(s, x, 0, -1); }
Node *bz_reverse_axes(Scope *s, Node *x);
#define TO_FRONT true
#define TO_BACK false
/* Moves the axes to one end, in the order given. */
Node *bz_move_axes(Scope *s, Node *x, Ints axes, bool to_front);
/* Adds leading axes, or drops leading axes of extent 1, until `x` has `rank` of them. */
Node *bz_with_rank(Scope *s, Node *x, int rank);
/* Broadcasts `x` to exactly the shape of `like`. */
Node *bz_broadcast_onto(Scope *s, Node *x, Node *like);
/* Broadcasts to `extents`, in which SAME_EXTENT stands for that of `like` and does not pin it. */
enum { SAME_EXTENT = -1 };
Node *bz_broadcast_around(Scope *s, Node *x, Node *like, Ints extents);
Nodes bz_broadcast_arrays(Scope *s, Nodes arrays);
Node *bz_atleast_1d(Scope *s, Node *x);
Node *bz_atleast_2d(Scope *s, Node *x);
Node *bz_atleast_3d(Scope *s, Node *x);
Node *bz_stack(Scope *s, Nodes parts, int axis);
Node *bz_concatenate_flat(Scope *s, Nodes parts);

/* These pin. */
Node *bz_squeeze_all(Scope *s, Node *x);
Node *bz_unflatten(Scope *s, Node *x, int axis, Ints shape);
Node *bz_repeat(Scope *s, Node *x, int repeats, int axis);
Node *bz_tile(Scope *s, Node *x, Ints repeats);
Node *bz_roll(Scope *s, Node *x, Ints shifts, Ints axes);     /* A shift for each axis. */
Node *bz_roll_axis(Scope *s, Node *x, Ints shifts, int axis); /* By the sum of the shifts. */
Node *bz_flip_axes(Scope *s, Node *x, Ints axes);             /* An axis that is named twice is reversed once. */
Nodes bz_unstack(Scope *s, Node *x, int axis);
Nodes bz_split(Scope *s, Node *x, int count, int axis);
Nodes bz_split_at(Scope *s, Node *x, Ints cuts, int axis);

/* ---- Padding, which pins ---- */

/* `mode` is one of NumPy's: "constant", which alone uses `fill`, "edge", "reflect", "symmetric" or "wrap". */
Node *bz_pad(Scope *s, Node *x, Ints axes, Ints before, Ints after, Node *fill, const char *mode);
Node *bz_pad_evenly(Scope *s, Node *x, int width, Node *fill, const char *mode);

/* ---- Indexing ---- */

Node *bz_take(Scope *s, Node *x, Node *indices, int axis);
Node *bz_take_along_axis(Scope *s, Node *x, Node *indices, int axis);
Node *bz_scatter_along_axis(Scope *s, Combine combine, Node *x, Node *indices, Node *values, int axis);
/* bz_scatter, with the ways of combining complex numbers that it lacks. */
Node *bz_scatter_combine(Scope *s, Combine combine, Node *x, Nodes indices, Ints axes, Node *updates);

/* These pin. `start` holds one integer for each of `axes`. */
Node *bz_slice_combine(Scope *s, Combine combine, Node *x, Node *update, Bounds bounds);
Node *bz_dynamic_slice(Scope *s, Node *x, Node *start, Ints axes, Ints extents);
Node *bz_dynamic_slice_update(Scope *s, Node *x, Node *update, Node *start, Ints axes);
/* Fails the scope unless `mask` is bool and has the shape of the leading axes of `x`. */
bool bz_check_mask(Scope *s, Node *x, Node *mask);
Node *bz_masked_scatter(Scope *s, Node *x, Node *mask, Node *source);

/* ---- Matrix products ---- */

Node *bz_matmul(Scope *s, Node *a, Node *b);
Node *bz_addmm(Scope *s, Node *c, Node *a, Node *b, float alpha, float beta); /* alpha a b + beta c */

/* Any of them may be null. */
typedef struct {
  Node *out, *left, *right;
} BlockMasks;

/* Pins. */
Node *bz_block_masked_matmul(Scope *s, Node *a, Node *b, int block_size, BlockMasks masks);

/* ---- Products of any rank and dtype ---- */

/* From the axes (batch, left, summed) and (batch, summed, right) to (batch, left, right). Shared axes broadcast. */
Node *bz_contract(Scope *s, Node *a, Node *b, int batch_rank, int summed_rank);
Node *bz_einsum(Scope *s, const char *subscripts, Nodes operands); /* Pins the axes of a repeated label. */
/* The order in which bz_einsum contracts its operands, and what that costs. */
typedef struct {
  Ints steps;                  /* As braze_einsum_path gives them. */
  int loops, ordered_loops;    /* In the whole expression as one loop nest, and in the deepest step. */
  double terms, ordered_terms; /* In that nest, and in all the steps. */
} EinsumPath;
EinsumPath bz_einsum_path(Scope *s, const char *subscripts, Nodes operands);
Node *bz_outer(Scope *s, Node *a, Node *b);
Node *bz_kron(Scope *s, Node *a, Node *b);

/* These pin the axes that they sum over. */
Node *bz_tensordot(Scope *s, Node *a, Node *b, Ints a_axes, Ints b_axes);
Node *bz_tensordot_last(Scope *s, Node *a, Node *b, int count); /* The last axes of `a` with the first of `b`. */
Node *bz_inner(Scope *s, Node *a, Node *b);
Node *bz_vecdot(Scope *s, Node *a, Node *b, int axis);
/* `mode` is one of NumPy's: "full", "same" or "valid". */
Node *bz_convolve_vectors(Scope *s, Node *a, Node *b, const char *mode);
