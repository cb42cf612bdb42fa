/* Factorizations and solvers for batches of matrices, run on the host. */
#pragma once

#include "graph/prim.h"

/* Each method takes matrices on the last two axes of its first input. The comments give its results, or its inputs. */
typedef enum {
  METHOD_INV,
  METHOD_TRI_INV,
  METHOD_CHOLESKY_INV, /* As METHOD_TRI_INV, but its errors name cholesky_inv. */
  METHOD_CHOLESKY,
  METHOD_LU,               /* L and U in one matrix, the row swaps, and the row of L that each input row became. */
  METHOD_SOLVE,            /* Inputs: A (which is not read), B, A's LU, and its row swaps as a row. */
  METHOD_SOLVE_TRIANGULAR, /* Inputs: A and B. */
  METHOD_QR,
  METHOD_EIGVALSH,
  METHOD_EIGH, /* The values, and the adjoint of the vectors. */
  METHOD_EIGVALS,
  METHOD_EIG, /* As METHOD_EIGH. */
  METHOD_SINGULAR_VALUES,
  METHOD_THIN_SVD, /* U, S and the adjoint of V. */
  METHOD_SVD,
  METHOD_ADJUGATE,
  METHOD_DIAGONAL_FORM, /* X, d and Y, where X A Y = diag(d) and det(X Y) = 1. Any zeros in d come last. */
  METHOD_DET,
  METHOD_SLOGDET, /* The sign, and the logarithm of the magnitude. */
  METHOD_COUNT
} LapackMethod;

/* The attribute of a primitive that runs a method. */
typedef struct {
  LapackMethod method;
  int upper;   /* Which triangle to read, if it reads only one. */
  int adjoint; /* Solves with the adjoint of A. */
} LapackProblem;

enum { MAX_RESULTS = 3 };

/* The dtypes and shapes of the results for one matrix. */
typedef struct {
  int count;
  struct LapackResult {
    Dtype dtype;
    int rank, extents[2];
  } v[MAX_RESULTS];
} LapackResults;

/* A method's results for `rows` by `columns` matrices. For a solver, pass the extents of B. */
LapackResults bz_lapack_results(LapackMethod method, Dtype dtype, int rows, int columns);
bool bz_needs_square(LapackMethod method);
/* False if braze has a method of its own for a first input like this. */
bool bz_needs_lapack(LapackMethod method, Dtype dtype, int rows, int columns);

Error *bz_call_lapack(const HostCall *work, LapackProblem problem);
