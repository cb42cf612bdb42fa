/* The micro-ops that reach memory through an index, in portable C. The interpreter and the emitted code both call
 * them: a processor's own gather is little faster than a load for each lane, and its scatter cannot combine. */
#pragma once

#include "kernel/ir.h"

/* `row` is the address of the operand's row. Only GATHER has a result, and it has no `b`. */
typedef void IndexedFn(void *out, const void *a, const void *b, char *row, int64_t count);

static inline bool bz_is_indexed(const Inst *inst) {
  return inst->op == IR_GATHER || inst->op == IR_SCATTER || inst->op == IR_FAULT;
}

IndexedFn *bz_indexed_function(const Ir *ir, const Inst *inst);

/* Rows of `width` adjacent items, `stride` bytes apart. */
typedef struct {
  const char *data;
  int64_t count, width, stride;
} UpdateRows;

/* As SCATTER, but folds each row into the items that start at its offset. */
typedef void RowScatterFn(char *array, const int64_t *offsets, UpdateRows updates);

RowScatterFn *bz_row_scatter_function(MicroOp fold, Lane type);
