/* What the samplers share.
 *
 * MLX makes each draw from one 32-bit word, in float32. Where that gives the wrong distribution, a sampler has a second
 * method. Parameters are arrays, so both methods are computed and each element selects its own. A method is left out if
 * constant parameters show that no element selects it, which changes no bits. */
#pragma once

#include "ops/ops.h"
#include "ops/random/random.h"

/* The most outcomes that a float32 draw tells apart evenly: each gets at least 64 of its 2^24 levels. */
enum { MOST_FLOAT32_OUTCOMES = 1 << 18 };

/* Random uint32 words. Place 0 gives the key's own words. Each later place gives independent ones, for a draw's lower
 * bits. */
Node *bz_random_words(Scope *s, Node *key, Ints shape, int place);
/* On [0, 1). A float64 draw has 53 random bits. */
Node *bz_unit_uniform(Scope *s, Node *key, Ints shape, Dtype dtype);
/* low + (high - low) u, rounded as in MLX, so it may equal `high`. */
Node *bz_interpolate(Scope *s, Node *low, Node *high, Node *u);
/* Standard Gumbel noise in float32, from uint32 words. The `refined` highest of its 2^24 levels use the whole word. */
Node *bz_gumbel_noise(Scope *s, Node *words, double refined);

/* Checks that `draw` has `shape`. Parameters are not broadcast first, which saves work, so they might have enlarged
 * it. */
Node *bz_fitted(Scope *s, Node *draw, Ints shape);
/* The value of a real scalar that is known as the op is built, and otherwise NaN. */
double bz_known_value(const Node *x);
/* The largest value below 1. */
static inline double bz_below_one(Dtype dtype) {
  return 1 - (dtype == BZ_F16 ? 0x1p-11 : dtype == BZ_BF16 ? 0x1p-8 : dtype == BZ_F32 ? 0x1p-24 : 0x1p-53);
}
