/* A node is held if something outside the tape refers to it. C callers hold every intermediate until after eval, and
 * storing them all would undo fusion. So a held node stays lazy, to be computed again if it is ever asked for, when
 * that would be cheap and would keep nothing large alive. It is spared once only, which bounds both the work done
 * twice and the length of a lazy chain. */
#include "eval/roles.h"

#include "graph/program.h"
#include "graph/trace.h"

enum { SMALL_BUFFER = 1024 };

typedef struct {
  int inner_refs;
  bool held;
  bool available; /* A lazy node may go on depending on it. */
  bool borrowed;  /* It may be a view of memory that the host manages, and can change after this eval. */
  bool pinned;    /* It is, or is read by, a node that stays lazy and can be asked for. */
} Status;

static bool is_leaf(const TapeEntry *entry) { return entry->op.prim->lowering == LOWER_LEAF; }

static bool may_alias(const TapeEntry *entry) {
  return entry->op.prim->lowering == LOWER_VIEW || entry->op.prim->lowering == LOWER_IDENTITY;
}

static bool is_cheap(const TapeEntry *entry, bool held) {
  switch (entry->op.prim->lowering) {
  case LOWER_IDENTITY:
  case LOWER_VIEW:
  case LOWER_ELEMENT: return true;
  case LOWER_REDUCE: return !held; /* Its result is small, and is stored anyway. */
  case LOWER_CALL: return ((const Program *)entry->op.payload)->cheap && !bz_is_tuple_call(&entry->op);
  default: return false;
  }
}

static void find_held(const Tape *tape, Status *status) {
  for (int i = tape->n - 1; i >= 0; i--) {
    const TapeEntry *entry = &tape->v[i];
    int tape_and_inner_refs = 1 + status[i].inner_refs;
    status[i].held = entry->node->refs > tape_and_inner_refs || bz_is_traced(entry->node);
    for (int k = 0; k < entry->op.inputs.n; k++) status[entry->op.inputs.v[k]].inner_refs++;
  }
}

static void choose_stored(const Tape *tape, Error *const *errors, Status *status, Role *roles) {
  for (int i = 0; i < tape->outputs.n; i++) {
    int output = tape->outputs.v[i];
    if (!is_leaf(&tape->v[output]) && !errors[output]) roles[output] = ROLE_STORED;
  }
  for (int i = 0; i < tape->n; i++) {
    const TapeEntry *entry = &tape->v[i];
    Node *x = entry->node;
    if (errors[i]) continue;
    if (is_leaf(entry)) {
      status[i].borrowed = x->buffer->managed;
      status[i].available = !x->buffer->managed && (status[i].held || x->buffer->size <= SMALL_BUFFER);
      continue;
    }
    bool repeatable = is_cheap(entry, status[i].held);
    for (int k = 0; k < entry->op.inputs.n; k++) repeatable &= status[entry->op.inputs.v[k]].available;
    if (status[i].held && (!repeatable || x->spared)) roles[i] = ROLE_STORED;
    x->spared = true;
    status[i].borrowed = may_alias(entry) && status[entry->op.inputs.v[0]].borrowed;
    status[i].available = (repeatable || roles[i] == ROLE_STORED) && !status[i].borrowed;
  }
}

static void choose_donated(const Tape *tape, Status *status, Role *roles) {
  for (int i = tape->n - 1; i >= 0; i--) {
    const TapeEntry *entry = &tape->v[i];
    const Node *x = entry->node;
    bool keeps_inputs = roles[i] != ROLE_STORED || bz_is_traced(x);
    status[i].pinned = keeps_inputs && (status[i].pinned || status[i].held);
    for (int k = 0; status[i].pinned && k < entry->op.inputs.n; k++) status[entry->op.inputs.v[k]].pinned = true;
    if (is_leaf(entry) && !status[i].pinned && x->buffer && !x->buffer->managed && x->buffer->object.refs == 1)
      roles[i] = ROLE_DONATED;
  }
}

Role *bz_assign_roles(const Tape *tape, Error *const *errors, Arena *arena) {
  Role *roles = ARENA_NEW(arena, Role, tape->n);
  Status *status = ARENA_NEW(arena, Status, tape->n);
  if (!roles || !status) return NULL;
  find_held(tape, status);
  choose_stored(tape, errors, status, roles);
  choose_donated(tape, status, roles);
  return roles;
}
