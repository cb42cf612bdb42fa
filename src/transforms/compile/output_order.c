#include "transforms/compile/output_order.h"

#include "graph/flow.h"

#include <stdlib.h>

enum { LARGE_OUTPUT = 1 << 16 };

typedef struct {
  int64_t size;
  int place;
} Output;

static int by_size(const void *left, const void *right) {
  const Output *a = left, *b = right;
  return a->size != b->size ? (a->size > b->size) - (a->size < b->size) : a->place - b->place;
}

static bool may_be_reordered(const Tape *tape, Nodes outputs) {
  bool helps = false;
  for (int i = 1; i < outputs.n; i++) helps |= outputs.v[i - 1]->size >= MAX(outputs.v[i]->size + 1, LARGE_OUTPUT);
  for (int i = 0; helps && i < tape->n; i++) helps = !bz_op_has_effect(&tape->v[i].op);
  return helps;
}

Tape bz_tape_largest_last(Scope *s, Nodes outputs, Walk walk) {
  Tape tape = bz_tape(s, outputs, walk);
  if (!may_be_reordered(&tape, outputs)) return tape;
  Output *order = bz_alloc(s, (size_t)outputs.n * sizeof(Output));
  Nodes sorted = bz_nodes(s, outputs.n);
  if (!order || !sorted.v) return tape;
  for (int i = 0; i < outputs.n; i++) order[i] = (Output){outputs.v[i]->size, i};
  qsort(order, (size_t)outputs.n, sizeof(Output), by_size);
  for (int i = 0; i < outputs.n; i++) sorted.v[i] = outputs.v[order[i].place];
  tape = bz_tape(s, bz_join(s, sorted, outputs), walk);
  if (!bz_failed(s)) tape.outputs = bz_sublist(tape.outputs, outputs.n, tape.outputs.n);
  return tape;
}
