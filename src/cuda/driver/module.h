/* One kernel's PTX, and the code that the driver makes of it. Kernels with the same text share one. */
#pragma once

#include "cuda/driver/driver.h"

typedef struct Module {
  Object object;
  _Atomic(Handle) function; /* Null until it is loaded. */
  Handle loaded;
  bool is_assembled; /* Guarded by LOCK_GPU_CODE, as are the next two. */
  Bytes bytecode;
  struct Module *next; /* In the queue of modules to compile. */
  int uses;            /* Interpreted runs, counted up to 2. Guarded by LOCK_GPU. */
  char text[];
} Module;

/* A new reference to the module with this text. Null when memory runs out. */
Module *bz_module_for(Bytes text);
/* Compiles the module, unless that has been done. Any number of threads may call this at once. */
Error *bz_load_module(Module *module);
/* Empty if the module cannot be interpreted. */
Bytes bz_bytecode_of(Module *module);
