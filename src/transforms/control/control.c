/* cond, while_loop and scan as hosts see them. */
#include "prims/prims.h"
#include "transforms/control/flow.h"

static Node *truth_of(Scope *s, Node *x, const char *what) {
  if (x->size != 1) bz_fail(s, "%s must have one element, got shape %s", what, bz_shape_text(s, x));
  return bz_reshape(s, bz_astype(s, x, BZ_BOOL), NO_INTS);
}

/* Wraps a host's body, and any test, to hide the flow's first input, which is the predicate. */
typedef struct {
  Function function;
  Function *body, *test;
} HostBody;

static Nodes call_branch(Scope *s, Function *self, Nodes in) {
  return bz_call(s, ((HostBody *)self)->body, bz_nodes_after(in, 1));
}

Nodes bz_cond(Scope *s, Node *predicate, Function *on_true, Function *on_false, Nodes operands) {
  HostBody branches[] = {{{.call = call_branch}, on_true, NULL}, {{.call = call_branch}, on_false, NULL}};
  Nodes given = bz_join(s, NODES(truth_of(s, predicate, "the predicate")), operands);
  return bz_trace_flow(s, (Flow){.kind = FLOW_COND}, (Function *[]){&branches[0].function, &branches[1].function},
                       given);
}

static Nodes with_predicate(Scope *s, Function *test, Nodes state) {
  Nodes predicate = bz_call(s, test, state);
  if (predicate.n != 1) bz_fail(s, "the test must give one array, got %d", predicate.n);
  return predicate.n == 1 ? bz_join(s, NODES(truth_of(s, predicate.v[0], "the test's result")), state) : NO_NODES;
}

/* The test runs at the end of the body, on the new state, so that the two fuse. */
static Nodes step_and_test(Scope *s, Function *self, Nodes in) {
  Nodes state = call_branch(s, self, in);
  if (state.n != in.n - 1) bz_fail(s, "the body gave %d arrays for a state of %d", state.n, in.n - 1);
  return with_predicate(s, ((HostBody *)self)->test, state);
}

Nodes bz_while_loop(Scope *s, Function *test, Function *body, Nodes state) {
  HostBody step = {{.call = step_and_test}, body, test};
  Nodes given = with_predicate(s, test, state);
  Flow flow = {.kind = FLOW_WHILE, .states = given.n};
  return bz_nodes_after(bz_trace_flow(s, flow, (Function *[]){&step.function}, given), 1);
}

Nodes bz_scan_loop(Scope *s, Function *body, Nodes state, Nodes xs, int length, bool reverse) {
  if (!xs.n && length < 0) bz_fail(s, "needs a length, since there are no arrays to scan");
  if (xs.n && length >= 0 && xs.v[0]->rank && bz_dim(s, xs.v[0], 0) != length)
    bz_fail(s, "the length is %d, but the first array to scan has shape %s", length, bz_shape_text(s, xs.v[0]));
  Flow flow = {.kind = FLOW_SCAN, .states = state.n, .slices = xs.n, .length = xs.n ? 0 : length, .reverse = reverse};
  return bz_trace_flow(s, flow, &body, bz_join(s, state, xs));
}
