/* Turns a program back into nodes: either all of its ops again, or one node that calls it. */
#include "graph/build.h"
#include "graph/program.h"
#include "graph/registry.h"

static const Prim prim_call = {.name = "compiled", .lowering = LOWER_CALL};
REGISTER(prim_call, .unsaved = "a trace never holds one");

static Nodes pick(Scope *s, Nodes from, Ints places) {
  Nodes picked = from.v ? bz_nodes(s, places.n) : NO_NODES;
  for (int i = 0; i < picked.n; i++) picked.v[i] = from.v[places.v[i]];
  return picked;
}

bool bz_must_wait(Nodes inputs) {
  unsigned flags = 0;
  for (int i = 0; i < inputs.n; i++) flags |= inputs.v[i]->flags;
  return !(flags & NODE_MAPPED) && (flags & (flags & NODE_SYMBOLIC ? NODE_OPEN_EXTENT : NODE_SHAPELESS));
}

Node *bz_rebuild(Scope *s, const Op *op, Nodes in) {
  if (bz_failed(s)) return bz_poison();
  if (op->prim->lowering == LOWER_RESULT && in.n) return in.v[0]; /* A tape that skips tuples links it to its value. */
  return op->prim->resolve && !bz_must_wait(in) ? op->prim->resolve(s, op, in)
                                                : bz_node(s, op->prim, op->dtype, in, op->attr);
}

static Nodes rebuild_tuple(Scope *s, const Op *op, Nodes in) {
  if (bz_failed(s)) return NO_NODES;
  if (op->prim->tuple->rebuild) return op->prim->tuple->rebuild(s, op, in);
  return bz_forward(s, op->prim, in, op->attr, op->payload);
}

static const Assumption *first_broken(const Program *program, Nodes values) {
  for (int i = 0; i < program->assumption_count && values.n; i++) {
    const Assumption *a = &program->assumptions[i];
    const Node *x = values.v[a->op];
    if (x && x != bz_poison() && x->extents[a->axis] != program->ops[a->op].shape.v[a->axis]) return a;
  }
  return NULL;
}

Nodes bz_program_replay(Scope *s, const Program *program, Nodes inputs, const Assumption **broken) {
  s->on_gpu |= program->on_gpu;
  Nodes values = bz_nodes(s, program->op_count);
  Nodes *results = bz_alloc(s, (size_t)values.n * sizeof *results); /* Of each tuple. */
  for (int i = 0; i < values.n && !bz_failed(s); i++) {
    const Op *op = &program->ops[i];
    if (i < program->input_count)
      values.v[i] = inputs.v[i];
    else if (program->constants[i])
      values.v[i] = program->constants[i];
    else if (op->prim->tuple)
      results[i] = rebuild_tuple(s, op, pick(s, values, op->inputs));
    else if (op->prim->lowering == LOWER_RESULT)
      values.v[i] = results[op->inputs.v[0]].v[ATTR(int, op)];
    else
      values.v[i] = bz_rebuild(s, op, pick(s, values, op->inputs));
  }
  if (broken) *broken = first_broken(program, values);
  return pick(s, values, program->outputs);
}

/* Results that are the same value become one node, so that a loan can tell that their memory is shared. */
static void merge_equal_results(const Program *program, Nodes inputs, Nodes results) {
  for (int i = 0; i < results.n; i++) {
    int op = program->outputs.v[i];
    results.v[i] = op < inputs.n ? inputs.v[op] : results.v[program->first_equal_outputs[i]];
  }
}

Nodes bz_program_call(Scope *s, Program *program, Nodes inputs) {
  s->on_gpu |= program->on_gpu;
  if (program->deferred.n) inputs = bz_join(s, inputs, program->deferred);
  Nodes results = bz_nodes(s, program->outputs.n);
  Node *tuple = results.n > 1 ? bz_shaped_node(s, &prim_call, BZ_BOOL, NO_INTS, inputs, NO_BYTES, program) : NULL;
  for (int i = 0; i < results.n; i++) {
    const Op *op = &program->ops[program->outputs.v[i]];
    results.v[i] = tuple ? bz_result(s, tuple, i, op->dtype, op->shape)
                         : bz_shaped_node(s, &prim_call, op->dtype, op->shape, inputs, NO_BYTES, program);
  }
  if (!program->has_effect) merge_equal_results(program, inputs, results);
  return results;
}
