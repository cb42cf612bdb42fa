/* Steps as the profiler shows them. Nothing here runs while it is off. */
#pragma once

#include "plan/backend.h"

/* Ends in "..." once it is full. Zero-initialised is empty. */
typedef struct {
  char v[400];
  int n;
} Text;

void bz_add_text(Text *text, const char *format, ...) BZ_PRINTF(2, 3);
/* Adds to a list of arrays, such as "float32[2,3] bool[]". */
void bz_add_array(Text *list, Dtype dtype, Ints shape);
/* Adds each of a loop's ops to a list of words, unless it is there already. */
void bz_add_ops(Text *list, Terms body);

typedef struct Description {
  Text ops, inputs, outputs;
  double bytes, flops;
} Description;

/* A routine is described each time that it runs, since its extents may change. */
void bz_describe_core(Description *d, const Core *core);
