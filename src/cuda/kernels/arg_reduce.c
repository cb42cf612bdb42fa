/* argmax and argmin, with a block of threads for each line. An item's rank and its inverted position make one 64-bit
 * number, and the greatest such number wins. As on the CPU, the first of equal values wins, and NaN beats any
 * number. */
#include "cuda/codegen/access.h"

enum { ITEMS_PER_THREAD = 4 };

/* Maps an item to an unsigned rank, which is greater for a better item. Among floats only NaN has the greatest rank,
 * and none has the least. */
static Reg rank_of(Ptx *p, Reg item, Dtype dtype, Along along) {
  Reg flip = ptx_imm(along.combine == COMBINE_MAX ? 0 : -1), sign = ptx_imm(bz_is_unsigned(dtype) ? 0 : INT32_MIN);
  if (!bz_is_float(dtype)) return OP(p, B32, "xor.b32", OP(p, B32, "xor.b32", item, sign), flip);
  Reg value = OP(p, B32, "add.rn.f32", item, ptx_format("0f00000000")); /* Turns -0 into 0. */
  Reg mask = OP(p, B32, "or.b32", OP(p, B32, "shr.s32", value, ptx_imm(31)), sign);
  Reg rank = OP(p, B32, "xor.b32", OP(p, B32, "xor.b32", value, mask), flip);
  return OP(p, B32, "selp.b32", ptx_imm(-1), rank, OP(p, PRED, "setp.nan.f32", item, item));
}

/* The maximum of `best` over the block's threads. Only thread 0 gets the result. */
static Reg greatest_in_block(Ptx *p, Reg best, int threads) {
  Reg own = ptx_shared(p, ptx_mul(p, p->thread, ptx_imm(8)));
  DO(p, "st.shared.b64", ptx_at(own, 0), best);
  for (int half = threads / 2; half > 0; half /= 2) {
    ptx_barrier(p);
    Reg end = ptx_if(p, ptx_less(p, p->thread, ptx_imm(half)));
    DO(p, "max.u64", best, best, OP(p, B64, "ld.shared.b64", ptx_at(own, 8 * half)));
    DO(p, "st.shared.b64", ptx_at(own, 0), best);
    ptx_end_if(p, end);
  }
  return best;
}

void bz_add_arg_reduce(OffloadBuilder *builder, const Core *core) {
  const Place *in = core->inputs, *out = core->outputs;
  Along along = ATTR(Along, core);
  if (bz_itemsize(in->dtype) != 4) bz_unsupported(builder, "its items have 64 bits");
  int length = in->shape.v[along.axis], threads = WARP;
  while (threads < MOST_BLOCK_THREADS && threads * ITEMS_PER_THREAD < length) threads *= WARP;
  Ptx ptx = ptx_begin(builder), *p = &ptx;
  p->rounds = bz_ceil_div(length, threads);
  Reg line = ptx_locate(p, ptx_index(p, out->shape, p->block), in->strides, 4, ptx_address(p, in->slot, in->offset));
  Reg best = OP(p, B64, "mov.b64", ptx_imm(0));
  For loop = ptx_for(p, p->thread, ptx_argument(p, length), p->threads);
  Reg item = ptx_load_item(p, ptx_mad(p, loop.index, ptx_argument(p, 4 * in->strides[along.axis]), line), BZ_U32);
  Reg rank = rank_of(p, item, in->dtype, along);
  Reg earliness = OP(p, B32, "not.b32", ptx_low_word(p, loop.index));
  DO(p, "max.u64", best, best, ptx_join_words(p, earliness, rank));
  ptx_end_for(p, &loop);
  Reg position = OP(p, B32, "not.b32", ptx_low_word(p, greatest_in_block(p, best, threads)));
  Reg end = ptx_if(p, ptx_less(p, p->thread, ptx_imm(1)));
  ptx_store_item(p, ptx_mad(p, p->block, ptx_imm(4), ptx_address(p, out->slot, out->offset)), 4, position);
  ptx_end_if(p, end);
  ptx_end(p, bz_product(out->shape), threads, (int64_t)8 * threads);
}
