/* Reduces the tiles that a loop has filled in shared memory, in the same order as the CPU: see REDUCE_LANES. */
#include "cuda/codegen/access.h"
#include "cuda/codegen/compute.h"
#include "cuda/codegen/loop.h"

enum { AT_ONCE = 16 /* Loads in flight. */ };

typedef struct {
  Ptx *p;
  const LoopPart *part;
  const Inst *inst;
  Reg tile;
  const char *shortcut; /* Null, or an opcode that is quicker than the fold, and differs only in the sign of a zero. */
} Fold;

/* Folds items into `total`, `count` at a time, while that many remain before `end`. The addresses have 32 bits. */
static void fold_items(const Fold *f, Reg total, Reg at, Reg end, Reg step, int count) {
  Ptx *p = f->p;
  int bits = 8 * f->inst->width;
  Reg top = ptx_label(p), last = OP(p, B32, "mad.lo.s32", step, ptx_imm(1 - count), end), items[AT_ONCE];
  ptx_place_label(p, top);
  ptx_line(p, ".pragma \"nounroll\";");
  Reg done = ptx_if(p, OP(p, PRED, "setp.lt.s32", at, last)), sum = total;
  for (int k = 0; k < count; k++) {
    items[k] = OP(p, ptx_kind_of(f->inst->type), NAMED("ld.shared.b%d", bits), ptx_at(at, 0));
    DO(p, "add.s32", at, at, step);
  }
  for (int k = 0; k < count; k++)
    sum = f->shortcut ? OP(p, B32, f->shortcut, sum, items[k])
                      : ptx_combine(p, f->inst->fold, f->inst->type, sum, items[k]);
  DO(p, NAMED("mov.b%d", bits), total, sum);
  ptx_jump(p, top);
  ptx_end_if(p, done);
}

/* Folds in order the tile's items from `first` up to `end`, `step` apart. */
static Reg fold_run(const Fold *f, Reg first, Reg end, Reg step) {
  Ptx *p = f->p;
  Reg size = ptx_imm(f->inst->width), identity = ptx_format("0x%llx", (unsigned long long)f->inst->bits);
  Reg total = OP(p, ptx_kind_of(f->inst->type), NAMED("mov.b%d", 8 * f->inst->width), identity);
  Reg start = ptx_shared(p, ptx_mad(p, first, size, f->tile)), at = OP(p, B32, "mov.b32", start);
  end = ptx_shared(p, ptx_mad(p, end, size, f->tile));
  step = ptx_low_word(p, ptx_mul(p, step, size));
  fold_items(f, total, at, end, step, AT_ONCE);
  fold_items(f, total, at, end, step, 1);
  if (!f->shortcut) return total;
  Reg done = ptx_if(p, OP(p, PRED, "setp.eq.f32", total, ptx_format("0f00000000")));
  /* Again, to get the zero's sign. */
  fold_items(&(Fold){p, f->part, f->inst, .tile = f->tile}, total, start, end, step, 1);
  ptx_end_if(p, done);
  return total;
}

static void store_result(const Fold *f, Reg place, Reg total) {
  Ptx *p = f->p;
  const Operand *operand = &f->part->loop->operands[f->inst->operand];
  Reg address = ptx_mad(p, place, ptx_imm(operand->itemsize), bz_origin(p, f->part, operand));
  ptx_store_vector(p, &(VectorAccess){bz_space_of(operand), address, operand->itemsize, .count = 1}, &total);
}

/* ---- Reducing rows. Each half of a warp takes one row. ---- */

/* The value of the thread `distance` lanes higher in the same half of the warp. */
static Reg from_later_lane(Ptx *p, Lane type, Reg value, int distance) {
  if (bz_lane_size(type) == 4)
    return OP(p, B32, "shfl.sync.down.b32", value, ptx_imm(distance), ptx_imm((WARP - REDUCE_LANES) << 8 | (WARP - 1)),
              ptx_format("0xffffffff"));
  Reg low = from_later_lane(p, LANE_U32, ptx_low_word(p, value), distance);
  Reg high = ptx_low_word(p, OP(p, B64, "shr.u64", value, ptx_imm(32)));
  return ptx_join_words(p, low, from_later_lane(p, LANE_U32, high, distance));
}

static void fold_rows(const Fold *f) {
  Ptx *p = f->p;
  const LoopPart *part = f->part;
  Reg lane = OP(p, B64, "and.b64", p->thread, ptx_imm(REDUCE_LANES - 1)), length = ptx_argument(p, part->loop->segment);
  Reg row = OP(p, B64, "shr.u64", p->thread, ptx_imm(4)), rows_at_once = OP(p, B64, "shr.u64", p->threads, ptx_imm(4));
  /* Both halves of a warp make the same number of iterations, since a shuffle needs the whole warp. */
  Reg pair_start = ptx_mul(p, OP(p, B64, "and.b64", row, ptx_imm(-2)), length);
  For loop = ptx_for(p, pair_start, part->count, ptx_mul(p, rows_at_once, length));
  Reg start = ptx_mul(p, row, length), end = ptx_min(p, ptx_add(p, start, length), part->count);
  Reg total = fold_run(f, ptx_add(p, start, lane), end, ptx_imm(REDUCE_LANES));
  for (int half = REDUCE_LANES / 2; half > 0; half /= 2)
    total = ptx_combine(p, f->inst->fold, f->inst->type, total, from_later_lane(p, f->inst->type, total, half));
  Reg is_first = OP(p, PRED, "setp.eq.s64", lane, ptx_imm(0));
  Reg stored = ptx_if(p, OP(p, PRED, "and.pred", is_first, ptx_less(p, start, part->count)));
  store_result(f, ptx_mad(p, row, ptx_argument(p, part->result_stride), part->result), total);
  ptx_end_if(p, stored);
  DO(p, "add.s64", row, row, rows_at_once);
  ptx_end_for(p, &loop);
}

/* ---- Reducing columns. Each thread takes one column. ---- */

/* For a tile that holds whole matrices. */
static void fold_matrices(const Fold *f) {
  Ptx *p = f->p;
  const Loop *whole = f->part->loop;
  int64_t limit = f->part->most + 1;
  For loop = ptx_for(p, p->thread, ptx_div(p, f->part->count, limit, whole->length), p->threads);
  Reg matrix = ptx_div(p, loop.index, limit, whole->inner), size = ptx_argument(p, whole->length * whole->inner);
  Reg start = ptx_mad(p, matrix, size, ptx_remainder(p, loop.index, matrix, whole->inner));
  Reg end = ptx_add(p, start, size), total = fold_run(f, start, end, ptx_argument(p, whole->inner));
  store_result(f, ptx_add(p, f->part->result, loop.index), total);
  ptx_end_for(p, &loop);
}

/* For a tile that holds a few columns of one matrix. If several narrow rows count as one (Loop.fold), the last may be
 * short. */
static void fold_columns(const Fold *f) {
  Ptx *p = f->p;
  const LoopPart *part = f->part;
  const Loop *whole = part->loop;
  For loop = ptx_for(p, p->thread, part->columns, p->threads);
  Reg width = ptx_argument(p, (int64_t)1 << part->column_bits), end = part->count;
  if (whole->fold > 1) {
    Reg left = ptx_sub(p, ptx_argument(p, whole->size + whole->inner - 1), ptx_add(p, part->first, loop.index));
    end = ptx_min(p, end, ptx_mul(p, ptx_div(p, left, whole->size + whole->inner, whole->inner), width));
  }
  Reg total = fold_run(f, loop.index, end, width);
  store_result(f, ptx_add(p, part->result, loop.index), total);
  ptx_end_for(p, &loop);
}

static const char *shortcut_for(const Inst *inst) {
  if (inst->type != LANE_F32) return NULL;
  return inst->fold == IR_MAXIMUM ? "max.NaN.f32" : inst->fold == IR_MINIMUM ? "min.NaN.f32" : NULL;
}

/* How many threads can take part in the reduction, rounded up to whole warps. */
static int64_t most_reducing_threads(const LoopPart *part) {
  int64_t results = part->most / part->loop->segment;
  return bz_round_up(part->loop->inner == 1 ? results * REDUCE_LANES : results, WARP);
}

void bz_write_reductions(Ptx *p, const LoopPart *part) {
  ptx_barrier(p);
  Reg end = ptx_if(p, ptx_less(p, p->thread, ptx_argument(p, most_reducing_threads(part))));
  for (int i = 0; i < part->ir.code.n; i++) {
    const Inst *inst = &part->ir.code.v[i];
    if (inst->op != IR_REDUCE) continue;
    Fold f = {p, part, inst, ptx_argument(p, bz_tile_at(part, i)), shortcut_for(inst)};
    (part->loop->inner == 1 ? fold_rows : part->column_bits < 0 ? fold_matrices : fold_columns)(&f);
  }
  ptx_end_if(p, end);
}
