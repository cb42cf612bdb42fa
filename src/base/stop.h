/* A host's way to interrupt long work. */
#pragma once

#include "base/common.h"

typedef struct {
  bool (*asks)(void *payload); /* Null never stops. */
  void *payload;
} Stop;

#define NEVER_STOP ((Stop){NULL, NULL})
