/* Chooses which elements of a block's part of a loop each thread takes. */
#include "cuda/codegen/loop.h"

enum { MOST_INSTRUCTIONS = 1200 /* In all the copies of a body. */ };

Row bz_row_of(const Loop *loop, const Operand *operand) {
  int last = loop->shape.n - 1;
  while (last >= 0 && loop->shape.v[last] == 1) last--;
  if (last < 0) return (Row){0, 1, 0};
  int first = bz_start_of_run(loop->shape, operand->strides, last);
  return (Row){first, bz_product(bz_sublist(loop->shape, first, last + 1)), operand->strides[last]};
}

/* No vector may straddle two rows of any operand. A width of 8 pays only if no operand would need two loads for it. */
static int widest_vector(const LoopPart *part) {
  const Loop *loop = part->loop;
  int64_t lengths = part->grain;
  for (const Operand *operand = loop->operands; operand < loop->operands + loop->operand_count; operand++) {
    if (operand->reduced) continue;
    Row row = bz_row_of(loop, operand);
    lengths |= row.extent | (operand->itemsize > 2 && operand->slot != BLOCK_SLOT && row.stride ? 4 : 0);
  }
  return lengths % 8 == 0 ? 8 : lengths % 4 == 0 ? 4 : 1;
}

Fragment bz_choose_fragment(const LoopPart *parts, int count, const LoopPart *like) {
  int wanted = 1, copies = MOST_COPIES, width = 8;
  while (wanted < MOST_COPIES && (int64_t)wanted * like->threads < like->most) wanted *= 2;
  for (const LoopPart *part = parts; part < parts + count; part++) {
    if (part->loop->size != like->loop->size) continue;
    while (copies > 1 && (copies > wanted || copies * part->ir.code.n > MOST_INSTRUCTIONS)) copies /= 2;
    width = MIN(width, widest_vector(part));
  }
  width = copies < 4 ? 1 : MIN(width, copies);
  int vectors = MIN(copies / width, MOST_VECTORS);
  return (Fragment){width, vectors, .rounds = bz_ceil_div(like->most, (int64_t)like->threads * width * vectors)};
}

/* The number in the loop of the element at `position` in the part. */
static Reg element_at(Ptx *p, const LoopPart *part, Reg position, Reg *exists) {
  *exists = ptx_less(p, position, part->count);
  if (part->column_bits < 0) return ptx_add(p, part->first, position);
  Reg row = OP(p, B64, "shr.u64", position, ptx_low_word(p, ptx_argument(p, part->column_bits)));
  Reg column = ptx_remainder(p, position, row, (int64_t)1 << part->column_bits);
  Reg number = ptx_mad(p, row, ptx_argument(p, part->loop->inner), ptx_add(p, part->first, column));
  *exists = OP(p, PRED, "and.pred", *exists, ptx_less(p, column, part->columns));
  *exists = OP(p, PRED, "and.pred", *exists, ptx_less(p, number, ptx_argument(p, part->loop->size)));
  return number;
}

/* If each block has exactly one row, the row's number is the block's, and needs no division. */
Index *bz_index_in(Ptx *p, const LoopPart *part, Reg number) {
  Ints shape = part->loop->shape;
  Index *index = ptx_index(p, shape, number);
  for (int axis = 1; part->kernel->units && axis < shape.n; axis++)
    if (bz_product(bz_sublist(shape, axis, shape.n)) == part->most) index->quotients[axis] = p->block;
  return index;
}

void bz_locate_fragment(Ptx *p, const LoopPart *part, Fragment *fragment, Reg start) {
  Reg fallback = part->column_bits < 0 ? part->first : ptx_imm(0); /* A part of columns may be empty. */
  for (int vector = 0; vector < fragment->vectors; vector++) {
    fragment->positions[vector] =
        vector ? ptx_mad(p, p->threads, ptx_imm((int64_t)vector * fragment->width), start) : start;
    Reg number = element_at(p, part, fragment->positions[vector], &fragment->exists[vector]);
    fragment->numbers[vector] = OP(p, B64, "selp.b64", number, fallback, fragment->exists[vector]);
    fragment->indices[vector] = bz_index_in(p, part, fragment->numbers[vector]);
  }
}
