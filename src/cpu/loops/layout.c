/* Prepares a loop for the CPU: merges axes where the operands' strides allow, chooses the operands to pack (copy to
 * dense tiles), and fetches the code. */
#include "cpu/loops/grid.h"
#include "cpu/loops/loops.h"
#include "cpu/loops/positions.h"

enum {
  MANY_ROWS = 64,
  TILE_ELEMENTS = 2048, /* The tiles of several operands fit in the first-level cache. */
  SMALL_COPY = 1024,    /* Elements. Calling code for so few is quicker than dividing a copy into ranges. */
};

/* The shortest row that an operand must have to be used in place, and not packed. Short rows waste most of each vector,
 * and packing the operands that have them joins the rows of the whole loop. */
static int64_t row_needed(const Loop *loop) {
  if (loop->segment && !loop->table_size) return loop->fold > 1 ? loop->size : loop->inner == 1 ? loop->length : 2;
  return loop->size < (int64_t)SHORT_ROW * MANY_ROWS ? 2 : SHORT_ROW;
}

static void strides_in_items(const Loop *loop, const Operand *operand, int64_t *strides) {
  for (int axis = 0; axis < loop->shape.n; axis++) strides[axis] = operand->strides[axis] / operand->itemsize;
}

/* The code will use dense tiles in place of the operand. */
static void pack(Loop *loop, Operand *operand, Arena *arena) {
  int64_t real[BZ_MAX_RANK + 1];
  strides_in_items(loop, operand, real);
  Copy *copy = bz_arena_take(arena, sizeof *copy);
  if (operand->kind == TERM_POSITION)
    bz_prepare_counting(copy, loop->shape, operand->itemsize = bz_itemsize(operand->dtype), real);
  else
    bz_prepare_copy(copy, loop->shape, operand->itemsize, operand->written ? real : NULL,
                    operand->written ? NULL : real);
  operand->copy = copy;
  bz_dense_strides(loop->shape, operand->strides);
  for (int axis = 0; axis < loop->shape.n; axis++) operand->strides[axis] *= operand->itemsize;
  loop->packed_count++;
}

/* A float sum into a table starts from -0, the one value that changes no entry when the table is added to them. */
static uint64_t identity_of(const Term *term) {
  uint64_t identity = bz_identity((Combine)term->combine, term->dtype);
  if (term->kind == TERM_SCATTER && term->combine == COMBINE_SUM && bz_is_float(term->dtype))
    bz_write_double(&identity, term->dtype, -0.0);
  return identity;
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
    if (!bz_term_has_operand(term->kind)) continue;
    Operand *operand = &loop->operands[term->operand];
    if (operand->reduced)
      operand->identity = identity_of(term);
    else if (loop->size > 0 && !bz_is_one_row(loop->shape, operand->strides, operand->itemsize, row))
      pack(loop, operand, arena);
  }
  int64_t *extents = ARENA_NEW(arena, int64_t, MAX(loop->shape.n, 1));
  int64_t **strides = ARENA_NEW(offer->scratch, int64_t *, loop->operand_count);
  for (int k = 0; k < loop->operand_count; k++) strides[k] = loop->operands[k].strides;
  loop->rank = bz_merge_axes(loop->shape, extents, strides, loop->operand_count).rank;
  loop->extents = extents;
  if (loop->fold > 1) fold_rows(loop, extents);
  int64_t undivided = bz_reduces_rows(loop) ? loop->segment : 0; /* What is reduced at once is packed at once. */
  int64_t tile = loop->size <= TRANSPOSED_ELEMENTS ? loop->size : MAX(loop->transposing_block, TILE_ELEMENTS);
  loop->packed_elements = MIN(loop->size, MAX(tile, undivided));
}

/* In the body of a flow, each iteration loads what the last one stored, and store forwarding is fastest when the two
 * have the same size. So a narrow loop there gets code for its exact number of columns. */
static void make_code(Loop *loop, bool in_one_go, Isa isa, const Offer *offer) {
  int count = loop->terms.n;
  Term *terms = bz_arena_take(offer->scratch, (size_t)(count + 1) * sizeof *terms);
  memcpy(terms, loop->terms.v, (size_t)count * sizeof *terms);
  for (Term *term = terms; term < terms + count && !loop->recurs; term++) {
    if (!bz_term_has_operand(term->kind)) continue;
    const Operand *operand = &loop->operands[term->operand];
    if (term->kind == TERM_POSITION && operand->copy) term->kind = TERM_LOAD;
    if (operand->strides[loop->rank - 1] == 0) term->kind = bz_once_a_row(term->kind);
  }
  int64_t columns = loop->extents[loop->rank - 1];
  if (loop->may_be_narrow && !loop->recurs && in_one_go && columns <= NARROW_COLUMNS)
    terms[count++] = (Term){.kind = TERM_NARROW, .operand = (int)columns};
  Object **held = PUSH(&offer->plan->arena, offer->plan->held); /* First, so that the reference cannot be lost. */
  loop->code = *held = (Object *)bz_code_for(isa, (Terms){terms, count});
  if (!loop->code) bz_arena_fail(offer->scratch);
}

/* Whether the loop is a series of copies, each a load and then its store. */
static bool only_copies(const Loop *loop) {
  for (int i = 0; i < loop->terms.n; i++) {
    const Term *term = &loop->terms.v[i];
    if (term->kind == TERM_STORE ? term->in[0] != i - 1 : term->kind != TERM_LOAD && term->kind != TERM_PREFETCH)
      return false;
  }
  return true;
}

/* A loop that only copies needs no code, and no tiles in between. */
static void prepare_copies(Loop *loop, Arena *arena) {
  for (const Term *term = loop->terms.v; term < loop->terms.v + loop->terms.n; term++) {
    if (term->kind != TERM_STORE) continue;
    Operand *operand = &loop->operands[term->operand];
    operand->source = loop->terms.v[term->in[0]].operand;
    int64_t to[BZ_MAX_RANK + 1], from[BZ_MAX_RANK + 1];
    strides_in_items(loop, operand, to);
    strides_in_items(loop, &loop->operands[operand->source], from);
    Copy *copy = bz_arena_take(arena, sizeof *copy);
    bz_prepare_copy(copy, loop->shape, operand->itemsize, to, from);
    operand->copy = copy;
  }
}

static bool is_small_and_flat(const Loop *loop) {
  for (const Operand *operand = loop->operands; operand < loop->operands + loop->operand_count; operand++)
    if (!bz_is_one_row(loop->shape, operand->strides, operand->itemsize, 2)) return false;
  return loop->size < SMALL_COPY;
}

void bz_prepare_kernel(Kernel *kernel, Isa isa, const Offer *offer) {
  kernel->isa = isa;
  bool is_one_block = kernel->in_one_go = kernel->units > 0 && kernel->block_units == kernel->units;
  for (Loop *loop = kernel->loops; loop < kernel->loops + kernel->loop_count; loop++) {
    if (loop->scan || (only_copies(loop) && !is_small_and_flat(loop))) {
      if (!loop->scan) prepare_copies(loop, &offer->plan->arena);
      kernel->in_one_go = false;
      continue;
    }
    lay_out(loop, row_needed(loop), offer);
    bool is_one_call =
        loop->rank <= 2 && !loop->packed_count && (!loop->segment || (bz_reduces_rows(loop) && !bz_has_segments(loop)));
    make_code(loop, is_one_block && is_one_call, isa, offer);
    kernel->in_one_go &= is_one_block && is_one_call;
  }
}

void bz_prepare_epilogue(Loop *loop, int64_t columns, Isa isa, const Offer *offer) {
  lay_out(loop, columns, offer); /* The planner has seen to it that nothing is packed. */
  make_code(loop, false, isa, offer);
}
