/* Prepares a loop for the CPU: merges axes where the operands' strides allow, chooses the operands to pack (copy to
 * dense tiles), and fetches the code. */
#include "cpu/loops/grid.h"
#include "cpu/loops/loops.h"

enum { MANY_ROWS = 64 };

static bool is_one_row(const Loop *loop, const Operand *operand, int64_t count) {
  return bz_is_one_row(loop->shape, operand->strides, operand->itemsize, count);
}

/* Whether an operand with these strides is one short row, repeated. */
static bool repeats_a_row(Ints shape, const int64_t *strides) {
  for (int axis = 0; axis + 1 < shape.n; axis++)
    if (shape.v[axis] > 1 && strides[axis]) return false;
  return shape.n && shape.v[shape.n - 1] < SHORT_ROW;
}

/* The shortest row that an operand must have to be read in place, and not packed. Short rows waste most of each vector,
 * so a loop becomes one long row if only repeated rows, which are cheap to copy, have to be packed for that. */
static int64_t row_needed(const Loop *loop) {
  if (loop->segment) return loop->fold > 1 ? loop->size : loop->inner == 1 ? loop->length : 2;
  if (loop->size < (int64_t)SHORT_ROW * MANY_ROWS) return 2;
  for (const Operand *operand = loop->operands; operand < loop->operands + loop->operand_count; operand++)
    if (!is_one_row(loop, operand, loop->size) && !repeats_a_row(loop->shape, operand->strides)) return 2;
  return loop->size;
}

/* The code will read dense copies of the operand, which are made a piece at a time. */
static void pack(Loop *loop, Operand *operand, Arena *arena) {
  int64_t *real = ARENA_NEW(arena, int64_t, loop->shape.n), dense[BZ_MAX_RANK + 1];
  bz_dense_strides(loop->shape, dense);
  for (int axis = 0; axis < loop->shape.n; axis++) {
    real[axis] = operand->strides[axis] / operand->itemsize;
    operand->strides[axis] = dense[axis] * operand->itemsize;
  }
  operand->packed_strides = real;
  loop->packed_count++;
}

/* Takes `loop->fold` rows as one. The loop's axes have merged into rows and columns already, and every operand but the
 * results is flat. */
static void fold_rows(Loop *loop, int64_t *extents) {
  extents[0] = loop->length;
  extents[1] = loop->inner;
  for (const Operand *operand = loop->operands; operand < loop->operands + loop->operand_count; operand++)
    operand->strides[0] = operand->reduced ? 0 : operand->strides[1] * loop->inner;
}

static void lay_out(Loop *loop, int64_t row, const Offer *offer) {
  Arena *arena = &offer->plan->arena;
  for (const Term *term = loop->terms.v; term < loop->terms.v + loop->terms.n; term++) {
    if (term->kind == TERM_APPLY || term->kind == TERM_NARROW) continue;
    Operand *operand = &loop->operands[term->operand];
    if (operand->reduced) operand->identity = bz_identity((Combine)term->combine, term->dtype);
    if (term->kind == TERM_LOAD && loop->size > 0 && !is_one_row(loop, operand, row)) pack(loop, operand, arena);
  }
  int64_t *extents = ARENA_NEW(arena, int64_t, MAX(loop->shape.n, 1));
  int64_t **strides = ARENA_NEW(offer->scratch, int64_t *, loop->operand_count);
  for (int k = 0; k < loop->operand_count; k++) strides[k] = loop->operands[k].strides;
  loop->rank = bz_merge_axes(loop->shape, extents, strides, loop->operand_count).rank;
  loop->extents = extents;
  if (loop->fold > 1) fold_rows(loop, extents);
  int64_t undivided = loop->inner == 1 ? loop->segment : 0; /* What is reduced at once is packed at once. */
  loop->packed_elements = MIN(loop->size, MAX(MAX(loop->transposing_block, PACKED_ELEMENTS), undivided));
}

/* In the body of a flow, each iteration loads what the last one stored, and store forwarding is fastest when the two
 * have the same size. So a narrow loop there gets code for its exact number of columns. */
static void make_code(Loop *loop, bool in_one_go, Isa isa, const Offer *offer) {
  int count = loop->terms.n;
  Term *terms = bz_arena_take(offer->scratch, (size_t)(count + 1) * sizeof *terms);
  memcpy(terms, loop->terms.v, (size_t)count * sizeof *terms);
  for (Term *term = terms; term < terms + count && !loop->recurs; term++)
    if (term->kind == TERM_LOAD && loop->operands[term->operand].strides[loop->rank - 1] == 0)
      term->kind = TERM_BROADCAST;
  int64_t columns = loop->extents[loop->rank - 1];
  if (loop->may_be_narrow && !loop->recurs && in_one_go && columns <= NARROW_COLUMNS)
    terms[count++] = (Term){.kind = TERM_NARROW, .operand = (int)columns};
  Object **held = PUSH(&offer->plan->arena, offer->plan->held); /* First, so that the reference cannot be lost. */
  loop->code = *held = (Object *)bz_code_for(isa, (Terms){terms, count});
  if (!loop->code) bz_arena_fail(offer->scratch);
}

void bz_prepare_kernel(Kernel *kernel, Isa isa, const Offer *offer) {
  bool is_one_block = kernel->in_one_go = kernel->units > 0 && kernel->block_units == kernel->units;
  for (Loop *loop = kernel->loops; loop < kernel->loops + kernel->loop_count; loop++) {
    lay_out(loop, row_needed(loop), offer);
    bool in_one_go = is_one_block && loop->rank <= 2 && !loop->packed_count && loop->inner <= 1;
    make_code(loop, in_one_go, isa, offer);
    kernel->in_one_go &= in_one_go;
  }
}

void bz_prepare_epilogue(Loop *loop, int64_t columns, Isa isa, const Offer *offer) {
  lay_out(loop, columns, offer); /* The planner has seen to it that nothing is packed. */
  make_code(loop, false, isa, offer);
}
