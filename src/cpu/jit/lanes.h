/* Each micro-op in portable C, over arrays of lanes. The interpreter is made of these, and emitted code calls them
 * for whatever its instruction set lacks. */
#pragma once

#include "kernel/ir.h"

/* `out` may be an operand itself, if it has that operand's width. Unused operands may be anything. */
typedef void LaneFn(void *out, const void *a, const void *b, const void *c, int64_t count);

/* For every micro-op but CONST and those that touch memory. */
LaneFn *bz_lane_function(const Inst *inst);
LaneFn *bz_lane_op(MicroOp op, Lane type);
/* The function's arrays must not overlap, and must be padded to a whole number of the processor's vectors. */
LaneFn *bz_math_function(MathFunction function, Lane type);

/* Null for functions that SLEEF lacks. Call each only on a processor with its instruction set. */
LaneFn *bz_sleef_avx2(MathFunction function, Lane type);
LaneFn *bz_sleef_neon(MathFunction function, Lane type);
