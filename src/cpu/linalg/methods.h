/* What the loop over a batch shares with the methods.
 *
 * Dense matrices here are row-major, so LAPACK sees their transposes. Most methods make use of that, and work in place
 * in their results. */
#pragma once

#include "cpu/linalg/lapack.h"
#include "cpu/linalg/library.h"
#include "cpu/linalg/matrix.h"

typedef enum {
  SOLVED,
  DEFERRED,  /* A lanewise method leaves the matrix to the general one. */
  UNDEFINED, /* The results become NaN. */
  SINGULAR,
  UNCONVERGED,
  REJECTED
} Outcome;

typedef struct NativeKernels NativeKernels;

/* The workspace for one matrix, in items of its dtype. The last three are LAPACK's arguments of those names. */
typedef struct {
  int64_t copy, spare, work, rwork, iwork;
} Workspace;

/* One thread's current matrix, with its results and workspace. */
typedef struct {
  const Lapack *lapack; /* Null if the method does not need it. */
  const NativeKernels *native;
  int threads; /* How many may share the matrix. */
  LapackProblem problem;
  Dtype dtype;
  int m, n, k; /* The first input's rows and columns, and the smaller of the two. None is 0, but for a determinant. */
  Matrix in[4];
  char *out[MAX_RESULTS];
  char *copy, *spare, *work, *rwork;
  int *iwork;
  int lwork, lrwork, liwork;
} Worker;

typedef Workspace Measure(const Worker *w);
typedef Outcome Solver(const Worker *w);

Measure bz_measure_lu, bz_measure_solve, bz_measure_qr, bz_measure_eigh, bz_measure_eig, bz_measure_svd,
    bz_measure_adjugate, bz_measure_determinant;
/* bz_run_inv and bz_blocked_inv leave the LU factors in `copy`, and the row swaps in `iwork`. */
Solver bz_run_inv, bz_run_tri_inv, bz_run_cholesky, bz_run_lu, bz_run_solve, bz_run_solve_triangular, bz_run_qr,
    bz_run_eigh, bz_run_eig, bz_run_svd, bz_run_adjugate, bz_run_diagonal_form, bz_run_determinant;

/* Factors the first input into the dense matrix `lu`, by way of `spare`. */
Outcome bz_lapack_factor(const Worker *w, char *lu, int *swaps);
/* Stores the results of METHOD_DET or METHOD_SLOGDET, `place` matrices after the worker's. `step` counts items. */
void bz_store_determinant(const Worker *w, int64_t place, const char *pivots, int64_t step, bool is_odd);
/* Completes METHOD_LU, whose first two results are ready if the outcome is SOLVED. */
Outcome bz_with_row_places(const Worker *w, Outcome outcome);
/* Copies METHOD_SOLVE's row swaps to `iwork`. False if one is out of range. */
bool bz_load_swaps(const Worker *w);

/* LAPACK's `info` is negative for a bad argument, and positive for the failure that each routine defines. */
static inline Outcome bz_outcome(int info, Outcome failure) {
  return info == 0 ? SOLVED : info < 0 ? REJECTED : failure;
}

static inline Triangle bz_triangle_read(const Worker *w) { return w->problem.upper ? UPPER : LOWER; }
/* LAPACK's name for a triangle, which is the opposite one, since LAPACK sees the transpose. */
static inline Flag bz_uplo(Triangle triangle) { return triangle == UPPER ? "L" : "U"; }
