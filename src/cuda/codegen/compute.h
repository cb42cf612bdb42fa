/* Writes the IR's micro-ops as PTX. Each gives the same bits as on a CPU, NaN payloads aside. */
#pragma once

#include "cuda/codegen/ptx.h"

/* The registers that hold one element of an IR value. */
typedef struct {
  Reg bits;
  Reg truth; /* For a comparison: the result as a predicate. */
  Reg pair;  /* Optional, for a bfloat16: this element and the next in one word, as in memory. */
} PtxValue;

/* Writes any micro-op that does not touch memory. Refuses the step if the op calls a function that only the CPU has. */
PtxValue ptx_compute(Ptx *p, const Inst *inst, const PtxValue in[3]);
/* Writes a binary micro-op whose operands have its result's type. */
Reg ptx_combine(Ptx *p, MicroOp op, Lane type, Reg a, Reg b);

/* Whether one instruction does `op` to a pair of bfloat16, with the same bits as rounding a float32 result. */
static inline bool bz_combines_pairs(MicroOp op) { return op == IR_ADD || op == IR_SUB || op == IR_MUL; }
Reg ptx_combine_pairs(Ptx *p, MicroOp op, Reg a, Reg b);
