/* Runs many iterations of a scan's body. If the body has only small loops and matrix-vector products, their operands
 * are located once for all iterations. If it is one loop of one row, the iterations become the rows of a single
 * call. */
#include "cpu/loops/grid.h"
#include "cpu/loops/loops.h"
#include "cpu/matmul/matmul.h"

/* One loop of the body, or one product if `loop` is null. Its cursors end at index `end`, where those of the next part
 * begin. */
typedef struct {
  const Loop *loop;
  PreparedGemv product;
  int end;
} Part;

typedef struct {
  Repetition iterations;
  int part_count, operand_count;
  int64_t block_bytes, workspace_bytes;
  char *block, *workspace;
  Part *parts;
  Cursor *next;   /* Each operand at the first iteration, and the bytes from one iteration to the next. */
  Cursor *moving; /* The cursors that the code is given, and may change. */
} Repeater;

/* ---- Preparing ---- */

/* Counts the body's parts, operands and memory. False if some step cannot be made into parts. */
static bool measure(Repeater *r, const Plan *body, Isa isa) {
  for (const Step *step = body->steps.v; step < body->steps.v + body->steps.n; step++) {
    const Kernel *kernel = step->kernel;
    if (step->core ? !bz_prepare_gemv(step, isa).multiply : !kernel->in_one_go) return false;
    r->part_count += kernel ? kernel->loop_count : 1;
    r->operand_count += kernel ? 0 : 3;
    if (!kernel) continue;
    r->block_bytes = MAX(r->block_bytes, kernel->block_bytes);
    for (const Loop *loop = kernel->loops; loop < kernel->loops + kernel->loop_count; loop++) {
      r->workspace_bytes = MAX(r->workspace_bytes, bz_round_up((int64_t)bz_code_of(loop)->workspace_bytes, 64));
      r->operand_count += loop->operand_count;
    }
  }
  return true;
}

static Cursor locate(const Repeater *r, int slot, int64_t offset) {
  return slot == BLOCK_SLOT ? (Cursor){r->block + offset, 0}
                            : (Cursor){r->iterations.slots[slot] + offset, r->iterations.advances[slot]};
}

static void bind_loop(const Repeater *r, Part *part, const Loop *loop, int k) {
  for (const Operand *operand = loop->operands; operand < loop->operands + loop->operand_count; operand++, k++) {
    r->next[k] = locate(r, operand->slot, operand->offset);
    r->moving[k].row_stride = bz_row_stride((Grid){loop->rank, loop->extents}, operand->strides);
  }
  *part = (Part){loop, .end = k};
}

static void bind_product(const Repeater *r, Part *part, const Step *step, Isa isa, int k) {
  *part = (Part){.product = bz_prepare_gemv(step, isa), .end = k + 3};
  const Place *places[] = {part->product.vector, part->product.matrix, step->core->outputs};
  for (int i = 0; i < 3; i++) r->next[k + i] = locate(r, places[i]->slot, places[i]->offset);
}

static void bind_parts(const Repeater *r, const Plan *body, Isa isa) {
  Part *part = r->parts;
  int k = 0;
  for (const Step *step = body->steps.v; step < body->steps.v + body->steps.n; step++)
    for (int i = 0; i < (step->kernel ? step->kernel->loop_count : 1); i++, k = part++->end) {
      if (step->kernel)
        bind_loop(r, part, &step->kernel->loops[i], k);
      else
        bind_product(r, part, step, isa, k);
    }
}

/* ---- Running ---- */

static void run_as_rows(const Repeater *r) {
  const Loop *loop = r->parts->loop;
  const Code *code = bz_code_of(loop);
  int64_t widest = code->most_columns ? code->most_columns : loop->size;
  for (int64_t column = 0; column < loop->size; column += widest) {
    for (int k = 0; k < loop->operand_count; k++)
      r->moving[k] = (Cursor){r->next[k].data + column * loop->operands[k].strides[0], r->next[k].row_stride};
    code->run(r->moving, r->iterations.count, MIN(loop->size - column, widest), r->workspace, code);
  }
}

static void run_once(const Repeater *r, int64_t step) {
  for (int k = 0; k < r->operand_count; k++) r->moving[k].data = r->next[k].data + step * r->next[k].row_stride;
  Cursor *own = r->moving;
  for (const Part *part = r->parts; part < r->parts + r->part_count; own = r->moving + part++->end) {
    if (part->loop)
      bz_run_whole(part->loop, own, r->workspace);
    else
      part->product.multiply(&part->product.shape, own[0].data, own[1].data, own[2].data);
  }
}

static void advance_slots(Repetition iterations, int64_t count) {
  for (int i = 0; i < iterations.slot_count; i++)
    if (iterations.advances[i]) iterations.slots[i] += count * iterations.advances[i]; /* An unused slot is null. */
}

static Error *repeat_parts(Repeater r, const Plan *body, Isa isa) {
  Buffer *memory = bz_scratch_new((size_t)(r.block_bytes + r.workspace_bytes) + (size_t)r.part_count * sizeof(Part) +
                                  (size_t)r.operand_count * 2 * sizeof(Cursor));
  if (!memory) return bz_error_of(ERROR_MEMORY, "eval", "out of memory for a kernel");
  r.block = memory->data;
  r.workspace = r.block + r.block_bytes;
  r.parts = (Part *)(r.workspace + r.workspace_bytes);
  r.next = (Cursor *)(r.parts + r.part_count);
  r.moving = r.next + r.operand_count;
  bind_parts(&r, body, isa);
  if (r.part_count == 1 && r.parts->loop && r.parts->loop->rank == 1)
    run_as_rows(&r);
  else
    for (int64_t step = 0; step < r.iterations.count; step++) run_once(&r, step);
  advance_slots(r.iterations, r.iterations.count);
  bz_unref(memory);
  return NULL;
}

Error *bz_repeat_body(const Device *self, const Plan *body, const Repetition *iterations) {
  Repeater r = {.iterations = *iterations};
  if (measure(&r, body, bz_isa_of(self))) return repeat_parts(r, body, bz_isa_of(self));
  Error *error = NULL;
  for (int64_t i = 0; i < iterations->count && !error; i++) {
    for (const Step *step = body->steps.v; step < body->steps.v + body->steps.n && !error; step++)
      error = self->run(self, &(Dispatch){step, 1, .slots = iterations->slots});
    advance_slots(*iterations, 1);
  }
  return error;
}
