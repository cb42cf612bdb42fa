/* Choosing among classes, and shuffling. */
#include "ops/random/parts.h"

/* ---- Classes ---- */

/* One distribution: each draw looks a uniform number up among the running sums of the weights. */
static Node *by_search(Scope *s, Node *key, Node *logits, Ints shape) {
  logits = bz_to_wide_float(s, bz_ravel(s, logits));
  int classes = bz_dim(s, logits, 0);
  Dtype dtype = classes > MOST_FLOAT32_OUTCOMES ? BZ_F64 : BZ_F32;
  Node *peak = bz_max(s, logits, INTS(0), DROP_DIMS),
       *weights = bz_exp(s, bz_astype(s, bz_sub(s, logits, peak), BZ_F32));
  weights = bz_replaced_where(s, bz_equal(s, logits, peak), 1, weights); /* The peak may be infinite. */
  Node *sums = bz_scan(s, COMBINE_SUM, bz_astype(s, weights, dtype), 0, false, true);
  Node *targets = bz_mul(s, bz_unit_uniform(s, key, shape, dtype), bz_max(s, sums, INTS(0), DROP_DIMS));
  return bz_minimum(s, bz_searchsorted(s, sums, targets, true), bz_int_scalar(s, BZ_U32, classes - 1));
}

/* Noise that is added to large logits is rounded away, so large logits first have their peak subtracted. */
static Node *leveled(Scope *s, Node *logits, int axis) {
  logits = bz_to_wide_float(s, logits);
  Node *peak = bz_max(s, logits, INTS(axis), KEEP_DIMS);
  Node *is_large = bz_logical_and(s, bz_less(s, bz_scalar_like(s, peak, 1024), bz_abs(s, peak)), bz_isfinite(s, peak));
  return bz_sub(s, logits, bz_zero_unless(s, is_large, peak));
}

/* The Gumbel-max trick: the largest of the perturbed logits is distributed as their softmax. With very many classes
 * the winner's noise is always among the highest levels, where a tie would favour the earlier class. */
static Node *by_noise(Scope *s, Node *key, Node *logits, int axis, const Shape *noise_shape) {
  if (bz_failed(s)) return bz_poison();
  double refined = noise_shape->dim[axis] > MOST_FLOAT32_OUTCOMES ? 1 << 12 : 1;
  Node *noise = bz_gumbel_noise(s, bz_random_words(s, key, bz_ints(noise_shape), 0), refined);
  Node *perturbed = bz_add(s, noise, leveled(s, logits, axis - noise_shape->rank));
  return bz_arg_reduce(s, COMBINE_MAX, perturbed, axis, DROP_DIMS);
}

/* The logits' axes, less the axis of classes, are the last axes of `shape`. The method is chosen as in MLX, since the
 * same key must give the same draws. */
Node *bz_random_categorical_shape(Scope *s, Node *key, Node *logits, int axis, Ints shape) {
  int classes = bz_dim(s, logits, axis), new_axes = shape.n - (logits->rank - 1);
  if (!bz_check_shape(s, shape)) return bz_poison();
  if (new_axes < 0)
    return bz_fail(s, "shape %s has too few axes for logits of shape %s", bz_ints_text(s, shape),
                   bz_shape_text(s, logits));
  if (shape.n && classes && bz_size(s, logits) == classes) return by_search(s, key, logits, shape);
  axis = bz_axis(s, axis, logits->rank) + new_axes;
  Shape noise_shape = bz_shape_from(shape);
  bz_shape_insert(s, &noise_shape, axis, classes);
  return bz_fitted(s, by_noise(s, key, logits, axis, &noise_shape), shape);
}

static Shape batch_shape(Scope *s, Node *logits, int axis) {
  Shape shape = {0};
  for (int i = 0; i < logits->rank; i++)
    if (i != axis) bz_shape_append(s, &shape, bz_dim(s, logits, i));
  return shape;
}

Node *bz_random_categorical(Scope *s, Node *key, Node *logits, int axis) {
  Shape shape = batch_shape(s, logits, bz_axis(s, axis, logits->rank));
  return bz_random_categorical_shape(s, key, logits, axis, bz_ints(&shape));
}

Node *bz_random_categorical_samples(Scope *s, Node *key, Node *logits, int axis, int count) {
  axis = bz_axis(s, axis, logits->rank);
  Shape shape = batch_shape(s, logits, axis);
  bz_shape_append(s, &shape, count);
  return bz_random_categorical_shape(s, key, bz_expand_dims(s, logits, INTS(-1)), axis, bz_ints(&shape));
}

/* ---- Shuffles ---- */

/* A shuffle sorts random words, and equal words stay in order. Up to this length such pairs are too few to show as a
 * bias. */
enum { LONGEST_BY_ONE_WORD = 1 << 20 };

Node *bz_random_order(Scope *s, Node *key, int count) {
  Node *ranks = bz_random_words(s, key, INTS(count), 0);
  if (count > LONGEST_BY_ONE_WORD) {
    Node *upper = bz_left_shift(s, bz_astype(s, ranks, BZ_U64), bz_int_scalar(s, BZ_U64, 32));
    ranks = bz_bitwise_or(s, upper, bz_random_words(s, key, INTS(count), 1));
  }
  return bz_argsort(s, ranks, 0);
}

Node *bz_random_permutation(Scope *s, Node *key, Node *x, int axis) {
  return bz_take(s, x, bz_random_order(s, key, bz_dim(s, x, axis)), axis);
}
