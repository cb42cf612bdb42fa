#include "transforms/subgraph.h"

#include "graph/trace.h"

Nodes bz_captures(Scope *s, Region region, Nodes outputs) {
  Tape tape = bz_tape(s, outputs, (Walk){.trace = region.trace, .ends = region.placeholders});
  bool *inside = bz_alloc(s, 2 * (size_t)tape.n), *read = inside + (inside ? tape.n : 0);
  Nodes captures = bz_nodes(s, tape.n);
  if (bz_failed(s)) return NO_NODES;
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

static Nodes call_partial(Scope *s, Function *self, Nodes first) {
  const Partial *f = (const Partial *)self;
  return bz_program_replay(s, f->program, bz_join(s, first, f->rest), NULL);
}

Partial bz_partial(const Program *program, Nodes rest) { return (Partial){{.call = call_partial}, program, rest}; }
