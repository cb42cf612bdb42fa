/* What a reduction or a scan makes of one group of values. */
#pragma once

#include "functions.h"

static inline Number both(Number a, Number b) { return a != 0 && b != 0; }
static inline Number either(Number a, Number b) { return a != 0 || b != 0; }
static inline Number add_logs(Number a, Number b) { return logl(expl(creall(a)) + expl(creall(b))); }

static inline mlx_dtype same_dtype(mlx_dtype dtype) { return dtype; }

typedef struct {
  const char *name;
  Number (*combine)(Number, Number);
  long double identity; /* An infinity stands for an integer dtype's extreme. */
  mlx_dtype (*result_dtype)(mlx_dtype);
  double low, high; /* Inputs in this range keep the result well conditioned. */
} Fold;

static inline Number identity_of(const Fold *fold, mlx_dtype dtype) {
  if (is_inexact(dtype) || isfinite(fold->identity)) return fold->identity;
  return fold->identity < 0 ? lowest_of(dtype) : highest_of(dtype);
}

static inline Host input_for(const Fold *fold, mlx_dtype dtype, Shape shape) {
  Host x = host_random(dtype, shape, fold->low, fold->high);
  /* Long runs of 1 keep a product in range, and give `all` a chance. Likewise zeros for `any`. */
  if (fold->combine == multiply || fold->combine == both || fold->combine == either)
    for (size_t i = 0; i < x.size; i++)
      if (random_below((int)x.size) >= 12) x.at[i] = fold->identity;
  return x;
}

static inline bool is_defined(const Fold *fold, mlx_dtype dtype) {
  return dtype != MLX_COMPLEX64 || fold->combine != add_logs;
}

static inline double tolerance_for(mlx_dtype result) {
  return (dtypes[result].size == 2 ? 2 : 16) * epsilon_of(result);
}
