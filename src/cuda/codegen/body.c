/* Writes a loop's body as PTX, unrolled over the elements of a thread's fragment. */
#include "cuda/codegen/access.h"
#include "cuda/codegen/compute.h"
#include "cuda/codegen/loop.h"

enum { MOST_EARLY_LOADS = 64 };

/* A fragment of a dense operand that an earlier loop has left in registers. */
typedef struct Cached {
  int slot;
  int64_t offset;
  int itemsize;
  Lane type;
  Reg items[MOST_COPIES];
} Cached;

typedef struct {
  Ptx *p;
  const LoopPart *part;
  Fragment *fragment;
  PtxValue (*values)[MOST_COPIES];
} Writer;

static const Inst *inst_at(const Writer *w, int i) { return &w->part->ir.code.v[i]; }
static const Operand *operand_of(const Writer *w, const Inst *inst) { return &w->part->loop->operands[inst->operand]; }

/* ---- Pairs of bfloats, which halve the instructions that move, add and multiply them ---- */

/* For a load or a store: see Ir.has_bfloat. A reduction's tile never holds bfloat16, since reductions are widened. */
static bool is_bfloat(const Inst *inst) { return inst->type == LANE_F32 && inst->width == 2; }

static bool gives_bfloat(const Inst *inst) {
  return inst->op == IR_ROUND_BFLOAT || ((inst->op == IR_LOAD || inst->op == IR_GATHER) && is_bfloat(inst));
}

static void split_pair(const Writer *w, int i, int copy, Reg pair) {
  w->values[i][copy] = (PtxValue){OP(w->p, B32, "shl.b32", pair, ptx_imm(16)), .pair = pair};
  w->values[i][copy + 1] = (PtxValue){.bits = OP(w->p, B32, "and.b32", pair, ptx_format("0xffff0000"))};
}

/* Two elements of value `i` as a pair in one word. The driver drops whichever of the two forms is not used. */
static Reg pair_of(const Writer *w, int i, int copy) {
  const Inst *inst = inst_at(w, i);
  PtxValue *value = &w->values[i][copy];
  if (ptx_exists(value->pair)) return value->pair;
  if (inst->op != IR_ROUND_BFLOAT)
    return value->pair = OP(w->p, B32, "prmt.b32", value[0].bits, value[1].bits, ptx_format("0x7632"));
  const PtxValue *exact = &w->values[inst->in[0]][copy];
  return value->pair = OP(w->p, B32, "cvt.rn.bf16x2.f32", exact[1].bits, exact[0].bits);
}

static bool computes_in_pairs(const Writer *w, const Inst *inst) {
  if (inst->op != IR_ROUND_BFLOAT || inst->invariant || w->fragment->width == 1) return false;
  const Inst *exact = inst_at(w, inst->in[0]);
  return bz_combines_pairs(exact->op) && gives_bfloat(inst_at(w, exact->in[0])) &&
         gives_bfloat(inst_at(w, exact->in[1]));
}

static void write_pairs(const Writer *w, int i, int vector) {
  const Inst *exact = inst_at(w, inst_at(w, i)->in[0]);
  for (int first = vector * w->fragment->width, copy = first; copy < first + w->fragment->width; copy += 2) {
    Reg a = pair_of(w, exact->in[0], copy), b = pair_of(w, exact->in[1], copy);
    split_pair(w, i, copy, ptx_combine_pairs(w->p, exact->op, a, b));
  }
}

/* Turns an access to adjacent bfloat16 into one to half as many words. False if it is not such an access. */
static bool pair_up(VectorAccess *access) {
  if (!access->is_bfloat || access->count == 1 || ptx_exists(access->stride)) return false;
  *access = (VectorAccess){access->space, access->address, 4, access->count / 2, .guard = access->guard};
  return true;
}

/* ---- Memory ---- */

static bool is_dense(const Writer *w, const Operand *operand) {
  Row row = bz_row_of(w->part->loop, operand);
  return row.extent == w->part->loop->size && row.stride == operand->itemsize;
}

/* Whether one item serves a whole block. */
static bool is_uniform(const Writer *w, const Operand *operand) {
  const LoopPart *part = w->part;
  Row row = bz_row_of(part->loop, operand);
  return !row.stride && (row.extent == part->loop->size || (part->kernel->units && row.extent % part->most == 0));
}

static bool moves_whole(const Writer *w, const Operand *operand) {
  const Loop *loop = w->part->loop;
  Row row = bz_row_of(loop, operand);
  int64_t offsets = operand->offset | operand->unit_bytes * w->part->kernel->block_units;
  for (int axis = 0; axis < row.first; axis++) offsets |= loop->shape.v[axis] > 1 ? operand->strides[axis] : 0;
  return row.stride == operand->itemsize && bz_is_aligned_slot(w->p->builder, operand->slot) &&
         offsets % MIN(w->fragment->width * operand->itemsize, SLOT_ALIGNMENT) == 0;
}

static VectorAccess access_of(const Writer *w, const Inst *inst, int vector, Reg origin) {
  const Operand *operand = operand_of(w, inst);
  Reg address = is_dense(w, operand) ? ptx_mad(w->p, w->fragment->numbers[vector], ptx_imm(inst->width), origin)
                                     : ptx_locate(w->p, w->fragment->indices[vector], operand->strides, 1, origin);
  VectorAccess result = {bz_space_of(operand),
                         address,
                         inst->width,
                         inst->invariant ? 1 : w->fragment->width,
                         .is_signed = bz_lane_is_signed(inst->type),
                         .is_bfloat = is_bfloat(inst)};
  if (result.count > 1 && !moves_whole(w, operand))
    result.stride = ptx_argument(w->p, bz_row_of(w->part->loop, operand).stride);
  return result;
}

/* ---- Operands that stay in registers from one loop to the next ---- */

/* Remembers the registers of load or store `i`, and forgets what a store overwrites. A stored narrow item is not
 * remembered, since its register need not be extended as a load would extend it. */
static void cache_in_registers(const Writer *w, int i) {
  const Inst *inst = inst_at(w, i);
  const Operand *operand = operand_of(w, inst);
  bool stores = inst->op == IR_STORE;
  for (Cached *old = w->fragment->cached.v; stores && old && old < w->fragment->cached.v + w->fragment->cached.n; old++)
    if (old->slot == operand->slot && (old->slot != BLOCK_SLOT || old->offset == operand->offset)) old->slot = NO_SLOT;
  if (!is_dense(w, operand) || (stores && inst->width < 4 && !is_bfloat(inst))) return;
  Cached *cached = PUSH(w->p->arena, w->fragment->cached);
  *cached = (Cached){operand->slot, operand->offset, inst->width, .type = inst->type};
  for (int copy = 0; copy < MOST_COPIES; copy++) cached->items[copy] = w->values[stores ? inst->in[0] : i][copy].bits;
}

static bool find_cached(const Writer *w, int i) {
  const Inst *inst = inst_at(w, i);
  const Operand *operand = operand_of(w, inst);
  for (int k = 0; k < w->fragment->cached.n && is_dense(w, operand); k++) {
    const Cached *cached = &w->fragment->cached.v[k];
    if (cached->slot != operand->slot || cached->offset != operand->offset || cached->itemsize != inst->width ||
        (inst->width < 4 && cached->type != inst->type))
      continue;
    for (int copy = 0; copy < MOST_COPIES; copy++) w->values[i][copy].bits = cached->items[copy];
    return true;
  }
  return false;
}

/* ---- Instructions. Each is written for one vector of the fragment. ---- */

static void write_load(const Writer *w, int i, int vector, Reg origin) {
  const Inst *inst = inst_at(w, i);
  int width = w->fragment->width;
  if (ptx_exists(w->values[i][vector * width].bits)) return;
  Reg items[WIDEST_VECTOR];
  bool in_pairs = false;
  if (vector && is_uniform(w, operand_of(w, inst))) {
    items[0] = w->values[i][0].bits;
  } else {
    VectorAccess from = access_of(w, inst, vector, origin);
    in_pairs = pair_up(&from);
    ptx_load_vector(w->p, &from, items);
  }
  for (int k = 0; k < width; k += 1 + in_pairs) {
    if (in_pairs)
      split_pair(w, i, vector * width + k, items[k / 2]);
    else
      w->values[i][vector * width + k].bits = items[inst->invariant ? 0 : k];
  }
}

/* Stores to an operand, or for a reduction to its tile. */
static void write_store(const Writer *w, int i, int vector, Reg origin) {
  const Inst *inst = inst_at(w, i);
  Ptx *p = w->p;
  int width = w->fragment->width;
  VectorAccess to =
      inst->op == IR_STORE
          ? access_of(w, inst, vector, origin)
          : (VectorAccess){"shared", ptx_mad(p, w->fragment->positions[vector], ptx_imm(inst->width), origin),
                           inst->width, .count = width};
  bool in_pairs = pair_up(&to);
  Reg items[WIDEST_VECTOR];
  for (int k = 0; k < to.count; k++)
    items[k] =
        in_pairs ? pair_of(w, inst->in[0], vector * width + 2 * k) : w->values[inst->in[0]][vector * width + k].bits;
  to.guard = w->fragment->exists[vector];
  ptx_store_vector(p, &to, items);
}

static void write_computation(const Writer *w, int i, int vector) {
  const Inst *inst = inst_at(w, i);
  for (int first = vector * w->fragment->width, copy = first; copy < first + w->fragment->width; copy++) {
    PtxValue in[3] = {0};
    for (int k = 0; k < 3 && inst->in[k] != NO_VALUE; k++) in[k] = w->values[inst->in[k]][copy];
    w->values[i][copy] = inst->invariant && copy > first ? w->values[i][first] : ptx_compute(w->p, inst, in);
  }
}

/* ---- Indexing. An invariant is written for only the first element of a vector. A vector outside the part must
 * not act on an index: it loads another thread's, which that thread may have overwritten with a result. ---- */

static Reg widened(Ptx *p, Lane type, Reg bits) {
  return bz_lane_size(type) == 8 ? bits : OP(p, B64, bz_lane_is_signed(type) ? "cvt.s64.s32" : "cvt.u64.u32", bits);
}

static void write_position(const Writer *w, int i, int vector, Reg origin) {
  const Inst *inst = inst_at(w, i);
  const Operand *operand = operand_of(w, inst);
  Reg position = ptx_locate(w->p, w->fragment->indices[vector], operand->strides, 1, origin), step = {""};
  for (int k = 0; k < w->fragment->width; k++) {
    if (k == 1 && !inst->invariant) step = ptx_argument(w->p, bz_row_of(w->part->loop, operand).stride);
    if (ptx_exists(step)) position = ptx_add(w->p, position, step);
    w->values[i][vector * w->fragment->width + k].bits =
        bz_lane_size(inst->type) == 8 ? position : ptx_low_word(w->p, position);
  }
}

static void write_gather(const Writer *w, int i, int vector, Reg origin) {
  const Inst *inst = inst_at(w, i);
  Lane offsets = bz_lane_size(inst_at(w, inst->in[0])->result) == 8 ? LANE_I64 : LANE_I32;
  for (int first = vector * w->fragment->width, copy = first; copy < first + w->fragment->width; copy++) {
    if (inst->invariant && copy > first) {
      w->values[i][copy] = w->values[i][first];
      continue;
    }
    Reg address =
        ptx_mad(w->p, widened(w->p, offsets, w->values[inst->in[0]][copy].bits), ptx_imm(inst->width), origin);
    VectorAccess from = {bz_space_of(operand_of(w, inst)),
                         address,
                         inst->width,
                         1,
                         .is_signed = bz_lane_is_signed(inst->type),
                         .is_bfloat = is_bfloat(inst),
                         .guard = w->fragment->exists[vector]};
    ptx_load_vector(w->p, &from, &w->values[i][copy].bits);
  }
}

static void write_fault(const Writer *w, const Inst *inst, int vector) {
  int first = vector * w->fragment->width, check = (int)(operand_of(w, inst)->offset / (int64_t)sizeof(uint64_t));
  for (int copy = first; copy < first + (inst->invariant ? 1 : w->fragment->width); copy++) {
    Reg is_bad = w->values[inst->in[1]][copy].truth;
    Reg end = ptx_if(w->p, OP(w->p, PRED, "and.pred", is_bad, w->fragment->exists[vector]));
    ptx_report_bad_index(w->p, check, widened(w->p, inst->type, w->values[inst->in[0]][copy].bits));
    ptx_end_if(w->p, end);
  }
}

/* ---- The body ---- */

static void write_instruction(const Writer *w, int i, int vector, Reg *origin) {
  const Inst *inst = inst_at(w, i);
  if (!bz_has_operand(inst)) {
    (computes_in_pairs(w, inst) ? write_pairs : write_computation)(w, i, vector);
    return;
  }
  if (inst->op == IR_FAULT) {
    write_fault(w, inst, vector);
    return;
  }
  if (!ptx_exists(*origin))
    *origin = inst->op == IR_REDUCE ? ptx_argument(w->p, bz_tile_at(w->part, i))
                                    : bz_origin(w->p, w->part, operand_of(w, inst));
  switch (inst->op) {
  case IR_LOAD: write_load(w, i, vector, *origin); break;
  case IR_POSITION: write_position(w, i, vector, *origin); break;
  case IR_GATHER: write_gather(w, i, vector, *origin); break;
  default: write_store(w, i, vector, *origin);
  }
}

/* Loads are hoisted to the top, up to a limit. A loop never loads what it has stored, but the driver cannot know
 * that. */
void bz_write_body(Ptx *p, const LoopPart *part, Fragment *fragment) {
  int count = part->ir.code.n;
  Writer w = {p, part, fragment, bz_arena_alloc(p->arena, (size_t)count * sizeof *w.values)};
  Reg *origins = ARENA_NEW(p->arena, Reg, count);
  for (int vector = 0; vector < fragment->vectors; vector++)
    if (!bz_ints_equal(fragment->indices[vector]->shape, part->loop->shape))
      fragment->indices[vector] = bz_index_in(p, part, fragment->numbers[vector]);
  int loads_left = MOST_EARLY_LOADS;
  for (int i = 0; i < count; i++) {
    if (inst_at(&w, i)->op != IR_LOAD || find_cached(&w, i)) continue;
    loads_left -= fragment->vectors * (inst_at(&w, i)->invariant ? 1 : fragment->width);
    for (int vector = 0; loads_left >= 0 && vector < fragment->vectors; vector++)
      write_instruction(&w, i, vector, &origins[i]);
  }
  for (int vector = 0; vector < fragment->vectors; vector++)
    for (int i = 0; i < count; i++) write_instruction(&w, i, vector, &origins[i]);
  for (int i = 0; i < count; i++)
    if (inst_at(&w, i)->op == IR_LOAD || inst_at(&w, i)->op == IR_STORE) cache_in_registers(&w, i);
}
