/* One kernel's PTX, and the code that the driver makes of it. Kernels with the same text share one. */
#pragma once

#include "cuda/driver.h"

typedef struct {
  Object object;
  _Atomic(Handle) function; /* Null until it is loaded. */
  Handle loaded;
  char text[];
} Module;

/* A reference. Null when memory runs out. */
Module *bz_module_for(Bytes text);
/* Any number of threads may try at once. */
Error *bz_load_module(Module *module);
