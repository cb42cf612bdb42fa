#include "eval/compaction.h"

#include "base/lock.h"
#include "eval/eval.h"
#include "eval/loans.h"
#include "graph/trace.h"
#include "prims/prims.h"

#include <limits.h>
#include <unistd.h>

/* Which pages of a buffer are in use. */
typedef struct {
  uintptr_t start; /* Of the first page. */
  int64_t page_size;
  bool *used;
} Pages;

/* Marks the elements that start at `data`, from `axis` on. Gaps of less than a page are not worth following. */
static void mark_pages(const Pages *pages, const Node *x, const char *data, int axis) {
  int64_t itemsize = bz_itemsize(x->dtype), low = 0, high = itemsize - 1, longest_step = 0;
  for (int i = axis; i < x->rank; i++) {
    int64_t step = x->extents[i] > 1 ? x->strides[i] * itemsize : 0;
    *(step < 0 ? &low : &high) += step * (x->extents[i] - 1);
    longest_step = MAX(longest_step, MAX(step, -step));
  }
  if (longest_step > pages->page_size) {
    for (int i = 0; i < (x->strides[axis] ? x->extents[axis] : 1); i++)
      mark_pages(pages, x, data + i * x->strides[axis] * itemsize, axis + 1);
    return;
  }
  int64_t offset = (int64_t)((uintptr_t)data - pages->start);
  for (int64_t page = (offset + low) / pages->page_size; page <= (offset + high) / pages->page_size; page++)
    pages->used[page] = true;
}

static bool are_only_holders(Nodes views, const Buffer *buffer) {
  int holders = 0;
  bz_lock(LOCK_GRAPH);
  for (int i = 0; i < views.n; i++)
    if (views.v[i]->buffer == buffer && !views.v[i]->mark) holders += views.v[i]->mark = 1;
  for (int i = 0; i < views.n; i++) views.v[i]->mark = 0;
  bool found = buffer->object.refs == holders;
  bz_unlock(LOCK_GRAPH);
  return found;
}

static void discard_unused_pages(Scope *s, Nodes views, Buffer *buffer) {
  if (buffer->managed || !are_only_holders(views, buffer)) return;
  int64_t page_size = sysconf(_SC_PAGESIZE), before = (int64_t)((uintptr_t)buffer->data % (uintptr_t)page_size);
  int64_t count = bz_ceil_div(before + (int64_t)buffer->size, page_size);
  Pages pages = {(uintptr_t)buffer->data - (uintptr_t)before, page_size, bz_alloc(s, (size_t)count)};
  if (!pages.used) return;
  for (int i = 0; i < views.n; i++)
    if (views.v[i]->buffer == buffer && views.v[i]->size) mark_pages(&pages, views.v[i], views.v[i]->data, 0);
  size_t kept = buffer->size;
  for (int64_t page = 0, end; page < count; page = end + 1) {
    for (end = page; end < count && !pages.used[end];) end++;
    int64_t first = MAX(page * page_size - before, 0), last = MIN(end * page_size - before, (int64_t)buffer->size);
    if (last <= first) continue;
    kept -= (size_t)(last - first);
    bz_buffer_discard(buffer, (size_t)first, (size_t)(last - first));
  }
  bz_buffer_count_at_most(buffer, kept);
}

/* A new node, for the planner to place afresh. */
static Node *whole_view(Scope *s, Node *x) {
  return x->rank ? bz_slice_axis(s, x, 0, 0, INT_MAX) : bz_squeeze(s, bz_expand_dims(s, x, INTS(0)), INTS(0));
}

Nodes bz_compact_views(Scope *s, Nodes views) {
  if (bz_any_traced(views)) return views;
  Nodes compact = bz_nodes(s, views.n);
  Buffer *lent = NULL;
  for (int i = 0; i < compact.n; i++) {
    bool stays = bz_is_on_loan(views.v[i]);
    if (stays) lent = views.v[i]->buffer;
    compact.v[i] = stays ? views.v[i] : whole_view(s, views.v[i]);
  }
  if (!bz_failed(s)) bz_eval_until(s, compact, NEVER_STOP);
  if (lent && !bz_failed(s)) discard_unused_pages(s, views, lent);
  return bz_failed(s) ? NO_NODES : compact;
}
