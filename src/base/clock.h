#pragma once

#include <stdint.h>
#include <time.h>

/* Since some moment in the past. */
static inline int64_t bz_nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}
