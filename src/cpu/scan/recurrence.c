/* The linear recurrence y[0] = 0, y[i + 1] = a[i] y[i] + b[i], of which the derivatives of scans are made. */
#include "cpu/lines.h"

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
