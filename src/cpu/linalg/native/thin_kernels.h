/* QR of a tall matrix whose rows would fill too little of a strip, so it is stored by columns, padded with zeros.
 * `spare` holds the reflectors v, and `copy` a double t for each, such that the reflection is I - t v v'. precision.h
 * includes this once for each precision. */

/* Summing in blocks keeps it accurate. `count` is even. */
static double NAME(long_dot)(const Vector *x, const Vector *y, int64_t count) {
  enum { BLOCK = 128 };
  double total = 0;
  for (int64_t i = 0; i < count;) {
    Vector even = {0}, odd = {0};
    for (int64_t end = MIN(i + BLOCK, count); i < end; i += 2) {
      even = MULTIPLY_ADD(x[i], y[i], even);
      odd = MULTIPLY_ADD(x[i + 1], y[i + 1], odd);
    }
    even += odd;
    for (int lane = 0; lane < ITEMS; lane++) total += even[lane];
  }
  return total;
}

static void NAME(reflect_column)(Vector *restrict x, const Vector *restrict v, int64_t count, double scale) {
  Vector along = SPLAT(-scale * NAME(long_dot)(x, v, count));
  for (int64_t i = 0; i < count; i++) x[i] = MULTIPLY_ADD(along, v[i], x[i]);
}

static Matrix NAME(by_columns)(const Worker *w, char *data) {
  return (Matrix){data, w->dtype, w->m, w->n, 1, bz_round_up(w->m, WIDTH)};
}

/* Each column is scaled so that its largest entry is near 1, which leaves Q as it is. */
static bool NAME(thin_qr)(const Worker *w, Matrix r) {
  Matrix a = NAME(by_columns)(w, w->spare);
  int64_t step = a.column_stride / ITEMS;
  Vector *columns = (Vector *)w->spare;
  double *scales = (double *)w->copy;
  for (int c = 1; c <= w->n; c++) memset(columns + c * step - STRIP_VECTORS, 0, STRIP_BYTES);
  bz_copy_items(a, w->in[0]);
  for (int c = 0; c < w->n; c++) {
    Vector *column = columns + c * step;
    Real *v = (Real *)column, unit = NAME(normalize_whole)(column, step);
    for (int p = 0; p < c; p++) NAME(reflect_column)(column, columns + p * step, step, scales[p]);
    Real top[THIN_COLUMNS] = {0};
    for (int i = 0; i <= c; i++) top[i] = v[i], v[i] = 0;
    double squares = NAME(long_dot)(column, column, step), first = top[c];
    scales[c] = 0;
    if (!isfinite(squares)) return false;
    if (squares >= NEGLIGIBLE * NEGLIGIBLE) {
      top[c] = (Real)-copysign(sqrt(first * first + squares), first);
      v[c] = (Real)first - top[c];
      scales[c] = 2 / ((double)v[c] * v[c] + squares);
    }
    for (int i = 0; i < w->n; i++) ((Real *)r.data)[i * r.row_stride + c * r.column_stride] = top[i] * unit;
  }
  return bz_all_finite(r.data, w->dtype, w->n * w->n);
}

static void NAME(thin_q)(const Worker *w, Matrix result, Matrix corner) {
  Matrix q = NAME(by_columns)(w, w->work), top = q;
  int64_t step = q.column_stride / ITEMS;
  memset(w->work, 0, (size_t)(w->n * step) * sizeof(Vector));
  top.rows = w->n;
  if (corner.columns) bz_copy_items(top, corner);
  for (int c = 0; c < w->n; c++) {
    Vector *column = (Vector *)w->work + c * step;
    if (!corner.columns) ((Real *)column)[c] = 1;
    for (int p = corner.columns ? w->n - 1 : c; p >= 0; p--)
      NAME(reflect_column)(column, (Vector *)w->spare + p * step, step, ((double *)w->copy)[p]);
  }
  bz_copy_items(result, q);
}
