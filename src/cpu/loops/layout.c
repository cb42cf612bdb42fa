/* Prepares a loop for the CPU: merges axes where the operands' strides allow, chooses the operands to pack (copy to
 * dense tiles), and fetches the code. */
#include "cpu/loops/layout.h"

#include "cpu/loops/grid.h"
#include "cpu/loops/positions.h"

enum {
  MANY_ROWS = 64,
  LARGE_LOOP = 4096,    /* Elements. A smaller loop does not repay code of its own for its width. */
  TILE_ELEMENTS = 2048, /* The tiles of several operands fit in the first-level cache. */
  SMALL_COPY = 1024,    /* Elements. A smaller copy runs as code, which starts sooner than a Copy does. */
};

/* Whether the loop gathers or scatters whole rows, and does little else. Packing would join its rows, and it would then
 * move an item at a time, which is slower than a row in a vector that is not full. */
static bool indexes_rows(const Loop *loop, Isa isa) {
  enum { MOST_TERMS = 8, FEWEST_COLUMNS = 6 };
  int last = loop->shape.n - 1;
  if (last < 1 || loop->shape.v[last] < FEWEST_COLUMNS || loop->terms.n > MOST_TERMS || !bz_vector_bytes(isa))
    return false;
  for (const Term *term = loop->terms.v; term < loop->terms.v + loop->terms.n; term++) {
    if (term->kind != TERM_GATHER && term->kind != TERM_SCATTER) continue;
    const Term *offset = &loop->terms.v[term->in[0]], *position = &loop->terms.v[term->in[1]];
    return offset->kind == TERM_LOAD && !loop->operands[offset->operand].strides[last] &&
           position->kind == TERM_POSITION && loop->operands[position->operand].strides[last] == 1 &&
           (bz_itemsize(term->dtype) >= 4 || isa == ISA_AVX512); /* Others cannot mask smaller items. */
  }
  return false;
}

/* The shortest row that an operand must have to be used in place, and not packed. Short rows waste most of each vector,
 * and packing the operands that have them joins the rows of the whole loop. */
static int64_t row_needed(const Loop *loop, Isa isa) {
  if (loop->table_size && bz_accumulator_of(loop)) return 2;
  if (loop->segment && !loop->table_size) return loop->fold > 1 ? loop->size : loop->inner == 1 ? loop->length : 2;
  return loop->size < (int64_t)SHORT_ROW * MANY_ROWS || indexes_rows(loop, isa) ? 2 : SHORT_ROW;
}

static void strides_in_items(Ints shape, const Operand *operand, int64_t *strides) {
  for (int axis = 0; axis < shape.n; axis++) strides[axis] = operand->strides[axis] / operand->itemsize;
}

void bz_plan_packing(Operand *operand, Ints shape, const int64_t *tile_strides, Arena *arena) {
  int64_t real[BZ_MAX_RANK + 1];
  strides_in_items(shape, operand, real);
  Copy *copy = bz_arena_take(arena, sizeof *copy);
  if (operand->kind == TERM_POSITION)
    bz_prepare_counting(copy, shape, operand->itemsize = bz_itemsize(operand->dtype), real);
  else if (operand->written)
    bz_prepare_copy(copy, shape, operand->itemsize, real, tile_strides);
  else
    bz_prepare_copy(copy, shape, operand->itemsize, tile_strides, real);
  operand->copy = copy;
}

/* The code will use dense tiles in place of the operand. */
static void pack(Loop *loop, Operand *operand, Arena *arena) {
  int first = 0;
  while (first < loop->shape.n && (loop->shape.v[first] == 1 || !operand->strides[first])) first++;
  operand->period = bz_product(bz_sublist(loop->shape, first, loop->shape.n));
  bz_plan_packing(operand, loop->shape, NULL, arena);
  bz_dense_strides(loop->shape, operand->strides);
  for (int axis = 0; axis < loop->shape.n; axis++) operand->strides[axis] *= operand->itemsize;
  loop->packed_count++;
}

/* A tile is a whole number of an operand's periods if it can be, so that the next tile need not pack that again. */
static int64_t tile_elements(const Loop *loop) {
  if (loop->size <= TRANSPOSED_ELEMENTS) return loop->size;
  if (loop->transposing_block) return MAX(loop->transposing_block, TILE_ELEMENTS);
  int64_t grain = SHORT_ROW;
  for (const Operand *operand = loop->operands; operand < loop->operands + loop->operand_count; operand++)
    if (operand->copy && operand->period <= TILE_ELEMENTS / SHORT_ROW) grain = MAX(grain, operand->period * SHORT_ROW);
  return TILE_ELEMENTS / grain * grain;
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

/* ---- An overlap-add, whose terms may be added in any fixed order ---- */

static void move_item(void *items, size_t size, int from, int to) {
  char moved[sizeof(int64_t)], *first = (char *)items + from * size;
  memcpy(moved, first, size);
  memmove(first, first + size, (size_t)(to - from) * size);
  memcpy((char *)items + to * size, moved, size);
}

/* `to` is not before `from`. */
static void move_axis(const Loop *loop, int *extents, int from, int to) {
  move_item(extents, sizeof *extents, from, to);
  for (int k = 0; k < loop->operand_count; k++) move_item(loop->operands[k].strides, sizeof(int64_t), from, to);
}

/* A window has few taps. So the innermost axes become one whose results are adjacent, and before it the long axis
 * whose results are nearest. Only the results' strides decide, so fusion does not change the order of the terms. */
static void order_windows(Loop *loop, const int64_t *strides, Arena *arena) {
  enum { LONG = 8 };
  int last = loop->shape.n - 1, *extents = bz_arena_copy(arena, loop->shape.v, (size_t)(last + 1) * sizeof(int));
  int64_t adjacent = INT64_MAX;
  int columns = last, rows = -1;
  for (int axis = 0; axis <= last; axis++)
    if (strides[axis] && extents[axis] > 1) adjacent = MIN(adjacent, strides[axis]);
  for (int axis = last; axis >= 0; axis--)
    if (strides[axis] == adjacent && (strides[columns] != adjacent || extents[columns] < MIN(extents[axis], SHORT_ROW)))
      columns = axis;
  move_axis(loop, extents, columns, last);
  for (int axis = 0; axis < last; axis++) { /* The long axis with the least stride, or else the longest. */
    if (!strides[axis] || extents[axis] == 1) continue;
    if (rows < 0 || (extents[axis] >= LONG && strides[axis] < strides[rows]) ||
        extents[rows] < MIN(extents[axis], LONG))
      rows = axis;
  }
  if (rows >= 0) move_axis(loop, extents, rows, last - 1);
  loop->shape.v = extents;
}

/* ---- Loops with code ---- */

static void lay_out(Loop *loop, int64_t row, const Offer *offer) {
  Arena *arena = &offer->plan->arena;
  if (loop->table_size && bz_accumulator_of(loop)) order_windows(loop, bz_accumulator_of(loop)->strides, arena);
  for (Operand *operand = loop->operands; operand < loop->operands + loop->operand_count; operand++)
    if (!operand->reduced && loop->size > 0 && !bz_is_one_row(loop->shape, operand->strides, operand->itemsize, row))
      pack(loop, operand, arena);
  int64_t *extents = ARENA_NEW(arena, int64_t, MAX(loop->shape.n, 1));
  int64_t **strides = ARENA_NEW(offer->scratch, int64_t *, loop->operand_count);
  for (int k = 0; k < loop->operand_count; k++) strides[k] = loop->operands[k].strides;
  loop->rank = bz_merge_axes(loop->shape, extents, strides, loop->operand_count).rank;
  loop->extents = extents;
  if (loop->fold > 1) fold_rows(loop, extents);
  int64_t undivided = bz_reduces_rows(loop) ? loop->segment : 0; /* What is reduced at once is packed at once. */
  loop->packed_elements = MIN(loop->size, MAX(tile_elements(loop), undivided));
}

/* In a narrow column reduction each row would wait for the row before to store its sums, so the code keeps them in
 * registers. Such code runs every vector under a mask, which is slow for items of under 4 bytes. */
static bool can_carry_sums(const Loop *loop, Isa isa) {
  enum { MOST_VECTORS = 3 };
  const Operand *sums = bz_accumulator_of(loop);
  int last = loop->rank - 1;
  bool can = sums && !loop->table_size && last > 0 && !sums->strides[last - 1] && loop->size >= LARGE_LOOP;
  for (const Operand *operand = loop->operands; can && operand < loop->operands + loop->operand_count; operand++)
    can = operand->kind == TERM_POSITION || operand->kind == TERM_INDEX || operand->itemsize >= 4 ||
          (operand->kind != TERM_GATHER && !operand->strides[last]);
  return can && loop->extents[last] * sums->itemsize <= MOST_VECTORS * bz_vector_bytes(isa);
}

/* Store forwarding is fastest when a load has the same size as the store before it. So a narrow loop gets code for
 * its exact number of columns, if it is in a flow's body, where each iteration loads what the last one stored, or if
 * it adds overlapping windows. */
static bool is_narrow(const Loop *loop, bool in_one_go) {
  bool overlaps = loop->table_size && bz_accumulator_of(loop) && !loop->packed_count && loop->size >= LARGE_LOOP;
  return (overlaps || (loop->may_be_narrow && !loop->recurs && in_one_go)) &&
         loop->extents[loop->rank - 1] <= NARROW_COLUMNS;
}

/* The term as the code runs it, now that its operand is laid out. */
static void specialise(const Loop *loop, Term *term) {
  const Operand *operand = &loop->operands[term->operand];
  if (term->kind == TERM_POSITION && operand->copy) term->kind = TERM_LOAD;
  if (term->kind == TERM_STORE_NONTEMPORAL && operand->copy) term->kind = TERM_STORE;
  if (term->kind == TERM_ACCUMULATE && loop->carries_sums) term->kind = TERM_ACCUMULATE_ROWS;
  if (term->kind == TERM_REDUCE && loop->interchanged) term->kind = TERM_STORE, term->combine = 0;
  if (operand->strides[loop->rank - 1] == 0) term->kind = bz_once_a_row(term->kind);
}

static Object *hold_code(Loop *loop, Isa isa, Terms terms, const Offer *offer) {
  Object **held = PUSH(&offer->plan->arena, offer->plan->held); /* First, so that the reference cannot be lost. */
  Code *code = bz_code_for(isa, terms);
  *held = (Object *)code;
  if (!code) bz_arena_fail(offer->scratch);
  loop->workspace_bytes = MAX(loop->workspace_bytes, (int64_t)code->workspace_bytes);
  return *held;
}

static void prepare_reduction(Loop *loop, const Term *term, Isa isa, const Offer *offer) {
  Operand *operand = &loop->operands[term->operand];
  operand->identity = identity_of(term);
  if (!loop->interchanged) return;
  Term fold[] = {{TERM_LOAD, term->dtype, .operand = 0},
                 {TERM_ACCUMULATE, term->dtype, 1, .operand = 1, .combine = term->combine}};
  operand->fold = hold_code(loop, isa, (Terms){fold, COUNT(fold)}, offer);
}

static void make_code(Loop *loop, bool in_one_go, Isa isa, const Offer *offer) {
  int count = loop->terms.n;
  Term *terms = bz_arena_take(offer->scratch, (size_t)(count + 1) * sizeof *terms);
  memcpy(terms, loop->terms.v, (size_t)count * sizeof *terms);
  loop->carries_sums = can_carry_sums(loop, isa);
  for (Term *term = terms; term < terms + count && !loop->recurs; term++) {
    if (bz_term_reduces(term->kind)) prepare_reduction(loop, term, isa, offer);
    if (bz_term_has_operand(term->kind)) specialise(loop, term);
  }
  if (is_narrow(loop, in_one_go))
    terms[count++] = (Term){.kind = TERM_NARROW, .operand = (int)loop->extents[loop->rank - 1]};
  loop->code = hold_code(loop, isa, (Terms){terms, count}, offer);
}

/* ---- Loops that only copy ---- */

bool bz_only_copies(const Loop *loop) {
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
    strides_in_items(loop->shape, operand, to);
    strides_in_items(loop->shape, &loop->operands[operand->source], from);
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

/* ---- Kernels and epilogues ---- */

void bz_prepare_kernel(Kernel *kernel, Isa isa, const Offer *offer) {
  kernel->isa = isa;
  bz_choose_interchanges(kernel);
  bool is_one_block = kernel->in_one_go = kernel->units > 0 && kernel->block_units == kernel->units;
  for (Loop *loop = kernel->loops; loop < kernel->loops + kernel->loop_count; loop++) {
    if (loop->scan || (bz_only_copies(loop) && !is_small_and_flat(loop))) {
      if (!loop->scan) prepare_copies(loop, &offer->plan->arena);
      kernel->in_one_go = false;
      continue;
    }
    if (loop->interchanged)
      bz_lay_out_interchanged(kernel, loop, &offer->plan->arena);
    else
      lay_out(loop, row_needed(loop, isa), offer);
    bool is_one_call = loop->rank <= 2 && !loop->packed_count && (!loop->segment || bz_reduces_whole_rows(loop));
    make_code(loop, is_one_block && is_one_call, isa, offer);
    kernel->in_one_go &= is_one_block && is_one_call;
  }
}

void bz_prepare_epilogue(Loop *loop, int64_t columns, Isa isa, const Offer *offer) {
  lay_out(loop, columns, offer); /* The planner has seen to it that nothing is packed. */
  make_code(loop, false, isa, offer);
}
