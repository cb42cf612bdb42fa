#include "kernel/combine.h"

#include <math.h>

static uint64_t highest_integer(Dtype dtype) {
  if (dtype == BZ_BOOL) return 1;
  return UINT64_MAX >> (64 - 8 * bz_itemsize(dtype) + bz_is_signed(dtype));
}

uint64_t bz_identity(Combine combine, Dtype dtype) {
  uint64_t bits = 0;
  if (combine == COMBINE_SUM) return bits;
  if (combine == COMBINE_PROD)
    bz_write_int(&bits, dtype, 1);
  else if (bz_is_inexact(dtype))
    bz_write_double(&bits, dtype, combine == COMBINE_MIN ? INFINITY : -INFINITY);
  else if (combine == COMBINE_MIN)
    bits = highest_integer(dtype);
  else if (bz_is_signed(dtype))
    bits = highest_integer(dtype) + 1;
  return bits;
}
