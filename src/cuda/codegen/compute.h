/* The IR's micro-ops as PTX. Each gives the bits that it gives on a CPU, NaN payloads aside. */
#pragma once

#include "cuda/codegen/ptx.h"

typedef struct {
  Reg bits;
  Reg truth; /* Of a comparison: the same as a predicate. */
  Reg pair;  /* Of a bfloat, perhaps: it and the next element's, in one word as they are in memory. */
} Lanes;

/* Any but those that touch memory. It refuses the job if it needs a function of the CPU's library. */
Lanes ptx_compute(Ptx *p, const Inst *inst, const Lanes in[3]);
/* One that takes two operands of its result's type. */
Reg ptx_combine(Ptx *p, MicroOp op, Lane type, Reg a, Reg b);

/* One instruction does these to a pair of bfloats, with the bits that rounding a float32 result would give. */
static inline bool bz_combines_pairs(MicroOp op) { return op == IR_ADD || op == IR_SUB || op == IR_MUL; }
Reg ptx_combine_pairs(Ptx *p, MicroOp op, Reg a, Reg b);
