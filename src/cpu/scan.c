/* Cumulative sums, products, extremes and logaddexp. Floats accumulate in double precision, so that a long sum of
 * float32 stays accurate. */
#include "cpu/lines.h"
#include "cpu/simd/template.h"

#include <math.h>

/* Along an outer axis, this many adjacent lines are scanned together, so that each cache line is loaded once. */
enum { WIDEST = 256 };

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

/* This and scan_integers are always inlined, so that a width of 1 keeps its total in a register. */
TEMPLATE void scan_reals(Line l, int width, double *totals) {
  uint64_t identity = bz_identity(l.along.combine, l.dtype);
  for (int c = 0; c < width; c++) totals[c] = bz_read_double(&identity, l.dtype);
  for (int64_t i = 0; i < l.length; i++)
    for (int c = 0; c < width; c++) {
      int64_t from = i * l.in_step + c, to = i * l.out_step + c;
      double before = totals[c], x = l.dtype == BZ_F32 ? ((const float *)l.in)[from] : ((const double *)l.in)[from];
      totals[c] = next_real(l.along.combine, before, x);
      if (l.dtype == BZ_F32)
        ((float *)l.out)[to] = (float)(l.along.inclusive ? totals[c] : before);
      else
        ((double *)l.out)[to] = l.along.inclusive ? totals[c] : before;
    }
}

TEMPLATE void scan_integers(Line l, int width, uint64_t *totals) {
  bool wide = bz_itemsize(l.dtype) == 8;
  uint64_t sign = (uint64_t)bz_is_signed(l.dtype) << (wide ? 63 : 31);
  for (int c = 0; c < width; c++) totals[c] = bz_identity(l.along.combine, l.dtype);
  for (int64_t i = 0; i < l.length; i++)
    for (int c = 0; c < width; c++) {
      int64_t from = i * l.in_step + c, to = i * l.out_step + c;
      uint64_t before = totals[c], x = wide ? ((const uint64_t *)l.in)[from] : ((const uint32_t *)l.in)[from];
      totals[c] = next_integer(l.along.combine, before, x, sign);
      if (wide)
        ((uint64_t *)l.out)[to] = l.along.inclusive ? totals[c] : before;
      else
        ((uint32_t *)l.out)[to] = (uint32_t)(l.along.inclusive ? totals[c] : before);
    }
}

static Line in_running_order(Line l) {
  if (!l.along.reverse) return l;
  int64_t back = (l.length - 1) * bz_itemsize(l.dtype);
  l.in += back * l.in_step;
  l.last += back * l.last_step;
  l.out += back * l.out_step;
  l.in_step = -l.in_step;
  l.last_step = -l.last_step;
  l.out_step = -l.out_step;
  return l;
}

static void scan_lines(Line l) {
  l = in_running_order(l);
  double real, reals[WIDEST];
  uint64_t integer, integers[WIDEST];
  if (bz_is_float(l.dtype) && l.width == 1)
    scan_reals(l, 1, &real);
  else if (bz_is_float(l.dtype))
    scan_reals(l, l.width, reals);
  else if (l.width == 1)
    scan_integers(l, 1, &integer);
  else
    scan_integers(l, l.width, integers);
}

Error *bz_run_scan(const Invocation *run) {
  return bz_for_each_line(run, (LineVisitor){scan_lines, .cost = 8, .widest = WIDEST});
}

/* The linear recurrence y[0] = 0, y[i + 1] = a[i] y[i] + b[i]. */
static void run_recurrence(Line l) {
  l = in_running_order(l);
  const double *a = (const double *)l.in, *b = (const double *)l.last;
  double y = 0;
  for (int64_t i = 0; i < l.length; i++) {
    ((double *)l.out)[i * l.out_step] = y;
    y = (i ? a[i * l.in_step] * y : 0) + b[i * l.last_step]; /* a[0] is ignored, even if it is infinite. */
  }
}

Error *bz_run_recurrence(const Invocation *run) {
  return bz_for_each_line(run, (LineVisitor){run_recurrence, .cost = 8, .widest = 1});
}
