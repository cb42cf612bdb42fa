/* Which elements of a block's share each thread takes. */
#include "cuda/codegen/loop.h"

enum { MOST_INSTRUCTIONS = 1200 /* In all the copies of a body. */ };

Row bz_row_of(const Loop *loop, const Operand *operand) {
  int last = loop->shape.n - 1;
  while (last >= 0 && loop->shape.v[last] == 1) last--;
  if (last < 0) return (Row){0, 1, 0};
  int first = bz_start_of_run(loop->shape, operand->strides, last);
  return (Row){first, bz_product(bz_sublist(loop->shape, first, last + 1)), operand->strides[last]};
}

/* No pack may lie across two rows of any operand. Eight pay only if no operand would take two loads for them. */
static int widest_pack(const Share *share) {
  const Loop *loop = share->loop;
  int64_t lengths = share->grain;
  for (const Operand *operand = loop->operands; operand < loop->operands + loop->operand_count; operand++) {
    if (operand->reduced) continue;
    Row row = bz_row_of(loop, operand);
    lengths |= row.extent | (operand->itemsize > 2 && operand->slot != BLOCK_SLOT && row.stride ? 4 : 0);
  }
  return lengths % 8 == 0 ? 8 : lengths % 4 == 0 ? 4 : 1;
}

Hand bz_choose_hand(const Share *shares, int count, const Share *like) {
  int wanted = 1, copies = MOST_COPIES, width = 8;
  while (wanted < MOST_COPIES && (int64_t)wanted * like->threads < like->most) wanted *= 2;
  for (const Share *share = shares; share < shares + count; share++) {
    if (share->loop->size != like->loop->size) continue;
    while (copies > 1 && (copies > wanted || copies * share->ir.code.n > MOST_INSTRUCTIONS)) copies /= 2;
    width = MIN(width, widest_pack(share));
  }
  width = copies < 4 ? 1 : MIN(width, copies);
  int packs = MIN(copies / width, MOST_PACKS);
  return (Hand){width, packs, .rounds = bz_ceil_div(like->most, (int64_t)like->threads * width * packs)};
}

/* Gives the element's number. */
static Reg element_at(Ptx *p, const Share *share, Reg place, Reg *exists) {
  *exists = ptx_below(p, place, share->count);
  if (share->column_bits < 0) return ptx_plus(p, share->first, place);
  Reg row = OP(p, B64, "shr.u64", place, ptx_low_word(p, ptx_number(p, share->column_bits)));
  Reg column = ptx_left_over(p, place, row, (int64_t)1 << share->column_bits);
  Reg number = ptx_times_plus(p, row, ptx_number(p, share->loop->inner), ptx_plus(p, share->first, column));
  *exists = OP(p, PRED, "and.pred", *exists, ptx_below(p, column, share->columns));
  *exists = OP(p, PRED, "and.pred", *exists, ptx_below(p, number, ptx_number(p, share->loop->size)));
  return number;
}

/* A block that has one whole row need not divide to learn which. */
Index *bz_index_in(Ptx *p, const Share *share, Reg number) {
  Ints shape = share->loop->shape;
  Index *index = ptx_index(p, shape, number);
  for (int axis = 1; share->kernel->units && axis < shape.n; axis++)
    if (bz_product(bz_sublist(shape, axis, shape.n)) == share->most) index->quotients[axis] = p->block;
  return index;
}

void bz_deal(Ptx *p, const Share *share, Hand *hand, Reg start) {
  Reg stand_in = share->column_bits < 0 ? share->first : ptx_imm(0); /* A share of columns may be empty. */
  for (int pack = 0; pack < hand->packs; pack++) {
    hand->places[pack] = pack ? ptx_times_plus(p, p->threads, ptx_imm((int64_t)pack * hand->width), start) : start;
    Reg number = element_at(p, share, hand->places[pack], &hand->exists[pack]);
    hand->numbers[pack] = OP(p, B64, "selp.b64", number, stand_in, hand->exists[pack]);
    hand->indices[pack] = bz_index_in(p, share, hand->numbers[pack]);
  }
}
