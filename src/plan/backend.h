/* What a plan needs of a processor. */
#pragma once

#include "plan/plan.h"

/* Steps, each of which moves every slot on by some bytes. */
typedef struct {
  int64_t count;
  char **slots;
  const int64_t *advances;
  int slot_count;
} Repetition;

struct Backend {
  /* A reference to the code of a loop with this body. Null when memory runs out. */
  Object *(*compile)(const Backend *self, Terms body);
  /* These give null, or an error. `slots` has the address of each of the plan's slots. */
  Error *(*launch)(const Backend *self, const Kernel *kernel, char *const *slots);
  Error *(*call)(const Backend *self, const Core *core, char *const *slots);
  /* Runs a body of kernels and calls once for each step. A recurrence (see Term) is run in no other way. */
  Error *(*repeat)(const Backend *self, const Plan *body, Repetition steps);
};
