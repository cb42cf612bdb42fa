#include "transforms/compile/pinned.h"

#include "eval/eval.h"
#include "graph/build.h"
#include "graph/program.h"
#include "graph/trace.h"
#include "prims/prims.h"
#include "transforms/subgraph.h"

enum { LARGEST_PINNED = 4096 }; /* Bytes. A pinned value becomes part of a cache key. */

/* Null if the placeholder's value cannot be pinned. */
static Node *pin_input(Scope *s, const Arguments *arguments, Node *placeholder) {
  for (int i = 0; i < arguments->values.n; i++) {
    if (arguments->placeholders.v[i] != placeholder || bz_byte_count(placeholder) > LARGEST_PINNED) continue;
    arguments->pinned[i] = true;
    return arguments->values.v[i];
  }
  return NULL;
}

/* Builds the graph of `x` again on the real inputs. Null if it needs one that has no value. */
static Node *substitute(Scope *s, Node *x, const Trace *trace) {
  Tape tape = bz_tape(s, NODES(x), (Walk){.trace = trace->id, .skip_tuples = true});
  Nodes values = bz_nodes(s, tape.n);
  for (int i = 0; i < values.n; i++) {
    const TapeEntry *entry = &tape.v[i];
    if (entry->op.prim->tuple) return NULL;
    if (entry->op.inputs.n)
      values.v[i] = bz_rebuild(s, &entry->op, bz_inputs_in(s, &tape, i, values.v));
    else
      values.v[i] = entry->node->flags & NODE_ABSTRACT ? pin_input(s, &trace->arguments, entry->node) : entry->node;
    if (!values.v[i]) return NULL;
  }
  return values.n ? values.v[tape.outputs.v[0]] : NULL;
}

Node *bz_pinned_value(Scope *s, Node *x) {
  bool can_pin = (x->flags & NODE_ABSTRACT) && !bz_is_inexact(x->dtype) && x->trace && x->trace->active;
  Node *value = can_pin ? substitute(s, x, x->trace) : NULL;
  if (!value) return bz_check_concrete(s, NODES(x)) ? x : bz_poison();
  /* A copy, so that the function cannot come to capture its own input. */
  const void *data = bz_dense_data(s, value);
  return data ? bz_from_data(s, value->dtype, bz_extents(value), data) : bz_poison();
}

Nodes bz_traced_values(Scope *s, Nodes arrays) {
  const Trace *trace = NULL;
  for (int i = 0; i < arrays.n && !trace; i++)
    if ((arrays.v[i]->flags & NODE_ABSTRACT) && arrays.v[i]->trace && arrays.v[i]->trace->active)
      trace = arrays.v[i]->trace;
  if (trace && trace->arguments.values.n)
    arrays = bz_substitute(s, arrays, trace->arguments.placeholders, trace->arguments.values, NO_NODES);
  Nodes copies = bz_nodes(s, arrays.n);
  for (int i = 0; i < copies.n; i++) copies.v[i] = bz_duplicate(s, arrays.v[i]);
  bz_eval_until(s, copies, NEVER_STOP);
  return bz_failed(s) ? NO_NODES : copies;
}

static char *append(char *to, const void *from, size_t size) { return (char *)memcpy(to, from, size) + size; }

Bytes bz_pinned_bytes(Scope *s, Nodes inputs, const bool *marked) {
  size_t room = 0;
  for (int i = 0; i < inputs.n; i++)
    if (marked[i])
      room += (size_t)(1 + inputs.v[i]->rank) * sizeof(int) + MIN(bz_byte_count(inputs.v[i]), LARGEST_PINNED);
  char *start = bz_alloc(s, room), *end = start;
  for (int i = 0; i < inputs.n && start; i++) {
    Node *x = inputs.v[i];
    if (!marked[i]) continue;
    end = append(append(end, &i, sizeof i), x->extents, (size_t)x->rank * sizeof(int));
    const void *data = bz_byte_count(x) <= LARGEST_PINNED ? bz_dense_data(s, x) : NULL; /* Never pinned if larger. */
    if (data) end = append(end, data, bz_byte_count(x));
  }
  return bz_failed(s) ? NO_BYTES : (Bytes){start, (size_t)(end - start)};
}
