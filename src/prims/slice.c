/* Slices and their updates. */
#include "prims/rules.h"

#include <limits.h>

enum { WHOLE_SPAN = -1 }; /* As a count: the axis as it is, whatever its extent. */

typedef struct {
  Span v[BZ_MAX_RANK];
  int n;
} Spans;

static int count_of(Span span, int extent) { return span.count == WHOLE_SPAN ? extent : span.count; }
static Bytes bytes_of_spans(const Spans *spans) { return (Bytes){spans->v, (size_t)spans->n * sizeof(Span)}; }

static Span clamp_span(int64_t start, int64_t stop, int64_t step, int64_t extent) {
  int64_t low = step > 0 ? 0 : -1, high = extent + low;
  start = MIN(MAX(start < 0 ? start + extent : start, low), high);
  stop = MIN(MAX(stop < 0 ? stop + extent : stop, low), high);
  int64_t count = step > 0 ? bz_ceil_div(stop - start, step) : bz_ceil_div(start - stop, -step);
  return count > 0 ? (Span){(int)start, count > 1 ? (int)step : 1, (int)count} : (Span){0, 1, 0};
}

/* If it `adapts`, an axis that is taken whole, whatever its extent, is not pinned. */
static Spans spans_of(Scope *s, Node *x, Bounds bounds, bool adapts) {
  Spans spans = {.n = 0};
  if (bounds.start.n != x->rank || bounds.stop.n != x->rank || bounds.step.n != x->rank)
    bz_fail(s, "needs a start, a stop and a stride for each of %d axes, got %d, %d and %d", x->rank, bounds.start.n,
            bounds.stop.n, bounds.step.n);
  for (int i = 0; i < x->rank && !bz_failed(s); i++) {
    if (bounds.step.v[i] == 0)
      bz_fail(s, "the stride of axis %d is 0", i);
    else if (bounds.start.v[i] == 0 && bounds.stop.v[i] == INT_MAX && bounds.step.v[i] == 1 && adapts)
      spans.v[spans.n++] = (Span){0, 1, WHOLE_SPAN};
    else
      spans.v[spans.n++] = clamp_span(bounds.start.v[i], bounds.stop.v[i], bounds.step.v[i], bz_dim(s, x, i));
  }
  return spans;
}

/* The spans of a slice or an update, preceded by a whole span for each axis that `batched` has added. */
static Spans spans_at(const Site *at, const Node *batched) {
  const Span *given = at->out->attr.data;
  Spans spans = {.n = batched->rank};
  for (int i = 0, added = batched->rank - at->out->rank; i < spans.n; i++)
    spans.v[i] = i < added ? (Span){0, 1, WHOLE_SPAN} : given[i - added];
  return spans;
}

/* Whether clamp_span could have given this span. */
static bool span_fits(Span span, int extent) {
  int64_t last = span.start + ((int64_t)span.count - 1) * span.step;
  if (span.count == 0) return span.start == 0 && span.step == 1;
  return span.count > 0 && (span.count > 1 ? span.step != 0 : span.step == 1) && MIN(span.start, last) >= 0 &&
         MAX(span.start, last) < extent;
}

static Spans form_spans(Scope *s, Form *f) {
  Spans spans = SAVED(Spans, f);
  spans.n = f->in.v[0]->rank;
  for (int i = 0; i < spans.n; i++) {
    Span *span = &spans.v[i];
    FORM_INTS(s, f, &span->start, &span->step, &span->count);
    bool whole = span->count == WHOLE_SPAN && span->start == 0 && span->step == 1;
    bz_form_needs(s, whole || span_fits(*span, bz_dim(s, f->in.v[0], i)), "spans that lie within its input");
  }
  return spans;
}

static Node *take_spans(Scope *s, Node *x, const Spans *spans);
static Node *put_spans(Scope *s, Node *x, Node *update, const Spans *spans);

/* ---- slice ---- */

static void slice_shape(Scope *s, Nodes in, const void *attr, Shape *out) {
  const Span *spans = attr;
  out->rank = in.v[0]->rank;
  for (int i = 0; i < out->rank; i++) out->dim[i] = count_of(spans[i], in.v[0]->extents[i]);
}

static bool slice_view(const Op *op, Ints in_shape, Layout in, Layout *out) {
  const Span *spans = op->attr.data;
  for (int i = 0; i < in_shape.n; i++) {
    out->offset += spans[i].start * in.strides[i];
    out->strides[i] = spans[i].step * in.strides[i];
  }
  return true;
}

static Node *slice_vjp(Scope *s, const Site *at, Node *cotangent, int arg) {
  Spans spans = spans_at(at, at->in.v[0]);
  return put_spans(s, bz_zeros_like(s, at->in.v[0]), cotangent, &spans);
}

static Node *slice_add_vjp(Scope *s, const Site *at, Node *cotangent, Node *total) {
  Spans spans = spans_at(at, at->in.v[0]);
  return put_spans(s, total, bz_add(s, take_spans(s, total, &spans), cotangent), &spans);
}

static Node *slice_vmap(Scope *s, const Site *at, Node *const *batched) {
  Spans spans = spans_at(at, batched[0]);
  return take_spans(s, batched[0], &spans);
}

static const Prim prim_slice = {.name = "slice",
                                .lowering = LOWER_VIEW,
                                .shape = slice_shape,
                                .view = slice_view,
                                .has_spans = true,
                                .jvp = bz_jvp_linear,
                                .vjp = slice_vjp,
                                .add_vjp = slice_add_vjp,
                                .vmap = slice_vmap};

static Node *take_spans(Scope *s, Node *x, const Spans *spans) {
  return bz_node(s, &prim_slice, x->dtype, NODES(x), bytes_of_spans(spans));
}

Node *bz_slice(Scope *s, Node *x, Bounds bounds) {
  Spans spans = spans_of(s, x, bounds, true);
  return take_spans(s, x, &spans);
}

static Node *slice_one_axis(Scope *s, Node *x, int axis, int start, int stop, int step) {
  axis = bz_axis(s, axis, x->rank);
  Spans spans = {.n = x->rank};
  for (int i = 0; i < x->rank; i++)
    spans.v[i] = i == axis ? clamp_span(start, stop, step, bz_dim(s, x, i)) : (Span){0, 1, WHOLE_SPAN};
  return take_spans(s, x, &spans);
}

Node *bz_slice_axis(Scope *s, Node *x, int axis, int start, int stop) {
  return slice_one_axis(s, x, axis, start, stop, 1);
}
Node *bz_flip(Scope *s, Node *x, int axis) { return slice_one_axis(s, x, axis, -1, INT_MIN, -1); }

static Node *slice_form(Scope *s, Form *f) {
  Spans spans = form_spans(s, f);
  return take_spans(s, f->in.v[0], &spans);
}
REGISTER(prim_slice, slice_form, 1);

/* ---- slice_update: the update has the slice's shape ---- */

static void update_shape(Scope *s, Nodes in, const void *attr, Shape *out) {
  const Span *spans = attr;
  *out = bz_shape_from(bz_extents(in.v[0]));
  for (int i = 0; i < out->rank; i++)
    if (in.v[1]->extents[i] != count_of(spans[i], out->dim[i]))
      bz_fail(s, "an update of shape %s does not fit its slice", bz_shape_text(s, in.v[1]));
}

static Node *update_vjp(Scope *s, const Site *at, Node *cotangent, int arg) {
  Spans spans = spans_at(at, at->out);
  return arg == 0 ? put_spans(s, cotangent, bz_zeros_like(s, at->in.v[1]), &spans) : take_spans(s, cotangent, &spans);
}

static Node *update_vmap(Scope *s, const Site *at, Node *const *batched) {
  Node *x = bz_batched_input(s, at, batched, 0);
  if (bz_failed(s)) return x;
  Spans spans = spans_at(at, x);
  return put_spans(s, x, bz_batched_input(s, at, batched, 1), &spans);
}

static const Prim prim_update = {.name = "slice_update",
                                 .lowering = LOWER_ROUTINE,
                                 .routine = ROUTINE_SLICE_UPDATE,
                                 .updates = true,
                                 .has_spans = true,
                                 .shape = update_shape,
                                 .jvp = bz_jvp_all_linear,
                                 .vjp = update_vjp,
                                 .vmap = update_vmap};

static Node *put_spans(Scope *s, Node *x, Node *update, const Spans *spans) {
  return bz_node(s, &prim_update, x->dtype, NODES(x, update), bytes_of_spans(spans));
}

Node *bz_slice_update(Scope *s, Node *x, Node *update, Bounds bounds) {
  Spans spans = spans_of(s, x, bounds, bz_may_resize(x));
  Shape slice = {.rank = spans.n}, extra = bz_axis_range(0, update->rank - x->rank);
  bool adapts = false;
  for (int i = 0; i < spans.n; i++) {
    slice.dim[i] = spans.v[i].count;
    adapts |= spans.v[i].count == WHOLE_SPAN;
  }
  update = bz_astype(s, bz_squeeze(s, update, bz_ints(&extra)), x->dtype);
  if (!adapts) return put_spans(s, x, bz_broadcast_to(s, update, bz_ints(&slice)), &spans);
  Node *old = take_spans(s, x, &spans);
  return put_spans(s, x, bz_same_shape(s, bz_broadcast_like(s, update, old), old), &spans);
}

static Node *update_form(Scope *s, Form *f) {
  Spans spans = form_spans(s, f);
  Node *x = f->in.v[0], *update = f->in.v[1];
  bz_form_needs(s, update->dtype == x->dtype && update->rank == x->rank, "an update of the array's dtype and rank");
  return put_spans(s, x, update, &spans);
}
REGISTER(prim_update, update_form, 2);
