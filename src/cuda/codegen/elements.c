/* The body of a loop, with a copy for each element of a thread's hand. */
#include "cuda/codegen/access.h"
#include "cuda/codegen/compute.h"
#include "cuda/codegen/loop.h"

enum { MOST_EARLY_LOADS = 64 };

/* A dense operand that is in registers. */
typedef struct Kept {
  int slot;
  int64_t offset;
  int itemsize;
  Lane type;
  Reg items[MOST_COPIES];
} Kept;

typedef struct {
  Ptx *p;
  const Share *share;
  Hand *hand;
  Lanes (*values)[MOST_COPIES];
} Writer;

static const Inst *inst_at(const Writer *w, int i) { return &w->share->ir.code.v[i]; }
static const Operand *operand_of(const Writer *w, const Inst *inst) { return &w->share->loop->operands[inst->operand]; }

/* ---- Pairs of bfloats, which halve the instructions that move, add and multiply them ---- */

/* Of a load or a store: see Ir. A tile never holds one, since reductions are widened. */
static bool is_bfloat(const Inst *inst) { return inst->type == LANE_F32 && inst->width == 2; }

static bool gives_bfloat(const Inst *inst) {
  return inst->op == IR_ROUND_BFLOAT || (inst->op == IR_LOAD && is_bfloat(inst));
}

static void split_pair(const Writer *w, int i, int copy, Reg pair) {
  w->values[i][copy] = (Lanes){OP(w->p, B32, "shl.b32", pair, ptx_imm(16)), .pair = pair};
  w->values[i][copy + 1] = (Lanes){.bits = OP(w->p, B32, "and.b32", pair, ptx_spell("0xffff0000"))};
}

/* The driver drops whichever of a value's two forms is not used. */
static Reg pair_of(const Writer *w, int i, int copy) {
  const Inst *inst = inst_at(w, i);
  Lanes *value = &w->values[i][copy];
  if (ptx_exists(value->pair)) return value->pair;
  if (inst->op != IR_ROUND_BFLOAT)
    return value->pair = OP(w->p, B32, "prmt.b32", value[0].bits, value[1].bits, ptx_spell("0x7632"));
  const Lanes *exact = &w->values[inst->in[0]][copy];
  return value->pair = OP(w->p, B32, "cvt.rn.bf16x2.f32", exact[1].bits, exact[0].bits);
}

static bool computes_in_pairs(const Writer *w, const Inst *inst) {
  if (inst->op != IR_ROUND_BFLOAT || inst->invariant || w->hand->width == 1) return false;
  const Inst *exact = inst_at(w, inst->in[0]);
  return bz_combines_pairs(exact->op) && gives_bfloat(inst_at(w, exact->in[0])) &&
         gives_bfloat(inst_at(w, exact->in[1]));
}

static void write_pairs(const Writer *w, int i, int pack) {
  const Inst *exact = inst_at(w, inst_at(w, i)->in[0]);
  for (int first = pack * w->hand->width, copy = first; copy < first + w->hand->width; copy += 2) {
    Reg a = pair_of(w, exact->in[0], copy), b = pair_of(w, exact->in[1], copy);
    split_pair(w, i, copy, ptx_combine_pairs(w->p, exact->op, a, b));
  }
}

/* Makes a pack of adjacent bfloats one of half as many words. */
static bool pair_up(Pack *pack) {
  if (!pack->is_bfloat || pack->count == 1 || ptx_exists(pack->stride)) return false;
  *pack = (Pack){pack->space, pack->address, 4, pack->count / 2, .guard = pack->guard};
  return true;
}

/* ---- Memory ---- */

static bool is_dense(const Writer *w, const Operand *operand) {
  Row row = bz_row_of(w->share->loop, operand);
  return row.extent == w->share->loop->size && row.stride == operand->itemsize;
}

/* Whether one item serves a whole block. */
static bool is_uniform(const Writer *w, const Operand *operand) {
  const Share *share = w->share;
  Row row = bz_row_of(share->loop, operand);
  return !row.stride && (row.extent == share->loop->size || (share->kernel->units && row.extent % share->most == 0));
}

static bool moves_whole(const Writer *w, const Operand *operand) {
  const Loop *loop = w->share->loop;
  Row row = bz_row_of(loop, operand);
  int64_t offsets = operand->offset | operand->unit_bytes * w->share->kernel->block_units;
  for (int axis = 0; axis < row.first; axis++) offsets |= loop->shape.v[axis] > 1 ? operand->strides[axis] : 0;
  return row.stride == operand->itemsize && bz_is_aligned_slot(w->p->job, operand->slot) &&
         offsets % MIN(w->hand->width * operand->itemsize, SLOT_ALIGNMENT) == 0;
}

static Pack pack_of(const Writer *w, const Inst *inst, int pack, Reg origin) {
  const Operand *operand = operand_of(w, inst);
  Reg address = is_dense(w, operand) ? ptx_times_plus(w->p, w->hand->numbers[pack], ptx_imm(inst->width), origin)
                                     : ptx_locate(w->p, w->hand->indices[pack], operand->strides, 1, origin);
  Pack result = {bz_space_of(operand),
                 address,
                 inst->width,
                 inst->invariant ? 1 : w->hand->width,
                 .is_signed = bz_lane_is_signed(inst->type),
                 .is_bfloat = is_bfloat(inst)};
  if (result.count > 1 && !moves_whole(w, operand))
    result.stride = ptx_number(w->p, bz_row_of(w->share->loop, operand).stride);
  return result;
}

/* ---- What stays in registers ---- */

/* A load extends a narrow item as its type says, and a store need not have. */
static void keep(const Writer *w, int i) {
  const Inst *inst = inst_at(w, i);
  const Operand *operand = operand_of(w, inst);
  bool stores = inst->op == IR_STORE;
  for (Kept *old = w->hand->kept.v; stores && old && old < w->hand->kept.v + w->hand->kept.n; old++)
    if (old->slot == operand->slot && (old->slot != BLOCK_SLOT || old->offset == operand->offset)) old->slot = NO_SLOT;
  if (!is_dense(w, operand) || (stores && inst->width < 4 && !is_bfloat(inst))) return;
  Kept *kept = PUSH(w->p->arena, w->hand->kept);
  *kept = (Kept){operand->slot, operand->offset, inst->width, .type = inst->type};
  for (int copy = 0; copy < MOST_COPIES; copy++) kept->items[copy] = w->values[stores ? inst->in[0] : i][copy].bits;
}

static bool find_kept(const Writer *w, int i) {
  const Inst *inst = inst_at(w, i);
  const Operand *operand = operand_of(w, inst);
  for (int k = 0; k < w->hand->kept.n && is_dense(w, operand); k++) {
    const Kept *kept = &w->hand->kept.v[k];
    if (kept->slot != operand->slot || kept->offset != operand->offset || kept->itemsize != inst->width ||
        (inst->width < 4 && kept->type != inst->type))
      continue;
    for (int copy = 0; copy < MOST_COPIES; copy++) w->values[i][copy].bits = kept->items[copy];
    return true;
  }
  return false;
}

/* ---- Instructions. Each is written for one pack. ---- */

static void write_load(const Writer *w, int i, int pack, Reg origin) {
  const Inst *inst = inst_at(w, i);
  int width = w->hand->width;
  if (ptx_exists(w->values[i][pack * width].bits)) return;
  Reg items[WIDEST_PACK];
  bool in_pairs = false;
  if (pack && is_uniform(w, operand_of(w, inst))) {
    items[0] = w->values[i][0].bits;
  } else {
    Pack from = pack_of(w, inst, pack, origin);
    in_pairs = pair_up(&from);
    ptx_load_pack(w->p, &from, items);
  }
  for (int k = 0; k < width; k += 1 + in_pairs) {
    if (in_pairs)
      split_pair(w, i, pack * width + k, items[k / 2]);
    else
      w->values[i][pack * width + k].bits = items[inst->invariant ? 0 : k];
  }
}

/* To memory, or to a tile. */
static void write_store(const Writer *w, int i, int pack, Reg origin) {
  const Inst *inst = inst_at(w, i);
  Ptx *p = w->p;
  int width = w->hand->width;
  Pack to = inst->op == IR_STORE
                ? pack_of(w, inst, pack, origin)
                : (Pack){"shared", ptx_times_plus(p, w->hand->places[pack], ptx_imm(inst->width), origin), inst->width,
                         .count = width};
  bool in_pairs = pair_up(&to);
  Reg items[WIDEST_PACK];
  for (int k = 0; k < to.count; k++)
    items[k] = in_pairs ? pair_of(w, inst->in[0], pack * width + 2 * k) : w->values[inst->in[0]][pack * width + k].bits;
  to.guard = w->hand->exists[pack];
  ptx_store_pack(p, &to, items);
}

static void write_computation(const Writer *w, int i, int pack) {
  const Inst *inst = inst_at(w, i);
  for (int first = pack * w->hand->width, copy = first; copy < first + w->hand->width; copy++) {
    Lanes in[3] = {0};
    for (int k = 0; k < 3 && inst->in[k] != NO_VALUE; k++) in[k] = w->values[inst->in[k]][copy];
    w->values[i][copy] = inst->invariant && copy > first ? w->values[i][first] : ptx_compute(w->p, inst, in);
  }
}

/* ---- The body ---- */

static void write_instruction(const Writer *w, int i, int pack, Reg *origin) {
  const Inst *inst = inst_at(w, i);
  if (inst->op != IR_LOAD && !bz_has_effect(inst)) {
    (computes_in_pairs(w, inst) ? write_pairs : write_computation)(w, i, pack);
    return;
  }
  if (!ptx_exists(*origin))
    *origin = inst->op == IR_REDUCE ? ptx_number(w->p, bz_tile_at(w->share, i))
                                    : bz_origin(w->p, w->share, operand_of(w, inst));
  (inst->op == IR_LOAD ? write_load : write_store)(w, i, pack, *origin);
}

/* Loads go first if there is room. A loop never loads what it has stored, but the driver cannot know that. */
void bz_write_elements(Ptx *p, const Share *share, Hand *hand) {
  int count = share->ir.code.n;
  Writer w = {p, share, hand, bz_arena_alloc(p->arena, (size_t)count * sizeof *w.values)};
  Reg *origins = ARENA_NEW(p->arena, Reg, count);
  for (int pack = 0; pack < hand->packs; pack++)
    if (!bz_ints_equal(hand->indices[pack]->shape, share->loop->shape))
      hand->indices[pack] = bz_index_in(p, share, hand->numbers[pack]);
  int room = MOST_EARLY_LOADS;
  for (int i = 0; i < count; i++) {
    if (inst_at(&w, i)->op != IR_LOAD || find_kept(&w, i)) continue;
    room -= hand->packs * (inst_at(&w, i)->invariant ? 1 : hand->width);
    for (int pack = 0; room >= 0 && pack < hand->packs; pack++) write_instruction(&w, i, pack, &origins[i]);
  }
  for (int pack = 0; pack < hand->packs; pack++)
    for (int i = 0; i < count; i++) write_instruction(&w, i, pack, &origins[i]);
  for (int i = 0; i < count; i++)
    if (inst_at(&w, i)->op == IR_LOAD || inst_at(&w, i)->op == IR_STORE) keep(&w, i);
}
