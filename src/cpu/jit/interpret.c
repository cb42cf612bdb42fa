/* The portable interpreter: the reference for every emitter, and the fallback where none can be used.
 * It runs one instruction at a time over a tile of columns, so that dispatch is paid once a tile. */
#include "cpu/jit/code.h"
#include "cpu/jit/indexed.h"
#include "cpu/jit/lanes.h"

enum { TILE = 128 };
_Static_assert(TILE % REDUCE_LANES == 0, "a column keeps its partial result from tile to tile");

typedef struct {
  const Ir *ir;
  Cursor *cursors;
  char *workspace;
} Interpreter;

static size_t slot_bytes(const Ir *ir) { return (size_t)TILE * (ir->wide ? 8 : 4); }

size_t bz_interpreter_workspace(const Ir *ir) { return (size_t)ir->slot_count * slot_bytes(ir); }

static char *slot(const Interpreter *m, int value) {
  return m->workspace + (value == NO_VALUE ? 0 : (size_t)m->ir->slot[value] * slot_bytes(m->ir));
}

static void fill(char *lanes, Lane type, uint64_t bits, int64_t count) {
  for (int64_t i = 0; bz_lane_size(type) == 4 && i < count; i++) ((uint32_t *)lanes)[i] = (uint32_t)bits;
  for (int64_t i = 0; bz_lane_size(type) == 8 && i < count; i++) ((uint64_t *)lanes)[i] = bits;
}

static void load(const Inst *inst, char *lanes, const char *items, int64_t count) {
  uint32_t *out = (uint32_t *)lanes;
  bool sign = bz_lane_is_signed(inst->type);
  if (inst->width == 1)
    for (int64_t i = 0; i < count; i++)
      out[i] = (uint32_t)(sign ? ((const int8_t *)items)[i] : ((const uint8_t *)items)[i]);
  else if (inst->width == 2)
    for (int64_t i = 0; i < count; i++)
      out[i] = (uint32_t)(sign ? ((const int16_t *)items)[i] : ((const uint16_t *)items)[i]);
  else
    memcpy(lanes, items, (size_t)(count * inst->width));
}

static void store(const Inst *inst, char *items, const char *lanes, int64_t count) {
  const uint32_t *in = (const uint32_t *)lanes;
  if (inst->width == 1)
    for (int64_t i = 0; i < count; i++) ((uint8_t *)items)[i] = (uint8_t)in[i];
  else if (inst->width == 2)
    for (int64_t i = 0; i < count; i++) ((uint16_t *)items)[i] = (uint16_t)in[i];
  else
    memcpy(items, lanes, (size_t)(count * inst->width));
}

static void fold_tile(const Inst *inst, char *partials, const char *lanes, int64_t count) {
  LaneFn *fold = bz_lane_op(inst->fold, inst->type);
  for (int64_t i = 0; i < count; i += REDUCE_LANES)
    fold(partials, partials, lanes + i * inst->width, NULL, MIN(count - i, REDUCE_LANES));
}

static void finish_fold(const Inst *inst, char *partials, char *item) {
  LaneFn *fold = bz_lane_op(inst->fold, inst->type);
  for (int64_t half = REDUCE_LANES / 2; half > 0; half /= 2)
    fold(partials, partials, partials + half * inst->width, NULL, half);
  memcpy(item, partials, (size_t)inst->width);
}

static bool any_set(const char *mask, Lane type, int64_t count) {
  return memchr(mask, 0xff, (size_t)(count * bz_lane_size(type)));
}

static void count_from(char *lanes, Lane type, uint64_t first, int64_t count) {
  for (int64_t i = 0; bz_lane_size(type) == 4 && i < count; i++)
    ((uint32_t *)lanes)[i] = (uint32_t)(first + (uint64_t)i);
  for (int64_t i = 0; bz_lane_size(type) == 8 && i < count; i++) ((uint64_t *)lanes)[i] = first + (uint64_t)i;
}

static void seek(const Interpreter *m, const Inst *inst, int direction) {
  const char *lanes = slot(m, inst->in[0]);
  bool is_wide = bz_lane_size(m->ir->code.v[inst->in[0]].result) == 8;
  int64_t items = is_wide ? *(const int64_t *)lanes : *(const int32_t *)lanes;
  m->cursors[inst->operand].data += items * inst->width * direction;
}

/* Runs instruction `i` on `count` columns, from `column` on. */
static void execute(const Interpreter *m, int i, int64_t column, int64_t count) {
  const Inst *inst = &m->ir->code.v[i];
  char *row = m->cursors[inst->operand].data, *a = slot(m, inst->in[0]), *b = slot(m, inst->in[1]);
  switch (inst->op) {
  case IR_LOAD: load(inst, slot(m, i), row + column * inst->width, count); break;
  case IR_STORE: store(inst, row + column * inst->width, a, count); break;
  case IR_REDUCE: fold_tile(inst, slot(m, i), a, count); break;
  case IR_PREFETCH: break;
  case IR_POSITION: count_from(slot(m, i), inst->type, (uintptr_t)row + (uint64_t)column, count); break;
  case IR_SEEK: seek(m, inst, 1); break;
  case IR_GATHER:
  case IR_SCATTER:
  case IR_FAULT: bz_indexed_function(m->ir, inst)(slot(m, i), a, b, row, count); break;
  default:
    if (bz_is_masked_call(inst) && !any_set(slot(m, inst->in[2]), inst->type, count)) break;
    bz_lane_function(inst)(slot(m, i), a, b, slot(m, inst->in[2]), count);
  }
}

/* An invariant is computed in one lane, and copied to the others. */
static void begin_row(const Interpreter *m, int64_t width) {
  for (int i = 0; i < m->ir->code.n; i++) {
    const Inst *inst = &m->ir->code.v[i];
    if (inst->op == IR_REDUCE) fill(slot(m, i), inst->type, inst->bits, REDUCE_LANES);
    if (!inst->invariant || inst->op == IR_CONST) continue;
    execute(m, i, 0, 1);
    if (!bz_has_effect(inst)) fill(slot(m, i), inst->result, *(const uint64_t *)slot(m, i), width);
  }
}

static void run_tile(const Interpreter *m, int64_t column, int64_t count) {
  for (int i = 0; i < m->ir->code.n; i++)
    if (!m->ir->code.v[i].invariant) execute(m, i, column, count);
}

static void end_row(const Interpreter *m) {
  for (int i = 0; i < m->ir->code.n; i++) {
    const Inst *inst = &m->ir->code.v[i];
    if (inst->op == IR_REDUCE) finish_fold(inst, slot(m, i), m->cursors[inst->operand].data);
    if (inst->op == IR_SEEK) seek(m, inst, -1);
  }
}

void bz_interpret(Cursor *cursors, int64_t rows, int64_t columns, char *workspace, const Code *self) {
  const Interpreter m = {&self->ir, cursors, workspace};
  int64_t width = MIN(columns, TILE);
  for (int i = 0; i < m.ir->code.n; i++)
    if (m.ir->code.v[i].op == IR_CONST) fill(slot(&m, i), m.ir->code.v[i].type, m.ir->code.v[i].bits, width);
  for (int64_t row = 0; row < rows; row++) {
    for (int k = 0; row > 0 && k < m.ir->operand_count; k++) cursors[k].data += cursors[k].row_stride;
    begin_row(&m, width);
    for (int64_t column = 0; column < columns; column += TILE) run_tile(&m, column, MIN(columns - column, TILE));
    end_row(&m);
  }
}
