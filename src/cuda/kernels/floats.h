/* For routines that compute in float32, and keep float32 or a half type in memory. */
#pragma once

#include "cuda/codegen/access.h"
#include "cuda/codegen/loop.h"

Reg ptx_float(float value);
static inline Reg ptx_float_variable(Ptx *p, float value) { return OP(p, B32, "mov.f32", ptx_float(value)); }

/* From an item as it was loaded. */
Reg ptx_widen(Ptx *p, Reg item, Dtype dtype);
static inline Reg ptx_load_float(Ptx *p, Reg address, Dtype dtype) {
  return ptx_widen(p, ptx_load_item(p, address, dtype), dtype);
}
/* Rounds it, to be the item with that number in a dense array. */
void ptx_store_float(Ptx *p, const Place *array, Reg number, Reg value);

static inline Reg ptx_lane(Ptx *p) { return OP(p, B64, "and.b64", p->thread, ptx_imm(WARP - 1)); }
static inline Reg ptx_warp_of(Ptx *p, Reg thread) { return OP(p, B64, "shr.u64", thread, ptx_imm(5)); }
/* Every lane must come here, and each gets the same bits. */
Reg ptx_sum_of_warp(Ptx *p, Reg value);

/* A loop that takes `count` of a plain one's turns at a time, while so many remain. Its index ends at the next turn. */
For ptx_for_several(Ptx *p, Reg first, Reg end, Reg step, int count);
