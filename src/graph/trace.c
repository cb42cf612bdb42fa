#include "graph/trace.h"

#include "base/lock.h"
#include "base/profile.h"
#include "graph/open_extents.h"
#include "graph/prim.h"

#include <stdlib.h>

static _Atomic uint64_t last_id;
static _Thread_local int depth;
static _Thread_local Trace *innermost_region, *outermost_region;

static void destroy(Object *trace) { free(trace); }

/* Makes space for one more item in a list from malloc, whose pointer is at `list`. False when memory runs out. */
static bool reserve_one(void *list, int *capacity, int count, size_t item_size) {
  if (count < *capacity) return true;
  void *larger = realloc(*(void **)list, (size_t)MAX(16, 2 * count) * item_size);
  if (!larger) return false;
  *(void **)list = larger;
  *capacity = MAX(16, 2 * count);
  return true;
}

Trace *bz_trace_begin(Scope *s) {
  Trace *trace = bz_new_object(s, sizeof *trace, destroy);
  if (!trace) return NULL;
  trace->id = ++last_id;
  trace->active = true;
  trace->caller = s->name;
  trace->start = bz_profile_start();
  depth++;
  return trace;
}

/* ---- Evaluated arrays ---- */

/* An array that only the trace still holds can be freed before the trace ends. Removes and returns entry `place` if it
 * is such an array; otherwise returns null. */
static Node *take_unheld(Trace *trace, int place) {
  Node *x = trace->evaluated[place];
  if (x->refs > 1) return NULL;
  trace->evaluated[place] = trace->evaluated[--trace->evaluated_count];
  return x;
}

/* Each call also inspects two earlier entries, round robin, so that few unheld arrays accumulate. If there is no memory
 * for the entry, the array keeps its inputs. */
void bz_note_evaluated(Node *x) {
  Trace *trace = x->trace;
  Node *unheld[2] = {0};
  bz_lock(LOCK_GRAPH);
  for (size_t i = 0; i < COUNT(unheld) && trace->active && trace->evaluated_count; i++)
    unheld[i] = take_unheld(trace, (int)(trace->inspections++ % (unsigned)trace->evaluated_count));
  if (trace->active &&
      reserve_one(&trace->evaluated, &trace->evaluated_capacity, trace->evaluated_count, sizeof(Node *)))
    trace->evaluated[trace->evaluated_count++] = bz_retain(x);
  bz_unlock(LOCK_GRAPH);
  for (size_t i = 0; i < COUNT(unheld); i++) bz_release(unheld[i]);
}

static void drop_inputs(Node *x) {
  bz_lock(LOCK_GRAPH);
  Nodes inputs = bz_state(x) >= NODE_READY && !bz_is_traced(x) ? bz_take_inputs(x) : NO_NODES;
  bz_unlock(LOCK_GRAPH);
  for (int k = 0; k < inputs.n; k++) bz_release(inputs.v[k]);
}

/* ---- Ending ---- */

void bz_trace_end(Trace *trace) {
  if (!trace) return;
  depth--;
  if (trace->start)
    bz_profile(&(Event){"trace", "trace", trace->start, bz_profile_clock(), .notes = {{"caller", trace->caller}}});
  bz_lock(LOCK_GRAPH);
  trace->active = false;
  bz_unlock(LOCK_GRAPH);
  for (int i = 0; i < trace->pin_count; i++) bz_release(trace->pins[i].node);
  for (int i = 0; i < trace->evaluated_count; i++) {
    drop_inputs(trace->evaluated[i]);
    bz_release(trace->evaluated[i]);
  }
  free(trace->pins);
  free(trace->evaluated);
  bz_unref(trace);
}

bool bz_tracing(void) { return depth > 0; }

static Node *follow(Trace *trace, Node *fresh) {
  fresh->newest_trace = MAX(fresh->newest_trace, trace->id);
  if (!fresh->trace) fresh->trace = bz_ref(trace);
  return fresh;
}

Node *bz_follow(Scope *s, Trace *trace, Node *fresh) { return bz_failed(s) ? bz_poison() : follow(trace, fresh); }

void bz_enter_region(Trace *trace) {
  trace->outer_region = innermost_region;
  innermost_region = trace;
  if (!outermost_region) outermost_region = trace;
}

void bz_leave_region(Trace *trace) {
  innermost_region = trace->outer_region;
  if (!innermost_region) outermost_region = NULL;
}

/* The outermost region keeps the node traced for longest, and the innermost has the highest id. */
void bz_add_to_regions(Node *fresh) {
  if (innermost_region && fresh->inputs.n) follow(innermost_region, follow(outermost_region, fresh));
}

Node *bz_placeholder(Scope *s, Trace *trace, Dtype dtype, Ints shape, unsigned flags) {
  Node *x = bz_shaped_node(s, &bz_prim_placeholder, dtype, shape, NO_NODES, NO_BYTES, NULL);
  if (!bz_failed(s)) x->flags = flags | NODE_ABSTRACT;
  return bz_follow(s, trace, x);
}

static bool add_pin(Trace *trace, Node *x, int axis) {
  if (!reserve_one(&trace->pins, &trace->pin_capacity, trace->pin_count, sizeof(Pin))) return false;
  trace->pins[trace->pin_count++] = (Pin){bz_retain(x), axis};
  return true;
}

/* A shapeless trace is never inside another trace, so it is the `trace` of every NODE_SHAPELESS node. */
void bz_pin(Scope *s, Node *x, int axis) {
  if (bz_is_open(x, axis))
    bz_fail(s, "needs the extent of axis %d in shape %s, which is open", axis, bz_shape_text(s, x));
  if (!(x->flags & NODE_SHAPELESS) || !x->trace) return;
  bz_lock(LOCK_GRAPH);
  bool recorded = !x->trace->active || add_pin(x->trace, x, axis);
  bz_unlock(LOCK_GRAPH);
  if (!recorded) bz_out_of_memory(s);
}
