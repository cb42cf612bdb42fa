/* A node is held if something outside the tape refers to it. C callers hold every intermediate until after eval, and
 * storing them all would undo fusion. So a held node stays lazy, to be computed again if it is ever asked for, when
 * that would be cheap and would keep nothing large alive. It is spared once only, which bounds both the work done
 * twice and the length of a lazy chain. */
#include "eval/roles.h"

#include "graph/program.h"
#include "graph/trace.h"

enum { SMALL_BUFFER = 1024 };

typedef struct {
  int64_t reach; /* The size of the largest stored array that it depends on directly, or is. */

  int inner_refs;
  bool held;
  bool awaited;   /* Another node was made to depend on it, with bz_depends. */
  bool available; /* A lazy node may go on depending on it. */
  bool borrowed;  /* It may be a view of memory that the host manages, and can change after this eval. */
  bool pinned;    /* It is, or is read by, a node that stays lazy and can be asked for. */
} Status;

static bool is_leaf(const TapeEntry *entry) { return entry->op.prim->lowering == LOWER_LEAF; }

/* Whether the result may be a view of an input. */
static bool may_alias(const TapeEntry *entry) {
  Lowering lowering = entry->op.prim->lowering;
  return lowering != LOWER_ELEMENT && lowering != LOWER_REDUCE && lowering != LOWER_ROUTINE;
}

static bool calls_borrower(const TapeEntry *entry) {
  return entry->op.prim->lowering == LOWER_CALL && ((const Program *)entry->op.payload)->borrows;
}

static bool is_cheap(const TapeEntry *entry) {
  switch (entry->op.prim->lowering) {
  case LOWER_IDENTITY:
  case LOWER_VIEW:
  case LOWER_ELEMENT:
  case LOWER_REDUCE: return true;
  case LOWER_CALL: return ((const Program *)entry->op.payload)->cheap && !bz_is_tuple_call(&entry->op);
  default: return false;
  }
}

static void find_held(const Tape *tape, Status *status) {
  for (int i = tape->n - 1; i >= 0; i--) {
    const TapeEntry *entry = &tape->v[i];
    int tape_and_inner_refs = 1 + status[i].inner_refs;

    status[i].held = entry->node->refs > tape_and_inner_refs || bz_is_traced(entry->node);
    for (int k = 0; k < entry->op.inputs.n; k++) {
      Status *input = &status[entry->op.inputs.v[k]];
      input->inner_refs++;
      input->awaited |= k > 0 && entry->op.prim->lowering == LOWER_IDENTITY;
    }
  }
}

static void survey_leaf(const Node *x, Status *status) {
  status->borrowed = x->buffer->managed;
  status->available = !status->borrowed && (status->held || x->buffer->size <= SMALL_BUFFER);
  status->reach = x->size;
}

static Role choose_role(const TapeEntry *entry, Status *all, Status *status, Role role) {
  Node *x = entry->node;
  status->borrowed = calls_borrower(entry);
  bool repeatable = is_cheap(entry) && !status->borrowed;
  for (int k = 0; k < entry->op.inputs.n; k++) {
    const Status *input = &all[entry->op.inputs.v[k]];
    repeatable &= input->available;
    status->borrowed |= input->borrowed && may_alias(entry);
    status->reach = MAX(status->reach, input->reach);
  }
  /* The host may drop the sources next, and a small array must not then keep large ones alive. */
  if (status->held && (!repeatable || x->spared || status->awaited || status->reach > x->size)) role = ROLE_STORED;
  x->spared = true;
  if (role == ROLE_STORED) status->reach = x->size;

  status->available = (repeatable || role == ROLE_STORED) && !status->borrowed;
  return role;
}

static void choose_stored(const Tape *tape, Error *const *errors, Status *status, Role *roles) {
  for (int i = 0; i < tape->outputs.n; i++) roles[tape->outputs.v[i]] = ROLE_STORED;
  for (int i = 0; i < tape->n; i++) {
    const TapeEntry *entry = &tape->v[i];
    if (!errors[i] && is_leaf(entry)) survey_leaf(entry->node, &status[i]);
    roles[i] = errors[i] || is_leaf(entry) ? ROLE_PASSING : choose_role(entry, status, &status[i], roles[i]);
  }
}

static void choose_donated(const Tape *tape, Status *status, Role *roles) {
  for (int i = tape->n - 1; i >= 0; i--) {
    const TapeEntry *entry = &tape->v[i];
    const Node *x = entry->node;
    bool keeps_inputs = roles[i] != ROLE_STORED || bz_is_traced(x);
    status[i].pinned = keeps_inputs && (status[i].pinned || status[i].held);
    for (int k = 0; status[i].pinned && k < entry->op.inputs.n; k++) status[entry->op.inputs.v[k]].pinned = true;
    if (is_leaf(entry) && !status[i].pinned && x->buffer && !x->buffer->managed && x->buffer->object.refs == 1 &&
        x->buffer->size / 2 <= bz_byte_count(x) /* Or a result might keep far more alive. */)
      roles[i] = ROLE_DONATED;
  }
}

Role *bz_assign_roles(const Tape *tape, Error *const *errors, bool donates, Arena *arena) {
  Role *roles = ARENA_NEW(arena, Role, tape->n);
  Status *status = ARENA_NEW(arena, Status, tape->n);
  if (!roles || !status) return NULL;
  find_held(tape, status);
  choose_stored(tape, errors, status, roles);
  if (donates) choose_donated(tape, status, roles);
  return roles;
}
