/* The body of a loop, for each element of a block's share. A thread takes a few packs of neighbouring elements at a
 * time, and the body is written one instruction at a time for all of them, so their loads are in flight together. */
#include "cuda/access.h"
#include "cuda/compute.h"
#include "cuda/loop.h"

enum { MOST_COPIES = 8, MOST_PACKS = 4, MOST_INSTRUCTIONS = 1200 /* In all copies. */, MOST_EARLY_LOADS = 40 };

typedef struct {
  Ptx *p;
  const Share *share;
  int width, packs;       /* The elements in a pack, and the packs that a thread has. */
  Reg places[MOST_PACKS]; /* Within the share. */
  Index *indices[MOST_PACKS];
  Lanes (*values)[MOST_COPIES];
} Writer;

/* ---- Packs ---- */

/* The last axes, as far as they have one stride. */
typedef struct {
  int first;
  int64_t extent, stride;
} Row;

static Row row_of(const Loop *loop, const Operand *operand) {
  int last = loop->shape.n - 1;
  while (last >= 0 && loop->shape.v[last] == 1) last--;
  if (last < 0) return (Row){0, 1, 0};
  int first = bz_start_of_run(loop->shape, operand->strides, last);
  return (Row){first, bz_product(bz_sublist(loop->shape, first, last + 1)), operand->strides[last]};
}

/* No pack may lie across two rows of any operand. */
static bool can_pack(const Share *share, int width) {
  const Loop *loop = share->loop;
  for (const Operand *operand = loop->operands; operand < loop->operands + loop->operand_count; operand++)
    if (!operand->reduced && row_of(loop, operand).extent % width) return false;
  return share->grain % width == 0;
}

static bool streams_only_narrow_items(const Loop *loop) {
  for (const Operand *operand = loop->operands; operand < loop->operands + loop->operand_count; operand++)
    if (operand->itemsize > 2 && operand->slot != BLOCK_SLOT && !operand->reduced && row_of(loop, operand).stride)
      return false;
  return true;
}

static void choose_packs(Writer *w) {
  const Share *share = w->share;
  int64_t room = MIN(bz_ceil_div(share->most, share->threads), MOST_INSTRUCTIONS / share->ir.code.n);
  int copies = room > 4 ? MOST_COPIES : room > 2 ? 4 : 1;
  w->width = copies == 8 && streams_only_narrow_items(share->loop) && can_pack(share, 8) ? 8
             : copies >= 4 && can_pack(share, 4)                                         ? 4
                                                                                         : 1;
  w->packs = MIN(copies / w->width, MOST_PACKS);
}

static bool moves_whole(const Writer *w, const Operand *operand) {
  const Loop *loop = w->share->loop;
  Row row = row_of(loop, operand);
  int64_t offsets = operand->offset | operand->unit_bytes * w->share->kernel->block_units;
  for (int axis = 0; axis < row.first; axis++) offsets |= loop->shape.v[axis] > 1 ? operand->strides[axis] : 0;
  return row.stride == operand->itemsize && bz_is_aligned_slot(w->p->job, operand->slot) &&
         offsets % MIN(w->width * operand->itemsize, SLOT_ALIGNMENT) == 0;
}

static Pack pack_of(const Writer *w, const Inst *inst, int pack, Reg origin) {
  const Operand *operand = &w->share->loop->operands[inst->operand];
  Pack result = {bz_space_of(operand), ptx_locate(w->p, w->indices[pack], operand->strides, 1, origin), inst->width,
                 inst->invariant ? 1 : w->width, .is_signed = bz_lane_is_signed(inst->type)};
  if (result.count > 1 && !moves_whole(w, operand))
    result.stride = ptx_number(w->p, row_of(w->share->loop, operand).stride);
  return result;
}

/* ---- Instructions ---- */

static void write_load(const Writer *w, int i) {
  const Inst *inst = &w->share->ir.code.v[i];
  Reg origin = bz_origin(w->p, w->share, &w->share->loop->operands[inst->operand]), items[WIDEST_PACK];
  for (int pack = 0; pack < w->packs; pack++) {
    Pack from = pack_of(w, inst, pack, origin);
    ptx_load_pack(w->p, &from, items);
    for (int k = 0; k < w->width; k++) w->values[i][pack * w->width + k].bits = items[inst->invariant ? 0 : k];
  }
}

/* To memory, or to a tile. */
static void write_store(const Writer *w, int i) {
  const Inst *inst = &w->share->ir.code.v[i];
  Ptx *p = w->p;
  Reg items[WIDEST_PACK], origin = inst->op == IR_REDUCE
                                       ? ptx_number(p, bz_tile_at(w->share, i))
                                       : bz_origin(p, w->share, &w->share->loop->operands[inst->operand]);
  for (int pack = 0; pack < w->packs; pack++) {
    for (int k = 0; k < w->width; k++) items[k] = w->values[inst->in[0]][pack * w->width + k].bits;
    Pack to = inst->op == IR_STORE ? pack_of(w, inst, pack, origin)
                                   : (Pack){"shared", ptx_times_plus(p, w->places[pack], ptx_imm(inst->width), origin),
                                            inst->width, .count = w->width};
    ptx_store_pack(p, &to, items);
  }
}

static void write_computation(const Writer *w, int i) {
  const Inst *inst = &w->share->ir.code.v[i];
  for (int copy = 0; copy < w->packs * w->width; copy++) {
    Lanes in[3] = {0};
    for (int k = 0; k < 3 && inst->in[k] != NO_VALUE; k++) in[k] = w->values[inst->in[k]][copy];
    bool repeats = inst->op == IR_CONST ? copy > 0 : inst->invariant && copy % w->width;
    w->values[i][copy] = repeats ? w->values[i][copy - 1] : ptx_compute(w->p, inst, in);
  }
}

/* A loop never loads what it has stored, but the driver cannot know, and would keep each load after any store. */
static void write_body(const Writer *w) {
  const Ir *ir = &w->share->ir;
  bool loads_first = ir->operand_count * w->packs * w->width <= MOST_EARLY_LOADS;
  for (int i = 0; loads_first && i < ir->code.n; i++)
    if (ir->code.v[i].op == IR_LOAD) write_load(w, i);
  for (int i = 0; i < ir->code.n; i++) {
    const Inst *inst = &ir->code.v[i];
    if (bz_has_effect(inst))
      write_store(w, i);
    else if (inst->op != IR_LOAD)
      write_computation(w, i);
    else if (!loads_first)
      write_load(w, i);
  }
}

/* ---- The loop ---- */

/* Gives the element's number, and whether it exists. */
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

/* A pack that does not exist repeats the thread's first, which stores the same values twice and needs no branch. A
 * later pack may exist without the first only among columns, so they have one pack, unless all lie in one column. */
void bz_write_elements(Ptx *p, const Share *share) {
  Writer w = {p, share, .values = bz_arena_alloc(p->arena, (size_t)share->ir.code.n * sizeof *w.values)};
  choose_packs(&w);
  if (share->column_bits >= 0 && share->threads * w.width % (1 << share->column_bits)) w.packs = 1;
  p->rounds = MAX(p->rounds, bz_ceil_div(share->most, (int64_t)share->threads * w.width * w.packs));
  Reg gap = ptx_times(p, p->threads, ptx_imm(w.width)), start = ptx_times(p, p->thread, ptx_imm(w.width)), exists;
  For loop = ptx_for(p, start, share->count, ptx_times(p, gap, ptx_imm(w.packs)));
  Reg first = element_at(p, share, w.places[0] = loop.index, &exists), end = ptx_if(p, exists);
  w.indices[0] = ptx_index(p, share->loop->shape, first);
  for (int pack = 1; pack < w.packs; pack++) {
    Reg place = ptx_times_plus(p, gap, ptx_imm(pack), loop.index), number = element_at(p, share, place, &exists);
    w.places[pack] = OP(p, B64, "selp.b64", place, loop.index, exists);
    w.indices[pack] = ptx_index(p, share->loop->shape, OP(p, B64, "selp.b64", number, first, exists));
  }
  write_body(&w);
  ptx_end_if(p, end);
  ptx_end_for(p, &loop);
}
