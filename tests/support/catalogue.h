/* One small use of every op, for the tests that apply a transform to all of them. */
#pragma once

#include "functions.h"

typedef struct {
  mlx_dtype dtype;
  double low, high;
  Shape shape;
} Input;

typedef struct Use {
  const char *name;
  Formula formula;
  bool is_single; /* It passes through complex64 or float32, so it has float32's accuracy. */
  int input_count;
  Input inputs[MAX_ARRAYS];
  const struct Use *next;
} Use;

extern const Use *catalogue;

/* Runs the check on each use, under its name and in a pool of its own. */
void for_each_use(void (*check)(const Use *use));

mlx_array sample_input(Input input);
Arrays sample_inputs(const Use *use);
/* How far two ways of computing the use's result may differ. */
double rounding_of(const Use *use);
