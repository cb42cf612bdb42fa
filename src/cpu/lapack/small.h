/* Routines for real matrices so small that a call to LAPACK would cost more than their arithmetic. They follow LAPACK's
 * conventions, and work in place. */
#pragma once

#include "cpu/lapack/matrix.h"

enum { SMALL_EXTENT = 12 };

/* One triangle of a dense square matrix, as the left side of a system. */
typedef struct {
  const char *data;
  int n;
  Triangle triangle;
  bool unit, adjoint;
} Triangular;

typedef struct {
  void (*lu)(void *matrix, int m, int n, int *swaps); /* Swaps count from 0. */
  void (*substitute)(Triangular t, void *sides, int columns);
  bool (*cholesky)(void *matrix, int n, Triangle triangle); /* False unless positive definite. */
  /* These two are column-major. */
  void (*geqrf)(void *columns, int m, int n, void *scales);
  void (*orgqr)(void *columns, int m, int k, const void *scales);
} SmallRoutines;

/* Null if such matrices must go to LAPACK. */
const SmallRoutines *bz_small_routines(Dtype dtype, int rows, int columns);
