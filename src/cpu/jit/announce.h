/* Reports newly generated code to the profiler and to perf: see docs/profiling.md. */
#pragma once

#include "cpu/jit/code.h"

/* `start` is what bz_profile_start gave before the code was made. */
void bz_announce_code(const Code *code, Terms terms, int64_t start);
