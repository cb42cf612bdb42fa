/* What a plan needs of a processor. */
#pragma once

#include "plan/plan.h"

struct Backend {
  /* A reference to the code of a loop with this body. Null when memory runs out. */
  Object *(*compile)(const Backend *self, Terms body);
  /* These give null, or an error. `slots` has the address of each of the plan's slots. */
  Error *(*launch)(const Backend *self, const Kernel *kernel, char *const *slots);
  Error *(*call)(const Backend *self, const Call *call, char *const *slots);
};
