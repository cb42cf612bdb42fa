/* The blocked methods for real matrices. Each shares one matrix among the worker's threads. */
#pragma once

#include "cpu/linalg/methods.h"

Measure bz_measure_blocked_factors, bz_measure_blocked_qr, bz_measure_blocked_inv, bz_measure_blocked_solve;
Solver bz_blocked_lu, bz_blocked_cholesky, bz_blocked_qr, bz_blocked_inv, bz_blocked_tri_inv, bz_blocked_solve,
    bz_blocked_solve_triangular;

/* For a matrix that is far from square. These need LAPACK. */
Measure bz_measure_oblong_svd;
Solver bz_oblong_svd;

/* Factors the first input into the dense matrix `lu`, by way of `spare`. */
Outcome bz_blocked_factor(const Worker *w, char *lu, int *swaps);
