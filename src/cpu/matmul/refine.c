/* The float64 second pass over a tile, which ordinary inputs never need.
 *
 * The fast kernels multiply prescaled activations by bare codes, and apply scales and biases afterwards. That goes
 * wrong in two ways where the product of the decoded weights would not, and such results are computed again:
 * - A step overflows, which leaves a result that is not finite.
 * - An outlier, an activation far larger than the rest of its row, meets a weight near 0. Its code's term and its
 *   bias's then cancel, and leave their rounding errors, which may exceed all that the other activations give. */
#include "cpu/matmul/driver.h"

#include <float.h>
#include <math.h>

/* A result that is this share of the largest term that it may have had still has about 10 good bits. */
#define SAFE_SHARE 0x1p-12f

enum { MOST_COLUMNS = 256 };

/* Some columns of one row of the tile. */
typedef struct {
  const Task *t;
  Matrix x;
  int64_t column, columns;
  uint8_t is_suspect[MOST_COLUMNS];
} Results;

/* Gives the number of activations read. */
static int64_t read_x(double *to, const Results *r, int64_t first) {
  Patch piece = {0, 1, first, MIN(r->x.columns - first, MOST_DECODED)};
  r->t->kernels->decode_exactly(to, &r->x, piece);
  return piece.columns;
}

static bool has_nan_input(const Results *r) {
  double x[MOST_DECODED];
  int found = 0;
  for (int64_t k = 0; k < r->x.columns && !found; k += MOST_DECODED)
    for (int64_t i = 0, count = read_x(x, r, k); i < count; i++) found |= isnan(x[i]);
  return found;
}

static bool find_suspects(Results *r, const float *y, float outlier, const float *bounds) {
  uint8_t any = 0;
  for (int64_t j = 0, columns = r->columns; j < columns; j++) {
    r->is_suspect[j] = !(fabsf(y[j]) <= FLT_MAX) | (fabsf(y[j]) < outlier * bounds[j] * SAFE_SHARE);
    any |= r->is_suspect[j];
  }
  return any;
}

static double dot(const double *a, const double *b, int64_t count) {
  double parts[8] = {0}, total = 0;
  int64_t i = 0;
  for (; i + (int64_t)COUNT(parts) <= count; i += COUNT(parts))
    for (size_t part = 0; part < COUNT(parts); part++) parts[part] += a[i + part] * b[i + part];
  for (; i < count; i++) total += a[i] * b[i];
  for (size_t part = 0; part < COUNT(parts); part++) total += parts[part];
  return total;
}

static void recompute_suspects(float *y, const Results *r) {
  const Product *p = r->t->p;
  double sums[MOST_COLUMNS] = {0}, x[MOST_DECODED], weights[MOST_DECODED];
  for (int64_t first = 0; first < p->depth; first += MOST_DECODED) {
    int64_t count = read_x(x, r, first);
    for (int64_t j = 0; p->transposed && j < r->columns; j++) {
      if (!r->is_suspect[j]) continue;
      r->t->kernels->decode_exactly(weights, &p->w, (Patch){r->column + j, 1, first, count});
      sums[j] += dot(x, weights, count);
    }
    for (int64_t k = 0; !p->transposed && k < count; k++) {
      r->t->kernels->decode_exactly(weights, &p->w, (Patch){first + k, 1, r->column, r->columns});
      for (int64_t j = 0; j < r->columns; j++) sums[j] += x[k] * weights[j];
    }
  }
  for (int64_t j = 0; j < r->columns; j++)
    if (r->is_suspect[j]) y[j] = (float)sums[j];
}

/* Only biases cancel, and activations that the user lets be rounded need no such care. */
static bool has_outliers(const Task *t) {
  bool any = false;
  if (t->blocking->prescales && t->p->w.biases && !t->kernel->rounds)
    for (int64_t i = 0; i < t->tile.rows; i++) any |= t->outliers[i] > 0;
  return any;
}

static void refine_columns(Results *r, bool all_finite, bool outliers, const Invocation *run, char *x_row) {
  const Task *t = r->t;
  float bounds[MOST_COLUMNS] = {0}; /* Of each column's terms, for an activation of 1. */
  if (outliers) t->kernels->bound_terms(bounds, &t->p->w, r->column, r->columns);
  for (int64_t i = 0; i < t->tile.rows; i++) {
    float outlier = outliers ? t->outliers[i] : 0;
    float *y = (float *)(t->sums.data + i * t->sums.row_stride) + (r->column - t->tile.column);
    if ((all_finite && outlier == 0) || !find_suspects(r, y, outlier, bounds)) continue;
    if (x_row) bz_run_prologue(run, t->tile.row + i, 1, x_row);
    r->x = bz_x_row(&(Task){t->p, .tile.row = t->tile.row + i, .x_rows = x_row}, 0);
    if (!has_nan_input(r)) recompute_suspects(y, r);
  }
}

void bz_refine(const Task *t, bool all_finite, const Invocation *run, char *x_row) {
  bool outliers = has_outliers(t);
  for (int64_t j = 0; (outliers || !all_finite) && j < t->tile.columns; j += MOST_COLUMNS)
    refine_columns(&(Results){t, .column = t->tile.column + j, .columns = MIN(t->tile.columns - j, MOST_COLUMNS)},
                   all_finite, outliers, run, x_row);
}
