/* Preparing and running a plan's loops on the CPU. */
#pragma once

#include "cpu/jit/code.h"
#include "runtime/run.h"

/* A launch keeps this much of a thread's memory on the stack. */
enum { STACK_BYTES = 24 << 10 };

Isa bz_isa_of(const Device *cpu);

/* These merge the axes of loops, and make their code. `columns` is the last extent of the core's result. */
void bz_prepare_kernel(Kernel *kernel, Isa isa, const Offer *offer);
void bz_prepare_epilogue(Loop *loop, int64_t columns, Isa isa, const Offer *offer);

/* These give null, or an error. */
Error *bz_launch(const Kernel *kernel, char *const *slots);
Error *bz_repeat_body(const Device *self, const Plan *body, const Repetition *iterations);

static inline const Code *bz_code_of(const Loop *loop) { return (const Code *)loop->code; }

/* The first operand that the loop combines into column by column, or null. */
static inline const Operand *bz_accumulator_of(const Loop *loop) {
  for (const Operand *operand = loop->operands; operand < loop->operands + loop->operand_count; operand++)
    if (operand->kind == TERM_ACCUMULATE) return operand;
  return NULL;
}

/* Runs all of a loop that has at most two axes, in one call of its code. */
static inline void bz_run_whole(const Loop *loop, Cursor *cursors, char *workspace) {
  const Code *code = bz_code_of(loop);
  code->run(cursors, loop->rank > 1 ? loop->extents[0] : 1, loop->extents[loop->rank - 1], workspace, code);
}
