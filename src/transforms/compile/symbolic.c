#include "transforms/compile/symbolic.h"

#include "graph/build.h"
#include "graph/open_extents.h"
#include "graph/trace.h"
#include "transforms/subgraph.h"

#include <stdlib.h>

static void check_room(Scope *s, Ints shape, Ints stand_in) {
  Scope trial = bz_scope(s->name); /* Its own message would show the sample extents. */
  if (!bz_check_shape(&trial, stand_in))
    bz_fail(s, "shape %s has too many open extents for its size", bz_ints_text(s, shape));
  bz_unref(bz_scope_close(&trial));
}

Node *bz_symbol(Scope *s, Dtype dtype, Ints shape) {
  if (!bz_check_rank(s, shape.n)) return bz_poison();
  for (int axis = 0; axis < shape.n; axis++)
    if (shape.v[axis] < OPEN_EXTENT)
      bz_fail(s, "negative extent %d in shape %s", shape.v[axis], bz_ints_text(s, shape));
  Shape first = bz_sample_shape(shape, false), second = bz_sample_shape(shape, true);
  if (!bz_failed(s) && !bz_ints_equal(bz_ints(&first), shape)) check_room(s, shape, bz_ints(&second));
  Trace *trace = bz_trace_begin(s); /* Only its id matters, which bounds the walks that look for the symbol. */
  Node *x = bz_placeholder(s, trace, dtype, bz_ints(&first), NODE_SYMBOLIC);
  bz_trace_end(trace);
  return bz_with_second_shape(s, x, bz_ints(&second));
}

static Subgraph subgraph_of(Scope *s, Nodes symbols) {
  Subgraph subgraph = {symbols, .trace = UINT64_MAX};
  for (int i = 0; i < symbols.n; i++) {
    if (symbols.v[i]->prim != &bz_prim_placeholder) bz_fail(s, "input %d is not a placeholder", i);
    subgraph.trace = MIN(subgraph.trace, symbols.v[i]->newest_trace);
  }
  return subgraph;
}

Nodes bz_symbolic_gradients(Scope *s, Nodes outputs, Nodes symbols, const Nodes *cotangents) {
  Nodes ones = bz_nodes(s, cotangents ? 0 : outputs.n);
  for (int i = 0; i < ones.n; i++) {
    if (outputs.v[i]->rank)
      bz_fail(s, "output %d needs a cotangent, since it has shape %s", i, bz_shape_text(s, outputs.v[i]));
    ones.v[i] = bz_scalar_like(s, outputs.v[i], 1);
  }
  return bz_pull_back_graph(s, subgraph_of(s, symbols).trace, symbols, outputs, cotangents ? *cotangents : ones);
}

/* ---- Functions ---- */

typedef struct {
  Function function;
  Program *program;
  int symbol_count, count;
  Node *inputs[]; /* The symbols, and then the captures. */
} Symbolic;

static void check_argument(Scope *s, int i, Node *given, const Node *symbol) {
  bool suits = given->dtype == symbol->dtype && given->rank == symbol->rank;
  for (int axis = 0; suits && axis < given->rank; axis++)
    suits = bz_is_open(symbol, axis) || (!bz_is_open(given, axis) && bz_dim(s, given, axis) == symbol->extents[axis]);
  if (!suits)
    bz_fail(s, "input %d is %s %s, but its placeholder is %s %s", i, bz_dtype_name(given->dtype),
            bz_shape_text(s, given), bz_dtype_name(symbol->dtype), bz_shape_text(s, symbol));
}

static Nodes call_symbolic(Scope *s, Function *self, Nodes arguments) {
  Symbolic *f = (Symbolic *)self;
  Nodes captures = {f->inputs + f->symbol_count, f->count - f->symbol_count};
  if (arguments.n != f->symbol_count) bz_fail(s, "got %d inputs for %d placeholders", arguments.n, f->symbol_count);
  for (int i = 0; i < arguments.n && !bz_failed(s); i++) check_argument(s, i, arguments.v[i], f->inputs[i]);
  Partial whole = bz_partial(f->program, captures);
  return bz_call(s, &whole.function, arguments);
}

static void destroy(Object *object) {
  Symbolic *f = (Symbolic *)object;
  for (int i = 0; i < f->count; i++) bz_release(f->inputs[i]);
  bz_unref(f->program);
  free(f);
}

static void check_distinct(Scope *s, Nodes symbols) {
  Tape tape = bz_tape(s, symbols, (Walk){.trace = UINT64_MAX});
  for (int i = 0; i < tape.outputs.n; i++)
    if (tape.outputs.v[i] != i) bz_fail(s, "inputs %d and %d are the same placeholder", tape.outputs.v[i], i);
}

Function *bz_symbolic_function(Scope *s, Nodes symbols, Nodes outputs) {
  Subgraph subgraph = subgraph_of(s, symbols);
  check_distinct(s, symbols);
  Nodes inputs = bz_join(s, symbols, bz_captures(s, subgraph, outputs));
  Program *program = bz_cut_out(s, subgraph, inputs, outputs, true);
  Symbolic *f = program ? malloc(sizeof *f + (size_t)inputs.n * sizeof(Node *)) : NULL;
  if (!f) {
    bz_unref(program);
    bz_out_of_memory(s);
    return NULL;
  }
  *f = (Symbolic){{.call = call_symbolic, .captures_on_purpose = true}, program, symbols.n, inputs.n};
  for (int i = 0; i < inputs.n; i++) f->inputs[i] = bz_retain(inputs.v[i]);
  bz_object_init(&f->function.object, destroy);
  return &f->function;
}
