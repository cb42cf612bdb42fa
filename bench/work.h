/* The functions that are timed, and their inputs. formulas.py and breadth/ops.py have the same in Python. */
#ifndef BENCH_WORK_H
#define BENCH_WORK_H

#include "scope.h"

enum { MAX_INPUTS = 3 };

typedef struct {
  mlx_array arrays[MAX_INPUTS];
  int count;
} Inputs;

typedef struct Work {
  const char *name;
  mlx_array (*body)(Scope *s, const struct Work *work, const mlx_array *in);
  int matrices, vectors; /* The inputs: so many of (rows, columns), then so many of (columns). */
  char steps[64];        /* A chain's ops, a letter each. */
} Work;

/* Looks up a name such as "gelu", or "chain:STEPS". Dies if there is none. */
Work work_named(const char *name);

/* The closure borrows `work`. */
mlx_closure work_compile(Work *work);

Inputs work_inputs(Scope *s, const Work *work, int rows, int columns);

#endif
