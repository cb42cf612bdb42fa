/* The kernels that work on strips. precision.h includes this once for each precision. */

#define Row NAME(Row)
typedef union {
  Vector vectors[STRIP_VECTORS];
  Real items[WIDTH];
} Row;

#define EACH_VECTOR(v) UNROLLED for (int v = 0; v < STRIP_VECTORS; v++)

/* ---- Products and substitution ---- */

TEMPLATE int64_t NAME(offset)(Pace pace, uint64_t index) {
  return (int64_t)(index / WIDTH) * pace.jump + (int64_t)(index % WIDTH) * pace.step;
}

/* Keeps `rows` rows of sums in registers. Rows past the end repeat the last, and are not stored. */
TEMPLATE void NAME(update_tile)(const Update *u, int64_t first, int rows, int vectors) {
  int64_t row_step = u->row_step, step = u->a.depth.step, count = u->end_row - first;
  int64_t at = NAME(offset)(u->a.depth, u->first_depth);
  const char *a[TILE_ROWS], *b = u->b + u->first_depth * row_step;
  char *c = u->c + first * row_step;
  Vector sums[TILE_ROWS][STRIP_VECTORS];
  UNROLLED for (int i = 0; i < rows; i++) {
    a[i] = u->a.data + NAME(offset)(u->a.row, first + (i < rows - 1 ? i : MIN(i, count - 1)));
    __asm__("" : "+r"(a[i])); /* Keeps the address in a register. */
    for (int line = 0; line < vectors * VECTOR_BYTES; line += CACHE_LINE)
      __builtin_prefetch(c + i * row_step + line, 1);
    EACH_VECTOR(v) sums[i][v] = (Vector){0};
  }
  int64_t left = (u->substitution ? first : u->end_depth) - u->first_depth, skip = u->a.depth.jump - WIDTH * step;
  for (int64_t run = skip ? WIDTH : left; left > 0; left -= run, at += skip) {
#pragma GCC unroll 2
    for (const char *end = b + MIN(left, run) * row_step; b != end; b += row_step, at += step)
      UNROLLED for (int i = 0; i < rows; i++) UNROLLED for (int v = 0; v < vectors; v++) sums[i][v] =
          MULTIPLY_ADD(SPLAT(*(const Real *)(a[i] + at)), ((const Vector *)b)[v], sums[i][v]);
  }
  if (!u->substitution) {
    UNROLLED for (int i = 0; i < rows; i++, c += row_step) {
      if (i == rows - 1 && i == count) return;
      UNROLLED for (int v = 0; v < vectors; v++)((Vector *)c)[v] -= sums[i][v];
    }
    return;
  }
  UNROLLED for (int k = 0; k < rows; k++, c += row_step) {
    if (k == rows - 1 && k == count) return;
    at = NAME(offset)(u->a.depth, first + k);
    UNROLLED for (int v = 0; v < vectors; v++) {
      Vector x = ((Vector *)c)[v] - sums[k][v];
      if (u->substitution == ANY_DIAGONAL) x /= SPLAT(*(const Real *)(a[k] + at));
      ((Vector *)c)[v] = x;
      UNROLLED for (int i = k + 1; i < rows; i++) sums[i][v] =
          MULTIPLY_ADD(SPLAT(*(const Real *)(a[i] + at)), x, sums[i][v]);
    }
  }
}

TEMPLATE void NAME(update_rows)(Update u, int vectors) {
  int64_t row = u.first_row;
  for (; row + 4 < u.end_row; row += TILE_ROWS) NAME(update_tile)(&u, row, TILE_ROWS, vectors);
  if (row + 2 < u.end_row)
    NAME(update_tile)(&u, row, 4, vectors);
  else if (row < u.end_row)
    NAME(update_tile)(&u, row, 2, vectors);
}

static void NAME(update)(const Update *u) {
  if (u->columns > ITEMS)
    NAME(update_rows)(*u, STRIP_VECTORS);
  else
    NAME(update_rows)(*u, 1);
}

/* ---- Factoring one strip ---- */

/* Masks for one column of a row, and for the columns after it. */
TEMPLATE void NAME(column_masks)(int column, Mask *only, Mask *after) {
  Mask numbers = {0};
  for (int i = 0; i < ITEMS; i++) numbers[i] = i;
  EACH_VECTOR(v) {
    only[v] = numbers + v * ITEMS == column;
    after[v] = numbers + v * ITEMS > column;
  }
}

/* Puts `factor` in the column that `only` marks, and adds `factor` times `terms` to the others. */
TEMPLATE void NAME(eliminate_row)(Row *row, Real factor, const Vector *terms, const Mask *only) {
  EACH_VECTOR(v)
  row->vectors[v] = SELECT(only[v], SPLAT(factor), MULTIPLY_ADD(SPLAT(factor), terms[v], row->vectors[v]));
}

TEMPLATE void NAME(exchange)(Row *a, Row *b) {
  EACH_VECTOR(v) {
    Vector kept = a->vectors[v];
    a->vectors[v] = b->vectors[v];
    b->vectors[v] = kept;
  }
}

/* Magnitudes are in the order of their bits, and integers compare sooner than floats. */
TEMPLATE uint64_t NAME(magnitude_bits)(const Real *x) {
  Integer bits;
  memcpy(&bits, x, sizeof bits);
  return (uint64_t)bits << (65 - 8 * sizeof bits);
}

/* Partial pivoting. A column of zeros is passed over. Each pass also finds the pivot for the next. */
static void NAME(strip_lu)(char *strip, int64_t rows, int count, int *swaps) {
  Row *a = (Row *)strip;
  int64_t best = 0;
  for (int64_t i = 1; i < rows; i++)
    if (NAME(magnitude_bits)(a[i].items) > NAME(magnitude_bits)(a[best].items)) best = i;
  for (int c = 0; c < count; c++) {
    swaps[c] = (int)best;
    NAME(exchange)(&a[c], &a[best]);
    Real pivot = a[c].items[c] == 0 ? 1 : a[c].items[c];
    Mask only[STRIP_VECTORS], after[STRIP_VECTORS];
    Vector terms[STRIP_VECTORS];
    NAME(column_masks)(c, only, after);
    EACH_VECTOR(v) terms[v] = (Vector)((Mask)-a[c].vectors[v] & after[v]);
    uint64_t largest = 0;
    best = c + 1;
    for (int64_t i = c + 1, next = MIN(c + 1, WIDTH - 1); i < rows; i++) {
      NAME(eliminate_row)(&a[i], a[i].items[c] / pivot, terms, only);
      uint64_t size = NAME(magnitude_bits)(&a[i].items[next]);
      best = size > largest ? i : best;
      largest = MAX(size, largest);
    }
  }
}

/* Every entry of the factor adds its square to the diagonal, so none that is not finite gets past the test there. */
static bool NAME(strip_cholesky)(char *strip, int count) {
  Row *a = (Row *)strip;
  for (int c = 0; c < count; c++) {
    Real square = a[c].items[c];
    if (!(square > 0 && square <= LIMIT(MAX))) return false;
    Real root = SQRT(square);
    EACH_VECTOR(v) a[c].vectors[v] /= SPLAT(root);
    for (int i = c + 1; i < count; i++) {
      Vector factor = SPLAT(-a[c].items[i]);
      EACH_VECTOR(v) a[i].vectors[v] = MULTIPLY_ADD(factor, a[c].vectors[v], a[i].vectors[v]);
    }
    a[c].items[c] = root;
  }
  return true;
}

/* The dot products of column `c` with every column, below the diagonal. Summing in blocks keeps them accurate. */
static void NAME(column_dots)(Row *dots, const Row *a, int64_t rows, int c) {
  enum { BLOCK = 256 };
  *dots = (Row){0};
  for (int64_t i = c + 1; i < rows;) {
    Row even = {0}, odd = {0};
    int64_t end = MIN(i + BLOCK, rows);
    for (; i + 1 < end; i += 2) EACH_VECTOR(v) {
        even.vectors[v] = MULTIPLY_ADD(SPLAT(a[i].items[c]), a[i].vectors[v], even.vectors[v]);
        odd.vectors[v] = MULTIPLY_ADD(SPLAT(a[i + 1].items[c]), a[i + 1].vectors[v], odd.vectors[v]);
      }
    for (; i < end; i++) EACH_VECTOR(v) even.vectors[v] += SPLAT(a[i].items[c]) * a[i].vectors[v];
    EACH_VECTOR(v) dots->vectors[v] += even.vectors[v] + odd.vectors[v];
  }
}

/* Divides column `c` by its largest entry, and gives that. Gives 0 instead if the column is 0 below the diagonal. */
static Real NAME(rescale_column)(Row *a, int64_t rows, int c) {
  Real unit = 0;
  for (int64_t i = c + 1; i < rows; i++) unit = MAX(unit, fabs(a[i].items[c]));
  if (unit == 0) return 0;
  unit = MAX(unit, fabs(a[c].items[c]));
  for (int64_t i = c; i < rows; i++) a[i].items[c] /= unit;
  return unit;
}

/* Householder reflectors, as LAPACK stores them. A column is rescaled if its products might overflow or vanish. */
static void NAME(strip_qr)(char *strip, int64_t rows, int count, char *scales) {
  Row *a = (Row *)strip, dots;
  for (int c = 0; c < count; c++) {
    Real unit = 1, *tau = (Real *)scales + c;
    NAME(column_dots)(&dots, a, rows, c);
    if (!(dots.items[c] > 0x1p-24 && dots.items[c] < 0x1p24 && fabs(a[c].items[c]) < 0x1p12)) {
      *tau = unit = NAME(rescale_column)(a, rows, c);
      if (unit == 0) continue;
      NAME(column_dots)(&dots, a, rows, c);
    }
    Real top = a[c].items[c], image = -copysign(SQRT(top * top + dots.items[c]), top), scale = 1 / (top - image);
    *tau = (image - top) / image;
    Mask only[STRIP_VECTORS], after[STRIP_VECTORS];
    Vector terms[STRIP_VECTORS];
    NAME(column_masks)(c, only, after);
    EACH_VECTOR(v) {
      terms[v] = (Vector)((Mask)(-*tau * (a[c].vectors[v] + scale * dots.vectors[v])) & after[v]);
      a[c].vectors[v] = SELECT(only[v], SPLAT(image * unit), a[c].vectors[v] + terms[v]);
    }
    for (int64_t i = c + 1; i < rows; i++) NAME(eliminate_row)(&a[i], a[i].items[c] * scale, terms, only);
  }
}

/* ---- Whole rows ---- */

static void NAME(swap_strip_rows)(char *strip, const int *swaps, int64_t first, int64_t end, bool backwards) {
  for (int64_t left = end - first, i = backwards ? end - 1 : first; left > 0; left--, i += backwards ? -1 : 1)
    NAME(exchange)((Row *)strip + i, (Row *)strip + swaps[i]);
}

static bool NAME(strip_is_finite)(const char *strip, int64_t rows) {
  return !NAME(any)(NAME(not_finite)((const Vector *)strip, rows * STRIP_VECTORS));
}
