/* The second pass of a linear product, which ordinary inputs never need.
 *
 * The fast kernels multiply prescaled inputs by bare codes, and apply scales and biases afterwards. That goes wrong in
 * two ways where the product of the decoded weights would not, and such results are computed again in float64:
 * - A step overflows, which leaves a result that is not finite.
 * - An outlier meets a weight near 0. Its code's term and its bias's then cancel, and leave their rounding errors,
 *   which may exceed all that the other inputs give. */
#include "cpu/matmul/linear_methods.h"
#include "threads/pool.h"

#include <float.h>
#include <math.h>

/* A result that is this share of the largest term that it may have had still has about 10 good bits. */
#define SAFE_SHARE 0x1p-12f

enum { TASK_COLUMNS = 256 }; /* Whole groups, and at most a PIECE. */

typedef struct {
  const Linear *l;
  int64_t first_row, rows;
  const Doubts *doubts;
} Work;

/* A task's part of one row of results. */
typedef struct {
  const Linear *l;
  Rows x;
  int64_t column, columns;
  float bounds[TASK_COLUMNS]; /* Of each column's terms, for an input of 1. */
  uint8_t is_doubtful[TASK_COLUMNS];
} Results;

/* Gives the number of inputs. */
static int64_t read_piece(double *to, const Results *r, int64_t first) {
  Patch piece = {0, 1, first, MIN(r->l->depth - first, PIECE)};
  r->l->kernels->decode_exactly(to, &r->x, piece);
  return piece.columns;
}

/* ---- Choosing the results ---- */

static bool has_nan_input(const Results *r) {
  double x[PIECE];
  int found = 0;
  for (int64_t k = 0; k < r->l->depth && !found; k += PIECE)
    for (int64_t i = 0, count = read_piece(x, r, k); i < count; i++) found |= isnan(x[i]);
  return found;
}

static bool find_doubtful(Results *r, const char *stored, float outlier) {
  float y[TASK_COLUMNS];
  Rows row = bz_plain_rows(stored, r->l->y_dtype, r->l->columns, 0, 1);
  r->l->kernels->decode(y, 0, &row, (Patch){0, 1, r->column, r->columns});
  uint8_t any = 0;
  for (int64_t j = 0, columns = r->columns; j < columns; j++) {
    r->is_doubtful[j] = !(fabsf(y[j]) <= FLT_MAX) | (fabsf(y[j]) < outlier * r->bounds[j] * SAFE_SHARE);
    any |= r->is_doubtful[j];
  }
  return any && !has_nan_input(r);
}

/* ---- Computing them ---- */

static double dot(const double *a, const double *b, int64_t count) {
  double parts[8] = {0}, total = 0;
  int64_t i = 0;
  for (; i + (int64_t)COUNT(parts) <= count; i += COUNT(parts))
    for (size_t part = 0; part < COUNT(parts); part++) parts[part] += a[i + part] * b[i + part];
  for (; i < count; i++) total += a[i] * b[i];
  for (size_t part = 0; part < COUNT(parts); part++) total += parts[part];
  return total;
}

static void add_piece(double *sums, const Results *r, int64_t first) {
  const Linear *l = r->l;
  double x[PIECE], weights[PIECE];
  int64_t count = read_piece(x, r, first);
  for (int64_t j = 0; l->transposed && j < r->columns; j++) {
    if (!r->is_doubtful[j]) continue;
    l->kernels->decode_exactly(weights, &l->w, (Patch){r->column + j, 1, first, count});
    sums[j] += dot(x, weights, count);
  }
  for (int64_t k = 0; !l->transposed && k < count; k++) {
    l->kernels->decode_exactly(weights, &l->w, (Patch){first + k, 1, r->column, r->columns});
    for (int64_t j = 0; j < r->columns; j++) sums[j] += x[k] * weights[j];
  }
}

static void compute_doubtful(const Results *r, int64_t row) {
  double sums[TASK_COLUMNS] = {0};
  for (int64_t k = 0; k < r->l->depth; k += PIECE) add_piece(sums, r, k);
  for (int64_t j = 0; j < r->columns; j++)
    if (r->is_doubtful[j]) write_output(r->l, row, r->column + j, &(float){(float)sums[j]}, 1);
}

static void refine_columns(void *context, int64_t task, int worker) {
  const Work *work = context;
  const Linear *l = work->l;
  const Doubts *doubts = work->doubts;
  Results r = {l, .column = task * TASK_COLUMNS, .columns = MIN(l->columns - task * TASK_COLUMNS, TASK_COLUMNS)};
  if (doubts->has_outliers) l->kernels->bound_terms(r.bounds, &l->w, r.column, r.columns);
  for (int64_t i = 0, row = work->first_row; i < work->rows; i++, row++) {
    float outlier = doubts->has_outliers ? doubts->outliers[i] : 0;
    r.x = bz_plain_rows(l->x[row], l->x_dtype, l->depth, 0, l->x_step);
    if ((outlier > 0 || doubts->not_finite) && find_doubtful(&r, l->y[row], outlier)) compute_doubtful(&r, row);
  }
}

void bz_refine(const Linear *l, int64_t first_row, int64_t rows, const Doubts *doubts, int threads) {
  if (doubts->not_finite || doubts->has_outliers)
    bz_parallel_for(threads, bz_ceil_div(l->columns, TASK_COLUMNS), refine_columns,
                    &(Work){l, first_row, rows, doubts});
}
