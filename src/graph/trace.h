/* A trace is one run of a function under a transform. Nodes remember which traces reach them. */
#pragma once

#include "graph/scope.h"

/* An extent that a shapeless trace has assumed. */
typedef struct {
  Node *node;
  int axis;
} Pin;

/* The inputs of a call that is being compiled, and which of their values the trace has assumed. */
typedef struct {
  Nodes placeholders, values;
  bool *pinned;
} Arguments;

struct Trace {
  Object object;
  uint64_t id; /* Later traces have higher ids, so of two nested traces the outer has the lower. */
  atomic_bool active;
  Pin *pins; /* Guarded by LOCK_GRAPH. Each holds its node until the trace ends. */
  int pin_count, pin_capacity;
  Node **evaluated; /* Guarded by LOCK_GRAPH. See bz_note_evaluated. */
  int evaluated_count, evaluated_capacity;
  unsigned inspections;
  Arguments arguments; /* Borrowed while the trace is active. Empty if no value may be pinned. */
  Trace *outer_region;
  const char *caller;
  int64_t start; /* For the profiler, or 0. */
};

/* Null if the scope has failed. Traces nest on each thread. */
Trace *bz_trace_begin(Scope *s);
/* Ends the trace, and drops the reference that bz_trace_begin gave. Accepts null. */
void bz_trace_end(Trace *trace);
/* Whether this thread is running a function under a transform. */
bool bz_tracing(void);

/* Whether a transform still needs to know how `x` was made. */
static inline bool bz_is_traced(const Node *x) { return (x->flags & NODE_ABSTRACT) || (x->trace && x->trace->active); }

static inline bool bz_any_traced(Nodes list) {
  for (int i = 0; i < list.n; i++)
    if (bz_is_traced(list.v[i])) return true;
  return false;
}

/* Makes a node that no other thread has seen yet an input of the trace. */
Node *bz_follow(Scope *s, Trace *trace, Node *fresh);
Node *bz_placeholder(Scope *s, Trace *trace, Dtype dtype, Ints shape, unsigned flags);

/* A region: between these two calls the trace includes every op that this thread makes, whatever its inputs. So a
 * branch of a cond captures all its ops, and none runs unless the branch is taken. Regions nest. */
void bz_enter_region(Trace *trace);
void bz_leave_region(Trace *trace);
void bz_add_to_regions(Node *fresh);

/* An array that is evaluated while it is traced keeps its inputs. This arranges for it to release them when its trace
 * ends. */
void bz_note_evaluated(Node *x);

/* Pins an extent: records that a shapeless trace has assumed it. Fails the scope if the extent is open. */
void bz_pin(Scope *s, Node *x, int axis);
