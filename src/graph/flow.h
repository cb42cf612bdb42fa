/* Branches and loops. Each is a tuple (a node with several results) that holds its bodies as programs, and runs them
 * inside a plan.
 *
 * A body holds no array. It has the same inputs as its tuple: first the state, then the arrays that it is given a slice
 * at a time, then whatever else it uses. It returns the next state, and then the values that are stacked.
 *
 * A cond has two bodies and no state, and its first input chooses between them. A while loop continues while its first
 * piece of state is true. A scan's body also returns two residuals for each piece of state, which only derivatives ask
 * for: the state that the body was given, and, if the new state is a function of one operand such as tanh, that
 * operand. */
#pragma once

#include "graph/program.h"

typedef enum { FLOW_COND, FLOW_WHILE, FLOW_SCAN } FlowKind;

/* The tuple's attribute. */
typedef struct {
  int result_count; /* First, as for every tuple. */
  FlowKind kind;
  int states, slices;
  int length; /* Of a scan without slices. */
  int reverse;
} Flow;

/* The tuple's payload. */
typedef struct Bodies {
  Object object;
  int count;
  Program *v[2]; /* A cond's first is for true. */
  /* `v` is verbatim, for the transforms. The lean copies are for running, and hold none of the host's closures. */
  struct Bodies *lean;
} Bodies;

static inline Bodies *bz_lean_bodies(const Op *op) {
  Bodies *bodies = (Bodies *)op->payload;
  return bodies->lean ? bodies->lean : bodies;
}

static inline bool bz_is_sliced(Flow flow, int input) {
  return input >= flow.states && input < flow.states + flow.slices;
}
/* A scan's number of steps. `first_sliced` is the shape of its first input after the state, and is read only if the
 * scan has slices. */
static inline int bz_scan_length(Flow flow, Ints first_sliced) { return flow.slices ? first_sliced.v[0] : flow.length; }

static inline bool bz_op_has_effect(const Op *op) {
  if (op->prim->lowering != LOWER_FLOW) return op->prim->has_effect;
  const Bodies *bodies = (const Bodies *)op->payload;
  return bodies->v[0]->has_effect || bodies->v[bodies->count - 1]->has_effect;
}

static inline bool bz_op_may_not_end(const Op *op) {
  if (op->prim->lowering == LOWER_CALL) return ((const Program *)op->payload)->may_not_end;
  if (op->prim->lowering != LOWER_FLOW) return false;
  const Bodies *bodies = (const Bodies *)op->payload;
  return ATTR(Flow, op).kind == FLOW_WHILE || bodies->v[0]->may_not_end || bodies->v[bodies->count - 1]->may_not_end;
}

/* Whether the op is a tuple that has to be computed, as opposed to one that only forwards its inputs. */
static inline bool bz_computes_tuple(const Op *op) {
  return op->prim->lowering == LOWER_FLOW || op->prim->result_type || bz_is_tuple_call(op);
}
static inline int bz_result_count(const Op *op) {
  return op->prim->lowering == LOWER_CALL ? ((const Program *)op->payload)->outputs.n : ATTR(int, op);
}
