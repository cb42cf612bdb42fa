/* Keys and values that a mask hides from a query may be junk, as in a padded batch or the unused part of a cache. A
 * weight of 0 is not enough to keep junk out, since 0 times NaN is NaN. So attention counts a hidden key or value that
 * is junk as 0. */
#pragma once

#include <math.h>
#include <stdbool.h>

/* An additive mask hides a key with a term of this or less. Programs use -inf, the lowest float, -1e9 and -1e4. */
#define BZ_HIDING_TERM (-0x1p13f)

/* Junk is NaN, or larger than this, so that a score or a sum of such items may overflow. */
#define BZ_JUNK_ABOVE 0x1p64f

static inline bool bz_is_junk(float x) { return !(fabsf(x) <= BZ_JUNK_ABOVE); }
