/* Emits the loops over rows and columns. Each row is run by three copies of the body: one that takes several vectors at
 * a time, one that takes one vector, and one for the tail. Several vectors go through the body interleaved, an
 * instruction at a time, which hides the latency of long chains such as polynomials. */
#include "cpu/jit/emit_body.h"

void bz_put_bytes(Assembler *a, const void *bytes, int count) {
  if (a->size + count > a->capacity) {
    a->capacity = MAX(2 * (a->size + count), 4096);
    uint8_t *larger = bz_arena_alloc(a->arena, (size_t)a->capacity);
    a->bytes = a->size ? memcpy(larger, a->bytes, (size_t)a->size) : larger;
  }
  memcpy(a->bytes + a->size, bytes, (size_t)count);
  a->size += count;
}

static void write_columns(Emitter *e, int copies, int passes) {
  Block columns = e->target->begin_columns(&e->a, passes * copies * e->a.lanes);
  e->passes = passes;
  for (e->pass = 0; e->pass < passes; e->pass++) {
    bz_emit_body(e, copies, false);
    e->target->advance(&e->a, copies * e->a.lanes);
  }
  e->target->end_columns(&e->a, columns);
}

/* A reduction with more registers of partial results than there are copies would have to rotate them, which costs more
 * than a short body. So the loop is unrolled until it visits each register once. */
static void write_main_columns(Emitter *e, int copies) {
  if (!e->ir->reduction_count || e->partials_each <= MOST_COPIES) {
    write_columns(e, copies, 1);
    return;
  }
  while (copies > 1 && e->partials_each % copies) copies--;
  write_columns(e, copies, e->partials_each / copies);
}

/* How many vectors to interleave. Hiding latency is worth some spills, so long as three values stay in registers, or
 * four if the body has calls. */
static int choose_copies(const Emitter *e) {
  int fewest = 3;
  for (int i = 0; i < e->ir->code.n; i++)
    if (e->ir->code.v[i].op == IR_CALL) fewest = 4;
  int groups = MAX(MIN(e->ir->pressure, fewest), 1);
  return MAX(MIN((e->target->registers - e->first_free) / groups, MOST_COPIES), 1);
}

static void write_constants(Emitter *e) {
  e->target->write_tables(&e->a);
  for (int i = 0; i < e->ir->code.n; i++) {
    const Inst *inst = &e->ir->code.v[i];
    e->group[i] = NO_GROUP;
    bool counts = inst->op == IR_POSITION && !inst->invariant;
    if (inst->op != IR_CONST && inst->op != IR_REDUCE && !counts) continue;
    e->home[i] = e->a.size;
    int size = bz_lane_size(inst->type);
    for (int lane = 0; lane < e->target->vector_bytes / size; lane++)
      bz_put_bytes(&e->a, counts ? &(uint64_t){(uint64_t)lane} : &inst->bits, size);
  }
}

static void write_rows(Emitter *e) {
  int copies = choose_copies(e);
  Block rows = e->target->begin_rows(&e->a);
  bz_emit_row_start(e);
  if (copies > 1) write_main_columns(e, copies);
  write_columns(e, 1, 1);
  Block tail = e->target->begin_tail(&e->a);
  bz_emit_body(e, 1, true);
  e->target->end_tail(&e->a, tail);
  bz_emit_row_end(e);
  e->target->end_rows(&e->a, rows);
}

/* Loads or stores the loop-carried values, which live in the first registers. */
static void transfer_carries(Emitter *e, MicroOp op) {
  for (const Inst *inst = e->ir->code.v; inst < e->ir->code.v + e->ir->code.n; inst++) {
    if (inst->op != op || !bz_carry_of(inst)) continue;
    if (op == IR_LOAD)
      e->target->load(&e->a, inst, bz_carry_of(inst) - 1, (Columns){0, true});
    else
      e->target->store(&e->a, inst, bz_register(bz_carry_of(inst) - 1), (Columns){0, true});
  }
}

/* A recurrence's rows are at most one vector wide, so each is a tail, and the tail's mask is set up only once. */
static void write_recurrence(Emitter *e) {
  Block rows = e->target->begin_rows(&e->a);
  e->target->end_tail(&e->a, e->target->begin_tail(&e->a));
  transfer_carries(e, IR_LOAD);
  if (e->ir->steady) bz_emit_row_start(e);
  rows.top = e->a.size;
  if (!e->ir->steady) bz_emit_row_start(e);
  bz_emit_body(e, 1, true);
  bz_emit_row_end(e);
  e->target->end_rows(&e->a, rows);
  transfer_carries(e, IR_STORE);
}

static bool *find_advancing(const Ir *ir) {
  bool *advances = ARENA_NEW(ir->arena, bool, ir->operand_count);
  for (const Inst *inst = ir->code.v; inst < ir->code.v + ir->code.n; inst++)
    if (bz_has_operand(inst) && inst->op != IR_FAULT)
      advances[inst->operand] = !bz_carry_of(inst) && !(inst->invariant && ir->steady);
  return advances;
}

MachineCode bz_emit(const Target *target, const Ir *ir) {
  Emitter e = {target,
               ir,
               {.arena = ir->arena,
                .ir = ir,
                .advances = find_advancing(ir),
                .vector_bytes = target->vector_bytes,
                .lanes = target->vector_bytes / (ir->wide ? 8 : 4)},
               ARENA_NEW(ir->arena, int, ir->code.n),
               .group = ARENA_NEW(ir->arena, int, ir->code.n)};
  e.partials_each = REDUCE_LANES / e.a.lanes;
  e.temp = ir->reduction_count * e.partials_each + ir->carry_count;
  e.first_free = e.temp + 1;
  write_constants(&e);

  int entry = e.a.size;
  (ir->carry_count ? write_recurrence : write_rows)(&e);
  target->leave(&e.a);
  return (MachineCode){{e.a.bytes, (size_t)e.a.size}, entry, bz_workspace_bytes(&e), ir->carry_count ? e.a.lanes : 0};
}
