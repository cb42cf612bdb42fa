/* Making the tuples of graph/flow.h, and what their rules share. Failure is as in transforms.h. */
#pragma once

#include "graph/flow.h"
#include "graph/registry.h"
#include "transforms/propagate.h"
#include "transforms/subgraph.h"

/* ---- For hosts ---- */

Nodes bz_cond(Scope *s, Node *predicate, Function *on_true, Function *on_false, Nodes operands);
Nodes bz_while_loop(Scope *s, Function *test, Function *body, Nodes state);
/* Gives the last state and then the stacked outputs. A negative length stands for that of `xs`. */
Nodes bz_scan_loop(Scope *s, Function *body, Nodes state, Nodes xs, int length, bool reverse);

/* ---- For rules ---- */

/* Traces the bodies on placeholders like `given`, and adds the tuple. Any other array that a body uses becomes a
 * further input. A cond has two bodies. `flow.result_count` is ignored. */
Nodes bz_trace_flow(Scope *s, Flow flow, Function *const *bodies, Nodes given);
/* The same, for a scan. Inputs `first` to `first + count` are sliced, and a costly function of one of them alone may be
 * moved before the loop, at the cost of another array of that size. */
Nodes bz_trace_flow_hoisting(Scope *s, Flow flow, Function *const *bodies, Nodes given, int first, int count);
/* Adds a tuple with bodies that suit these inputs. */
Nodes bz_apply_flow(Scope *s, Flow flow, Bodies *bodies, Nodes inputs);
/* The same for any inputs: bodies that do not suit them are traced again. */
Nodes bz_apply_or_retrace(Scope *s, Flow flow, Bodies *bodies, Nodes inputs);
/* Fails the scope unless the arrays to scan have one length. */
void bz_check_slices(Scope *s, Flow flow, Nodes inputs);

static inline Ints bz_seen_by_body(Flow flow, int input, Ints shape) {
  return bz_sublist(shape, bz_is_sliced(flow, input), shape.n);
}

/* One body of a tuple that a rule is transforming, as the function that the new tuple runs. Rules extend it. */
typedef struct {
  Function function;
  Flow flow;
  const Program *program;
  Nodes in;           /* The old tuple's inputs. */
  const bool *marked; /* For each input: whether it has a derivative or a batch, in any iteration. */
  const bool *marked_results;
} Transformed;

/* Follows `marked` through the bodies, and fills in one Transformed for each. Booleans carry no derivative, so a mark
 * passes through them only if `through_bools`. False if the scope has failed. */
bool bz_follow_marks(Scope *s, const Site *at, const bool *marked, bool through_bools, Transformed bodies[2]);

void bz_flow_jvp(Scope *s, const Site *at, Nodes tangents, Nodes result_tangents);
void bz_flow_vjp(Scope *s, const Site *at, Nodes result_cotangents, Nodes cotangents);
void bz_flow_vmap(Scope *s, const Site *at, Nodes batched, Nodes results);
