/* Shares among threads the lines of an array along one axis. */
#pragma once

#include "cpu/routines.h"

/* A line of the first input, and the same line of the output. Steps count items. */
typedef struct {
  const char *in;
  char *out;
  int64_t length, in_step, out_step;
  Dtype dtype; /* Of the input. */
  Along along;
  char *scratch;
} Line;

/* Each thread has `scratch_bytes` of its own. `cost` is about how many instructions an element takes. */
Error *bz_for_each_line(const Invocation *run, void (*visit)(Line line), size_t scratch_bytes, int cost);
