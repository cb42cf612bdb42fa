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
  Note notes[4];       /* Those without text are left out. */
} Event;

/* True until the variable has been read, and from then on for as long as events can be written. */
extern atomic_bool bz_may_profile;
bool bz_open_profile(void);

static inline bool bz_profiling(void) {
  return __builtin_expect(atomic_load_explicit(&bz_may_profile, memory_order_relaxed), 0) && bz_open_profile();
}

/* Nanoseconds, alike in all processes. Never 0. */
int64_t bz_profile_clock(void);
/* The time, or 0 if the profiler is off. */
static inline int64_t bz_profile_start(void) { return bz_profiling() ? bz_profile_clock() : 0; }

/* Adds an event of this thread's to the file. A failure is reported once, and turns the profiler off. */
__attribute__((cold)) void bz_profile(const Event *event);
