/* A matrix that is stored as strips, and the operations on it that the blocked methods share.
 *
 * Threads share out whole strips. The order of the arithmetic within a strip depends on the problem alone. */
#pragma once

#include "cpu/linalg/native/kernels.h"

/* The last strip is filled up with columns of zeros. */
typedef struct {
  const NativeKernels *kernels;
  Dtype dtype;
  char *data;
  int64_t rows, columns, count;
  int64_t row_bytes, strip_bytes;
} Strips;

Strips bz_strips(const Worker *w, char *data, int64_t rows, int64_t columns);
/* In items, as a Workspace counts. */
int64_t bz_strips_size(const Worker *w, int64_t rows, int64_t columns);
/* Up to `count` of the strips. */
Strips bz_some_strips(const Strips *x, int64_t first, int64_t count);

static inline char *bz_strip_row(const Strips *x, int64_t strip, int64_t row) {
  return x->data + strip * x->strip_bytes + row * x->row_bytes;
}

/* Entries outside the triangle are not read, and only those in a strip's square on the diagonal are set, to 0. */
void bz_load_strips(const Strips *to, Matrix from, Triangle triangle, int threads);
/* Fills `to`, which may have fewer rows, with zeros outside the triangle. False if what it stored is not finite. */
bool bz_store_strips(Matrix to, const Strips *from, Triangle triangle, int threads);
/* Makes them the columns of an identity matrix, from column `first` on. */
void bz_set_identity_strips(const Strips *x, int64_t first);

LeftFactor bz_strips_factor(const Strips *x);
LeftFactor bz_matrix_factor(const Strips *like, Matrix a);
static inline LeftFactor bz_transposed_factor(LeftFactor a) { return (LeftFactor){a.data, a.depth, a.row}; }

/* The left factor for an update of `x` by its own rows. A backward update counts rows and depths from the last row. */
typedef struct {
  LeftFactor a;
  bool backwards;
  /* Unless this is null, the strips started as an identity's columns from this one on, and leading zeros are skipped.
   */
  const int64_t *identity_column;
} Sweep;

/* Each row i of a range loses the sum, over a range of k, of a(i, k) times row k. */
void bz_subtract_products(const Strips *x, Sweep sweep, int64_t first_row, int64_t end_row, int64_t first_depth,
                          int64_t end_depth);
/* Solves for a range of rows, given that the rows from `first_depth` up to that range are solved for already. */
void bz_substitute_strips(const Strips *x, Sweep sweep, Substitution kind, int64_t first_depth, int64_t first_row,
                          int64_t end_row);

/* How many strips a task takes, out of `count`. */
int64_t bz_strips_in_task(int64_t count, int threads);
/* The threads, out of the worker's, that so many multiply-adds repay. */
int bz_threads_within(const Worker *w, double products);
