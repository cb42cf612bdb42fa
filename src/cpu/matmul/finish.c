/* Finishes a tile while it is in cache: transposes its sums, checks them, converts them and runs the epilogue. */
#include "cpu/matmul/driver.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* ---- The float64 second pass, which ordinary inputs never need ----
 * The fast kernels multiply prescaled activations by bare codes, and apply scales and biases afterwards. That goes
 * wrong in two ways where the product of the decoded weights would not, and such results are computed again:
 * - A step overflows, which leaves a result that is not finite.
 * - An outlier, an activation far larger than the rest of its row, meets a weight near 0. Its code's term and its
 *   bias's then cancel, and leave their rounding errors, which may exceed all that the other activations give. */

/* A result that is this share of the largest term that it may have had still has about 10 good bits. */
#define SAFE_SHARE 0x1p-12f

enum { MOST_COLUMNS = 256 };

/* Some columns of one row of the tile. */
typedef struct {
  Task *t;
  Matrix x;
  int64_t column, columns;
  uint8_t is_suspect[MOST_COLUMNS];
} Results;

/* Gives the number of activations read. Its callers are not inlined, or their arrays would be on the stack while a
 * prologue runs. */
static int64_t read_x(double *to, const Results *r, int64_t first) {
  Patch piece = {0, 1, first, MIN(r->x.columns - first, MOST_DECODED)};
  r->t->p->kernels->decode_exactly(to, &r->x, piece);
  return piece.columns;
}

__attribute__((noinline)) static bool has_nan_input(const Results *r) {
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

__attribute__((noinline)) static void recompute_suspects(float *y, const Results *r) {
  const Product *p = r->t->p;
  double sums[MOST_COLUMNS] = {0}, x[MOST_DECODED], weights[MOST_DECODED];
  for (int64_t first = 0; first < p->depth; first += MOST_DECODED) {
    int64_t count = read_x(x, r, first);
    for (int64_t j = 0; p->transposed && j < r->columns; j++) {
      if (!r->is_suspect[j]) continue;
      p->kernels->decode_exactly(weights, &p->w, (Patch){r->column + j, 1, first, count});
      sums[j] += dot(x, weights, count);
    }
    for (int64_t k = 0; !p->transposed && k < count; k++) {
      p->kernels->decode_exactly(weights, &p->w, (Patch){first + k, 1, r->column, r->columns});
      for (int64_t j = 0; j < r->columns; j++) sums[j] += x[k] * weights[j];
    }
  }
  for (int64_t j = 0; j < r->columns; j++)
    if (r->is_suspect[j]) y[j] = (float)sums[j];
}

/* A row of x with a NaN rightly gives NaNs. The thread remembers the row, or each tile would run its prologue again. */
static void refine(const Matmul *m, Results *r, bool all_finite, bool outliers, char *x_row) {
  Task *t = r->t;
  float bounds[MOST_COLUMNS] = {0}; /* Of each column's terms, for an activation of 1. */
  if (outliers) t->p->kernels->bound_terms(bounds, &t->p->w, r->column, r->columns);
  for (int64_t i = 0; i < t->tile.rows; i++) {
    float outlier = outliers ? t->outliers[i] : 0;
    float *y = (float *)(t->sums.data + i * t->sums.row_stride) + (r->column - t->tile.column);
    uint64_t *nan_rows = &t->nan_rows[i / 64], bit = (uint64_t)1 << i % 64;
    if ((all_finite && outlier == 0) || *nan_rows & bit || !find_suspects(r, y, outlier, bounds)) continue;
    Task row = {t->p, .tile.row = t->tile.row + i};
    if (bz_has_prologue(m->run)) bz_run_prologue(m->run, row.tile.row, 1, row.x_rows = x_row);
    r->x = bz_x_row(&row, 0);
    if (has_nan_input(r))
      *nan_rows |= bit;
    else
      recompute_suspects(y, r);
  }
}

/* Undoes the prescaling, and mends what may be wrong. Only biases cancel, and rounded activations need no such care. */
static void check_sums(const Matmul *m, Task *t, char *x_row) {
  bool prescaled = m->blocking.prescales, finite = true, outliers = false;
  Tile tile = t->tile;
  int64_t run = t->sums.row_stride == 4 * tile.columns ? tile.rows : 1;
  for (int64_t i = 0; i < tile.rows; i += run)
    finite &= t->p->kernels->rescale((float *)(t->sums.data + i * t->sums.row_stride), run * tile.columns,
                                     prescaled ? 1 / PRESCALE : 1);
  if (prescaled && t->p->w.biases && !t->p->kernel->rounds)
    for (int64_t i = 0; i < tile.rows; i++) outliers |= t->outliers[i] > 0;
  for (int64_t j = 0; (outliers || !finite) && j < tile.columns; j += MOST_COLUMNS)
    refine(m, &(Results){t, .column = tile.column + j, .columns = MIN(tile.columns - j, MOST_COLUMNS)}, finite,
           outliers, x_row);
}

/* ---- Every tile. Here a Tile is a rectangle of the output, even if the factors were swapped. ---- */

static Cursor transpose_sums(const Matmul *m, Tile tile, Cursor sums, char *to, int64_t width) {
  int64_t size = bz_sum_size(m);
  if (tile.columns == 1) return (Cursor){sums.data, size};
  bz_transpose_into(
      to, width,
      (Matrix){sums.data, tile.columns, tile.rows, sums.row_stride, size, .dtype = bz_sum_dtype(&m->outputs->p)});
  return (Cursor){to, width * size};
}

/* Leaves the sums in the output's dtype: in the output if that must be stored, and where they are for an epilogue. */
static void store_sums(const Matmul *m, const Output *o, Tile tile, Cursor sums, bool has_epilogue) {
  bool is_dense = tile.columns == bz_output_width(o) && sums.row_stride == tile.columns * bz_sum_size(m);
  if (is_dense && !m->output_rows && !has_epilogue) tile.columns *= tile.rows, tile.rows = 1;
  for (int64_t row = tile.row; row < tile.row + tile.rows; row++, sums.data += sums.row_stride) {
    char *to = o->must_store ? bz_output_at(m, o, row, tile.column) : sums.data, *converted = sums.data;
    if (o->dtype != bz_sum_dtype(&o->p))
      o->p.kernels->encode(converted = has_epilogue ? sums.data : to, o->dtype, (float *)sums.data, tile.columns);
    else if (to == sums.data)
      return;
    if (to != converted) memcpy(to, converted, (size_t)(tile.columns * bz_itemsize(o->dtype)));
  }
}

/* Hands on the tile's rows in runs that are consecutive in the outputs. */
static void run_epilogue(const Matmul *m, const Output *group, Tile tile, Cursor *sums) {
  const int64_t *rows = m->output_rows;
  for (int64_t row = tile.row, end = row + tile.rows; row < end; row += tile.rows) {
    tile.row = rows ? rows[row] : m->first_row + row;
    tile.rows = rows ? 1 : end - row;
    while (rows && row + tile.rows < end && rows[row + tile.rows] == tile.row + tile.rows) tile.rows++;
    bz_run_epilogue(m->run, group->epilogue, tile, sums);
    for (int k = 0; k < group->group_size; k++) sums[k].data += tile.rows * sums[k].row_stride;
  }
}

/* Transposed sums go straight to the output if they can. Otherwise they go to memory that is free by then: the buffer
 * for a group's first output, and the sums of the output before it for any other. */
void bz_finish_tile(const Matmul *m, const Output *group, Task *t, Cursor *sums, char *own) {
  Tile tile = bz_output_tile(t);
  bool checks = m->blocking.prescales || bz_is_quantized(&group->p.w);
  for (int k = 0; k < group->group_size; k++) {
    const Output *o = &group[k];
    if (bz_has_transposed_sums(m) && o->must_store && o->dtype == bz_sum_dtype(&o->p) && !m->output_rows && !checks)
      sums[k] = transpose_sums(m, tile, sums[k], bz_output_at(m, o, tile.row, tile.column), bz_output_width(o));
    else if (bz_has_transposed_sums(m))
      sums[k] =
          transpose_sums(m, tile, sums[k], k ? own + m->sums_at + (k - 1) * m->sums_bytes : t->buffer, tile.columns);
    t->p = &o->p;
    t->sums = sums[k];
    if (checks) check_sums(m, t, own + m->x_rows_at);
    store_sums(m, o, tile, sums[k], group->epilogue);
  }
  if (group->epilogue) run_epilogue(m, group, tile, sums);
}
