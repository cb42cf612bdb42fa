#include "transforms/subgraph.h"

#include "prims/element/element.h"

Nodes bz_captures(Scope *s, Region region, Nodes outputs) {
  Tape tape =
      bz_tape(s, outputs, (Walk){.trace = region.trace, .ends = bz_join(s, region.placeholders, region.outside)});
  bool *inside = bz_alloc(s, 2 * (size_t)tape.n), *read = inside + (inside ? tape.n : 0);
  Nodes captures = bz_nodes(s, tape.n);
  if (!inside || !captures.v) return NO_NODES;
  for (int i = 0; i < tape.n; i++) {
    Ints inputs = tape.v[i].op.inputs;
    inside[i] = i < region.placeholders.n || (region.whole && inputs.n);
    for (int k = 0; k < inputs.n; k++) inside[i] |= inside[inputs.v[k]] || tape.v[inputs.v[k]].node == region.key;
    for (int k = 0; inside[i] && k < inputs.n; k++) read[inputs.v[k]] = true;
  }
  for (int i = 0; i < outputs.n; i++) read[tape.outputs.v[i]] = true;
  captures.n = 0;
  for (int i = 0; i < tape.n; i++)
    if (read[i] && !inside[i]) captures.v[captures.n++] = tape.v[i].node;
  return captures;
}

Program *bz_cut_out(Scope *s, Region region, Nodes inputs, Nodes outputs, bool verbatim) {
  Tape tape = bz_tape(s, outputs, (Walk){.trace = region.trace, .skip_tuples = !verbatim, .ends = inputs});
  return bz_program_new(
      s, &(Recording){&tape, inputs, .simplifies = !verbatim, .fuses = true, .closed = true, .verbatim = verbatim});
}

typedef struct {
  const Node *operand; /* Null unless the node is an element-wise function of this alone. */
  int cost;
  bool is_read_by_other; /* By a node that is no such function. */
} Dependence;

static bool is_outside_scalar(const Tape *tape, Region region, int i) {
  return i >= region.placeholders.n && !tape->v[i].op.inputs.n && tape->v[i].node->rank == 0;
}

static Dependence dependence_of(const Tape *tape, Region region, const Dependence *all, const Op *op) {
  Dependence found = {NULL, op->prim->cost, false};
  for (int k = 0; k < op->inputs.n; k++) {
    if (is_outside_scalar(tape, region, op->inputs.v[k])) continue;
    Dependence in = all[op->inputs.v[k]];
    if (op->prim->lowering != LOWER_ELEMENT || !in.operand || (found.operand && found.operand != in.operand))
      return (Dependence){0};
    found = (Dependence){in.operand, MIN(found.cost + in.cost, COSTLY), false};
  }
  return found;
}

Nodes bz_costly_functions_of(Scope *s, Region region, Nodes operands, Nodes outputs) {
  Tape tape = bz_tape(s, outputs, (Walk){.trace = region.trace, .ends = region.placeholders});
  Dependence *all = bz_alloc(s, (size_t)tape.n * sizeof *all);
  Nodes found = bz_nodes(s, tape.n);
  if (!found.n) return NO_NODES;
  for (int i = 0; i < tape.n; i++) {
    const Op *op = &tape.v[i].op;
    all[i] = dependence_of(&tape, region, all, op);
    for (int k = 0; i < region.placeholders.n && k < operands.n; k++)
      if (tape.v[i].node == operands.v[k]) all[i].operand = operands.v[k];
    for (int k = 0; !all[i].operand && k < op->inputs.n; k++) all[op->inputs.v[k]].is_read_by_other = true;
  }
  found.n = 0;
  for (int i = 0; i < tape.n; i++)
    if (all[i].cost == COSTLY && all[i].is_read_by_other) found.v[found.n++] = tape.v[i].node;
  return found;
}

Nodes bz_substitute(Scope *s, Nodes outputs, Nodes placeholders, Nodes values, Nodes outside) {
  Region region = {placeholders, UINT64_MAX, .outside = outside};
  for (int i = 0; i < placeholders.n; i++) region.trace = MIN(region.trace, placeholders.v[i]->newest_trace);
  Nodes captures = bz_captures(s, region, outputs);
  Program *program = bz_cut_out(s, region, bz_join(s, placeholders, captures), outputs, true);
  Nodes again = program ? bz_program_replay(s, program, bz_join(s, values, captures), NULL) : NO_NODES;
  bz_unref(program);
  return again;
}

static Nodes call_partial(Scope *s, Function *self, Nodes first) {
  const Partial *f = (const Partial *)self;
  return bz_program_replay(s, f->program, bz_join(s, first, f->rest), NULL);
}

Partial bz_partial(const Program *program, Nodes rest) { return (Partial){{.call = call_partial}, program, rest}; }
