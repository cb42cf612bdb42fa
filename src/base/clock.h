/* Clocks, in nanoseconds since some moment in the past. */
#pragma once

#include <stdint.h>
#include <time.h>

static inline int64_t bz_read_clock(clockid_t clock) {
  struct timespec now = {0};
  clock_gettime(clock, &now);
  return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static inline int64_t bz_nanoseconds(void) { return bz_read_clock(CLOCK_MONOTONIC); }
