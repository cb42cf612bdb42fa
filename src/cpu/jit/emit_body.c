/* Instruction selection and register allocation. Registers are allocated in groups, with one register for each
 * interleaved vector.
 *
 * Constants, invariants and spilled values stay in memory, and instructions read them from there. */
#include "cpu/jit/emit_body.h"

#include "cpu/jit/indexed.h"

enum { CALL_ARGUMENTS = 4 };

static const Inst *inst_at(const Emitter *e, int value) { return &e->ir->code.v[value]; }

/* ---- The workspace, in vectors: the target's own, a call's arguments, saved partial results, then the slots ---- */

enum {
  ARGUMENT_VECTORS = MOST_COPIES + 1,
  FIRST_SAVED = 1 + CALL_ARGUMENTS * ARGUMENT_VECTORS,
  FIRST_SLOT = FIRST_SAVED + MOST_REGISTERS
};

static Loc in_workspace(const Emitter *e, int vector) { return (Loc){IN_WORKSPACE, vector * e->target->vector_bytes}; }

size_t bz_workspace_bytes(const Emitter *e) {
  return (size_t)in_workspace(e, FIRST_SLOT + e->ir->slot_count * MOST_COPIES).at;
}

/* An argument's vectors lie end to end, so that the callee sees one array. */
static Loc argument(const Emitter *e, int number, Lane type, int copy) {
  Loc loc = in_workspace(e, 1 + number * ARGUMENT_VECTORS);
  loc.at += copy * e->a.lanes * bz_lane_size(type);
  return loc;
}

static Loc slot(const Emitter *e, int value, int copy) {
  return in_workspace(e, FIRST_SLOT + e->ir->slot[value] * MOST_COPIES + (inst_at(e, value)->invariant ? 0 : copy));
}

/* ---- Registers ---- */

static int register_of(const Emitter *e, int group, int copy) { return e->first_free + group * e->copies + copy; }

static Loc where(const Emitter *e, int value, int copy) {
  if (value == NO_VALUE) return bz_register(0);
  if (inst_at(e, value)->op == IR_CONST) return (Loc){IN_IMAGE, e->home[value]};
  return e->group[value] == NO_GROUP ? slot(e, value, copy) : bz_register(register_of(e, e->group[value], copy));
}

static void release_group(Emitter *e, int group) {
  if (e->holder[group] != NO_VALUE) e->group[e->holder[group]] = NO_GROUP;
  e->holder[group] = NO_VALUE;
}

static void spill(Emitter *e, int group) {
  int value = e->holder[group];
  for (int copy = 0; value != NO_VALUE && copy < e->copies; copy++)
    e->target->move(&e->a, slot(e, value, copy), where(e, value, copy));
  release_group(e, group);
}

static bool dies_in_registers(const Emitter *e, int value, int at) {
  return value != NO_VALUE && e->group[value] != NO_GROUP && e->ir->last_use[value] == at;
}

static int free_group(const Emitter *e) {
  for (int group = 0; group < e->group_count; group++)
    if (e->holder[group] == NO_VALUE) return group;
  return NO_GROUP;
}

/* The group for the result of instruction `i`: a dying operand's, a free one, or else the one whose value lives
 * longest, which is spilled. */
static int choose_group(Emitter *e, int i) {
  const int *in = inst_at(e, i)->in;
  int vacant = free_group(e), victim = 0;
  if (inst_at(e, i)->op == IR_FMA && e->target->overwrites_addend) {
    if (dies_in_registers(e, in[2], i)) return e->group[in[2]];
    if (vacant != NO_GROUP) return vacant;
  }
  for (int k = 0; k < 3; k++)
    if (dies_in_registers(e, in[k], i)) return e->group[in[k]];
  if (vacant != NO_GROUP) return vacant;
  for (int group = 1; group < e->group_count; group++)
    if (e->ir->last_use[e->holder[group]] > e->ir->last_use[e->holder[victim]]) victim = group;
  spill(e, victim);
  return victim;
}

static void retire_operands(Emitter *e, int i) {
  const int *in = inst_at(e, i)->in;
  for (int k = 0; k < 3; k++)
    if (dies_in_registers(e, in[k], i)) release_group(e, e->group[in[k]]);
}

static void occupy(Emitter *e, int group, int value) {
  e->holder[group] = value;
  e->group[value] = group;
}

/* ---- Instructions ---- */

static Columns columns_of(const Emitter *e, int copy) { return (Columns){copy * e->a.lanes, e->tail}; }

/* Loads the last invariant operand into the temporary register, once for all the vectors. Returns that value, or
 * NO_VALUE. */
static int share_invariant(Emitter *e, const Inst *inst) {
  for (int k = 2; k >= 0 && e->copies > 1; k--) {
    if (inst->in[k] == NO_VALUE || !inst_at(e, inst->in[k])->invariant) continue;
    if (e->target->prefers_memory && e->target->prefers_memory(inst, k)) continue;
    e->target->move(&e->a, bz_register(e->temp), where(e, inst->in[k], 0));
    return inst->in[k];
  }
  return NO_VALUE;
}

static void write_position(Emitter *e, int i, int to, Columns columns) {
  const Inst *inst = inst_at(e, i), add = {IR_ADD, inst->type, inst->type, {0, 0, NO_VALUE}, .bits = 0};
  e->target->load_address(&e->a, inst, to, columns);
  if (!inst->invariant) e->target->compute(&e->a, &add, to, (const Loc[3]){bz_register(to), {IN_IMAGE, e->home[i]}});
}

static void write_native(Emitter *e, int i) {
  const Inst *inst = inst_at(e, i);
  int group = choose_group(e, i), shared = share_invariant(e, inst);
  for (int copy = 0; copy < e->copies; copy++) {
    Loc in[3];
    for (int k = 0; k < 3; k++) in[k] = inst->in[k] == shared ? bz_register(e->temp) : where(e, inst->in[k], copy);
    if (bz_carry_of(inst))
      e->target->move(&e->a, bz_register(register_of(e, group, copy)), bz_register(bz_carry_of(inst) - 1));
    else if (inst->op == IR_LOAD)
      e->target->load(&e->a, inst, register_of(e, group, copy), columns_of(e, copy));
    else if (inst->op == IR_POSITION)
      write_position(e, i, register_of(e, group, copy), columns_of(e, copy));
    else
      e->target->compute(&e->a, inst, register_of(e, group, copy), in);
  }
  retire_operands(e, i);
  occupy(e, group, i);
}

static void pass_arguments(Emitter *e, const Inst *inst) {
  for (int k = 0; k < 3 && inst->in[k] != NO_VALUE; k++)
    for (int copy = 0; copy < e->copies; copy++)
      e->target->move(&e->a, argument(e, 1 + k, inst_at(e, inst->in[k])->result, copy), where(e, inst->in[k], copy));
}

/* The first `kept` registers are saved across the call. The lanes past the end of a tail hold anything, so an op that
 * reaches memory is not given them. */
static void call(Emitter *e, const Inst *inst, int kept) {
  for (int r = 0; r < kept; r++) e->target->move(&e->a, in_workspace(e, FIRST_SAVED + r), bz_register(r));
  int lanes = e->copies * e->a.lanes;
  Call c = bz_is_indexed(inst) ? (Call){(uintptr_t)bz_indexed_function(e->ir, inst), .operand = inst->operand,
                                        .count = e->tail ? 0 : lanes}
                               : (Call){(uintptr_t)bz_lane_function(inst), .operand = NO_VALUE, .count = lanes};
  for (int k = 0; k < CALL_ARGUMENTS; k++) c.arguments[k] = argument(e, k, inst->type, 0).at;
  e->target->call(&e->a, c);
  for (int r = 0; r < kept; r++) e->target->move(&e->a, bz_register(r), in_workspace(e, FIRST_SAVED + r));
}

static void take_result(Emitter *e, int i) {
  for (int copy = 0; copy < e->copies; copy++)
    e->target->move(&e->a, where(e, i, copy), argument(e, 0, inst_at(e, i)->result, copy));
}

static void write_call(Emitter *e, int i) {
  pass_arguments(e, inst_at(e, i));
  retire_operands(e, i);
  for (int group = 0; group < e->group_count; group++) spill(e, group);
  call(e, inst_at(e, i), e->temp);
  if (bz_has_effect(inst_at(e, i))) return;
  occupy(e, 0, i);
  take_result(e, i);
}

/* A call that is made only if some lane of `mask` is set. The registers must hold the same values whether or not it is
 * made, so its result goes to memory. */
static void write_masked_call(Emitter *e, int i, int mask) {
  const Inst *inst = inst_at(e, i), either = {IR_OR, inst->type, inst->type, {0, 0, NO_VALUE}, .bits = 0};
  Loc any = bz_register(e->temp);
  e->target->move(&e->a, any, where(e, mask, 0));
  for (int copy = 1; copy < e->copies; copy++)
    e->target->compute(&e->a, &either, any.at, (const Loc[3]){any, where(e, mask, copy)});
  Block needed = e->target->begin_if_any(&e->a, inst->type, any.at);
  pass_arguments(e, inst);
  call(e, inst, e->target->registers);
  e->group[i] = NO_GROUP;
  if (!bz_has_effect(inst)) take_result(e, i);
  e->target->end_tail(&e->a, needed);
}

static void write_seek(Emitter *e, const Inst *inst, bool back) {
  e->target->seek(&e->a, inst, slot(e, inst->in[0], 0).at, bz_lane_size(inst_at(e, inst->in[0])->result), back);
}

static void write_value(Emitter *e, int i) {
  const Inst *inst = inst_at(e, i);
  if (inst->op == IR_SEEK)
    write_seek(e, inst, false);
  else if (inst->op == IR_FAULT)
    write_masked_call(e, i, inst->in[1]);
  else if (bz_is_masked_call(inst) && !inst->invariant)
    write_masked_call(e, i, inst->in[2]);
  else if (bz_has_operand(inst) ? bz_is_indexed(inst) : !e->target->can_compute(&e->a, inst))
    write_call(e, i);
  else
    write_native(e, i);
}

static void fold(Emitter *e, const Inst *reduction, int to, int partial, Loc next) {
  const Inst inst = {reduction->fold, reduction->type, reduction->type, {0, 0, NO_VALUE}, .bits = 0};
  e->target->compute(&e->a, &inst, to, (const Loc[3]){bz_register(partial), next});
}

/* Rotates a reduction's partial results, so that the first register is always the one whose columns come next. The
 * final folds are symmetric, so for an op that commutes it does not matter where the rotation stops. */
static void rotate_partials(Emitter *e, int first) {
  int last = first + e->partials_each - 1;
  e->target->move(&e->a, bz_register(e->temp), bz_register(first));
  for (int r = first; r <= last; r++) e->target->move(&e->a, bz_register(r), bz_register(r < last ? r + 1 : e->temp));
}

static bool rounds(const Inst *reduction) {
  return bz_lane_is_float(reduction->type) && (reduction->fold == IR_ADD || reduction->fold == IR_MUL);
}

static void write_reduce(Emitter *e, const Inst *inst, int first) {
  if (e->tail) {
    fold(e, inst, e->temp, first, where(e, inst->in[0], 0));
    e->target->merge_tail(&e->a, inst->type, first, e->temp);
    return;
  }
  /* Order is free, so this shortens the dependency chain. */
  if (e->partials_each == 1 && e->copies > 1 && !rounds(inst)) {
    e->target->move(&e->a, bz_register(e->temp), where(e, inst->in[0], 0));
    for (int copy = 1; copy < e->copies; copy++) fold(e, inst, e->temp, e->temp, where(e, inst->in[0], copy));
    fold(e, inst, first, first, bz_register(e->temp));
    return;
  }
  for (int copy = 0; copy < e->copies; copy++) {
    int partial = first + (e->pass * e->copies + copy) % e->partials_each;
    fold(e, inst, partial, partial, where(e, inst->in[0], copy));
  }
  for (int turn = 0; turn < e->passes * e->copies % e->partials_each; turn++) rotate_partials(e, first);
}

static void finish_reduce(Emitter *e, const Inst *inst, int first) {
  for (int half = e->partials_each / 2; half > 0; half /= 2)
    for (int r = first; r < first + half; r++) fold(e, inst, r, r, bz_register(r + half));
  for (int bytes = e->a.lanes * inst->width / 2; bytes >= inst->width; bytes /= 2) {
    e->target->shift_down(&e->a, e->temp, first, bytes);
    fold(e, inst, first, first, bz_register(e->temp));
  }
  e->target->store_first_lane(&e->a, inst, first);
}

/* ---- A row ---- */

static void begin_body(Emitter *e, int copies, bool tail) {
  e->copies = copies;
  e->tail = tail;
  e->group_count = (e->target->registers - e->first_free) / copies;
  for (int group = 0; group < e->group_count; group++) e->holder[group] = NO_VALUE;
}

static void write_store(Emitter *e, const Inst *inst) {
  if (bz_carry_of(inst))
    e->target->move(&e->a, bz_register(bz_carry_of(inst) - 1), where(e, inst->in[0], 0));
  else
    for (int copy = 0; copy < e->copies; copy++)
      e->target->store(&e->a, inst, where(e, inst->in[0], copy), columns_of(e, copy));
}

void bz_emit_body(Emitter *e, int copies, bool tail) {
  begin_body(e, copies, tail);
  for (int i = 0, partial = 0; i < e->ir->code.n; i++) {
    const Inst *inst = inst_at(e, i);
    if (inst->invariant) continue;
    if (inst->op == IR_REDUCE) {
      write_reduce(e, inst, partial);
      partial += e->partials_each;
    } else if (inst->op == IR_STORE) {
      write_store(e, inst);
    } else if (inst->op == IR_PREFETCH) {
      if (!tail) e->target->prefetch(&e->a, inst, copies * e->a.lanes);
    } else {
      write_value(e, i);
    }
    retire_operands(e, i);
  }
}

void bz_emit_row_start(Emitter *e) {
  begin_body(e, 1, false);
  for (int i = 0, partial = 0; i < e->ir->code.n; i++) {
    const Inst *inst = inst_at(e, i);
    for (int k = 0; inst->op == IR_REDUCE && k < e->partials_each; k++)
      e->target->move(&e->a, bz_register(partial++), (Loc){IN_IMAGE, e->home[i]});
    if (!inst->invariant || inst->op == IR_CONST) continue;
    write_value(e, i);
    if (!bz_has_effect(inst)) spill(e, e->group[i]);
  }
}

/* The minimum or maximum of 0 and -0 is whichever comes second, so those folds do not commute. */
static bool depends_on_order(const Inst *inst) {
  return inst->op == IR_REDUCE && bz_lane_is_float(inst->type) && !rounds(inst);
}

/* Rotates the partial results on to their starting order, if some reduction depends on that order. */
static void restore_order(Emitter *e) {
  bool matters = false;
  for (int i = 0; i < e->ir->code.n; i++) matters |= depends_on_order(inst_at(e, i));
  if (!matters || e->partials_each == 1) return;
  Block padding = e->target->begin_padding(&e->a);
  for (int k = 0; k < e->ir->reduction_count; k++) rotate_partials(e, k * e->partials_each);
  e->target->advance(&e->a, e->a.lanes);
  e->target->end_columns(&e->a, padding);
}

void bz_emit_row_end(Emitter *e) {
  restore_order(e);
  for (int i = 0, partial = 0; i < e->ir->code.n; i++) {
    if (inst_at(e, i)->op == IR_SEEK) write_seek(e, inst_at(e, i), true);
    if (inst_at(e, i)->op != IR_REDUCE) continue;
    finish_reduce(e, inst_at(e, i), partial);
    partial += e->partials_each;
  }
}
