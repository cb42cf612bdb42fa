/* Branches and loops in an exported function. The exporter stores their bodies, and the importer traces them again. */
#include "transforms/control/flow.h"

static void check_predicate(Scope *s, const Form *f) {
  bz_form_needs(s, f->in.v[0]->dtype == BZ_BOOL && f->in.v[0]->rank == 0, "a bool scalar as its first input");
}

static Node *trace_bodies(Scope *s, Form *f, Flow flow) {
  if (flow.states < 0 || flow.slices < 0 || flow.states > f->in.n - flow.slices)
    bz_fail(s, "cannot take a state of %d and %d arrays to scan from %d inputs", flow.states, flow.slices, f->in.n);
  if (!f->exports && !bz_failed(s)) f->results = bz_trace_flow(s, flow, f->bodies, f->in);
  return NULL;
}

Node *bz_cond_form(Scope *s, Form *f) {
  check_predicate(s, f);
  return trace_bodies(s, f, (Flow){.kind = FLOW_COND});
}

Node *bz_while_form(Scope *s, Form *f) {
  int states = bz_form_int(s, f, SAVED(Flow, f).states);
  check_predicate(s, f);
  if (states < 1) bz_fail(s, "needs a state, got %d arrays", states);
  trace_bodies(s, f, (Flow){.kind = FLOW_WHILE, .states = states});
  if (!f->exports && f->results.n != states)
    bz_fail(s, "the body gave %d arrays for a state of %d", f->results.n, states);
  return NULL;
}

Node *bz_scan_loop_form(Scope *s, Form *f) {
  Flow flow = SAVED(Flow, f);
  flow.kind = FLOW_SCAN;
  FORM_INTS(s, f, &flow.states, &flow.slices, &flow.length);
  flow.reverse = bz_form_flag(s, f, flow.reverse);
  if (flow.length < 0) bz_fail(s, "the length is %d, which is negative", flow.length);
  return trace_bodies(s, f, flow);
}
