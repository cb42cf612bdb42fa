/* Descriptions of steps, for the profiler and the log. */
#pragma once

#include "plan/device.h"

/* A string of bounded length, which ends in "..." once it is full. Zero-initialised is empty. */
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

static inline const char *bz_core_name(const Core *core) {
  return core->routine == ROUTINE_COPY ? "copy" : core->prim->name;
}
/* Adds a core to a description, without the arrays that only pass between the core and its loops. */
void bz_describe_core(Description *d, const Core *core);

/* Records a step that began at `start`, and has just ended. `core` is the step's, as it was in this run. */
__attribute__((cold)) void bz_record_step(const Step *step, const Core *core, int64_t start, bool failed);
