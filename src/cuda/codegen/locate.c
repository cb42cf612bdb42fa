/* Index arithmetic in PTX: from an element's row-major number to its address, dividing by multiplying. */
#include "cuda/codegen/ptx.h"

/* After Granlund and Montgomery: for n below 2^31, a multiplier of 32 bits is exact. */
static Reg divided_narrow(Ptx *p, Reg n, int64_t divisor) {
  int shift = 31 + (divisor > 1 ? 64 - __builtin_clzll((uint64_t)divisor - 1) : 0);
  Reg multiplier = ptx_low_word(p, ptx_argument(p, bz_ceil_div((int64_t)1 << shift, divisor)));
  Reg product = OP(p, B64, "mul.wide.u32", ptx_low_word(p, n), multiplier);
  Reg quotient = ptx_low_word(p, OP(p, B64, "shr.u64", product, ptx_low_word(p, ptx_argument(p, shift))));
  return OP(p, B64, "cvt.u64.u32", quotient); /* Tells the driver that the upper half is 0. */
}

Reg ptx_div(Ptx *p, Reg n, int64_t limit, int64_t divisor) {
  if (MAX(limit, divisor) <= INT32_MAX) return divided_narrow(p, n, divisor);
  return OP(p, B64, "div.u64", n, ptx_argument(p, divisor));
}

Index *ptx_index(Ptx *p, Ints shape, Reg number) {
  Index *index = ARENA_NEW(p->arena, Index, 1);
  index->shape = shape;
  index->quotients[shape.n] = number;
  return index;
}

static int64_t extent_between(Ints shape, int first, int end) { return bz_product(bz_sublist(shape, first, end)); }

Reg ptx_quotient_at(Ptx *p, Index *index, int axis) {
  Ints shape = index->shape;
  while (axis < shape.n && shape.v[axis] == 1) axis++;
  Reg *quotient = &index->quotients[axis];
  if (!ptx_exists(*quotient))
    *quotient = ptx_div(p, index->quotients[shape.n], bz_product(shape), extent_between(shape, axis, shape.n));
  return *quotient;
}

int bz_start_of_run(Ints shape, const int64_t *strides, int last) {
  int first = last;
  for (int64_t extent = shape.v[last]; first > 0; extent *= shape.v[--first])
    if (shape.v[first - 1] > 1 && strides[first - 1] != strides[last] * extent) break;
  return first;
}

Reg ptx_locate(Ptx *p, Index *index, const int64_t *strides, int unit, Reg base) {
  Ints shape = index->shape;
  for (int last = shape.n - 1; last >= 0; last--) {
    if (shape.v[last] == 1 || !strides[last]) continue;
    int first = bz_start_of_run(shape, strides, last);
    Reg place = ptx_quotient_at(p, index, last + 1);
    if (first)
      place = ptx_remainder(p, place, ptx_quotient_at(p, index, first), extent_between(shape, first, last + 1));
    base = ptx_mad(p, place, ptx_argument(p, strides[last] * unit), base);
    last = first;
  }
  return base;
}
