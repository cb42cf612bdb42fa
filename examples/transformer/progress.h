/* A bar that redraws itself on a terminal, and a line now and then anywhere else. */
#ifndef TRANSFORMER_PROGRESS_H
#define TRANSFORMER_PROGRESS_H

#include <stdbool.h>

typedef struct {
  bool on_terminal;
  int steps, tokens_per_step;
  double next_fraction; /* When to report again. */
  double since;         /* When the last report was made. The figures are means over the steps after it. */
  double recent_loss;
  int recent_steps;
} Progress;

Progress progress_start(int tokens_per_step);

/* Records a step. `fraction` is how much of the work is done: the last call passes 1. */
void progress_step(Progress *progress, double fraction, float loss);

#endif
