/* Running steps: what run.c, which runs a graph's plan, shares with run_flow.c, which runs those of bodies. */
#pragma once

#include "plan/backend.h"

/* Watches for a host's request to stop. */
typedef struct {
  Stop stop;
  int64_t tick;
  bool stopped;
} Watch;

/* Null, or the error that says so. */
Error *bz_interruption(Watch *watch);

/* `entry` is the op that the step was planned from, if the step takes anything from it. */
Error *bz_run_step(const Backend *backend, const Step *step, char *const *slots, const Op *entry, Watch *watch);
/* The same, as an event of the profiler's. */
__attribute__((cold)) Error *bz_profile_step(const Backend *backend, const Step *step, char *const *slots,
                                             const Op *entry, Watch *watch);
Error *bz_run_flow(const Backend *backend, const FlowCall *call, char *const *slots, Watch *watch);
