/* BRAZE_LOG=compile: says why a function is being traced. */
#pragma once

#include "graph/program.h"

typedef struct {
  const char *op; /* Null if no assumption failed. */
  int input;      /* The input whose extent was assumed, or -1. */
  int axis, extent;
} Assumed;

Assumed bz_describe_assumption(const Program *general, const Assumption *assumption);

/* Why the cache had no program for a call. */
typedef struct {
  bool had_general, pins_values; /* A shapeless trace was tried; an earlier trace pinned input values. */
  int free_variant;              /* A free place for a new shapeless trace, or -1. */
  Assumed assumed;
} Miss;

/* `latest` is the function's most recently used program, or null. */
void bz_log_trace(Scope *s, uint64_t id, Nodes inputs, const Program *latest, const Miss *miss);
