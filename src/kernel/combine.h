/* The ways in which reductions, scans and scatters merge two values. */
#pragma once

#include "base/dtype.h"

typedef enum {
  COMBINE_SUM,  /* On bool: or. */
  COMBINE_PROD, /* On bool: and. */
  COMBINE_MAX,  /* Max and min propagate NaN. */
  COMBINE_MIN,
  COMBINE_LOGADDEXP, /* Scans only. */
  COMBINE_REPLACE,   /* Scatters only. */
} Combine;

/* The identity of the operation, such as 0 for a sum, as an item of `dtype` in the low bytes of the result. */
uint64_t bz_identity(Combine combine, Dtype dtype);
