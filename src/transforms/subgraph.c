#include "transforms/subgraph.h"

#include "prims/element/element.h"

Nodes bz_captures(Scope *s, Subgraph subgraph, Nodes outputs) {
  Tape tape =
      bz_tape(s, outputs, (Walk){.trace = subgraph.trace, .ends = bz_join(s, subgraph.placeholders, subgraph.outside)});
  bool *inside = bz_alloc(s, 2 * (size_t)tape.n), *read = inside + (inside ? tape.n : 0);
  Nodes captures = bz_nodes(s, tape.n);
  if (!inside || !captures.v) return NO_NODES;
  for (int i = 0; i < tape.n; i++) {
    Ints inputs = tape.v[i].op.inputs;
    inside[i] = i < subgraph.placeholders.n || (subgraph.whole && inputs.n);
    for (int k = 0; k < inputs.n; k++) inside[i] |= inside[inputs.v[k]] || tape.v[inputs.v[k]].node == subgraph.key;
    for (int k = 0; inside[i] && k < inputs.n; k++) read[inputs.v[k]] = true;
  }
  for (int i = 0; i < outputs.n; i++) read[tape.outputs.v[i]] = true;
  captures.n = 0;
  for (int i = 0; i < tape.n; i++)
    if (read[i] && !inside[i]) captures.v[captures.n++] = tape.v[i].node;
  return captures;
}

Program *bz_cut_out(Scope *s, Subgraph subgraph, Nodes inputs, Nodes outputs, bool verbatim) {
  Tape tape = bz_tape(s, outputs, (Walk){.trace = subgraph.trace, .skip_tuples = !verbatim, .ends = inputs});
  return bz_program_new(
      s, &(Recording){&tape, inputs, .simplifies = !verbatim, .fuses = true, .closed = true, .verbatim = verbatim});
}

typedef struct {
  const Node *operand; /* The one operand that the node is an element-wise function of, or null. */
  int cost;
  bool is_read_by_other; /* Some reader is not such a function. */
} Dependence;

static bool is_outside_scalar(const Tape *tape, Subgraph subgraph, int i) {
  return i >= subgraph.placeholders.n && !tape->v[i].op.inputs.n && tape->v[i].node->rank == 0;
}

static Dependence dependence_of(const Tape *tape, Subgraph subgraph, const Dependence *all, const Op *op) {
  Dependence found = {NULL, op->prim->cost, false};
  for (int k = 0; k < op->inputs.n; k++) {
    if (is_outside_scalar(tape, subgraph, op->inputs.v[k])) continue;
    Dependence in = all[op->inputs.v[k]];
    if (op->prim->lowering != LOWER_ELEMENT || !in.operand || (found.operand && found.operand != in.operand))
      return (Dependence){0};
    found = (Dependence){in.operand, MIN(found.cost + in.cost, COSTLY), false};
  }
  return found;
}

Nodes bz_costly_functions_of(Scope *s, Subgraph subgraph, Nodes operands, Nodes outputs) {
  Tape tape = bz_tape(s, outputs, (Walk){.trace = subgraph.trace, .ends = subgraph.placeholders});
  Dependence *all = bz_alloc(s, (size_t)tape.n * sizeof *all);
  Nodes found = bz_nodes(s, tape.n);
  if (!found.n) return NO_NODES;
  for (int i = 0; i < tape.n; i++) {
    const Op *op = &tape.v[i].op;
    all[i] = dependence_of(&tape, subgraph, all, op);
    for (int k = 0; i < subgraph.placeholders.n && k < operands.n; k++)
      if (tape.v[i].node == operands.v[k]) all[i].operand = operands.v[k];
    for (int k = 0; !all[i].operand && k < op->inputs.n; k++) all[op->inputs.v[k]].is_read_by_other = true;
  }
  found.n = 0;
  for (int i = 0; i < tape.n; i++)
    if (all[i].cost == COSTLY && all[i].is_read_by_other) found.v[found.n++] = tape.v[i].node;
  return found;
}

Nodes bz_substitute(Scope *s, Nodes outputs, Nodes placeholders, Nodes values, Nodes outside) {
  Subgraph subgraph = {placeholders, UINT64_MAX, .outside = outside};
  for (int i = 0; i < placeholders.n; i++) subgraph.trace = MIN(subgraph.trace, placeholders.v[i]->newest_trace);
  Nodes captures = bz_captures(s, subgraph, outputs);
  Program *program = bz_cut_out(s, subgraph, bz_join(s, placeholders, captures), outputs, true);
  Nodes again = program ? bz_program_replay(s, program, bz_join(s, values, captures), NULL) : NO_NODES;
  bz_unref(program);
  return again;
}

static Nodes call_partial(Scope *s, Function *self, Nodes first) {
  const Partial *f = (const Partial *)self;
  return bz_program_replay(s, f->program, bz_join(s, first, f->rest), NULL);
}

Partial bz_partial(const Program *program, Nodes rest) { return (Partial){{.call = call_partial}, program, rest}; }
