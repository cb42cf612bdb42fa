/* Keeps every op from seeing a write that comes after the op was built. When a loan begins, the lazy ops that read its
 * memory are redirected to a copy, unless the borrower has been given a copy instead. An op that is built during a loan
 * runs at once, or reads a copy. */
#include "eval/loans.h"

#include "base/fork.h"
#include "base/lock.h"
#include "cpu/move/copy.h"
#include "eval/async.h"
#include "eval/eval.h"
#include "graph/build.h"
#include "graph/readers.h"
#include "graph/tape.h"
#include "graph/trace.h"
#include "prims/prims.h"

#include <string.h>

/* ---- Copies ---- */

/* The bytes from an array's lowest element to its highest. */
static Bytes span_of(const Node *x) {
  int64_t before = 0, count = x->size > 0, itemsize = bz_itemsize(x->dtype);
  for (int axis = 0; axis < x->rank && x->size; axis++) {
    int64_t length = (x->extents[axis] - 1) * x->strides[axis];
    before -= MIN(length, 0);
    count += MAX(length, -length);
  }
  return (Bytes){x->data - before * itemsize, (size_t)(count * itemsize)};
}

static bool has_gaps(const Node *x) { return !x->size || span_of(x).size > bz_byte_count(x); }

static Node *in_copy_of_span(Scope *s, const Node *x, Buffer *copy) {
  return bz_leaf_in(s, x, copy, copy->data + (x->data - (const char *)span_of(x).data));
}

Node *bz_snapshot(Scope *s, Node *x) {
  bz_eval(s, NODES(x));
  if (bz_failed(s)) return bz_poison();
  if (has_gaps(x)) {
    Node *copy = bz_new_array(s, x->dtype, bz_extents(x));
    Copy elements;
    bz_prepare_copy(&elements, bz_extents(x), bz_itemsize(x->dtype), NULL, x->strides);
    if (!bz_failed(s)) bz_copy_range(&elements, (CopyEnds){copy->data, x->data, 0, 0}, 0, x->size);
    return copy;
  }
  Bytes span = span_of(x);
  Buffer *buffer = bz_buffer_new(span.size);
  if (!buffer) return bz_out_of_memory(s);
  memcpy(buffer->data, span.data, span.size);
  Node *copy = in_copy_of_span(s, x, buffer);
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

/* Lists the lazy ops behind these arrays as readers, so that a loan can find them. Ops that an eval has left lazy are
 * listed already. A view sees any write, so it is listed only as a path to its own readers. The tape is released under
 * the lock: an eval that saw the tape's references would store every node, and donate none. */
static void track_readers(Scope *s, Nodes arrays) {
  if (bz_failed(s)) return;
  Tape tape;
  bz_lock(LOCK_GRAPH);
  bool complete = bz_tape_record(&tape, &s->arena, arrays, (Walk){.skips_listed = true});
  for (int i = tape.n - 1; i >= 0 && complete; i--) {
    Node *x = tape.v[i].node;
    if (tape.v[i].op.inputs.n && (!is_view(x) || x->readers)) complete = bz_list_reader(x);
  }
  for (int i = 0; i < tape.n && !complete; i++) /* Undo, since a listed node's lazy inputs must be listed. */
    if (tape.v[i].op.inputs.n && tape.v[i].node->edges) bz_unlist_reader(tape.v[i].node);
  bz_tape_release(&tape);
  bz_unlock(LOCK_GRAPH);
  if (!complete) bz_out_of_memory(s);
}

/* A traced input cannot be replaced by a copy, since its transform would lose track of it. */
static bool can_move(const Edge *edge) { return !is_view(edge->reader) && !bz_is_traced(*bz_input_at(edge)); }

static Node *view_with_readers(const Edge *edge) {
  return is_view(edge->reader) && edge->reader->readers && bz_state(edge->reader) == NODE_LAZY ? edge->reader : NULL;
}

static Node *movable_input(const Edge *edge) { return can_move(edge) ? *bz_input_at(edge) : NULL; }

/* The distinct nodes that `choose` gives for the buffer's edges. */
static Nodes collect_nodes(Scope *s, const Buffer *buffer, Node *(*choose)(const Edge *)) {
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

/* Evaluates the buffer's lazy views that have readers, so that those readers become the buffer's own, or a copy's. */
static void evaluate_views(Scope *s, const Buffer *buffer) {
  for (Nodes views; (views = collect_nodes(s, buffer, view_with_readers)).n;) bz_eval_until(s, views, NEVER_STOP);
}

/* Copies each array. If together they are larger than the buffer, they share one copy of the whole buffer. */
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
  Nodes inputs = collect_nodes(s, buffer, movable_input), copies = snapshots_of(s, inputs, buffer);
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

/* ---- Ops that are built during a loan ---- */

enum { KEPT_SNAPSHOTS = 16, WORTH_RUNNING_AT_ONCE = 64 << 10 };

/* The latest copies, so that many ops on one array take the memory of one. Guarded by LOCK_LOANS. */
typedef struct {
  const Buffer *original;
  const void *from;
  Buffer *copy;
} Snapshot;
static Snapshot snapshots[KEPT_SNAPSHOTS];

static Buffer *find_snapshot(Bytes span) {
  Buffer *found = NULL;
  bz_lock(LOCK_LOANS);
  for (int i = 0; i < KEPT_SNAPSHOTS && !found; i++)
    if (snapshots[i].from == span.data && snapshots[i].copy->size == span.size) found = bz_ref(snapshots[i].copy);
  bz_unlock(LOCK_LOANS);
  return found;
}

static void keep_snapshot(Snapshot fresh) {
  bz_lock(LOCK_LOANS);
  int last = 0;
  while (last < KEPT_SNAPSHOTS - 1 && snapshots[last].from != fresh.from) last++;
  Buffer *dropped = snapshots[last].copy;
  memmove(snapshots + 1, snapshots, (size_t)last * sizeof *snapshots);
  snapshots[0] = fresh;
  bz_unlock(LOCK_LOANS);
  bz_unref(dropped);
}

static void drop_snapshots(const Buffer *original) {
  Buffer *dropped[KEPT_SNAPSHOTS];
  int count = 0;
  bz_lock(LOCK_LOANS);
  for (int i = 0; i < KEPT_SNAPSHOTS; i++) {
    if (snapshots[i].original != original) continue;
    dropped[count++] = snapshots[i].copy;
    snapshots[i] = (Snapshot){0};
  }
  bz_unlock(LOCK_LOANS);
  while (count) bz_unref(dropped[--count]);
}

static Node *shared_snapshot(Scope *s, Node *x) {
  if (has_gaps(x)) return bz_snapshot(s, x);
  Bytes span = span_of(x);
  Buffer *kept = find_snapshot(span);
  bool is_current = kept && !kept->loans && !memcmp(kept->data, span.data, span.size);
  Node *copy = is_current ? in_copy_of_span(s, x, kept) : bz_snapshot(s, x);
  bz_unref(kept);
  if (is_current || bz_failed(s)) return copy;
  keep_snapshot((Snapshot){x->buffer, span.data, bz_ref(copy->buffer)});
  if (!x->buffer->loans) drop_snapshots(x->buffer); /* Another thread has ended the loan meanwhile. */
  return copy;
}

bool bz_is_on_loan(const Node *x) { return bz_is_ready(x) && x->buffer && x->buffer->loans; }

/* Readers of managed memory are meant to see changes, and a transform would lose track of its input in a copy. */
static bool may_change(const Node *x) { return bz_is_on_loan(x) && !x->buffer->managed && !bz_is_traced(x); }

/* Evaluates a view of an evaluated array, without a plan. False if its elements have to be copied. */
static bool bind_view(Node *x) {
  Node *base = x->inputs.v[0];
  int64_t strides[BZ_MAX_RANK] = {0};
  Layout layout = {0, strides};
  Op op = {.prim = x->prim, .attr = x->attr, .dtype = x->dtype, .shape = bz_extents(x)};
  if (x->prim->compacts || (x->size && !x->prim->view(&op, bz_extents(base), (Layout){0, base->strides}, &layout)))
    return false;
  bz_node_bind(x, base->buffer, base->data + layout.offset * bz_itemsize(x->dtype), x->size ? strides : NULL);
  bz_release(bz_take_inputs(x).v[0]);
  return true;
}

/* Fusing onto these ops gains less than copying a large input costs. */
static bool should_run_at_once(const Node *x, size_t lent_bytes) {
  bool gains_little = bz_makes_array(x->prim->lowering) && x->prim->lowering != LOWER_ELEMENT;
  return gains_little && !x->prim->has_effect && !x->prim->may_block && lent_bytes >= WORTH_RUNNING_AT_ONCE &&
         bz_byte_count(x) <= lent_bytes;
}

/* If the op itself fails, the error stays with its node until that is read. */
static void run_at_once(Scope *s, Node *x) {
  Scope attempt = bz_scope(s->name);
  bz_eval_until(&attempt, NODES(x), NEVER_STOP);
  Error *error = bz_scope_close(&attempt);
  if (bz_state(x) == NODE_LAZY)
    bz_fail_with(s, error);
  else
    bz_unref(error);
}

static void shield_from_writes(Scope *s, Node *x) {
  size_t lent_bytes = 0;
  bool reads_loan = false;
  for (int k = 0; k < x->inputs.n; k++) {
    if (!may_change(x->inputs.v[k])) continue;
    reads_loan = true;
    lent_bytes += MIN(bz_byte_count(x->inputs.v[k]), x->inputs.v[k]->buffer->size);
  }
  if (!reads_loan || (!bz_is_traced(x) && is_view(x) && bind_view(x))) return;
  if (!bz_is_traced(x) && should_run_at_once(x, lent_bytes)) {
    run_at_once(s, x);
    return;
  }
  for (int k = 0; k < x->inputs.n; k++) {
    Node *input = x->inputs.v[k];
    if (!may_change(input)) continue;
    x->inputs.v[k] = bz_retain(shared_snapshot(s, input));
    bz_release(input);
  }
}

/* ---- Lending ---- */

Node *bz_unshared(Scope *s, Node *x, int handles) {
  bz_eval(s, NODES(x));
  if (bz_failed(s) || x->buffer->loans || x->buffer->managed || bz_is_traced(x)) return x;
  bz_lock(LOCK_GRAPH);
  bool is_shared = x->refs > handles || x->buffer->object.refs > 1 || x->buffer->aliasing.frozen;
  bz_unlock(LOCK_GRAPH);
  return is_shared ? bz_snapshot(s, x) : x;
}

static void end_loan(Buffer *buffer) {
  bz_end_loan(buffer);
  bz_loans.count--;
  if (!buffer->loans) drop_snapshots(buffer);
}

/* The loan is counted first, so that an eval that starts meanwhile leaves no new lazy reader. */
void bz_lend(Scope *s, Node *x) {
  if (bz_state(x) == NODE_LAZY) {
    bz_lock(LOCK_GRAPH);
    x->to_be_lent = true;
    bz_unlock(LOCK_GRAPH);
  }
  bz_eval(s, NODES(x));
  if (bz_failed(s)) return;
  bz_loans.on_new_op = shield_from_writes;
  bz_loans.count++;
  bz_begin_loan(x->buffer);
  track_readers(s, bz_queued_outputs(s));
  move_readers_off(s, x->buffer);
  bz_await_readers(x->buffer);
  if (bz_failed(s)) end_loan(x->buffer);
}

void bz_take_back(Scope *s, Node *x) {
  if (!bz_failed(s) && !bz_is_on_loan(x)) bz_fail(s, "the array is not on loan");
  if (!bz_failed(s)) end_loan(x->buffer);
}

bool bz_any_loans(void) { return bz_loans.count > 0; }
