/* Scans. Floats run in double precision, so that a long sum of float32 stays accurate. */
#include "cpu/lines.h"

#include <math.h>

static double add_logs(double a, double b) {
  if (a == b) return a + M_LN2; /* Equal infinities too. */
  return (a > b ? a : b) + log1p(exp(-fabs(a - b)));
}

static inline double next_real(Combine combine, double total, double x) {
  switch (combine) {
  case COMBINE_SUM: return total + x;
  case COMBINE_PROD: return total * x;
  case COMBINE_MAX: return isnan(total) || total > x ? total : x;
  case COMBINE_MIN: return isnan(total) || total < x ? total : x;
  default: return add_logs(total, x);
  }
}

/* Flipping `sign` orders signed values as unsigned ones. */
static inline uint64_t next_integer(Combine combine, uint64_t total, uint64_t x, uint64_t sign) {
  if (combine == COMBINE_SUM) return total + x;
  if (combine == COMBINE_PROD) return total * x;
  return ((total ^ sign) > (x ^ sign)) == (combine == COMBINE_MAX) ? total : x;
}

static void scan_reals(Line l) {
  uint64_t identity = bz_identity(l.along.combine, l.dtype);
  double total = bz_read_double(&identity, l.dtype);
  for (int64_t i = 0; i < l.length; i++) {
    double x = l.dtype == BZ_F32 ? ((const float *)l.in)[i * l.in_step] : ((const double *)l.in)[i * l.in_step];
    double before = total;
    total = next_real(l.along.combine, total, x);
    if (l.dtype == BZ_F32)
      ((float *)l.out)[i * l.out_step] = (float)(l.along.inclusive ? total : before);
    else
      ((double *)l.out)[i * l.out_step] = l.along.inclusive ? total : before;
  }
}

static void scan_integers(Line l) {
  bool wide = bz_itemsize(l.dtype) == 8;
  uint64_t total = bz_identity(l.along.combine, l.dtype), sign = (uint64_t)bz_is_signed(l.dtype) << (wide ? 63 : 31);
  for (int64_t i = 0; i < l.length; i++) {
    uint64_t x = wide ? ((const uint64_t *)l.in)[i * l.in_step] : ((const uint32_t *)l.in)[i * l.in_step];
    uint64_t before = total;
    total = next_integer(l.along.combine, total, x, sign);
    if (wide)
      ((uint64_t *)l.out)[i * l.out_step] = l.along.inclusive ? total : before;
    else
      ((uint32_t *)l.out)[i * l.out_step] = (uint32_t)(l.along.inclusive ? total : before);
  }
}

static void scan_line(Line l) {
  if (l.along.reverse) {
    l.in += (l.length - 1) * l.in_step * bz_itemsize(l.dtype);
    l.out += (l.length - 1) * l.out_step * bz_itemsize(l.dtype);
    l.in_step = -l.in_step;
    l.out_step = -l.out_step;
  }
  (bz_is_float(l.dtype) ? scan_reals : scan_integers)(l);
}

Error *bz_run_scan(const Invocation *run) { return bz_for_each_line(run, scan_line, 0, 8); }
