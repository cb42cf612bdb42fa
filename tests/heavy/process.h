/* The memory of the whole process, as the kernel counts it. */
#pragma once

#include "support/harness.h"

#include <unistd.h>

#define MIB (1L << 20)
#define GIB (1L << 30)

typedef struct {
  long mapped, resident;
} Footprint;

static inline Footprint footprint(void) {
  Footprint pages = {0};
  FILE *file = fopen("/proc/self/statm", "r");
  CHECK(file && fscanf(file, "%ld %ld", &pages.mapped, &pages.resident) == 2);
  if (file) fclose(file);
  return (Footprint){pages.mapped * getpagesize(), pages.resident * getpagesize()};
}
