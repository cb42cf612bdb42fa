/* While memory is on loan, an eval spares no node that reads it (eval/roles.c). The readers from before the loan are
 * dealt with here, when it begins: either they or the borrower move to a copy. */
#include "eval/loans.h"

#include "base/lock.h"
#include "eval/eval.h"
#include "graph/prim.h"
#include "graph/trace.h"
#include "prims/prims.h"

#include <string.h>

static atomic_int loan_count; /* Of all buffers. */

/* ---- Copies ---- */

Node *bz_snapshot(Scope *s, Node *x) {
  bz_eval(s, NODES(x));
  if (bz_failed(s)) return bz_poison();
  int64_t before = 0, span = 1, itemsize = bz_itemsize(x->dtype); /* In elements. */
  for (int axis = 0; axis < x->rank; axis++) {
    int64_t length = (x->extents[axis] - 1) * x->strides[axis];
    before -= MIN(length, 0);
    span += MAX(length, -length);
  }
  if (span > x->size || !x->size) {
    Node *copy = bz_duplicate(s, bz_leaf_in(s, x, x->buffer, x->data));
    bz_eval(s, NODES(copy));
    return copy;
  }
  Buffer *buffer = bz_buffer_new((size_t)(span * itemsize));
  if (!buffer) return bz_out_of_memory(s);
  memcpy(buffer->data, x->data - before * itemsize, buffer->size);
  Node *copy = bz_leaf_in(s, x, buffer, buffer->data + before * itemsize);
  bz_unref(buffer);
  return copy;
}

static bool is_in_memory(const Node *x) {
  bz_lock(LOCK_GRAPH);
  while (bz_state(x) == NODE_LAZY && (x->prim->lowering == LOWER_VIEW || x->prim->lowering == LOWER_IDENTITY) &&
         x->inputs.n == 1)
    x = x->inputs.v[0];
  bool ready = bz_is_ready(x);
  bz_unlock(LOCK_GRAPH);
  return ready;
}

Node *bz_independent_copy(Scope *s, Node *x) {
  Node *copy = bz_duplicate(s, x);
  if (copy != x && !bz_failed(s) && is_in_memory(x)) bz_eval_until(s, NODES(copy), NEVER_STOP);
  return copy;
}

/* ---- Spared readers ---- */

static void note_spared_reader(const Node *x) {
  if (bz_is_ready(x) && x->buffer) x->buffer->aliasing.read_by_spared = true;
}

/* A node that was spared and is stored now may have spared readers that this eval did not meet. */
void bz_track_spared(Node *x) {
  note_spared_reader(x);
  if (bz_state(x) != NODE_LAZY) return;
  bz_list_as_spared(x);
  for (int k = 0; k < x->inputs.n; k++) note_spared_reader(x->inputs.v[k]);
}

/* A transform that is following an input would lose track of it in a copy. */
static bool needs_snapshot(const Node *input, const Buffer *buffer) {
  return bz_is_ready(input) && input->buffer == buffer && !bz_is_traced(input);
}

/* Gives an array in the buffer that a spared node reads, or null if there is none. */
static Node *find_spared_input(Scope *s, Buffer *buffer) {
  Node *found = NULL;
  bz_lock(LOCK_GRAPH);
  for (const Node *x = bz_first_spared(); x && !found; x = x->next_spared)
    for (int k = 0; k < x->inputs.n && !found; k++)
      if (needs_snapshot(x->inputs.v[k], buffer)) found = bz_retain(x->inputs.v[k]);
  if (!found) buffer->aliasing.read_by_spared = false;
  bz_unlock(LOCK_GRAPH);
  return found ? bz_own(s, found) : NULL;
}

/* The scope holds `old`, so the references that it loses are not its last. */
static void replace_spared_input(Node *old, Node *copy) {
  bz_lock(LOCK_GRAPH);
  for (Node *x = bz_first_spared(); x; x = x->next_spared)
    for (int k = 0; k < x->inputs.n; k++) {
      if (x->inputs.v[k] != old) continue;
      int views = x->prim->lowering == LOWER_VIEW;
      old->lazy_views -= views;
      copy->lazy_views += views;
      old->refs--;
      x->inputs.v[k] = bz_retain(copy);
    }
  note_spared_reader(copy);
  bz_unlock(LOCK_GRAPH);
}

static void move_readers_off(Scope *s, Buffer *buffer) {
  while (buffer->aliasing.read_by_spared && !bz_failed(s)) {
    Scope step = bz_scope(s->name); /* Closed each time, since its references would look like sharing. */
    Node *input = find_spared_input(&step, buffer), *copy = input ? bz_snapshot(&step, input) : NULL;
    if (copy && !bz_failed(&step)) replace_spared_input(input, copy);
    Error *error = bz_scope_close(&step);
    if (error) bz_fail_with(s, error);
  }
}

/* ---- Lending ---- */

static void mark_to_be_lent(Node *x) {
  if (bz_state(x) != NODE_LAZY) return;
  bz_lock(LOCK_GRAPH);
  x->to_be_lent = true;
  bz_unlock(LOCK_GRAPH);
}

/* A queued eval that reads `x` itself holds a reference, which bz_unshared notices. One may read another view of it. */
void bz_expect_loan(Node *x) {
  mark_to_be_lent(x);
  if (bz_is_ready(x) ? x->buffer->object.refs > 1 : x->prim->lowering == LOWER_VIEW && is_in_memory(x))
    bz_synchronize();
}

/* Gives whether this is the buffer's first loan. */
static bool prepare(Scope *s, Node *x) {
  if (bz_failed(s)) return false;
  mark_to_be_lent(x);
  bz_eval(s, NODES(x));
  if (bz_failed(s) || x->buffer->loans) return false;
  move_readers_off(s, x->buffer);
  return !bz_failed(s);
}

Node *bz_unshared(Scope *s, Node *x) {
  if (!prepare(s, x) || x->buffer->managed || bz_is_traced(x)) return x;
  return x->buffer->aliasing.frozen || x->refs > 1 + x->lazy_views ? bz_snapshot(s, x) : x;
}

void bz_lend(Scope *s, Node *x) {
  prepare(s, x);
  if (bz_failed(s)) return;
  loan_count++;
  bz_begin_loan(x->buffer);
}

void bz_take_back(Scope *s, Node *x) {
  if (!bz_failed(s) && !(bz_is_ready(x) && x->buffer->loans)) bz_fail(s, "the array is not on loan");
  if (bz_failed(s)) return;
  bz_end_loan(x->buffer);
  loan_count--;
}

bool bz_any_loans(void) { return loan_count > 0; }
