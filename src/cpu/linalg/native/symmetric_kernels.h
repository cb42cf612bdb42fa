/* The eigenproblem of one symmetric matrix that fits the cache: Householder reduction to tridiagonal form, and then the
 * implicit QL method, or bisection if only the values are wanted. Rows are padded with zeros to whole strips.
 * precision.h includes this once for each precision. */

/* The matrix is scaled so that its largest entry is near 1. An entry below this is then taken for 0. */
#define NEGLIGIBLE ((double)LIMIT(EPSILON) * LIMIT(EPSILON))

/* Divides all the items by one power of two, which it gives, so that the largest is near 1. */
static Real NAME(normalize_whole)(Vector *a, int64_t count) {
  Vector units = NAME(unit_of)(a, count);
  Real unit = 0;
  for (int lane = 0; lane < ITEMS; lane++) unit = MAX(unit, units[lane]);
  for (int64_t i = 0; i < count; i++) a[i] /= unit;
  return unit;
}

/* ---- Reflectors. `step` counts vectors, and a reflector of `count` entries is 0 from there to the end of a strip.
 * ---- */

/* sums = scale v' A, for A's leading square. */
static void NAME(combine_rows)(Vector *sums, const Vector *a, int step, const Real *v, int count, Real scale) {
  for (int j = 0; j * ITEMS < count; j += STRIP_VECTORS) {
    Vector part[4][STRIP_VECTORS] = {0};
    for (int i = 0; i < count; i += 4)
      UNROLLED for (int k = 0; k < 4; k++) EACH_VECTOR(c) part[k][c] =
          MULTIPLY_ADD(SPLAT(v[i + k]), a[(i + k) * step + j + c], part[k][c]);
    EACH_VECTOR(c) sums[j + c] = scale * ((part[0][c] + part[1][c]) + (part[2][c] + part[3][c]));
  }
  for (int j = count; j % WIDTH; j++) ((Real *)sums)[j] = 0;
}

/* A -= v w', and if it is to stay symmetric, also w v'. */
TEMPLATE void NAME(subtract_outer)(Vector *restrict a, int step, const Vector *v, const Vector *w, int count,
                                   bool is_symmetric) {
  for (int i = 0; i < count; i++, a += step) {
    Vector of_w = SPLAT(-((const Real *)v)[i]), of_v = SPLAT(-((const Real *)w)[i]);
    for (int j = 0; j * ITEMS < count; j += STRIP_VECTORS) EACH_VECTOR(c) {
        Vector x = MULTIPLY_ADD(of_w, w[j + c], a[j + c]);
        a[j + c] = is_symmetric ? MULTIPLY_ADD(of_v, v[j + c], x) : x;
      }
  }
}

static double NAME(wide_dot)(const Real *x, const Real *y, int count) {
  double even = 0, odd = 0;
  for (int i = 0; i + 1 < count; i += 2) even += (double)x[i] * y[i], odd += (double)x[i + 1] * y[i + 1];
  return even + odd + (count % 2 ? (double)x[count - 1] * y[count - 1] : 0);
}

/* A tridiagonal matrix. beside[i] joins rows i and i + 1. */
#define Band NAME(Band)
typedef struct {
  double *diagonal, *beside;
} Band;

/* Works from the last row up. Row i becomes the reflector for the rows above it, whose scale is scales[i]. */
static void NAME(reduce)(Vector *a, int step, int n, Band band, Real *scales, Vector *w) {
  for (int i = n - 1; i > 0; i--) {
    Real *v = (Real *)(a + i * step);
    double squares = NAME(wide_dot)(v, v, i - 1), last = v[i - 1];
    band.diagonal[i] = v[i];
    band.beside[i - 1] = last;
    scales[i] = 0;
    if (squares < NEGLIGIBLE * NEGLIGIBLE) continue;
    double image = band.beside[i - 1] = -copysign(sqrt(last * last + squares), last);
    for (int j = 0; j < i - 1; j++) v[j] /= (Real)(last - image);
    v[i - 1] = 1;
    for (int j = i; j % WIDTH; j++) v[j] = 0;
    scales[i] = (Real)((image - last) / image);
    NAME(combine_rows)(w, a, step, v, i, scales[i]);
    Real along = (Real)(NAME(wide_dot)((Real *)w, v, i) * scales[i] / 2);
    for (int j = 0; j * ITEMS < i; j++) w[j] -= along * ((Vector *)v)[j];
    NAME(subtract_outer)(a, step, (Vector *)v, w, i, true);
  }
  band.diagonal[0] = a[0][0];
  band.beside[n - 1] = 0;
}

/* `q` starts as zeros, and becomes the product of the reflectors. */
static void NAME(expand)(Vector *q, const Vector *reflectors, int step, int n, const Real *scales, Vector *w) {
  for (int i = 0; i < n; i++) {
    ((Real *)(q + i * step))[i] = 1;
    if (i == 0 || scales[i] == 0) continue;
    NAME(combine_rows)(w, q, step, (const Real *)(reflectors + i * step), i, scales[i]);
    NAME(subtract_outer)(q, step, reflectors + i * step, w, i, false);
  }
}

/* ---- The QL method. The rows of `vectors` have `length` vectors, which may be 0. ---- */

/* One sweep with Wilkinson's shift, from row `last` up to row `first`. The rotation of the vectors overlaps the scalar
 * recurrence, which is bound by latency. */
static void NAME(chase_bulge)(Band band, int first, int last, Vector *vectors, int step, int length) {
  double *d = band.diagonal, *e = band.beside, gap = (d[first + 1] - d[first]) / (2 * e[first]);
  double pivot = d[last] - d[first] + e[first] / (gap + copysign(sqrt(gap * gap + 1), gap));
  double sine = 1, cosine = 1, moved = 0;
  for (int i = last - 1; i >= first; i--) {
    double bulge = sine * e[i], kept = cosine * e[i], square = bulge * bulge + pivot * pivot;
    double size = square > 0x1p-900 ? sqrt(square) : hypot(bulge, pivot);
    if (i + 1 < last) e[i + 1] = size;
    sine = size > 0 ? bulge / size : 0;
    cosine = size > 0 ? pivot / size : 1;
    double lower = d[i + 1] - moved, turn = (d[i] - lower) * sine + 2 * kept * cosine;
    moved = sine * turn;
    d[i + 1] = lower + moved;
    pivot = cosine * turn - kept;
    Vector *x = vectors + i * step, *y = x + step, c = SPLAT(cosine), s = SPLAT(sine);
    for (int j = 0; j < length; j++) {
      Vector upper = x[j];
      x[j] = MULTIPLY_ADD(c, upper, -s * y[j]);
      y[j] = MULTIPLY_ADD(c, y[j], s * upper);
    }
  }
  d[first] -= moved;
  e[first] = pivot;
}

static bool NAME(splits_after)(Band band, int i) {
  double neighbours = fabs(band.diagonal[i]) + fabs(band.diagonal[i + 1]);
  return fabs(band.beside[i]) <= LIMIT(EPSILON) / 4 * neighbours + NEGLIGIBLE;
}

/* False if it does not converge within LAPACK's limit of 30 sweeps for each value. */
static bool NAME(diagonalize)(Band band, int n, Vector *vectors, int step, int length) {
  for (int first = 0, sweeps = 0; first < n - 1;) {
    int last = first;
    while (last < n - 1 && !NAME(splits_after)(band, last)) last++;
    band.beside[last] = 0;
    if (last == first)
      first++;
    else if (sweeps++ < 30 * n)
      NAME(chase_bulge)(band, first, last, vectors, step, length);
    else
      return false;
  }
  return true;
}

/* ---- Bisection, with an eigenvalue in each lane ---- */

/* So many vectors are bisected together, so that their divisions overlap. */
#define CHAINS 4

/* Maps the bits of a number to an integer of the same order, and back. */
TEMPLATE Mask NAME(ordinal)(Mask bits) { return bits ^ ((bits < 0) & ~(Mask)SPLAT(-0.0)); }

/* Finds the values from number `first` on, a bit at a time. As many values lie below x as the pivots of T - x I that
 * are negative (Sturm). A pivot of 0 makes the next one infinite, which keeps the count right. */
static void NAME(bisect)(Real *values, Band band, int n, int first) {
  Mask found[CHAINS], numbers[CHAINS], sign = (Mask)SPLAT(-0.0);
  for (int i = 0; i < CHAINS * ITEMS; i++) numbers[i / ITEMS][i % ITEMS] = first + i;
  for (int c = 0; c < CHAINS; c++) found[c] = sign;
  for (int bit = 8 * (int)sizeof(Real) - 1; bit >= 0; bit--) {
    Vector x[CHAINS], pivot[CHAINS];
    Mask below[CHAINS] = {0}, trial[CHAINS];
    UNROLLED for (int c = 0; c < CHAINS; c++) {
      trial[c] = found[c] ^ (Integer)((uint64_t)1 << bit);
      x[c] = (Vector)NAME(ordinal)(trial[c]);
      pivot[c] = SPLAT(1);
    }
    for (int i = n - 1; i >= 0; i--) {
      Real square = (Real)(band.beside[i] * band.beside[i]), diagonal = (Real)band.diagonal[i] + 0;
      UNROLLED for (int c = 0; c < CHAINS; c++) {
        pivot[c] = diagonal - x[c] - (square > NEGLIGIBLE * NEGLIGIBLE ? square / pivot[c] : SPLAT(0));
        below[c] -= (Mask)pivot[c] < 0;
      }
    }
    UNROLLED for (int c = 0; c < CHAINS; c++) found[c] = (Mask)SELECT(below[c] <= numbers[c], trial[c], found[c]);
  }
  for (int c = 0; c < CHAINS; c++) found[c] = NAME(ordinal)(found[c]);
  memcpy(values + first, found, (size_t)MIN(n - first, CHAINS * ITEMS) * sizeof(Real));
}

/* ---- The method ---- */

static void NAME(store_sorted)(const Worker *w, const double *values, const Vector *vectors, int step) {
  for (int i = 0, n = w->n; i < n; i++) {
    int64_t place = 0;
    for (int j = 0; j < n; j++) place += j < i ? values[j] <= values[i] : values[j] < values[i];
    ((Real *)w->out[0])[place] = (Real)values[i];
    if (w->problem.method == METHOD_EIGH)
      memcpy((Real *)w->out[1] + place * n, vectors + i * step, (size_t)n * sizeof(Real));
  }
}

static Outcome NAME(symmetric_eigh)(const Worker *w) {
  int n = w->n, rows = (int)bz_round_up(n, WIDTH), step = (int)bz_padded_row(n, WIDTH, ITEMS) / ITEMS;
  Vector *a = (Vector *)w->copy, *q = (Vector *)w->spare;
  Real *scales = (Real *)((Vector *)w->work + step);
  Band band = {(double *)w->rwork, (double *)w->rwork + n};
  Matrix square = {w->copy, w->dtype, n, n, (int64_t)step * ITEMS, 1};
  memset(a, 0, (size_t)(rows * step) * sizeof *a);
  bz_copy_items(square, w->problem.upper ? bz_transposed(w->in[0]) : w->in[0]);
  for (int64_t i = 0; i < n; i++)
    for (int64_t j = 0; j < i; j++) ((Real *)(a + j * step))[i] = ((Real *)(a + i * step))[j];
  if (NAME(any)(NAME(not_finite)(a, n * step))) return UNDEFINED;
  Real unit = NAME(normalize_whole)(a, n * step);

  NAME(reduce)(a, step, n, band, scales, (Vector *)w->work);
  Real *values = (Real *)w->out[0];
  int length = w->problem.method == METHOD_EIGH ? (int)bz_ceil_div(n, ITEMS) : 0;
  if (length) {
    memset(q, 0, (size_t)(rows * step) * sizeof *q);
    NAME(expand)(q, a, step, n, scales, (Vector *)w->work);
    bz_copy_items(square, (Matrix){w->spare, w->dtype, n, n, 1, square.row_stride});
  }
  if (!length && ITEMS >= (int)sizeof(Real)) { /* Bisection repays up to 8 bits for each lane. */
    for (int first = 0; first < n; first += CHAINS * ITEMS) NAME(bisect)(values, band, n, first);
  } else {
    if (!NAME(diagonalize)(band, n, a, step, length)) return UNCONVERGED;
    NAME(store_sorted)(w, band.diagonal, a, step);
  }
  for (int i = 0; i < n; i++) values[i] *= unit;
  return bz_all_finite(w->out[0], w->dtype, n) ? SOLVED : UNDEFINED;
}
