/* A callback through which the host can interrupt long work, as on Ctrl-C. */
#pragma once

#include "base/common.h"

typedef struct {
  bool (*asks)(void *payload); /* Returns true to stop. May be null. */
  void *payload;
} Stop;

#define NEVER_STOP ((Stop){NULL, NULL})
