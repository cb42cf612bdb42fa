/* The trace that BRAZE_PROFILE asks for: see docs/profiling.md. While it is off, each hook is one branch. */
#pragma once

#include "base/common.h"

typedef struct {
  const char *key, *text;
} Note;

typedef struct {
  const char *category, *name;
  int64_t start, end;  /* By bz_profile_clock. */
  double bytes, flops; /* The work that was done, or 0 where that is unknown. */
  Note notes[4];       /* A note whose text is null or empty is left out. */
} Event;

/* False once BRAZE_PROFILE has been found unset, or writing the trace has failed. */
extern atomic_bool bz_may_profile;
bool bz_open_profile(void);

static inline bool bz_profiling(void) {
  return __builtin_expect(atomic_load_explicit(&bz_may_profile, memory_order_relaxed), 0) && bz_open_profile();
}

/* Nanoseconds, on a clock that all processes share. Never 0. */
int64_t bz_profile_clock(void);
/* The time, or 0 if the profiler is off. */
static inline int64_t bz_profile_start(void) { return bz_profiling() ? bz_profile_clock() : 0; }

/* Writes an event of the calling thread to the trace. A failure is reported once, and turns the profiler off. */
__attribute__((cold)) void bz_profile(const Event *event);
