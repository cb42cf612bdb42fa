/* Methods for tiny matrices. Each entry is a vector, whose lanes belong to different matrices and never mix. No product
 * is fused, so every instruction set gives the same bits. precision.h includes this once for each precision. */

/* ---- Moving matrices in and out ---- */

TEMPLATE Mask NAME(not_finite)(const Vector *x, int64_t count) {
  Mask bad = {0};
#pragma GCC unroll 4
  for (int64_t i = 0; i < count; i++) bad |= (Mask)(x[i] - x[i]); /* NOLINT(misc-redundant-expression) */
  return (Vector)bad != 0;
}

TEMPLATE bool NAME(any)(Mask x) {
  Integer any = 0;
  for (int lane = 0; lane < ITEMS; lane++) any |= x[lane];
  return any;
}

static void NAME(fail_where)(LaneGroup *g, Mask failed, Outcome outcome) {
  if (!NAME(any)(failed)) return;
  for (int lane = 0; lane < g->count; lane++)
    if (failed[lane] && g->outcomes[lane] == SOLVED) g->outcomes[lane] = outcome;
}

/* Entries outside the triangle become 0. */
static void NAME(load_lanes)(Vector *to, const LaneGroup *g, int input, Triangle triangle) {
  Matrix x = g->shared->in[input];
  const char *const *from = g->in[input];
  for (int64_t i = 0; i < x.rows; i++)
    for (int64_t j = 0; j < x.columns; j++, to++) {
      Vector entry = {0};
      if (triangle == WHOLE || (triangle == LOWER ? j <= i : j >= i))
#pragma GCC unroll 16
        for (int lane = 0; lane < ITEMS; lane++)
          entry[lane] = ((const Real *)from[lane])[i * x.row_stride + j * x.column_stride];
      *to = entry;
    }
}

static Vector *NAME(load_finite)(LaneGroup *g, int input, Triangle triangle) {
  Vector *a = (Vector *)g->shared->spare;
  NAME(load_lanes)(a, g, input, triangle);
  NAME(fail_where)(g, NAME(not_finite)(a, g->shared->m * g->shared->n), UNDEFINED);
  return a;
}

static void NAME(store_lanes)(const LaneGroup *g, int result, const Vector *from, int count) {
  Real *to = (Real *)g->shared->out[result];
  for (int lane = 0; lane < g->count; lane++, to += count)
#pragma GCC unroll 4
    for (int i = 0; i < count; i++) to[i] = ((const Real *)from)[i * ITEMS + lane];
}

static void NAME(store_finite)(LaneGroup *g, int result, const Vector *from, int count, Outcome otherwise) {
  NAME(fail_where)(g, NAME(not_finite)(from, count), otherwise);
  NAME(store_lanes)(g, result, from, count);
}

TEMPLATE Vector NAME(root)(Vector x) {
  for (int lane = 0; lane < ITEMS; lane++) x[lane] = SQRT(x[lane]);
  return x;
}

TEMPLATE Vector NAME(larger)(Vector a, Vector b) { return SELECT(a > b, a, b); }

static void NAME(set_identity)(Vector *x, int n) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) x[i * n + j] = i == j ? SPLAT(1) : SPLAT(0);
}

/* ---- Elimination and substitution ---- */

TEMPLATE void NAME(exchange_where)(Vector *x, Vector *y, int count, Mask moves) {
  for (Mask *a = (Mask *)x, *b = (Mask *)y; count > 0; count--) {
    Mask difference = (*a ^ *b) & moves;
    *a++ ^= difference;
    *b++ ^= difference;
  }
}

/* In each lane, exchanges `row` with the later row that `others` names there. Among few rows, visiting all that follow
 * costs less than the branches that would be mispredicted. */
TEMPLATE void NAME(swap_lanes)(Vector *x, int rows, int columns, int row, Mask others) {
  enum { FEW_ROWS = 6 };
  uint64_t named = 0;
  if (rows <= FEW_ROWS)
    named = ((uint64_t)1 << rows) - ((uint64_t)1 << row);
  else
#pragma GCC unroll 16
    for (int lane = 0; lane < ITEMS; lane++) named |= (uint64_t)1 << others[lane];
  for (named &= ~((uint64_t)1 << row); named; named &= named - 1) {
    int other = __builtin_ctzll(named);
    NAME(exchange_where)(x + row * columns, x + other * columns, columns, others == other);
  }
}

TEMPLATE void NAME(subtract_multiple)(Vector *restrict to, Vector factor, const Vector *restrict from, int count) {
#pragma GCC unroll 2
  for (int j = 0; j < count; j++) to[j] -= factor * from[j];
}

/* Partial pivoting. A column of zeros is passed over. */
static void NAME(factor_lanes)(Vector *a, int m, int n, Mask *swaps) {
  for (int c = 0; c < MIN(m, n); c++) {
    Vector largest = MAGNITUDE(a[c * n + c]);
    Mask best = (Mask){0} + c;
    for (int i = c + 1; i < m; i++) {
      Vector size = MAGNITUDE(a[i * n + c]);
      best = (Mask)SELECT(size > largest, (Mask){0} + i, best);
      largest = NAME(larger)(size, largest);
    }
    swaps[c] = best;
    NAME(swap_lanes)(a, m, n, c, best);
    Vector *row = a + c * n + c, pivot = SELECT(*row == 0, SPLAT(1), *row);
    for (int i = 1; i < m - c; i++) NAME(subtract_multiple)(row + i * n + 1, row[i * n] /= pivot, row + 1, n - c - 1);
  }
}

static Mask NAME(zero_on_diagonal)(const Vector *a, int n) {
  Mask found = {0};
  for (int i = 0; i < n; i++) found |= a[i * (n + 1)] == 0;
  return found;
}

/* Finds `count` adjacent entries of row `i` of a solution, from rows `first` to `end`. */
TEMPLATE void NAME(substitute_row)(const Triangular *t, Vector *x, int columns, int i, int first, int end, int count) {
  const Vector *a = (const Vector *)t->data + i * (t->adjoint ? 1 : t->n);
  int across = t->adjoint ? t->n : 1;
  Vector rest[4];
  UNROLLED for (int c = 0; c < count; c++) rest[c] = x[i * columns + c];
  for (int j = first; j < end; j++)
    UNROLLED for (int c = 0; c < count; c++) rest[c] -= a[j * across] * x[j * columns + c];
  UNROLLED for (int c = 0; c < count; c++) x[i * columns + c] = t->unit ? rest[c] : rest[c] / a[i * across];
}

static void NAME(substitute_lanes)(Triangular t, Vector *x, int columns) {
  bool forward = (t.triangle == LOWER) != t.adjoint;
  for (int step = 0; step < t.n; step++) {
    int i = forward ? step : t.n - 1 - step, first = forward ? 0 : i + 1, c = 0;
    for (; c + 4 <= columns; c += 4) NAME(substitute_row)(&t, x + c, columns, i, first, first + step, 4);
    for (; c < columns; c++) NAME(substitute_row)(&t, x + c, columns, i, first, first + step, 1);
  }
}

static void NAME(solve_lanes)(const Vector *lu, const Mask *swaps, int n, bool adjoint, Vector *x, int columns) {
  Triangular lower = {(const char *)lu, n, LOWER, true, adjoint}, upper = {(const char *)lu, n, UPPER, false, adjoint};
  for (int i = 0; !adjoint && i < n; i++) NAME(swap_lanes)(x, n, columns, i, swaps[i]);
  NAME(substitute_lanes)(adjoint ? upper : lower, x, columns);
  NAME(substitute_lanes)(adjoint ? lower : upper, x, columns);
  for (int i = n - 1; adjoint && i >= 0; i--) NAME(swap_lanes)(x, n, columns, i, swaps[i]);
}

/* ---- Factors ---- */

static void NAME(lanes_lu)(LaneGroup *g) {
  const Worker *w = g->shared;
  Vector *a = (Vector *)w->spare;
  Mask *swaps = (Mask *)a + w->m * w->n, *places = swaps + w->k;
  NAME(load_lanes)(a, g, 0, WHOLE);
  NAME(factor_lanes)(a, w->m, w->n, swaps);
  NAME(store_finite)(g, 0, a, w->m * w->n, UNDEFINED);
  for (int i = 0; i < w->m; i++) {
    Mask place = (Mask){0} + i;
    for (int c = 0; c < w->k; c++) place ^= (swaps[c] ^ c) & ((place == c) | (place == swaps[c]));
    places[i] = place;
  }
  for (int lane = 0; lane < g->count; lane++) {
    for (int i = 0; i < w->k; i++) ((int *)w->out[1])[lane * w->k + i] = (int)swaps[i][lane];
    for (int i = 0; i < w->m; i++) ((int *)w->out[2])[lane * w->m + i] = (int)places[i][lane];
  }
}

static void NAME(lanes_determinant)(LaneGroup *g) {
  int n = g->shared->n;
  Vector *a = (Vector *)g->shared->spare;
  Mask *swaps = (Mask *)a + n * n, is_odd = {0};
  NAME(load_lanes)(a, g, 0, WHOLE);
  NAME(factor_lanes)(a, n, n, swaps);
  NAME(fail_where)(g, NAME(not_finite)(a, n * n), UNDEFINED);
  for (int i = 0; i < n; i++) is_odd ^= swaps[i] != i;
  for (int lane = 0; lane < g->count; lane++)
    bz_store_determinant(g->shared, lane, (const char *)((Real *)a + lane), (n + 1) * ITEMS, is_odd[lane]);
}

/* A pivot of 0 or less makes a NaN on the diagonal. */
static void NAME(lanes_cholesky)(LaneGroup *g) {
  int n = g->shared->n, down = g->shared->problem.upper ? 1 : n, across = g->shared->problem.upper ? n : 1;
  Vector *a = (Vector *)g->shared->spare;
  NAME(load_lanes)(a, g, 0, bz_triangle_read(g->shared));
  for (int j = 0; j < n; j++) {
    const Vector *above = a + j * down;
    for (int i = j; i < n; i++) {
      Vector *row = a + i * down, rest = row[j * across];
      for (int p = 0; p < j; p++) rest -= row[p * across] * above[p * across];
      row[j * across] = i == j ? NAME(root)(SELECT(rest > 0, rest, SPLAT(NAN))) : rest / above[j * across];
    }
  }
  NAME(store_finite)(g, 0, a, n * n, UNDEFINED);
}

/* Applies a Householder reflector to a column. Their entries are `n` apart, and the reflector's first is an implicit 1.
 */
TEMPLATE void NAME(reflect_lanes)(Vector *x, const Vector *v, int rows, int n, Vector tau) {
  Vector along = x[0];
  for (int i = 1; i < rows; i++) along += v[i * n] * x[i * n];
  along *= tau;
  x[0] -= along;
  for (int i = 1; i < rows; i++) x[i * n] -= along * v[i * n];
}

/* Turns a column into its reflector, and gives the reflector's scale. The column is measured in units of its largest
 * entry, so that no square overflows or vanishes. */
static Vector NAME(make_reflector)(Vector *v, int rows, int n) {
  Vector below = {0}, squares = {0};
  for (int i = 1; i < rows; i++) below = NAME(larger)(MAGNITUDE(v[i * n]), below);
  Mask is_done = below == 0;
  Vector unit = SELECT(is_done, SPLAT(1), NAME(larger)(MAGNITUDE(v[0]), below)), top = v[0] / unit;
  for (int i = 1; i < rows; i++) {
    v[i * n] /= unit;
    squares += v[i * n] * v[i * n];
  }
  Vector image = (Vector)((Mask)NAME(root)(top * top + squares) | (~(Mask)top & (Mask)SPLAT(-0.0)));
  for (int i = 1; i < rows; i++) v[i * n] /= SELECT(is_done, SPLAT(1), top - image);
  v[0] = SELECT(is_done, v[0], image * unit);
  return SELECT(is_done, SPLAT(0), (image - top) / image);
}

static void NAME(lanes_qr)(LaneGroup *g) {
  int m = g->shared->m, n = g->shared->n, k = g->shared->k;
  Vector *a = NAME(load_finite)(g, 0, WHOLE), *tau = a + m * n, *result = tau + k;
  for (int c = 0; c < k; c++) {
    Vector *v = a + c * (n + 1);
    tau[c] = NAME(make_reflector)(v, m - c, n);
    for (int j = 1; j < n - c; j++) NAME(reflect_lanes)(v + j, v, m - c, n, tau[c]);
  }
  for (int i = 0; i < k; i++)
    for (int j = 0; j < n; j++) result[i * n + j] = j < i ? SPLAT(0) : a[i * n + j];
  NAME(store_finite)(g, 1, result, k * n, UNDEFINED);
  for (int c = k - 1; c >= 0; c--) {
    Vector *v = a + c * (n + 1);
    for (int j = 1; j < k - c; j++) NAME(reflect_lanes)(v + j, v, m - c, n, tau[c]);
    for (int i = 0; i < m; i++) a[i * n + c] = i < c ? SPLAT(0) : i == c ? 1 - tau[c] : -tau[c] * a[i * n + c];
  }
  for (int i = 0; i < m; i++) memcpy(result + i * k, a + i * n, (size_t)k * sizeof *a);
  NAME(store_finite)(g, 0, result, m * k, UNDEFINED);
}

/* ---- Inverses ---- */

/* Gives the inverse, which is followed in `spare` by the row swaps, and preceded by the LU factors. */
static Vector *NAME(invert_lanes)(LaneGroup *g, Outcome if_singular) {
  int n = g->shared->n;
  Vector *a = (Vector *)g->shared->spare, *x = a + n * n;
  Mask *swaps = (Mask *)x + n * n;
  NAME(load_lanes)(a, g, 0, WHOLE);
  NAME(factor_lanes)(a, n, n, swaps);
  NAME(fail_where)(g, NAME(not_finite)(a, n * n), if_singular == SINGULAR ? UNDEFINED : if_singular);
  NAME(fail_where)(g, NAME(zero_on_diagonal)(a, n), if_singular);
  NAME(set_identity)(x, n);
  NAME(solve_lanes)(a, swaps, n, false, x, n);
  return x;
}

static void NAME(lanes_inv)(LaneGroup *g) {
  NAME(store_finite)(g, 0, NAME(invert_lanes)(g, SINGULAR), g->shared->n * g->shared->n, UNDEFINED);
}

/* The determinant times the inverse. A matrix for which either is out of range is left to the general method. */
static void NAME(lanes_adjugate)(LaneGroup *g) {
  int n = g->shared->n;
  Vector *x = NAME(invert_lanes)(g, DEFERRED), *lu = x - n * n, determinant = SPLAT(1);
  const Mask *swaps = (Mask *)x + n * n;
  Mask vanished = {0};
  for (int i = 0; i < n; i++) {
    determinant *= SELECT(swaps[i] == i, lu[i * (n + 1)], -lu[i * (n + 1)]);
    vanished |= MAGNITUDE(determinant) < LIMIT(MIN);
  }
  NAME(fail_where)(g, vanished, DEFERRED);
  for (int i = 0; i < n * n; i++) x[i] *= determinant;
  NAME(store_finite)(g, 0, x, n * n, DEFERRED);
}

static void NAME(lanes_tri_inv)(LaneGroup *g) {
  int n = g->shared->n;
  Triangle triangle = bz_triangle_read(g->shared);
  Vector *a = NAME(load_finite)(g, 0, triangle), *x = a + n * n;
  NAME(fail_where)(g, NAME(zero_on_diagonal)(a, n), SINGULAR);
  NAME(set_identity)(x, n);
  NAME(substitute_lanes)((Triangular){(const char *)a, n, triangle, false, false}, x, n);
  for (int i = 0; i < n * n; i++) x[i] += 0; /* A negative pivot leaves -0 outside the triangle. */
  NAME(store_finite)(g, 0, x, n * n, UNDEFINED);
}

/* ---- Systems ---- */

/* Loads the left side, and gives the right side, which follows it in `spare`. */
static Vector *NAME(load_system)(LaneGroup *g, int left, Triangle triangle) {
  int n = g->shared->n;
  Vector *a = NAME(load_finite)(g, left, triangle);
  NAME(fail_where)(g, NAME(zero_on_diagonal)(a, n), UNDEFINED);
  NAME(load_lanes)(a + n * n, g, 1, WHOLE);
  return a + n * n;
}

static void NAME(lanes_solve)(LaneGroup *g) {
  const Worker *w = g->shared;
  int n = w->n, columns = (int)w->in[1].columns;
  Vector *x = NAME(load_system)(g, 2, WHOLE);
  Mask *swaps = (Mask *)x + n * columns;
  for (int i = 0; i < n; i++) {
    Mask rows = {0};
#pragma GCC unroll 16
    for (int lane = 0; lane < ITEMS; lane++) rows[lane] = ((const int *)g->in[3][lane])[i * w->in[3].column_stride];
    Mask is_bad = (rows < i) | (rows >= n);
    NAME(fail_where)(g, is_bad, REJECTED);
    swaps[i] = rows & ~is_bad;
  }
  NAME(solve_lanes)(x - n * n, swaps, n, w->problem.adjoint, x, columns);
  NAME(store_lanes)(g, 0, x, n * columns);
}

static void NAME(lanes_solve_triangular)(LaneGroup *g) {
  const Worker *w = g->shared;
  Triangular left = {w->spare, w->n, bz_triangle_read(w), false, w->problem.adjoint};
  Vector *x = NAME(load_system)(g, 0, left.triangle);
  NAME(substitute_lanes)(left, x, (int)w->in[1].columns);
  NAME(store_lanes)(g, 0, x, w->n * (int)w->in[1].columns);
}
