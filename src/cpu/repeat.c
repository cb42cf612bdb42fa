/* Runs a kernel many times over, for a scan. If each of its loops is a single piece, their cursors are worked out once.
 * If it is a single row besides, the steps become the rows of one call. */
#include "cpu/grid.h"
#include "cpu/loop_code.h"
#include "cpu/routines.h"

typedef struct {
  const Kernel *kernel;
  char *workspace;
  Cursor *next, *moving; /* For the operands of each loop in turn: those of the next step, and the code's own copy. */
  int64_t *advances;
} Repeater;

static void aim(const Repeater *r, Repetition steps, char *block) {
  for (int i = 0, k = 0; i < r->kernel->loop_count; i++) {
    const Loop *loop = &r->kernel->loops[i];
    for (const Operand *operand = loop->operands; operand < loop->operands + loop->operand_count; operand++, k++) {
      bool own = operand->slot == BLOCK_SLOT;
      r->next[k].data = (own ? block : steps.slots[operand->slot]) + operand->offset;
      r->moving[k].row_stride = bz_row_stride((Grid){loop->rank, loop->extents}, operand->strides);
      r->advances[k] = own ? 0 : steps.advances[operand->slot];
    }
  }
}

static void run_as_rows(const Repeater *r, int64_t count) {
  const Loop *loop = r->kernel->loops;
  const Code *code = bz_code_of(loop);
  int64_t widest = code->most_columns ? code->most_columns : loop->size;
  for (int64_t column = 0; column < loop->size; column += widest) {
    for (int k = 0; k < loop->operand_count; k++)
      r->moving[k] = (Cursor){r->next[k].data + column * loop->operands[k].strides[0], r->advances[k]};
    code->run(r->moving, count, MIN(loop->size - column, widest), r->workspace, code);
  }
}

static void run_once(const Repeater *r) {
  for (int i = 0, k = 0; i < r->kernel->loop_count; i++) {
    const Loop *loop = &r->kernel->loops[i];
    Cursor *cursors = r->moving + k;
    for (int end = k + loop->operand_count; k < end; k++) {
      r->moving[k].data = r->next[k].data;
      r->next[k].data += r->advances[k];
    }
    bz_run_whole(loop, cursors, r->workspace);
  }
}

static void move_on(Repetition steps, int64_t count) {
  for (int i = 0; i < steps.slot_count; i++) steps.slots[i] += count * steps.advances[i];
}

static Error *repeat_pieces(const Kernel *kernel, Repetition steps) {
  size_t workspace = 0, operands = 0;
  for (const Loop *loop = kernel->loops; loop < kernel->loops + kernel->loop_count; loop++) {
    workspace = MAX(workspace, (size_t)bz_round_up((int64_t)bz_code_of(loop)->workspace_bytes, 64));
    operands += (size_t)loop->operand_count;
  }
  Buffer *memory = bz_scratch_new((size_t)kernel->block_bytes + workspace + operands * (2 * sizeof(Cursor) + 8));
  if (!memory) return bz_error("eval", "out of memory for a kernel");
  Cursor *cursors = (Cursor *)(memory->data + kernel->block_bytes + workspace);
  Repeater r = {kernel, memory->data + kernel->block_bytes, cursors, cursors + operands,
                (int64_t *)(cursors + 2 * operands)};
  aim(&r, steps, memory->data);
  if (kernel->loop_count == 1 && kernel->loops->rank == 1)
    run_as_rows(&r, steps.count);
  else
    for (int64_t i = 0; i < steps.count; i++) run_once(&r);
  move_on(steps, steps.count);
  bz_unref(memory);
  return NULL;
}

Error *bz_repeat_kernel(const Backend *self, const Kernel *kernel, Repetition steps) {
  if (kernel->in_one_go) return repeat_pieces(kernel, steps);
  Error *error = NULL;
  for (int64_t i = 0; i < steps.count && !error; i++) {
    error = bz_launch(self, kernel, steps.slots);
    move_on(steps, 1);
  }
  return error;
}
