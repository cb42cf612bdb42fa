/* PTX helpers for the cores that compute in float32, and keep float32 or a half type in memory. */
#pragma once

#include "cuda/codegen/access.h"
#include "cuda/codegen/loop.h"

Reg ptx_float(float value);
static inline Reg ptx_float_variable(Ptx *p, float value) { return OP(p, B32, "mov.f32", ptx_float(value)); }

/* Converts a half type, as it was loaded, to float32. Any other dtype is unchanged. */
Reg ptx_widen(Ptx *p, Reg item, Dtype dtype);
static inline Reg ptx_load_float(Ptx *p, Reg address, Dtype dtype) {
  return ptx_widen(p, ptx_load_item(p, address, dtype), dtype);
}
/* Rounds `value` to the array's dtype, and stores it as item `number`. The array is dense. */
void ptx_store_float(Ptx *p, const Place *array, Reg number, Reg value);

static inline Reg ptx_lane(Ptx *p) { return OP(p, B64, "and.b64", p->thread, ptx_imm(WARP - 1)); }
static inline Reg ptx_warp_of(Ptx *p, Reg thread) { return OP(p, B64, "shr.u64", thread, ptx_imm(5)); }
/* Sums over the warp. Every lane must take part, and all get the same bits. */
Reg ptx_warp_sum(Ptx *p, Reg value);

/* As ptx_for, but advances `count` steps at a time, while that many remain. The index ends at the first step left
 * over. */
For ptx_for_unrolled(Ptx *p, Reg first, Reg end, Reg step, int count);
