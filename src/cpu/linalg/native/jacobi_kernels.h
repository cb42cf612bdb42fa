/* Eigenvalues and singular values of tiny matrices by Jacobi rotations, a matrix in each lane. A lane that has
 * converged is rotated by the identity, so its neighbours do not change its results. precision.h includes this once for
 * each precision. */

#define MOST_SWEEPS 20

/* A power of two that is near the largest entry. */
static Vector NAME(unit_of)(const Vector *a, int64_t count) {
  Vector largest = SPLAT(LIMIT(MIN));
  for (int64_t i = 0; i < count; i++) largest = NAME(larger)(MAGNITUDE(a[i]), largest);
  return (Vector)((Mask)largest & (Mask)SPLAT(INFINITY));
}

/* Divides the entries by their unit, and gives that. */
static Vector NAME(normalize)(Vector *a, int count) {
  Vector unit = NAME(unit_of)(a, count);
  for (int i = 0; i < count; i++) a[i] /= unit;
  return unit;
}

#define Rotation NAME(Rotation)
typedef struct {
  Vector tangent, sine, half_tangent; /* The last is the tangent of half the angle. */
} Rotation;

/* The smaller rotation that makes [[p, b], [b, q]] diagonal. It is the identity where `acts` is not set. */
TEMPLATE Rotation NAME(rotation)(Vector p, Vector q, Vector b, Mask acts) {
  Vector ratio = (q - p) / (b + b), size = MAGNITUDE(ratio);
  Vector hypotenuse = SELECT(size < 1 / LIMIT(EPSILON), NAME(root)(1 + size * size), size);
  Vector tangent = (Vector)(((Mask)(1 / (size + hypotenuse)) | ((Mask)ratio & (Mask)SPLAT(-0.0))) & acts);
  Vector secant = NAME(root)(1 + tangent * tangent);
  return (Rotation){tangent, tangent / secant, tangent / (1 + secant)};
}

/* Rutishauser's form. A cosine would round to 1 for small angles, and each such rotation would lengthen the rows. */
TEMPLATE void NAME(rotate)(Vector *x, Vector *y, int count, Rotation r) {
  for (int i = 0; i < count; i++) {
    Vector first = x[i], second = y[i];
    x[i] = first - r.sine * (second + r.half_tangent * first);
    y[i] = second + r.sine * (first - r.half_tangent * second);
  }
}

/* Sorts the values, and with them the rows of `vectors`. Adding 0 removes the -0 that idle rotations may change. */
static void NAME(sort_lanes)(Vector *values, int count, bool ascending, Vector *vectors, int length) {
  for (int i = 0; i < count; i++) {
    for (int j = i + 1; j < count; j++) {
      Mask moves = ascending ? values[j] < values[i] : values[j] > values[i];
      NAME(exchange_where)(values + i, values + j, 1, moves);
      NAME(exchange_where)(vectors + i * length, vectors + j * length, length, moves);
    }
    values[i] += 0;
    for (int j = 0; j < length; j++) vectors[i * length + j] += 0;
  }
}

/* One sweep over a symmetric matrix, whose diagonal is kept apart. Gives the lanes that were rotated. */
static Mask NAME(sweep_symmetric)(Vector *a, Vector *diagonal, Vector *vectors, int n, int length) {
  Mask rotated = {0};
  for (int p = 0; p < n; p++)
    for (int q = p + 1; q < n; q++) {
      Vector b = a[p * n + q], scale = MAGNITUDE(diagonal[p] * diagonal[q]);
      Mask acts = (b * b > LIMIT(EPSILON) * LIMIT(EPSILON) / 4 * scale) & (b * b > LIMIT(MIN));
      if (!NAME(any)(acts)) continue;
      rotated |= acts;
      Rotation r = NAME(rotation)(diagonal[p], diagonal[q], b, acts);
      diagonal[p] -= r.tangent * b;
      diagonal[q] += r.tangent * b;
      NAME(rotate)(a + p * n, a + q * n, n, r);
      for (int i = 0; i < n; i++) a[i * n + p] = a[p * n + i], a[i * n + q] = a[q * n + i];
      a[p * (n + 1)] = a[q * (n + 1)] = SPLAT(0);
      a[p * n + q] = a[q * n + p] = (Vector)((Mask)b & ~acts);
      NAME(rotate)(vectors + p * length, vectors + q * length, length, r);
    }
  return rotated;
}

static void NAME(lanes_eigh)(LaneGroup *g) {
  const Worker *w = g->shared;
  int n = w->n, length = w->problem.method == METHOD_EIGH ? n : 0;
  Vector *a = NAME(load_finite)(g, 0, bz_triangle_read(w)), *values = a + n * n, *vectors = values + n;
  Vector unit = NAME(normalize)(a, n * n);
  for (int i = 0; i < n; i++) {
    values[i] = a[i * (n + 1)] + 0;
    for (int j = 0; j < i; j++) a[j * n + i] = a[i * n + j] += a[j * n + i];
  }
  NAME(set_identity)(vectors, length);
  Mask rotated = ~(Mask){0};
  for (int sweep = 0; sweep < MOST_SWEEPS && NAME(any)(rotated); sweep++)
    rotated = NAME(sweep_symmetric)(a, values, vectors, n, length);
  NAME(fail_where)(g, rotated, DEFERRED);
  NAME(sort_lanes)(values, n, true, vectors, length);
  for (int i = 0; i < n; i++) values[i] *= unit;
  NAME(store_finite)(g, 0, values, n, UNDEFINED);
  if (length) NAME(store_lanes)(g, 1, vectors, n * n);
}

TEMPLATE Vector NAME(dot)(const Vector *x, const Vector *y, int count) {
  Vector sum = {0};
  for (int i = 0; i < count; i++) sum += x[i] * y[i];
  return sum;
}

/* Below this, the product of two squared lengths and a squared tolerance might underflow. */
#define LEAST_SQUARE ((Real)(sizeof(Real) == 4 ? 0x1p-39 : 0x1p-450))

/* One sweep that makes the first `side` entries of the rows orthogonal. Gives the lanes that were rotated. */
static Mask NAME(sweep_rows)(Vector *a, int rows, int side, int length) {
  Mask rotated = {0};
  for (Vector *x = a, *end = a + rows * length; x < end; x += length)
    for (Vector *y = x + length; y < end; y += length) {
      Vector p = NAME(dot)(x, x, side), q = NAME(dot)(y, y, side), b = NAME(dot)(x, y, side);
      Mask acts =
          (b * b > (Real)side * LIMIT(EPSILON) * LIMIT(EPSILON) * p * q) & (p > LEAST_SQUARE) & (q > LEAST_SQUARE);
      if (!NAME(any)(acts)) continue;
      rotated |= acts;
      NAME(rotate)(x, y, length, NAME(rotation)(p, q, b, acts));
    }
  return rotated;
}

/* Stores the rows' `count` entries from `first` on, or their transpose, by way of `spare`. */
static void NAME(store_vectors)(LaneGroup *g, int result, const Vector *first, int count, int length, Vector *spare) {
  int k = g->shared->k;
  for (int i = 0; i < k; i++)
    for (int j = 0; j < count; j++) spare[result == 0 ? j * k + i : i * count + j] = first[i * length + j];
  NAME(store_lanes)(g, result, spare, k * count);
}

/* One-sided. Each row holds a vector along the longer side, and then a row of the product of the rotations. A
 * negligible singular value leaves its vector undetermined, so such a matrix is left to LAPACK. */
static void NAME(lanes_svd)(LaneGroup *g) {
  const Worker *w = g->shared;
  bool is_tall = w->m >= w->n, has_vectors = w->problem.method != METHOD_SINGULAR_VALUES;
  int k = w->k, side = MAX(w->m, w->n), length = has_vectors ? side + k : side;
  Vector *given = NAME(load_finite)(g, 0, WHOLE), *values = given + k * side, *a = values + k;
  Vector unit = NAME(normalize)(given, k * side);
  for (int i = 0; i < k; i++)
    for (int j = 0; j < length; j++)
      a[i * length + j] = j < side ? given[is_tall ? j * k + i : i * side + j] : SPLAT(j - side == i);
  Mask pending = ~(Mask){0};
  for (int sweep = 0; sweep < MOST_SWEEPS && NAME(any)(pending); sweep++)
    pending = NAME(sweep_rows)(a, k, side, length);
  for (int i = 0; i < k; i++) {
    Vector *row = a + i * length, square = NAME(dot)(row, row, side);
    pending |= square <= LEAST_SQUARE;
    values[i] = NAME(root)(square);
    for (int j = 0; has_vectors && j < side; j++) row[j] /= values[i];
  }
  NAME(fail_where)(g, pending, DEFERRED);
  NAME(sort_lanes)(values, k, false, a, has_vectors ? length : 0);
  for (int i = 0; i < k; i++) values[i] *= unit;
  NAME(store_finite)(g, has_vectors, values, k, UNDEFINED);
  if (!has_vectors) return;
  NAME(store_vectors)(g, is_tall ? 0 : 2, a, side, length, given);
  NAME(store_vectors)(g, is_tall ? 2 : 0, a + side, k, length, given);
}
