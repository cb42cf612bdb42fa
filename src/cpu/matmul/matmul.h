/* A small product of a vector and a matrix that is prepared once and run many times, as in the body of a scan. */
#pragma once

#include "cpu/matmul/kernels.h"
#include "plan/plan.h"

/* multiply(&shape, vector, matrix, result) gives the same bits as the matmul core does. */
typedef struct {
  GemvFn *multiply;
  Gemv shape;
  const Place *vector, *matrix;
} PreparedGemv;

/* `multiply` is null if the step is anything else. */
PreparedGemv bz_prepare_gemv(const Step *step, Isa isa);
