/* While memory is on loan, an eval spares no node that reads it (eval/roles.c). The lazy readers from before the loan
 * are dealt with here, when it begins: either they or the borrower move to a copy. */
#include "eval/loans.h"

#include "base/fork.h"
#include "base/lock.h"
#include "eval/async.h"
#include "eval/eval.h"
#include "graph/readers.h"
#include "graph/tape.h"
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

/* ---- Finding the readers ---- */

static bool is_view(const Node *x) { return x->prim->lowering == LOWER_VIEW; }

/* A view shares any write, so it is listed only as the way to its own readers. The tape is released under the lock: an
 * eval that saw its references would store every node, and donate none. */
void bz_track_readers(Scope *s, Nodes arrays) {
  if (bz_failed(s)) return;
  Tape tape;
  bz_lock(LOCK_GRAPH);
  bool complete = bz_tape_record(&tape, &s->arena, arrays, (Walk){.skips_listed = true});
  for (int i = tape.n - 1; i >= 0 && complete; i--) {
    Node *x = tape.v[i].node;
    if (tape.v[i].op.inputs.n && (!is_view(x) || x->readers)) complete = bz_list_reader(x);
  }
  for (int i = 0; i < tape.n && !complete; i++) /* Or a listed node might have an input that is not. */
    if (tape.v[i].op.inputs.n && tape.v[i].node->edges) bz_unlist_reader(tape.v[i].node);
  bz_tape_release(&tape);
  bz_unlock(LOCK_GRAPH);
  if (!complete) bz_out_of_memory(s);
}

/* A transform that is following an input would lose track of it in a copy. */
static bool can_move(const Edge *edge) { return !is_view(edge->reader) && !bz_is_traced(*bz_input_at(edge)); }

static Node *view_with_readers(const Edge *edge) {
  return is_view(edge->reader) && edge->reader->readers && bz_state(edge->reader) == NODE_LAZY ? edge->reader : NULL;
}

static Node *movable_input(const Edge *edge) { return can_move(edge) ? *bz_input_at(edge) : NULL; }

/* The distinct nodes that `choose` gives for the buffer's edges. */
static Nodes gather(Scope *s, const Buffer *buffer, Node *(*choose)(const Edge *)) {
  bz_lock(LOCK_GRAPH);
  int count = 0;
  for (const Edge *edge = buffer->aliasing.readers; edge; edge = edge->next) count++;
  Nodes found = bz_nodes(s, count);
  found.n = 0;
  for (const Edge *edge = buffer->aliasing.readers; edge && found.v; edge = edge->next) {
    Node *x = choose(edge);
    if (x && !x->mark) (found.v[found.n++] = bz_retain(x))->mark = 1;
  }
  for (int i = 0; i < found.n; i++) found.v[i]->mark = 0;
  bz_unlock(LOCK_GRAPH);
  for (int i = 0; i < found.n; i++) bz_own(s, found.v[i]);
  return bz_failed(s) ? NO_NODES : found;
}

/* ---- Moving the readers ---- */

/* Afterwards the readers of those views are the buffer's own, or those of a copy. */
static void evaluate_views(Scope *s, const Buffer *buffer) {
  for (Nodes views; (views = gather(s, buffer, view_with_readers)).n;) bz_eval_until(s, views, NEVER_STOP);
}

/* Arrays that overlap share one copy of the whole buffer. */
static Nodes snapshots_of(Scope *s, Nodes arrays, const Buffer *buffer) {
  size_t bytes = 0;
  for (int i = 0; i < arrays.n; i++) bytes += MIN(bz_byte_count(arrays.v[i]), buffer->size);
  Buffer *whole = bytes > buffer->size ? bz_buffer_new(buffer->size) : NULL;
  if (whole) memcpy(whole->data, buffer->data, buffer->size);
  Nodes copies = bz_nodes(s, arrays.n);
  for (int i = 0; i < copies.n; i++) {
    Node *x = arrays.v[i];
    copies.v[i] = whole ? bz_leaf_in(s, x, whole, whole->data + (x->data - buffer->data)) : bz_snapshot(s, x);
  }
  bz_unref(whole);
  return copies;
}

static void move_readers_off(Scope *s, const Buffer *buffer) {
  evaluate_views(s, buffer);
  Nodes inputs = gather(s, buffer, movable_input), copies = snapshots_of(s, inputs, buffer);
  if (bz_failed(s)) return;
  bz_lock(LOCK_GRAPH);
  for (int i = 0; i < inputs.n; i++) inputs.v[i]->mark = i + 1;
  for (Edge *edge = buffer->aliasing.readers, *next; edge; edge = next) {
    next = edge->next;
    int mark = (*bz_input_at(edge))->mark;
    if (mark > 0 && mark <= copies.n && can_move(edge)) bz_redirect(edge, copies.v[mark - 1]);
  }
  for (int i = 0; i < inputs.n; i++) inputs.v[i]->mark = 0;
  bz_unlock(LOCK_GRAPH);
}

/* ---- Lending ---- */

void bz_expect_loan(Node *x) {
  if (bz_state(x) != NODE_LAZY) return;
  bz_lock(LOCK_GRAPH);
  x->to_be_lent = true;
  bz_unlock(LOCK_GRAPH);
}

static void evaluate_to_lend(Scope *s, Node *x) {
  if (!bz_failed(s)) bz_expect_loan(x);
  bz_eval(s, NODES(x));
}

static bool has_views(const Node *x) { return x->lazy_views || x->buffer->object.refs > 1; }

/* An array with views has to stay where they are, so its listed readers will move instead. One without views moves
 * away from all who hold it, at the price of one copy and no wait. */
static bool has_other_holders(const Node *x, int handles) {
  bz_lock(LOCK_GRAPH);
  int staying = handles + x->lazy_views;
  for (const Edge *edge = has_views(x) ? x->buffer->aliasing.readers : NULL; edge; edge = edge->next)
    staying += *bz_input_at(edge) == x && can_move(edge);
  bool found = x->refs > staying;
  bz_unlock(LOCK_GRAPH);
  return found;
}

/* A queued eval holds the array too, for a while, and that must not part it from its views. */
Node *bz_unshared(Scope *s, Node *x, int handles) {
  evaluate_to_lend(s, x);
  if (bz_failed(s) || x->buffer->loans || x->buffer->managed || bz_is_traced(x)) return x;
  if (has_views(x) && has_other_holders(x, handles)) bz_synchronize();
  return x->buffer->aliasing.frozen || has_other_holders(x, handles) ? bz_snapshot(s, x) : x;
}

/* The loan is counted first, so that any eval which starts meanwhile spares no new reader. */
void bz_lend(Scope *s, Node *x) {
  evaluate_to_lend(s, x);
  if (bz_failed(s)) return;
  loan_count++;
  bz_begin_loan(x->buffer);
  bz_track_readers(s, bz_queued_outputs(s));
  move_readers_off(s, x->buffer);
  bz_await_readers(x->buffer);
  if (!bz_failed(s)) return;
  bz_end_loan(x->buffer);
  loan_count--;
}

void bz_take_back(Scope *s, Node *x) {
  if (!bz_failed(s) && !(bz_is_ready(x) && x->buffer->loans)) bz_fail(s, "the array is not on loan");
  if (bz_failed(s)) return;
  bz_end_loan(x->buffer);
  loan_count--;
}

bool bz_any_loans(void) { return loan_count > 0; }
