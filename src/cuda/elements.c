/* The body of a loop, with a copy for each element of a thread's hand. */
#include "cuda/access.h"
#include "cuda/compute.h"
#include "cuda/loop.h"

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

/* ---- Memory ---- */

static bool is_bfloat(const Inst *inst) { return inst->type == LANE_F32 && inst->width == 2; }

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
  if (pack && is_uniform(w, operand_of(w, inst))) {
    items[0] = w->values[i][0].bits;
  } else {
    Pack from = pack_of(w, inst, pack, origin);
    ptx_load_pack(w->p, &from, items);
  }
  for (int k = 0; k < width; k++) w->values[i][pack * width + k].bits = items[inst->invariant ? 0 : k];
}

/* To memory, or to a tile. */
static void write_store(const Writer *w, int i, int pack, Reg origin) {
  const Inst *inst = inst_at(w, i);
  Ptx *p = w->p;
  int width = w->hand->width;
  Reg items[WIDEST_PACK];
  for (int k = 0; k < width; k++) items[k] = w->values[inst->in[0]][pack * width + k].bits;
  Pack to = inst->op == IR_STORE
                ? pack_of(w, inst, pack, origin)
                : (Pack){"shared", ptx_times_plus(p, w->hand->places[pack], ptx_imm(inst->width), origin), inst->width,
                         .count = width};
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
    write_computation(w, i, pack);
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
