/* Folds the tiles of a loop that reduces, in the CPU's order: see REDUCE_LANES. */
#include "cuda/codegen/access.h"
#include "cuda/codegen/compute.h"
#include "cuda/codegen/loop.h"

enum { AT_ONCE = 16 /* Loads in flight. */ };

typedef struct {
  Ptx *p;
  const Share *share;
  const Inst *inst;
  Reg tile;
  const char *shortcut; /* Null, or an opcode that is quicker than the fold, and differs only in the sign of a zero. */
} Fold;

/* Goes on for as long as `count` more items remain. The addresses have 32 bits. */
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

/* The items of the tile from `first` up to `end`, `step` apart, in turn. */
static Reg fold_run(const Fold *f, Reg first, Reg end, Reg step) {
  Ptx *p = f->p;
  Reg size = ptx_imm(f->inst->width), identity = ptx_spell("0x%llx", (unsigned long long)f->inst->bits);
  Reg total = OP(p, ptx_kind_of(f->inst->type), NAMED("mov.b%d", 8 * f->inst->width), identity);
  Reg start = ptx_shared(p, ptx_times_plus(p, first, size, f->tile)), at = OP(p, B32, "mov.b32", start);
  end = ptx_shared(p, ptx_times_plus(p, end, size, f->tile));
  step = ptx_low_word(p, ptx_times(p, step, size));
  fold_items(f, total, at, end, step, AT_ONCE);
  fold_items(f, total, at, end, step, 1);
  if (!f->shortcut) return total;
  Reg done = ptx_if(p, OP(p, PRED, "setp.eq.f32", total, ptx_spell("0f00000000")));
  fold_items(&(Fold){p, f->share, f->inst, .tile = f->tile}, total, start, end, step, 1); /* The last zero wins. */
  ptx_end_if(p, done);
  return total;
}

static void store_result(const Fold *f, Reg place, Reg total) {
  Ptx *p = f->p;
  const Operand *operand = &f->share->loop->operands[f->inst->operand];
  Reg address = ptx_times_plus(p, place, ptx_imm(operand->itemsize), bz_origin(p, f->share, operand));
  ptx_store_pack(p, &(Pack){bz_space_of(operand), address, operand->itemsize, .count = 1}, &total);
}

/* ---- Rows. Each half of a warp takes one. ---- */

/* What the thread `distance` further on in the same half has. */
static Reg from_later_lane(Ptx *p, Lane type, Reg value, int distance) {
  if (bz_lane_size(type) == 4)
    return OP(p, B32, "shfl.sync.down.b32", value, ptx_imm(distance), ptx_imm((WARP - REDUCE_LANES) << 8 | (WARP - 1)),
              ptx_spell("0xffffffff"));
  Reg low = from_later_lane(p, LANE_U32, ptx_low_word(p, value), distance);
  Reg high = ptx_low_word(p, OP(p, B64, "shr.u64", value, ptx_imm(32)));
  return ptx_join_words(p, low, from_later_lane(p, LANE_U32, high, distance));
}

static void fold_rows(const Fold *f) {
  Ptx *p = f->p;
  const Share *share = f->share;
  Reg lane = OP(p, B64, "and.b64", p->thread, ptx_imm(REDUCE_LANES - 1)), length = ptx_number(p, share->loop->segment);
  Reg row = OP(p, B64, "shr.u64", p->thread, ptx_imm(4)), rows_at_once = OP(p, B64, "shr.u64", p->threads, ptx_imm(4));
  /* Both halves go round together, since a shuffle needs the whole warp. */
  Reg pair_start = ptx_times(p, OP(p, B64, "and.b64", row, ptx_imm(-2)), length);
  For loop = ptx_for(p, pair_start, share->count, ptx_times(p, rows_at_once, length));
  Reg start = ptx_times(p, row, length), end = ptx_least(p, ptx_plus(p, start, length), share->count);
  Reg total = fold_run(f, ptx_plus(p, start, lane), end, ptx_imm(REDUCE_LANES));
  for (int half = REDUCE_LANES / 2; half > 0; half /= 2)
    total = ptx_combine(p, f->inst->fold, f->inst->type, total, from_later_lane(p, f->inst->type, total, half));
  Reg is_first = OP(p, PRED, "setp.eq.s64", lane, ptx_imm(0));
  Reg stored = ptx_if(p, OP(p, PRED, "and.pred", is_first, ptx_below(p, start, share->count)));
  store_result(f, ptx_times_plus(p, row, ptx_number(p, share->result_stride), share->result), total);
  ptx_end_if(p, stored);
  DO(p, "add.s64", row, row, rows_at_once);
  ptx_end_for(p, &loop);
}

/* ---- Columns. A thread takes one. ---- */

/* The tile is whole matrices. */
static void fold_matrices(const Fold *f) {
  Ptx *p = f->p;
  const Loop *whole = f->share->loop;
  int64_t limit = f->share->most + 1;
  For loop = ptx_for(p, p->thread, ptx_divided(p, f->share->count, limit, whole->length), p->threads);
  Reg matrix = ptx_divided(p, loop.index, limit, whole->inner), size = ptx_number(p, whole->length * whole->inner);
  Reg start = ptx_times_plus(p, matrix, size, ptx_left_over(p, loop.index, matrix, whole->inner));
  Reg end = ptx_plus(p, start, size), total = fold_run(f, start, end, ptx_number(p, whole->inner));
  store_result(f, ptx_plus(p, f->share->result, loop.index), total);
  ptx_end_for(p, &loop);
}

/* The tile is a few columns of one. If rows were folded, the last may be short. */
static void fold_columns(const Fold *f) {
  Ptx *p = f->p;
  const Share *share = f->share;
  const Loop *whole = share->loop;
  For loop = ptx_for(p, p->thread, share->columns, p->threads);
  Reg width = ptx_number(p, (int64_t)1 << share->column_bits), end = share->count;
  if (whole->fold > 1) {
    Reg left = ptx_minus(p, ptx_number(p, whole->size + whole->inner - 1), ptx_plus(p, share->first, loop.index));
    end = ptx_least(p, end, ptx_times(p, ptx_divided(p, left, whole->size + whole->inner, whole->inner), width));
  }
  Reg total = fold_run(f, loop.index, end, width);
  store_result(f, ptx_plus(p, share->result, loop.index), total);
  ptx_end_for(p, &loop);
}

static const char *shortcut_for(const Inst *inst) {
  if (inst->type != LANE_F32) return NULL;
  return inst->fold == IR_MAXIMUM ? "max.NaN.f32" : inst->fold == IR_MINIMUM ? "min.NaN.f32" : NULL;
}

/* How many threads can have a part, in whole warps. */
static int64_t most_folders(const Share *share) {
  int64_t results = share->most / share->loop->segment;
  return bz_round_up(share->loop->inner == 1 ? results * REDUCE_LANES : results, WARP);
}

void bz_write_folds(Ptx *p, const Share *share) {
  ptx_barrier(p);
  Reg end = ptx_if(p, ptx_below(p, p->thread, ptx_number(p, most_folders(share))));
  for (int i = 0; i < share->ir.code.n; i++) {
    const Inst *inst = &share->ir.code.v[i];
    if (inst->op != IR_REDUCE) continue;
    Fold f = {p, share, inst, ptx_number(p, bz_tile_at(share, i)), shortcut_for(inst)};
    (share->loop->inner == 1 ? fold_rows : share->column_bits < 0 ? fold_matrices : fold_columns)(&f);
  }
  ptx_end_if(p, end);
}
