/* Factorisations and solvers for batches of matrices, run on the host. */
#pragma once

#include "graph/prim.h"

/* Each takes matrices on the last two axes of its first input. The comments list its results. */
typedef enum {
  METHOD_INV,
  METHOD_TRI_INV,
  METHOD_CHOLESKY_INV, /* As METHOD_TRI_INV, whose errors would name another op. */
  METHOD_CHOLESKY,
  METHOD_LU,               /* L and U in one matrix, the row swaps, and the row of L that each input row became. */
  METHOD_SOLVE,            /* The inputs are A, which it does not read, B, and A's LU and swaps, the latter as a row. */
  METHOD_SOLVE_TRIANGULAR, /* The inputs are A and B. */
  METHOD_QR,
  METHOD_EIGVALSH,
  METHOD_EIGH, /* The values, and the adjoint of the vectors. */
  METHOD_EIGVALS,
  METHOD_EIG, /* Likewise. */
  METHOD_SINGULAR_VALUES,
  METHOD_THIN_SVD, /* U, S and the adjoint of V. */
  METHOD_SVD,
  METHOD_ADJUGATE,
  METHOD_DIAGONAL_FORM, /* X, d and Y, where X A Y = diag(d) and det(X Y) = 1. Any zeros in d come last. */
  METHOD_COUNT
} Method;

/* The attribute of a primitive that runs a method. */
typedef struct {
  Method method;
  int upper;   /* Which triangle to read, if it reads only one. */
  int adjoint; /* Solves with the adjoint of A. */
} Problem;

enum { MAX_RESULTS = 3 };

/* The results for one matrix. */
typedef struct {
  int count;
  struct Result {
    Dtype dtype;
    int rank, extents[2];
  } v[MAX_RESULTS];
} Results;

/* For `rows` by `columns` matrices: those of B, if the method is a solver. */
Results bz_lapack_results(Method method, Dtype dtype, int rows, int columns);
bool bz_needs_square(Method method);

Error *bz_call_lapack(const HostCall *work, Problem problem);
