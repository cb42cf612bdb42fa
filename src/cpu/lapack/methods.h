/* What the loop over a batch shares with the methods.
 *
 * Dense matrices here are row-major, so LAPACK sees their transposes. Most methods make use of that, and work in place
 * in their results. */
#pragma once

#include "cpu/lapack/lapack.h"
#include "cpu/lapack/library.h"
#include "cpu/lapack/small.h"

typedef enum { SOLVED, UNDEFINED /* The results become NaN. */, SINGULAR, UNCONVERGED, REJECTED } Outcome;

/* The workspace for one matrix, in items of its dtype. The last three are LAPACK's arguments of those names. */
typedef struct {
  int64_t copy, spare, work, rwork, iwork;
} Workspace;

/* One thread's current matrix, with its results and workspace. */
typedef struct {
  const Lapack *lapack;
  const SmallRoutines *small; /* Null unless the matrices are small. */
  LapackProblem problem;
  Dtype dtype;
  int m, n, k; /* The first input's rows and columns, and the smaller of the two. None is 0. */
  Matrix in[4];
  char *out[MAX_RESULTS];
  char *copy, *spare, *work, *rwork;
  int *iwork;
  int lwork, lrwork, liwork;
} Worker;

typedef Workspace Measure(const Worker *w);
typedef Outcome Solver(const Worker *w);

Measure bz_measure_lu, bz_measure_solve, bz_measure_qr, bz_measure_eigh, bz_measure_eig, bz_measure_svd,
    bz_measure_adjugate;
/* bz_run_inv leaves the LU factors in `copy`, and the row swaps in `iwork`. */
Solver bz_run_inv, bz_run_tri_inv, bz_run_cholesky, bz_run_lu, bz_run_solve, bz_run_solve_triangular, bz_run_qr,
    bz_run_eigh, bz_run_eig, bz_run_svd, bz_run_adjugate, bz_run_diagonal_form;

/* LAPACK's `info` is negative for a bad argument, and positive for the failure that each routine defines. */
static inline Outcome bz_outcome(int info, Outcome failure) {
  return info == 0 ? SOLVED : info < 0 ? REJECTED : failure;
}

static inline Triangle bz_triangle_read(const Worker *w) { return w->problem.upper ? UPPER : LOWER; }
/* LAPACK's name for a triangle, which is the opposite one, since LAPACK sees the transpose. */
static inline Flag bz_uplo(Triangle triangle) { return triangle == UPPER ? "L" : "U"; }
