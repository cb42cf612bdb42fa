/* BRAZE_LOG=compile: says why a function is being traced. */
#pragma once

#include "graph/program.h"

typedef struct {
  const char *op; /* Null if no assumption failed. */
  int input;      /* Which input it was about, or -1. */
  int axis, extent;
} Assumed;

Assumed bz_describe_assumption(const Program *general, const Assumption *assumption);

/* What became of the shapeless traces that were tried first. */
typedef struct {
  bool had_general, pins_values;
  int free_variant; /* A place for a new one, or -1. */
  Assumed assumed;
} Miss;

/* `latest` is the function's most recently used program, or null. */
void bz_log_trace(Scope *s, uint64_t id, Nodes inputs, const Program *latest, const Miss *miss);
