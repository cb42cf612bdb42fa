#include "cuda/kernels/floats.h"

Reg ptx_float(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return ptx_format("0f%08X", bits);
}

Reg ptx_widen(Ptx *p, Reg item, Dtype dtype) {
  if (dtype == BZ_F16) return OP(p, B32, "cvt.f32.f16", OP(p, B16, "cvt.u16.u32", item));
  return dtype == BZ_BF16 ? OP(p, B32, "shl.b32", item, ptx_imm(16)) : item;
}

void ptx_store_float(Ptx *p, const Place *array, Reg number, Reg value) {
  int itemsize = bz_itemsize(array->dtype);
  if (array->dtype == BZ_F16) value = OP(p, B32, "cvt.u32.u16", OP(p, B16, "cvt.rn.f16.f32", value));
  if (array->dtype == BZ_BF16) value = OP(p, B32, "cvt.rn.bf16x2.f32", value, value);
  Reg start = ptx_address(p, array->slot, array->offset);
  ptx_store_item(p, ptx_mad(p, number, ptx_imm(itemsize), start), itemsize, value);
}

Reg ptx_warp_sum(Ptx *p, Reg value) {
  for (int apart = WARP / 2; apart > 0; apart /= 2) {
    Reg other = OP(p, B32, "shfl.sync.bfly.b32", value, ptx_imm(apart), ptx_imm(WARP - 1), ptx_format("0xffffffff"));
    value = OP(p, B32, "add.rn.f32", value, other);
  }
  return value;
}

For ptx_for_unrolled(Ptx *p, Reg first, Reg end, Reg step, int count) {
  Reg last = ptx_mad(p, step, ptx_imm(1 - count), end);
  return ptx_for(p, first, last, ptx_mul(p, step, ptx_imm(count)));
}
